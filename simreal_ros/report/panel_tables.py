"""A panel's findings in words and tables, the same in the terminal and on the page."""

import itertools
import shlex
from collections.abc import Callable, Iterator, Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

from simreal_ros.check.record import FOLDER_NAME
from simreal_ros.panels.folder import Panel
from simreal_ros.panels.plan import TWIN_FILE_NAME
from simreal_ros.panels.results import Result
from simreal_ros.panels.summary import LEAST_BASELINE, PanelSummary, PolicySummary, Ramp
from simreal_ros.report import Block, TextTable, counted, listed, with_confidence
from simreal_ros.report import belief as belief_wording
from simreal_ros.tasks.factors import FACTORS
from simreal_ros.verdict.labels import short_labels

UNDEFINED = "–"


def _shown(value: float | None, form: str, scale: float = 1.0) -> str:
    return UNDEFINED if value is None else form.format(scale * value)


def title(panel: Panel) -> str:
    policies = counted(len(panel.policies), "policy", "policies")
    return f"{panel.plan.task_name}: {policies} on {counted(panel.plan.seeds, 'start')}"


def labels(panel: Panel) -> dict[str, str]:
    """Each policy's short name, as in a verdict."""
    return short_labels({name: panel.checkpoints.get(name, name) for name in panel.policies})


def rivals(summary: PanelSummary) -> list[str]:
    """The policies over which the first has no established lead."""
    leader = next(iter(summary.policies))
    return [one.second for one in summary.differences if one.first == leader and not one.established]


def answer(panel: Panel, summary: PanelSummary) -> tuple[str, str]:
    """Which policy leads in the twin, and how sure that is."""
    label, (leader, *others) = labels(panel), summary.policies
    first = summary.policies[leader]
    scores = f"progress {first.progress:.2f} and {first.success:.0%} success"
    if not others:
        return f"In the twin, {label[leader]} has {scores}.", ""
    if close := rivals(summary):
        choice = "In the twin, no policy is clearly the best."
        against = listed((label[name] for name in close), most=4)
        detail = f"{label[leader]} is listed first, with {scores}, but is undecided against {against}."
    else:
        choice = f"In the twin, {label[leader]} is the best."
        detail = f"It has {scores}, and leads in progress {with_confidence(summary.alpha)}."
    surest = max(summary.policies, key=lambda name: summary.policies[name].success)
    if surest != leader:
        detail += f" {label[surest]} succeeded more often: {summary.policies[surest].success:.0%}."
    return choice, detail


def caveat(panel: Panel) -> str:
    twin = panel.twin
    if not twin.fitted:
        origin = "was not fitted to your arm; `simreal sysid` does that"
    elif twin.emulated:
        origin = "was fitted to the emulated rig, which is no evidence about hardware"
    else:
        origin = f"was fitted to {', '.join(dict.fromkeys(source.source for source in twin.fitted_on))}"
    return f"These are simulator scores, and no claim about a real arm. The twin ({twin.name}) {origin}."


def ranking(summary: PanelSummary) -> TextTable:
    header = ["Policy", "Progress", f"{1 - summary.alpha:.0%} interval", "Success"]
    rows = [
        [name, f"{one.progress:.3f}", f"{one.low:.3f} to {one.high:.3f}", f"{one.success:.0%}"]
        for name, one in summary.policies.items()
    ]
    return TextTable(header, rows)


def checkpoints(panel: Panel) -> list[str]:
    return [f"{name} is {one.checkpoint}." for name, one in panel.plan.policies.items() if one.checkpoint]


def differences(summary: PanelSummary, *, neighbours_only: bool = False) -> TextTable:
    neighbours = set(itertools.pairwise(summary.policies))
    rows = [
        [
            f"{one.first} over {one.second}",
            f"{one.estimate:+.3f}",
            f"{one.low:+.3f} to {one.high:+.3f}",
            "established" if one.established else "undecided",
        ]
        for one in summary.differences
        if not neighbours_only or (one.first, one.second) in neighbours
    ]
    return TextTable(["Paired by start", "Gain", "Interval", "In the twin"], rows)


def _by_policy(
    summary: PanelSummary, heading: str, cells: Callable[[PolicySummary], Mapping[str, str]]
) -> TextTable | None:
    """A table with a column of ``cells`` for each policy, or None if it would have no rows."""
    columns = [cells(one) for one in summary.policies.values()]
    rows = [[label, *(column[label] for column in columns)] for label in columns[0]]
    return TextTable([heading, *summary.policies], rows) if rows else None


def measures(summary: PanelSummary) -> TextTable | None:
    def cells(one: PolicySummary) -> dict[str, str]:
        seconds = one.time_between_failures
        return {
            "Distance closed": _shown(one.distance_closed, "{:+.1f} cm", 100),
            "Placement error": _shown(one.placement_error, "{:.1f} mm", 1000),
            "Drops per episode": f"{one.drops:.2f}",
            "Regrasps per episode": f"{one.regrasps:.2f}",
            "Safety interventions per episode": f"{one.interventions:.2f}",
            "Time between failures": "no failure" if seconds is None else f"{seconds:.0f} s",
        }

    return _by_policy(summary, "Measure", cells)


