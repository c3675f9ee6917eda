"""What the viewer draws: arms, their object, angles and pictures. Live views and recordings share it."""

from itertools import accumulate
from typing import Literal

import numpy as np
import rerun as rr

from simreal_ros.arm import links
from simreal_ros.arm.geometry import Geometry, link_origins
from simreal_ros.arm.joints import JOINTS, FloatArray, JointVector
from simreal_ros.tasks.objects import TableObject

TIMELINE = "time"
Side = Literal["arm", "twin"]
Series = Literal["commanded", "measured", "twin"]
SERIES_COLOURS: dict[Series, tuple[int, int, int]] = {
    "commanded": (190, 190, 190),
    "measured": (255, 209, 31),
    "twin": (70, 170, 255),
}

_GHOST = (*SERIES_COLOURS["twin"], 110)
_GHOST_SCALE = 0.96
"""Of the ghost's shapes, so that it shows only where it leaves the arm, and does not flicker elsewhere."""
_SERVO = (75, 75, 80, 255)
"""Lighter than a real one, to show on a dark background."""
_UNKNOWN_OBJECT = TableObject(shape="sphere", extents=(0.02,) * 3, mass=0, friction=0, colour=(0.9, 0.9, 0.9))


def link_paths(side: Side) -> list[str]:
    """Each link's entity, which lies within its parent's."""
    return list(accumulate((f"/{link.name}" for link in links.LINKS), initial=f"/scene/{side}"))[1:]


def _xyzw(quaternions: FloatArray) -> FloatArray:
    return np.roll(quaternions, -1, axis=-1)


def _rgba(colour: tuple[float, ...]) -> tuple[int, ...]:
    return (*(round(255 * part) for part in colour[:3]), 255)


class Scene:
    """Times are seconds, angles radians, and places are in the base frame. The twin is drawn as a ghost."""

    def __init__(self, stream: rr.RecordingStream) -> None:
        self.stream = stream
        self._drawn: set[tuple[str, str]] = set()
        stream.log("/scene", rr.ViewCoordinates.RIGHT_HAND_Z_UP, static=True)

    def _is_new(self, kind: str, name: str) -> bool:
        known = (kind, name) in self._drawn
        self._drawn.add((kind, name))
        return not known

    def _send(self, path: str, time: FloatArray, columns: rr.ComponentColumnList) -> None:
        self.stream.send_columns(path, [rr.TimeColumn(TIMELINE, duration=time)], columns)

    def _log(self, path: str, time: float, entity: rr.AsComponents) -> None:
        self.stream.set_time(TIMELINE, duration=time)
        self.stream.log(path, entity)

    def move_arm(self, side: Side, time: FloatArray, position: FloatArray, geometry: Geometry) -> None:
        if self._is_new("arm", side):
            self._draw_links(side)
        angles = np.column_stack([np.zeros(len(time)), position])  # The base has no joint.
        for path, (place, (w, x, y, z)), angle in zip(
            link_paths(side), link_origins(geometry), angles.T, strict=True
        ):
            turned = np.outer(np.cos(angle / 2), (w, x, y, z)) + np.outer(np.sin(angle / 2), (-z, y, -x, w))
            turned /= np.linalg.norm(turned, axis=1, keepdims=True)
            places = np.tile(place, (len(time), 1))
            self._send(path, time, rr.Transform3D.columns(translation=places, quaternion=_xyzw(turned)))

    def _draw_links(self, side: Side) -> None:
        palette = {"plastic": _rgba(links.COLOURS["plastic"]), "servo": _SERVO}
        for path, link in zip(link_paths(side), links.LINKS, strict=True):
            for kind in sorted({shape.kind for shape in link.visuals}):
                shapes = [shape for shape in link.visuals if shape.kind == kind]
                colours = [_GHOST if side == "twin" else palette[shape.material] for shape in shapes]
                self.stream.log(f"{path}/{kind}", _solids(side, shapes, colours), static=True)

    def move_object(self, side: Side, time: FloatArray, poses: FloatArray, item: TableObject | None) -> None:
        """``poses`` are x y z qw qx qy qz. A mesh or an open box is drawn as its bounding box."""
        path, item = f"/scene/{side}/object", item or _UNKNOWN_OBJECT
        self._send(
            path, time, rr.Transform3D.columns(translation=poses[:, :3], quaternion=_xyzw(poses[:, 3:]))
        )
        if self._is_new("object", side):
            x, y, z = (edge / 2 for edge in item.extents)
            colour = _GHOST if side == "twin" else _rgba(item.colour)
            shape = links.Shape("cylinder" if item.is_round else "box", (0, 0, 0), (x, y, z))
            ball = rr.Ellipsoids3D(half_sizes=[(x, y, z)], colors=[colour], fill_mode="solid")
            # Not static, or it would stand at the origin until its first pose.
            self._log(path, time[0], ball if item.shape == "sphere" else _solids(side, [shape], [colour]))

    def plot(self, series: Series, time: FloatArray, angles: FloatArray) -> None:
        is_new = self._is_new("series", series)
        for joint, degrees in zip(JOINTS, np.degrees(angles).T, strict=True):
            path = f"/angles/{joint}/{series}"
            if is_new:
                holds: Literal["StepAfter"] | None = "StepAfter" if series == "commanded" else None
                style = rr.SeriesLines(colors=SERIES_COLOURS[series], names=series, interpolation_mode=holds)
                self.stream.log(path, style, static=True)
            self._send(path, time, rr.Scalars.columns(scalars=degrees))

    def tabulate(self, time: float, commanded: JointVector | None, measured: JointVector) -> None:
        """The present angles alone, where their history would show a policy's timing."""
        goals = (
            ["none"] * len(JOINTS) if commanded is None else [f"{round(a)}°" for a in np.degrees(commanded)]
        )
        rows = [
            f"| {joint} | {goal} | {round(angle)}° |"
            for joint, goal, angle in zip(JOINTS, goals, np.degrees(measured), strict=True)
        ]
        text = "\n".join(["| Joint | Commanded | Measured |", "|---|---|---|", *rows])
        self._log("/table", time, rr.TextDocument(text, media_type=rr.MediaType.MARKDOWN))

    def show(self, camera: str, time: float, jpeg: bytes) -> None:
        self._log(camera_path(camera), time, rr.EncodedImage(contents=jpeg, media_type=rr.MediaType.JPEG))

    def caption(self, time: float, text: str) -> None:
        self._log("/caption", time, rr.TextDocument(text, media_type=rr.MediaType.TEXT))


def camera_path(camera: str) -> str:
    return rr.new_entity_path(["cameras", camera])


def _solids(side: Side, shapes: list[links.Shape], colours: list[tuple[int, ...]]) -> rr.AsComponents:
    """``shapes`` are all of one kind."""
    halves = np.array([shape.half_size for shape in shapes]) * (_GHOST_SCALE if side == "twin" else 1)
    centres, turns = [shape.position for shape in shapes], _xyzw(np.array([s.quaternion for s in shapes]))
    if shapes[0].kind == "box":
        return rr.Boxes3D(
            half_sizes=halves, centers=centres, quaternions=turns, colors=colours, fill_mode="solid"
        )
    return rr.Cylinders3D(
        radii=halves[:, 0],
        lengths=2 * halves[:, 2],
        centers=centres,
        quaternions=turns,
        colors=colours,
        fill_mode="solid",
    )
