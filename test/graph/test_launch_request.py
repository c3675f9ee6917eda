import dataclasses
import json

import pytest
import yaml

from simreal_ros.errors import InputError
from simreal_ros.graph.launch_request import LaunchRequest, plan_launch
from simreal_ros.graph.options import BRINGUP_OPTIONS, LOOP_OPTIONS
from simreal_ros.graph.parameters import PARAMETERS
from simreal_ros.graph.process import Process
from support import ROOT

SHIPPED = ROOT / "config" / "params.yaml"


@pytest.fixture
def plan(tmp_path):
    def planned(text=None, pushed="", **given):
        if text is not None:
            (path := tmp_path / "params.yaml").write_text(text)
            given["params_file"] = str(path)
        defaults = dict.fromkeys(BRINGUP_OPTIONS + LOOP_OPTIONS, "")
        request = LaunchRequest(defaults=defaults, given=given, pushed_namespace=pushed, scratch="/scratch")
        return {process.label: process for process in plan_launch(request)[1]}

    return planned


def section(node, **values):
    return yaml.safe_dump({node: {"ros__parameters": values}})


@pytest.mark.parametrize(
    ("pushed", "own", "label"),
    [
        ("", "", "backend"),
        ("/left", "", "left/backend"),
        ("/cell", "left", "cell/left/backend"),
        ("/cell", "/left", "left/backend"),
        ("/cell/left", "left", "cell/left/backend"),
        ("/cleft", "left", "cleft/left/backend"),
    ],
)
def test_a_pushed_namespace_holds_the_graph(plan, pushed, own, label):
    assert label in plan(pushed=pushed, namespace=own)


def test_a_process_survives_the_trip_to_launch(plan):
    for process in plan(hardware_type="emulated", task="push", policy="hold", use_rviz="true").values():
        assert Process.from_json(json.loads(json.dumps(dataclasses.asdict(process)))) == process


def test_the_shipped_file_explains_every_parameter_and_changes_nothing(plan, caplog):
    blocks = {block.partition(":")[0]: block for block in SHIPPED.read_text().split("\n/**/")[1:]}
    for node, parameters in PARAMETERS.items():
        words = " ".join(blocks[node].replace("#", "").split())
        for name, parameter in parameters.items():
            assert f" {name}: " in words and parameter.description[1:] in words, (node, name)
    for given in ({}, {"hardware_type": "emulated", "task": "push", "policy": "hold", "record": "bags"}):
        assert plan(SHIPPED.read_text(), **given) == plan(**given)
    assert not caplog.text


def test_a_real_arm_from_a_file_starts_disabled_and_an_argument_overrides_it(plan):
    text = section("/**/backend", hardware_type="real", usb_port="/dev/arm", usb_port_timeout=3)
    found = plan(text)["backend"].parameters
    assert (found["usb_port"], found["auto_enable"], found["usb_port_timeout"]) == ("/dev/arm", False, 3.0)
    assert plan(text, hardware_type="mujoco")["backend"].parameters["hardware_type"] == "mujoco"


def test_a_file_starts_the_nodes_that_it_needs_and_shares_the_task(plan):
    text = section("policy", policy="scripted", task="push") + section("episode_recorder", directory="bags")
    nodes = plan(text + section("/**", usb_port="/dev/arm", calibration="mine"))
    assert nodes["backend"].parameters["task"] == "push" and "leader" not in nodes
    assert nodes["episode_recorder"].parameters["directory"] == "bags"


def test_each_arm_takes_its_own_section(plan):
    text = section("/left/backend", seed=1) + "right: {backend: {ros__parameters: {seed: 2}}}"
    seeds = [
        plan(text, f"/{side}")[f"{side}/backend"].parameters["seed"] for side in ("left", "right", "top")
    ]
    assert seeds == [1, 2, 0]


def test_one_camera_can_be_set_apart(plan):
    nodes = plan(section("/**/side_camera", rotation=180), hardware_type="real", cameras="front=0 side=2")
    assert [nodes[f"{name}_camera"].parameters["rotation"] for name in ("front", "side")] == [0, 180]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (section("backend", hardware="real"), "Did you mean 'hardware_type'"),
        (section("/**", use_camera=False), "Did you mean 'use_cameras'"),
        (section("/**/bakend", seed=1), "Did you mean 'backend'"),
        (section("backend", policy="sweep"), "backend has no parameter 'policy'"),
    ],
)
def test_a_misspelling_draws_a_warning(plan, caplog, text, words):
    assert plan(text + section("amcl", particles=5)) == plan()
    assert words in caplog.text and "particles" not in caplog.text


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (section("backend", seed="many"), "seed should be a whole number"),
        (section("backend", target=["up"]), "target should be a number"),
        (section("backend", hardware_type="rael"), "Did you mean 'real'"),
        (section("backend", task="push") + section("policy", task="reach"), "give it once"),
        ("backend: {ros_parameters: {seed: 1}}", "two underscores"),
    ],
)
def test_a_bad_file_is_explained(plan, text, words):
    with pytest.raises(InputError, match=words):
        plan(text)
