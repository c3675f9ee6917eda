import numpy as np

from simreal_ros.arm.calibration import DEFAULT_CALIBRATION
from simreal_ros.arm.joints import HOME
from simreal_ros.sysid.limits import find_stops, limits_for
from simreal_ros.sysid.samples import Samples
from simreal_ros.twin.file import Stops, load_twin
from support.twins import record


def lift_to(angle, stop):
    """The stops that are found when shoulder_lift is sent to ``angle`` and gets no further than ``stop``."""
    goals = np.tile(HOME, (150, 1))
    goals[:, 1:3] = np.linspace([-0.9, 0.45], [angle, 0.0], 30)[np.minimum(np.arange(150), 29)]
    episode = record(load_twin(), goals)
    unstopped = episode.position.copy()
    episode.position[:, 1] = np.maximum(episode.position[:, 1], stop)
    return find_stops([Samples.of(episode)], unstopped)


def test_a_stop_near_the_usual_end_is_found():
    assert lift_to(-1.82, stop=-1.76) == {"shoulder_lift": Stops(lower=-1.76)}


def test_neither_a_sag_nor_an_obstacle_in_mid_range_is_a_stop():
    assert lift_to(-1.78, stop=-3) == {}
    assert lift_to(-1.4, stop=-1.2) == {}


def test_an_episode_that_starts_far_beyond_a_limit_is_not_held_to_it():
    usual, seen = np.array(DEFAULT_CALIBRATION.limits), {"elbow_flex": Stops(upper=1.5)}
    assert limits_for(HOME, usual, seen).stops[1, 2] == 1.5
    assert limits_for(np.array([0, -1.95, 1.66, 0, 0, 0]), usual, seen).stops[:, 1:3].tolist() == [
        [-1.95, usual[0, 2]],
        [usual[1, 1], usual[1, 2]],
    ]
