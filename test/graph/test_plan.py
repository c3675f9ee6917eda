import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

from simreal_ros.arm.cameras import parse_cameras
from simreal_ros.errors import InputError
from simreal_ros.graph.isolation import dds_environment, private_domain
from simreal_ros.graph.options import GraphOptions
from simreal_ros.graph.plan import plan_graph
from support import ROOT


def plan(paired=False, **options):
    return {p.label: p for p in plan_graph(GraphOptions(**options), Path("/scratch"), paired=paired)}


def test_the_policy_node_is_told_nothing_of_the_backend():
    nodes = [plan(hardware_type=kind, policy="sweep")["policy"] for kind in ("mujoco", "real", "emulated")]
    assert nodes[0] == nodes[1] == nodes[2]


@pytest.mark.parametrize("kind", ["mujoco", "emulated", "real"])
def test_a_device_that_would_be_ignored_draws_a_warning(kind, caplog):
    plan(hardware_type=kind)
    assert not caplog.text
    plan(hardware_type=kind, top_camera="0", usb_port="/dev/ttyACM1")
    assert ("Ignoring usb_port and top_camera" in caplog.text) == (kind != "real")


def test_a_real_rig_has_a_node_for_each_camera_and_records_them_all():
    cameras = parse_cameras("front=http://me:secret@127.0.0.1:1/a,size=320x240 side=2,rotation=90,fps=15")
    nodes = plan(hardware_type="real", cameras=cameras, wrist_camera="4", record="out")
    keys = ("camera_size", "rotation", "camera_fps")
    assert {label: [nodes[label].parameters[key] for key in keys] for label in nodes if "_cam" in label} == {
        "front_camera": ["320x240", 0, 30],
        "side_camera": ["480x640", 90, 15],
        "wrist_camera": ["640x480", 0, 30],
    }
    assert {"front", "side", "wrist"} <= set(nodes["episode_recorder"].parameters["cameras"].split(","))
    assert "secret" not in str(nodes["backend"])


@pytest.mark.parametrize(
    ("cameras", "words"), [("Top=1", "named top"), ("front=/dev/video0", "cannot share /dev/video0")]
)
def test_two_cameras_share_neither_name_nor_device(cameras, words):
    with pytest.raises(InputError, match=words):
        GraphOptions(cameras=parse_cameras(cameras), top_camera="0")


@pytest.mark.parametrize(("kind", "gained"), [("real", {}), ("emulated", {"side": (96, 128)})])
def test_a_datasets_sizes_fill_in_what_the_user_left_out(kind, gained):
    options = GraphOptions(hardware_type=kind, cameras=parse_cameras("front=1,size=64x48"), top_camera="0")
    cameras = options.with_cameras({"front": (32, 24), "top": (128, 72), "side": (96, 128)}).rig_cameras
    assert {name: one.size for name, one in cameras.items()} == {"front": (64, 48), "top": (128, 72)} | gained


def test_the_twin_says_which_cameras_it_cannot_draw(caplog):
    plan(cameras=parse_cameras("front wrist"))
    assert "does not know the view of front." in caplog.text


def test_only_a_real_arm_starts_disabled():
    enables = [
        plan(hardware_type=kind)["backend"].parameters["auto_enable"]
        for kind in ("mujoco", "emulated", "real")
    ]
    assert enables == [True, True, False]


def test_a_pair_is_two_whole_graphs_and_shadow_has_one_policy():
    shared = {"hardware_type": "real", "policy": "sweep", "record": "out", "namespace": "left"}
    expected = {
        "left/sim/backend",
        "left/real/backend",
        "left/real/policy",
        "left/episode_recorder",
        "left/pair",
    }
    assert set(plan(True, mode="shadow", **shared)) == expected
    assert set(plan(True, mode="closed_loop", **shared)) == expected | {"left/sim/policy"}


def test_the_plan_needs_only_the_standard_library():
    """`ros2 launch` may run under a Python that lacks our libraries."""
    code = "import simreal_ros.graph.launch_request, simreal_ros.graph.supervisor"
    subprocess.run([sys.executable, "-S", "-c", code], cwd=ROOT, check=True)


def test_private_domains_differ_and_are_given_back():
    outer = os.environ["ROS_DOMAIN_ID"]
    with private_domain():
        assert os.environ["ROS_DOMAIN_ID"] != outer
    assert os.environ["ROS_DOMAIN_ID"] == outer


@pytest.mark.parametrize("text", ["no", "1", "a: b", 'it\'s "here" é', "[x], #y", "back\\slash"])
def test_any_text_reaches_a_node_as_it_was_typed(text):
    rclpy = pytest.importorskip("rclpy")
    arguments = plan(policy="hold", instruction=text)["policy"].ros_arguments
    rclpy.init(args=["test", "--ros-args", *arguments], context=(context := rclpy.Context()))
    node = rclpy.create_node("reader", context=context, automatically_declare_parameters_from_overrides=True)
    assert node.get_parameter("instruction").value == text
    node.destroy_node()
    context.shutdown()


def test_a_graph_listens_on_loopback_alone(tmp_path):
    """Started as a user would, without the profile that tests set for themselves."""
    from support.graph import background

    plain = {name: value for name, value in os.environ.items() if not name.startswith(("FAST", "ROS_AUTO"))}
    with background(tmp_path, "up", "--no-use-cameras", env=plain) as up:
        up.wait_for_log("follows commands")
        held = {os.readlink(link) for link in Path(f"/proc/{up.pid('node backend')}/fd").iterdir()}
        rows = [
            line.split()
            for table in ("udp", "udp6", "tcp")
            for line in Path("/proc/net", table).read_text().splitlines()[1:]
        ]
    assert {row[1].partition(":")[0] for row in rows if f"socket:[{row[9]}]" in held} == {"0100007F"}


def test_a_node_runs_no_type_lookup_service():
    """Its threads are named dds.tls.*. They can crash or hang a node when many start together."""
    from support.graph import Probe

    with Probe():
        threads = [path.read_text() for path in Path("/proc/self/task").glob("*/comm")]
    if not any(name.startswith("dds.") for name in threads):
        pytest.skip("this middleware does not name its threads")
    assert not [name for name in threads if name.startswith("dds.tls")]


@pytest.mark.parametrize("own", ["", "file:///etc/cyclone.xml"])
def test_cyclone_has_room_for_a_pair_with_rviz_and_keeps_the_users_settings(monkeypatch, own):
    monkeypatch.setenv("RMW_IMPLEMENTATION", "rmw_cyclonedds_cpp")
    monkeypatch.setenv("CYCLONEDDS_URI", own)
    uri = dds_environment(network=False)["CYCLONEDDS_URI"]
    ours, _, theirs = uri.partition(",")
    largest = plan(True, hardware_type="emulated", policy="hold", record="out", task="push", use_rviz=True)
    assert int(ElementTree.fromstring(ours).findtext(".//MaxAutoParticipantIndex")) > 2 * len(largest)
    assert theirs == own
    monkeypatch.setenv("CYCLONEDDS_URI", uri)
    assert dds_environment(network=False)["CYCLONEDDS_URI"] == uri


def test_the_graph_leaves_its_namespace_to_the_node_of_an_external_policy():
    alone = plan(policy="external", namespace="left")
    assert set(alone) == {"left/arm/backend", "left/arm/policy"}
    assert alone["left/arm/policy"].parameters["node_namespace"] == "/left"
    pair = plan(True, policy="external", hardware_type="emulated", record="bags")
    sides = [pair[f"arm/{side}/policy"].parameters["node_namespace"] for side in ("sim", "real")]
    assert sides == ["/sim", "/real"]
