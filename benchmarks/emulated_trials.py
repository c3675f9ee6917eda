"""Six policies of graded skill go through panel, trials and verdict on the emulated rig, unattended.

A twin is fitted to a minute's capture of the emulator. The policies are scored on pick_place in that twin and
in the stock model, on the same 77 seeds. They then run seven trials each through the ROS graph, the servo
driver and the camera tracker, with the emulator's stand-in for a hand placing the object.

MMRV and Pearson set each model's mean progress against the trials': over the whole panel, which is what a
user would rank by, and over the trials' own starts, which removes the luck of the draw. The figures are
emulated, and no evidence about hardware. It takes about eleven minutes, nearly all in real time.
"""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any

from benchmarks.rows import Row
from simreal_ros import stats
from simreal_ros.panels.scores import ScoreRow, read_scores

SKILLS = (1.0, 0.8, 0.6, 0.45, 0.3, 0.1)
POLICIES = [f"scripted:skill={skill}" for skill in SKILLS]


def _simreal(*arguments: object) -> dict[str, Any]:
    command = [sys.executable, "-m", "simreal_ros", *map(str, arguments), "--json"]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"simreal {arguments[0]} failed:\n{done.stderr}")
    return json.loads(done.stdout)


def _agreement_rows(model: str, panel: list[ScoreRow], trials: list[ScoreRow]) -> Iterator[Row]:
    sim = {(row.policy, row.seed): row.progress for row in panel}
    tried = [own for policy in POLICIES if (own := [row for row in trials if row.policy == policy])]
    real = [fmean(row.progress for row in own) for own in tried]
    means = {
        "whole panel": [fmean(row.progress for row in panel if row.policy == own[0].policy) for own in tried],
        "same starts": [fmean(sim[row.policy, row.seed] for row in own) for own in tried],
    }
    for starts, simulated in means.items():
        found = stats.agreement(real=real, sim=simulated)
        pearson = "undefined" if found.pearson is None else f"{found.pearson:.3f}"
        result = f"MMRV {found.mmrv:.3f}, Pearson {pearson}, largest gap {found.max_gap:.2f}"
        yield Row(f"emulated: {model}, {starts}", result)
    error = fmean(abs(row.progress - sim[row.policy, row.seed]) for row in trials)
    yield Row(f"emulated: {model}, mean error of one trial's progress", f"{error:.3f}")


def run(quick: bool = False) -> list[Row]:
    trials, capture = (1, 15) if quick else (7, 60)
    with tempfile.TemporaryDirectory() as scratch:
        folder, emulated = Path(scratch), ("--hardware-type", "emulated")
        _simreal("capture", *emulated, "--duration", capture, "--out", folder / "capture")
        _simreal("sysid", folder / "capture", "--out", folder / "twin.yaml")
        models = {"fitted twin": folder / "twin.yaml", "stock model": "stock"}
        chosen = ["--task", "pick_place", "--seeds", 11 * trials, *(f"--policy={name}" for name in POLICIES)]
        for model, twin in models.items():
            _simreal("panel", *chosen, "--twin", twin, "--no-report", "--out", folder / model)
        panel = folder / "fitted twin"
        ran = _simreal(
            "trials", panel, *emulated, "--trials", trials, "--unattended", "--reset", "hand", "--seed", 0
        )
        verdict = _simreal("verdict", panel)["tasks"]["pick_place"]
        scored = read_scores(Path(ran["folder"]) / "scores.csv")
        rows = [
            row
            for model in models
            for row in _agreement_rows(model, read_scores(folder / model / "scores.csv"), scored)
        ]
    attempts, differences = ran["attempts"], verdict["differences"]
    finished = (
        f"{attempts['scored']} scored, {attempts['unscored']} unscored, {attempts['interrupted']} interrupted"
    )
    established = sum(bool(one["established_by"]) for one in differences)
    return [
        Row(
            "emulated: unattended trials", finished, f"all {trials * len(POLICIES)} run", not ran["remaining"]
        ),
        *rows,
        Row("emulated: differences that the verdict establishes", f"{established} of {len(differences)}"),
    ]
