"""The server's protocol, around a model that needs no LeRobot. ``main`` is that server."""

import subprocess
import sys
import urllib.request

import numpy as np
import pytest
from websockets.exceptions import ConnectionClosedError, InvalidStatus
from websockets.sync.client import connect

from simreal_ros.errors import SimrealError
from simreal_ros.policies.interface import Announcement
from simreal_ros.policies.loading import load_policy
from simreal_ros.serving.server import PolicyServer
from support import simreal
from support.openpi_server import decode, encode
from support.served import serving

KEY = {"Authorization": "Api-Key sesame"}
IMAGE = np.zeros((3, 4, 3), np.uint8)


class Echo:
    """Answers with what it was given: the call's number and seed, the prompt's length and each state."""

    def reset(self):
        self.calls = 0

    def infer(self, frames, prompt, seed):
        self.calls += 1
        return np.array([[self.calls, seed, len(prompt), 0, 0, 0], *(frame["state"] for frame in frames)])


def main():
    cameras = {"top": {"key": "image", "size": (4, 3)}}
    announced = Announcement(
        units="radians", rate=30, state_key="state", cameras=cameras, history=2, seeded=True
    )
    PolicyServer(Echo, announced.served(), "sesame").run("127.0.0.1", 0, lambda url: print(url, flush=True))


@pytest.fixture(scope="module")
def url():
    script = f"import runpy; runpy.run_path({__file__!r})['main']()"
    with serving([sys.executable, "-c", script]) as url:
        yield url


@pytest.fixture
def clients(url):
    with (
        connect(url, additional_headers=KEY, proxy=None) as one,
        connect(url, additional_headers=KEY, proxy=None) as two,
    ):
        for client in (one, two):
            assert decode(client.recv(60))["simreal"]["cameras"] == {"top": {"key": "image", "size": [4, 3]}}
        yield one, two


def ask(client, state, **more):
    client.send(encode({"state": np.full(6, state), "image": IMAGE} | more))
    reply = client.recv(60)
    return reply if isinstance(reply, str) else decode(reply)["actions"]


def test_each_connection_has_its_own_history_and_seed(clients):
    one, two = clients
    first = [ask(one, 1, seed=9, prompt="four"), ask(two, 7, seed=8), ask(one, 2), ask(one, 3)]
    assert [reply[1:, 0].tolist() for reply in first] == [[1], [7], [1, 2], [2, 3]]
    assert [reply[0, 0] for reply in first] == [1, 1, 2, 3] and first[0][0, 2] == 4
    assert len({reply[0, 1] for reply in first}) == 4
    again = [ask(two, 1, seed=9, prompt="four"), ask(two, 2)]
    assert np.array_equal(again[0], first[0]) and np.array_equal(again[1], first[2])


def test_a_history_that_the_client_sends_replaces_older_requests(clients):
    ask(clients[0], 1)
    earlier = {"state": np.full(6, 5), "image": IMAGE}
    assert ask(clients[0], 6, history=[earlier])[1:, 0].tolist() == [5, 6]
    assert ask(clients[0], 9, history=[])[1:, 0].tolist() == [9]


@pytest.mark.parametrize(
    ("image", "words"),
    [
        (IMAGE.astype(np.float32), "uint8 of shape (3, 4, 3); the request has float32"),
        (IMAGE[:2], "shape (2, 4, 3)"),
        (IMAGE.astype(object), "not allowed"),
    ],
)
def test_a_bad_request_gets_a_text_frame_and_harms_no_other_client(clients, image, words):
    assert words in ask(clients[0], 0, image=image)
    with pytest.raises(ConnectionClosedError, match="1011"):
        clients[0].recv(60)
    assert ask(clients[1], 4)[1, 0] == 4


def test_the_api_key_is_required(url, monkeypatch):
    with pytest.raises(SimrealError, match="SIMREAL_API_KEY"):
        load_policy(url)
    monkeypatch.setenv("SIMREAL_API_KEY", "sesame")
    assert load_policy(url).spec.history == 2


def test_a_web_page_cannot_connect(url):
    with (
        pytest.raises(InvalidStatus, match="403"),
        connect(url, additional_headers=KEY, origin="http://localhost", proxy=None),
    ):
        pass


def test_health_check(url):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    with opener.open(url.replace("ws://", "http://") + "/healthz", timeout=60) as response:
        assert response.read() == b"OK\n"


def test_serve_imports_nothing_that_lerobots_environment_lacks():
    script = "import sys, simreal_ros.cli.serve; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not {"rclpy", "mujoco", "numba", "scipy", "mcap", "rosbags"} & set(loaded.split())


def test_serve_says_how_to_install_it_beside_lerobot(tmp_path):
    if subprocess.run([sys.executable, "-c", "import lerobot"], capture_output=True).returncode == 0:
        pytest.skip("LeRobot is installed in this environment")
    assert "pip install --no-deps" in simreal("serve", tmp_path, expect=2).stderr
