"""Where an object stands on the table, from one calibrated camera, by its marker or by its colour.

One camera cannot tell height, so the object is taken to stand upright on the table, or on a stand that its
line of sight meets. Whatever does not look like that, in size and in outline, is not reported.
"""

import colorsys
import contextlib
import math
from collections.abc import Sequence

import cv2
import numpy as np

from simreal_ros.arm.joints import FloatArray, JointVector
from simreal_ros.arm.kinematics import gripper_pose
from simreal_ros.errors import InputError
from simreal_ros.vision.calibration import CameraCalibration
from simreal_ros.vision.images import Image, grey_for_markers, size_of
from simreal_ros.vision.target import Stand, Target, silhouette, surface_points

MAX_REACH_M = 0.6
"""Anything further from the base is not on the arm's part of the table."""
HUE_TOLERANCE_DEG = 16
MIN_SATURATION = 0.3
"""The lowest saturation of a colour that can be tracked."""

_MIN_AREA_PX = 40
_CARRIED_ABOVE_M = 0.003
_OUTLINE_TOLERANCE_M = 0.0018
_OUTLINE_TOLERANCE_PX = 1.2
_ANGLES = np.linspace(0, 2 * math.pi, 32, endpoint=False)
_DIRECTIONS = np.array([np.cos(_ANGLES), np.sin(_ANGLES)])
_MARKER_CORNERS = np.array([-1 + 1j, 1 + 1j, 1 - 1j, -1 - 1j]) / 2
"""In OpenCV's order, as x + iy in the object's frame: the marker's top is toward +y."""


class _NoPoseError(Exception):
    """Why there is no pose, in words for the operator."""


