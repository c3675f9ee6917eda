"""Loading a 100 MB trajectory CSV, beside NumPy only parsing it.

`load_source` also finds the header, checks every cell, infers the unit and the spans, converts to radians
and splits the episodes. `numpy.loadtxt` does none of that. Each time is the best of three, in CPU seconds.
The second file has the same rows with semicolons and decimal commas, which `loadtxt` cannot read.
"""

import logging
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.rows import Row
from simreal_ros.arm.units import from_radians
from simreal_ros.episodes.source import load_source
from simreal_ros.tables import write_columns
from support.datasets import COLUMNS, FOLLOWER, teleoperated


def _best(work: Callable[[], object]) -> float:
    times = []
    for _ in range(3):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times)


def run(quick: bool = False) -> list[Row]:
    logging.getLogger("simreal_ros.episodes").setLevel(logging.ERROR)
    rows = []
    for number in range(40 if quick else 430):
        moments, *angles = teleoperated(1000, seed=number)
        percent = [from_radians(values, "percent", FOLLOWER) for values in angles]
        rows.append(np.column_stack([np.full(1000, number), moments, *percent]))
    with tempfile.TemporaryDirectory() as scratch:
        plain, european = Path(scratch, "plain.csv"), Path(scratch, "european.csv")
        write_columns(plain, dict(zip(COLUMNS, np.concatenate(rows).T, strict=True)))
        header, _, body = plain.read_text().replace(",", ";").partition("\n")
        european.write_text(f"{header}\n{body.replace('.', ',')}")
        baseline = _best(lambda: np.loadtxt(plain, delimiter=",", skiprows=1))
        ours, spelled = _best(lambda: load_source(plain)), _best(lambda: load_source(european))
        size = plain.stat().st_size / 1e6
    return [
        Row(f"Load a {size:.0f} MB trajectory", f"{ours:.2f} s, {ours / baseline:.1f}× `numpy.loadtxt`"),
        Row("The same with decimal commas", f"{spelled:.2f} s, {spelled / baseline:.1f}×"),
    ]
