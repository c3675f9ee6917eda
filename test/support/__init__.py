"""Helpers that tests of several packages share."""

import subprocess
import sys
import time
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
SAMPLES = ROOT / "test" / "samples"
REFERENCE_TASKS = ("reach", "push", "pick_place")
"""Of the built-in ones, those that `scripted` is measured on."""
SIMREAL = (sys.executable, "-m", "simreal_ros")


def wait_for(condition, what="the condition", timeout=60.0):
    """Poll until ``condition()`` is truthy, and return that value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        time.sleep(0.01)
    return value


def simreal(*arguments, expect=0, timeout=240, **options):
    """Run a command as a user would. No outcome may show a traceback."""
    if "input" not in options:
        options.setdefault("stdin", subprocess.DEVNULL)
    command = [*SIMREAL, *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=timeout, **options)
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == expect, done.stdout + done.stderr
    return done
