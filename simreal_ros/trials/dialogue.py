"""Telling and asking the operator, and keeping which fault of the arm they have answered for."""

from dataclasses import replace

from simreal_ros.arm.fault import Cause, Fault
from simreal_ros.trials.operator.prompts import Answer, Operator, OperatorConsole, Prompt


class Leave(Exception):
    """The operator is done for now, or something that the trials need is missing."""


class Dialogue:
    """Every prompt warns that the arm moves next, and states its fault. So an answer clears that fault."""

    def __init__(self, console: OperatorConsole, operator: Operator | None) -> None:
        self.console, self._operator = console, operator
        self.attended = operator is not None
        self.heading = "Starting"
        self.cleared: Fault | None = None

    def tell(self, status: str) -> None:
        if self._operator:
            self._operator.tell(f"{self.heading}: {status}")

    def ask(self, prompt: Prompt, *, explained: Cause = Cause.STOP) -> Answer:
        """Raises Leave if that is the answer. A fault is stated unless its cause is already ``explained``."""
        assert self._operator is not None
        rig = self.console.rig
        shown = rig.fault
        if shown and shown.cause is not explained and shown.reason not in prompt.text:
            prompt = replace(prompt, text=f"{shown} {prompt.text}")
        answer = self._operator.ask(prompt)
        if answer.action != "hold":
            # A fault that came while they were answering is news to them, unless it is their own Stop.
            latest = rig.fault
            self.cleared = latest if latest and latest.cause is Cause.STOP else shown
        if answer.action in ("quit", "hold"):
            raise Leave("")
        return answer
