"""The default zeros: where the makers' meshes stop each joint, and what that does for real recordings.

The sweep cuts a joint's two links at every millimetre along its axis and out from it. Each cut is a ring,
and a stop is the least turn that brings two surfaces on one ring together. Rings within 17 mm of the axis
are left out, since a link's hub grazes the servo's case there.

The fingertip's lowest height is its first percentile in each 50 mm of reach that holds 2% of the frames
and comes within 30 mm of the table. Nothing is fitted.
"""

from collections.abc import Iterator

import numpy as np

from benchmarks.desk import ABSENT, FOLDER
from benchmarks.public import CUBES, CUBES_ARMS, NO_CUBES, cubes
from benchmarks.rows import Row
from simreal_ros.arm import links
from simreal_ros.arm.geometry import DEFAULT_GEOMETRY, RELEASE_GEOMETRY, Geometry
from simreal_ros.arm.joints import GRIPPER, JOINTS, FloatArray
from simreal_ros.arm.kinematics import gripper_pose
from simreal_ros.twin.skin import _PARTS, find_meshes

MESHES = FOLDER.parent / "so101-model"
_STL_TRIANGLE = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("spare", "<u2")])


def _triangles(link: links.Link) -> FloatArray:
    meshes = find_meshes(str(MESHES))
    return np.concatenate(
        [
            np.fromfile(meshes[mesh], _STL_TRIANGLE, offset=84)["corners"] @ links.rotation_matrix(turn).T
            + at
            for name, mesh, at, turn in _PARTS
            if name == link.name
        ]
    )


def _section(triangles: FloatArray, height: float) -> FloatArray:
    """The segments in which a plane cuts the triangles, as pairs of complex numbers."""
    starts, ends = triangles, np.roll(triangles, 1, axis=1)
    crossing = (starts[..., 2] < height) != (ends[..., 2] < height)
    starts, along = starts[crossing], (ends - starts)[crossing]
    points = starts + along * ((height - starts[:, 2]) / along[:, 2])[:, None]
    return (points[:, :2] @ (1, 1j)).reshape(-1, 2)


def _crossings(segments: FloatArray, radius: float) -> FloatArray:
    """The angles at which a circle about the axis crosses the segments."""
    start, along = segments[:, 0], segments[:, 1] - segments[:, 0]
    a, b, c = np.abs(along) ** 2, (start * along.conj()).real, np.abs(start) ** 2 - radius**2
    with np.errstate(invalid="ignore", divide="ignore"):
        shares = (-b + np.array([[1], [-1]]) * np.sqrt(b * b - a * c)) / a
    return np.angle((start + shares * along)[(shares >= 0) & (shares < 1)])


def stops(joint: int, step: float = 0.001) -> FloatArray:
    """The lower and upper stop, in the makers' degrees."""
    parent, child = links.LINKS[joint : joint + 2]
    fixed = (_triangles(parent) - child.position) @ links.rotation_matrix(child.quaternion)
    turning, turns = _triangles(child), []
    for height in np.arange(turning[..., 2].min() + 0.00013, turning[..., 2].max(), step):
        sections = _section(fixed, height), _section(turning, height)
        for radius in np.arange(0.0171, 0.14, step):
            obstacles, surfaces = (_crossings(section, radius) for section in sections)
            turns.append(np.degrees(obstacles[:, None] - surfaces).ravel() % 360)
    return np.array([np.concatenate(turns).max() - 360, np.concatenate(turns).min()])


def _sweep(quick: bool) -> Iterator[Row]:
    for joint in (2,) if quick else (1, 2, 3):
        (lower, upper), default = stops(joint), np.degrees(DEFAULT_GEOMETRY.offsets[joint])
        text = f"{lower:.1f}°, {upper:.1f}°; middle {(lower + upper) / 2:.2f}°"
        met = bool(abs((lower + upper) / 2 - default) < 0.1)
        yield Row(f"Stops of {JOINTS[joint]}", text, f"The default, {default:.2f}°", met)
    if not quick:
        yield Row("The fingertips touch at", f"{stops(GRIPPER)[0]:.1f}°")


def lowest_by_reach(position: FloatArray, geometry: Geometry) -> list[int]:
    """Millimetres, from near to far."""
    place, rotation = gripper_pose(position, geometry)
    tips = 1000 * (place + rotation @ links.FINGERTIP)
    bands = np.hypot(tips[:, 0], tips[:, 1]) // 50
    heights = [tips[bands == band, 2] for band in np.unique(bands)]
    lowest = [round(np.quantile(some, 0.01)) for some in heights if len(some) >= 0.02 * len(tips)]
    return [height for height in lowest if height < 30]


def _recordings() -> Iterator[Row]:
    for name, arm in CUBES_ARMS:
        position = np.concatenate([episode.position for episode in cubes(name, arm).episodes])
        now, before = (lowest_by_reach(position, one) for one in (DEFAULT_GEOMETRY, RELEASE_GEOMETRY))
        text = f"{', '.join(map(str, now))} mm (as read: {', '.join(map(str, before))})"
        label = f"cubes, {name} {arm or ''}".strip()
        yield Row(f"{label}: lowest fingertip, near to far", text, "Within 9 mm", max(map(abs, now)) <= 9)


def run(quick: bool = False) -> list[Row]:
    rows = list(_sweep(quick)) if MESHES.is_dir() else [Row("The makers' stops", ABSENT)]
    return rows + (list(_recordings()) if CUBES.is_dir() else [Row("The lowest fingertip", NO_CUBES)])
