"""Colours as users write them in task and bench files."""

from typing import Any


def as_colour(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    # Only a named colour pays for this import.
    from matplotlib.colors import to_rgb

    try:
        return to_rgb(value.strip().lower())
    except ValueError:
        raise ValueError(f"{value!r} is no colour; give a name, '#rrggbb' or [r, g, b] in 0..1") from None
