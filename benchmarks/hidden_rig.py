"""An emulated rig that tells nothing of itself, stepped faster than real time, and a person to demonstrate.

Its servos and mechanism are the emulator's, without the serial port, and ``hidden_cameras`` draws its
pictures. So neither its motion nor its looks come from the twin's code. Its contacts are the twin's.
"""

import colorsys
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

import mujoco
import numpy as np

from benchmarks.hidden_cameras import CUBE, FPS, TABLE, HiddenBench
from simreal_ros.arm.backend import ArmState
from simreal_ros.arm.geometry import DEFAULT_GEOMETRY, JAWS_TOUCH_RAD, Geometry, Zeros
from simreal_ros.arm.joints import ARM_JOINTS, GRIPPER, JOINTS, TICK_RAD, FloatArray, JointVector
from simreal_ros.arm.motion import smoothstep
from simreal_ros.arm.units import from_radians
from simreal_ros.emulator.firmware import SUPPLY_VOLTS, VirtualServo
from simreal_ros.emulator.mechanism import STEP_SECONDS, Mechanism
from simreal_ros.episodes.lerobot.sidecar import Sidecar
from simreal_ros.episodes.lerobot.writer import DatasetWriter
from simreal_ros.policies.builtin._skills.hand import Hand, Waypoint, heading_of, wrap
from simreal_ros.policies.loop import PolicyLoop
from simreal_ros.policies.options import LoopOptions
from simreal_ros.policies.protocol import Observation, Policy, PolicySpec
from simreal_ros.rig.twin_arm import Tick, TwinArm
from simreal_ros.servo import configuration
from simreal_ros.servo.inventory import Servo
from simreal_ros.servo.registers import Register
from simreal_ros.tasks import jaws
from simreal_ros.tasks.objects import rotation_of
from simreal_ros.tasks.task import OBJECT, Task
from simreal_ros.twin.model import build_spec
from simreal_ros.twin.poses import PoseHistory, Poses
from simreal_ros.twin.render import Image, Size
from support.emulator import CALIBRATION

CAMERAS = {"top": "front", "wrist": "wrist"}
"""Named as the default twin's are, so that a policy can run there too, and as ``hidden_cameras`` has them."""
GOAL = (0.2, -0.1)
TASK = {
    "kind": "pick_place",
    "instruction": "Move the cube to the right.",
    "time_limit": 6,
    "object": {"shape": "box", "size": CUBE, "mass": 0.02, "friction": 0.6},
    "start": {"x": [0.16, 0.26], "y": [0.0, 0.1], "yaw": [0, 30]},
    "goal": {"position": list(GOAL), "radius": 0.03, "lift": 0.02, "disk": False},
}
FIRST_DEMONSTRATION = 10_000
"""Its seed. Policies are scored on the seeds from 0."""

_COUNT = len(JOINTS)
_PATIENT = LoopOptions(deadline=120)
"""The first call compiles the kinematics."""


