"""A fitted twin's parameters and held-out error, as text and JSON."""

import math
import shlex
from pathlib import Path
from typing import Any

from simreal_ros.arm.joints import JOINTS
from simreal_ros.report import Block, TextTable
from simreal_ros.report.geometry import geometry_json, geometry_text
from simreal_ros.twin.file import Twin
from simreal_ros.twin.parameters import PARAMETERS, UNITS

_JSON_FIELDS = {"method", "unidentified", "payload", "payload_uncertainty", "joints", "uncertainty", "stops"}


def _ratios(twin: Twin) -> dict[str, tuple[float, float]]:
    """Each joint's damping/kp and its standard deviation. The ratio is identifiable without a load."""
    ratios = {}
    for name in twin.covariance_root:
        seconds = twin.joints[name].damping / twin.joints[name].kp
        ratios[name] = (seconds, seconds * math.hypot(*twin.root(name)[PARAMETERS.index("damping")]))
    return ratios


def as_json(twin: Twin, out: Path) -> dict[str, Any]:
    held = twin.held_out
    return {
        "out": out,
        "digest": twin.digest,
        "emulated": twin.emulated,
        "held_out": held
        and {
            "data": held.data,
            "mae_deg": math.degrees(held.error),
            "joints_mae_deg": {name: math.degrees(error) for name, error in held.joints.items()},
            "translation_mm": held.gripper_frame * 1000,
            "baselines_mae_deg": {name: math.degrees(error) for name, error in held.baselines.items()},
        },
        "damping_over_kp": {name: {"value": v, "uncertainty": u} for name, (v, u) in _ratios(twin).items()},
        "geometry": geometry_json(twin),
        **twin.model_dump(include=_JSON_FIELDS),
    }


def _with_deviation(value: float, deviation: float | None) -> str:
    if not deviation:
        return f"{value:.3g}"
    digits = max(0, -math.floor(math.log10(deviation / 2)))
    return f"{value:.{digits}f}±{deviation:.{digits}f}"


def calibration_flag(calibration: str | None) -> str:
    """For a suggested command. A twin holds its arm's calibration, but not the profile that goes with it."""
    return f" --calibration {shlex.quote(calibration)}" if calibration else ""


def as_text(twin: Twin, out: Path, calibration: str | None) -> list[Block]:
    rows = []
    for name, values in zip(PARAMETERS, twin.table(), strict=True):
        deviations = (twin.uncertainty.get(joint, {}).get(name) for joint in JOINTS)
        rows.append([f"{name} {UNITS[name]}", *map(_with_deviation, values, deviations)])
    if ratios := _ratios(twin):
        rows.append(["damping/kp s", *(_with_deviation(*ratios[name]) for name in JOINTS)])
    if held := twin.held_out:
        errors = (f"{math.degrees(held.joints[j]):.2f}" if j in held.joints else "-" for j in JOINTS)
        rows.append(["held-out error °", *errors])
    lines = []
    if ratios:
        payload = _with_deviation(twin.payload, twin.payload_uncertainty)
        lines += [
            f"Payload on the gripper: {payload} kg. ± is one standard deviation.",
            "A joint that lifts no weight fixes only ratios, such as damping/kp, and leaves kp uncertain.",
        ]
    lines += [f"{name} {reason}." for name, reason in twin.unidentified.items()]
    if held:
        lines.append(
            f"Held-out error: {math.degrees(held.error):.3f}° over the arm joints and "
            f"{held.gripper_frame * 1000:.1f} mm at the gripper, on {held.data}.\n"
            f"There the default twin scores {math.degrees(held.baselines['default']):.3f}°, and the stock "
            f"model, with the makers' parameters, {math.degrees(held.baselines['stock']):.2f}°."
        )
    seconds = sum(source.seconds for source in twin.fitted_on)
    origin = " of an emulated arm" if twin.emulated else ""
    given, arm = shlex.quote(str(out)), calibration_flag(calibration)
    closing = [
        f"Wrote {out}, fitted on all {seconds:.0f} s{origin}.",
        f"To plot it against other recordings: simreal fidelity SOURCE --twin {given} --report F.html",
        f"To rank policies in it: simreal panel --task pick_place --policy P --twin {given}{arm} --out DIR",
    ]
    return [TextTable(["", *JOINTS], rows), "\n".join(lines), *geometry_text(twin), "\n".join(closing)]
