"""Fit a twin to recordings of one arm.

A first fit leaves a fifth of the data out, and its error there is reported. The twin is then fitted on
everything.

Example:
  simreal sysid recordings/capture --out twin.yaml
  simreal sysid my-lerobot-dataset --arm right --episodes 0-39 --out twin.yaml
"""

import argparse
import logging
import math
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

from simreal_ros.arm.joints import JOINTS
from simreal_ros.cli._output import add_json_argument, emit, format_table
from simreal_ros.cli._source import SOURCE_HELP, add_source_arguments, read_source
from simreal_ros.cli._twin import check_output

if TYPE_CHECKING:
    from simreal_ros.twin.file import Twin

logger = logging.getLogger(__name__)

_RATIO = "damping/kp"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("sources", nargs="+", metavar="SOURCE", help=SOURCE_HELP)
    parser.add_argument("--out", type=Path, required=True, metavar="TWIN.yaml", help="the twin file to write")
    parser.add_argument(
        "--method",
        choices=("bayes", "anneal"),
        default="bayes",
        help="anneal is SIMPLER's method: slower, and of kp and damping alone (default: bayes)",
    )
    add_source_arguments(parser)
    add_json_argument(parser)


def run(args: argparse.Namespace) -> None:
    from simreal_ros.sysid.fit import fit_twin
    from simreal_ros.sysid.screening import below_table
    from simreal_ros.twin.file import save_twin

    check_output(args.out, *args.sources, args.calibration)
    sources = [read_source(path, args) for path in args.sources]
    twin = fit_twin(*sources, method=args.method, name=args.out.stem, progress=True)
    save_twin(args.out, twin)
    for note in filter(None, map(below_table, sources)):
        logger.info("%s", note)
    emit(args, _result(twin, args.out), _text(twin, args.out))


def _ratios(twin: "Twin") -> dict[str, tuple[float, float]]:
    """Damping over kp, with its deviation: what every joint that moved determines, loaded or not."""
    from simreal_ros.twin.parameters import PARAMETERS

    ratios = {}
    for name in twin.covariance_root:
        seconds = twin.joints[name].damping / twin.joints[name].kp
        ratios[name] = (seconds, seconds * math.hypot(*twin.root(name)[PARAMETERS.index("damping")]))
    return ratios


def _result(twin: "Twin", out: Path) -> dict[str, Any]:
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
        **twin.model_dump(
            include={
                "method",
                "unidentified",
                "payload",
                "payload_uncertainty",
                "joints",
                "uncertainty",
                "stops",
            }
        ),
    }


def _figure(value: float, deviation: float | None) -> str:
    if not deviation:
        return f"{value:.3g}"
    digits = max(0, -math.floor(math.log10(deviation / 2)))
    return f"{value:.{digits}f}±{deviation:.{digits}f}"


def _text(twin: "Twin", out: Path) -> str:
    from simreal_ros.twin.parameters import PARAMETERS, UNITS

    rows = [
        [f"{name} {UNITS[name]}"]
        + [
            _figure(value, twin.uncertainty.get(j, {}).get(name))
            for j, value in zip(JOINTS, row, strict=True)
        ]
        for name, row in zip(PARAMETERS, twin.table(), strict=True)
    ]
    if ratios := _ratios(twin):
        rows.append([f"{_RATIO} s", *(_figure(*ratios[name]) for name in JOINTS)])
    if held := twin.held_out:
        errors = (f"{math.degrees(held.joints[j]):.2f}" if j in held.joints else "-" for j in JOINTS)
        rows.append(["held-out error °", *errors])
    lines = [format_table(["", *JOINTS], rows), ""]
    if ratios:
        payload = _figure(twin.payload, twin.payload_uncertainty)
        lines += [
            f"Payload on the gripper: {payload} kg. ± is one standard deviation.",
            f"A joint that lifts no weight fixes only ratios, such as {_RATIO}, and leaves kp uncertain.",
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
    lines.append(f"Wrote {out}, fitted on all {seconds:.0f} s{' of an emulated arm' * twin.emulated}.")
    given = shlex.quote(str(out))
    lines += [
        f"To plot it against other recordings: simreal fidelity SOURCE --twin {given} --report F.html",
        f"To rank policies in it: simreal panel --task pick_place --policy P --twin {given} --out DIR",
    ]
    return "\n".join(lines)
