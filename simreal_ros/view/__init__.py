"""Watching an arm or a recording in Rerun, which is an optional extra."""

import importlib.metadata
import re
from pathlib import Path

from simreal_ros.errors import InputError, SimrealError

OLDEST_RERUN = (0, 45)


def check_viewer(file: str | Path | None) -> None:
    """Refuse, before any work, a view that cannot be shown or saved."""
    if file and Path(file).suffix != ".rrd":
        raise InputError(f"The view is saved as a Rerun file, so {file} should end in .rrd.")
    try:
        version = importlib.metadata.version("rerun-sdk")
    except importlib.metadata.PackageNotFoundError:
        version = ""
    if tuple(map(int, re.findall(r"\d+", version)[:2])) < OLDEST_RERUN:
        found = f"{version} is too old" if version else "is not installed"
        raise SimrealError(
            f"The viewer needs Rerun, and rerun-sdk {found}. Install again with the extra `view`, as in "
            "`pip install '.[view]'`, or beside `./run`: `.venv/bin/pip install -e '.[view]'`."
        )
