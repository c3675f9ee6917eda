"""The makers' meshes as the arm's visual geometry. Collisions and inertias do not change."""

import importlib.util
import logging
import os
from pathlib import Path

import mujoco

from simreal_ros.errors import InputError
from simreal_ros.twin.decimation import decimated_stl
from simreal_ros.twin.model import LOOKS_GROUP

logger = logging.getLogger(__name__)

MENAGERIE = "menagerie"
MAX_MESH_BYTES = 10 << 20

_SERVO = "sts3215_03a_v1"
# Where each mesh sits in its link, from so101_new_calib.xml in TheRobotStudio/SO-ARM100 (Apache-2.0).
_PARTS = (
    ("base", "base_motor_holder_so101_v1", (-0.0063647, -0.0000994, -0.0024), (1, 1, 1, 1)),
    ("base", "base_so101_v2", (-0.0063647, 0, -0.0024), (1, 1, 1, 1)),
    ("base", _SERVO, (0.0263353, 0, 0.0437), (1, 0, 0, 0)),
    ("base", "waveshare_mounting_plate_so101_v2", (-0.0309827, -0.0001994, 0.0474), (1, 1, 1, 1)),
    ("shoulder", _SERVO, (-0.0303992, 0.0004222, -0.0417), (1, 1, 1, -1)),
    ("shoulder", "motor_holder_so101_base_v1", (-0.0675992, -0.0001778, 0.0158499), (1, 1, -1, 1)),
    ("shoulder", "rotation_pitch_so101_v1", (0.0122008, 0.0000222, 0.0464), (1, -1, 0, 0)),
    ("upper_arm", _SERVO, (-0.11257, -0.0155, 0.0187), (0, -1, 1, 0)),
    ("upper_arm", "upper_arm_so101_v1", (-0.065085, 0.012, 0.0182), (0, 1, 0, 0)),
    ("lower_arm", "under_arm_so101_v1", (-0.0648499, -0.032, 0.0182), (0, 1, 0, 0)),
    ("lower_arm", "motor_holder_so101_wrist_v1", (-0.0648499, -0.032, 0.018), (0, 1, 0, 0)),
    ("lower_arm", _SERVO, (-0.1224, 0.0052, 0.0187), (0, 0, 1, 0)),
    ("wrist", "sts3215_03a_no_horn_v1", (0, -0.0424, 0.0306), (1, 1, 1, -1)),
    ("wrist", "wrist_roll_pitch_so101_v2", (0, -0.028, 0.0181), (1, -1, -1, -1)),
    ("gripper", _SERVO, (0.0077, 0.0001, -0.0234), (1, -1, 0, 0)),
    ("gripper", "wrist_roll_follower_so101_v1", (0, -0.0002182, 0.0009497), (0, 1, 0, 0)),
    ("moving_jaw", "moving_jaw_so101_v1", (0, 0, 0.0189), (1, 0, 0, 0)),
)
_CELL = 0.005
_FINER_CELLS = {"wrist_roll_follower_so101_v1": 0.002, "moving_jaw_so101_v1": 0.002}
"""Metres of detail that decimation merges. A wrist camera sees the fingers from close by."""
_MESHES = tuple(sorted({mesh for _, mesh, _, _ in _PARTS}))
_BELOW = ("", "assets", "Simulation/SO101/assets", "robotstudio_so101/assets")


def find_meshes(skin: str, relative_to: Path = Path()) -> dict[str, Path]:
    """The STL files, by name, from a folder, a checkout or ``menagerie``."""
    root = _menagerie() if skin.strip().lower() == MENAGERIE else relative_to / Path(skin).expanduser()
    found = [{path.stem.lower(): path for path in (root / below).glob("*.[sS][tT][lL]")} for below in _BELOW]
    best = max(found, key=lambda paths: len(paths.keys() & _MESHES))
    if missing := [f"{mesh}.stl" for mesh in _MESHES if mesh not in best]:
        raise InputError(
            f"{root} lacks {len(missing)} of the makers' meshes, such as {missing[0]}. Name the folder "
            f"Simulation/SO101 of TheRobotStudio/SO-ARM100, or `{MENAGERIE}`."
        )
    for mesh in _MESHES:
        _check_stl(best[mesh])
    return {mesh: best[mesh].resolve() for mesh in _MESHES}


def skin_for(bench: Path, given: str | None) -> str | None:
    """A skin as that bench file names it, from its own folder. By default Menagerie's, if installed."""
    if given is None:
        if not importlib.util.find_spec("mujoco_menagerie"):
            return None
        try:
            return skin_for(bench, MENAGERIE)
        except InputError as error:
            logger.warning("%s", error)
            return None
    if given.lower() == "none":
        return None
    find_meshes(given)
    if given.lower() == MENAGERIE or Path(given).expanduser().is_absolute():
        return given
    return os.path.relpath(Path(given).resolve(), bench.resolve().parent)


def _check_stl(path: Path) -> None:
    size = path.stat().st_size
    if size > MAX_MESH_BYTES:
        raise InputError(f"{path} is over the limit of {MAX_MESH_BYTES >> 20} MiB. Use the makers' file.")
    with open(path, "rb") as stream:
        triangles = int.from_bytes(stream.read(84)[80:], "little")
    if not triangles or size != 84 + 50 * triangles:
        raise InputError(f"{path} is not a whole binary STL. Download it again (with Git, `git lfs pull`).")


def _menagerie() -> Path:
    try:
        import mujoco_menagerie
    except ImportError:
        raise InputError(f"The skin `{MENAGERIE}` needs a package: `pip install mujoco-menagerie`.") from None
    try:
        return Path(mujoco_menagerie.get("robotstudio_so101").path())
    except mujoco_menagerie.MenagerieError as error:
        raise InputError(f"Cannot get Menagerie's meshes ({error}). Name a folder of them instead.") from None


def apply_skin(spec: mujoco.MjSpec, meshes: dict[str, Path], *, decimated: bool = True) -> None:
    """Replace the primitives that are drawn in a spec from ``build_spec``."""
    for link in {link for link, *_ in _PARTS}:
        for geom in list(spec.body(link).geoms):
            if geom.group == LOOKS_GROUP:
                spec.delete(geom)
    for name, path in meshes.items():
        if decimated:
            vertices, faces = decimated_stl(path, _FINER_CELLS.get(name, _CELL))
            mesh = spec.add_mesh(name=name, uservert=vertices.ravel(), userface=faces.ravel())
            mesh.inertia = mujoco.mjtMeshInertia.mjMESH_INERTIA_SHELL  # It may no longer be closed.
        else:
            spec.add_mesh(name=name, file=str(path))
    for link, name, position, quaternion in _PARTS:
        spec.body(link).add_geom(
            type=mujoco.mjtGeom.mjGEOM_MESH,
            meshname=name,
            pos=position,
            quat=quaternion,
            material="servo" if name.startswith("sts3215") else "plastic",
            group=LOOKS_GROUP,
            contype=0,
            conaffinity=0,
        )
