"""A small LeRobot dataset with videos, for studies that have no panel."""

import av
import mujoco
import numpy as np

from simreal_ros.arm.cameras import CameraConfig
from simreal_ros.arm.joints import HOME
from simreal_ros.arm.units import from_radians
from simreal_ros.emulator.views import add_views
from simreal_ros.tasks.loading import load_task
from simreal_ros.twin.model import build_spec
from simreal_ros.twin.render import Renderer
from support.datasets import FOLLOWER, picture, write_lerobot_v2

START = HOME + np.array([0.15, 0, 0, 0, 0.2, 0])
SIZES = {"front": (64, 48), "side": (48, 64), "wrist": (32, 32)}
FRAMES = 41


def write_dataset(root, *, episodes=5, sizes=SIZES, start=START, first_frame=None):
    """In degrees. First frames are ``first_frame(episode, camera)``, or else ``picture(4 * episode)``."""
    time = np.arange(FRAMES) / 30
    motions = []
    for index in range(episodes):
        angles = start + 0.5 * np.sin(np.outer(time, [1 + 0.1 * index, 1.3, -1.1, 0.7, -1.7, 0.4]))
        position = from_radians(FOLLOWER.quantise(angles), "degrees", FOLLOWER)
        motions.append((time, position, position))
    features = {f"observation.images.{name}": {"dtype": "video"} for name in sizes}
    write_lerobot_v2(root, motions, features=features)
    for index in range(episodes):
        for name, size in sizes.items():
            first = first_frame(index, name) if first_frame else picture(4 * index, size)
            _write_video(video_of(root, index, name), [first, *[np.zeros_like(first)] * (FRAMES - 1)])
    return root


def rendered_dataset(root, sizes, episodes=5, turned=None):
    """Its first frames show a cube on as many starts, as the emulated rig's cameras of those names would.

    The camera named by ``turned`` was panned 1° from there.
    """
    spec, task = build_spec(), load_task("pick_place")
    add_views(spec, [CameraConfig(name=name) for name in sizes])
    task.add_to(spec)
    model = spec.compile()
    if turned:
        mujoco.mju_quatIntegrate(model.camera(turned).quat, np.array([0.0, 1, 0]), np.radians(1))
    data = mujoco.MjData(model)
    data.qpos[: len(START)] = START

    def first_frame(episode, camera):
        task.place(model, data, episode)
        return renderer.render(data, camera, sizes[camera])

    with Renderer(model) as renderer:
        return write_dataset(root, episodes=episodes, sizes=sizes, first_frame=first_frame)


def video_of(root, episode, camera):
    return root / "videos" / "chunk-000" / f"observation.images.{camera}" / f"episode_{episode:06d}.mp4"


def _write_video(path, frames):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", rate=30, options={"preset": "ultrafast", "crf": "12"})
        stream.height, stream.width = frames[0].shape[:2]
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        container.mux(stream.encode())
