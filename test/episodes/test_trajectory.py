"""The trajectory CSV, and the cleaning that every source goes through."""

import numpy as np
import pytest

from simreal_ros.episodes.prediction import write_prediction
from simreal_ros.episodes.source import load_source
from simreal_ros.errors import InputError
from simreal_ros.tables import read_table, write_table
from support import SAMPLES
from support.datasets import COLUMNS, teleoperated, write_csv


def test_the_sample_opens():
    source = load_source(SAMPLES / "trajectory.csv")
    assert (source.units, [len(episode.time) for episode in source.episodes]) == ("degrees", [12, 12])


def test_gaps_repeats_nan_and_single_frames_are_split_or_dropped_and_counted(tmp_path):
    time, command, position = teleoperated(100)
    time[50:] += 2
    time[10] = time[9]
    position[20, 2], command[30, 0], position[70, 1] = np.nan, np.inf, 1e6
    source = load_source(write_csv(tmp_path / "a.csv", [(time, command, position), teleoperated(1)]))
    assert [(episode.index, len(episode.time)) for episode in source.episodes] == [(0, 47), (0, 49)]
    notes = " ".join(source.notes)
    for words in ("5 of 101 frames", "3 with NaN", "1 with a repeated", "1 in one-frame", "at 1 gaps"):
        assert words in notes


def test_rows_in_any_order_read_alike_but_a_restarted_clock_splits(tmp_path):
    episode = teleoperated()
    order = np.random.default_rng(0).permutation(90)
    shuffled = load_source(write_csv(tmp_path / "a.csv", [[values[order] for values in episode]]))
    np.testing.assert_array_equal(shuffled.episodes[0].position, episode[2])
    twice = load_source(write_csv(tmp_path / "a.csv", [[np.concatenate([v, v]) for v in episode]]))
    assert [len(piece.time) for piece in twice.episodes] == [90, 90]


def test_a_prediction_has_the_same_columns_and_one_row_for_each_row_read(tmp_path):
    time, command, position = teleoperated(8)
    time[3], time[6:], command[4] = time[2], time[6:] + 5, np.nan
    position[1:] = np.nan
    rows = np.column_stack([time, command, position]).tolist()
    interleaved = [["=note", name, *row] for row in rows for name in ("b", "a")] + [["", "c", *rows[0]]]
    header = ["Remark", "Episode", *COLUMNS[1:]]
    write_table(tmp_path / "in.csv", header, interleaved)
    source = load_source(tmp_path / "in.csv", commands_only=True)
    np.testing.assert_array_equal(source.episodes[0].command[3], command[3])
    assert (
        write_prediction(tmp_path / "out.csv", source, [e.command + e.index for e in source.episodes]) == 17
    )
    before, after = read_table(tmp_path / "in.csv"), read_table(tmp_path / "out.csv")
    assert list(after.headings.values()) == header
    assert all(after.text(name) == before.text(name) for name in ("remark", "episode"))
    for name in COLUMNS[1:8]:
        np.testing.assert_array_equal(after.numbers(name, blanks=True), before.numbers(name, blanks=True))
    expected = command[[0, 1, 3, 3, 3, 5, 6, 7], 0]
    np.testing.assert_allclose(
        after.numbers("shoulder_pan.pos")[:16], np.c_[expected, expected + 1].ravel(), atol=1e-8
    )


def test_two_arms_under_any_prefixes(tmp_path):
    (time, *one), (_, *other) = teleoperated(seed=1), teleoperated(seed=2)
    columns = [*COLUMNS[:2], *(f"{arm}{name}" for arm in ("Blue/", "red_") for name in COLUMNS[2:])]
    path = write_csv(tmp_path / "a.csv", [(time, *one, *other)], columns)
    with pytest.raises(InputError, match="blue, red"):
        load_source(path)
    with pytest.raises(InputError, match="blue, red"):
        load_source(path, arm="green")
    np.testing.assert_array_equal(load_source(path, arm="red_").episodes[0].command, other[0])


@pytest.mark.parametrize(
    ("wanted", "expected"), [("1-2", [1, 2]), ("3-", [3, 4]), ("4, 0", [0, 4]), (range(2), [0, 1]), (2, [2])]
)
def test_episodes_are_chosen_by_number(tmp_path, wanted, expected):
    path = write_csv(tmp_path / "a.csv", [teleoperated(5)] * 5)
    assert [episode.index for episode in load_source(path, episodes=wanted).episodes] == expected


@pytest.mark.parametrize(("wanted", "words"), [("7-9", "It has 0-1"), ("3-1", "as in 0-39"), ("", "as in")])
def test_a_bad_choice_of_episodes_is_explained(tmp_path, wanted, words):
    with pytest.raises(InputError, match=words):
        load_source(write_csv(tmp_path / "a.csv", [teleoperated(5)] * 2), episodes=wanted)


def test_unusable_trajectories_are_explained(tmp_path):
    time, command, position = teleoperated()
    path, blank = tmp_path / "a.csv", np.full_like(position, np.nan)
    with pytest.raises(InputError, match=r"lacks the columns gripper\.pos"):
        load_source(write_csv(path, [(time, command, position[:, :5])], COLUMNS[:-1]))
    with pytest.raises(InputError, match="milliseconds"):
        load_source(write_csv(path, [(time * 1000, command, position)]))
    with pytest.raises(InputError, match=r"line 92.*first position of episode 1"):
        load_source(write_csv(path, [(time, command, position), (time, command, blank)]), commands_only=True)
    with pytest.raises(InputError, match="can be replayed, but not fitted"):
        load_source(write_csv(path, [(time, command, np.vstack([position[:1], blank[1:]]))]))
    with pytest.raises(InputError, match="no episodes"):
        load_source(write_csv(path, []))
    path.unlink()
    with pytest.raises(InputError, match="not a source"):
        load_source(tmp_path)


def test_headings_may_carry_a_unit(tmp_path):
    episode = teleoperated()
    columns = ["episode", "time [s]", *(f"{name} (rad)" for name in COLUMNS[2:])]
    source = load_source(write_csv(tmp_path / "a.csv", [episode], columns))
    np.testing.assert_array_equal(source.episodes[0].position, episode[2])


def test_frame_numbers_in_place_of_seconds_are_doubted(tmp_path):
    time, command, position = teleoperated()
    for scale, doubted in ((1, False), (30, True)):
        source = load_source(write_csv(tmp_path / "a.csv", [(time * scale, command, position)]))
        assert ("counts frames" in " ".join(source.notes)) == doubted
