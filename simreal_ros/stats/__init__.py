"""Statistics on real and simulated scores. It needs neither ROS nor MuJoCo.

Scores lie in 0..1. Every argument is keyword-only, because swapping real and simulated scores gives a
plausible wrong number. ``alpha`` is one call's error rate: divide yours among all your claims.
"""

from simreal_ros.stats.intervals import Interval, difference_interval, real_interval
from simreal_ros.stats.planning import trials_needed
from simreal_ros.stats.race.arrays import find_best
from simreal_ros.stats.race.rounds import RaceResult
from simreal_ros.stats.ranking import Agreement, agreement, mmrv
from simreal_ros.stats.sequential import Comparison, compare

__all__ = [
    "Agreement",
    "Comparison",
    "Interval",
    "RaceResult",
    "agreement",
    "compare",
    "difference_interval",
    "find_best",
    "mmrv",
    "real_interval",
    "trials_needed",
]
