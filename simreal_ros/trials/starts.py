"""Drawing a study's starts, and growing its panel to the simulated runs that they need."""

import logging
from collections.abc import Sequence
from statistics import fmean

from simreal_ros.panels.folder import Panel
from simreal_ros.stats.control_variate import PILOT_RUNS
from simreal_ros.stats.planning import EXTRA_PER_TRIAL
from simreal_ros.trials import plan as trial_plan

logger = logging.getLogger(__name__)

LEAST_TELLING_GAP = 0.05
"""In mean score. Chance alone gives the pilot runs about this much."""


def off_the_shortlist(panel: Panel, names: Sequence[str], score: str, *, size: int) -> list[str]:
    """All but the ``size`` best in the twin's pilot runs, best first. Progress breaks a tie in successes."""
    if len(names) <= size:
        return []
    _extend_for(panel, names, PILOT_RUNS)
    pilot = [row for row in panel.rows() if row.seed < PILOT_RUNS]

    def means(name: str) -> list[float]:
        return [fmean(row.value(key) for row in pilot if row.policy == name) for key in (score, "progress")]

    ranked = sorted(names, key=means, reverse=True)
    logger.info("The twin's best %d will race. Left out: %s.", size, ", ".join(ranked[size:]))
    if means(ranked[size - 1])[0] - means(ranked[-1])[0] < LEAST_TELLING_GAP:
        logger.warning(
            "The twin hardly tells those from the last on the shortlist, so its choice says little. If you "
            "know better, press Ctrl-C, and raise --shortlist or choose with --policy and another --out."
        )
    return ranked[size:]


def fixed_starts(panel: Panel | None, seed: int, trials: int) -> list[int]:
    """For a plan of fixed size. ``panel`` is None without a twin."""
    if panel is None:
        return trial_plan.free_starts(seed, trials)
    if len(panel.seeds) < (wanted := (1 + EXTRA_PER_TRIAL) * trials) or panel.missing():
        logger.info(
            "Extending the panel to %d seeds, %d unpaired for each trial. Its report is redrawn only by "
            "`simreal panel`.",
            wanted,
            EXTRA_PER_TRIAL,
        )
        panel.extend(wanted)
    return trial_plan.drawn(panel.seeds, f"{seed} starts")[:trials]


def race_starts(panel: Panel | None, names: Sequence[str], seed: int, *, rounds: int) -> list[int]:
    """One for each round. More rounds leave the earlier ones' starts as they were.

    Only the ``names`` that may run them are simulated on the rounds' seeds.
    """
    if panel is None:
        return trial_plan.free_starts(seed, rounds)
    _extend_for(panel, names, trial_plan.round_seeds(rounds).stop)
    return [
        trial_plan.drawn(trial_plan.round_seeds(trial), f"{seed} starts")[0] for trial in range(1, rounds + 1)
    ]


def _extend_for(panel: Panel, names: Sequence[str], seeds: int) -> None:
    if any(panel.plan.seeds_of(name) < seeds for name in names) or panel.missing():
        logger.info("Simulating %s up to %d seeds for the race.", ", ".join(names), seeds)
        panel.extend(seeds, only=names)
