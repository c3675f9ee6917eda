"""Three cameras by the user's names, through the camera nodes to a policy, a recording and a dataset."""

import itertools
import json

import av
import cv2
import numpy as np
import pytest

from simreal_ros.twin.render import gl_problem
from support import simreal

pytest.importorskip("rclpy", reason="needs ROS 2, sourced or from the ros extra")

SIZES = {"front": (128, 96), "side": (96, 128), "wrist": (64, 48)}
WITNESS = f"""
import numpy as np
from simreal_ros import PolicySpec

class Witness:
    spec = PolicySpec(rate=5, cameras={SIZES})

    def reset(self, seed):
        pass

    def act(self, observation):
        np.savez(__file__ + ".npz", **observation.images)
        return observation.position
"""


@pytest.mark.skipif(bool(gl_problem()), reason="needs rendered cameras")
@pytest.mark.end_to_end
def test_a_policy_and_an_export_get_each_named_camera_at_its_own_size(tmp_path):
    (tmp_path / "witness.py").write_text(WITNESS)
    simreal(
        *("up", "--hardware-type", "emulated", "--policy", f"{tmp_path}/witness.py:Witness", "--duration", 3),
        *("--camera", "Front", "--camera", "side,rotation=90", "--camera", "wrist,size=64x48"),
        *(
            "--camera-size",
            "128x96",
            "--camera-fps",
            5,
            "--instruction",
            "Look",
            "--record",
            tmp_path / "bags",
        ),
    )
    simreal("export", tmp_path / "bags", "--out", dataset := tmp_path / "dataset")

    seen = dict(np.load(tmp_path / "witness.py.npz"))
    features = json.loads((dataset / "meta/info.json").read_text())["features"]
    shapes = {key.rpartition(".")[2]: each["shape"] for key, each in features.items() if "images" in key}
    assert shapes == {name: [height, width, 3] for name, (width, height) in SIZES.items()}
    for name, image in seen.items():
        with av.open(str(dataset / f"videos/observation.images.{name}/chunk-000/file-000.mp4")) as video:
            *_, last = video.decode(video=0)
            assert np.abs(last.to_ndarray(format="rgb24").astype(float) - image).mean() < 5
    small = [cv2.resize(image, (32, 32)).astype(float) for image in seen.values()]
    assert min(np.abs(a - b).mean() for a, b in itertools.combinations(small, 2)) > 5
