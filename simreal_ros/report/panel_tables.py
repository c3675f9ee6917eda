"""A panel's findings in words and tables, the same in the terminal and on the page."""

import itertools
from collections.abc import Callable

from simreal_ros.panels.folder import Panel
from simreal_ros.panels.summary import LEAST_BASELINE, PolicySummary, Ramp, Summary
from simreal_ros.report import Table
from simreal_ros.tasks.factors import FACTORS

UNDEFINED = "–"


def _shown(value: float | None, form: str, scale: float = 1.0) -> str:
    return UNDEFINED if value is None else form.format(scale * value)


def title(panel: Panel) -> str:
    count, seeds = len(panel.policies), panel.plan.seeds
    policies = "policies" if count > 1 else "policy"
    return f"{panel.plan.task_name}: {count} {policies} on {seeds} start{'s' * (seeds > 1)}"


def caveat(panel: Panel) -> str:
    twin = panel.twin
    if not twin.fitted:
        origin = "was not fitted to your arm; `simreal sysid` does that"
    elif twin.emulated:
        origin = "was fitted to the emulated rig, which is no evidence about hardware"
    else:
        origin = f"was fitted to {', '.join(dict.fromkeys(source.source for source in twin.fitted_on))}"
    return f"These are simulator scores, and no claim about a real arm. The twin ({twin.name}) {origin}."


def ranking(summary: Summary) -> Table:
    header = ["Policy", "Progress", f"{1 - summary.alpha:.0%} interval", "Success"]
    rows = [
        [name, f"{one.progress:.3f}", f"{one.low:.3f} to {one.high:.3f}", f"{one.success:.0%}"]
        for name, one in summary.policies.items()
    ]
    return Table(header, rows)


def checkpoints(panel: Panel) -> list[str]:
    return [f"{name} is {one.checkpoint}." for name, one in panel.plan.policies.items() if one.checkpoint]


def differences(summary: Summary, *, neighbours_only: bool = False) -> Table:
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
    return Table(["Paired by start", "Gain", "Interval", "In the twin"], rows)


def _by_policy(summary: Summary, heading: str, cells: dict[str, Callable[[PolicySummary], str]]) -> Table:
    rows = [[label, *map(cell, summary.policies.values())] for label, cell in cells.items()]
    return Table([heading, *summary.policies], rows)


def measures(summary: Summary) -> Table:
    def between_failures(one: PolicySummary) -> str:
        return "no failure" if one.time_between_failures is None else f"{one.time_between_failures:.0f} s"

    return _by_policy(
        summary,
        "Measure",
        {
            "Distance closed": lambda one: _shown(one.distance_closed, "{:+.1f} cm", 100),
            "Placement error": lambda one: _shown(one.placement_error, "{:.1f} mm", 1000),
            "Drops an episode": lambda one: f"{one.drops:.2f}",
            "Regrasps an episode": lambda one: f"{one.regrasps:.2f}",
            "Safety interventions an episode": lambda one: f"{one.interventions:.2f}",
            "Time between failures": between_failures,
        },
    )


def _breaks_at(factor: str, ramp: Ramp) -> str:
    if not ramp.sensed:
        return "not sensed"
    if ramp.progress[0] < LEAST_BASELINE:
        return UNDEFINED
    if ramp.breaking_point is None:
        return "holds"
    return f"{ramp.breaking_point:.2f} ({FACTORS[factor].describe(ramp.breaking_point)})"


def breaking_points(summary: Summary) -> Table | None:
    summaries = list(summary.policies.values())
    rows = [
        [factor, *(_breaks_at(factor, one.ramps[factor]) for one in summaries)]
        for factor in summaries[0].ramps
    ]
    return Table(["Breaking point", *summary.policies], rows) if rows else None


def robustness(summary: Summary) -> Table | None:
    summaries = list(summary.policies.values())
    rows = [
        [f"Drop in {layer}", *(f"{one.drop_by_layer[layer]:.3f}" for one in summaries)]
        for layer in summaries[0].drop_by_layer
    ]
    if "shove" in summaries[0].ramps:
        rows.append(["Recovery after a shove", *(_shown(one.shove_recovery, "{:.0%}") for one in summaries)])
    if summaries[0].variants:
        rows.append(
            ["Progress over scene variants", *(_shown(one.variant_mean, "{:.3f}") for one in summaries)]
        )
    return Table(["Under perturbation", *summary.policies], rows) if rows else None


def variants(summary: Summary) -> Table | None:
    summaries = list(summary.policies.values())
    rows = [[name, *(f"{one.variants[name]:.3f}" for one in summaries)] for name in summaries[0].variants]
    return Table(["Progress by scene", *summary.policies], rows) if rows else None


def notes(panel: Panel, summary: Summary) -> list[str]:
    found = []
    for name, one in summary.policies.items():
        failed = sorted(run for run, result in panel.results.items() if run.policy == name and result.failure)
        if failed:
            episodes = sum(run.policy == name for run in panel.results)
            found.append(
                f"{name} has a recorded failure in {len(failed)} of its {episodes} episodes. "
                f"On seed {failed[0].seed}: {panel.results[failed[0]].failure.rstrip('.')}. "
                "Where the cause was not the policy's own, --retry-failed runs these again."
            )
        if not one.repeatable:
            found.append(f"{name} is unrepeatable: it cannot be seeded, so another run may score otherwise.")
    return found
