"""Looking, picking, placing and pushing, from joint positions and the object's pose alone.

A tracker loses the object behind the arm, and its last pose lingers. So each skill is planned with the arm
out of the way, and executed from joint feedback alone.
"""

import math
from dataclasses import replace

import numpy as np

from simreal_ros.arm.joints import GRIPPER, HOME, FloatArray
from simreal_ros.arm.kinematics import gripper_pose
from simreal_ros.policies.builtin._skills.hand import Hand, Steps, Waypoint, heading_of, wrap
from simreal_ros.tasks import jaws
from simreal_ros.tasks.objects import TableObject, rotation_of

TRAVEL, VERTICAL, PUSHING = 0.25, 0.14, 0.11
"""Mean speeds, in metres a second."""
LOOK_TIME = 0.25
MOVED = 0.008
"""More than a tracker's noise."""
FINGER_ROOM = 0.011
FINGER_HALF_WIDTH = 0.005
LOWEST = jaws.FINGER_OVERHANG + 0.005
HEADROOM = jaws.FINGER_OVERHANG + 0.018
GRASP_DEPTH = 0.03
EMPTY_GAP = 0.007
SLIPPED = 0.012
"""Jaws that close by this much have lost their object. By less, it may only have turned."""
FORK_SHARE = 0.6
"""The jaws' gap in a push, against the object's width. Two fingers steer an object where one cannot."""


