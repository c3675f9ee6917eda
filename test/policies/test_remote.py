import socket
import threading

import numpy as np
import pytest
import yaml

from simreal_ros.arm.joints import FOLDED, HOME, JOINTS, TICK_RAD
from simreal_ros.arm.units import from_radians, to_radians
from simreal_ros.errors import InputError, SimrealError
from simreal_ros.policies.failure import FailureKind
from simreal_ros.policies.loading import load_policy, policy_digest
from support import SAMPLES
from support.datasets import OFF_CENTRE
from support.openpi_server import Drop, OpenpiServer, encode
from support.sensors import Sensors

ANNOUNCED = {"version": 1, "units": "degrees", "rate": 30}


def stay(request):
    return {"actions": np.tile(request["observation/state"], (4, 1))}


@pytest.fixture
def describe(tmp_path):
    def write(server, **keys):
        path = tmp_path / "policy.yaml"
        path.write_text(yaml.safe_dump({"policy": server.url, "units": "degrees", "rate": 30} | keys))
        return str(path)

    return write


def test_the_sample_yaml_drives_a_stock_pi0_server(start, tmp_path):
    goal = np.array([10, -20, 30, 40, -50, 60], np.float32)
    with OpenpiServer(lambda _: {"actions": np.tile(goal, (10, 1))}, {"reset_pose": [0, -1.5]}) as server:
        path = tmp_path / "pi0.yaml"
        path.write_text((SAMPLES / "policy-v1.yaml").read_text().replace("ws://127.0.0.1:8000", server.url))
        loop = start(load_policy(str(path)), instruction="stack the cubes")
        goals = Sensors(size=(640, 480)).run(loop, 20)
    assert np.allclose(goals, to_radians(goal, "degrees"))
    assert (loop.spec.rate, loop.spec.repeatable, loop.spec.family) == (30, False, "pi0")
    assert loop.spec.cameras["top"] == (224, 168)
    first, _ = server.requests
    assert set(first) == {"observation/state", "observation/image", "observation/wrist_image", "prompt"}
    assert first["prompt"] == "stack the cubes"
    assert first["observation/state"] == pytest.approx(from_radians(HOME, "degrees"), abs=1e-4)
    image = first["observation/image"]
    assert (image.shape, image.dtype) == ((224, 224, 3), np.uint8)
    assert (image[28:196] == (200, 0, 0)).all() and not image[:28].any() and not image[196:].any()


def test_joint_order_colour_layout_and_keys_are_converted(start, describe):
    order = [*JOINTS[2:], *JOINTS[:2]]
    camera = {"key": "images::high", "size": "32x24", "colour": "BGR", "layout": "chw"}
    keys = {"state_key": "state", "action_key": "plan", "prompt_key": "task", "instruction": "wave"}
    with OpenpiServer(lambda request: {"plan": request["state"]}) as server:
        name = describe(server, joints=[f"{joint}.pos" for joint in order], cameras={"top": camera}, **keys)
        goals = Sensors().run(start(load_policy(name)), 1)
    (request,) = server.requests
    assert request["state"] == pytest.approx(np.roll(from_radians(HOME, "degrees"), -2), abs=1e-4)
    assert request["images"]["high"].shape == (3, 24, 32)
    assert request["images"]["high"][:, 0, 0].tolist() == [0, 0, 200]
    assert request["task"] == "wave"
    assert goals[0] == pytest.approx(HOME, abs=1e-5)


def test_a_policy_with_its_zero_at_tick_2048_reads_and_writes_its_own_angles(start, describe, caplog):
    with OpenpiServer(lambda _: {"actions": np.full((1, 6), 100 * TICK_RAD)}) as server:
        name = describe(server, units="radians", zero=2048)
        goals = Sensors().run(start(load_policy(name, calibration=OFF_CENTRE)), 1)
        assert "zero: 2048" not in caplog.text
        load_policy(name)
        assert "Give --calibration" in caplog.text
    state = server.requests[0]["observation/state"]
    assert 2048 + state / TICK_RAD == pytest.approx(OFF_CENTRE.to_ticks(HOME), abs=1e-3)
    assert OFF_CENTRE.to_ticks(goals[0]) == pytest.approx([2148] * 6)


def test_a_server_that_describes_itself_needs_no_yaml(start):
    with OpenpiServer(stay, {"simreal": ANNOUNCED | {"rate": 15, "seeded": True, "history": 2}}) as server:
        loop = start(load_policy(server.url), seed=7)
        Sensors().run(loop, 5)
    assert (loop.spec.rate, loop.spec.repeatable) == (15, True)
    assert [(each.get("seed"), len(each["history"])) for each in server.requests] == [(7, 0), (None, 1)]


