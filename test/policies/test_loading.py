import argparse
import logging
import textwrap
import uuid

import numpy as np
import pytest

from simreal_ros.arm.joints import HOME
from simreal_ros.arm.units import from_radians
from simreal_ros.cli._policy import add_loop_arguments, read_loop_options
from simreal_ros.episodes.bags import messages
from simreal_ros.episodes.bags.writer import BagWriter
from simreal_ros.errors import InputError
from simreal_ros.policies.images import fit_image
from simreal_ros.policies.loading import check_policy_name, load_policy, policy_digest
from simreal_ros.policies.options import LoopOptions
from simreal_ros.policies.protocol import PolicySpec
from simreal_ros.policies.weights import is_same_policy
from simreal_ros.rig.checks import Offered, check_rig
from simreal_ros.tasks.loading import load_task
from support.sensors import Sensors

SOURCE = """
class Mine:
    def __init__(self, gain=1, weights=None, task=None):
        self.gain, self.weights, self.task = gain, weights, task
    def reset(self, seed): pass
    def act(self, observation):
        Mine.seen = observation
        return observation.position

class Lazy:
    def act(self, observation): pass

class Fussy(Mine):
    def __init__(self): open("absent.pt")

class Vague(Mine):
    spec = {"rate": 10}
"""


@pytest.fixture
def module(tmp_path, monkeypatch):
    """The name of a user's module in the current folder."""
    name = f"mine_{uuid.uuid4().hex}"
    (tmp_path / f"{name}.py").write_text(SOURCE)
    monkeypatch.chdir(tmp_path)
    return name


@pytest.mark.parametrize("suffix", ["", ".py"])
def test_a_users_class_is_found_from_the_current_folder(module, suffix):
    task = load_task("reach")
    policy = load_policy(f"{module}{suffix}:Mine:gain=0.5,weights=a/b.pt", task=task)
    assert (policy.gain, policy.weights, policy.task) == (0.5, "a/b.pt", task)


def test_scripted_takes_a_skill():
    assert load_policy("scripted:skill=0.6", task=load_task("push")).spec.needs_object_pose
    assert policy_digest("scripted:skill=0.6") != policy_digest("scripted")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("swep", "Did you mean 'sweep'"),
        ("", "Unknown policy"),
        ("scripted", "needs a task"),
        ("hold:speed=1", "no options"),
        ("nowhere:Mine", "no module 'nowhere'"),
        ("nowhere.py:Mine", "no file"),
        ("{}:Mien", "Did you mean 'Mine'"),
        ("{}:Mine:gian=2", "Did you mean 'gain'"),
        ("{}:Mine:2", "key=value"),
        ("{}:Lazy", "no reset method"),
        ("{}:Fussy", r"FileNotFoundError.*absent.pt.*line 14"),
        ("{}:Vague", "PolicySpec"),
        ("ws://", "not a server's address"),
        ("ws://127.0.0.1:port", "not a server's address"),
        ("absent.yaml", "Cannot read"),
        ("replay:absent", "no absent"),
        (".", "neither a LeRobot checkpoint"),
    ],
)
def test_a_bad_name_says_what_to_do(module, name, words):
    with pytest.raises(InputError, match=words):
        check_policy_name(name.format(module))
        load_policy(name.format(module))


def test_checking_and_digesting_run_nothing(module, tmp_path):
    (tmp_path / f"{module}.py").write_text("raise SystemExit('ran')")
    check_policy_name(f"{module}:Mine")
    policy_digest(f"{module}:Mine")
    with pytest.raises(InputError, match="ran"):
        load_policy(f"{module}:Mine")


@pytest.mark.parametrize(
    ("option", "file", "noticed"),
    [
        ("run", "run/pretrained_model/model.safetensors", True),
        ("run", "run/checkpoints/last/pretrained_model/config.json", True),
        ("~/w.pt", "w.pt", True),
        ('["w.npz"]', "w.npz", True),
        ("w.H5", "w.H5", True),
        ("run", "run/logs/actions.npy", False),
        ("run", "run/training_state/optimizer_state.safetensors", False),
    ],
)
def test_the_digest_follows_weights_wherever_they_lie(module, tmp_path, monkeypatch, option, file, noticed):
    monkeypatch.setenv("HOME", str(tmp_path))
    name, digests = f"{module}:Mine:weights={option}", []
    released = policy_digest(name)  # The release gave this with the file there too.
    (tmp_path / file).parent.mkdir(parents=True, exist_ok=True)
    for text in "ab":
        (tmp_path / file).write_text(text)
        digests.append(policy_digest(name))
    assert is_same_policy(recorded=digests[0], now=digests[1]) != noticed
    assert is_same_policy(recorded=released, now=digests[1])


