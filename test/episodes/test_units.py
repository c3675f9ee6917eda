"""Units, spans, calibrations and zero poses, inferred from data that states none of them."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from simreal_ros.arm.joints import JOINTS
from simreal_ros.arm.units import UNITS, from_radians
from simreal_ros.episodes.prediction import write_prediction
from simreal_ros.episodes.source import load_source
from simreal_ros.errors import InputError
from simreal_ros.tables import read_table
from support.datasets import FOLLOWER, LEADER, calibration_with, motion, teleoperated, write_csv


def spans(calibration):
    return (calibration.range_max - calibration.range_min).tolist()


def in_units(episode, units, follower=FOLLOWER):
    time, command, position = episode
    return time, from_radians(command, units, LEADER), from_radians(position, units, follower)


@pytest.mark.parametrize("decimals", [2, 6])
@pytest.mark.parametrize("units", UNITS)
def test_each_unit_is_inferred_and_said(tmp_path, units, decimals):
    decimals += 2 * (units == "radians")
    time, command, position = teleoperated()
    stored = [np.round(values, decimals) for values in in_units((time, command, position), units)[1:]]
    source = load_source(write_csv(tmp_path / "a.csv", [(time, *stored)]))
    assert source.units == units and f"is in {units}" in source.notes[0]
    np.testing.assert_allclose(source.episodes[0].position, position, atol=2e-3)


@pytest.mark.parametrize("units", UNITS)
def test_units_are_inferred_from_commands_alone(tmp_path, units):
    time, command, position = in_units(teleoperated(), units)
    position[1:] = np.nan
    source = load_source(write_csv(tmp_path / "a.csv", [(time, command, position)]), commands_only=True)
    assert source.units == units
    np.testing.assert_allclose(source.episodes[0].position[0], teleoperated()[2][0], atol=0.04)


@settings(max_examples=15)
@given(st.lists(st.integers(2000, 4095), min_size=5, max_size=5, unique=True), st.integers(1100, 1700))
def test_spans_are_recovered_exactly_from_percentages(tmp_path_factory, arm, gripper):
    follower = calibration_with([*arm, gripper])
    time, command, _ = teleoperated()
    episode = in_units((time, command, follower.quantise(motion(time - 0.1))), "percent", follower)
    stored = [values.astype(np.float32) for values in episode]
    source = load_source(write_csv(tmp_path_factory.mktemp("spans") / "a.csv", [stored]))
    assert (source.units, spans(source.calibration)) == ("percent", [*arm, gripper])


@pytest.mark.parametrize("ticks", [range(200), range(300), range(900), range(2, 20, 2)])
def test_a_span_is_never_taken_for_a_fraction_of_itself(tmp_path, ticks):
    time, command, position = in_units(teleoperated(len(ticks)), "degrees")
    position[:, 5] = np.array(ticks) * 100 / 1508
    assert (
        spans(load_source(write_csv(tmp_path / "a.csv", [(time, command, position)])).calibration)[5] == 1508
    )


@pytest.mark.parametrize("decimals", [0, 1, 2, 8])
def test_smooth_values_within_100_are_ambiguous(tmp_path, decimals):
    time = np.arange(300) / 30
    values = np.round(from_radians(motion(time), "percent"), decimals)
    path = write_csv(tmp_path / "a.csv", [(time, values, values)])
    with pytest.raises(InputError, match="--units"):
        load_source(path)
    assert any("usual span" in note for note in load_source(path, units="percent").notes)


def test_smooth_values_beyond_100_are_degrees(tmp_path):
    time = np.arange(90) / 30
    values = from_radians(motion(time) + np.array([0, 0, 0, 0, 1.5, 0]), "degrees")
    assert load_source(write_csv(tmp_path / "a.csv", [(time, values, values)])).units == "degrees"


def test_a_wrong_unit_is_refused_or_doubted(tmp_path):
    path = write_csv(tmp_path / "a.csv", [in_units(teleoperated(), "degrees")])
    with pytest.raises(InputError, match="cannot be in radians"):
        load_source(path, units="radians")
    assert "look like degrees" in load_source(path, units="percent").notes[0]


def test_a_mismatched_calibration_is_named_and_set_aside(tmp_path):
    path = write_csv(tmp_path / "a.csv", [in_units(teleoperated(), "percent")])
    assert load_source(path, calibration=FOLLOWER).calibration_known
    source = load_source(path, calibration=calibration_with([2679, 2377, 2250, 2361, 4095, 1400]))
    (note,) = (note for note in source.notes if "does not match" in note)
    assert [joint for joint in JOINTS if joint in note] == ["elbow_flex", "gripper"]
    assert spans(source.calibration) == spans(FOLLOWER)


def test_later_positions_never_reach_a_replay(tmp_path):
    time, command, position = in_units(teleoperated(), "percent")
    blank = np.vstack([position[:1], np.full_like(position[1:], np.nan)])
    whole, bare = (
        load_source(write_csv(tmp_path / "a.csv", [(time, command, values)]), commands_only=True)
        for values in (position, blank)
    )
    np.testing.assert_array_equal(whole.episodes[0].position, bare.episodes[0].position)
    np.testing.assert_array_equal(whole.episodes[0].command, bare.episodes[0].command)
    helped = load_source(tmp_path / "a.csv", commands_only=True, likely_calibration=FOLLOWER)
    assert spans(helped.calibration) == spans(FOLLOWER)


def test_the_old_zero_pose_is_converted_and_written_back(tmp_path):
    time, command, position = teleoperated()
    old = [
        from_radians(v, "degrees", FOLLOWER) * [1, -1, 1, 1, 1, 1] + [0, 90, 90, 0, 0, 0]
        for v in (command, position)
    ]
    source = load_source(write_csv(tmp_path / "a.csv", [(time, *old)]))
    assert any("mid-2025" in note for note in source.notes)
    np.testing.assert_allclose(source.episodes[0].position, position, atol=1e-6)
    write_prediction(tmp_path / "b.csv", source, [position])
    np.testing.assert_allclose(
        read_table(tmp_path / "b.csv").numbers("shoulder_lift.pos"), old[1][:, 1], atol=1e-6
    )


def test_an_unknown_zero_pose_is_refused(tmp_path):
    time, command, position = teleoperated()
    shift = np.array([0, -2.5, 2.5, 0, 0, 0])
    with pytest.raises(InputError, match="zero pose"):
        load_source(write_csv(tmp_path / "a.csv", [(time, command + shift, position + shift)]))


def test_two_real_arms(shared_data):
    desk, calibrations = shared_data / "two-arm-desk", shared_data / "calibration"
    with pytest.raises(InputError, match=r"left, right.*--arm"):
        load_source(desk)
    right = load_source(desk, arm="Right", calibration=calibrations / "desk-right-follower.json")
    assert (right.units, right.calibration_known, len(right.notes)) == ("degrees", True, 1)
    assert sum(len(episode.time) for episode in right.episodes) == 35_144
    assert right.episodes[0].metadata["instruction"] == "Clean the desk"
    left = load_source(desk, arm="left", calibration=calibrations / "desk-mismatched-follower.json")
    assert "does not match" in left.notes[1] and "gripper spans 1526" in left.notes[1]


@pytest.mark.parametrize("units", UNITS)
def test_each_real_episode_tells_its_unit(shared_data, tmp_path, units):
    calibration = shared_data / "calibration" / "desk-right-follower.json"
    right = load_source(shared_data / "two-arm-desk", arm="right", calibration=calibration, episodes="40-44")
    for episode in right.episodes:
        command, position = (
            from_radians(v, units, right.calibration) for v in (episode.command, episode.position)
        )
        path = write_csv(tmp_path / "a.csv", [(episode.time, command, position)])
        assert load_source(path).units == units
        position[1:] = np.nan
        path = write_csv(tmp_path / "a.csv", [(episode.time, command, position)])
        assert load_source(path, commands_only=True).units == units


def test_a_step_of_five_is_not_taken_for_radians(tmp_path):
    command = np.zeros((30, 6))
    command[5:, 0] = 5
    with pytest.raises(InputError, match="--units"):
        load_source(write_csv(tmp_path / "a.csv", [(np.arange(30) / 30, command, command * 0)]))


@pytest.mark.parametrize("filler", [150, 999])
def test_replay_takes_no_zero_pose_or_objection_from_later_positions(tmp_path, filler):
    time, command, position = in_units(teleoperated(), "degrees")
    clean = load_source(write_csv(tmp_path / "a.csv", [(time, command, position)]), commands_only=True)
    position[1:] = filler
    path = write_csv(tmp_path / "b.csv", [(time, command, position)])
    filled = load_source(path, units="degrees", commands_only=True)
    assert filled.convention == clean.convention
