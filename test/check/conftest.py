"""Demonstrations filmed on a hidden bench, and a policy that has learnt them by heart."""

from dataclasses import replace
from types import SimpleNamespace

import cv2
import numpy as np
import pytest

from simreal_ros import files
from simreal_ros.arm.units import from_radians
from simreal_ros.episodes.source import load_source
from simreal_ros.mirror.cameras.footage import find_footage
from simreal_ros.mirror.moments import Reenactment
from simreal_ros.tasks.task import Task
from simreal_ros.twin.file import load_twin, save_twin
from simreal_ros.vision.bench import save_bench
from support.camera_bench import cluttered_bench
from support.datasets import write_lerobot_v2
from support.demonstrations import GOAL, PLACES, demonstrations
from support.study import _write_video, video_of

SIZE, EVERY = (64, 48), 3
TASK = {
    "kind": "pick_place",
    "instruction": "Move the block.",
    "time_limit": 1,
    "object": {"shape": "box", "size": 0.03},
    "start": {"x": [0.17, 0.23], "y": [0.07, 0.13]},
    "goal": {"position": list(GOAL), "radius": 0.03, "disk": False},
}


def hurried(episode):
    """With fewer frames to draw."""
    time = episode.time[::EVERY] / EVERY
    return replace(
        episode,
        time=time,
        command_time=time,
        position=episode.position[::EVERY],
        command=episode.command[::EVERY],
    )


@pytest.fixture(scope="session")
def filmed(tmp_path_factory):
    """A folder with ``data``, the bench that it was filmed on in ``bench``, and ``memory.npz``."""
    folder, episodes = tmp_path_factory.mktemp("check"), [hurried(one) for one in demonstrations(PLACES[:4])]
    twin, bench = load_twin("default"), cluttered_bench(1, SIZE)
    bench.cameras["top"] = bench.cameras.pop("front")
    bench.backgrounds["top"] = bench.backgrounds.pop("front")
    bench.colour_maps["top"] = bench.colour_maps.pop("front")
    save_twin(folder / "bench/twin.yaml", twin)
    save_bench(folder / "bench/bench.yaml", bench)
    files.write_yaml(folder / "bench/task.yaml", TASK)
    rows = [
        (one.time, *(from_radians(x, "degrees") for x in (one.command, one.position))) for one in episodes
    ]
    features = {f"observation.images.{name}": {"dtype": "video"} for name in bench.cameras}
    write_lerobot_v2(folder / "data", rows, features=features)
    with Reenactment(SimpleNamespace(episodes=episodes), twin, Task(TASK), bench) as drawn:
        for one in episodes:
            for name in bench.cameras:
                frames = [drawn.image(one, time, name, SIZE) for time in one.time]
                _write_video(video_of(folder / "data", one.index, name), frames)
    source = load_source(folder / "data", units="degrees")
    memory = {
        camera.name: [
            cv2.resize(picture, (16, 12), interpolation=cv2.INTER_AREA)
            for clip in camera.clips
            for picture in clip.pictures(range(len(clip.time)))
        ]
        for camera in find_footage(source)
    }
    ahead = [
        np.minimum(np.arange(len(one.time))[:, None] + np.arange(15), len(one.time) - 1) for one in episodes
    ]
    np.savez(
        folder / "memory.npz",
        position=np.concatenate([one.position for one in source.episodes]),
        chunk=np.concatenate([one.command[rows] for one, rows in zip(source.episodes, ahead, strict=True)]),
        **memory,
    )
    return SimpleNamespace(folder=folder, source=source)
