"""Requests to an operator's page that a test has started."""

import contextlib
import http.client


def fetch(address, method, target, body=None, **headers):
    """The status, headers and body of the response."""
    with contextlib.closing(http.client.HTTPConnection("127.0.0.1", address.port, timeout=60)) as connection:
        connection.request(method, target, body, headers)
        with connection.getresponse() as response:
            return response.status, response.headers, response.read()
