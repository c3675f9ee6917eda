import numpy as np
import pytest

from simreal_ros.arm.geometry import DEFAULT_GEOMETRY
from simreal_ros.episodes.episode import Episode
from simreal_ros.sysid.geometry_evidence import shut_reading
from simreal_ros.sysid.grasps import find_grasps
from simreal_ros.sysid.samples import Samples


def jaw_episode(*stretches):
    """Each stretch is seconds, the jaws' goal and their reading, in degrees."""
    goal, jaw = np.radians([row for seconds, *row in stretches for _ in range(round(30 * seconds))]).T
    time, rest = np.arange(len(jaw)) / 30, np.zeros((len(jaw), 5))
    position, command = np.column_stack([rest, jaw]), np.column_stack([rest, goal])
    return Episode(index=0, time=time, position=position, command_time=time, command=command)


def held(*stretches):
    [grasps] = find_grasps([jaw_episode(*stretches)])
    return [(round(g.first / 30, 1), round(g.end / 30), round(np.degrees(g.jaw), 1)) for g in grasps]


SHUT, OPEN = (1, -9.3, -8.5), (1, 30, 30)


@pytest.mark.parametrize("reading", [-7.5, 12])
def test_thin_and_thick_objects_show(reading):
    assert held(SHUT, OPEN, (2, -9.3, reading), OPEN, SHUT) == [(2, 4, reading)]


@pytest.mark.parametrize(
    "stretches",
    [
        pytest.param([SHUT, OPEN, (2, -10, -8.5), OPEN], id="empty"),
        pytest.param([(1, -10, 22), (1, 60, 60), (2, -10, 22)], id="jaws that meet far above their goal"),
        pytest.param([(1, 23, 25.5), (1, 60, 60), (1, 23, 25.7), (1, 21, 24)], id="stiff jaws"),
        pytest.param([(1, -10, -10), (1, 30, 28.7), (2, -10, -8.7)], id="stiff jaws that began pushed shut"),
        pytest.param([SHUT, OPEN, (0.2, -9.3, 12), SHUT], id="a brush"),
        pytest.param([SHUT, OPEN, (2, 12, 12.5), OPEN], id="half closed"),
    ],
)
def test_other_closings_are_no_grasps(stretches):
    assert held(*stretches) == []


def test_jaws_that_never_shut_empty_still_show_their_object():
    assert held(OPEN, (2, -10, 12), OPEN) == [(1, 3, 12)]


def test_jaws_left_as_wide_as_the_object_are_not_taken_to_be_shut():
    episode = jaw_episode((0.5, 12, 12), OPEN, (2, 5, 11.5), OPEN)
    [[grasp]] = find_grasps([episode])
    assert np.degrees(grasp.jaw) == pytest.approx(11.5)
    assert shut_reading([Samples.of(episode)], DEFAULT_GEOMETRY.jaws_meet) is None


def test_easing_the_trigger_is_not_letting_go_but_opening_is():
    assert held(SHUT, OPEN, (1, -9, 12), (1, 12, 12.5), (1, -9, 12), OPEN) == [(2, 5, 12)]
    assert held(SHUT, OPEN, (1, -9, 12), OPEN, (1, -9, 12), OPEN) == [(2, 3, 12), (4, 5, 12)]


def test_a_grasp_ends_where_the_object_slips_out():
    assert held(SHUT, OPEN, (1, -9.3, 12), (2, -9.3, -8.5)) == [(2, 3, 12)]
