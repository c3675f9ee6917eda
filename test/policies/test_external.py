import sys
import time

import pytest

from simreal_ros import PolicySpec
from simreal_ros.errors import InputError
from simreal_ros.policies.loading import arm_namespace, as_node, check_policy_name, policy_digest
from support.sensors import Sensors


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "node.py").write_text("print(1)")
    (tmp_path / "built").write_text("#!/bin/sh")
    (tmp_path / "built").chmod(0o755)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("external", []),
        ("./built", ["./built"]),
        (
            "ros2 run a b --ros-args --params-file p.yaml",
            ["ros2", "run", "a", "b", "--ros-args", "--params-file", "p.yaml"],
        ),
        (f"{sys.executable} node.py -p x:=[1,2]", [sys.executable, "node.py", "-p", "x:=[1,2]"]),
        ("external:rate=10,command=./built 'a, b=c' $HOME", ["./built", "a, b=c", "$HOME"]),
    ],
)
def test_a_command_is_split_as_typed_with_no_shell(name, words):
    assert as_node(name).words == words


def test_names_of_other_kinds_stay_what_they_were(tmp_path):
    (tmp_path / "test runs").mkdir()
    (tmp_path / "test runs" / "p.yaml").write_text("policy: hold")
    for name in ("test runs/p.yaml", "external:Policy", "scripted:skill=0.5, noise=1", "./node.py:Class"):
        assert as_node(name) is None
    check_policy_name("test runs/p.yaml")


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("external:rte=10", "did you mean 'rate'"),
        ("external:rate=0", "rate"),
        ("external:namespace=a b", "namespace"),
        ("external:command=", "command is empty"),
        ("external:command=./node.py", "no program ./node.py"),
        ("./built 'open", "cannot be read"),
    ],
)
def test_a_bad_name_is_refused_before_anything_starts(name, words):
    with pytest.raises(InputError, match=words):
        check_policy_name(name)


def test_a_yaml_gives_a_node_a_short_name_and_options(tmp_path):
    text = (
        "policy: ./built -f a.yaml\nrate: 15\noptions: {cameras: [Top, wrist], size: 64x48, lockstep: yes}\n"
    )
    (tmp_path / "mine.yaml").write_text(text)
    options = as_node("mine.yaml").options
    assert (options.rate, options.cameras, options.size) == (15, ("top", "wrist"), (64, 48))
    assert options.lockstep
    (tmp_path / "mine.yaml").write_text(text + "units: degrees")
    with pytest.raises(InputError, match="takes no units"):
        check_policy_name("mine.yaml")


def test_the_digest_follows_the_nodes_source_and_not_its_log(tmp_path):
    name = f"{sys.executable} node.py --log=out.txt"
    first = policy_digest(name)
    (tmp_path / "out.txt").write_text("ran")
    assert policy_digest(name) == first
    (tmp_path / "node.py").write_text("print(2)")
    assert policy_digest(name) != first


def test_the_arm_moves_aside_only_for_a_node_that_would_meet_it():
    assert arm_namespace("/", ["hold", "external"]) == "/arm"
    assert arm_namespace("/left", ["external:rate=10"]) == "/left/arm"
    assert arm_namespace("/left", ["hold", "./built", "external:namespace=mine"]) == "/left"


def test_a_simulation_waits_for_a_policy_that_keeps_the_wall_clock(start):
    class Clocked:
        spec = PolicySpec(rate=100, real_time=True)

        def reset(self, seed):
            self.seen = []

        def act(self, observation):
            self.seen.append(time.monotonic())
            return observation.position

    began, loop = time.monotonic(), start(policy := Clocked())
    Sensors().run(loop, 11)
    assert policy.seen[-1] - began >= 0.1 and 0 < loop.timing()["real_time_factor"] <= 1
