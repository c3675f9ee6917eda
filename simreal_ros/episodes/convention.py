"""A source's unit, calibration and zero pose. Datasets state none of them, so they are inferred."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np

from simreal_ros.arm import units as unit_maps
from simreal_ros.arm.calibration import DEFAULT_CALIBRATION, Calibration
from simreal_ros.arm.joints import GRIPPER, JOINTS, TICK_RAD, FloatArray
from simreal_ros.arm.units import LEROBOT_DEGREE_TICKS, Units, Zero
from simreal_ros.episodes.lattice import SIGNIFICANT, LatticeFit, fit_span, fit_step, informative
from simreal_ros.episodes.raw import Notes
from simreal_ros.errors import InputError

_ARM = slice(0, GRIPPER)
_LIFT_AND_ELBOW = [JOINTS.index("shoulder_lift"), JOINTS.index("elbow_flex")]
# LeRobot's own migration: shoulder_lift becomes 90° less the old angle, and elbow_flex the old less 90°.
_OLD_SIGN = np.array([1.0, -1, 1, 1, 1, 1])
_OLD_OFFSET = unit_maps.to_radians([0, 90, -90, 0, 0, 0], "degrees") * [0, 1, 1, 0, 0, 0]
_REACH_RAD = np.radians(120)
"""Further than shoulder_lift or elbow_flex can turn from the middle of its range."""
_RANGE_MARGIN_RAD = np.radians(5)
_FEW_VALUES = 8
_LARGEST_RAD = 3.6
"""Half a turn and a command's overshoot. A step of 5 is far likelier degrees than radians."""
_STEPS: tuple[tuple[Units, float], ...] = (
    ("degrees", 1 / LEROBOT_DEGREE_TICKS),
    ("degrees", 360 / 4096),
    ("radians", TICK_RAD),
    ("radians", 2 * np.pi / 4095),
)


@dataclass(frozen=True)
class Convention:
    units: Units
    calibration: Calibration = DEFAULT_CALIBRATION
    zero: Zero = "middle"
    old_zero: bool = False
    """Whether zero is the arm stretched out level, as in LeRobot before mid-2025."""

    def to_radians(self, values: FloatArray) -> FloatArray:
        radians = unit_maps.to_radians(values, self.units, self.calibration, self.zero)
        return radians * _OLD_SIGN + _OLD_OFFSET if self.old_zero else radians

    def from_radians(self, radians: FloatArray) -> FloatArray:
        radians = (radians - _OLD_OFFSET) * _OLD_SIGN if self.old_zero else radians
        return unit_maps.from_radians(radians, self.units, self.calibration, self.zero)

    def within_reach(self, values: FloatArray) -> bool:
        """Whether an SO-101's shoulder_lift and elbow_flex can take all these values."""
        return bool(np.all(np.abs(self.to_radians(values)[:, _LIFT_AND_ELBOW]) < _REACH_RAD))


class JointSamples:
    """The positions of a source, or its commands: shape (N, 6), with NaN where there is none."""

    def __init__(self, values: FloatArray) -> None:
        values = values[np.isfinite(values).all(axis=1)]
        sizes = np.abs(values[:, _ARM]).max(axis=1)
        # A few frames ten times larger than all others are glitches, and would pass for another unit.
        self.values = (
            values[sizes <= 10 * np.quantile(sizes, 0.98, method="lower")] if len(sizes) > 20 else values
        )
        self.samples = informative(self.values)

    @cached_property
    def extremes(self) -> FloatArray:
        """Shape (2, 6): the lowest and highest, but for the odd glitch. NaN where there are no values."""
        if not len(self.values):
            return np.full((2, len(JOINTS)), np.nan)
        return np.quantile(self.values, [0.002, 0.998], axis=0, method="nearest")

    @property
    def reach(self) -> float:
        return float(np.nan_to_num(np.abs(self.extremes[:, _ARM]).max()))

    def on_step(self, step: float) -> list[LatticeFit] | None:
        """The five arm joints' fits, if together they sit on this lattice."""
        fits = [fit_step(sample, step) for sample in self.samples[_ARM]]
        tested = [fit for fit, sample in zip(fits, self.samples, strict=False) if len(sample) >= _FEW_VALUES]
        against = sum(fit.log_chance == 0 for fit in tested)
        agreed = 2 * against < max(len(tested), 1) and sum(fit.log_chance for fit in fits) < SIGNIFICANT
        # One joint alone may be on the lattice of degrees by chance: a span of 2,275 ticks gives the same.
        return fits if agreed and sum(fit.log_chance < 0 for fit in fits) > 1 else None

    def span(self, joint: int, *, either_phase: bool = False) -> LatticeFit:
        sample = self.samples[joint]
        usual = DEFAULT_CALIBRATION.range_max[joint] - DEFAULT_CALIBRATION.range_min[joint]
        shares = sample / 100 if joint == GRIPPER else sample / 200 + 0.5
        return fit_span(shares, usual, either_phase=either_phase)

    @cached_property
    def lattice_units(self) -> Units | None:
        for units, step in _STEPS:
            if self.on_step(step) and (units == "degrees" or self.reach < 2 * np.pi):
                return units
        if not 2 * np.pi < self.reach < 125:
            return None
        fits = [self.span(joint, either_phase=True) for joint in range(GRIPPER)]
        spans = [fit.span for fit in fits if fit.log_chance < SIGNIFICANT]
        if len(spans) == 1 and abs(spans[0] - 200 * LEROBOT_DEGREE_TICKS) < 2:
            return "degrees"
        # Joints of one arm never all share a span, but numbers rounded to one grid do.
        return "percent" if spans and (len(set(spans)) > 1 or len(spans) == 1) else None


