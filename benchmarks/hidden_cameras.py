"""Datasets whose cameras are known, but not told: the makers' meshes, drawn over real recorded motion.

Nothing of the twin draws them. The model is the makers' own MJCF under a plain ``mujoco.Renderer``, and the
seed chooses the cameras, their lags, the arm's zeros and colours, the light and the clutter.

    python -m benchmarks.hidden_cameras OUT --seed 1 --motion cubes
"""

import argparse
import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

os.environ.setdefault("MUJOCO_GL", "egl")

import cv2
import mujoco
import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from benchmarks import desk, public
from simreal_ros.arm.calibration import DEFAULT_CALIBRATION
from simreal_ros.arm.geometry import DEFAULT_GEOMETRY
from simreal_ros.arm.joints import FloatArray
from simreal_ros.arm.units import from_radians
from simreal_ros.episodes.bags.messages import Image
from simreal_ros.episodes.episode import Episode
from simreal_ros.episodes.lerobot.sidecar import Sidecar
from simreal_ros.episodes.lerobot.writer import DatasetWriter

MODEL = desk.FOLDER.parent / "so101-model"
WIDTH, HEIGHT, FPS = 320, 240, 30
MOTIONS = ("cubes", "desk")
CUBE, TABLE = 0.028, -0.003
"""Metres: the cube's edge, and the table's height in the base's frame."""
_CELL = 0.002
"""Metres. Vertices that share a cell of this size are merged, since drawing is ten times slower without."""
_PLASTICS = ((1, 0.82, 0.12), (0.92, 0.92, 0.9), (0.12, 0.12, 0.13), (0.9, 0.35, 0.1), (0.2, 0.35, 0.8))


@dataclass(frozen=True)
class HiddenCamera:
    """In the base's frame, or in the makers' ``gripper`` link for a wrist camera."""

    position: list[float]
    rotation: list[list[float]]
    """Its columns are right, down and forward."""
    focal: float
    lag: float
    """Seconds by which a picture is older than the joints of its frame."""


def motion(name: str, episodes: int) -> Sequence[Episode]:
    chosen = f"0-{episodes - 1}"
    return (desk.desk("left", chosen) if name == "desk" else public.cubes("stack", episodes=chosen)).episodes


def _decimated(path: Path) -> tuple[FloatArray, FloatArray]:
    record = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])
    corners = np.fromfile(path, record, offset=84)["corners"].reshape(-1, 3).astype(float)
    cells = np.unique(np.round(corners / _CELL), axis=0, return_inverse=True)[1].ravel()
    vertices = np.column_stack([np.bincount(cells, axis) for axis in corners.T]) / np.bincount(cells)[:, None]
    faces = cells.reshape(-1, 3)
    return vertices, np.unique(faces[(faces != np.roll(faces, 1, axis=1)).all(axis=1)], axis=0)


def _aimed(
    rng: np.random.Generator, position: FloatArray, target: FloatArray, up: FloatArray
) -> HiddenCamera:
    forward = (target - position) / np.linalg.norm(target - position)
    right = np.cross(forward, up) / np.linalg.norm(np.cross(forward, up))
    level = np.column_stack([right, np.cross(forward, right), forward])
    rotation = level @ Rotation.from_euler("z", rng.normal(0, 6), degrees=True).as_matrix()
    focal = HEIGHT / 2 / np.tan(np.radians(rng.uniform(42, 70)) / 2)
    return HiddenCamera(position.tolist(), rotation.tolist(), focal, rng.uniform(0, 0.1))


def _cameras(rng: np.random.Generator) -> dict[str, HiddenCamera]:
    azimuth, elevation = np.radians([rng.uniform(-150, 150), rng.uniform(10, 85)])
    target = np.array([0.18, 0, 0.08]) + rng.normal(0, 0.03, 3)
    outward = np.array([np.cos(azimuth), np.sin(azimuth), np.tan(elevation)]) * np.cos(elevation)
    front = _aimed(rng, target + rng.uniform(0.45, 0.85) * outward, target, np.array([0, 0, 1]))
    side = Rotation.from_euler("z", rng.choice([0, 90, 180]), degrees=True)
    mount = side.apply(np.array([0, 0.06, -0.01]) + rng.normal(0, 0.006, 3))
    wrist = _aimed(rng, mount, np.array([0, 0, -0.13]) + rng.normal(0, 0.008, 3), side.apply([0, 1, 0]))
    return {"front": front, "wrist": wrist}


