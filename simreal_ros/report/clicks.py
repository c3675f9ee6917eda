"""The page on which a person clicks the fingertip, for fixed cameras that the arm's motion did not place."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path

import PIL.Image

from simreal_ros.mirror.cameras.fixed.clicks import FEWEST, VERSION, Click
from simreal_ros.mirror.cameras.footage import Shot
from simreal_ros.report.page import data_uri, write_page

_LARGEST = (1280, 1280)


def write_clicks_page(
    path: Path, shots: Mapping[str, Sequence[Shot]], earlier: Mapping[str, Sequence[Click]], command: str
) -> None:
    """``earlier`` clicks are shown, and saved again. ``command`` is the one that takes the saved file."""
    pictures = [
        {
            "camera": name,
            "episode": shot.clip.episode.index,
            "time": float(shot.clip.time[shot.frame]),
            "source": _jpeg(shot),
        }
        for name, own in shots.items()
        for shot in own
    ]
    clicks = [{"camera": name, **click.model_dump()} for name, own in earlier.items() for click in own]
    write_page(
        path, "clicks.html", pictures=pictures, clicks=clicks, command=command, fewest=FEWEST, version=VERSION
    )


def _jpeg(shot: Shot) -> str:
    picture, content = PIL.Image.fromarray(shot.picture), io.BytesIO()
    picture.thumbnail(_LARGEST)
    picture.save(content, "JPEG", quality=90)
    return data_uri(content.getvalue(), "image/jpeg")
