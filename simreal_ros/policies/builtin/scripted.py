"""The reference policy, which reads only the joint positions and the object's pose."""

import math
from dataclasses import dataclass

import numpy as np

from simreal_ros.arm.calibration import DEFAULT_CALIBRATION, Calibration
from simreal_ros.arm.joints import GRIPPER, FloatArray, JointVector
from simreal_ros.arm.kinematics import gripper_pose
from simreal_ros.errors import InputError
from simreal_ros.policies.builtin._skills.hand import Hand, Steps, Waypoint, heading_of
from simreal_ros.policies.builtin._skills.manipulation import TRAVEL, VERTICAL, Skills
from simreal_ros.policies.protocol import Observation, PolicySpec
from simreal_ros.tasks.task import Task, random_stream

WITHDRAW_TIME = 1.3
"""Seconds before the time limit at which it lets go and draws back, so that a camera can score the end."""
ATTEMPT_TIME = {"push": 2.2, "lift": 2.2, "pick_place": 3.6}
"""An attempt with less time left than this would only disturb the object."""
NEAR_ENOUGH = 0.6
"""As a share of the goal's radius."""
LIFT_MARGIN = 0.02
BELOW_RIM = 0.01
"""How far into a container it lowers the object. Any deeper, the opening jaws would meet the walls."""
EASY_REACH = 0.28
"""Metres from the base. It lets go over the near side of a container that stands further out."""


@dataclass(frozen=True)
class Mistakes:
    """The errors of a low ``skill``. They depend on the seed alone, so they match on every backend."""

    shortfall: float
    """The share of the distance that it stops short by."""
    veer: float
    misjudgement: FloatArray
    """Added to each pose that it sees."""

    @classmethod
    def draw(cls, seed: int, skill: float) -> "Mistakes":
        stream, lack = random_stream(seed % 2**63, "scripted"), 1 - skill
        return cls(
            shortfall=min(lack * stream.uniform(0.1, 1.6), 1.0),
            veer=stream.uniform(-0.25, 0.25),
            misjudgement=np.append(lack * stream.normal(0, 0.004, 2), np.zeros(5)),
        )

    def aim(self, start: FloatArray, goal: FloatArray) -> FloatArray:
        x, y, z = self.shortfall * (start - goal)
        cos, sin = math.cos(self.veer), math.sin(self.veer)
        return goal + np.array([cos * x - sin * y, sin * x + cos * y, z])


