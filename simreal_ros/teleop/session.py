"""A teleoperation session: the arm follows a person, whose keys start, stop and judge the episodes."""

import contextlib
import logging
import math
import shutil
import time
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from simreal_ros.arm.joints import JOINTS
from simreal_ros.episodes.bags.writer import bag_folders, bag_number, mark_success, next_bag_folder
from simreal_ros.errors import InputError, SimrealError
from simreal_ros.policies.protocol import Observation
from simreal_ros.rig.episode import EpisodeOutcome
from simreal_ros.rig.protocol import Rig
from simreal_ros.rig.terminal import KeyTerminal
from simreal_ros.tasks.task import Task
from simreal_ros.teleop.controls import Controls, KeyboardControls

logger = logging.getLogger(__name__)

FIRST_SEED = 1_000_000
"""The default seed. It is far from a panel's, so that no policy is scored on its training starts."""
LEADER_TIMEOUT_S = 30.0
AT_START_RAD = 0.2
LOW_DISK_BYTES = 2**30

_EPISODE_HELP = "  space  start, stop   y n  success, failure   x  discard   r  redo   q  quit"
_RANGES = {
    "episodes": (1, math.inf),
    "duration": (0.1, 86_400),
    "reset_time": (0, 86_400),
    "fps": (5, 100),
    "seed": (0, 2**31),
}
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
class TeleopOptions:
    out: Path | None = None
    """The folder to record into. None drives the arm without recording."""
    episodes: int | None = None
    duration: float | None = None
    """The length in seconds of each episode or, without ``out``, of the session."""
    reset_time: float = 3.0
    """Seconds before an episode that starts by itself."""
    instruction: str = ""
    task: str | None = None
    seed: int = FIRST_SEED
    fps: float = 30.0
    use_cameras: bool = True

    def __post_init__(self) -> None:
        for name, (least, most) in _RANGES.items():
            if (value := getattr(self, name)) is not None and not least <= value <= most:
                bounds = f"{least} or more" if most == math.inf else f"from {least} to {most}"
                raise InputError(f"--{name.replace('_', '-')} should be {bounds}, not {value:g}.")
        if self.out is None and self.episodes:
            raise InputError("--episodes needs a folder to record into. Give --out DIR.")
        if (out := self.out) and ((out.exists() and not out.is_dir()) or (out / "meta/info.json").exists()):
            raise InputError(f"{out} is not a folder of recordings. Give --out a new one or teleop's own.")

    @property
    def unattended(self) -> bool:
        return self.duration is not None and (self.out is None or self.episodes is not None)


@dataclass
class TeleopSummary:
    backend: str
    kept: dict[Path, bool | None] = field(default_factory=dict)
    """Each new episode, and whether it was marked as a success."""
    discarded: int = 0
    error: SimrealError | None = None
    """The recording error, such as a full disk, that ended the session early."""


class _RecorderError(SimrealError):
    """Recording failed, but the arm has no fault and can move to rest."""


@contextlib.contextmanager
def _as_recorder_error() -> Iterator[None]:
    try:
        yield
    except SimrealError as error:
        raise _RecorderError(str(error)) from error