def _littered(rng: np.random.Generator, size: int = 512) -> Image:
    picture = cv2.resize(rng.normal(rng.uniform(70, 200, 3), 14, (24, 24, 3)), (size, size))
    picture = np.clip(picture + rng.normal(0, 6, (size, size, 1)), 0, 255).astype(np.uint8)
    for _ in range(260):
        corners = rng.uniform(0, size, 2) + rng.normal(0, rng.uniform(2, 14), (4, 2))
        colour = np.clip(rng.uniform(20, 235) + rng.normal(0, 35, 3), 0, 255)
        cv2.fillPoly(picture, [corners.astype(np.int32)], colour.tolist(), cv2.LINE_AA)
    return picture


def _furnish(spec: mujoco.MjSpec, rng: np.random.Generator) -> None:
    """A littered table and walls, boxes beyond the arm's reach, a light, and a cube that can be moved."""
    world, box, plane = spec.worldbody, mujoco.mjtGeom.mjGEOM_BOX, mujoco.mjtGeom.mjGEOM_PLANE
    texture = spec.add_texture(name="litter", type=mujoco.mjtTexture.mjTEXTURE_2D, width=512, height=512)
    texture.nchannel, texture.data = 3, _littered(rng).tobytes()
    material = spec.add_material(name="litter", texrepeat=[4, 4], specular=0)
    material.textures[mujoco.mjtTextureRole.mjTEXROLE_RGB] = "litter"
    world.add_geom(type=plane, size=[1.3, 1.3, 1], pos=[0, 0, TABLE], material="litter")
    for inward in np.array([[1, 0, 0], [-1, 0, 0], [0, 1, 0], [0, -1, 0]]):
        wall = world.add_geom(type=plane, size=[1.3, 1.3, 1], pos=-1.3 * inward, material="litter")
        mujoco.mju_quatZ2Vec(wall.quat, inward.astype(float))
    for angle in rng.uniform(-np.pi, np.pi, 14):
        size, reach = rng.uniform(0.015, 0.05, 3), rng.uniform(0.45, 0.7)
        place = [reach * np.cos(angle), reach * np.sin(angle), size[2]]
        world.add_geom(type=box, size=size, pos=place, rgba=[*rng.uniform(0, 1, 3), 1])
    lamp = np.array([*rng.normal(0, 0.6, 2), 1.6])
    world.add_light(pos=lamp, dir=-lamp, diffuse=[0.45] * 3, cutoff=50, exponent=0)
    spec.visual.headlight.ambient, spec.visual.headlight.diffuse = [0.3] * 3, [0.3] * 3
    spec.visual.quality.shadowsize, spec.visual.quality.offsamples = 512, 0
    colour = [*rng.uniform(0, 1, 3), 1]
    world.add_body(mocap=True).add_geom(name="cube", type=box, size=[CUBE / 2] * 3, rgba=colour)


