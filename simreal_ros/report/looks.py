"""How the twin's pictures compare with a source's, as text, JSON and parts of a page."""

from collections.abc import Iterator
from typing import Any

import cv2
import numpy as np

from simreal_ros.mirror.looks.fit import FramePair, Looks
from simreal_ros.report import number
from simreal_ros.report.page import data_uri
from simreal_ros.vision.images import Image, encode_image

_WIDTH = 400
"""Pixels of each picture on the page."""


def as_json(looks: Looks) -> dict[str, Any]:
    return {
        "colour_difference": _differences(looks),
        "backgrounds": {name: len(pictures) for name, pictures in looks.bench.backgrounds.items()},
        "colours": looks.bench.colours,
        "unseen": list(looks.unseen),
        "meshes": bool(looks.bench.meshes),
    }


def sentences(looks: Looks) -> Iterator[str]:
    if looks.problem:
        yield f"The bench file has the cameras, but no backgrounds or colours. {looks.problem}"
    if not looks.pairs:
        return
    listed = ", ".join(
        f"{number(mean['frame'], 1)} for {name} ({number(mean['arm'], 1)} on the arm and the object)"
        for name, mean in _differences(looks).items()
    )
    fitted = "" if all(pair.held_out for pair in looks.pairs) else ", in an episode that was also fitted on"
    yield f"Rendered frames differ from real ones by a mean ΔE of {listed}{fitted}; 2 is just noticeable."
    if looks.unseen:
        yield f"The pictures did not show the colour of {', '.join(looks.unseen)}. Set it under `colours`."
    if not looks.bench.meshes:
        yield (
            "The arm is drawn as blocks. For its real shape, `pip install mujoco-menagerie` or give --skin, "
            "and mirror again."
        )


def views(looks: Looks) -> Iterator[dict[str, Any]]:
    """For each camera: its pairs of frames, and a few of its backgrounds."""
    for name, pairs in _by_camera(looks).items():
        yield {
            "name": name,
            "episode": pairs[0].episode,
            "held_out": pairs[0].held_out,
            "pairs": [
                (pair.seconds, pair.difference, picture_uri(pair.real), picture_uri(pair.rendered))
                for pair in pairs
            ],
            "backgrounds": [picture_uri(picture) for picture in looks.bench.backgrounds.get(name, ())[:4]],
        }


def _by_camera(looks: Looks) -> dict[str, list[FramePair]]:
    return {pair.camera: [one for one in looks.pairs if one.camera == pair.camera] for pair in looks.pairs}


def _differences(looks: Looks) -> dict[str, dict[str, float | None]]:
    """The whole frame's is mostly the background's, and would hide an arm that is out of place."""
    found = {}
    for name, pairs in _by_camera(looks).items():
        drawn = np.concatenate([pair.differences[pair.drawn] for pair in pairs])
        frame = float(np.mean([pair.difference for pair in pairs]))
        found[name] = {"frame": frame, "arm": float(drawn.mean()) if len(drawn) else None}
    return found


def picture_uri(picture: Image) -> str:
    scale = min(_WIDTH / picture.shape[1], 1.0)
    small = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return data_uri(encode_image(np.asarray(small, np.uint8)), "image/jpeg")
