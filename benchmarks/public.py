"""Public recordings that have no licence, and so are read from a checkout outside the project.

Clone them into ``$SIMREAL_PUBLIC_DATA``: Gotham-Zolio/so101-grasp-cube at c9bc3e6fd1 as ``cubes``, and
Sri-Ram-A/MarelliRoboticArm2 at efb4505ff6 as ``cluttered-desk``.
"""

import os
from pathlib import Path

from simreal_ros.episodes.source import Source, load_source

FOLDER = Path(os.environ.get("SIMREAL_PUBLIC_DATA", Path(__file__).parents[2] / "public"))
CLUTTERED_DESK = FOLDER / "cluttered-desk" / "telerobot" / "datasets"
NO_CLUTTERED_DESK = "not run: no cluttered desk recording; set SIMREAL_PUBLIC_DATA"
CUBES = FOLDER / "cubes" / "real_data"
NO_CUBES = "not run: no cubes recordings; set SIMREAL_PUBLIC_DATA"
CUBES_ARMS = (("lift", None), ("stack", None), ("sort", "left"), ("sort", "right"))


def cubes(name: str, arm: str | None = None, episodes: str | None = None) -> Source:
    return load_source(CUBES / name, arm=arm, episodes=episodes, units="percent")
