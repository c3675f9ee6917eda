"""A verdict as JSON, whose keys are only ever added to. Policies have their full names here."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from simreal_ros.report import belief, caveats
from simreal_ros.report.verdict import Section
from simreal_ros.verdict.claims import TaskVerdict, Verdict

_ATTEMPT_KEYS = ("attempt", "trial", "policy", "status", "reason", "failure")


def as_json(verdict: Verdict, sections: Sequence[Section]) -> dict[str, Any]:
    tasks = zip(verdict.tasks, sections, strict=True)
    return {
        "score": verdict.score,
        "alpha": verdict.alpha,
        "claims": verdict.claims,
        "alpha_per_claim": verdict.risk,
        "tasks": {task.evidence.name: _task_json(task, section) for task, section in tasks},
    }


def _task_json(task: TaskVerdict, section: Section) -> dict[str, Any]:
    policies = {
        name: {
            "label": task.label(name),
            "checkpoint": one.runs.checkpoint,
            "family": one.runs.family,
            "sim_mean": one.sim_mean,
            "sim_runs": len(one.runs.sim),
            "trials": len(one.scores),
            "unscored": one.unscored,
            "repeated": one.repeated,
            "corrected": one.corrected,
            "time_to_success": one.time_to_success,
            "timed_successes": one.timed_successes,
            "trial_mean": one.trial_mean,
            "trial_means": one.trial_means,
            "sim_means": one.sim_means,
            "interval": one.interval and asdict(one.interval),
            "correlation": one.correlation,
            "trials_saved": one.trials_saved,
            "gap": one.gap,
            "large_gap": one.large_gap,
            "validation": task.validation_status(name),
            "check": belief.as_json(task.evidence.beliefs.get(name)),
        }
        for name, one in task.estimates.items()
    }
    return {
        "hardware_type": task.evidence.hardware_type,
        "twin": task.evidence.twin,
        "warning": section.warning,
        "headline": f"{section.choice} {section.confidence} {section.full_name}".rstrip(),
        **asdict(task.choice),
        "more_trials": section.advice.more_trials,
        "outlook": section.advice.outlook,
        "starts": section.starts,
        "cautions": section.cautions,
        "race": task.race and asdict(task.race),
        "policies": policies,
        "differences": [asdict(one) for one in task.differences],
        "drift": [asdict(one) for one in task.drift],
        "irregular": [
            {key: getattr(one, key) for key in _ATTEMPT_KEYS} for one in caveats.irregular_attempts(task)
        ],
        "twins": [asdict(one) for one in task.twins],
        "trials_saved": task.trials_saved,
        "agreement": task.agreement and asdict(task.agreement),
        "validations": [asdict(one) for one in task.validations.values()],
        "known_order": task.order_check and asdict(task.order_check),
        "unknown": list(caveats.unknowns(task)),
        "next": [asdict(step) for step in section.advice.steps],
    }
