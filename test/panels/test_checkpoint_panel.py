"""A training run's folder in a panel."""

import threading
from pathlib import Path

from simreal_ros import files
from simreal_ros.panels.folder import Panel
from simreal_ros.policies.checkpoints.environment import PYTHON_VARIABLE
from simreal_ros.share import share_path
from support.scores import command
from support.stand_in_lerobot import make_python, running, save_checkpoint, started


def test_workers_share_one_server_of_one_checkpoint_at_a_time(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(PYTHON_VARIABLE, str(python := make_python(tmp_path / "env")))
    steps = [str(save_checkpoint(Path(f"run/checkpoints/{step}"), pan=step)) for step in (10, 20)]
    files.write_yaml(
        Path("t.yaml"), files.read_yaml(share_path("config/tasks/reach.yaml")) | {"time_limit": 1}
    )
    counts, done = [], threading.Event()

    def watch():
        while not done.wait(0.02):
            counts.append(len(running(python)))

    threading.Thread(target=watch).start()
    flags = ("--task", "t.yaml", "--seeds", 4, "--workers", 2, "--no-report", "--out", "panel")
    try:
        command("panel", "--policy", "run,units=degrees,rate=30", *flags)
    finally:
        done.set()
    panel = Panel(Path("panel"))
    assert list(panel.checkpoints.values()) == steps and len(set(panel.policies.values())) == 2
    assert len(panel.results) == 8 and not any(result.failure for result in panel.results.values())
    # Each was loaded once to be checked, and once to be scored.
    assert (max(counts), started(python), running(python)) == (1, 4, [])
