"""A client of the emulator's loopback server, which streams its cameras and places its object."""

import json
import time
import urllib.request
from pathlib import Path
from typing import Any

from simreal_ros.errors import SimrealError
from simreal_ros.graph.plan import EMULATOR_START_S

# Never through the user's proxy.
_OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def server_url(link: str, *, wait: bool = False) -> str | None:
    """The address that an emulator wrote beside its port, if it did."""
    deadline = time.monotonic() + (EMULATOR_START_S if wait else 0.0)
    while not Path(link).exists() and time.monotonic() < deadline:
        time.sleep(0.05)
    note = Path(f"{link}.url")
    return note.read_text().strip().rstrip("/") if note.is_file() else None


def request(url: str, method: str = "GET") -> Any:
    try:
        with _OPENER.open(urllib.request.Request(url, method=method), timeout=10) as response:
            return json.loads(response.read() or b"null")
    except OSError as error:
        raise SimrealError(f"The emulator does not answer at {url}: {error}.") from error


def place_object(link: str, seed: int) -> bool:
    if (url := server_url(link)) is None:
        return False
    request(f"{url}/place?seed={seed}", "POST")
    return True