def _breaks_at(factor: str, ramp: Ramp) -> str:
    if not ramp.sensed:
        return "not sensed"
    if ramp.progress[0] < LEAST_BASELINE:
        return UNDEFINED
    if ramp.breaking_point is None:
        return "holds"
    return f"{ramp.breaking_point:.2f} ({FACTORS[factor].describe(ramp.breaking_point)})"


def breaking_points(summary: PanelSummary) -> TextTable | None:
    return _by_policy(
        summary, "Breaking point", lambda one: {f: _breaks_at(f, one.ramps[f]) for f in one.ramps}
    )


def ramp_success(summary: PanelSummary) -> TextTable | None:
    """A breaking point is about progress, which can hold while success collapses."""

    def cell(ramp: Ramp) -> str:
        return f"{ramp.success[0]:.0%} → {min(ramp.success[1:]):.0%}" if ramp.sensed else "not sensed"

    return _by_policy(
        summary, "Success, unperturbed → worst level", lambda one: {f: cell(one.ramps[f]) for f in one.ramps}
    )


def robustness(summary: PanelSummary) -> TextTable | None:
    def cells(one: PolicySummary) -> dict[str, str]:
        found = {f"Drop in {layer}": f"{drop:.3f}" for layer, drop in one.drop_by_layer.items()}
        if "shove" in one.ramps:
            found["Recovery after a shove"] = _shown(one.shove_recovery, "{:.0%}")
        if one.variants:
            found["Progress over scene variants"] = _shown(one.variant_mean, "{:.3f}")
        return found

    return _by_policy(summary, "Under perturbation", cells)


def variants(summary: PanelSummary) -> TextTable | None:
    return _by_policy(
        summary, "Progress by scene", lambda one: {v: f"{one.variants[v]:.3f}" for v in one.variants}
    )


def notes(panel: Panel, summary: PanelSummary) -> list[str]:
    found = []
    for name, one in summary.policies.items():
        failed = sorted(run for run, result in panel.results.items() if run.policy == name and result.failure)
        if failed:
            episodes = sum(run.policy == name for run in panel.results)
            found.append(
                f"{name} has a recorded failure in {len(failed)} of its {episodes} episodes. "
                f"On seed {failed[0].seed}: {str(panel.results[failed[0]].failure).rstrip('.')}. "
                "Where the cause was not the policy's own, --retry-failed runs these again."
            )
        if panel.plan.policies[name].real_time:
            found.append(
                f"{name} ran in real time, so its episodes do not repeat: another run, or a busier host, may "
                "score otherwise."
            )
        elif not one.repeatable:
            found.append(f"{name} is unrepeatable: it cannot be seeded, so another run may score otherwise.")
    return found + belief_wording.findings(summary.beliefs, real=False)


def belief_notes(panel: Panel, summary: PanelSummary) -> list[str]:
    """Of the camera policies that take the twin for real, or were not checked."""
    found = belief_wording.findings(summary.beliefs, real=True)
    if names := [name for name, belief in summary.beliefs.items() if belief is None]:
        setup = panel.plan.setup
        flags = ["--twin", str(panel.folder / TWIN_FILE_NAME), "--task", setup.task.given]
        flags += ["--bench", setup.bench.given] if setup.bench else []
        flags += ["--out", str(panel.folder / FOLDER_NAME)]
        command = shlex.join(["simreal", "check", names[0], "DATASET", *flags])
        found.append(f"{belief_wording.unchecked(names)} To find out: {command}")
    return found


def as_json(panel: Panel, summary: PanelSummary, report: Path | None) -> dict[str, Any]:
    twin = panel.twin
    return {
        "task": panel.plan.task_name,
        "backend": "sim",
        "twin": {"name": twin.name, "digest": twin.digest, "fitted": twin.fitted, "emulated": twin.emulated},
        "seeds": panel.plan.seeds,
        "alpha": summary.alpha,
        "ranking": list(summary.policies),
        "policies": {
            name: {
                **asdict(one),
                "checkpoint": panel.plan.policies[name].checkpoint,
                "check": belief_wording.as_json(summary.beliefs.get(name)),
            }
            for name, one in summary.policies.items()
        },
        "differences": [asdict(one) for one in summary.differences],
        "scores": panel.folder / "scores.csv",
        "report": report,
    }


def as_text(panel: Panel, summary: PanelSummary) -> Iterator[Block]:
    yield "\n".join([title(panel), " ".join(answer(panel, summary)).strip(), caveat(panel)])
    yield ranking(summary)
    yield "\n".join(checkpoints(panel))
    if summary.differences:
        yield differences(summary, neighbours_only=True)
    yield from filter(None, [breaking_points(summary), ramp_success(summary), robustness(summary)])
    yield "\n".join([*notes(panel, summary), *belief_notes(panel, summary)])


def episode_outcome(result: Result) -> str:
    text = f"Progress {result.progress:.3f}, {'a success' if result.success else 'no success'}."
    return f"{text} Failure: {result.failure}" if result.failure else text
