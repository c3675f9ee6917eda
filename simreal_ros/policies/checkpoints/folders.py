"""Telling a checkpoint's folder from a training run's, and listing a run's checkpoints."""

import filecmp
import os
from pathlib import Path

MODEL_FOLDER = "pretrained_model"


def is_checkpoint(path: Path) -> bool:
    """Whether it is a model's folder, or the step's folder above one."""
    return os.path.isfile(path / "config.json") or os.path.isdir(path / MODEL_FOLDER)


def run_steps(path: Path) -> list[Path]:
    """The checkpoints of a training run, or of its ``checkpoints`` folder, in order. Empty for any other."""
    if not os.path.isdir(path) or is_checkpoint(path):
        return []
    models = [*path.glob(f"checkpoints/*/{MODEL_FOLDER}")] or [*path.glob(f"*/{MODEL_FOLDER}")]
    steps = sorted((model.parent for model in models), key=lambda step: (len(step.name), step.name))
    named = [step for step in steps if step.name != "last"]
    return named + [
        last for last in steps if last.name == "last" and not any(_same(last, step) for step in named)
    ]


def _same(last: Path, step: Path) -> bool:
    """``last`` is a link, unless the run was copied by a tool that follows links."""
    weights = [path.name for path in (last / MODEL_FOLDER).glob("*.safetensors")]
    return (
        last.samefile(step)
        or filecmp.cmpfiles(last / MODEL_FOLDER, step / MODEL_FOLDER, weights, shallow=False)[0] == weights
    )
