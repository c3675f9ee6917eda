"""The guards of the operator's page, on a real socket and without a graph."""

import json
import logging
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from simreal_ros.errors import InputError
from simreal_ros.trials.operator.page import LOST_S, MAX_REQUEST_BYTES, page_operator
from simreal_ros.trials.operator.prompts import OperatorConsole, Prompt
from support import wait_for
from support.page import fetch


class NoObjectRig:
    fault, cameras = None, {}

    def object_pose(self):
        return None


@pytest.fixture
def page():
    with page_operator(OperatorConsole(NoObjectRig(), None, None)) as operator:
        yield operator


def test_every_route_needs_the_token_and_a_local_host_and_nothing_is_logged(page, caplog, capfd):
    caplog.set_level(logging.DEBUG)
    address = urlsplit(page.url)
    for path in [*(rule.rule for rule in page.app.url_map.iter_rules()), "/absent"]:
        for method in ("GET", "POST"):
            for query in ("", "token=wrong", "token=%C3%A9"):
                assert fetch(address, method, f"{path}?{query}")[0] == 403
            assert fetch(address, method, f"{path}?{address.query}", Host="elsewhere.invalid")[0] == 403
    assert fetch(address, "GET", f"/state?{address.query}", Host="localhost:9000")[0] == 200
    assert page.token not in caplog.text + "".join(capfd.readouterr())


def test_every_kind_of_response_has_the_security_headers(page):
    address = urlsplit(page.url)
    for method, target, expected in (
        ("GET", f"/state?{address.query}", 200),
        ("POST", f"/answer?{address.query}", 400),
        ("GET", "/state", 403),
        ("GET", f"/page.html?{address.query}", 404),
        ("GET", f"/stop?{address.query}", 405),
    ):
        status, headers, _ = fetch(address, method, target)
        assert (status, headers["Cache-Control"], headers["Referrer-Policy"]) == (
            expected,
            "no-store",
            "no-referrer",
        )
        assert headers["X-Content-Type-Options"] == "nosniff"
        assert "frame-ancestors 'none'" in headers["Content-Security-Policy"]


def test_only_a_valid_answer_to_the_open_prompt_is_taken_and_only_once(page):
    address = urlsplit(page.url)
    target = f"/answer?{address.query}"
    good = {"number": 1, "action": "confirm", "progress": 1, "success": True}
    changes = ({"number": 99}, {"action": "start"}, {"progress": "1"}, {"success": 1}, {"progress": 2})
    bodies = [json.dumps(good | change) for change in changes]
    bodies += ["[", json.dumps(good).ljust(MAX_REQUEST_BYTES + 1)]
    with ThreadPoolExecutor() as pool:
        asked = pool.submit(page.ask, Prompt(kind="review", text=""))
        wait_for(lambda: json.loads(fetch(address, "GET", f"/state?{address.query}")[2])["prompt"])
        refused = [fetch(address, "POST", target, body)[0] for body in bodies]
        refused.append(fetch(address, "POST", target, iter([json.dumps(good).encode()]))[0])  # no length
        twice = [fetch(address, "POST", target, json.dumps(good))[0] for _ in range(2)]
    assert set(refused) == {400} and twice == [204, 400]
    assert (asked.result().progress, asked.result().success) == (1, True)


def test_an_answer_that_was_held_up_starts_nothing(page):
    address = urlsplit(page.url)
    start = json.dumps({"number": 1, "action": "start"})

    def state():
        return json.loads(fetch(address, "GET", f"/state?{address.query}")[2])

    with ThreadPoolExecutor() as pool:
        pool.submit(page.ask, Prompt(kind="place", text=""))
        wait_for(lambda: state()["prompt"])
        late = fetch(address, "POST", f"/answer?{address.query}&seen={state()['time'] - LOST_S}", start)
        wait_for(
            lambda: fetch(address, "POST", f"/answer?{address.query}&seen={state()['time']}", start)[0] == 204
        )
    assert late[0] == 400 and b"too long" in late[2]


def test_it_listens_on_loopback_only_and_a_bad_port_is_an_input_error(page):
    port = urlsplit(page.url).port
    sockets = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
    listening = [one[1] for one in sockets if one[3] == "0A" and one[1].endswith(f":{port:04X}")]
    assert listening == [f"0100007F:{port:04X}"]
    for bad in (port, 70_000):
        with pytest.raises(InputError, match="--page-port"), page_operator(None, bad):
            pass
