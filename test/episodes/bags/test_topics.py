"""Bags of other ROS 2 stacks, whose topics have other names and types than ours."""

import numpy as np
import pytest
from scipy.interpolate import CubicHermiteSpline

from simreal_ros.arm.joints import JOINTS, TICK_RAD
from simreal_ros.episodes.bags.messages import (
    FLOAT_ARRAY,
    JOINT_STATE,
    TRAJECTORY,
    encode_joint_state,
    typestore,
)
from simreal_ros.episodes.prediction import write_prediction
from simreal_ros.episodes.source import load_source
from simreal_ros.errors import InputError
from support import SAMPLES
from support.datasets import (
    EPOCH_NS,
    OFF_CENTRE,
    float_array,
    teleoperated,
    write_foreign_bag,
    write_recording,
)

TIME, COMMAND, POSITION = teleoperated(50, fps=50)
STAMPS = (EPOCH_NS + np.arange(50) * 20_000_000).tolist()
LATER = 5_000_000


def joint_states(topic, values, names=JOINTS, delay=0):
    stamps = (stamp + delay for stamp in STAMPS)
    rows = zip(stamps, values, strict=True)
    return [(topic, JOINT_STATE, stamp, encode_joint_state(stamp, row, names=names)) for stamp, row in rows]


def arrays(topic, values):
    return [(topic, FLOAT_ARRAY, s + LATER, float_array(row)) for s, row in zip(STAMPS, values, strict=True)]


def trajectory(topic, logged, times, positions, velocities=None, names=JOINTS):
    """With no stamp, which tells the controller to start now."""
    types, none = typestore().types, np.empty(0)
    points = [
        types["trajectory_msgs/msg/JointTrajectoryPoint"](
            np.array(positions[n]),
            none if velocities is None else np.array(velocities[n]),
            none,
            none,
            types["builtin_interfaces/msg/Duration"](*divmod(round(time * 1e9), 10**9)),
        )
        for n, time in enumerate(times)
    ]
    header = types["std_msgs/msg/Header"](types["builtin_interfaces/msg/Time"](0, 0), "")
    message = types[TRAJECTORY](header, list(names), points)
    return topic, TRAJECTORY, logged, typestore().serialize_cdr(message, TRAJECTORY)


def streamed(topic, values, names):
    rows = zip(STAMPS, values, strict=True)
    return [trajectory(topic, stamp + LATER, [0.02], [row], names=names) for stamp, row in rows]


def load(folder, *topics, **options):
    if not (folder / "bag").exists():
        write_foreign_bag(folder / "bag", [record for topic in topics for record in topic])
    return load_source(folder / "bag", **options)


def assert_is_the_motion(source):
    (episode,) = source.episodes
    np.testing.assert_allclose(episode.position, POSITION, atol=1e-9)
    np.testing.assert_allclose(episode.command, COMMAND, atol=1e-9)
    np.testing.assert_allclose(episode.command_time, TIME + 0.005, atol=1e-9)


STATES = joint_states("/joint_states", POSITION)
LEADER = joint_states("/leader/joint_states", COMMAND + 0.1, delay=LATER)
STACKS = {
    "a leader and nothing else": [
        joint_states("/so101/follower/joint_states", POSITION),
        joint_states("/so101/leader/joint_states", COMMAND, delay=LATER),
    ],
    "an arm and a gripper controller": [
        STATES,
        LEADER,
        streamed("/arm_controller/joint_trajectory", COMMAND[:, 4::-1], JOINTS[4::-1]),
        arrays("/gripper_controller/commands", COMMAND[:, 5:]),
    ],
    "numbered joints": [
        joint_states("/joint_states", POSITION, "123456"),
        streamed("/arm_controller/joint_trajectory", COMMAND[:, 4::-1], "54321"),
        streamed("/gripper_controller/joint_trajectory", COMMAND[:, 5:], "6"),
    ],
    "a velocity controller beside it": [
        STATES,
        arrays("/forward_position_controller/commands", COMMAND),
        arrays("/forward_velocity_controller/commands", 0 * COMMAND),
    ],
    "names of its own": [
        joint_states("/arm/feedback", POSITION),
        joint_states("/arm/target", COMMAND, delay=LATER),
    ],
    "a leader with commands of its own": [
        joint_states("/follower/joint_states", POSITION),
        LEADER,
        joint_states("/leader/joint_commands", COMMAND, delay=LATER),
    ],
}


@pytest.mark.parametrize("stack", STACKS)
def test_commands_are_found_by_their_type_and_joints(tmp_path, stack):
    assert_is_the_motion(load(tmp_path, *STACKS[stack]))


