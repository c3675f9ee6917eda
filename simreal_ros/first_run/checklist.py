"""The steps of a first run, each only after the last has passed, and each motion only after a yes."""

import contextlib
import dataclasses
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from simreal_ros.arm.profile import load_profile
from simreal_ros.episodes.source import load_source
from simreal_ros.errors import InputError, SimrealError
from simreal_ros.first_run.report import NAME, FirstRunReport, Outcome
from simreal_ros.first_run.stop_check import SWING_DEG, check_stop
from simreal_ros.report.fit import as_json
from simreal_ros.rig.protocol import Rig
from simreal_ros.servo.diagnosis import diagnose
from simreal_ros.servo.guided_calibration import guided_calibration
from simreal_ros.servo.identity import KnownArm, named_arm
from simreal_ros.servo.prompts import Prompter, how_to_release
from simreal_ros.sysid.capture import capture
from simreal_ros.sysid.fit import fit_twin
from simreal_ros.sysid.plausibility import doubts
from simreal_ros.twin.file import save_twin

STEPS = {
    "doctor": "The bus and the servos. Nothing moves.",
    "poses": "The table's height and the rest pose. You move the limp arm by hand.",
    "small motion": "Each joint, out and back.",
    "stop": "Stopping a moving arm.",
    "capture": "Motions to fit a twin on.",
    "fit": "The twin. Nothing moves.",
}
TWIN = "twin.yaml"

OpenRig = Callable[[KnownArm, Path], contextlib.AbstractContextManager[Rig]]
"""Enables the arm, records into the folder, and rests the arm if the block runs to its end."""


class _DeclinedError(SimrealError):
    """The person said no."""


