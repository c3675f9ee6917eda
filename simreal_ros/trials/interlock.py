"""The only code in trials that enables or rests the arm. After a fault, only a person starts a real one."""

import contextlib
import logging
import math
import time

from simreal_ros.arm.fault import Cause
from simreal_ros.arm.protection import WARM_C
from simreal_ros.errors import SimrealError
from simreal_ros.trials.dialogue import Dialogue, Leave
from simreal_ros.trials.operator.prompts import Prompt

logger = logging.getLogger(__name__)

COOL_C = WARM_C - 8
"""Far enough below the resting point for many trials before the next rest."""
LONGEST_REST_S = 3600.0
FIRST_READING_S = 5.0
VIRTUAL_RETRIES = 3


class Interlock:
    """Its methods raise SimrealError for a fault that nobody has cleared. Hand that to ``recover``."""

    def __init__(self, dialogue: Dialogue, *, real: bool, hands_on: bool) -> None:
        """``hands_on`` says that a person works at the bench between trials."""
        self._dialogue, self._console, self._rig = dialogue, dialogue.console, dialogue.console.rig
        self._real, self._hands_on = real, hands_on
        self._enable_due = False
        self.retries = 0
        """Faults since the last trial that ran to its end."""

    def make_ready(self) -> None:
        """Let a warm arm cool, and have it follow commands."""
        self._check()
        if self._is_warm():
            self._cool()
        self.resume()

    def resume(self) -> None:
        self._check()
        if self._enable_due or self._rig.fault:
            self._console.enable()
            self._enable_due = False

    def recover(self, error: SimrealError) -> None:
        """Get leave to go on: from the operator or, for a virtual rig, by waiting. Otherwise raise."""
        self.retries += 1
        if self._dialogue.attended:
            self._dialogue.tell("the arm has stopped.")
            text = f"{error} If you continue, keep clear: the arm moves next."
            self._dialogue.ask(Prompt(kind="pause", text=text))
        elif self._real or self.retries > VIRTUAL_RETRIES:
            raise error
        else:
            logger.warning("%s Trying again.", error)
            time.sleep(self.retries)
            self._dialogue.cleared = self._rig.fault
        self._enable_due = True

    def park(self) -> str:
        """Rest the arm while the operator can still stop it. Returns how it was left, and why."""
        try:
            while True:
                try:
                    self._dialogue.tell("the arm is moving to rest.")
                    self._rest()
                    return "The arm is at rest."
                except SimrealError as error:
                    if not (self._dialogue.attended and (self._rig.fault or self._console.stopped.is_set())):
                        return f"The arm is not at rest. {error}"
                    self._dialogue.tell("the arm is not at rest.")
                    text = f"{error} If you continue, keep clear: the arm moves to rest."
                    self._dialogue.ask(Prompt(kind="park", text=text))
        except Leave:
            return "The arm was left as it is, and is not at rest."

    def _check(self) -> None:
        self._console.check()
        if (fault := self._rig.fault) and fault != self._dialogue.cleared:
            raise SimrealError(fault.reason)

    def _rest(self) -> None:
        self._check()
        if self._rig.fault:
            # A hot arm refuses, and starts for its rest pose all the same.
            with contextlib.suppress(SimrealError):
                self._console.enable()
        self._rig.rest()

    def _is_warm(self) -> bool:
        # A rig that has just started has yet to report. The twin never does.
        deadline = time.monotonic() + (0.0 if self._rig.hardware_type == "mujoco" else FIRST_READING_S)
        while self._rig.temperature() is None and time.monotonic() < deadline:
            time.sleep(0.05)
        return (self._rig.temperature() or 0.0) >= WARM_C

    def _cool(self) -> None:
        rig = self._rig
        logger.info(
            "A servo is at %.0f °C. Resting the arm until it is under %.0f °C.", rig.temperature(), COOL_C
        )
        self._dialogue.tell(f"resting the arm until its servos have cooled to {COOL_C:.0f} °C.")
        self._rest()
        self._enable_due, deadline = True, time.monotonic() + LONGEST_REST_S
        while (rig.temperature() or math.inf) >= COOL_C:
            if time.monotonic() > deadline:
                raise Leave("The servos have not cooled in an hour. Switch the arm off for a while.")
            if (fault := rig.fault) and fault.cause is Cause.LOST:  # Its temperature is no longer read.
                self._check()
            time.sleep(0.2)
        if self._hands_on:
            prompt = Prompt(kind="pause", text="The servos have cooled. Keep clear: the arm moves next.")
            self._dialogue.ask(prompt, explained=Cause.HEAT)
