"""Putting the object on the next start with the arm itself, so that trials run unattended."""

import math

import numpy as np

from simreal_ros.arm.calibration import DEFAULT_CALIBRATION, Calibration
from simreal_ros.arm.joints import FloatArray, JointVector
from simreal_ros.arm.kinematics import gripper_pose
from simreal_ros.errors import SimrealError
from simreal_ros.policies.builtin._skills.hand import Hand, Steps, Waypoint, heading_of, wrap
from simreal_ros.policies.builtin._skills.manipulation import Skills
from simreal_ros.policies.protocol import Observation, PolicySpec
from simreal_ros.rig.protocol import Rig
from simreal_ros.tasks.objects import Start, rotation_of
from simreal_ros.tasks.task import Task

POSITION_TOLERANCE = 0.008
YAW_TOLERANCE = math.radians(12)
ATTEMPTS = 3
TIME_LIMIT = 40.0
WIDEST_GRASP = 0.07
STEEPEST_LEAN = math.radians(30)
CLEARANCE = 0.03


class Reset:
    """A policy that carries the object to ``start`` and goes home. Run it until it is ``done``.

    ``failure`` is then None only if the object was seen on that start, at its yaw.
    """

    spec = PolicySpec(needs_object_pose=True, family="scripted")
    never_blocks = True

    def __init__(self, task: Task, start: Start, calibration: Calibration = DEFAULT_CALIBRATION) -> None:
        self._item, self._start, self._calibration = task.target, start, calibration
        self._clearance = CLEARANCE + max((prop.height for prop in task.props.values()), default=0.0)
        self.reset(0)

    def reset(self, seed: int) -> None:
        self.done = False
        self.failure: str | None = "the reset did not finish"
        self._running: tuple[Hand, Steps[None]] | None = None

    def act(self, observation: Observation) -> JointVector:
        if self._running is None:
            hand = Hand(self._calibration, observation)
            self._running = hand, self._script(Skills(hand, self._item))
        hand, script = self._running
        hand.observe(observation)
        next(script, None)
        return hand.goal

    def _script(self, skills: Skills) -> Steps[None]:
        self.failure = yield from self._attempts(skills)
        self.done = True

    def _attempts(self, skills: Skills) -> Steps[str | None]:
        for attempt in range(ATTEMPTS + 1):
            pose = yield from skills.find()
            if pose is None:
                return "the camera cannot see the object"
            off, turn = math.dist(pose[:2], (self._start.x, self._start.y)), self._turn(pose)
            if self._is_upright(pose) and off <= POSITION_TOLERANCE and abs(turn) <= YAW_TOLERANCE:
                return None
            if attempt == ATTEMPTS:
                break
            if problem := self._obstacle(skills, pose):
                return problem
            yield from self._carry(skills, pose, turn)
        return (
            f"after {ATTEMPTS} tries the object is {1000 * off:.0f} mm and {math.degrees(abs(turn)):.0f}° off"
        )

    def _is_upright(self, pose: FloatArray) -> bool:
        """A plain cube or ball has no wrong way up."""
        item = self._item
        any_way = item.marker is None and item.shape in ("box", "sphere") and np.ptp(item.extents) < 1e-4
        return bool(any_way or rotation_of(pose)[2, 2] > 0.9)

    def _turn(self, pose: FloatArray) -> float:
        """The least turn about the vertical that gives the start's yaw."""
        level = next(axis for axis in rotation_of(pose).T if abs(axis[2]) < 0.6)
        return wrap(self._start.yaw - heading_of(level), self._item.symmetry) if self._item.symmetry else 0.0

    def _obstacle(self, skills: Skills, pose: FloatArray) -> str | None:
        if not self._is_upright(pose):
            return "the object has fallen over"
        if min(self._item.extents[:2]) > WIDEST_GRASP:
            return "the object is too wide for the gripper"
        position, rotation = gripper_pose(skills.hand.solve(Waypoint(pose[:3], heading_of(pose), 0.0)))
        if math.dist(position, pose[:3]) > 0.003 or -rotation[2, 0] < math.cos(STEEPEST_LEAN):
            return f"the object, at ({pose[0]:.2f}, {pose[1]:.2f}) m, is out of the arm's reach"
        return None

    def _carry(self, skills: Skills, pose: FloatArray, turn: float) -> Steps[None]:
        hand, place = skills.hand, self._start.pose[:3]

        def strain(heading: float) -> float:
            ends = (hand.roll_needed(pose[:3], heading), hand.roll_needed(place, heading + turn))
            return max(abs(roll) for roll in ends)

        heading = min(skills.grasps(pose), key=strain)
        grip = yield from skills.pick(pose, heading)
        if grip is not None:
            to = np.append(place[:2], grip.point[2] + place[2] - pose[2])
            yield from skills.carry(grip, to, heading + turn, clear=self._clearance)
        yield from skills.let_go()
        yield from skills.withdraw()
        yield from hand.wait(0.2)


def reset_object(rig: Rig, task: Task, seed: int) -> str | None:
    """Put the object on this seed's start, and the arm home. Returns None, or why a person must do it."""
    policy = Reset(task, task.start(seed), rig.calibration)
    outcome = rig.run_policy(policy, seed=seed, duration=TIME_LIMIT, until=lambda _: policy.done)
    if outcome.arm_fault is not None:
        raise SimrealError(outcome.arm_fault.reason)
    rig.home()
    if outcome.failure is None and policy.failure is None and task.props:
        fixed = all(prop.fixed and prop.start.is_one_place for prop in task.definition.props.values())
        return None if fixed else "the object is on its start, but the arm cannot put the props on theirs"
    return str(outcome.failure) if outcome.failure else policy.failure