def test_the_sample_stacks_give_one_and_the_same_episode():
    sources = [load_source(bag) for bag in sorted((SAMPLES / "sources" / "bags").iterdir())]
    assert [(len(source.episodes[0].time), source.units) for source in sources] == [(360, "radians")] * 3
    for source in sources[1:]:
        for field in ("position", "command", "command_time"):
            found, expected = (getattr(each.episodes[0], field) for each in (source, sources[0]))
            np.testing.assert_allclose(found, expected, atol=1e-9)


def test_two_arms_on_one_topic_each_get_their_own_controller(tmp_path):
    names = [f"{side}_{joint}" for side in ("left", "right") for joint in JOINTS]
    topics = [
        joint_states("/joint_states", np.hstack([-POSITION, POSITION]), names),
        arrays("/left_arm_controller/commands", -COMMAND),
        arrays("/right_arm_controller/commands", COMMAND),
    ]
    with pytest.raises(InputError, match="2 arms: left, right"):
        load(tmp_path, *topics)
    assert_is_the_motion(load(tmp_path, arm="right"))


def test_rival_topics_are_listed_and_a_flag_chooses(tmp_path):
    with pytest.raises(InputError, match=r"/a/commands, /b/commands.*--commands"):
        load(tmp_path, STATES, arrays("/a/commands", -COMMAND), arrays("/b/commands", COMMAND))
    assert_is_the_motion(load(tmp_path, commands="b/commands"))
    with pytest.raises(InputError, match=r"/c is not a topic.*/a/commands"):
        load(tmp_path, commands="/c")


def test_flags_name_topics_whose_names_tell_nothing(tmp_path):
    with pytest.raises(InputError, match="--positions and --commands"):
        load(tmp_path, joint_states("/rx", POSITION), joint_states("/ry", -POSITION), arrays("/tx", COMMAND))
    assert_is_the_motion(load(tmp_path, positions="/rx", commands="/tx"))


def test_a_joint_without_commands_is_named(tmp_path):
    source = load(tmp_path, STATES, arrays("/arm_controller/commands", COMMAND[:, :5]))
    assert any("no commands for gripper" in note for note in source.notes)


@pytest.mark.parametrize("cubic", [False, True])
def test_a_trajectory_is_interpolated_from_the_measured_pose_until_the_next_replaces_it(tmp_path, cubic):
    points, speeds = COMMAND[[10, 30]], np.array([[0.5] * 6, [0.0] * 6])
    first = trajectory("/c/joint_trajectory", STAMPS[0], [0.2, 0.8], points, speeds if cubic else None)
    second = trajectory("/c/joint_trajectory", STAMPS[25], [0.1], COMMAND[-1:])
    (episode,) = load(tmp_path, STATES, [first, second]).episodes
    early, knots, poses = episode.command_time < 0.4999, [0, 0.2, 0.8], np.vstack([POSITION[0], points])
    if cubic:
        expected = CubicHermiteSpline(knots, poses, np.vstack([[0] * 6, speeds]))(episode.command_time[early])
    else:
        expected = np.column_stack([np.interp(episode.command_time[early], knots, p) for p in poses.T])
    assert early.sum() == 50 and episode.command_time[-1] < 0.62
    np.testing.assert_allclose(episode.command[early], expected, atol=1e-9)
    np.testing.assert_allclose(episode.command[[50, -1]], [POSITION[25], COMMAND[-1]], atol=1e-9)


def test_angles_from_tick_2048_are_moved_to_the_middle_of_each_range(tmp_path):
    position, command = ((OFF_CENTRE.to_ticks(angles) - 2048) * TICK_RAD for angles in (POSITION, COMMAND))
    topics = joint_states("/joint_states", position), arrays("/position_controller/commands", command)
    assert any("--zero 2048" in note for note in load(tmp_path, *topics).notes)
    with pytest.raises(InputError, match="needs the arm's calibration"):
        load(tmp_path, zero="2048")
    source = load(tmp_path, zero=2048, calibration=OFF_CENTRE)
    assert_is_the_motion(source)
    assert not any("does not match" in note for note in source.notes)
    write_prediction(tmp_path / "again.csv", source, [POSITION])
    np.testing.assert_allclose(load_source(tmp_path / "again.csv").episodes[0].position, position, atol=1e-8)


def test_our_own_recording_ignores_flags_that_would_falsify_it(tmp_path):
    truth = write_recording(tmp_path / "bag")
    source = load_source(tmp_path / "bag", zero="2048", calibration=OFF_CENTRE, true_fps=20)
    np.testing.assert_array_equal(source.episodes[0].position, truth["position"])
    assert sum("does not apply" in note for note in source.notes) == 2
