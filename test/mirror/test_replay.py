import dataclasses
import math

import numpy as np
import pytest

from simreal_ros.arm.geometry import DEFAULT_GEOMETRY
from simreal_ros.mirror.demonstrations import find_demonstrations
from simreal_ros.mirror.objects import fit_object
from simreal_ros.mirror.placement import object_start
from simreal_ros.mirror.replay import ObjectReplay, Outcome
from simreal_ros.mirror.validation import displacement, score_contacts
from simreal_ros.sysid.limits import ANY_ANGLE
from simreal_ros.twin.file import load_twin
from support.demonstrations import PLACES, block, demonstrate, demonstrations
from support.twins import as_source

TWIN = load_twin("default")


def found(episodes):
    return find_demonstrations(episodes, DEFAULT_GEOMETRY)


@pytest.mark.parametrize("width", [0.004, 0.02, 0.04])
def test_the_joints_show_the_width_and_the_place_of_a_block(width):
    episode, truth = demonstrate(0, PLACES[0], item=block(width))
    [demonstration] = found([episode])
    item = fit_object(TWIN, [demonstration], ANY_ANGLE)
    start = object_start(demonstration, item, DEFAULT_GEOMETRY)
    assert item.extents[0] == pytest.approx(width, abs=0.002)
    assert math.dist((start.x, start.y), (truth.x, truth.y)) < 0.004
    assert start.yaw == pytest.approx(truth.yaw, abs=0.05)
    assert ObjectReplay(TWIN, item, ANY_ANGLE).run(demonstration).carried


def test_the_sag_shows_the_mass_and_slipping_shows_the_friction():
    light, heavy = (
        fit_object(TWIN, found(demonstrations(PLACES[:2], item=block(mass=mass, friction=1.4))), ANY_ANGLE)
        for mass in (0.01, 0.12)
    )
    assert light.mass < 0.03 and light.friction == 0.6
    assert heavy.mass == pytest.approx(0.12, rel=0.35)
    weak = TWIN.model_copy(
        update={"settings": TWIN.settings.model_copy(update={"gripper_torque_limit": 200})}
    )
    slipping = found(demonstrations(PLACES[:2], item=block(mass=0.2, friction=2), twin=weak))
    assert fit_object(weak, slipping, ANY_ANGLE).friction > 0.6


def test_only_friction_holds_the_object():
    [demonstration] = found(demonstrations(PLACES[:1]))
    failure = ObjectReplay(TWIN, block(mass=0.2, friction=0.01), ANY_ANGLE).run(demonstration)
    assert failure.outcome in (Outcome.MISSED, Outcome.DROPPED)
    assert failure.snapshots[-1].item[:, 2].min() < 0.002


def test_positions_after_the_jaws_close_do_not_move_the_start_or_the_twin():
    [demonstration] = found(demonstrations(PLACES[:1]))
    position = demonstration.episode.position.copy()
    position[demonstration.first_grasp.first + 1 :, 0] += 0.5
    altered = dataclasses.replace(
        demonstration, episode=dataclasses.replace(demonstration.episode, position=position)
    )
    replay = ObjectReplay(TWIN, block(), ANY_ANGLE)
    one, other = (replay.run(each, (0.06, 0.0)) for each in (demonstration, altered))
    assert one.start == other.start
    np.testing.assert_allclose(one.snapshots[-1].fingers[0], other.snapshots[-1].fingers[0], atol=1e-9)


def test_each_lift_is_replayed_once_by_a_twin_that_has_not_seen_it(tmp_path):
    empty = demonstrate(6, PLACES[0], present=False)[0]
    left_out = []

    def refit(episodes):
        left_out.append(episodes)
        return TWIN

    contacts = score_contacts(as_source(tmp_path / "a.csv", *demonstrations(), empty), TWIN, refit=refit)
    assert contacts.summary() == {"episodes": 6, "carried": 6, "carried_displaced": 0}
    assert left_out == [{0, 3}, {1, 4}, {2, 5}]
    for far in contacts.displaced:
        near = contacts.in_place[far.episode].start
        assert math.dist((far.start.x, far.start.y), (near.x, near.y)) == pytest.approx(0.04)


def test_a_held_out_episode_has_no_say_in_its_object(tmp_path):
    episodes = [demonstrate(n, PLACES[n], item=block(width))[0] for n, width in enumerate((0.04, 0.02))]
    wide, narrow = score_contacts(as_source(tmp_path / "a.csv", *episodes), TWIN).in_place
    assert (2 * wide.start.z, 2 * narrow.start.z) == pytest.approx((0.02, 0.04), abs=0.003)


def test_one_demonstration_cannot_be_held_out(tmp_path):
    contacts = score_contacts(as_source(tmp_path / "a.csv", *demonstrations(PLACES[:1])), TWIN)
    assert contacts.lifts == 1 and contacts.summary()["episodes"] == 0


def test_the_control_repeats_and_favours_no_direction():
    shifts = np.array([displacement(episode) for episode in range(400)])
    assert displacement(7) == tuple(shifts[7]) and np.abs(shifts.mean(axis=0)).max() < 0.004
