"""What the commands that make and use twins share."""

import os
from pathlib import Path

from simreal_ros.errors import InputError

TWIN_HELP = "a file from `simreal sysid`, default (fitted to two real arms) or stock (the makers' parameters)"


def check_output(out: Path, *inputs: str | Path | None) -> None:
    """Refuse an output file that is unwritable or is also an input, before any work."""
    if out.is_dir():
        raise InputError(f"{out} is a folder. Give the name of a file to write.")
    if out.exists() and any(path and Path(path).exists() and out.samefile(path) for path in inputs):
        raise InputError(f"{out} is also an input, and would be lost. Give another name.")
    folder = next(parent for parent in out.absolute().parents if parent.exists())
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"Cannot write {out}: {folder} is not a folder that you may write in.")
