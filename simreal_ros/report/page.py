"""Writing HTML pages: escaped templates, with every plot embedded.

Every plot is as wide as a phone, and a wider screen shows several in a row. So its labels keep their size.
"""

import base64
import io
from pathlib import Path
from typing import Any

import jinja2
from matplotlib.figure import Figure

from simreal_ros import files
from simreal_ros.report import TextTable

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#555555", "#b8a800")
PLOT_WIDTH = 3.6
"""Inches. A page shows an inch as 90 pixels or more, which makes 9-point text 11 pixels high."""
PLOT_DPI = 200
_LONGEST_LABEL = 32
_PHONE_CHARACTERS = 42

_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("simreal_ros.report"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)


def _is_wide(table: TextTable) -> bool:
    """Whether a phone lacks the room for its columns, even with every cell wrapped at its spaces."""
    columns = zip(table.header, *table.rows, strict=True)
    widths = [max(len(word) for cell in column for word in ["", *str(cell).split()]) for column in columns]
    return sum(widths) + 1.5 * len(widths) > _PHONE_CHARACTERS


_TEMPLATES.tests["wide"] = _is_wide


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


def new_figure(height: float) -> Figure:
    return Figure(figsize=(PLOT_WIDTH, height), layout="constrained")


def figure_uri(figure: Figure) -> str:
    """A figure as the ``src`` of an image."""
    for axes in figure.axes:
        axes.spines[["top", "right"]].set_visible(False)
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=PLOT_DPI)
    return data_uri(image.getvalue(), "image/png")
