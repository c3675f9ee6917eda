"""What ``mirror`` found of a source's cameras, as text, JSON and parts of a page."""

from collections.abc import Iterator, Sequence
from typing import Any

from simreal_ros.episodes.selection import describe
from simreal_ros.mirror.cameras.recovered import RecoveredCamera
from simreal_ros.report import Block, TextTable, number
from simreal_ros.report.page import data_uri
from simreal_ros.vision.images import Image, encode_image


def as_json(cameras: Sequence[RecoveredCamera]) -> dict[str, Any]:
    return {camera.name: _camera_json(camera) for camera in cameras}


def _camera_json(camera: RecoveredCamera) -> dict[str, Any]:
    placed = camera.calibration
    return {
        "position": camera.position,
        "direction": placed and placed.rotation[:, 2].tolist(),
        "focal": placed and list(placed.focal),
        "held_out_pixels": camera.held_out_pixels,
        "mount": camera.mount,
        "lag": placed and camera.lag,
        "inconsistent": list(camera.inconsistent),
        "missing": list(camera.footage.missing),
        "doubts": list(camera.doubts),
    }


def as_text(cameras: Sequence[RecoveredCamera]) -> Iterator[Block]:
    if cameras:
        yield table(cameras)
    for camera in cameras:
        if sentences := [*camera.findings, *warnings(camera)]:
            yield f"{camera.name}: {' '.join(sentences)}"


def table(cameras: Sequence[RecoveredCamera]) -> TextTable:
    header = ["camera", "mount", "position, mm", "focal, px", "lag, ms", "held-out error, px"]
    return TextTable(header, [_row(camera) for camera in cameras])


def _row(camera: RecoveredCamera) -> list[str]:
    place = ["not placed", "", ""]
    if placed := camera.calibration:
        position = ", ".join(str(round(1000 * metres)) for metres in camera.position or ())
        place = [position, "{:.0f} × {:.0f}".format(*placed.focal), str(round(1000 * camera.lag))]
    return [camera.name, camera.mount or "unknown", *place, number(camera.held_out_pixels, 1, "")]


def warnings(camera: RecoveredCamera) -> Iterator[str]:
    if camera.inconsistent:
        yield (
            f"The pictures of {_episodes(camera.inconsistent)} are inconsistent with the joints, and were "
            "left out. The video may lag or stall there, or the camera may have moved."
        )
    if camera.footage.missing and (camera.footage.clips or camera.inconsistent):
        yield f"It has no video of {_episodes(camera.footage.missing)}."
    yield from camera.doubts


def picture_uri(picture: Image) -> str:
    return data_uri(encode_image(picture), "image/jpeg")


def _episodes(numbers: Sequence[int]) -> str:
    return f"{'episode' if len(numbers) == 1 else 'episodes'} {describe(numbers)}"
