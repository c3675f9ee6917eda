"""The twin's picture of a recorded moment: the arm as its joints were read, and the object where it was."""

import contextlib
from dataclasses import replace

import mujoco
import numpy as np
from numpy.typing import NDArray

from simreal_ros.arm.geometry import Geometry
from simreal_ros.arm.joints import JOINTS, FloatArray
from simreal_ros.arm.kinematics import gripper_pose
from simreal_ros.episodes.episode import Episode
from simreal_ros.episodes.source import Source
from simreal_ros.mirror.demonstrations import Demonstration, find_demonstrations
from simreal_ros.mirror.goal import releases
from simreal_ros.mirror.placement import object_start
from simreal_ros.tasks.bodies import place_body
from simreal_ros.tasks.objects import rotation_of
from simreal_ros.tasks.task import OBJECT, Task
from simreal_ros.twin.file import Twin
from simreal_ros.twin.model import build_spec
from simreal_ros.twin.render import update_poses
from simreal_ros.vision.bench import Bench
from simreal_ros.vision.images import Image, Size
from simreal_ros.vision.matching import BenchView

_OUT_OF_SIGHT = -100.0


class Reenactment(contextlib.AbstractContextManager["Reenactment"]):
    """Draws a source's moments in a twin and a bench, or with no bench as the default twin does.

    The object starts where the replay puts it, goes with the hand while the real jaws held it, and stays
    where they let go. No physics runs, so a replay that would drop it does not spoil the picture. In an
    episode that lifts nothing its place is unknown, and it is not drawn.
    """

    def __init__(self, source: Source, twin: Twin, task: Task | None, bench: Bench | None) -> None:
        self.geometry = twin.geometry_on()
        self._task = task if task is not None and task.has_scene else None
        self._bench = bench or Bench()
        spec = build_spec(self.geometry)
        if self._task is not None:
            self._task.add_to(spec)
        self._bench.apply(spec)
        self.model = spec.compile()
        self._data, self._view = mujoco.MjData(self.model), BenchView(self.model, bench)
        found = find_demonstrations(source.episodes, self.geometry) if self._task else []
        self.demonstrations = {demonstration.episode: demonstration for demonstration in found}
        """Of the episodes in which the object's place is known."""
        self._staged: tuple[Episode, FloatArray] | None = None

    def image(self, episode: Episode, time: float, camera: str, size: Size) -> Image:
        """The frame stamped ``time`` on the episode's clock, with the camera's lag."""
        return self._view.render(self._posed(episode, time, camera), camera, size, episode.index)

    def geom_ids(self, episode: Episode, time: float, camera: str, size: Size) -> NDArray[np.int32]:
        """Which geom each pixel of that frame shows, or -1 for the bench."""
        return self._view.geom_ids(self._posed(episode, time, camera), size, camera)

    def hulls(self, episode: Episode, time: float, camera: str) -> FloatArray:
        """Of all that casts a shadow in that frame."""
        return self._view.casters.hulls(self._posed(episode, time, camera))

    def _posed(self, episode: Episode, time: float, camera: str) -> mujoco.MjData:
        if camera in self._bench.cameras:
            time -= self._bench.cameras[camera].lag
        if self._staged is None or self._staged[0] is not episode:
            self._staged = episode, self._stage(episode)
        self._data.qpos[: len(JOINTS)] = [
            np.interp(time, episode.time, joint) for joint in episode.position.T
        ]
        if self._task is not None:
            self._data.joint(OBJECT).qpos = [
                np.interp(time, episode.time, axis) for axis in self._staged[1].T
            ]
        update_poses(self.model, self._data)
        return self._data

    def _stage(self, episode: Episode) -> FloatArray:
        """Place the props, and return the object's pose at each of the episode's frames."""
        unknown = np.tile([0, 0, _OUT_OF_SIGHT, 1, 0, 0, 0], (len(episode.time), 1))
        if (task := self._task) is None:
            return unknown
        demonstration = self.demonstrations.get(episode)
        let_go = releases([demonstration] if demonstration else [], task.target, self.geometry)
        for name, start in task.prop_starts(0).items():
            if not task.definition.props[name].start.is_one_place:
                is_known = name == task.definition.goal.prop and len(let_go)
                start = (
                    replace(start, x=let_go[0, 0], y=let_go[0, 1])
                    if is_known
                    else replace(start, z=_OUT_OF_SIGHT)
                )
            place_body(self.model, self._data, f"prop_{name}", start)
        return unknown if demonstration is None else object_poses(demonstration, task, self.geometry)

    def __exit__(self, *_: object) -> None:
        self._view.close()


def object_poses(demonstration: Demonstration, task: Task, geometry: Geometry) -> FloatArray:
    """Shape (frames, 7): x, y, z and a quaternion."""
    episode, item = demonstration.episode, task.target
    places, turns = gripper_pose(episode.position, geometry)
    poses = np.tile(object_start(demonstration, item, geometry).pose, (len(places), 1))
    for lift in demonstration.lifts:
        # Closing pushes it against the fixed finger.
        centre = places[lift.first] + turns[lift.first, :, 2] * item.extents[0] / 2
        centre[2] = poses[lift.first, 2]
        upright = rotation_of(poses[lift.first])
        for frame in range(lift.first, lift.end):
            turn = turns[frame] @ turns[lift.first].T
            poses[frame, :3] = places[frame] + turn @ (centre - places[lift.first])
            poses[frame, 2] = max(poses[frame, 2], item.height / 2)
            mujoco.mju_mat2Quat(poses[frame, 3:], (turn @ upright).ravel())
            if poses[frame, 3:] @ poses[frame - 1, 3:] < 0:
                poses[frame, 3:] *= -1  # The same turn, by the side that can be interpolated.
        x, y, z, qw, _, _, qz = last = poses[lift.end - 1]
        on_goal = task.kind == "pick_place" and lift is demonstration.lifts[-1]
        height = min(z, task.goal(last)[2]) if on_goal else item.height / 2
        poses[lift.end :] = [x, y, height, qw, 0, 0, qz] / np.array(
            [1, 1, 1, *[max(np.hypot(qw, qz), 1e-9)] * 4]
        )
    return poses
