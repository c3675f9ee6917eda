"""Made-up scores with known true means, and a way to run commands on them quickly."""

import contextlib
import io
import json
from dataclasses import replace

import numpy as np

from simreal_ros.cli import main
from simreal_ros.panels.scores import ScoreRow, write_scores
from simreal_ros.trials import plan as trial_plan
from simreal_ros.trials.log import TrialLog
from simreal_ros.trials.schedule import remaining_turns


def command(*arguments, expect=0):
    """Run a command in this process. Returns its JSON, its text, or the error of one that must fail."""
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        code = main([str(argument) for argument in arguments])
    assert code == expect, out.getvalue() + err.getvalue()
    if expect:
        return err.getvalue()
    return json.loads(out.getvalue()) if "--json" in arguments else out.getvalue()


def score(mean, seed, policy, backend="sim"):
    """Within 0.2 of the mean, by the start's difficulty and a little noise of the backend's own."""
    start = np.random.default_rng([seed, *policy.encode()]).uniform(-0.17, 0.17)
    return round(mean + start + np.random.default_rng([seed, *backend.encode()]).uniform(-0.03, 0.03), 4)


def rows(means, seeds, backend="sim", task="push", **extra):
    """``means`` is by policy."""
    return [
        ScoreRow(
            task=task,
            policy=policy,
            seed=seed,
            backend=backend,
            progress=(value := score(mean, seed, policy, backend)),
            success=value > 0.8,
            extra=extra,
        )
        for policy, mean in means.items()
        for seed in seeds
    ]


def planned_log(folder, means, trials, **changes):
    """A plan and its frozen simulated runs, with no trial run yet."""
    seeds = range(trial_plan.round_seeds(trials).stop if "race" in changes else 11 * trials)
    plan = trial_plan.TrialPlan(
        **{
            "created": "2025-01-01T00:00:00+00:00",
            "panel": "..",
            "task": "push",
            "task_digest": "task",
            "twin": "twin-a",
            "twin_fitted": True,
            "hardware_type": "real",
            "policies": dict.fromkeys(means, "digest"),
            "trials": trials,
            "alpha": 0.05,
            "score": "progress",
            "stop_early": False,
            "seed": 1,
            "starts": trial_plan.drawn(seeds, "starts")[:trials],
            **changes,
        }
    )
    write_scores(folder / trial_plan.SIM_FILE_NAME, rows(means, seeds, twin=plan.twin, family="act"))
    trial_plan.write_plan(folder, plan)
    return TrialLog(folder, plan)


def race_log(folder, means, budget, **rules):
    """The same for a race."""
    starts = [trial_plan.round_seeds(trial)[0] for trial in range(1, budget // 2 + 1)]
    return planned_log(folder, means, len(starts), starts=starts, race={"budget": budget, **rules})


def play(log, means, turns=None, unscored=lambda turn: False):
    """Run the plan's turns, or the first few, without an arm."""
    log.save = lambda: None
    while (left := remaining_turns(log)) and len(log.attempts) != turns:
        attempt = log.begin(left[0].trial, left[0].policy, "operator", left[0].lineup)
        value = score(means[attempt.policy], attempt.seed, attempt.policy, "real")
        scored = replace(attempt, status="scored", progress=value, success=value > 0.8)
        log.update(replace(attempt, status="unscored") if unscored(left[0]) else scored)
    del log.save
    log.save()
    return log
