"""Finding results that changed during a study, which breaks what every claim assumes."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from simreal_ros.stats.drift import SHUFFLES, find_shift
from simreal_ros.verdict.differences import paired_scores
from simreal_ros.verdict.estimates import Estimate

FALSE_ALARMS = 0.01
"""About the share of steady studies that get a warning."""
MOST_COMPARED = 4
"""The leading policies, whose differences are checked too."""


@dataclass(frozen=True, kw_only=True)
class Drift:
    policy: str
    rival: str | None
    """If given, what changed is the policy's lead over this one."""
    after: int
    """The number of scored trials before the change."""
    earlier: float
    later: float


def find_drift(estimates: Sequence[Estimate]) -> list[Drift]:
    """Only a log gives the trials' order, so tables are not checked."""
    logged = [one for one in estimates if one.runs.log]
    series: dict[tuple[str, str | None], np.ndarray] = {
        (one.runs.name, None): np.array(one.scored) for one in logged
    }
    for first, second in itertools.combinations(logged[:MOST_COMPARED], 2):
        gains = np.subtract(*paired_scores(first, second))
        series[first.runs.name, second.runs.name] = gains[~np.isnan(gains)]
    risk = max(FALSE_ALARMS / max(len(series), 1), 1 / SHUFFLES)
    return [
        Drift(policy=policy, rival=rival, **vars(shift))
        for (policy, rival), values in series.items()
        if (shift := find_shift(values, risk))
    ]
