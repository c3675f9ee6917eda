"""A policy must be trained on what it will be shown."""

import json

import av
import numpy as np
import pyarrow.parquet as pq
import pytest

from simreal_ros.twin.render import gl_problem
from support import simreal

pytest.importorskip("rclpy", reason="needs ROS 2, sourced or from the ros extra")
pytestmark = pytest.mark.skipif(bool(gl_problem()), reason="needs rendered cameras")

WITNESS = """
import numpy as np

class Witness:
    def __init__(self, folder):
        self.folder = folder

    def reset(self, seed):
        self.calls = 0

    def act(self, observation):
        self.calls += 1
        time = observation.time
        action = [40 * np.sin(2 * time), -50, 25, 80, 50 * np.sin(3 * time), 20 + self.calls / 8]
        seen = {"state": observation.position, "task": observation.instruction, **observation.images}
        np.savez(f"{self.folder}/{self.calls}.npz", **seen)
        return action
"""


def video(dataset, camera):
    with av.open(str(dataset / f"videos/observation.images.{camera}/chunk-000/file-000.mp4")) as container:
        return [frame.to_ndarray(format="rgb24").astype(float) for frame in container.decode(video=0)]


@pytest.mark.parametrize("hardware_type", ["emulated", "mujoco"])
@pytest.mark.end_to_end
def test_the_observation_a_policy_gets_live_equals_the_one_exported(tmp_path, hardware_type):
    (live := tmp_path / "live").mkdir()
    (tmp_path / "witness.py").write_text(WITNESS)
    cameras = {camera: {"size": [160, 120]} for camera in ("top", "wrist")}
    policy = {
        "policy": "witness.py:Witness",
        "options": {"folder": str(live)},
        "units": "degrees",
        "rate": 30,
    }
    (tmp_path / "witness.yaml").write_text(json.dumps(policy | {"cameras": cameras}))
    simreal(
        *("up", "--hardware-type", hardware_type, "--policy", tmp_path / "witness.yaml", "--duration", 2.5),
        *("--camera-size", "160x120", "--instruction", "Look about", "--record", tmp_path / "bags"),
    )
    simreal("export", tmp_path / "bags", "--out", dataset := tmp_path / "dataset")

    rows = pq.read_table(dataset / "data/chunk-000/file-000.parquet").to_pylist()
    (task,) = pq.read_table(dataset / "meta/tasks.parquet")["task"].to_pylist()
    seen = {int(path.stem): dict(np.load(path)) for path in live.iterdir()}
    # The gripper's goal counts the calls. A call that overran its tick is answered on a later one, so its
    # action rightly goes with a later observation: only a busy machine makes many of those.
    calls = {round((row["action"][5] - 20) * 8): number for number, row in enumerate(rows)}
    same = {
        call: number
        for call, number in calls.items()
        if np.array_equal(seen[call]["state"].astype(np.float32), rows[number]["observation.state"])
    }
    assert len(same) > max(5, len(calls) / 2)
    assert all(seen[call]["task"] == task == "Look about" for call in same)
    for camera in cameras:
        exported = np.array(video(dataset, camera))[list(same.values())]
        shown = np.array([seen[call][camera] for call in same])
        assert np.abs(exported - shown).mean(axis=(1, 2, 3)).max() < 4, "more than compression"
        # Decoders round colours down, so frames are told apart by the spread of the error in brightness.
        ours, theirs = (images.mean(axis=3, dtype=np.float32) for images in (exported, shown))
        spreads = np.array([(frame - theirs).std(axis=(1, 2)) for frame in ours])
        assert np.all(spreads.diagonal() < spreads.min(axis=1) + 0.5), "another frame is nearer"
        assert np.any(spreads.max(axis=1) > spreads.diagonal() + 1), "the frames are too alike to tell apart"