def test_units_and_rate_are_never_guessed():
    with OpenpiServer(stay) as server, pytest.raises(InputError, match=r"(?s)units or rate.*policy: ws://"):
        load_policy(server.url)


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ({"units": "percent"}, "expects degrees; the file says percent"),
        ({"rate": 10}, "expects 30.0; the file says 10.0"),
        ({"joints": JOINTS[::-1]}, "joints: the policy expects"),
        ({"cameras": {"top": {"size": [320, 240]}}}, r"top.size: the policy expects \[64, 48\]"),
        ({"cameras": {"top": {"colour": "bgr"}}}, "expects rgb; the file says bgr"),
        ({"cameras": {"wrist": {"size": [64, 48]}}}, r"expects \[top\]; the file says \[wrist\]"),
    ],
)
def test_a_yaml_that_contradicts_the_server_is_refused(describe, keys, words):
    announced = ANNOUNCED | {"joints": JOINTS, "cameras": {"top": {"size": [64, 48], "colour": "rgb"}}}
    with OpenpiServer(stay, {"simreal": announced}) as server, pytest.raises(InputError, match=words):
        load_policy(describe(server, **keys))
    assert not server.requests


@pytest.mark.parametrize(
    ("announced", "words"),
    [
        ({"joints": ["waist", *JOINTS[1:]]}, "expects waist.*the rig offers shoulder_pan"),
        ({"cameras": {"a/b": {"size": [64, 48]}}}, "cannot name a camera"),
        ({"version": 2}, "newer release"),
    ],
)
def test_a_server_for_another_rig_is_refused(announced, words):
    with (
        OpenpiServer(stay, {"simreal": ANNOUNCED | announced}) as server,
        pytest.raises(InputError, match=words),
    ):
        load_policy(server.url)


@pytest.mark.parametrize(
    ("stated", "actual"), [("degrees", "radians"), ("radians", "degrees"), ("percent", "ticks")]
)
def test_an_answer_in_other_units_never_reaches_the_arm(start, describe, stated, actual):
    with OpenpiServer(lambda _: {"actions": from_radians(FOLDED, actual)}) as server:
        loop = start(load_policy(describe(server, units=stated)))
        assert Sensors(FOLDED).run(loop, 2) == [None, None]
    assert f"looks like {actual}" in str(loop.failure) and f"units: {stated}" in str(loop.failure)


def raises(error):
    def infer(_):
        raise error

    return infer


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        (raises(KeyError("observation/image")), ["crashed", "KeyError: 'observation/image'"]),
        (raises(ValueError("too wide\nsee above")), ["reported ValueError: too wide see above"]),
        (raises(Drop()), ["crashed", "dropped the connection"]),
        (lambda _: b"\xc1 not msgpack", ["crashed", "cannot be read"]),
        (lambda _: encode({"actions": np.zeros(6, object)}), ["crashed", "object"]),
        (lambda _: {"action": np.zeros(6)}, ["invalid", "action_key"]),
        (lambda _: {"actions": np.full((2, 6), np.nan)}, ["invalid", "NaN"]),
        (lambda _: {"actions": np.zeros((10, 7))}, ["invalid", "(10, 7)"]),
    ],
)
def test_a_bad_reply_holds_the_arm_and_the_next_episode_reconnects(start, describe, bad, words):
    with OpenpiServer(stay) as server:
        loop, sensors = start(load_policy(describe(server))), Sensors()
        assert sensors.run(loop, 4)[-1] is not None
        server.infer = bad
        assert sensors.run(loop, 2) == [None, None]
        assert all(word in str(loop.failure) for word in words), loop.failure
        server.infer = stay
        loop.reset(1)
        assert sensors.run(loop, 1)[0] == pytest.approx(HOME, abs=1e-5)


def test_a_late_answer_is_not_taken_for_the_next_episodes(start, describe):
    release = threading.Event()
    with OpenpiServer(lambda _: release.wait() and {"actions": np.full(6, 50.0)}) as server:
        loop, sensors = start(load_policy(describe(server)), deadline=1.5), Sensors()
        assert sensors.run(loop, 1) == [None]
        assert loop.failure.kind is FailureKind.LATE
        server.infer = stay
        release.set()
        loop.reset(1)
        assert sensors.run(loop, 1)[0] == pytest.approx(HOME, abs=1e-5)


def test_a_server_that_is_gone_or_replaced_fails_the_episode(start):
    with OpenpiServer(stay, {"simreal": ANNOUNCED | {"digest": "one"}}) as server:
        loop, digest = start(load_policy(server.url)), policy_digest(server.url)
        server.metadata = {"simreal": ANNOUNCED | {"digest": "two"}}
        loop.reset(1)
        assert "another policy" in str(loop.failure)
        assert policy_digest(server.url) != digest
    loop.reset(2)
    assert str(loop.failure).startswith("absent: No policy server answers")


def test_no_server_is_a_clear_error():
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        with pytest.raises(SimrealError, match=r"No policy server answers.*simreal serve"):
            load_policy(f"ws://127.0.0.1:{unused.getsockname()[1]}")


def test_the_api_key_is_sent_as_openpi_sends_it(describe, monkeypatch):
    monkeypatch.setenv("SIMREAL_API_KEY", "sesame")
    with OpenpiServer(stay) as server:
        load_policy(describe(server))
    assert server.headers[0]["Authorization"] == "Api-Key sesame"
    assert "Sec-WebSocket-Extensions" not in server.headers[0]
