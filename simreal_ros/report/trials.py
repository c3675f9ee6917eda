"""How far a plan of trials has got. It shows no score: looking at those is the verdict's job."""

from collections import Counter
from typing import Any

from simreal_ros.trials.log import SETTLED, STATUSES, TrialLog
from simreal_ros.trials.race import replay
from simreal_ros.trials.schedule import most_trials_left


def summarise_trials(log: TrialLog) -> tuple[dict[str, Any], str]:
    """The summary as JSON values, and as text."""
    plan, counts = log.plan, Counter(one.status for one in log.attempts)
    left, failures = most_trials_left(log), sum(bool(one.failure) for one in log.attempts)
    stopped_early = not left and sum(counts[status] for status in SETTLED) < plan.trials * len(plan.policies)
    if plan.race:
        stopped_early = not left and len(plan.policies) > 1 and not replay(log).lineup()
    tally = ", ".join(f"{count} {status}" for status, count in counts.items()) or "none yet"
    lines = [f"Trials ({plan.hardware_type}) in {log.folder}: {tally}."]
    if plan.hardware_type != "real":
        lines.append("They are no evidence about hardware.")
    if pending := sum(one.review == "pending" for one in log.attempts):
        lines.append(f"The operator has yet to score {pending} of them. The same command asks again.")
    if failures:
        lines.append(f"A policy failed in {failures} of them; the log says how.")
    if plan.race and plan.race.left_out:
        size = len(plan.policies)
        lines.append(
            f"Only {size} of {size + len(plan.race.left_out)} policies are on the shortlist. "
            f"--shortlist {size + 1} lets the twin's next choice join."
        )
    if plan.race and not left:
        lines.append(
            "The race is over." if stopped_early else "The budget is spent. A larger --budget goes on."
        )
    elif stopped_early:
        lines.append("Each policy stopped once its comparisons were decided, as planned.")
    if left:
        lines.append(
            f"{'Up to ' if plan.race else ''}{left} left to run. The same command resumes the trials."
        )
    values = {
        "folder": log.folder,
        "hardware_type": plan.hardware_type,
        "attempts": {status: counts[status] for status in STATUSES},
        "policy_failures": failures,
        "remaining": left,
        "stopped_early": stopped_early,
    }
    return values, "\n".join(lines)