class HiddenBench:
    def __init__(self, seed: int) -> None:
        self._rng = rng = np.random.default_rng(seed)
        self.cameras = _cameras(rng)
        # The pan's zero only turns the whole bench, so it is left alone.
        self.offsets = DEFAULT_GEOMETRY.offsets + np.radians(rng.normal(0, [0, 1.5, 1.5, 1.5, 4, 2]))
        spec = mujoco.MjSpec.from_file(str(MODEL / "so101_new_calib.xml"))
        for mesh in spec.meshes:
            vertices, faces = _decimated(MODEL / "assets" / mesh.file)
            mesh.name, mesh.file = Path(mesh.file).stem, ""
            mesh.uservert, mesh.userface = vertices.ravel(), faces.ravel()
        for material in spec.materials:
            if "sts3215" not in material.name:
                material.rgba = [*_PLASTICS[seed % len(_PLASTICS)], 1]
        _furnish(spec, rng)
        for name, camera in self.cameras.items():
            x, y, z, w = Rotation.from_matrix(np.array(camera.rotation) * [1, -1, -1]).as_quat()
            (spec.body("gripper") if name == "wrist" else spec.worldbody).add_camera(
                name=name,
                pos=camera.position,
                quat=[w, x, y, z],
                fovy=np.degrees(2 * np.arctan(HEIGHT / 2 / camera.focal)),
            )
        spec.stat.extent, spec.visual.map.znear = 1.0, 0.01
        self._model = spec.compile()
        self._data = mujoco.MjData(self._model)
        self._renderer = mujoco.Renderer(self._model, HEIGHT, WIDTH)
        self._noise = rng.normal(0, 2, (HEIGHT + 32, WIDTH, 3)).astype(np.float32)

    def _pose(self, readings: FloatArray) -> FloatArray:
        """Pose the arm, and return a place between its jaws."""
        self._data.qpos[:] = readings + self.offsets
        mujoco.mj_kinematics(self._model, self._data)
        site = self._data.site("gripperframe")
        return site.xpos + site.xmat.reshape(3, 3) @ [0, 0, 0.014]

    def frames(self, camera: str, position: FloatArray, numbers: Sequence[int]) -> Iterator[Image]:
        """The cube lies where the hand is lowest in mid-episode, and then goes with it for a fifth of it."""
        count = len(position)
        hand = np.array([self._pose(readings) for readings in position])
        taken = count // 5 + int(np.argmin(hand[count // 5 : count // 2, 2]))
        for number in numbers:
            moment = number - self.cameras[camera].lag * FPS
            self._data.mocap_pos[0] = hand[int(np.clip(moment, taken, taken + count // 5))]
            readings = np.array([np.interp(moment, np.arange(count), joint) for joint in position.T])
            yield self.picture(camera, readings, 1 + 0.03 * np.sin(number / 40), self._rng)

    def place_cube(self, pose: FloatArray, colour: Sequence[float]) -> None:
        """``pose`` is a position in the base's frame, and a quaternion."""
        self._data.mocap_pos[0], self._data.mocap_quat[0] = pose[:3], pose[3:]
        self._model.geom("cube").rgba[:3] = colour

    def picture(self, camera: str, readings: FloatArray, gain: ArrayLike, rng: np.random.Generator) -> Image:
        """``gain`` is one for all colours, or one for each. ``rng`` chooses the sensor's noise."""
        self._pose(readings)
        mujoco.mj_camlight(self._model, self._data)
        self._renderer.update_scene(self._data, camera)
        self._renderer.scene.flags[mujoco.mjtRndFlag.mjRND_SHADOW] = camera == "front"
        picture = cv2.GaussianBlur(self._renderer.render(), (3, 3), 0.6)
        noise = self._noise[rng.integers(32) :][:HEIGHT]
        return np.clip(picture * np.asarray(gain, np.float32) + noise, 0, 255).astype(np.uint8)

    def truth(self) -> dict[str, object]:
        cameras = {name: asdict(camera) for name, camera in self.cameras.items()}
        return {"cameras": cameras, "offsets": self.offsets.tolist()}


def write_dataset(
    root: Path,
    seed: int,
    episodes: Sequence[Episode],
    cameras: Sequence[str] = ("front", "wrist"),
    *,
    size: tuple[int, int] = (WIDTH, HEIGHT),
    codec: str = "h264",
) -> None:
    """A LeRobot dataset at 30 frames a second, with ``truth.json`` in its folder.

    The pictures are scaled to ``size``, and the truth is of those before that.
    """
    bench = HiddenBench(seed)
    sidecar = Sidecar(units="degrees", calibration=DEFAULT_CALIBRATION.to_dict())
    writer = DatasetWriter(root, FPS, sidecar, codec=codec, robot_type="so101_follower")
    for episode in episodes:
        time = np.arange(episode.time[0], episode.time[-1], 1 / FPS)
        position = np.column_stack([np.interp(time, episode.time, joint) for joint in episode.position.T])
        command = np.column_stack(
            [np.interp(time, episode.command_time, joint) for joint in episode.command.T]
        )
        vectors = {
            "action": from_radians(command, "degrees"),
            "observation.state": from_radians(position, "degrees"),
        }
        images = {
            name: (cv2.resize(frame, size) for frame in bench.frames(name, position, range(len(time))))
            for name in cameras
        }
        writer.add_episode(vectors, images, "Move the cube", {})
    writer.finish()
    (root / "truth.json").write_text(json.dumps(bench.truth(), indent=2))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--motion", choices=MOTIONS, default=MOTIONS[0])
    parser.add_argument("--episodes", type=int, default=6)
    args = parser.parse_args()
    write_dataset(args.out, args.seed, motion(args.motion, args.episodes))
