"""A teleoperation session: the arm follows a person, whose keys start, stop and judge the episodes."""

import contextlib
import logging
import math
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from simreal_ros.episodes.bags.writer import bag_folders, bag_number, mark_success, next_bag_folder
from simreal_ros.errors import SimrealError
from simreal_ros.policies.protocol import Observation
from simreal_ros.rig.protocol import Rig, RunOutcome
from simreal_ros.teleop.controls import Controls
from simreal_ros.rig.terminal import KeyTerminal

logger = logging.getLogger(__name__)

FIRST_SEED = 1_000_000
"""Far from a panel's seeds, so that no policy is scored on the starts that it was shown."""
LEADER_PATIENCE_S = 30.0
LOW_DISK_BYTES = 1 << 30

EPISODE_HELP = "  space  start, stop   y n  success, failure   x  discard   r  redo   q  quit"

_STATUS_PERIOD_S = 0.1
_COMMANDS = {
    **dict.fromkeys(("space", "enter"), "toggle"),
    **dict.fromkeys(("x", "backspace"), "discard"),
    **dict.fromkeys(("q", "esc"), "quit"),
    "y": "success",
    "n": "failure",
    "r": "redo",
}


@dataclass(frozen=True, kw_only=True)
class Plan:
    out: Path | None = None
    """None drives the arm without recording."""
    episodes: int | None = None
    duration: float | None = None
    """Seconds: of each episode or, without ``out``, of the session."""
    reset_time: float = 3.0
    """Seconds before an episode that starts by itself."""
    instruction: str = ""
    task: str | None = None
    seed: int = FIRST_SEED
    rate: float = 30.0

    @property
    def unattended(self) -> bool:
        return self.duration is not None and (self.out is None or self.episodes is not None)


@dataclass
class Summary:
    kept: dict[Path, bool | None] = field(default_factory=dict)
    """Each new episode, and whether it was marked as a success."""
    discarded: int = 0
    error: SimrealError | None = None
    """What ended the session early with the arm in good order, such as a full disk."""


class _RecorderError(SimrealError):
    """Recording failed, but the arm is in good order and can be rested."""


@contextlib.contextmanager
def _recorder() -> Iterator[None]:
    try:
        yield
    except SimrealError as error:
        raise _RecorderError(str(error)) from error


