"""Open-loop error on two real arms: the arm joints' mean, and the gripper frame's in brackets.

Every twin is fitted within episodes 0-39 of ``two-arm-desk`` and replayed on 40-49, from commands and each
episode's first position. The fit from three short episodes gets the first 11 s of episodes 0, 1 and 2, and
a prior that was fitted to the other arm alone, so the arm is as new to it as a stranger's would be.
"""

import dataclasses

import numpy as np

from benchmarks.desk import ABSENT, ARMS, FITTED, FOLDER, HELD_OUT, compare, desk, figures, pooled_twin
from benchmarks.rows import Row
from simreal_ros.episodes.source import Source
from simreal_ros.sysid.fidelity import PredictionErrors, score_fidelity
from simreal_ros.sysid.fit import fit_twin

TARGETS = {"right": (0.33, 0.40), "left": (0.24, 0.30)}
"""Degrees, for the fitted twin and for the default one."""
SHORT_TARGET, SHORT_FRAMES = 0.42, 330


def _row(measure: str, comparison: PredictionErrors, target: float | None = None) -> Row:
    if target is None:
        return Row(measure, figures(comparison))
    return Row(
        measure, figures(comparison), f"≤ {target:.2f}°", bool(np.degrees(comparison.arm_error) <= target)
    )


def _shortened(source: Source) -> Source:
    series = ("time", "position", "command_time", "command")
    episodes = [
        dataclasses.replace(episode, **{name: getattr(episode, name)[:SHORT_FRAMES] for name in series})
        for episode in source.episodes
    ]
    return dataclasses.replace(source, episodes=tuple(episodes))


def run(quick: bool = False) -> list[Row]:
    if not FOLDER.is_dir():
        return [Row("Accuracy on two real arms", ABSENT)]
    rows, fitted = [], "0-4" if quick else FITTED
    for arm, other in zip(ARMS, reversed(ARMS), strict=True):
        test = desk(arm, HELD_OUT)
        fidelity = score_fidelity(test, fit_twin(desk(arm, fitted)))
        foreign = pooled_twin([desk(other, fitted)])
        little = fit_twin(_shortened(desk(arm, "0-2")), prior=foreign)
        rows += [
            _row(f"{arm} arm: position = command", fidelity.baselines["command"]),
            _row(f"{arm} arm: stock model", fidelity.baselines["stock"]),
            _row(f"{arm} arm: the other arm's twin", compare(foreign, test)),
            _row(
                f"{arm} arm: that twin, refitted on three short episodes", compare(little, test), SHORT_TARGET
            ),
            _row(f"{arm} arm: default twin", fidelity.baselines["default"], TARGETS[arm][1]),
            _row(f"{arm} arm: fitted on episodes {fitted}", fidelity.scored, TARGETS[arm][0]),
        ]
    return rows
