"""The ``simreal`` command.

Each module here whose name has no leading underscore is a command. Its docstring is its help: a summary
line, then anything more, then ``Example:``. It defines ``add_arguments(parser)`` and ``run(args)``, which
returns an exit code or None. Only the chosen command is imported, so each needs only its own dependencies.
"""

import argparse
import ast
import atexit
import gc
import importlib
import inspect
import logging
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from simreal_ros import __version__
from simreal_ros.errors import SimrealError, unknown_choice
from simreal_ros.signals import LAUNCHED, ignore_stop_signals

BAD_INPUT = 2
INTERRUPTED = 130
GROUPS = {
    "With checkpoints and an arm": "first-run trials verdict plan serve",
    "With a dataset": "mirror check panel episode compare view sysid fidelity replay mjcf agreement",
    "With a ROS 2 node": "up ab score node",
    "Setting up and recording": "doctor calibrate rest camera capture teleop export",
}
"""The order of ``--help``, by what the user has. Any other command comes last."""


def commands() -> dict[str, Path]:
    sources = sorted(Path(__file__).parent.glob("[!_]*.py"))
    return {source.stem.replace("_", "-"): source for source in sources}


def _overview() -> str:
    lines = [
        "usage: simreal COMMAND [options]\n",
        "Which policy is best on my SO-101, and how sure can I be?\n",
    ]
    sources = commands()
    for heading, names in [*GROUPS.items(), ("With no arm", " ".join(sources))]:
        lines.append(f"{heading}:")
        for name in filter(sources.__contains__, names.split()):
            summary = ast.get_docstring(ast.parse(sources.pop(name).read_text(encoding="utf-8"))) or ""
            lines.append(f"  {name:12}{summary.splitlines()[0]}")
        lines.append("")
    return "\n".join([*lines, "Example:", "  simreal demo", "  simreal trials --help"])


def documented_by(command: object) -> dict[str, Any]:
    """The arguments of a parser whose help is the docstring of ``command``."""
    description, heading, example = (inspect.getdoc(command) or "").partition("Example:")
    return {
        "description": description,
        "epilog": heading + example,
        "formatter_class": argparse.RawDescriptionHelpFormatter,
        "allow_abbrev": False,
    }


def _run(name: str, arguments: Sequence[str]) -> int:
    if name not in (*commands(), "_launch"):
        raise unknown_choice("command", name, commands())
    module = importlib.import_module(f"{__name__}.{name.replace('-', '_')}")
    parser = argparse.ArgumentParser(prog=f"simreal {name}", **documented_by(module))
    module.add_arguments(parser)
    return module.run(parser.parse_args(arguments)) or 0


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        prefix = f"{record.levelname.lower()}: " if record.levelno >= logging.WARNING else ""
        return prefix + record.getMessage()


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv)
    if not arguments or arguments[0] in ("-h", "--help", "--version"):
        print(__version__ if arguments == ["--version"] else _overview())
        return 0
    atexit.register(gc.freeze)  # Python's last collection would take half a second, to no purpose.
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter())
    logger = logging.getLogger("simreal_ros")
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        return _run(arguments[0], arguments[1:])
    except (SimrealError, OSError) as error:
        logger.error("%s", error)
        return BAD_INPUT
    except KeyboardInterrupt:
        logger.info("Interrupted.")
        # Launch reports any other code as a death.
        return 0 if LAUNCHED in os.environ else INTERRUPTED
    finally:
        if LAUNCHED in os.environ:
            ignore_stop_signals()
        logger.removeHandler(handler)
