"""Panels: the reference policies' scores, speed against bare MuJoCo, two workers against one, and memory.

Each panel is a whole `simreal panel --no-report` command in a new process, start-up included. Its rate counts
only the steps of its episodes, and not those that settle each start. The bare rate is one call of ``mj_step``
for many steps of the same compiled scene with the arm standing at home, which is that scene's cheapest state.
A shared host's speed can halve from one second to the next. So one worker, the bare steps and two workers
take short turns, each while the others are paused. Each speed is the median of three such rounds, with their
range. Memory is each process's peak resident size.
"""

import contextlib
import json
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import mean, median

import mujoco

from benchmarks.measured import Command, Measured
from benchmarks.rows import Row
from simreal_ros.tasks.loading import load_task
from simreal_ros.tasks.scoring import SETTLE_TIME
from simreal_ros.tasks.world import World
from simreal_ros.twin.file import load_twin
from support import REFERENCE_TASKS

ROUNDS = 3
TURN = 1.0
"""Seconds, for one worker. Two get half as long, so that both panels span about the same time."""
BARE_STEPS = 10_000
USERS_CLASS = f"{Path(__file__).with_name('users_policy.py')}:UsersPolicy"


@contextlib.contextmanager
def paused_panel(task: str, policies: list[str], seeds: int, workers: int) -> Iterator[Command]:
    with tempfile.TemporaryDirectory() as folder:
        arguments = ["panel", "--task", task, "--seeds", seeds, "--workers", workers, "--out", folder]
        arguments += [f"--policy={name}" for name in policies]
        with Command(*arguments, "--no-report", "--json") as command:
            yield command


def panel(task: str, policies: list[str], seeds: int, workers: int) -> Measured:
    with paused_panel(task, policies, seeds, workers) as command:
        return command.finish()


def bare_rate(world: World, steps: int = BARE_STEPS) -> float:
    world.reset(0)
    world.advance(0.5)  # The motors' last torques then hold the arm up.
    began = time.perf_counter()
    mujoco.mj_step(world.model, world.data, steps)
    return steps / (time.perf_counter() - began)


def take_turns(world: World, task: str, seeds: int) -> tuple[float, float, float, float]:
    """The seconds of one worker, of two, and of one with a user's class; and the mean bare rate."""
    bare = []
    with (
        paused_panel(task, ["scripted"], seeds, 1) as one,
        paused_panel(task, ["scripted"], seeds, 2) as two,
        paused_panel(task, [USERS_CLASS], seeds, 1) as users,
    ):
        while not (one.done and users.done):
            one.run(TURN)
            bare.append(bare_rate(world))
            users.run(TURN)
            two.run(TURN / 2)
        return one.finish().seconds, two.finish().seconds, users.finish().seconds, mean(bare)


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
    shares, gains = {"`scripted`": [], "a user's own class": []}, []
    for _ in range(ROUNDS):
        one, two, users, bare = take_turns(world, task.name, seeds)
        for found, seconds in zip(shares.values(), (one, users), strict=True):
            found.append(steps / seconds / bare)
        gains.append(one / two)
    return [
        *(
            Row(
                f"`pick_place` with {policy}, {seeds} seeds, one worker, against bare `mj_step`",
                f"{median(found):.0%} ({min(found):.0%} to {max(found):.0%})",
                "≥ 50%",
                median(found) >= 0.5,
            )
            for policy, found in shares.items()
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
