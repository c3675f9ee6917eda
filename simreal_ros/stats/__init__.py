"""What a simulator and a few real trials say about a real arm. It needs neither ROS nor MuJoCo.

Scores lie in 0..1. Every argument is keyword-only, because swapping real and simulated scores gives a
plausible wrong number. ``alpha`` is the risk of one call: divide yours among all the claims that you make.
"""

from simreal_ros.stats.intervals import Interval, difference_interval, real_interval
from simreal_ros.stats.planning import trials_needed
from simreal_ros.stats.ranking import Agreement, agreement, mmrv
from simreal_ros.stats.sequential import Comparison, compare

__all__ = [
    "Agreement",
    "Comparison",
    "Interval",
    "agreement",
    "compare",
    "difference_interval",
    "mmrv",
    "real_interval",
    "trials_needed",
]