class HiddenRig:
    """Stands where a ``TwinArm`` expects its ``World``, so the controller and the stepper are a panel's."""

    calibration, torque_on = CALIBRATION, True
    settings = configuration.LEROBOT.model_copy(update={"supply_voltage": SUPPLY_VOLTS})

    def __init__(self, seed: int) -> None:
        self.bench, self.task, rng = HiddenBench(seed), Task(TASK), np.random.default_rng([seed, 1])
        self.instruction, offsets = self.task.instruction, self.bench.offsets.tolist()
        zeros = Zeros(**dict(zip(ARM_JOINTS, offsets, strict=False)))
        self.geometry = Geometry(zeros=zeros, jaws_meet=JAWS_TOUCH_RAD - offsets[GRIPPER], table=TABLE)
        self._colour = colorsys.hsv_to_rgb(rng.uniform(0.25, 0.9), 0.85, 0.8)
        self._white_balance = {camera: rng.normal(1, 0.05, 3) for camera in CAMERAS}
        self.task.add_to(spec := build_spec(self.geometry))
        self._mechanism = Mechanism(spec, CALIBRATION)
        self.data = self._mechanism.data
        self._past = PoseHistory(max(camera.lag for camera in self.bench.cameras.values()))

    def reset(self, seed: int, position: JointVector) -> None:
        """Cold servos, configured as LeRobot does, and light that differs a little from the last start's."""
        self._servos = [VirtualServo(joint) for joint in CALIBRATION.joints]
        for name, servo in zip(JOINTS, self._servos, strict=True):
            for setting in configuration.follower_values(name, Servo(servo.id, bytes(servo.memory))).items():
                servo.burn(*setting)
        mujoco.mj_resetData(self._mechanism.model, self.data)
        self._mechanism.position[:] = position
        self.task.place(self._mechanism.model, self.data, seed)
        self._mechanism.step(self._servos)
        self.write(position)
        self._time, self._rng = 0.0, np.random.default_rng([seed, 2])
        self._light = self._rng.uniform(0.93, 1.07)
        self._past.clear()

    def advance(self, seconds: float) -> None:
        self._past.record(self._time, Poses.of(self.data))
        self._time += seconds
        for _ in range(round((self._time - self.data.time) / STEP_SECONDS)):
            self._mechanism.step(self._servos)

    def read(self) -> ArmState:
        ticks, speeds, duties = np.transpose(
            [(one.position, one.loop.speed, one.pwm) for one in self._servos]
        )
        return ArmState(CALIBRATION.to_radians(ticks), speeds * TICK_RAD, duties / 1000)

    def write(self, goal_rad: JointVector) -> None:
        for servo, tick in zip(self._servos, CALIBRATION.to_ticks(goal_rad).tolist(), strict=True):
            servo.write(Register.GOAL_POSITION.address, Register.GOAL_POSITION.encode(round(tick)))

    def set_torque(self, on: bool) -> None:
        assert on, "an episode never lets the arm go limp"

    def true_position(self, state: ArmState) -> JointVector:
        return state.position

    def object_pose(self) -> FloatArray:
        return self.data.joint(OBJECT).qpos.copy()

    def goal_pose(self) -> None:
        return None

    def seen_by(self, camera: str) -> Poses:
        return self._past.ago(self.bench.cameras[CAMERAS[camera]].lag, self._time, Poses.of(self.data))

    def image(self, camera: str, size: Size | None = None, poses: Poses | None = None) -> Image:
        """At the camera's own size, which the policy loop scales as it does a real frame."""
        readings, cube = np.split((poses or self.seen_by(camera)).qpos, [_COUNT])
        self.bench.place_cube(cube + TABLE * np.eye(7)[2], self._colour)
        gain = self._light * self._white_balance[camera]
        return self.bench.picture(CAMERAS[camera], readings, gain, self._rng)

    def successes(self, policy: Policy, seeds: Iterable[int]) -> Iterator[bool]:
        loop = PolicyLoop(policy, _PATIENT, simulated_time=True)
        for seed in seeds:
            outcome = TwinArm(self, loop.spec, seed).run(loop)
            assert outcome.failure is None, outcome.failure
            yield outcome.score.success
        loop.close()


