"""The MuJoCo side of the backend node: the scene, its cameras, and resetting."""

import logging
import queue
import threading
from collections.abc import Sequence

import numpy as np
from geometry_msgs.msg import PoseStamped

from simreal_ros.arm.calibration import Calibration
from simreal_ros.arm.cameras import CameraConfig, format_size, parse_cameras, parse_size
from simreal_ros.arm.geometry import Geometry
from simreal_ros.arm.joints import JOINTS
from simreal_ros.arm.profile import ArmProfile
from simreal_ros.errors import InputError
from simreal_ros.graph.options import GraphOptions
from simreal_ros.nodes import topics
from simreal_ros.nodes.base import GraphNode
from simreal_ros.nodes.conversions import pose_message
from simreal_ros.nodes.images import CameraPublisher
from simreal_ros.rig.episode import start_pose
from simreal_ros.tasks.loading import load_task
from simreal_ros.tasks.world import World
from simreal_ros.twin.file import Twin
from simreal_ros.twin.poses import Poses
from simreal_ros.twin.render import gl_problem
from simreal_ros.vision.bench import Bench, load_bench
from simreal_ros.vision.matching import camera_model

logger = logging.getLogger(__name__)

POSE_PERIOD_NS = 25_000_000


class Bridge:
    def __init__(
        self, node: GraphNode, twin: Twin, calibration: Calibration, profile: ArmProfile, geometry: Geometry
    ) -> None:
        self._node = node
        self.lockstep: bool = node.option("lockstep")
        task = load_task(name) if (name := node.option("task")) else None
        bench = load_bench(path) if (path := node.option("bench")) else None
        self.world = World(twin, task, calibration=calibration, bench=bench, geometry=geometry)
        qos = topics.LOSSLESS if self.lockstep else topics.RELIABLE
        has_object = task is not None and task.has_scene
        self._pose = node.create_publisher(PoseStamped, topics.OBJECT_POSE, qos) if has_object else None
        has_goal = self.world.goal_pose() is not None
        self._goal = node.create_publisher(PoseStamped, topics.GOAL_POSE, qos) if has_goal else None
        self._posed_at = 0
        self._views = None
        self.cameras: tuple[CameraConfig, ...] = ()
        if node.option("use_cameras"):
            if problem := gl_problem():
                logger.warning("Running without cameras. %s", problem)
            else:
                self.cameras = _cameras(node)
                self._views = _RenderThread(node, self.world, bench, self.cameras, lossless=self.lockstep)
        # Like a real arm, the twin starts where it rests, unless a task says where episodes begin.
        rest = None if task else profile.rest_rad
        start = start_pose(task, calibration, profile) if rest is None else rest
        node.parameter("position", start.tolist())
        self.reset()
        # Limp, it would fall from home onto the table while it waits for enable.
        self.world.set_torque(rest is None)

    def reset(self) -> None:
        node = self._node
        position, rate = np.array(node.option("position")), node.option("rate")
        if position.shape != (len(JOINTS),) or not np.all(np.abs(position) < 4) or not 1 <= rate <= 1000:
            raise InputError("position should be six angles in radians, and rate 1 to 1000 steps a second.")
        self.period = 1 / rate
        """Seconds a step, in lockstep."""
        if self._views is not None:
            self._views.reset()
        self.world.reset(node.option("seed"), position=position)

    def publish(self, stamp_ns: int) -> None:
        if self._pose is not None and (self.lockstep or abs(stamp_ns - self._posed_at) >= POSE_PERIOD_NS):
            self._posed_at = stamp_ns
            if self._goal is not None and (goal := self.world.goal_pose()) is not None:
                self._goal.publish(pose_message(stamp_ns, goal))
            if (pose := self.world.object_pose()) is not None:
                self._pose.publish(pose_message(stamp_ns, pose))
        if self._views is not None:
            self._views.offer(stamp_ns)

    def close(self) -> None:
        if self._views is not None:
            self._views.close()


def _cameras(node: GraphNode) -> tuple[CameraConfig, ...]:
    named = parse_cameras(node.option("cameras"))
    size, fps = node.option("camera_size"), node.option("camera_fps")
    options = GraphOptions(cameras=named, camera_size=size, camera_fps=fps, bench=node.option("bench"))
    return tuple(options.rig_cameras.values())


class _RenderThread:
    """Renders from copies of the state, in a thread, so that the control cycle never waits for a frame."""

    def __init__(
        self,
        node: GraphNode,
        world: World,
        bench: Bench | None,
        cameras: Sequence[CameraConfig],
        *,
        lossless: bool,
    ) -> None:
        self._node, self._world, self._bench, self._lossless = node, world, bench, lossless
        self._publishers = {camera.name: CameraPublisher(node, camera.name) for camera in cameras}
        self._own_sizes = {camera.name: format_size(camera.size) for camera in cameras if camera.size}
        self._periods_ns = {camera.name: round(1e9 / camera.fps) for camera in cameras if camera.fps}
        self._due_ns = dict.fromkeys(self._publishers, 0)
        self._sizes: dict[str, tuple[int, int]] = {}
        self._jobs: queue.Queue[tuple[int, dict[str, Poses]] | None] = queue.Queue(maxsize=1)
        self._thread = threading.Thread(target=self._render, name="render", daemon=True)
        self._thread.start()

    def reset(self) -> None:
        self._jobs.join()
        for camera, size in self._own_sizes.items():
            about = f"width x height of the {camera} camera, from the next reset"
            self._sizes[camera] = parse_size(self._node.parameter(f"{camera}_size", size, about))

    def offer(self, stamp_ns: int) -> None:
        if not self._lossless and self._jobs.unfinished_tasks:
            return
        due = [camera for camera, due_ns in self._due_ns.items() if self._lossless or stamp_ns >= due_ns]
        for camera in due:
            self._due_ns[camera] = max(self._due_ns[camera] + self._periods_ns[camera], stamp_ns)
        if cameras := [camera for camera in due if self._publishers[camera].wanted]:
            self._jobs.put((stamp_ns, {camera: self._world.seen_by(camera) for camera in cameras}))

    def _render(self) -> None:
        while job := self._jobs.get():
            stamp_ns, seen = job
            try:
                for camera, poses in seen.items():
                    size = self._sizes[camera]
                    lens = camera_model(self._world.model, self._bench, camera, size)
                    self._publishers[camera].publish(stamp_ns, self._world.image(camera, size, poses), *lens)
            except Exception as error:  # A camera's fault never stops the arm.
                logger.warning("A frame could not be rendered: %s", error)
            finally:
                self._jobs.task_done()
        self._world.close()

    def close(self) -> None:
        self._jobs.put(None)
        self._thread.join()