class Session:
    def __init__(self, rig: Rig, controls: Controls, terminal: KeyTerminal, plan: Plan) -> None:
        self._rig, self._controls, self._terminal, self._plan = rig, controls, terminal, plan
        self._summary = Summary()
        self._last: Path | None = None
        """The episode that can still be marked or discarded."""
        self._recording = False
        self._start_at: float | None = None
        self._command: str | None = None
        self._to_confirm: str | None = None
        self._leader_lost = False
        self._shown_at = self._ready_at = time.monotonic()
        self._number = 0

    def run(self) -> Summary:
        """Until the person quits or the plan is done. An arm fault that nobody can clear is raised."""
        if self._plan.out is None:
            while self._drive(self._plan.duration)[0] not in ("quit", "time"):
                pass
            return self._summary
        if earlier := len(bag_folders(self._plan.out)):
            self._say(f"Resuming {self._plan.out}, which has {earlier} episode{'s' * (earlier != 1)}.")
        try:
            self._prepare(0.0 if self._plan.unattended else None)
            while self._await_start() and self._episode():
                pass
        except _RecorderError as error:
            self._summary.error = error
        return self._summary

    def _prepare(self, start_in: float | None) -> None:
        assert self._plan.out is not None
        self._number = bag_number(next_bag_folder(self._plan.out))
        if self._plan.task:
            self._rig.place_object(self._plan.seed + self._number)
        self._start_at = None if start_in is None else time.monotonic() + start_in

    def _await_start(self) -> bool:
        while (command := self._drive(None)[0]) not in ("start", "quit"):
            if command == "toggle":
                self._start_at = time.monotonic()
            elif command in ("success", "failure"):
                self._mark(command == "success")
            elif command in ("discard", "redo"):
                self._discard_saved(command)
        return command == "start"

    def _episode(self) -> bool:
        """Record one, and return whether the session goes on."""
        plan = self._plan
        metadata: dict[str, Any] = {"policy": "teleop", "instruction": plan.instruction, "rate": plan.rate}
        if plan.task:
            metadata |= {"task": plan.task, "seed": plan.seed + self._number}
        with _recorder():
            self._last = self._rig.start_recording(metadata)
        self._recording, self._leader_lost = True, False
        command, outcome = self._drive(plan.duration)
        if command in ("discard", "redo"):
            self._discard()
        else:
            self._keep({"success": True, "failure": False}.get(command), outcome)
        self._recording = False
        if command == "fault" and not self._recover(outcome):
            return False
        if command == "quit" or len(self._summary.kept) >= (plan.episodes or math.inf):
            return False
        self._prepare(plan.reset_time if plan.unattended or command == "redo" else None)
        return True

    def _keep(self, success: bool | None, outcome: RunOutcome) -> None:
        known = {"success": success, "arm_fault": outcome.arm_fault, "leader_lost": self._leader_lost or None}
        with _recorder():
            folder = self._rig.stop_recording({key: v for key, v in known.items() if v is not None})
        self._summary.kept[folder] = success
        verdict = {True: ", a success", False: ", a failure", None: ""}[success]
        lost = " The leader was lost during it." * self._leader_lost
        self._say(f"Saved {folder.name}: {outcome.duration:.1f} s{verdict}.{lost}")

    def _mark(self, success: bool) -> None:
        if self._last is None:
            self._say("There is no episode to mark.")
            return
        try:
            mark_success(self._last, success)
        except SimrealError as error:
            self._say(str(error))
        else:
            self._summary.kept[self._last] = success
            self._say(f"Marked {self._last.name} as a {'success' if success else 'failure'}.")

    def _discard_saved(self, command: str) -> None:
        """One stray key must not cost a finished episode, so it takes two."""
        if self._last is None:
            self._say("There is no episode to discard.")
        elif self._to_confirm != command:
            self._to_confirm = command
            self._say(f"Press that key again to {command} {self._last.name}.")
        else:
            self._discard()
            self._prepare(self._plan.reset_time if self._plan.unattended or command == "redo" else None)

    def _discard(self) -> None:
        assert self._last is not None
        with _recorder():
            self._rig.discard_recording()
        self._summary.kept.pop(self._last, None)
        self._summary.discarded += 1
        self._say(f"Discarded {self._last.name}.")
        self._last = self._to_confirm = None

    def _drive(self, duration: float | None) -> tuple[str, RunOutcome]:
        """Let the person drive until something is to be done, and say what."""
        self._command = None
        outcome = self._rig.run_policy(self._controls, duration=duration, until=self._tick)
        if outcome.failure:
            raise SimrealError(f"Teleoperation failed, and the arm holds: {outcome.failure}.")
        if not outcome.arm_fault:
            return self._command or "time", outcome
        return "fault" if self._recording or self._recover(outcome) else "quit", outcome

    def _tick(self, observation: Observation) -> bool:
        now = time.monotonic()
        self._leader_lost |= self._controls.lost
        if self._controls.ready or self._recording:
            self._ready_at = now
        elif self._plan.unattended and now - self._ready_at > LEADER_PATIENCE_S:
            raise SimrealError(f"The leader has been silent for {LEADER_PATIENCE_S:g} s. Check its cable.")
        due = self._start_at is not None and now >= self._start_at
        if due and self._controls.ready and not self._recording:
            self._command, self._start_at = "start", None
        while self._command is None and (key := self._terminal.key()):
            command = _COMMANDS.get(key)
            if command != self._to_confirm:
                self._to_confirm = None
            if command == "quit" or (command and self._plan.out):
                self._command = command
            else:
                self._controls.press(key)
        if now - self._shown_at > _STATUS_PERIOD_S:
            self._shown_at = now
            self._terminal.show(self._status(observation.time, now))
        return self._command is not None

    def _status(self, elapsed: float, now: float) -> str:
        plan, parts = self._plan, [self._rig.hardware_type, self._controls.status()]
        if plan.out is None:
            return " | ".join(["DRIVING", *parts])
        if self._recording:
            state = f"REC episode {self._number}: {elapsed:.1f} s"
        elif self._start_at is not None:
            state = f"Episode {self._number} starts in {max(self._start_at - now, 0):.0f} s"
        else:
            state = f"READY for episode {self._number}"
        parts.insert(0, f"kept {len(self._summary.kept)}" + (f"/{plan.episodes}" if plan.episodes else ""))
        if plan.out.is_dir() and (free := shutil.disk_usage(plan.out).free) < LOW_DISK_BYTES:
            parts.insert(0, f"DISK: {free >> 20} MB left")
        return " | ".join([state, *parts])

    def _recover(self, outcome: RunOutcome) -> bool:
        """After a stop, heat or a lost port, only a person may enable the arm again. False if they quit."""
        if not self._terminal.attended or self._plan.unattended:
            raise SimrealError(f"The arm no longer obeys. {outcome.arm_fault}")
        self._say(f"{outcome.arm_fault}")
        self._start_at = None
        while _COMMANDS.get(key := self._terminal.key() or "") != "quit":
            if key == "e":
                try:
                    self._rig.enable()
                except SimrealError as error:
                    self._say(str(error))
                else:
                    self._controls.release()
                    return True
            elif not key:
                self._terminal.show("STOPPED | e enables the arm, which then follows again | q quits")
                time.sleep(_STATUS_PERIOD_S)
        return False

    def _say(self, text: str) -> None:
        self._terminal.show("")
        logger.info("%s", text)