class Demonstrator:
    """Knows where the cube is, but like a person aims roughly, and then corrects. It keeps one pace."""

    spec = PolicySpec(rate=FPS, needs_object_pose=True)
    never_blocks = True
    SECONDS = 5.6
    _LAG_TICKS, _CORRECTION_RATE = 3, 2.5

    def reset(self, seed: int) -> None:
        self._rng, self._tick = np.random.default_rng([seed, 3]), 0
        self._correction = np.zeros(_COUNT)

    def act(self, observation: Observation) -> JointVector:
        if not self._tick:
            self._path = self._plan(observation)
        now, due = np.clip([self._tick, self._tick - self._LAG_TICKS], 0, len(self._path) - 1)
        self._tick += 1
        error = (self._path[due] - observation.position).clip(-0.03, 0.03)
        self._correction[:GRIPPER] += self._CORRECTION_RATE / FPS * error[:GRIPPER]
        return self._path[now] + self._correction

    def _plan(self, observation: Observation) -> FloatArray:
        rng, pose, hand = self._rng, observation.object_pose, Hand(CALIBRATION, observation)
        heading = wrap(heading_of(rotation_of(pose)[:, 0]), math.pi / 2)
        heading = min(
            heading + np.arange(4) * math.pi / 2, key=lambda one: abs(hand.roll_needed(pose[:3], one))
        )
        low, goal = rng.normal(0.013, 0.002), GOAL + rng.normal(0, 0.006, 2)
        around = Waypoint(pose[:3], heading, jaws.angle_for(CUBE + 0.022), CUBE / 2 + 0.009)
        gripping = replace(around, jaw=jaws.angle_for(CUBE) - 0.12, offset=CUBE / 2 + 0.002)
        there = replace(gripping, point=np.append(goal, 0), heading=heading + rng.normal(-0.5, 0.25))
        opened = replace(there, jaw=around.jaw, offset=around.offset)

        def roughly(to: Waypoint, height: float, metres: float) -> JointVector:
            point = to.at_height(height).point + rng.normal(0, metres, 3) * (1, 1, 0.4)
            return hand.solve(replace(to, point=point, heading=to.heading + rng.normal(0, 12 * metres)))

        knots = {
            0.0: observation.position,
            0.9: roughly(around, 0.09, 0.01),
            1.0: None,
            1.7: roughly(around, 0.055, 0.004),
            2.0: None,
            2.6: roughly(around, low, 0.0005),
            3.0: roughly(gripping, low, 0.0005),
            3.2: None,
            3.7: roughly(gripping, 0.08, 0.01),
            4.3: roughly(there, 0.06, 0.008),
            4.8: roughly(there, low + 0.002, 0.0005),
            5.1: roughly(opened, low + 0.002, 0.0005),
            self.SECONDS: roughly(opened, 0.09, 0.008),
        }
        path, last = [observation.position], observation.position
        for seconds, knot in list(knots.items())[1:]:
            to, ticks = last if knot is None else knot, round(seconds * FPS) + 1 - len(path)
            path += [last + smoothstep((tick + 1) / ticks) * (to - last) for tick in range(ticks)]
            last = to
        return np.array(path)


def record(rig: HiddenRig, root: Path, episodes: int) -> None:
    """A LeRobot dataset of successful demonstrations. Of the rig, it holds only the calibration."""
    sidecar = Sidecar(units="degrees", calibration=CALIBRATION.to_dict(), backend="emulated")
    writer = DatasetWriter(root, FPS, sidecar, codec="h264", robot_type="so101_follower")
    loop = PolicyLoop(Demonstrator(), _PATIENT, simulated_time=True)
    frames: list[tuple[Tick, dict[str, Poses]]] = []
    for seed in range(FIRST_DEMONSTRATION, FIRST_DEMONSTRATION + 2 * episodes):
        frames.clear()
        arm = TwinArm(rig, loop.spec, seed)
        arm.watchers.append(lambda tick: frames.append((tick, {name: rig.seen_by(name) for name in CAMERAS})))
        if not arm.run(loop).score.success:
            continue
        ticks, seen = zip(*frames[: round(Demonstrator.SECONDS * FPS)], strict=True)
        vectors = {
            "action": [tick.command for tick in ticks],
            "observation.state": [tick.state.position for tick in ticks],
        }
        vectors = {key: from_radians(np.array(rows), "degrees", CALIBRATION) for key, rows in vectors.items()}
        images = {name: [rig.image(name, poses=poses[name]) for poses in seen] for name in CAMERAS}
        writer.add_episode(vectors, images, rig.instruction, {"geometry": DEFAULT_GEOMETRY.model_dump()})
        if writer.episodes == episodes:
            break
    writer.finish()
    loop.close()