class Scripted:
    """``skill`` runs from 1 down to 0, and lowers the mean progress about in proportion."""

    spec = PolicySpec(needs_object_pose=True, family="scripted")
    revision = 1
    never_blocks = True

    def __init__(
        self, task: Task, calibration: Calibration = DEFAULT_CALIBRATION, skill: float = 1.0
    ) -> None:
        if isinstance(skill, bool) or not isinstance(skill, int | float) or not 0 <= skill <= 1:
            raise InputError(f"skill is a number from 0 to 1, not {skill!r}.")
        if not task.has_scene:
            raise InputError(f"The scripted policy cannot do {task.name}: it has no scene with an object.")
        self._any_seed, self._calibration, self._skill = task, calibration, skill
        self.reset(0)

    def reset(self, seed: int) -> None:
        self._mistakes = Mistakes.draw(seed, self._skill)
        # No rig reports a prop's pose, so it aims for where this seed puts the prop.
        self._task = self._any_seed.for_seed(seed % 2**63)
        self._running: tuple[Hand, Steps[None]] | None = None

    def act(self, observation: Observation) -> JointVector:
        if self._running is None:
            hand = Hand(self._calibration, observation)
            skills = Skills(hand, self._task.target, misjudgement=self._mistakes.misjudgement)
            script_for = {"reach": self._reach, "lift": self._lift}.get(self._task.kind, self._in_time)
            self._running = hand, script_for(skills)
        hand, script = self._running
        hand.observe(observation)
        next(script, None)
        return hand.goal

    def _first_sight(self, skills: Skills) -> Steps[FloatArray]:
        while (pose := (yield from skills.find())) is None:
            pass
        return pose

    def _reach(self, skills: Skills) -> Steps[None]:
        hand = skills.hand
        pose = yield from self._first_sight(skills)
        start = gripper_pose(hand.reference)[0]
        while True:
            aim = self._mistakes.aim(start, self._task.goal(pose))
            yield from hand.move(Waypoint(aim, heading_of(aim), hand.reference[GRIPPER]), TRAVEL)
            yield from hand.settle(0.002, 1.0)
            while not skills.has_moved(pose, by=0.015):
                yield
            seen = yield from skills.look()
            pose = pose if seen is None else seen

    def _lift(self, skills: Skills) -> Steps[None]:
        """Pick the object up, and hold it until the end."""
        hand = skills.hand
        rise = (self._task.definition.goal.lift + LIFT_MARGIN) * (1 - self._mistakes.shortfall)
        while True:
            pose = yield from self._first_sight(skills)
            if (grip := (yield from skills.pick(pose, skills.grasps(pose)[0]))) is not None:
                yield from hand.move(grip.at_height(grip.point[2] + rise), VERTICAL)
                yield from hand.settle(0.002, 0.5)
                while skills.is_holding():
                    yield
            yield from skills.let_go()
            yield from skills.withdraw()

    def _release_point(self, pose: FloatArray) -> FloatArray:
        """Where the object's centre should be when the jaws open."""
        task, point = self._task, self._task.goal(pose)
        if (name := task.definition.goal.inside) is not None:
            container, reach = task.props[name], math.hypot(*point[:2])
            room = max(min(container.extents[:2]) / 2 - task.target.radius - LIFT_MARGIN, 0.0)
            point[:2] *= 1 - np.clip(reach - EASY_REACH, 0, room) / reach
            point[2] = max(point[2], container.height - BELOW_RIM + task.target.height / 2)
        return point

    def _heading(self, skills: Skills, pose: FloatArray) -> float:
        """The way to grasp. Near the goal's prop, the jaws open across the line to it, and so miss it."""
        headings, task = skills.grasps(pose), self._task
        if (name := task.definition.goal.prop) is None:
            return headings[0]
        way = task.goal(pose)[:2] - pose[:2]
        if math.hypot(*way) > task.props[name].radius + task.target.radius + 0.04:
            return headings[0]
        return min(headings[:2], key=lambda heading: round(abs(math.cos(heading - heading_of(way))), 3))

    def _in_time(self, skills: Skills) -> Steps[None]:
        pose = yield from self._first_sight(skills)
        # Counted from here where nothing was to be seen at first, as when a person is still setting up.
        deadline = max(skills.hand.time - 1.0, 0.0) + self._task.time_limit - WITHDRAW_TIME
        for _ in self._deliver(skills, pose, deadline):
            yield
            if skills.hand.time >= deadline:
                break
        yield from skills.let_go()
        yield from skills.withdraw()

    def _deliver(self, skills: Skills, first: FloatArray, deadline: float) -> Steps[None]:
        """Move the object to the goal, look from home, and retry while time remains."""
        task, goal = self._task, self._task.definition.goal
        aim = self._mistakes.aim(first[:3], self._release_point(first))
        tallest = max((prop.height for prop in task.props.values()), default=0.0)
        pose: FloatArray | None = first
        while pose is first or skills.hand.time + ATTEMPT_TIME[task.kind] < deadline:
            if pose is None or self._is_delivered(pose, aim):
                pose = yield from skills.look()
                continue
            if task.kind == "push":
                yield from skills.push(pose, aim)
            elif (grip := (yield from skills.pick(pose, self._heading(skills, pose)))) is not None:
                to = np.append(aim[:2], grip.point[2] + self._release_point(pose)[2] - pose[2])
                # The same turn of the wrist at both ends.
                heading = grip.heading + heading_of(to) - heading_of(grip.point)
                clear = max(goal.lift, tallest - goal.height) + LIFT_MARGIN
                if goal.prop is not None:
                    bottom = self._release_point(pose)[2] - task.target.height / 2
                    clear = max(max(goal.lift, tallest) - bottom, 0.0) + LIFT_MARGIN
                yield from skills.carry(grip, to, heading, clear=clear)
            yield from skills.let_go()
            yield from skills.withdraw()
            pose = yield from skills.look()

    def _is_delivered(self, pose: FloatArray, aim: FloatArray) -> bool:
        task, goal = self._task, self._task.definition.goal
        if goal.prop is not None and task.distance(pose[:3], pose) == 0:
            return True
        return math.dist(pose[:2], aim[:2]) < NEAR_ENOUGH * goal.radius