class ConventionInference:
    """Works out a source's ``Convention`` from its values, and notes each conclusion."""

    def __init__(self, positions: JointSamples, commands: JointSamples, path: Path, notes: Notes) -> None:
        self.positions, self.commands, self._path, self._notes = positions, commands, path, notes

    @property
    def _reach(self) -> float:
        return max(self.positions.reach, self.commands.reach)

    def units(self) -> Units:
        units, reason = self._units_and_reason()
        meaning = {"percent": " (-100..100, gripper 0..100)", "degrees": " (gripper 0..100)"}.get(units, "")
        self._notes.say(f"{self._path} is in {units}{meaning}: {reason}.")
        return units

    def _units_and_reason(self) -> tuple[Units, str]:
        positions, commands, reach = self.positions, self.commands, self._reach
        if reach > 720:
            return "ticks", f"values reach {reach:.0f}"
        for name, samples in (("positions", positions), ("commands", commands)):
            if units := samples.lattice_units:
                return units, f"its {name} move in steps of one encoder tick in that unit"
        largest = np.nan_to_num(np.abs([positions.extremes, commands.extremes])).max()
        if largest < _LARGEST_RAD:
            return "radians", f"no value is beyond ±{largest:.2f}"
        # LeRobot clamps the percentages that it reads, but a policy's commands may stray a little further.
        if positions.reach > 100.5 or commands.reach > 104:
            return "degrees", f"values reach {reach:.0f}, beyond -100..100"
        if reach == 100:
            return "percent", "values stop at exactly ±100"
        raise InputError(
            f"Cannot tell the unit of {self._path}: its arm joints stay within ±{reach:.0f} and are not on "
            "encoder ticks, so they could be degrees or LeRobot's -100..100. Say which, with --units degrees "
            "or --units percent."
        )

    def check_units(self, units: Units) -> None:
        """Refuse a unit in which the values are impossible, and warn of one that their steps contradict."""
        path, reach = self._path, self._reach
        low, high = {"radians": (0, 7), "degrees": (0, 400), "percent": (0, 150), "ticks": (400, 5000)}[units]
        if not low <= reach <= high:
            raise InputError(
                f"{path} cannot be in {units}: its arm joints reach {reach:.4g}. Check --units, and that "
                "this is an SO-101's data."
            )
        by_size = "radians" if 0 < reach < np.pi else units
        if (seen := self.positions.lattice_units or self.commands.lattice_units or by_size) != units:
            self._notes.warn(f"{path} is read as {units}, but its values look like {seen}. Check --units.")

    def with_zero(self, convention: Convention, arm: str) -> Convention:
        """Choose the zero pose that keeps the arm within its reach. If both do, the arm's name decides."""
        if convention.units not in ("degrees", "radians") or convention.zero != "middle":
            return convention
        values = np.concatenate([self.positions.extremes, self.commands.extremes])
        values, old = values[np.isfinite(values).all(axis=1)], replace(convention, old_zero=True)
        old_name = arm == "main" and convention.units == "degrees"
        if old.within_reach(values) and (old_name or not convention.within_reach(values)):
            self._notes.warn(
                f"{self._path} has the zero pose that LeRobot used before mid-2025. shoulder_lift and "
                "elbow_flex are converted as LeRobot advises; any joint may still be some degrees off, and "
                "wrist_roll more."
            )
            return old
        # Commands alone may overshoot: the arm's stops deal with that.
        if convention.within_reach(values) or convention.within_reach(self.positions.extremes):
            return convention
        degrees = np.degrees(convention.to_radians(values)).T
        ranges = (
            f"{JOINTS[j]} from {degrees[j].min():.0f}° to {degrees[j].max():.0f}°" for j in _LIFT_AND_ELBOW
        )
        raise InputError(
            f"{self._path} has {' and '.join(ranges)}, which an SO-101 cannot reach from today's zero pose, "
            "nor from the one that LeRobot used before mid-2025. Check --units, or convert it to angles from "
            "the middle of each joint's range."
        )

    def accepts_calibration(self, convention: Convention) -> bool:
        """Whether to use ``convention.calibration``, which the user gave."""
        mismatch = f"The calibration does not match {self._path}"
        if convention.old_zero:
            self._notes.warn(f"{mismatch}, which is older than that format. It is not used.")
            return False
        if not (reasons := _mismatches(convention, self.positions)):
            return True
        needed = convention.units == "ticks" or convention.zero == "2048"
        outcome = "It is used all the same" if needed else "It is set aside, and the source speaks for itself"
        self._notes.warn(f"{mismatch}: {'; '.join(reasons)}. Is it another arm's? {outcome}.")
        return needed

    def recover_calibration(self, convention: Convention, *, trusted: bool) -> Calibration:
        """``convention.calibration``, adjusted to the data. ``trusted`` says that it is likely this arm's."""
        units, start, path, notes = convention.units, convention.calibration, self._path, self._notes
        spans = (start.range_max - start.range_min).astype(int)
        recovered = _spans(units, self.positions)
        if units == "percent" and not trusted and len(recovered) < len(JOINTS):
            # Commands sit on the leader's ticks. Its spans are nearly the same, except the trigger's.
            led = _spans(units, self.commands, either_phase=True)
            recovered = {joint: span for joint, span in led.items() if joint != GRIPPER} | recovered
        if recovered:
            listed = ", ".join(f"{JOINTS[joint]} {span}" for joint, span in sorted(recovered.items()))
            notes.say(f"{path}: spans in ticks, recovered from the quantisation: {listed}.")
            spans[list(recovered)] = list(recovered.values())
        if not trusted and (usual := [JOINTS[j] for j in _scaled_joints(units) if j not in recovered]):
            (notes.warn if units == "percent" else notes.say)(
                f"{path}: the usual span is assumed for {', '.join(usual)}, so angles may be a few percent "
                "off. Give --calibration to be exact."
            )
        if units == "ticks" and not trusted:
            notes.warn(
                f"{path} is in ticks and has no calibration, so each joint's zero is assumed to be tick "
                f"2048, and the gripper closed at {start.range_min[GRIPPER]:.0f}. Give --calibration to be "
                "exact."
            )
        if units != "percent":
            _widen_spans(spans, convention, self.positions)
        return _with_spans(start, spans)


