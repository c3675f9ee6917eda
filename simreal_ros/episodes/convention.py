"""What a source's numbers mean. Datasets state no unit, no calibration and no zero pose, so we infer them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from simreal_ros.arm import units as unit_maps
from simreal_ros.arm.calibration import DEFAULT_CALIBRATION, Calibration
from simreal_ros.arm.joints import GRIPPER, JOINTS, TICK_RAD, FloatArray
from simreal_ros.arm.units import LEROBOT_DEGREE_TICKS, Units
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
    old_zero: bool = False
    """Whether zero is the arm stretched out level, as in LeRobot before mid-2025."""

    def to_radians(self, values: FloatArray) -> FloatArray:
        radians = unit_maps.to_radians(values, self.units, self.calibration)
        return radians * _OLD_SIGN + _OLD_OFFSET if self.old_zero else radians

    def from_radians(self, radians: FloatArray) -> FloatArray:
        radians = (radians - _OLD_OFFSET) * _OLD_SIGN if self.old_zero else radians
        return unit_maps.from_radians(radians, self.units, self.calibration)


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
        return self._together([fit_step(sample, step) for sample in self.samples[_ARM]])

    def span(self, joint: int, *, either_phase: bool = False) -> LatticeFit:
        sample = self.samples[joint]
        usual = DEFAULT_CALIBRATION.range_max[joint] - DEFAULT_CALIBRATION.range_min[joint]
        shares = sample / 100 if joint == GRIPPER else sample / 200 + 0.5
        return fit_span(shares, usual, either_phase=either_phase)

    def _together(self, fits: list[LatticeFit]) -> list[LatticeFit] | None:
        tested = [fit for fit, sample in zip(fits, self.samples, strict=False) if len(sample) >= _FEW_VALUES]
        against = sum(fit.log_chance == 0 for fit in tested)
        agreed = 2 * against < max(len(tested), 1) and sum(fit.log_chance for fit in fits) < SIGNIFICANT
        # One joint alone may be on the lattice of degrees by chance: a span of 2,275 ticks gives the same.
        return fits if agreed and sum(fit.log_chance < 0 for fit in fits) > 1 else None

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


def infer_units(positions: JointSamples, commands: JointSamples, path: Path) -> tuple[Units, str]:
    """The unit, and how we know."""
    reach = max(positions.reach, commands.reach)
    if reach > 720:
        return "ticks", f"values reach {reach:.0f}"
    for name, evidence in (("positions", positions), ("commands", commands)):
        if units := evidence.lattice_units:
            return units, f"its {name} move in steps of one encoder tick in that unit"
    gripper = np.nan_to_num(np.abs([positions.extremes[:, GRIPPER], commands.extremes[:, GRIPPER]])).max()
    if max(reach, gripper) < _LARGEST_RAD:
        return "radians", f"no value is beyond ±{max(reach, gripper):.2f}"
    # LeRobot clamps the percentages that it reads, but a policy's commands may stray a little further.
    if positions.reach > 100.5 or commands.reach > 104:
        return "degrees", f"values reach {reach:.0f}, beyond -100..100"
    if reach == 100:
        return "percent", "values stop at exactly ±100"
    raise InputError(
        f"Cannot tell the unit of {path}: its arm joints stay within ±{reach:.0f} and are not on encoder "
        "ticks, so they could be degrees or LeRobot's -100..100. Say which, with --units degrees or "
        "--units percent."
    )


def check_units(
    units: Units, positions: JointSamples, commands: JointSamples, path: Path, notes: Notes
) -> None:
    """Refuse a unit in which the values are impossible, and doubt one that their lattice contradicts."""
    reach = max(positions.reach, commands.reach)
    low, high = {"radians": (0, 7), "degrees": (0, 400), "percent": (0, 150), "ticks": (400, 5000)}[units]
    if not low <= reach <= high:
        raise InputError(
            f"{path} cannot be in {units}: its arm joints reach {reach:.4g}. Check --units, and that this is "
            "an SO-101's data."
        )
    seen = positions.lattice_units or commands.lattice_units or ("radians" if 0 < reach < np.pi else None)
    if seen not in (None, units):
        notes.warn(f"{path} is read as {units}, but its values look like {seen}. Check --units.")


def has_old_zero(
    convention: Convention, positions: JointSamples, commands: JointSamples, arm: str, path: Path
) -> bool:
    """Decided by which zero keeps the arm within its reach, and then by the old name of the arm."""
    if convention.units not in ("degrees", "radians"):
        return False
    values = np.concatenate([positions.extremes, commands.extremes])
    new = convention.to_radians(values[np.isfinite(values).all(axis=1)])
    fits_new, fits_old = (
        bool(np.all(np.abs(angles[:, _LIFT_AND_ELBOW]) < _REACH_RAD))
        for angles in (new, new * _OLD_SIGN + _OLD_OFFSET)
    )
    if fits_new or fits_old:
        return fits_old and (not fits_new or (arm == "main" and convention.units == "degrees"))
    lift, elbow = (
        f"{JOINTS[joint]} from {np.degrees(new[:, joint].min()):.0f}° to "
        f"{np.degrees(new[:, joint].max()):.0f}°"
        for joint in _LIFT_AND_ELBOW
    )
    measured = convention.to_radians(positions.extremes)[:, _LIFT_AND_ELBOW]
    if np.all(np.abs(measured) < _REACH_RAD):
        return False  # Only commands overshoot, which the arm's stops deal with.
    raise InputError(
        f"{path} has {lift} and {elbow}, which an SO-101 cannot reach from today's zero pose, nor from the "
        "one that LeRobot used before mid-2025. Check --units, or convert it to angles from the middle of "
        "each joint's range."
    )


def mismatched_joints(convention: Convention, positions: JointSamples) -> dict[str, str]:
    """For each joint whose positions cannot have come from this calibration, why not."""
    calibration, found = convention.calibration, {}
    spans = (calibration.range_max - calibration.range_min).astype(int)
    ends = np.sort(calibration.to_radians([calibration.range_min, calibration.range_max]), axis=0)
    low, high = np.sort(convention.to_radians(positions.extremes), axis=0)
    for joint, beyond in enumerate(np.maximum(ends[0] - low, high - ends[1])):
        if beyond > _RANGE_MARGIN_RAD:
            found[joint] = f"goes {np.degrees(beyond):.0f}° beyond its range"
    for joint, half in _half_ticks(convention.units, positions).items():
        if half != spans[joint] % 2:
            found[joint] = "has its zero on another tick"
    for joint, span in _spans(convention.units, positions).items():
        if span != spans[joint]:
            found[joint] = f"spans {span} ticks, not {spans[joint]}"
    return {JOINTS[joint]: found[joint] for joint in sorted(found)}


def _half_ticks(units: Units, positions: JointSamples) -> dict[int, bool]:
    fits = positions.on_step(1 / LEROBOT_DEGREE_TICKS) if units == "degrees" else None
    return {joint: fit.half for joint, fit in enumerate(fits or []) if fit.log_chance < 0}


def _scaled_joints(units: Units) -> Sequence[int]:
    """Those that this unit gives as a share of their span."""
    return {"percent": range(len(JOINTS)), "degrees": [GRIPPER]}.get(units, [])


def _spans(units: Units, evidence: JointSamples, *, either_phase: bool = False) -> dict[int, int]:
    fits = {joint: evidence.span(joint, either_phase=either_phase) for joint in _scaled_joints(units)}
    return {joint: fit.span for joint, fit in fits.items() if fit.log_chance < SIGNIFICANT}


def recover_calibration(
    convention: Convention,
    positions: JointSamples,
    commands: JointSamples,
    *,
    trusted: bool,
    path: Path,
    notes: Notes,
) -> Calibration:
    """``convention.calibration``, made to agree with the data. If ``trusted``, it is likely this arm's."""
    units, start = convention.units, convention.calibration
    spans = (start.range_max - start.range_min).astype(int)
    recovered = _spans(units, positions)
    if units == "percent" and not trusted and len(recovered) < len(JOINTS):
        # Commands sit on the leader's ticks. Its arm joints span nearly the same, but its trigger does not.
        led = _spans(units, commands, either_phase=True)
        recovered = {joint: span for joint, span in led.items() if joint != GRIPPER} | recovered
    if recovered:
        listed = ", ".join(f"{JOINTS[joint]} {span}" for joint, span in sorted(recovered.items()))
        notes.say(f"{path}: spans in ticks, recovered from the quantisation: {listed}.")
        spans[list(recovered)] = list(recovered.values())
    if not trusted and (usual := [JOINTS[j] for j in _scaled_joints(units) if j not in recovered]):
        text = (
            f"{path}: the usual span is assumed for {', '.join(usual)}, so angles may be a few percent off."
        )
        (notes.warn if units == "percent" else notes.say)(f"{text} Give --calibration to be exact.")
    if units == "ticks" and not trusted:
        notes.warn(
            f"{path} is in ticks and has no calibration, so each joint's zero is assumed to be tick 2048, "
            f"and the gripper closed at {start.range_min[GRIPPER]:.0f}. Give --calibration to be exact."
        )
    if units != "percent":
        _cover(spans, convention, positions)
    return _with_spans(start, spans)


def _cover(spans: np.ndarray, convention: Convention, positions: JointSamples) -> None:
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
