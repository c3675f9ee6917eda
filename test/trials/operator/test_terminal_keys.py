"""The operator's keys on a real pseudo-terminal, without a graph."""

import sys

from support import wait_for
from support.terminal import OnTerminal

SITTING = """
import pathlib, sys, types
import numpy as np
from simreal_ros.trials.operator import terminal
from simreal_ros.trials.operator.prompts import OperatorConsole, Prompt, Stage

terminal.REFRESH_S = 0.05
picture = np.zeros((8, 8, 3), np.uint8)
cameras = dict.fromkeys(("front", "side"), types.SimpleNamespace(on_wrist=False))
rig = types.SimpleNamespace(
    fault=None, cameras=cameras, image=lambda name: picture, object_pose=lambda: None,
    stop=lambda: print("frozen"),
)
console = OperatorConsole(rig, None, None)
stages = tuple(Stage(name=name, meaning="", progress=n / 2, success=n == 2) for n, name in enumerate("abc"))
with terminal.terminal_operator(console, pathlib.Path(sys.argv[1])) as operator:
    with console.running_trial():
        print("running")
        console.done.wait()
    answer = operator.ask(Prompt(kind="review", text="Score it.", stages=stages))
    print("scored", answer.progress, answer.success, console.stopped.is_set())
    shifts = iter(["9 px off", "9 px off"])
    console.ghosts, console.advice = dict.fromkeys(cameras, picture), lambda: next(shifts, "lined up")
    print("then", operator.ask(Prompt(kind="pause", text="Line it up.")).action)
"""


def test_space_ends_a_trial_a_digit_scores_it_and_advice_stays_fresh(tmp_path):
    with OnTerminal(tmp_path, program=[sys.executable, "-c", SITTING], stdin_too=True) as terminal:
        terminal.expect("running")
        wait_for(lambda: not terminal.echoes, "single keys to be read")
        terminal.type(" ", then="frozen")
        terminal.expect("0 to 2 gives the stage")
        terminal.type("7", then="from 0 to 2")
        terminal.type("1\n", then="scored 0.5 False False")  # The Enter of habit answers nothing.
        terminal.expect("9 px off")
        terminal.expect("lined up")
        terminal.type("q\n", then="then quit")
        assert terminal.finish() == 0 and terminal.echoes
    assert sorted(path.name for path in tmp_path.iterdir()) == ["ghost-front.jpg", "ghost-side.jpg"]
