"""Two of LeRobot's own checkpoints, from their training run's folder to a named winner."""

import re
from functools import partial

import psutil
import pytest

from simreal_ros.arm.units import from_radians
from simreal_ros.episodes.source import load_source
from simreal_ros.policies.checkpoints.environment import PYTHON_VARIABLE
from support import ROOT, wait_for
from support.lerobot_env import lerobot_python, run_lerobot
from support.scores import command
from support.study import START, write_dataset
from support.terminal import OnTerminal
from support.trials import logged

pytestmark = [pytest.mark.lerobot, pytest.mark.readme, pytest.mark.timeout(600)]

TURN = 5.0
"""Degrees of shoulder_pan. The later checkpoint turns left, as it is told, and the earlier one right."""


def next_cue(terminal, read):
    return re.compile("Enter starts|Enter continues|gives the stage|Next:").search(terminal.text, read)


def has_turned_left(study):
    """The operator's eyes: only the arm's motion in the last trial."""
    (episode,) = load_source(study / logged(study)[-1]["recording"]).episodes
    return episode.position[-1, 0] > episode.position[0, 0]


def test_a_training_run_goes_from_its_folder_to_a_named_winner(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv(PYTHON_VARIABLE, str(lerobot_python()))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    write_dataset(tmp_path / "demos", episodes=3, sizes={"front": (64, 48)})
    pan, *others = from_radians(START, "degrees")
    steps = {"run/checkpoints/000100": pan - TURN, "run/checkpoints/000200": pan + TURN}
    poses = [f"{tmp_path / step}={','.join(map(str, [goal, *others]))}" for step, goal in steps.items()]
    run_lerobot("-m", "support.posed_checkpoints", "front", *poses, cwd=ROOT / "test")

    study = tmp_path / "study"
    with OnTerminal(
        *("trials", "--dataset", "demos", "--units", "degrees", "--policy", "run", "--stages", "turned"),
        *("--time-limit", 0.5, "--hardware-type", "emulated", "--budget", 40, "--alpha", 0.2),
        *("--deadline", 30, "--seed", 1, "--terminal", "--out", study),
        stdin_too=True,
    ) as terminal:
        terminal.expect("The plan is in")
        children = psutil.Process(terminal.process.pid).children(recursive=True)
        servers = [child for child in children if "simreal_ros.serving.owned" in child.cmdline()]
        read = blind_from = terminal.text.index("The plan is in")
        while (cue := wait_for(partial(next_cue, terminal, read), "a question", 180))[0] != "Next:":
            read = cue.end()
            terminal.type(str(int(has_turned_left(study))) if cue[0] == "gives the stage" else "\n")
        assert terminal.finish() == 0

    assert "checkpoints/" not in terminal.text[blind_from:]
    assert len(servers) == 2
    wait_for(lambda: not any(is_alive(server) for server in servers), "the servers to end")
    assert {row["failure"] for row in logged(study)} == {""}
    assert "The race is over." in terminal.text and "Use 000200." in command("verdict", study)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
