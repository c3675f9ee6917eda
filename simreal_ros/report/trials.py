"""How far a plan of trials has got. It shows no score: looking at those is the verdict's job."""

from collections import Counter
from typing import Any

from simreal_ros.trials.log import SETTLED, STATUSES, TrialLog
from simreal_ros.trials.schedule import remaining_turns


def summarise_trials(log: TrialLog) -> tuple[dict[str, Any], str]:
    """The summary as JSON values, and as text."""
    plan, counts = log.plan, Counter(one.status for one in log.attempts)
    left, failures = len(remaining_turns(log)), sum(bool(one.failure) for one in log.attempts)
    stopped_early = not left and sum(counts[status] for status in SETTLED) < plan.trials * len(plan.policies)
    tally = ", ".join(f"{count} {status}" for status, count in counts.items()) or "none yet"
    lines = [f"Trials ({plan.hardware_type}) in {log.folder}: {tally}."]
    if plan.hardware_type != "real":
        lines.append("They are no evidence about hardware.")
    if failures:
        lines.append(f"A policy failed in {failures} of them; the log says how.")
    if stopped_early:
        lines.append("Each policy stopped once its comparisons were decided, as planned.")
    if left:
        lines.append(f"{left} left to run. The same command resumes the trials.")
    values = {
        "folder": log.folder,
        "hardware_type": plan.hardware_type,
        "attempts": {status: counts[status] for status in STATUSES},
        "policy_failures": failures,
        "remaining": left,
        "stopped_early": stopped_early,
    }
    return values, "\n".join(lines)
