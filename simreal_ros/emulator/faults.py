"""What can be made to go wrong, and how a fault is written: ``name`` or ``name:key=value,key=value``."""

import contextlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from simreal_ros.arm.joints import JOINTS
from simreal_ros.errors import InputError, unknown_choice
from simreal_ros.servo.registers import Register


class FaultKind(NamedTuple):
    effect: str
    defaults: dict[str, Any]
    """The first key may be left out, as in ``drop:0.05``."""


KINDS = {
    "drop": FaultKind("a share of replies is lost: whole, one servo's part, or one byte", {"rate": 0.02}),
    "corrupt": FaultKind("a share of replies has one byte changed", {"rate": 0.02}),
    "late": FaultKind("a share of replies is held back for some seconds", {"rate": 0.02, "delay": 0.05}),
    "echo": FaultKind("the adapter returns each request", {}),
    "absent": FaultKind("servos are off the bus", {"servo": "gripper"}),
    "duplicate": FaultKind("servos take another's ID", {"servo": "shoulder_lift", "id": 1}),
    "overload": FaultKind("servos are stuck in overload, at a fifth of their torque", {"servo": "gripper"}),
    "heat": FaultKind("servos are held at a temperature", {"celsius": 72.0, "servo": "shoulder_lift"}),
    "false-heat": FaultKind("every Nth valid reply says 150 °C", {"every": 50, "servo": "elbow_flex"}),
    "voltage": FaultKind(
        "the supply has this voltage; without one, 12 V feeds 7.4 V servos", {"volts": None}
    ),
    "multi-turn": FaultKind("the multi-turn bit is set, with two turns counted", {"servo": "wrist_roll"}),
    "power-loss": FaultKind("the supply is off, while USB stays", {}),
    "unplug": FaultKind("the port disappears, while the supply stays", {}),
    "jam": FaultKind(
        "a joint meets an obstacle at an angle, or seizes", {"servo": "elbow_flex", "angle": None}
    ),
    "reversed": FaultKind("a motor's leads are swapped", {"servo": "wrist_roll"}),
    "register": FaultKind("a register holds another value", {"name": None, "value": None, "servo": "all"}),
}


@dataclass(frozen=True, eq=False)
class Fault:
    name: str
    options: dict[str, Any]
    at: float = 0.0
    """Seconds from when it is given to when it begins."""
    lasts: float = math.inf

    @property
    def joints(self) -> tuple[int, ...]:
        return self.options.get("servo") or tuple(range(len(JOINTS)))


def fault_name(text: str) -> str:
    name = text.strip().lower().replace("_", "-")
    if name not in KINDS:
        raise unknown_choice("fault", name, KINDS)
    return name


def parse_fault(text: str) -> Fault:
    head, _, rest = text.replace("=", ":", 0 if ":" in text else 1).partition(":")
    name = fault_name(head)
    given = {**KINDS[name].defaults, "at": 0.0, "for": None}
    for item in filter(None, (part.strip() for part in rest.split(","))):
        key, _, value = item.rpartition("=")
        key = key.strip() or next(iter(given))
        if key not in given:
            raise unknown_choice(f"option of the fault {name},", key, given)
        given[key] = value.strip()
    options = {
        key: None if value is None else _convert(key, str(value), text) for key, value in given.items()
    }
    if name == "register":
        if options["name"] is None or options["value"] is None:
            raise InputError(
                f"The fault {text!r} needs a name and a value, as in register:name=baud,value=4."
            )
        options["name"].encode(options["value"])
    at, lasts = options.pop("at"), options.pop("for")
    return Fault(name, options, at or 0.0, math.inf if lasts is None else lasts)


def describe_faults() -> str:
    lines = []
    for name, (effect, defaults) in KINDS.items():
        options = ",".join(f"{key}={'?' if value is None else value}" for key, value in defaults.items())
        usage = f"{name}:{options}" if options else name
        lines.append(f"  {usage:40}{effect}")
    return "\n".join(lines)


_NUMBERS: dict[str, tuple[Callable[[str], float], float, float]] = {
    "rate": (float, 0, 1),
    "delay": (float, 0, 10),
    "id": (int, 0, 253),
    "every": (int, 1, 1_000_000),
    "celsius": (float, 0, 150),
    "volts": (float, 0, 25),
    "angle": (float, -math.pi, math.pi),
    "value": (int, -32767, 65535),
    "at": (float, 0, 1e6),
    "for": (float, 0, 1e6),
}


def _convert(key: str, value: str, text: str) -> Any:
    if key == "servo":
        return tuple(range(len(JOINTS))) if value == "all" else tuple(map(_joint, value.split("+")))
    if key == "name":
        if value.upper() not in Register.__members__:
            raise unknown_choice("register", value, [name.lower() for name in Register.__members__])
        return Register[value.upper()]
    kind, low, high = _NUMBERS[key]
    with contextlib.suppress(ValueError):
        if low <= (number := kind(value)) <= high:
            return number
    raise InputError(
        f"In the fault {text!r}, {key} should be a number from {low:g} to {high:g}, not {value!r}."
    )


def _joint(name: str) -> int:
    """By name, or by its usual ID."""
    names = [*JOINTS, *(str(number + 1) for number in range(len(JOINTS)))]
    if name.strip().lower() not in names:
        raise unknown_choice("servo", name, [*names, "all"])
    return names.index(name.strip().lower()) % len(JOINTS)
