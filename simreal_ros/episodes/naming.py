"""Finding arms and joints among other people's column names."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path

from simreal_ros.arm.joints import JOINTS
from simreal_ros.errors import InputError

# Longer names come first, so that wrist_pitch is not taken for pitch. The second name of each joint is that
# of the makers' first SO-100 model, which simulators still use.
_SPELLINGS = {
    **{joint: number for number, joint in enumerate(JOINTS)},
    "shoulder_rotation": 0,
    "shoulder_pitch": 1,
    "wrist_pitch": 3,
    "rotation": 0,
    "pitch": 1,
    "elbow": 2,
    "jaw": 5,
}
_FILLER = frozenset(
    ("joint", "joints", "motor", "servo", "pos", "position", "angle", "deg", "rad", "cmd", "j", "q")
)
NOT_POSITIONS = frozenset(
    ("vel", "velocity", "speed", "effort", "load", "current", "torque", "temp", "temperature", "voltage")
)
COMMAND_WORDS = frozenset(
    ("cmd", "command", "commands", "commanded", "action", "actions", "goal", "goals", "target", "targets")
) | {"desired", "setpoint", "reference"}
POSITION_WORDS = frozenset(
    ("state", "states", "observation", "obs", "qpos", "present", "actual", "measured", "feedback", "follower")
)
LEADER_WORDS = frozenset(("leader", "master", "teleop"))

Arms = dict[str, list[int]]
"""For each arm's name, its columns in the order of ``JOINTS``."""


def words_of(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|[0-9]{1,9}", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower())


def _label(words: Sequence[str]) -> str:
    return "_".join(word for word in words if word not in _FILLER)


def joint_of(name: str) -> tuple[str, int] | None:
    """The arm and the joint's number: ``left_gripper.pos`` gives ("left", 5)."""
    words = words_of(name)
    if NOT_POSITIONS.intersection(words):
        return None
    for spelling, joint in _SPELLINGS.items():
        before, found, after = f"_{'_'.join(words)}_".partition(f"_{spelling}_")
        if found:
            return _label(words_of(f"{before}_{after}")), joint
    return None


def find_arms(names: Sequence[str]) -> Arms:
    """Every complete arm, by its joints' names or else by their numbers."""
    named: dict[str, dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    for column, name in enumerate(names):
        if match := joint_of(name):
            named[match[0]][match[1]].append(column)
    arms: Arms = {}
    for label, joints in named.items():
        if len(joints) == len(JOINTS):
            arms |= _numbered(label, list(zip(*(joints[joint] for joint in sorted(joints)), strict=False)))
    return arms or _arms_by_number(names)


def _arms_by_number(names: Sequence[str]) -> Arms:
    """Arms with numbered joints, such as motor_1 to motor_6. The sixth may be called the gripper."""
    groups: dict[str, list[tuple[float, int]]] = defaultdict(list)
    for column, name in enumerate(names):
        words = words_of(name)
        digits = [place for place, word in enumerate(words) if word.isdecimal()]
        if (match := joint_of(name)) and match[1] == JOINTS.index("gripper"):
            groups[match[0]].append((float("inf"), column))
        elif digits and not NOT_POSITIONS.intersection(words):
            number = int(words.pop(digits[-1]))
            groups[_label(words)].append((number, column))
    arms: Arms = {}
    for label, members in groups.items():
        arms |= arms_in_order([column for _, column in sorted(members)], label)
    return arms


def arms_in_order(columns: Sequence[int], label: str = "") -> Arms:
    """Six columns are one arm, and twelve are two."""
    if len(columns) not in (6, 12):
        return {}
    return _numbered(label, [columns[start : start + 6] for start in range(0, len(columns), 6)])


def _numbered(label: str, arms: Sequence[Sequence[int]]) -> Arms:
    if len(arms) == 1:
        return {label: list(arms[0])}
    return {f"{label}_{number}".lstrip("_"): list(arm) for number, arm in enumerate(arms, 1)}


def missing_joints(names: Sequence[str]) -> list[str]:
    """The joints that the most complete arm lacks."""
    found: dict[str, set[int]] = defaultdict(set)
    for match in filter(None, map(joint_of, names)):
        found[match[0]].add(match[1])
    best = max(found.values(), key=len, default=set())
    return [joint for number, joint in enumerate(JOINTS) if number not in best]


def choose_arm(arms: Collection[str], wanted: str | None, path: Path) -> str:
    """The one arm, or the one that ``--arm`` names in whole or by some of its words."""
    listed = ", ".join(arm or "''" for arm in arms)
    if len(arms) == 1 and (wanted is None or "" in arms):
        return next(iter(arms))
    if wanted is None:
        raise InputError(f"{path} holds {len(arms)} arms: {listed}. Choose one with --arm.")
    words = words_of(wanted)
    exact = [arm for arm in arms if _label(words_of(arm)) == _label(words)]
    matches = exact or [arm for arm in arms if set(words) <= set(words_of(arm))]
    if len(matches) != 1:
        raise InputError(f"{path} has no one arm called {wanted!r}. Give --arm one of: {listed}.")
    return matches[0]


def pair_arm(
    positions: Arms, commands: Arms, wanted: str | None, path: Path
) -> tuple[str, list[int], list[int]]:
    """The chosen arm, its position columns and its command columns, which may be named after its leader."""
    arm = choose_arm(positions, wanted, path)
    if arm in commands:
        return arm, positions[arm], commands[arm]
    if len(positions) == len(commands) == 1:
        return arm, positions[arm], next(iter(commands.values()))

    def side(label: str) -> set[str]:
        return set(words_of(label)) - COMMAND_WORDS - POSITION_WORDS - LEADER_WORDS

    partners = [label for label in commands if side(label) == side(arm)]
    if len(partners) != 1:
        raise InputError(
            f"{path} has positions of the arm {arm!r}, but commands only for: {', '.join(commands)}. "
            "Choose another with --arm."
        )
    return arm, positions[arm], commands[partners[0]]