def _mismatches(convention: Convention, positions: JointSamples) -> list[str]:
    """For each joint whose positions cannot have come from this calibration, why not."""
    calibration, found = convention.calibration, {}
    spans = (calibration.range_max - calibration.range_min).astype(int)
    ends = np.sort(calibration.to_radians([calibration.range_min, calibration.range_max]), axis=0)
    low, high = np.sort(convention.to_radians(positions.extremes), axis=0)
    for joint, beyond in enumerate(np.maximum(ends[0] - low, high - ends[1])):
        if beyond > _RANGE_MARGIN_RAD:
            found[joint] = f"goes {np.degrees(beyond):.0f}° beyond its range"
    for joint, half in _half_ticks(convention.units, positions).items():
        if half != spans[joint] % 2 and convention.zero == "middle":
            found[joint] = "has its zero on another tick"
    for joint, span in _spans(convention.units, positions).items():
        if span != spans[joint]:
            found[joint] = f"spans {span} ticks, not {spans[joint]}"
    return [f"{JOINTS[joint]} {found[joint]}" for joint in sorted(found)]


def _half_ticks(units: Units, positions: JointSamples) -> dict[int, bool]:
    fits = positions.on_step(1 / LEROBOT_DEGREE_TICKS) if units == "degrees" else None
    return {joint: fit.half for joint, fit in enumerate(fits or []) if fit.log_chance < 0}


def _scaled_joints(units: Units) -> Sequence[int]:
    """The joints that this unit gives as a share of their span."""
    return {"percent": range(len(JOINTS)), "degrees": [GRIPPER]}.get(units, [])


def _spans(units: Units, samples: JointSamples, *, either_phase: bool = False) -> dict[int, int]:
    fits = {joint: samples.span(joint, either_phase=either_phase) for joint in _scaled_joints(units)}
    return {joint: fit.span for joint, fit in fits.items() if fit.log_chance < SIGNIFICANT}


def _widen_spans(spans: np.ndarray, convention: Convention, positions: JointSamples) -> None:
    """Widen the arm's ranges to hold every position, and put their middles on the data's ticks."""
    needed = np.nan_to_num(2 * np.abs(convention.to_radians(positions.extremes)).max(axis=0) / TICK_RAD)
    halves = _half_ticks(convention.units, positions)
    for joint in range(GRIPPER):
        spans[joint] += 2 * max(0, int(np.ceil((needed[joint] - spans[joint]) / 2 - 1e-3)))
        spans[joint] += halves.get(joint, spans[joint] % 2) != spans[joint] % 2
        spans[joint] -= 2 * max(0, (spans[joint] - 4094) // 2)


def _with_spans(calibration: Calibration, spans: np.ndarray) -> Calibration:
    joints = []
    for number, (joint, span) in enumerate(zip(calibration.joints, spans.tolist(), strict=True)):
        low = joint.range_min if number == GRIPPER else (joint.range_min + joint.range_max - span) // 2
        low = min(max(low, 0), 4095 - span)
        joints.append(joint.model_copy(update={"range_min": low, "range_max": low + span}))
    return Calibration(tuple(joints))
