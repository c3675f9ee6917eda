import numpy as np

from simreal_ros.episodes.episode import Episode
from simreal_ros.tasks.recorded import recorded_task


def episode(index, seconds, start, instruction=None, begins=0.0):
    time, poses = begins + np.array([0.0, seconds]), np.full((2, 6), start)
    metadata = {"instruction": instruction}
    return Episode(
        index=index, time=time, position=poses, command_time=time, command=poses, metadata=metadata
    )


def test_odd_episodes_set_neither_the_limit_nor_the_start_nor_the_words(caplog):
    usual = [episode(index, 10, 0.1 * index, "Fold it") for index in range(4)]
    keys = recorded_task([*usual, episode(4, 600, 3.0, "test")])
    assert (keys["instruction"], keys["time_limit"]) == ("Fold it", 15)
    assert set(keys["arm_start"].values()) == {0.2} and "2 instructions" in caplog.text


def test_an_episode_that_was_split_at_a_gap_counts_whole():
    keys = recorded_task([episode(0, 4, 0.5), episode(0, 4, 1.0, begins=6)])
    assert (keys["instruction"], keys["time_limit"], keys["arm_start"]["gripper"]) == (None, 15, 0.5)
