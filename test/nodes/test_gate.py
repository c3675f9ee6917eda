"""Plain rclpy nodes as policies: at the gate alone, and through each command."""

import shlex
import sys
import uuid

import numpy as np
import pytest
from std_srvs.srv import Trigger

from simreal_ros import files
from simreal_ros.arm.joints import HOME
from simreal_ros.episodes.source import load_source
from simreal_ros.errors import InputError
from simreal_ros.graph.isolation import claim_namespace
from simreal_ros.nodes.gate_node import gate_node
from simreal_ros.panels.scores import read_scores
from simreal_ros.policies.failure import FailureKind
from simreal_ros.policies.loading import load_policy
from simreal_ros.share import share_path
from simreal_ros.twin.render import gl_problem
from support import ROOT, simreal, wait_for
from support.graph import Probe, Running, background, processes_marked
from support.plain_node import CRASH, TRAJECTORY, WRONG_JOINT
from support.scores import command
from support.sensors import Sensors
from support.trials import logged

EXAMPLE = shlex.join([sys.executable, str(ROOT / "examples" / "reach_node.py")])
CARELESS = [sys.executable, str(ROOT / "test" / "support" / "plain_node.py")]


@pytest.fixture
def task(tmp_path):
    document = files.read_yaml(share_path("config", "tasks", "reach.yaml")) | {"time_limit": 2}
    files.write_yaml(tmp_path / "task.yaml", document)
    return tmp_path / "task.yaml"


def test_the_gate_tells_a_node_its_episode_and_names_what_goes_wrong(start, capfd):
    loop, sensors = start(load_policy(shlex.join(CARELESS)), seed=4, instruction="Go, «now»"), Sensors()
    assert list(loop.spec.cameras) == ["top"] and loop.spec.real_time and not loop.spec.needs_object_pose
    goal = wait_for(lambda: [goal for goal in sensors.run(loop, 1) if goal[4]], "an answer to a frame")[0]
    assert np.array_equal(goal, [0.5, *HOME[1:4], 0.064, HOME[5]])
    loop.end()
    said = []
    for words in (
        '"running": true, "seed": 4, "instruction": "Go',
        '"running": false, "seed": 4',
        "enable False",
    ):
        wait_for(lambda words=words: said.append(capfd.readouterr().err) or words in "".join(said), words)
    loop.reset(TRAJECTORY)
    jaws = [Sensors().position[5]]
    wait_for(lambda: jaws.append(sensors.run(loop, 1)[0][5]) or jaws[-1] == 0.9, "the trajectory's end")
    assert np.diff(jaws).min() >= 0 and len(set(jaws)) > 3
    for seed, kind, words in (
        (WRONG_JOINT, FailureKind.INVALID, "unknown joint 'pan'"),
        (CRASH, FailureKind.CRASHED, "node is gone"),
        (0, FailureKind.ABSENT, "node is gone"),
    ):
        loop.reset(seed)
        failure = wait_for(lambda: sensors.run(loop, 1) and loop.failure, "a failure")
        assert failure.kind is kind and words in failure.detail


def test_a_command_that_fails_is_named_and_leaves_nothing_behind(monkeypatch):
    monkeypatch.setenv("SIMREAL_TEST_MARK", mark := uuid.uuid4().hex)
    with pytest.raises(InputError, match="exit code 3"):
        load_policy("sh -c 'sleep 100 >/dev/null 2>&1 & exit 3'")
    wait_for(lambda: not processes_marked(mark), "what it started to end")


def test_an_external_node_is_not_put_beside_an_arm():
    with claim_namespace("/"), pytest.raises(InputError, match="no gate between"):
        load_policy("external")


def test_an_external_node_moves_the_arm_only_in_its_episode_and_cannot_undo_a_stop(tmp_path):
    flags = ["--policy", "external:cameras=none", "--no-use-cameras", "--no-auto-enable"]
    with (
        Running(CARELESS, tmp_path) as node,
        background(tmp_path, "up", *flags) as up,
        Probe("/arm") as arm,
        Probe() as usual,
    ):
        arm.connect()
        node.wait_for_log("enable False")
        assert not arm.applied and arm.status["mode"] == "off"
        assert arm.call("follower/enable", True).success
        wait_for(lambda: abs(arm.position[0] - 0.5) < 0.05, "the node's goal")
        assert usual.call("follower/stop").success
        up.wait_for_log("cut short")
        asked = node.log.count("enable False")
        wait_for(lambda: node.log.count("enable False") > asked + 2, "more attempts")
        arm.hears(mode="stopped")
        assert "enable True" not in node.log and '"running": false, "seed": 0' in node.log


