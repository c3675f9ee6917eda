"""Getting the arm and the object to a trial's start."""

import logging
import math

from simreal_ros.trials.dialogue import Dialogue, Leave
from simreal_ros.trials.ghosts import Ghosts
from simreal_ros.trials.interlock import Interlock
from simreal_ros.trials.operator.prompts import PLACING_TOLERANCE, OperatorConsole, Prompt, describe_start
from simreal_ros.trials.reset import reset_object

logger = logging.getLogger(__name__)


def place(seed: int, dialogue: Dialogue, interlock: Interlock, *, scripted_reset: bool) -> str:
    """Returns who put the object on its start."""
    rig, task = dialogue.console.rig, dialogue.console.task
    dialogue.tell("the arm is going to its start.")
    problem = ""
    if scripted_reset:
        rig.home()
        dialogue.tell("the arm is putting the object on its start.")
        failure = reset_object(rig, task, seed)
        if not failure:
            rig.go_to_start(task)
            return "reset"
        problem = f"The scripted reset failed: {failure}. "
        logger.info("%s", problem)
    rig.go_to_start(task)
    virtual = rig.place_object(seed)
    if dialogue.attended:
        placed_by = _ask_to_place(seed, dialogue, problem)
        interlock.resume()
        rig.go_to_start(task)
        return placed_by
    if not virtual:
        raise Leave(f"{problem}A person must place the object.")
    return "stand-in"


def set_scene(trial: int, ghosts: Ghosts, dialogue: Dialogue, interlock: Interlock) -> str:
    """As ``place``, for a task with no scene, whose starts are pictures. The arm has gone to its start."""
    console = dialogue.console
    if not dialogue.attended:
        raise Leave("A person must set the scene.")
    console.ghosts = ghosts.pictures(trial)
    try:
        dialogue.tell("waiting for the scene to be set.")
        request = ghosts.request(trial, shown=bool(console.ghosts))
        dialogue.ask(Prompt(kind="place", text=f"{request} Then keep clear."))
    finally:
        console.ghosts = {}
    interlock.resume()
    console.rig.go_to_start(console.task)
    ghosts.keep(trial)
    return "operator"


def _ask_to_place(seed: int, dialogue: Dialogue, problem: str) -> str:
    console = dialogue.console
    console.start = console.task.start(seed)
    try:
        dialogue.tell("waiting for the object to be placed.")
        dialogue.ask(
            Prompt(kind="place", text=f"{problem}{describe_start(console.task, seed)} Then keep clear.")
        )
        if (off := _distance_off(console)) > PLACING_TOLERANCE:
            text = f"The object seems {1000 * off:.0f} mm from its start. Move it, or start anyway."
            dialogue.ask(Prompt(kind="place", text=text))
            off = _distance_off(console)
    finally:
        console.start = None
    return f"operator, {1000 * off:.0f} mm off" if off > PLACING_TOLERANCE else "operator"


def _distance_off(console: OperatorConsole) -> float:
    return math.hypot(*(console.misplacement() or (0.0, 0.0)))