class Checklist:
    def __init__(
        self, port: str, arm: KnownArm | None, folder: Path, *, prompter: Prompter, open_rig: OpenRig
    ) -> None:
        if (folder / TWIN).exists():
            raise InputError(f"{folder} has a {TWIN} already. Name another folder with --out.")
        self._port, self._given, self._folder = port, arm, folder
        self._prompter, self._open_rig = prompter, open_rig
        folder.mkdir(parents=True, exist_ok=True)
        if (folder / NAME).exists():
            os.replace(folder / NAME, folder / f"{NAME}.previous")
        backend = "emulated" if os.path.realpath(port).startswith("/dev/pts/") else "real"
        self.report = FirstRunReport(folder, list(STEPS), backend=backend, private=[Path(port)])
        if arm:
            self.report.hide(arm.path)

    def run(self, duration: float) -> None:
        """Go as far as the steps pass. The report says how far that was. ``duration`` is the capture's."""
        with contextlib.suppress(SimrealError):
            with self._step("doctor"):
                arm = self._examine()
            with self._step("poses"):
                self._record_poses(arm)
            with self._step("small motion"):
                self._exercise(arm)
            bag = self._stop_and_capture(arm, duration)
            with self._step("fit"):
                self._fit(bag)

    @contextlib.contextmanager
    def _step(self, name: str) -> Iterator[None]:
        self._current = name
        self._prompter.say(f"\nStep {list(STEPS).index(name) + 1} of {len(STEPS)}, {name}. {STEPS[name]}")
        self._note(outcome=Outcome.INTERRUPTED)  # until it is known to be otherwise
        try:
            yield
        except SimrealError as error:
            outcome = Outcome.DECLINED if isinstance(error, _DeclinedError) else Outcome.FAILED
            self._note(outcome=outcome, problem=str(error))
            raise
        self._note(outcome=Outcome.PASSED)

    def _note(self, **facts: Any) -> None:
        self.report.note(self._current, **facts)

    def _agrees(self, question: str) -> bool:
        unanswered = "The input ended. Run this in a terminal, beside the arm."
        return self._prompter.ask(f"{question} [y/N]", unanswered=unanswered) in ("y", "yes")

    def _ask_to_move(self, motion: str) -> None:
        if not self._agrees(f"{motion} Clear the space around it. Ctrl-C freezes it. Go on?"):
            raise _DeclinedError("You chose not to go on.")

    def _diagnose(self, arm: KnownArm | None, *, exercise: bool) -> tuple[dict[str, Any], list[str]]:
        """The arm's part of doctor's report, and its warnings. An error is raised."""
        result = diagnose(self._port, arm, self._prompter, exercise=exercise, confirmed=True)
        (found,) = result["arms"]
        if found["calibration"]:
            self.report.hide(found["calibration"])
        kept = ("exercise", "findings") if exercise else found.keys() - {"exercise"}
        self._note(**{key: value for key, value in found.items() if key in kept})
        said = {
            severity: [
                "{problem} {remedy}".format(**f) for f in found["findings"] if f["severity"] == severity
            ]
            for severity in ("error", "warning")
        }
        if said["error"]:
            raise SimrealError(" ".join(said["error"]))
        return found, said["warning"]

    def _examine(self) -> KnownArm:
        found, warnings = self._diagnose(self._given, exercise=False)
        if found["calibration"] is None:
            raise SimrealError(
                "No calibration matches these servos. Name yours with --calibration, or make one with "
                f"`simreal calibrate --port {self._port} --id my_follower`."
            )
        if found["role"] == "leader":
            raise SimrealError("This is a leader, which is never driven. Give the follower's --port.")
        if warnings and not self._agrees("\n".join([*warnings, "Go on all the same?"])):
            raise _DeclinedError(" ".join(warnings))
        return self._given or named_arm(str(found["calibration"]))

    def _record_poses(self, arm: KnownArm) -> None:
        def recorded() -> bool:
            return (profile := load_profile(arm.path)).floor is not None and profile.rest is not None

        if not recorded() or self._agrees(
            "Both are recorded. If the arm has been moved, measure them again?"
        ):
            with guided_calibration(self._port, arm, self._prompter) as steps:
                steps.record_poses(arm, leader=False)
        self._note(calibration=arm.calibration.to_dict(), profile=load_profile(arm.path).model_dump())
        if not recorded():
            raise SimrealError("The arm moves only once both the table and the rest pose are recorded.")

    def _exercise(self, arm: KnownArm) -> None:
        self._ask_to_move("Lay the arm at rest and let go. Each joint will move by 14° and back.")
        self._diagnose(arm, exercise=True)

    def _stop_and_capture(self, arm: KnownArm, duration: float) -> Path:
        with contextlib.ExitStack() as graph:
            with self._step("stop"):
                self._ask_to_move(f"The arm will go slowly home, and swing {SWING_DEG:g}° to each side.")
                rig = graph.enter_context(self._open_rig(arm, self._folder / "capture"))
                self._check_stop(rig)
            with self._step("capture"):
                motion = (
                    f"The arm will move quickly through its reach for about {duration:g} s, and then rest."
                )
                self._ask_to_move(motion)
                rig.enable()
                bag = capture(rig, duration=duration, progress=True)
                graph.close()
        return bag

    def _check_stop(self, rig: Rig) -> None:
        rig.home()
        stop = check_stop(rig, self._prompter)
        self._note(**dataclasses.asdict(stop))
        if not stop.froze:
            raise SimrealError(f"The arm went {stop.travel_deg:.0f}° further after the stop. Do not use it.")
        if not self._agrees(
            f"It went {stop.travel_deg:.1f}° further. Does it stand still, and hold itself up?"
        ):
            raise SimrealError(f"You saw the arm move or sink after the stop. {how_to_release(self._port)}")

    def _fit(self, bag: Path) -> None:
        source, path = load_source(bag), self._folder / TWIN
        save_twin(path, twin := fit_twin(source, name="twin", progress=True))
        self._note(**as_json(twin, path), warnings=doubts(twin, [source]))
