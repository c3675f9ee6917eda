"""What the demo shows. The whole of it runs in test_readme.py."""

import pytest

from simreal_ros.cli.demo import conclude
from simreal_ros.errors import SimrealError
from simreal_ros.graph.demo import PANEL, DemoStep, run_demo
from support.scores import play, race_log


def test_a_log_is_kept_and_shown_only_if_its_command_fails(tmp_path, capfd, caplog):
    caplog.set_level("INFO")
    steps = [DemoStep("Help", "Why.", "rest --help"), DemoStep("Fail", "Why.", "rest")]
    with pytest.raises(SimrealError, match="2-rest"):
        run_demo(tmp_path, steps)
    shown = capfd.readouterr()
    assert "$ simreal rest --help\nusage: simreal rest" in shown.out
    cause = "arguments are required"
    assert cause in caplog.text and cause in (tmp_path / "run-1" / "logs" / "2-rest.log").read_text()
    assert cause not in shown.out + shown.err


@pytest.mark.parametrize(("rival", "named"), [(0.2, True), (0.75, False)])
def test_the_page_names_a_winner_only_if_the_race_did(tmp_path, rival, named):
    means = {"rival": rival, "good": 0.8}
    log = play(race_log(tmp_path / "run-1" / PANEL, means, 30), means)
    conclude(tmp_path / "report.html", tmp_path / "run-1", [])
    page = (tmp_path / "report.html").read_text()
    assert ("Use good." in page) == ("answer settled" in page) == named
    assert ("named no winner" in page) == ("If you must choose now" in page) == (not named)
    own = log.settled("good")
    assert f"good succeeded in {sum(one.success for one in own)} of {len(own)} scored" in page
