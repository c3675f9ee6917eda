"""Tables as other people's tools leave them."""

import shutil

import numpy as np
import pyarrow.parquet as pq
import pytest

from simreal_ros.arm.joints import JOINTS
from simreal_ros.arm.units import from_radians
from simreal_ros.episodes.prediction import write_prediction
from simreal_ros.episodes.source import load_source
from simreal_ros.errors import InputError
from support import SAMPLES
from support.datasets import COLUMNS, OFF_CENTRE, teleoperated, write_csv, write_lerobot_v2

CASES = SAMPLES / "sources"
TIME, COMMAND, POSITION = MOTION = teleoperated()


def assert_is_the_motion(source, time=TIME):
    (episode,) = source.episodes
    np.testing.assert_allclose(episode.time, time, atol=1e-6)
    np.testing.assert_allclose(episode.command, COMMAND, atol=1e-6)
    np.testing.assert_allclose(episode.position, POSITION, atol=1e-6)


def headings(*patterns):
    return ["episode", "time", *(p.format(joint=j, n=n) for p in patterns for n, j in enumerate(JOINTS))]


def test_a_repeated_episode_number_is_split_where_its_clock_restarts(tmp_path):
    source = load_source(CASES / "repeated-episode-index")
    assert [(episode.index, len(episode.time)) for episode in source.episodes] == [(0, 360), (0, 330)]
    assert not any("lists 2 episodes" in note for note in source.notes)
    assert write_prediction(tmp_path / "a.csv", source, [e.position for e in source.episodes]) == 690
    assert [len(episode.time) for episode in load_source(tmp_path / "a.csv").episodes] == [360, 330]


@pytest.mark.parametrize("name", ["lone-parquet", "lone-parquet/episode_000000.parquet", "no-info-json"])
def test_parquet_without_its_meta_is_read_with_a_note(name):
    source, whole = load_source(CASES / name), load_source(CASES / "repeated-episode-index")
    assert (source.rate, source.units) == (30, "degrees")
    assert "assumed" in source.notes[0] and "30 frames a second" in source.notes[0]
    np.testing.assert_allclose(source.episodes[0].position, whole.episodes[0].position)


def test_one_file_of_a_dataset_is_read_with_the_datasets_joint_names(tmp_path):
    episodes = [teleoperated(seed=1), (TIME, COMMAND[:, ::-1], POSITION[:, ::-1])]
    write_lerobot_v2(tmp_path, episodes, names=JOINTS[::-1])
    assert_is_the_motion(load_source(tmp_path / "data/chunk-000/episode_000001.parquet"))


def test_parquet_without_times_needs_the_rate_and_flags_name_its_columns(tmp_path):
    write_lerobot_v2(tmp_path / "d", [MOTION])
    table = pq.read_table(next(tmp_path.rglob("*.parquet")), columns=["action", "observation.state"])
    shutil.rmtree(tmp_path / "d")
    pq.write_table(table.rename_columns(["u", "q"]), tmp_path / "a.parquet")
    with pytest.raises(InputError, match=r"no timestamps.*--true-fps"):
        load_source(tmp_path)
    with pytest.raises(InputError, match=r"only: u, q.*--positions"):
        load_source(tmp_path, true_fps=30)
    assert_is_the_motion(load_source(tmp_path, true_fps=30, positions="q", commands="u"))


@pytest.mark.parametrize("name", ["flattened-csv", "flattened-csv/log.csv"])
def test_in_a_flattened_dataset_action_is_the_command_and_state_the_position(name):
    (episode,) = load_source(CASES / name).episodes
    assert len(episode.time) == 360
    assert np.degrees([episode.command[1, 0], episode.position[1, 0]]) == pytest.approx([1.055, 0], abs=1e-3)


@pytest.mark.parametrize(
    "patterns",
    [
        ("action.{joint}.pos", "observation.state.{joint}.pos"),
        ("action[{n}]", "observation.state[{n}]"),
        ("Action_{n}", "State_{n}"),
        ("leader_{joint}.pos", "follower_{joint}.pos"),
        ("{joint} goal (rad)", "{joint} (rad)"),
        ("cmd_{n}", "pos_{n}"),
        ("{joint}_target_pos", "{joint}_pos"),
    ],
)
def test_columns_are_known_by_the_words_of_other_stacks(tmp_path, patterns):
    assert_is_the_motion(load_source(write_csv(tmp_path / "a.csv", [MOTION], headings(*patterns))))


def test_flags_name_other_columns(tmp_path):
    path = write_csv(tmp_path / "a.csv", [MOTION], headings("qd{n}", "q{n}"))
    with pytest.raises(InputError, match="--commands and --positions"):
        load_source(path)
    assert_is_the_motion(load_source(path, commands="qd", positions="Q"))
    assert_is_the_motion(load_source(path, commands="qd*", positions="q0, q1,q2,q3,q4,q5"))
    with pytest.raises(InputError, match="--commands u does not name six joints"):
        load_source(path, commands="u")


def test_the_true_rate_replaces_the_stated_one(tmp_path):
    dataset, log = write_lerobot_v2(tmp_path / "d", [MOTION]), write_csv(tmp_path / "a.csv", [MOTION])
    counted = write_csv(
        tmp_path / "b.csv", [(TIME * 30, COMMAND, POSITION)], ["episode", "frame", *COLUMNS[2:]]
    )
    for path in (dataset, log, counted):
        assert_is_the_motion(load_source(path, true_fps=22.5), np.arange(90) / 22.5)
    for wrong in (0, float("nan"), "30"):
        with pytest.raises(InputError, match="--true-fps should be"):
            load_source(log, true_fps=wrong)


def test_degrees_from_tick_2048_keep_the_grippers_percentage(tmp_path):
    def theirs(radians):
        values = (OFF_CENTRE.to_ticks(radians) - 2048) * 360 / 4095
        values[:, 5] = from_radians(radians, "percent", OFF_CENTRE)[:, 5]
        return values

    path = write_csv(tmp_path / "a.csv", [(TIME, theirs(COMMAND), theirs(POSITION))])
    assert_is_the_motion(load_source(path, units="degrees", zero="2048", calibration=OFF_CENTRE))
    with pytest.raises(InputError, match="not with percent"):
        load_source(path, units="percent", zero="2048", calibration=OFF_CENTRE)