class ObjectTracker:
    """Each frame is judged alone: a pose is never carried over from an earlier one."""

    def __init__(self, camera: CameraCalibration, target: Target, stands: Sequence[Stand] = ()) -> None:
        self._calibration = self._camera = camera
        self._target, self._stands = target, sorted(stands, key=lambda stand: -stand.height)
        self._centre_height = target.extents[2] / 2
        """The height of the object's centre, on the surface that is being tried."""
        self.problem: str | None = None
        """Why the last frame gave no pose."""
        self._hue, saturation, value = colorsys.rgb_to_hsv(*target.colour)
        self._least = (round(255 * saturation / 2), round(255 * value / 5))
        if target.marker is None and (saturation < MIN_SATURATION or value < 0.2):
            raise InputError(
                f"The object's colour {list(target.colour)} is too near to grey for the camera to follow. "
                "In the task file, give the object a strong colour or a marker."
            )
        self._points = surface_points(target)
        if len(self._points) > 1000:
            extremes = self._points @ np.random.default_rng(0).normal(size=(3, 300))
            self._points = self._points[np.unique(extremes.argmax(axis=0))]
        options = cv2.aruco.DetectorParameters()
        options.cornerRefinementMethod = cv2.aruco.CORNER_REFINE_SUBPIX
        # The white label's own outline would otherwise be taken for the marker's, and hide it.
        options.minMarkerDistanceRate = 0.02
        self._detector = cv2.aruco.ArucoDetector(
            cv2.aruco.getPredefinedDictionary(cv2.aruco.DICT_4X4_50), options
        )

    def locate(self, rgb: Image, position: JointVector | None = None) -> FloatArray | None:
        """x, y, z, qw, qx, qy, qz, or None when the object is hidden, partly hidden or not the only one.

        By colour, the yaw is known only up to the object's symmetry, and is the one nearest to zero.
        With the arm's ``position``, an object that may be in its raised jaws gives None too.
        """
        if size_of(rgb) != self._camera.size:
            self._camera = self._calibration.for_frames(size_of(rgb))
        try:
            place = self._on_any_surface(rgb)
            if position is not None and self._may_be_carried(place, position):
                raise _NoPoseError("the object may be in the gripper")
        except _NoPoseError as unseen:
            self.problem = str(unseen)
            return None
        self.problem = None
        return self._pose(place)

    def _on_any_surface(self, rgb: Image) -> FloatArray:
        for stand in self._stands:
            with contextlib.suppress(_NoPoseError):
                place = self._standing_at(rgb, stand.height)
                if cv2.pointPolygonTest(stand.outline.astype(np.float32), place[:2].tolist(), False) > 0:
                    return place
        return self._standing_at(rgb, 0.0)

    def _standing_at(self, rgb: Image, height: float) -> FloatArray:
        self._centre_height = height + self._target.extents[2] / 2
        return self._by_colour(rgb) if self._target.marker is None else self._by_marker(rgb)

    def _pose(self, place: FloatArray) -> FloatArray:
        x, y, yaw = place
        return np.array([x, y, self._centre_height, math.cos(yaw / 2), 0, 0, math.sin(yaw / 2)])

    def _may_be_carried(self, place: FloatArray, position: JointVector) -> bool:
        """Whether the line of sight passes between the jaws, above the table. It would look no different."""
        origin, rotation = gripper_pose(position)
        half_width = max(self._target.extents[:2]) / 2
        jaws, standing = origin + rotation[:, 2] * half_width, self._pose(place)[:3]
        sight = self._camera.position - standing
        nearest = standing + sight * ((jaws - standing) @ sight) / (sight @ sight)
        return bool(
            nearest[2] - standing[2] > _CARRIED_ABOVE_M and math.dist(nearest, jaws) < half_width + 0.005
        )

    def _by_marker(self, rgb: Image) -> FloatArray:
        target = self._target
        top = self._centre_height + target.extents[2] / 2
        grey, zoom = grey_for_markers(rgb)
        corners, ids, _ = self._detector.detectMarkers(grey)
        squares = [
            self._camera.on_plane((square + 0.5) / zoom - 0.5, top)[:, :2] @ (1, 1j)
            for square, number in zip(corners, () if ids is None else ids.ravel(), strict=True)
            if number == target.marker
        ]
        squares = [square for square in squares if abs(square.mean()) < MAX_REACH_M]
        if not squares:
            raise _NoPoseError(f"marker {target.marker} is not in view")
        if any(abs(square.mean() - squares[0].mean()) > target.marker_size / 2 for square in squares):
            raise _NoPoseError(f"marker {target.marker} is in view more than once")
        centre = squares[0].mean()
        # The best turn and scale of a unit square, as one complex number.
        similarity = np.vdot(_MARKER_CORNERS, squares[0] - centre) / 2
        skew = np.abs(squares[0] - centre - similarity * _MARKER_CORNERS).max()
        if abs(abs(similarity) / target.marker_size - 1) > 0.1 or skew > 0.1 * target.marker_size:
            raise _NoPoseError(
                f"marker {target.marker} does not look {target.marker_size * 1000:.3g} mm square: the object "
                "is lifted or tipped, or the marker has another size"
            )
        return np.array([centre.real, centre.imag, np.angle(similarity)])

    def _by_colour(self, rgb: Image) -> FloatArray:
        hsv = np.asarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2HSV_FULL), dtype=np.uint8)
        hue = round(self._hue * 256)
        outline, centre = self._only_patch(hsv, hue)
        try:
            return self._place(outline, centre)
        except _NoPoseError:
            # Where the real hue is near the edge of the tolerance, a shaded face falls outside it.
            inside = cv2.fillPoly(np.zeros(hsv.shape[:2], np.uint8), [outline.astype(np.int32)], (1,)) > 0
            offset = round(float(np.median((hsv[..., 0][inside].astype(int) - hue + 128) % 256 - 128)))
            if abs(offset) < 2:
                raise
        return self._place(*self._only_patch(hsv, hue + offset))

    def _only_patch(self, hsv: Image, hue: int) -> tuple[FloatArray, FloatArray]:
        patches = self._patches(hsv, hue)
        if not patches:
            raise _NoPoseError("the object is not in view")
        if len(patches) > 1:
            raise _NoPoseError("more than one patch of the object's colour and size is in view")
        return patches[0]

    def _place(self, outline: FloatArray, centre: FloatArray) -> FloatArray:
        width, height = self._camera.size
        if outline.min() <= 0 or outline[:, 0].max() >= width - 1 or outline[:, 1].max() >= height - 1:
            raise _NoPoseError("the object is at the edge of the picture")
        place, misfit = self._fit(self._camera.normalise(outline), centre)
        depth = self._camera.to_optical(centre)[2]
        allowed = max(_OUTLINE_TOLERANCE_M / depth, _OUTLINE_TOLERANCE_PX / self._camera.focal[0])
        # Blur and bevels take more off a corner than off a side.
        fits = math.sqrt(np.mean(misfit**2)) < allowed / 2 and np.abs(misfit).max() < 1.5 * allowed
        if not fits or self._share_seen(outline, place) < 0.88:
            raise _NoPoseError("the object is partly hidden, lifted or tipped over")
        return place

    def _patches(self, hsv: Image, hue: int) -> list[tuple[FloatArray, FloatArray]]:
        """The outline, and the rough place, of each patch that could be the object or much of it."""
        reach = round(HUE_TOLERANCE_DEG / 360 * 256)
        mask = np.zeros(hsv.shape[:2], np.uint8)
        for turn in (-256, 0, 256):
            low, high = max(hue + turn - reach, 0), min(hue + turn + reach, 255)
            if low <= high:
                mask |= np.asarray(
                    cv2.inRange(hsv, np.array([low, *self._least]), np.array([high, 255, 255]))
                )
        found = []
        for contour in cv2.findContours(mask, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
            if (area := cv2.contourArea(contour)) < _MIN_AREA_PX:
                continue
            outline = contour.reshape(-1, 2).astype(float)
            middle = (outline.min(axis=0) + outline.max(axis=0)) / 2
            centre = self._camera.on_plane(middle, self._centre_height)[0]
            if math.hypot(*centre[:2]) < MAX_REACH_M:
                whole = self._camera.project(self._points + centre).astype(np.float32)
                if 0.2 < area / cv2.contourArea(cv2.convexHull(whole)) < 3:
                    found.append((outline, centre))
        return found

    def _extents(self, places: FloatArray) -> FloatArray:
        """For rows of x, y and yaw: how far the silhouette reaches in each direction of the image."""
        centres = places[:, :2] @ (1, 1j)
        flat = (self._points[:, :2] @ (1, 1j)) * np.exp(1j * places[:, 2:]) + centres[:, None]
        heights = np.broadcast_to(self._points[:, 2] + self._centre_height, flat.shape)
        optical = self._camera.to_optical(np.stack([flat.real, flat.imag, heights], axis=-1))
        return (optical[..., :2] / optical[..., 2:] @ _DIRECTIONS).max(axis=1)

    def _fit(self, outline: FloatArray, centre: FloatArray) -> tuple[FloatArray, FloatArray]:
        """The place whose silhouette has the outline's extents, and by how much each extent misses."""
        seen = (outline @ _DIRECTIONS).max(axis=0)
        symmetry = self._target.symmetry
        count = max(1, round(math.degrees(symmetry) / 2))
        yaws = (np.arange(count) - count // 2) * symmetry / count
        place = np.array([centre[0], centre[1], 0.0])
        for _ in range(2):
            here, *nudged = self._extents(place + np.array([(0, 0, 0), (1e-3, 0, 0), (0, 1e-3, 0)]))
            # The last column is a margin all round, since where a blurred edge is cut depends on the light.
            slopes = np.column_stack([*((nudged - here) / 1e-3), np.ones(len(seen))])
            gaps = seen - self._extents(np.column_stack([np.tile(place[:2], (count, 1)), yaws]))
            steps = gaps @ np.linalg.pinv(slopes).T
            best = np.square(gaps - steps @ slopes.T).sum(axis=1).argmin()
            place = np.array([*(place[:2] + steps[best, :2]), yaws[best]])
        margin = np.clip(steps[best, 2], -1.2 / self._camera.focal[0], 0.5 / self._camera.focal[0])
        return place, seen - self._extents(place[None])[0] - margin

    def _share_seen(self, outline: FloatArray, place: FloatArray) -> float:
        """The visible fraction of the silhouette, without its rim. It shows a finger across the object."""
        whole = silhouette(self._camera, self._target, self._pose(place))
        left, top, width, height = cv2.boundingRect(whole)
        inner = cv2.erode(whole[top : top + height, left : left + width], np.ones((3, 3)), borderValue=(0,))
        seen = np.zeros_like(inner)
        cv2.fillPoly(seen, [(outline - (left, top)).astype(np.int32)], (1,))
        return float(seen[inner > 0].mean()) if inner.any() else 0.0
