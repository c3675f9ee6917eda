"""Panels: the reference policies' scores, speed against bare MuJoCo, two workers against one, and memory.

Each panel is a whole `simreal panel --no-report` command in a new process, start-up included. Its rate counts
only the steps of its episodes, and not those that settle each start. The bare rate is one call of ``mj_step``
for many steps of the same compiled scene with the arm standing at home, which is that scene's cheapest state.
It is taken before and after each panel of one worker, and averaged. A shared host drifts, so each speed
is the median of three rounds, with their range. Memory is each process's peak resident size.
"""

import json
import tempfile
import time
from statistics import median

import mujoco

from benchmarks.measured import Measured, measure
from benchmarks.rows import Row
from simreal_ros.tasks.loading import load_task
from simreal_ros.tasks.scoring import SETTLE_TIME
from simreal_ros.tasks.world import World
from simreal_ros.twin.file import load_twin
from support import REFERENCE_TASKS

ROUNDS = 3


def panel(task: str, policies: list[str], seeds: int, workers: int) -> Measured:
    with tempfile.TemporaryDirectory() as folder:
        arguments = ["panel", "--task", task, "--seeds", seeds, "--workers", workers, "--out", folder]
        return measure(*arguments, "--no-report", "--json", *(f"--policy={name}" for name in policies))


def bare_rate(world: World, steps: int) -> float:
    world.reset(0)
    world.advance(0.5)  # The motors' last torques then hold the arm up.
    began = time.perf_counter()
    mujoco.mj_step(world.model, world.data, steps)
    return steps / (time.perf_counter() - began)


def reference_rows(seeds: int) -> list[Row]:
    rows = []
    for task in REFERENCE_TASKS:
        found = json.loads(panel(task, ["scripted", "hold"], seeds, workers=2).printed)["policies"]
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
    steps = seeds * (task.time_limit + SETTLE_TIME) / world.model.opt.timestep
    shares, gains = [], []
    for _ in range(ROUNDS):
        before = bare_rate(world, 400 * seeds)
        one = panel(task.name, ["scripted"], seeds, workers=1).seconds
        shares.append(steps / one / ((before + bare_rate(world, 400 * seeds)) / 2))
        gains.append(one / panel(task.name, ["scripted"], seeds, workers=2).seconds)
    return [
        Row(
            f"`pick_place`, {seeds} seeds, one worker, against bare `mj_step`",
            f"{median(shares):.0%} ({min(shares):.0%} to {max(shares):.0%})",
            "≥ 50%",
            median(shares) >= 0.5,
        ),
        Row(
            "Two workers against one",
            f"{median(gains):.2f}× ({min(gains):.2f} to {max(gains):.2f})",
            "≥ 1.7×",
            median(gains) >= 1.7,
        ),
    ]


def memory_row(few: int) -> Row:
    small, large = (panel("reach", ["scripted"], seeds, workers=2) for seeds in (few, 10 * few))
    peaks = {
        "command": (small.peak_bytes, large.peak_bytes),
        "worker": (small.child_peak_bytes, large.child_peak_bytes),
    }
    return Row(
        f"Peak memory from {few} to {10 * few:,} seeds",
        ", ".join(f"{name} {low >> 20} to {high >> 20} MiB" for name, (low, high) in peaks.items()),
        "flat (within 5%)",
        all(0 < high <= 1.05 * low for low, high in peaks.values()),
    )


def run(quick: bool = False) -> list[Row]:
    return [
        *reference_rows(10 if quick else 100),
        *speed_rows(40 if quick else 800),
        memory_row(10 if quick else 100),
    ]
