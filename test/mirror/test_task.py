import dataclasses

import numpy as np
import pytest

from simreal_ros.mirror.task import NO_INSTRUCTION, mirror_task
from simreal_ros.tasks.task import Task
from simreal_ros.twin.file import load_twin
from support.demonstrations import GOAL, PLACES, block, demonstrate, demonstrations
from support.twins import as_source


@pytest.fixture
def mirrored(tmp_path):
    return lambda episodes: mirror_task(as_source(tmp_path / "a.csv", *episodes), load_twin(), name="bench")


def letting_go_at(*places):
    return [demonstrate(index, PLACES[index], to=place)[0] for index, place in enumerate(places)]


def test_the_task_starts_where_the_block_was_grasped_and_ends_where_it_was_left(mirrored):
    episodes = demonstrations()
    keys = mirrored(episodes).document
    assert keys["kind"] == "pick_place" and keys["instruction"] == NO_INSTRUCTION
    assert keys["object"]["size"] == pytest.approx(0.03, abs=0.002)
    ranges = np.transpose([keys["start"]["x"], keys["start"]["y"]])
    np.testing.assert_allclose(ranges, [np.min(PLACES, axis=0), np.max(PLACES, axis=0)], atol=0.01)
    assert keys["goal"]["position"] == pytest.approx(GOAL, abs=0.006) and keys["goal"]["disk"] is False
    assert episodes[0].duration < keys["time_limit"] < 2 * episodes[0].duration
    np.testing.assert_allclose(Task(keys).arm_start, episodes[0].position[0], atol=0.001)


def test_episodes_that_end_holding_make_a_task_of_lifting(mirrored):
    keys = mirrored(demonstrations(PLACES[:3], to=None)).document
    assert keys["kind"] == "lift" and 0.015 < keys["goal"]["lift"] < 0.06


def test_one_height_above_the_table_is_a_stand(mirrored):
    keys = mirrored(letting_go_at(*[(*GOAL, 0.03)] * 3)).document
    stand = keys["props"][keys["goal"]["on_top_of"]]
    assert stand["size"][2] == pytest.approx(0.03, abs=0.005)
    assert (stand["start"]["x"], stand["start"]["y"]) == pytest.approx(GOAL, abs=0.006)


def test_dropping_from_any_height_is_into_a_box(mirrored):
    keys = mirrored(letting_go_at(*[(*GOAL, height) for height in (0.04, 0.055, 0.07)])).document
    box = keys["props"][keys["goal"]["inside"]]
    assert box["shape"] == "open_box" and box["size"][2] < 0.04


def test_a_place_that_differs_in_each_episode_moves_with_the_seed(mirrored):
    task = Task(mirrored(letting_go_at((0.15, -0.15, 0), (0.24, -0.05, 0), (0.2, 0.04, 0))).document)
    assert np.ptp([task.prop_starts(seed)["mat"].y for seed in range(20)]) > 0.1


def twice(episode):
    time = np.arange(2 * len(episode.time)) / 30
    position, command = (np.vstack([rows, rows]) for rows in (episode.position, episode.command))
    return dataclasses.replace(episode, time=time, position=position, command_time=time, command=command)


@pytest.mark.parametrize(
    ("episodes", "reason"),
    [
        (lambda: demonstrations(PLACES[:2], present=False), "in 2 of 2 episodes, no grasp"),
        (lambda: map(twice, demonstrations(PLACES[:2])), "more than once"),
        (lambda: [demonstrate(n, PLACES[n], item=block(0.008 + 0.016 * n))[0] for n in range(3)], "widths"),
    ],
)
def test_other_demonstrations_make_a_task_with_no_scene(mirrored, episodes, reason):
    task = mirrored(episodes())
    assert reason in task.no_scene and not Task(task.document).has_scene
