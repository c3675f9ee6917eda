"""A twin's geometry, and which parts of it the recordings determined, as text and JSON."""

import math
from typing import Any

from simreal_ros.arm.geometry import DEFAULT_GEOMETRY, Geometry
from simreal_ros.arm.joints import ARM_JOINTS
from simreal_ros.report import Block, TextTable, counted
from simreal_ros.twin.file import Twin

_DEGREES, _MILLIMETRES = (math.degrees(1), "°"), (1000.0, " mm")
_PARTS = {
    **{name: (f"Zero of {name}", _DEGREES) for name in ARM_JOINTS},
    "jaws_meet": ("Jaws meet at", _DEGREES),
    "table": ("Table above the base", _MILLIMETRES),
}
_BY_HEIGHTS = {"shoulder_lift", "elbow_flex", "wrist_flex", "table"}


def _values(geometry: Geometry) -> dict[str, float]:
    return {**geometry.zeros.model_dump(), "jaws_meet": geometry.jaws_meet, "table": geometry.table}


def geometry_json(twin: Twin) -> dict[str, Any]:
    """In radians and metres, as in the twin file."""
    return {
        **twin.geometry_on().model_dump(),
        **(twin.geometry_fit.model_dump() if twin.geometry_fit else {}),
    }


def geometry_text(twin: Twin) -> list[Block]:
    if (fit := twin.geometry_fit) is None:
        return []
    found, default, rows = _values(twin.geometry_on()), _values(DEFAULT_GEOMETRY), []
    for name, (label, (scale, unit)) in _PARTS.items():
        spread = f" ± {fit.uncertainty[name] * scale:.1f}" if name in fit.uncertainty else ""
        determined = "no" if name in fit.undetermined else "yes"
        rows.append(
            [
                label,
                f"{found[name] * scale:.1f}{spread}{unit}",
                f"{default[name] * scale:.1f}{unit}",
                determined,
            ]
        )
    lines = [
        f"From {counted(fit.grasps, 'grasp')}, {counted(len(fit.stops), 'joint')} on a stop, and touches in "
        f"{counted(fit.touches, 'pose')}. What they do not determine is pulled toward the default."
    ]
    if _BY_HEIGHTS & set(fit.undetermined):
        lines.append(
            "To determine more, add a recording in which you press the fingertips on the table: "
            "near and far, upright and leaning."
        )
    return [TextTable(["Geometry", "This arm", "Default", "Determined?"], rows), "\n".join(lines)]
