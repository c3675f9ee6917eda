"""A score that the operator was asked for counts only once they have answered."""

import pytest

from simreal_ros.arm.mode import Mode
from simreal_ros.trials.log import TrialLog
from simreal_ros.trials.operator.prompts import Answer, parse_progress
from support.local_rig import go_on
from support.trials import logged


def leave_at_the_score(bench, how, typed=None):
    def answer(prompt):
        if prompt.kind != "review":
            return go_on(prompt)
        if typed:
            prompt.keep_draft(typed)
        if how == "ctrl-c":
            raise KeyboardInterrupt
        return Answer(action=how)

    try:
        bench.run(answer)
    except KeyboardInterrupt:
        assert how == "ctrl-c"
    bench.log = TrialLog(bench.log.folder, bench.log.plan)
    bench.rig.enable()


def rows(bench, *columns):
    return [tuple(row[column] for column in columns) for row in logged(bench.log.folder)]


@pytest.mark.parametrize("how", ["quit", "hold", "ctrl-c"])
def test_an_unanswered_trial_has_no_score_and_is_asked_about_again_with_what_was_typed(bench, how):
    leave_at_the_score(bench, how, Answer(action="confirm", progress=0.75, success=True))
    assert rows(bench, "status", "review") == [("unscored", "pending")] and not bench.log.score_rows()
    bench.run(go_on)
    again = bench.prompts[0]
    assert again.past and "redo" in again.actions and "you typed" in again.text
    assert rows(bench, "scored_by", "review") == [("operator", "confirmed"), ("tracker", "confirmed")]
    assert (bench.log.attempts[0].progress, bench.log.attempts[0].success) == (0.75, True)


def test_an_unanswered_trial_can_be_redone(bench):
    leave_at_the_score(bench, "quit")
    bench.run(lambda prompt: Answer(action="redo", reason="bumped") if prompt.past else go_on(prompt))
    assert bench.prompts[0].progress == bench.log.attempts[0].proposed_progress is not None
    assert rows(bench, "trial", "status") == [("1", "redone"), ("1", "scored"), ("2", "scored")]


def test_an_unattended_sitting_confirms_nothing_and_takes_the_redo_off_offer(bench):
    leave_at_the_score(bench, "quit")
    bench.run()
    assert rows(bench, "status", "review") == [("unscored", "pending"), ("scored", "")]
    bench.run(go_on)
    assert "redo" not in bench.prompts[0].actions
    assert rows(bench, "status", "review") == [("scored", "confirmed"), ("scored", "")]


def test_done_freezes_the_arm_at_once_logs_the_time_and_is_no_stop(bench):
    rig, modes = bench.rig, []

    def press_done():
        if rig.in_episode and rig.time > 0.2 and len(bench.log.attempts) == 1:
            bench.console.finish_trial()

    rig.on_cycle = press_done
    bench.run(lambda prompt: modes.append(rig.controller.mode) or go_on(prompt))
    assert [prompt.kind for prompt in bench.prompts] == ["place", "review"] * 2
    assert modes == [Mode.ACTIVE, Mode.STOPPED, Mode.ACTIVE, Mode.ACTIVE]
    assert rows(bench, "status", "ended_by", "reason") == [("scored", "done", ""), ("scored", "limit", "")]
    durations = [one.duration for one in TrialLog(bench.log.folder, bench.log.plan).attempts]
    assert durations == pytest.approx([0.23, 0.5], abs=0.04) and not rig.endings[0]["arm_fault"]
    assert bench.status == "Finished: all the trials are done. The arm is at rest."


def test_a_success_with_little_progress_is_asked_about_once(bench):
    scores = iter([(0.0, True), (0.9, True), (0.1, True), (0.1, True)])

    def answer(prompt):
        if prompt.kind != "review":
            return go_on(prompt)
        progress, success = next(scores)
        return Answer(action="confirm", progress=progress, success=success)

    bench.run(answer)
    assert sum("A success, with" in prompt.text for prompt in bench.prompts) == 2
    assert [one.progress for one in bench.log.attempts] == [0.9, 0.1]


@pytest.mark.parametrize(
    ("action", "mode", "words"), [("quit", Mode.OFF, "is at rest"), ("hold", Mode.STOPPED, "is not at rest")]
)
def test_leaving_after_a_stop_says_how_the_arm_was_left(bench, action, mode, words):
    def stop_and_leave(prompt):
        bench.console.stop()
        return Answer(action=action)

    bench.run(stop_and_leave)
    assert bench.rig.controller.mode is mode and bench.status.startswith("Paused") and words in bench.status


@pytest.mark.parametrize("text", ["0,1", "0.1", ".1", ",1", "10%", " 10 % "])
def test_progress_is_read_as_people_type_it(text):
    assert parse_progress(text) == 0.1


@pytest.mark.parametrize("text", ["", "01", "0_1", "0 1", "1e0", "0,1,", "nan", "-0.1"])
def test_a_slip_is_no_progress(text):
    assert parse_progress(text) is None