class Skills:
    def __init__(self, hand: Hand, item: TableObject, *, misjudgement: FloatArray | None = None) -> None:
        """``misjudgement`` is added to every pose that is seen."""
        self.hand, self._item = hand, item
        self._gripped = 0.0
        self._misjudgement = np.zeros(7) if misjudgement is None else misjudgement

    def glimpse(self) -> FloatArray | None:
        pose = self.hand.observation.object_pose
        return None if pose is None else pose + self._misjudgement

    def look(self, patience: float = 1.0) -> Steps[FloatArray | None]:
        """The object's pose once it has been seen to stand still, or None."""
        poses: list[FloatArray] = []
        since, until = self.hand.time, self.hand.time + patience
        while self.hand.time < until:
            pose = self.glimpse()
            if pose is not None:
                if not poses or math.dist(pose[:3], poses[0][:3]) > MOVED:
                    poses, since = [], self.hand.time
                poses.append(pose)
                if self.hand.time - since >= LOOK_TIME:
                    return np.concatenate([np.mean(poses, axis=0)[:3], pose[3:]])
            yield
        return None

    def find(self) -> Steps[FloatArray | None]:
        """Look from here, or else from home."""
        if np.abs(self.hand.reference - HOME)[:GRIPPER].max() > 0.3:
            yield from self.hand.move_joints(HOME)
        return (yield from self.look())

    def has_moved(self, pose: FloatArray, by: float = 1.5 * MOVED) -> bool:
        now = self.glimpse()
        return now is not None and math.dist(now[:2], pose[:2]) > by

    def withdraw(self) -> Steps[None]:
        """Rise clear of the object, then go home, where the camera sees the table."""
        hand = self.hand
        position, rotation = gripper_pose(hand.reference)
        here = Waypoint(position, heading_of(rotation[:, 2]), hand.reference[GRIPPER])
        if position[2] < gripper_pose(HOME)[0][2] - 0.02:
            rise = min(self._item.height, GRASP_DEPTH)
            yield from hand.move(here.at_height(position[2] + rise), 2 * VERTICAL)
        yield from hand.move_joints(HOME, 0.5)

    def grasps(self, pose: FloatArray) -> list[float]:
        """Headings across the object's narrowest side, the one that turns the wrist least first."""
        axes = [axis for axis in rotation_of(pose).T if abs(axis[2]) < 0.6]
        headings = [heading_of(sign * axis) for axis in axes for sign in (1, -1)]
        if self._item.shape == "sphere":
            headings = [heading_of(pose[:2]) + turn * math.pi / 2 for turn in range(4)]
        widths = [self._width(pose, heading) for heading in headings]
        narrow = [h for h, width in zip(headings, widths, strict=True) if width <= min(widths) + 0.003]
        return sorted(narrow, key=lambda heading: abs(self.hand.roll_needed(pose[:3], heading)))

    def _width(self, pose: FloatArray, heading: float) -> float:
        return self._item.width_along(np.array([math.cos(heading), math.sin(heading), 0.0]), pose)

    def pick(self, pose: FloatArray, heading: float) -> Steps[Waypoint | None]:
        """Close the jaws on the object. Returns the grip, or None if the object was not there."""
        hand, width = self.hand, self._width(pose, heading)
        top = pose[2] + self._item.height / 2
        point = np.array([*pose[:2], max(pose[2], top - GRASP_DEPTH, LOWEST)])
        around = Waypoint(point, heading, jaws.angle_for(width + 2.4 * FINGER_ROOM), width / 2 + FINGER_ROOM)
        yield from hand.move(around.at_height(top + HEADROOM), TRAVEL)
        yield from hand.settle(0.003, 0.5)
        if self.has_moved(pose):
            return None
        yield from hand.move(around, VERTICAL)
        yield from hand.settle(0.003, 0.4)
        # The fixed finger comes to meet the object, which would otherwise be dragged, and might tip.
        touching = replace(around, jaw=jaws.angle_for(width), offset=width / 2 + 0.002)
        yield from hand.move_joints(hand.solve(touching), 0.25)
        yield from hand.grip()
        self._gripped = jaws.gap_at(hand.jaw)
        if self._gripped < min(EMPTY_GAP, min(self._item.extents)):
            return None
        return replace(touching, offset=width / 2)

    def is_holding(self) -> bool:
        return jaws.gap_at(self.hand.jaw) > max(self._gripped - SLIPPED, self._gripped / 2)

    def carry(self, grip: Waypoint, to: FloatArray, heading: float, *, clear: float) -> Steps[None]:
        """Lift the object ``clear`` metres above both ends, and set its grip point down at ``to``."""
        hand = self.hand
        height = max(grip.point[2], to[2]) + clear
        there = replace(grip, point=to, heading=heading)
        yield from hand.move(grip.at_height(height), VERTICAL)
        yield from hand.move(there.at_height(height), 0.8 * TRAVEL, unless=lambda: not self.is_holding())
        if not self.is_holding():
            return
        # Corrected in the air: on the table, the error would be the table's push.
        yield from hand.move(there.at_height(to[2] + 0.008), VERTICAL)
        yield from hand.settle(0.002, 0.5)
        yield from hand.move(there, VERTICAL)
        yield from self.let_go()

    def let_go(self) -> Steps[None]:
        """Open the moving finger, and back the fixed one off, so that neither drags the object up."""
        hand = self.hand
        if hand.squeeze is None:
            return
        hand.loosen()
        position, rotation = gripper_pose(hand.reference)
        gap = jaws.gap_at(hand.jaw)
        wide = Waypoint(position, heading_of(rotation[:, 2]), jaws.angle_for(gap + 2 * FINGER_ROOM), 0.005)
        loose = hand.reference.copy()
        loose[GRIPPER] = jaws.angle_for(gap + 0.004)
        yield from hand.move_joints(loose)
        yield from hand.move_joints(hand.solve(wide))
        yield from hand.wait(0.05)

    def push(self, pose: FloatArray, to: FloatArray) -> Steps[None]:
        """One straight push of the object's centre to ``to``, given up if it is seen to slip aside."""
        hand, item = self.hand, self._item
        way = np.append((to[:2] - pose[:2]) / math.dist(to[:2], pose[:2]), 0.0)
        aside = np.array([-way[1], way[0], 0.0])
        width = min(item.extents[:2])
        gap = min(FORK_SHARE * width, 0.05)
        heading = min(
            (heading_of(aside), wrap(heading_of(aside) + math.pi)),
            key=lambda option: abs(hand.roll_needed((pose[:3] + to) / 2, option)),
        )
        height = max(0.35 * item.height, LOWEST) if item.height < 0.05 else 1.5 * LOWEST
        behind = Waypoint(pose[:3] - way * (item.radius + 0.016), heading, jaws.angle_for(gap), gap / 2)
        yield from hand.move(behind.at_height(item.height + HEADROOM), TRAVEL)
        yield from hand.settle(0.006, 0.3)
        if self.has_moved(pose):
            return
        yield from hand.move(behind.at_height(height), VERTICAL)
        yield from hand.settle(0.003, 0.4)

        def slipped() -> bool:
            now = self.glimpse()
            return now is not None and abs((now[:3] - pose[:3]) @ aside) > 0.8 * width

        reach = (math.sqrt(1 - FORK_SHARE**2) if item.is_round else 0.95) * width / 2 + FINGER_HALF_WIDTH
        end = replace(behind, point=to - way * reach).at_height(height)
        yield from hand.move(end, PUSHING, unless=slipped)
        yield from hand.settle(0.003, 0.3)
        back = gripper_pose(hand.reference)[0] - way * 0.008
        yield from hand.move(replace(end, point=back, offset=0.0), TRAVEL)
