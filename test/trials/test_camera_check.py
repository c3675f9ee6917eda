import numpy as np

from simreal_ros.trials.camera_check import CameraCheck, log_cells
from support.moved_camera import clutter, moved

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
    assert not check.measure(), "a dark picture must not become the reference"
    live["front"] = BENCH
    check.keep_first_pictures()
    for picture in (BENCH, *[moved(BENCH, 6, 0)] * 2, moved(BENCH, 20, 0), None, None, BENCH):
        live["front"] = picture
        (finding,) = check.measure()
        news.append(check.is_news(finding))
        check.accept([finding])
    assert news == [False, True, False, True, True, False, False]