def test_the_digest_follows_source_options_and_weights(module, tmp_path):
    name, digests = f"{module}:Mine:weights=w.pt", []
    for path, text in (
        ("w.pt", "a"),
        ("w.pt", "b"),
        (f"{module}.py", SOURCE + "# edited"),
        ("other.pt", "c"),
    ):
        (tmp_path / path).write_text(text)
        digests.append(policy_digest(name))
    assert len(set(digests)) == 3 and digests[2] == digests[3] != policy_digest(f"{name},gain=2")


def test_a_yaml_gives_a_class_its_units_cameras_and_options(module, tmp_path, monkeypatch, start):
    (tmp_path / "w.pt").touch()
    text = f"""
        policy: {module}.py:Mine
        options: {{weights: w.pt}}
        Units: Degrees
        rate: 10
        cameras:
          Wrist: {{Size: [16, 16], fit: crop}}
    """
    (tmp_path / "mine.yaml").write_text(textwrap.dedent(text))
    monkeypatch.chdir(tmp_path.parent)
    loop = start(load_policy(str(tmp_path / "mine.yaml")))
    assert Sensors().run(loop, 1)[0] == pytest.approx(HOME)
    inner = loop.policy._policy
    assert inner.seen.position == pytest.approx(from_radians(HOME, "degrees"))
    assert (inner.seen.images["wrist"].shape, loop.spec.rate) == ((16, 16, 3), 10)
    assert inner.weights == str(tmp_path / "w.pt")


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("policy: hold\nunit: degrees", "did you mean 'units'"),
        ("policy: hold\nunits: degrees", "expects radians"),
        ("policy: hold\nrate: 10", "expects 30"),
        ("policy: hold\nrate: -1", "rate"),
        ("policy: hold\nversion: 2", "newer release"),
        ("policy: hold\ncameras: {top: {fit: pad}}", "cameras.top.size"),
        ("policy: p.yaml", "another YAML"),
        ("rate: 30", "'policy' is missing"),
    ],
)
def test_a_bad_yaml_names_itself_and_the_key(tmp_path, text, words):
    (tmp_path / "p.yaml").write_text(text)
    with pytest.raises(InputError, match=words) as error:
        load_policy(str(tmp_path / "p.yaml"))
    assert "p.yaml" in str(error.value)


def test_every_mismatch_with_the_rig_is_listed_with_both_sides():
    spec = PolicySpec(rate=200, cameras={"top": (640, 480), "wrist": (96, 96)}, needs_object_pose=True)
    with pytest.raises(InputError) as error:
        check_rig(spec, Offered(cameras={"top": (1280, 720)}, rate=100))
    lines = str(error.value).splitlines()[1:]
    assert len(lines) == 4 and all("expects" in line and "offers" in line for line in lines)
    assert "640x480" in lines[1] and "1280x720" in lines[1]


def test_frames_may_be_scaled_down_but_not_up(caplog):
    spec = PolicySpec(cameras={"top": (320, 240)})
    for size in ((640, 480), None):
        check_rig(spec, Offered(cameras={"top": size}))
    with pytest.raises(InputError, match="less detail"):
        check_rig(spec, Offered(cameras={"top": (160, 120)}))
    with caplog.at_level(logging.WARNING):
        check_rig(spec, Offered(cameras={"top": (320, 240)}, camera_rates={"top": 5}))
    assert "offers 5.0" in caplog.text


def test_cropping_keeps_the_middle():
    image = np.zeros((48, 64, 3), np.uint8)
    image[:, 8:56] = 255
    assert (fit_image(image, (24, 24), "crop") == 255).all()


def options(*flags):
    parser = argparse.ArgumentParser()
    add_loop_arguments(parser)
    return read_loop_options(parser.parse_args(flags))


def test_flags_become_options():
    assert options() == LoopOptions()
    assert options("--execution", "async", "--latency", "80ms") == LoopOptions(
        execution="async", latency=0.08
    )
    with pytest.raises(InputError, match="seconds"):
        options("--latency", "slow")


def test_latency_is_read_from_a_recording(tmp_path):
    timing = {"inference_median_ms": 90.0, "observation_age_median_ms": 10.0}
    with BagWriter(tmp_path / "episode_000000", {"timing": timing}) as bag:
        for stamp in range(10**9, 2 * 10**9, 10**8):
            for topic in ("/follower/joint_states", "/follower/applied_commands"):
                bag.write(topic, messages.JOINT_STATE, stamp, messages.encode_joint_state(stamp, HOME))
    assert options("--latency", str(tmp_path)).latency == pytest.approx(0.1)
