"""Time and peak memory of the whole ``simreal sysid`` command, and how they grow with the data.

The data is the right arm's episodes 0-39 of ``two-arm-desk``; ten times the data is that source
given ten times. A small fit runs first, so that numba's compiling, which happens once, is not counted.
"""

import tempfile
from pathlib import Path

from benchmarks.desk import ABSENT, FITTED, FOLDER
from benchmarks.measured import measure
from benchmarks.rows import Row

MAX_SECONDS, MAX_MEGABYTES, SCALE = 60, 1000, 10


def _fit(copies: int, episodes: str) -> tuple[float, float]:
    """Seconds and megabytes."""
    with tempfile.TemporaryDirectory() as scratch:
        options = ["--arm", "right", "--episodes", episodes, "--out", Path(scratch) / "twin.yaml"]
        fit = measure("sysid", *[FOLDER] * copies, *options)
    return fit.seconds, fit.peak_bytes / 1e6


def run(quick: bool = False) -> list[Row]:
    if not FOLDER.is_dir():
        return [Row("Speed of the fit", ABSENT)]
    episodes = "0-1" if quick else FITTED
    _fit(1, "0")
    (seconds, megabytes), (more_seconds, more_megabytes) = (_fit(copies, episodes) for copies in (1, SCALE))
    slower, larger = more_seconds / seconds, more_megabytes / megabytes
    return [
        Row(
            f"Fit of episodes {episodes}: time",
            f"{seconds:.1f} s",
            f"≤ {MAX_SECONDS} s",
            seconds <= MAX_SECONDS,
        ),
        Row(
            f"Fit of episodes {episodes}: memory", f"{megabytes:.0f} MB", "≤ 1 GB", megabytes <= MAX_MEGABYTES
        ),
        Row("Ten times the data: time", f"{slower:.1f}×", f"≤ {SCALE}×", slower <= SCALE),
        Row("Ten times the data: memory", f"{larger:.1f}×", f"≤ {SCALE}×", larger <= SCALE),
    ]