def test_a_stop_reaches_an_arm_that_the_gate_has_yet_to_discover():
    with gate_node("/", on_command=print) as gate, Probe() as usual, Probe("/arm") as arm:
        gate.pass_stops_to("/arm")
        answer = usual.send("follower/stop")
        wait_for(lambda: list(gate.timers), "the gate to pass it on")
        arm.node.create_service(Trigger, "follower/stop", lambda *_: Trigger.Response(success=True))
        wait_for(answer.done, "the arm's answer")
        assert answer.result().success


@pytest.mark.end_to_end
def test_the_example_node_is_scored_in_a_pair(task, tmp_path):
    flags = ["--task", task, "--policy", EXAMPLE, "--no-use-cameras", "--out", tmp_path / "pair"]
    with background(tmp_path, "ab", *flags) as ab:
        assert ab.finish() == 0
    rows = read_scores(tmp_path / "pair" / "scores.csv")
    assert [(row.policy, row.backend) for row in rows] == [(EXAMPLE, "sim"), (EXAMPLE, "emulated")]
    source = load_source(tmp_path / "pair")
    for row, [episode] in zip(rows, (source.sim_episodes, source.episodes), strict=True):
        assert row.progress == pytest.approx(episode.metadata["progress"], abs=1e-6) and row.progress > 0.6
    assert command("verdict", tmp_path / "pair", "--json")["tasks"]["reach"]["hardware_type"] == "emulated"


@pytest.mark.readme  # the first commands of docs/nodes.md
@pytest.mark.skipif(bool(gl_problem()), reason="the tracker needs rendered cameras")
def test_the_example_node_is_scored_in_a_panel_and_meets_a_built_in_policy_in_trials(task, tmp_path):
    panel, policies = tmp_path / "panel", ["--policy", EXAMPLE, "--policy", "hold"]
    done = simreal("panel", "--task", task, *policies, "--seeds", 2, "--no-report", "--out", panel)
    assert f"{EXAMPLE} ran in real time, so its episodes do not repeat" in done.stdout
    assert [row.progress > 0.6 for row in read_scores(panel / "scores.csv")] == [True, True, False, False]
    flags = ["--hardware-type=emulated", "--camera-fps=5", "--unattended", "--trials=1", "--no-twin"]
    with background(tmp_path, "trials", panel, *flags, "--out", tmp_path / "trials") as trials:
        assert trials.finish() == 0
    scored = {row["policy"]: float(row["progress"]) for row in logged(tmp_path / "trials")}
    assert scored[EXAMPLE] > 0.6 > 0.1 > scored["hold"]


def node(namespace, folder):
    return Running([*shlex.split(EXAMPLE), "--ros-args", "-r", f"__ns:={namespace}"], folder)


@pytest.mark.readme  # the table of docs/nodes.md
@pytest.mark.skipif(bool(gl_problem()), reason="the tracker needs rendered cameras")
def test_nodes_that_the_user_starts_meet_in_trials(task, tmp_path):
    names = ["external", "external:namespace=other"]
    flags = ["--hardware-type=emulated", "--camera-fps=5", "--unattended", "--trials=1"]
    command = ["trials", "--task", task, *(f"--policy={name}" for name in names), *flags]
    with node("/", tmp_path), node("/other", tmp_path):
        simreal(*command, "--out", tmp_path / "trials")
    scored = {row["policy"]: float(row["progress"]) > 0.6 for row in logged(tmp_path / "trials")}
    assert scored == dict.fromkeys(names, True)


@pytest.mark.readme  # the table of docs/nodes.md
def test_nodes_that_the_user_starts_are_scored_in_a_pair_and_in_a_panel(task, tmp_path):
    flags = ["--task", task, "--policy", "external", "--out"]
    with node("/sim", tmp_path), node("/real", tmp_path):
        simreal("ab", "--no-use-cameras", *flags, tmp_path / "pair")
    with node("/", tmp_path):
        simreal("panel", "--seeds=2", "--no-report", *flags, tmp_path / "panel")
    for folder in ("pair", "panel"):
        assert [row.progress > 0.6 for row in read_scores(tmp_path / folder / "scores.csv")] == [True, True]
