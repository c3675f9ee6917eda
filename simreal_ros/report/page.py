"""Writing self-contained HTML pages: escaped templates, with every picture embedded."""

import base64
import io
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.figure import Figure

from simreal_ros import files

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555", "#b8a800")
_LONGEST_LABEL = 32

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("simreal_ros.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def write_page(path: Path, template: str, **context: Any) -> None:
    files.write_text(path, _TEMPLATES.get_template(template).render(**context))


def data_uri(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"


def colour_of(index: int) -> str:
    return COLOURS[index % len(COLOURS)]


def plain(text: str) -> str:
    """Escape users' text for a plot label, where matplotlib would read ``$...$`` as mathematics."""
    return text.replace("$", r"\$")


def policy_label(name: str) -> str:
    """Shorten a long name to its end, where checkpoints' names differ."""
    return plain(name if len(name) <= _LONGEST_LABEL else f"…{name[1 - _LONGEST_LABEL :]}")


def figure_uri(figure: Figure) -> str:
    """A figure as the ``src`` of an image."""
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=130)
    return data_uri(image.getvalue(), "image/png")
