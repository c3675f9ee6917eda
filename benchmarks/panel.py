"""Panels: the reference policies' scores, speed against bare MuJoCo, two workers against one, and memory.

Each panel is a whole `simreal panel --no-report` command in a new process, start-up included. Its rate counts
only the steps of its episodes, and not those that settle each start. The bare rate is one call of ``mj_step``
for many steps of the same compiled scene with the arm standing at home, which is that scene's cheapest state.
It is taken before and after the panel, and averaged. Memory is each process's peak resident size.
"""

import json
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from typing import Any

import mujoco

from benchmarks.rows import Row
from simreal_ros.tasks.loading import load_task
from simreal_ros.tasks.scoring import SETTLE_TIME
from simreal_ros.tasks.world import World
from simreal_ros.twin.file import load_twin
from support import REFERENCE_TASKS

_MEASURED = """
import resource, sys
from simreal_ros.cli import main
code = main(sys.argv[1:])
print(*(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN)))
sys.exit(code)
"""


@dataclass(frozen=True)
class Measured:
    seconds: float
    result: dict[str, Any]
    main_mib: float
    worker_mib: float


def panel(task: str, policies: list[str], seeds: int, workers: int) -> Measured:
    with tempfile.TemporaryDirectory() as folder:
        arguments = ["panel", "--task", task, "--seeds", seeds, "--workers", workers, "--out", folder]
        arguments += ["--no-report", "--json", *(f"--policy={name}" for name in policies)]
        began = time.perf_counter()
        command = [sys.executable, "-c", _MEASURED, *map(str, arguments)]
        printed = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        seconds = time.perf_counter() - began
    result, _, sizes = printed.strip().rpartition("\n")
    return Measured(seconds, json.loads(result), *(int(size) / 1024 for size in sizes.split()))


def bare_rate(world: World, steps: int) -> float:
    world.reset(0)
    world.advance(0.5)  # The motors' last torques then hold the arm up.
    began = time.perf_counter()
    mujoco.mj_step(world.model, world.data, steps)
    return steps / (time.perf_counter() - began)


def reference_rows(seeds: int) -> list[Row]:
    rows = []
    for task in REFERENCE_TASKS:
        found = panel(task, ["scripted", "hold"], seeds, workers=2).result["policies"]
        success, progress = found["scripted"]["success"], found["hold"]["progress"]
        rows += [
            Row(
                f"`{task}`: successes of `scripted`",
                f"{success * seeds:.0f} of {seeds}",
                "≥ 90%",
                success >= 0.9,
            ),
            Row(f"`{task}`: mean progress of `hold`", f"{progress:.3f}", "< 0.02", progress < 0.02),
        ]
    return rows


def speed_rows(seeds: int) -> list[Row]:
    task = load_task("pick_place")
    world = World(load_twin("default"), task)
    bare = bare_rate(world, 200 * seeds)
    one, two = (panel(task.name, ["scripted"], seeds, workers).seconds for workers in (1, 2))
    bare = (bare + bare_rate(world, 200 * seeds)) / 2
    rate = seeds * (task.time_limit + SETTLE_TIME) / world.model.opt.timestep / one
    return [
        Row(
            f"`pick_place`, {seeds} seeds, one worker, against bare `mj_step`",
            f"{rate / bare:.0%} ({rate:,.0f} against {bare:,.0f} steps/s)",
            "≥ 50%",
            rate >= 0.5 * bare,
        ),
        Row(
            "Two workers against one",
            f"{one / two:.2f}× ({one:.1f} s, {two:.1f} s)",
            "≥ 1.7×",
            one >= 1.7 * two,
        ),
    ]


def memory_row(few: int) -> Row:
    small, large = (panel("reach", ["scripted"], seeds, workers=2) for seeds in (few, 10 * few))
    growth = max(large.main_mib / small.main_mib, large.worker_mib / small.worker_mib)
    return Row(
        f"Peak memory from {few} to {10 * few:,} seeds",
        f"command {small.main_mib:.0f} to {large.main_mib:.0f} MiB, "
        f"worker {small.worker_mib:.0f} to {large.worker_mib:.0f} MiB",
        "flat (within 5%)",
        growth <= 1.05,
    )


def run(quick: bool = False) -> list[Row]:
    return [
        *reference_rows(10 if quick else 100),
        *speed_rows(40 if quick else 800),
        memory_row(10 if quick else 100),
    ]
