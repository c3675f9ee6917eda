from dataclasses import replace

import numpy as np

from simreal_ros.trials.camera_check import CameraCheck, log_cells
from simreal_ros.trials.log import TrialLog
from support.local_rig import go_on
from support.moved_camera import clutter, moved
from support.scores import command, planned_log, play

BENCH = clutter((320, 240))


def test_the_first_check_is_against_the_dataset_and_later_ones_against_the_study(tmp_path):
    live = {"front": moved(BENCH, 7, 0)}
    with_objects = [BENCH.copy() for _ in range(3)]
    for place, frame in enumerate(with_objects):
        frame[:, 100 * place : 100 * place + 90] = 0
    check = CameraCheck(tmp_path, ["front"], live.get, {"front": with_objects})
    (finding,) = check.measure()
    assert str(finding).endswith("since the dataset was recorded: its picture is 7 px right.")
    assert check.is_news(finding)
    check.accept([finding])
    assert not check.is_news(finding)
    check.keep_first_pictures()
    assert log_cells(check.measure()) == {"camera_shift": 0, "camera_notes": ""}
    live["front"] = moved(BENCH, 7, -5)
    resumed = log_cells(CameraCheck(tmp_path, ["front"], live.get).measure())
    assert (
        resumed["camera_shift"] == 5 and "the study began: its picture is 5 px up" in resumed["camera_notes"]
    )


def test_a_shift_or_a_dark_camera_is_news_once(tmp_path):
    live = {"front": np.zeros_like(BENCH)}
    check, news = CameraCheck(tmp_path, ["front"], live.get), []
    check.keep_first_pictures()
    assert "cannot be measured" in log_cells(check.measure())["camera_notes"]
    assert not list(tmp_path.iterdir()), "a dark picture must not become the reference"
    live["front"] = BENCH
    check.keep_first_pictures()
    for picture in (BENCH, *[moved(BENCH, 6, 0)] * 2, moved(BENCH, 20, 0), None, None, BENCH):
        live["front"] = picture
        (finding,) = check.measure()
        news.append(check.is_news(finding))
        check.accept([finding])
    assert news == [False, True, False, True, True, False, False]


def test_a_camera_that_is_bumped_during_placing_is_lined_up_and_the_start_set_again(bench):
    live, shown = {"front": BENCH}, []
    # After each question in turn: the second placing bumps it, and the operator puts it partly back.
    pictures = iter([BENCH, BENCH, moved(BENCH, 20, 0), *[moved(BENCH, 6, 0)] * 3])

    def answer(prompt):
        if prompt.kind == "pause":
            shown.append((bench.console.ghosts["front"], bench.console.guidance()))
        live["front"] = next(pictures)
        return go_on(prompt)

    bench.run(answer, cameras=CameraCheck(bench.log.folder, ["front"], live.get))
    assert [one.kind for one in bench.prompts] == ["place", "review", "place", "pause", "place", "review"]
    ((ghost, advice),) = shown
    assert np.array_equal(ghost, BENCH) and "20 px right" in advice
    assert not bench.console.ghosts and bench.console.advice is None
    first, second = TrialLog(bench.log.folder, bench.log.plan).attempts
    assert (first.camera_shift, first.camera_notes, second.camera_shift) == (0, "", 6)
    assert "front camera has moved since the study began: its picture is 6 px right" in second.camera_notes


def test_a_camera_is_lined_up_with_the_dataset_before_the_first_start_is_set(bench):
    live = {"front": moved(BENCH, 0, 9)}

    def answer(prompt):
        live["front"] = BENCH
        return go_on(prompt)

    bench.run(answer, cameras=CameraCheck(bench.log.folder, ["front"], live.get, {"front": [BENCH]}))
    assert [one.kind for one in bench.prompts] == ["pause", "place", "review", "place", "review"]
    assert [one.camera_shift for one in bench.log.attempts] == [0, 0]


def test_with_nobody_to_ask_a_moved_camera_is_warned_of_once_and_logged_each_time(bench, caplog):
    CameraCheck(bench.log.folder, ["front"], lambda _: BENCH).keep_first_pictures()
    bench.run(cameras=CameraCheck(bench.log.folder, ["front"], lambda _: moved(BENCH, -8, 0)))
    assert [one.camera_shift for one in bench.log.attempts] == [8, 8]
    assert caplog.text.count("8 px left") == 1


def test_the_verdict_says_which_trials_had_a_camera_out_of_place(tmp_path):
    means, folder = {"a": 0.8, "b": 0.2}, tmp_path / "trials"
    log = play(planned_log(folder, means, 6), means)
    assert " camera" not in command("verdict", folder)
    of_b = [one for one in log.attempts[1:] if one.policy == "b"]
    log.update(replace(log.attempts[0], camera_shift=7, camera_notes="It is 7 px off the dataset's."))
    for one, shift in zip(of_b, [4, 12, None, 0], strict=False):
        log.update(replace(one, camera_shift=shift, camera_notes="" if shift == 0 else "Noted."))
    text = " ".join(command("verdict", folder).split())
    assert "began with a camera out of place. It is 7 px off the dataset's." in text
    assert "up to 12 px from where the study began in 2 trials of b." in text
    assert "in place in 1 trial, where that could not be measured" in text
