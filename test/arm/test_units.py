import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from simreal_ros.arm.calibration import (
    DEFAULT_CALIBRATION,
    Calibration,
    JointCalibration,
    lerobot_path,
    load_calibration,
)
from simreal_ros.arm.joints import TICK_RAD
from simreal_ros.arm.units import UNITS, from_radians, to_radians
from simreal_ros.errors import InputError


@st.composite
def calibrations(draw):
    return Calibration(
        tuple(
            JointCalibration(
                id=number + 1,
                drive_mode=draw(st.integers(0, 1)),
                homing_offset=draw(st.integers(-2047, 2047)),
                range_min=draw(st.integers(0, 1900)),
                range_max=draw(st.integers(2200, 4095)),
            )
            for number in range(6)
        )
    )


ticks = arrays(int, 6, elements=st.integers(0, 4095))


@given(calibrations(), ticks, st.sampled_from(UNITS))
def test_every_tick_survives_every_unit(calibration, ticks, units):
    values = from_radians(calibration.to_radians(ticks), units, calibration)
    assert np.array_equal(calibration.to_ticks(to_radians(values, units, calibration)).round(), ticks)


@given(calibrations(), ticks)
def test_degrees_and_percent_are_lerobots(calibration, ticks):
    low, high = calibration.range_min, calibration.range_max
    mirrored = np.array([joint.drive_mode for joint in calibration.joints], bool)
    share = np.where(mirrored, high - ticks, ticks - low) / (high - low)
    radians = calibration.to_radians(ticks)
    degrees = [*((ticks - (low + high) / 2) * 360 / 4095)[:5], 100 * share[5]]
    assert from_radians(radians, "degrees", calibration) == pytest.approx(degrees, abs=1e-9)
    percent = [*(200 * share - 100)[:5], 100 * share[5]]
    assert from_radians(radians, "percent", calibration) == pytest.approx(percent, abs=1e-9)


def test_the_default_limits_let_a_real_arm_fold():
    lower, upper = DEFAULT_CALIBRATION.limits
    assert np.degrees(upper[[1, 3]]) == pytest.approx([105, 104], abs=0.1)
    assert (lower[5], upper[5] - lower[5]) == pytest.approx((-0.1745, 1500 * TICK_RAD))
    assert np.degrees(upper[4] - lower[4]) < 340


@pytest.mark.parametrize("folder", ["so_follower", "so101_follower", "so100_follower"])
def test_a_calibration_is_found_by_its_lerobot_id(folder):
    path = lerobot_path("mine").parents[1] / folder / "mine.json"
    path.parent.mkdir(parents=True)
    path.write_text(json.dumps(DEFAULT_CALIBRATION.to_dict()))
    assert load_calibration("mine") == DEFAULT_CALIBRATION
    with pytest.raises(InputError, match=r"other\.json"):
        load_calibration("other")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"range_min": 3500}, "not below"),
        ({"id": 1}, "same servo id"),
        ({"homing_offset": 3000}, "homing_offset"),
    ],
)
def test_a_bad_calibration_names_the_cause(change, message):
    document = DEFAULT_CALIBRATION.to_dict()
    document["gripper"] |= change
    with pytest.raises(InputError, match=message):
        Calibration.from_dict(document, source="arm.json")


def test_real_files_load_and_the_old_format_is_explained(shared_data):
    assert (
        load_calibration(shared_data / "calibration" / "desk-right-follower.json").joints[0].range_max == 3477
    )
    with pytest.raises(InputError, match="before mid-2025"):
        load_calibration(shared_data / "calibration" / "legacy-follower.json")
