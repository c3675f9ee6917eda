"""How commands print: results on stdout, as text or one JSON object, and all else on stderr."""

import argparse
import json
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tabulate

from simreal_ros.report import Block

tabulate.MIN_PADDING = 0


def add_json_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--json", action="store_true", help="print one JSON object, and nothing else, on stdout"
    )


def emit(args: argparse.Namespace, result: Mapping[str, Any], *blocks: Block) -> None:
    paragraphs = (block if isinstance(block, str) else format_table(*block) for block in blocks)
    print(json.dumps(_plain(result), indent=2) if args.json else "\n\n".join(filter(None, paragraphs)))


def _plain(value: Any) -> Any:
    """JSON has no NaN, so an undefined figure becomes null."""
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist())
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None
    return str(value) if isinstance(value, Path) else value


def format_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    """Aligned columns: the first to the left, the rest to the right."""
    # tabulate strips a cell's indent, and the switch against that differs between its versions.
    cells = [[str(cell).replace(" ", "␣") for cell in row] for row in rows]
    align = ["left", *["right"] * (len(header) - 1)] if cells else None
    return tabulate.tabulate(cells, header, "plain", disable_numparse=True, colalign=align).replace("␣", " ")