class TeleopSession:
    def __init__(
        self,
        rig: Rig,
        controls: Controls,
        terminal: KeyTerminal,
        options: TeleopOptions,
        task: Task | None = None,
    ) -> None:
        self._task = task
        self._arm_start = None if task is None else task.arm_start
        self._rig, self._controls, self._terminal, self._options = rig, controls, terminal, options
        self._summary = TeleopSummary(rig.hardware_type)
        self._last: Path | None = None
        """The episode that can still be marked or discarded."""
        self._recording = False
        self._start_at: float | None = None
        self._command: str | None = None
        self._to_confirm: str | None = None
        self._leader_lost = False
        self._shown_at = self._ready_at = time.monotonic()
        self._number = 0

    def run(self) -> TeleopSummary:
        """Run until the person quits or all episodes are done. Raises an arm fault that nobody can clear."""
        if self._terminal.attended:
            keys = _EPISODE_HELP if self._options.out else "  q  quit"
            logger.info("Keys (Ctrl-C freezes the arm):\n%s", f"{keys}\n{self._controls.help}".rstrip())
        if self._options.out is None:
            while self._drive(self._options.duration)[0] not in ("quit", "time"):
                pass
            return self._summary
        if earlier := len(bag_folders(self._options.out)):
            self._say(f"Resuming {self._options.out}. Episodes so far: {earlier}.")
        try:
            self._prepare(0.0 if self._options.unattended else None)
            while self._await_start() and self._record_episode():
                pass
        except _RecorderError as error:
            self._summary.error = error
        return self._summary

    def _prepare(self, start_in: float | None) -> None:
        assert self._options.out is not None
        self._number = bag_number(next_bag_folder(self._options.out))
        if self._task and self._task.has_scene:
            self._rig.place_object(self._options.seed + self._number)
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

    def _record_episode(self) -> bool:
        """Record one episode, and return whether the session goes on."""
        options = self._options
        try:
            self._go_to_start()
        except SimrealError as fault:
            return self._recover(str(fault))
        metadata = {"policy": "teleop", "instruction": options.instruction, "rate": options.fps}
        if self._task:
            metadata |= {"task": self._task.name, "seed": options.seed + self._number}
        with _as_recorder_error():
            self._last = self._rig.start_recording(metadata)
        self._recording, self._leader_lost = True, False
        command, outcome = self._drive(options.duration)
        if command in ("discard", "redo"):
            self._discard()
        else:
            self._keep({"success": True, "failure": False}.get(command), outcome)
        self._recording = False
        if command == "fault" and not self._recover(str(outcome.arm_fault)):
            return False
        if command == "quit" or len(self._summary.kept) >= (options.episodes or math.inf):
            return False
        self._prepare(options.reset_time if options.unattended or command == "redo" else None)
        return True

    def _go_to_start(self) -> None:
        """Return an arm that keys drive to the task's pose. A leader keeps its follower."""
        if self._arm_start is not None and isinstance(self._controls, KeyboardControls):
            self._terminal.show("MOVING to the start pose | Ctrl-C freezes the arm")
            self._rig.go_to_start(self._task)
            self._controls.forget_goal()

    def _keep(self, success: bool | None, outcome: EpisodeOutcome) -> None:
        fault = outcome.arm_fault and str(outcome.arm_fault)
        known = {"success": success, "arm_fault": fault, "leader_lost": self._leader_lost or None}
        with _as_recorder_error():
            folder = self._rig.stop_recording({key: v for key, v in known.items() if v is not None})
        self._summary.kept[folder] = success
        verdict = {True: ", a success", False: ", a failure", None: ""}[success]
        lost = " The leader was lost during it." if self._leader_lost else ""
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
        """Discard the last episode on the second key press, so that one stray key cannot lose it."""
        if self._last is None:
            self._say("There is no episode to discard.")
        elif self._to_confirm != command:
            self._to_confirm = command
            self._say(f"Press that key again to {command} {self._last.name}.")
        else:
            self._discard()
            self._prepare(self._options.reset_time if self._options.unattended or command == "redo" else None)

    def _discard(self) -> None:
        assert self._last is not None
        with _as_recorder_error():
            self._rig.discard_recording()
        self._summary.kept.pop(self._last, None)
        self._summary.discarded += 1
        self._say(f"Discarded {self._last.name}.")
        self._last = self._to_confirm = None

    def _drive(self, duration: float | None) -> tuple[str, EpisodeOutcome]:
        """Let the person drive until a command, a fault or the end of ``duration``. Returns which it was."""
        self._command = None
        outcome = self._rig.run_policy(self._controls, duration=duration, until=self._tick)
        if outcome.failure:
            raise SimrealError(f"Teleoperation failed, and the arm holds: {outcome.failure}.")
        if not outcome.arm_fault:
            return self._command or "time", outcome
        return "fault" if self._recording or self._recover(str(outcome.arm_fault)) else "quit", outcome

    def _tick(self, observation: Observation) -> bool:
        now = time.monotonic()
        self._leader_lost |= self._controls.lost
        if self._controls.ready or self._recording:
            self._ready_at = now
        elif self._options.unattended and now - self._ready_at > LEADER_TIMEOUT_S:
            raise SimrealError(f"The leader has been silent for {LEADER_TIMEOUT_S:g} s. Check its cable.")
        due = self._start_at is not None and now >= self._start_at
        if due and self._controls.ready and not self._recording:
            self._command, self._start_at = "start", None
        while self._command is None and (key := self._terminal.key()):
            command = _COMMANDS.get(key)
            if command != self._to_confirm:
                self._to_confirm = None
            if command == "quit" or (command and self._options.out):
                self._command = command
            else:
                self._controls.press(key)
        if now - self._shown_at > _STATUS_PERIOD_S:
            self._shown_at = now
            self._terminal.show(self._status(observation, now))
        return self._command is not None

    def _status(self, observation: Observation, now: float) -> str:
        options, parts = self._options, [self._rig.hardware_type, self._controls.status()]
        if options.out is None:
            return " | ".join(["DRIVING", *parts])
        if self._recording:
            state = f"REC episode {self._number}: {observation.time:.1f} s"
        elif self._start_at is not None:
            state = f"Episode {self._number} starts in {max(self._start_at - now, 0):.0f} s"
        else:
            state = f"READY for episode {self._number}"
        if self._arm_start is not None and not self._recording:
            off = np.abs(observation.position - self._arm_start)
            if off.max() > AT_START_RAD:
                parts.insert(0, f"{JOINTS[off.argmax()]} is {math.degrees(off.max()):.0f}° off its start")
        kept = len(self._summary.kept)
        parts.insert(0, f"kept {kept}/{options.episodes}" if options.episodes else f"kept {kept}")
        if options.out.is_dir() and (free := shutil.disk_usage(options.out).free) < LOW_DISK_BYTES:
            parts.insert(0, f"DISK: {free // 2**20} MB left")
        return " | ".join([state, *parts])

    def _recover(self, fault: str) -> bool:
        """Wait for the person to enable the arm after a stop, heat or a lost port. False if they quit."""
        if not self._terminal.attended or self._options.unattended:
            raise SimrealError(f"The arm no longer follows commands. {fault}")
        self._say(fault)
        self._start_at = None
        while _COMMANDS.get(key := self._terminal.key() or "") != "quit":
            if key == "e":
                try:
                    self._rig.enable()
                except SimrealError as error:
                    self._say(str(error))
                else:
                    self._controls.forget_goal()
                    return True
            elif not key:
                self._terminal.show("STOPPED | e enables the arm, which then follows again | q quits")
                time.sleep(_STATUS_PERIOD_S)
        return False

    def _say(self, text: str) -> None:
        self._terminal.show("")
        logger.info("%s", text)
