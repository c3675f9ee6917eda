"""Drawing a study's starts, and growing its panel to the simulated runs that they need."""

import logging
from collections.abc import Sequence
from statistics import fmean

from simreal_ros.panels.folder import Panel
from simreal_ros.stats.control_variate import PILOT_RUNS
from simreal_ros.stats.planning import EXTRA_PER_TRIAL
from simreal_ros.trials import plan as trial_plan

logger = logging.getLogger(__name__)


def twin_ranking(panel: Panel, names: Sequence[str], score: str) -> list[str]:
    """From the best in the twin's pilot runs to the worst. Progress breaks a tie in successes."""
    _extend(panel, PILOT_RUNS)
    pilot = [row for row in panel.rows() if row.seed < PILOT_RUNS]

    def means(name: str) -> list[float]:
        return [fmean(row.value(key) for row in pilot if row.policy == name) for key in (score, "progress")]

    return sorted(names, key=means, reverse=True)


def fixed_starts(panel: Panel | None, seed: int, trials: int) -> list[int]:
    """For a plan of fixed size. ``panel`` is None without a twin."""
    if panel is None:
        return trial_plan.free_starts(seed, trials)
    _extend(panel, (1 + EXTRA_PER_TRIAL) * trials)
    return trial_plan.drawn(panel.seeds, f"{seed} starts")[:trials]


def race_starts(panel: Panel | None, seed: int, *, rounds: int) -> list[int]:
    """One for each round. More rounds leave the earlier ones' starts as they were."""
    if panel is None:
        return trial_plan.free_starts(seed, rounds)
    _extend(panel, trial_plan.round_seeds(rounds).stop)
    return [
        trial_plan.drawn(trial_plan.round_seeds(trial), f"{seed} starts")[0] for trial in range(1, rounds + 1)
    ]


def _extend(panel: Panel, seeds: int) -> None:
    if len(panel.seeds) < seeds or panel.missing():
        logger.info(
            "Extending the panel to %d seeds for the trials. Its report is redrawn only by `simreal panel`.",
            max(seeds, len(panel.seeds)),
        )
        panel.extend(seeds)
