"""An episode of a panel, written as a video or a bag while it runs."""

import math
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import av
import numpy as np

from simreal_ros import files
from simreal_ros.episodes.bags import messages
from simreal_ros.episodes.bags.writer import BagWriter
from simreal_ros.errors import SimrealError
from simreal_ros.panels.plan import Run
from simreal_ros.policies.loop import PolicyLoop
from simreal_ros.rig.episode import EpisodeOutcome
from simreal_ros.rig.twin_arm import Tick, TwinArm
from simreal_ros.tasks.world import World
from simreal_ros.twin.render import Image, gl_problem

EPOCH_NS = 10**9
"""A zero stamp means "now" in ROS, so simulated time starts a second later."""


@dataclass(frozen=True, kw_only=True)
class Outputs:
    video: str | None = None
    bag: str | None = None
    views: int | None = None
    """How many of the world's to show. None is all."""
    camera: str | None = None
    """Film this one alone or, if the world lacks it, the first view."""
    size: tuple[int, int] = (640, 480)
    fps: int = 30
    quality: int = 20
    """H.264's constant rate factor: lower is better."""


def record_episode(arm: TwinArm, loop: PolicyLoop, run: Run, outputs: Outputs) -> EpisodeOutcome:
    with ExitStack() as stack:
        world, bag = arm.world, None
        if outputs.video is not None:
            arm.watchers.append(_filming(stack, world, Path(outputs.video), outputs, 1 / loop.spec.rate))
        if outputs.bag is not None:
            bag = stack.enter_context(BagWriter(Path(outputs.bag), _metadata(world, loop, run)))
            arm.watchers.append(_recording(bag, world, outputs))
        outcome = arm.run(loop)
        if bag is not None and (score := outcome.score):
            failure = outcome.metadata()["failure"]
            bag.update({"success": score.success, "progress": score.progress, "failure": failure})
    return outcome


@contextmanager
def open_video(
    path: Path, size: tuple[int, int], fps: int, quality: int, comment: str = ""
) -> Iterator[Callable[[Image], None]]:
    """Yield a function that adds an RGB frame to an MP4 that browsers play. It appears only once whole."""
    with (
        files.replacing(path) as scratch,
        av.open(str(scratch), "w", format="mp4", options={"movflags": "faststart"}) as container,
    ):
        container.metadata["comment"] = comment
        stream: Any = container.add_stream("h264", fps, options={"crf": str(quality), "preset": "faster"})
        (stream.width, stream.height), stream.pix_fmt = size, "yuv420p"
        yield lambda picture: container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, "rgb24")))
        container.mux(stream.encode())


def _filming(
    stack: ExitStack, world: World, path: Path, outputs: Outputs, period: float
) -> Callable[[Tick], None]:
    """The cameras side by side, at the video's rate whatever the policy's."""
    if problem := gl_problem():
        raise SimrealError(problem)
    cameras = world.views[: outputs.views]
    if outputs.camera:
        cameras = [outputs.camera if outputs.camera in world.cameras else cameras[0]]
    size = outputs.size[0] * len(cameras), outputs.size[1]
    write = stack.enter_context(open_video(path, size, outputs.fps, outputs.quality))
    written = 0

    def watch(tick: Tick) -> None:
        nonlocal written
        due = math.ceil((tick.time + period) * outputs.fps - 1e-6)
        if due > written:
            views = np.hstack([world.image(camera, outputs.size) for camera in cameras])
            for _ in range(due - written):
                write(views)
            written = due

    return watch


def _recording(bag: BagWriter, world: World, outputs: Outputs) -> Callable[[Tick], None]:
    cameras = [] if gl_problem() else world.views[: outputs.views]

    def watch(tick: Tick) -> None:
        stamp, state = EPOCH_NS + round(tick.time * 1e9), tick.state

        def joints(topic: str, *values: Any) -> None:
            bag.write(
                f"/follower/{topic}", messages.JOINT_STATE, stamp, messages.encode_joint_state(stamp, *values)
            )

        joints("joint_states", state.position, state.velocity, state.load)
        for topic, pose in (("object_pose", world.object_pose()), ("goal_pose", world.goal_pose())):
            if pose is not None:
                bag.write(f"/scene/{topic}", messages.POSE, stamp, messages.encode_pose(stamp, pose))
        for camera in cameras:
            picture = messages.encode_image(stamp, world.image(camera, outputs.size))
            bag.write(
                f"/{messages.camera_topic(camera)}/compressed", messages.COMPRESSED_IMAGE, stamp, picture
            )
        for topic, goal in (("joint_commands", tick.command), ("applied_commands", tick.applied)):
            if goal is not None:
                joints(topic, goal)

    return watch


def _metadata(world: World, loop: PolicyLoop, run: Run) -> dict[str, Any]:
    change = run.perturbation
    return {
        "backend": "mujoco",
        "mode": "lockstep",
        "policy": run.policy,
        "task": world.task and world.task.name,
        "instruction": world.instruction,
        "seed": run.seed,
        "rate": loop.spec.rate,
        "calibration": world.calibration.to_dict(),
        "settings": world.settings.model_dump(),
        "twin": world.twin.digest,
        "geometry": world.geometry.model_dump(),
        "perturbation": change and {"factor": change.factor, "level": change.level, "seed": change.seed},
    }
