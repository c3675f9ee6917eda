"""A score that the operator was asked for counts only once they have answered."""

import pytest

from simreal_ros.trials.log import TrialLog
from simreal_ros.trials.operator.prompts import Answer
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
