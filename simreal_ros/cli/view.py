"""Scrub through a recording, a dataset or a panel's episode in a browser.

Shows the arm in 3D, its cameras, and commanded against measured angles. Episodes follow each other on one
timeline. The twin of a paired recording is a ghost, and so is the prediction of a --twin. It serves until
Ctrl-C, or with --out writes a file for Rerun and ends. It needs the extra `view`.

Example:
  simreal view my-dataset --episodes 0-4 --twin twin.yaml
  simreal view runs/panel --policy scripted --seed 7
  simreal view out/pair --out pair.rrd
"""

import argparse
import contextlib
import logging
import signal
import tempfile
from pathlib import Path

from simreal_ros.cli._flags import SOURCE_HELP, TWIN_HELP, add_source_arguments, check_output, read_source
from simreal_ros.cli._output import add_json_argument, emit
from simreal_ros.episodes.source import Source, load_source
from simreal_ros.errors import InputError
from simreal_ros.graph.supervisor import signals_interrupt
from simreal_ros.panels import plan as panel_plan
from simreal_ros.report import counted
from simreal_ros.tasks import TASK_HELP
from simreal_ros.tasks.factors import FACTORS, VARIANTS
from simreal_ros.tasks.loading import read_task
from simreal_ros.tasks.task import Task
from simreal_ros.twin.file import load_twin, settings_warning
from simreal_ros.view import check_viewer

logger = logging.getLogger(__name__)

_PANEL_FLAGS = ("policy", "seed", "factor", "variant", "level")
_PANEL_PICTURES = (320, 240)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", type=Path, metavar="SOURCE", help=f"{SOURCE_HELP}, or a panel's folder")
    parser.add_argument("--twin", help=f"overlay this twin's prediction: {TWIN_HELP}")
    parser.add_argument("--task", help=f"for its object's shape: {TASK_HELP}")
    parser.add_argument("--out", type=Path, metavar="F.rrd", help="write this file, and serve no page")
    panel = parser.add_argument_group("a panel's episode, which is run again")
    panel.add_argument("--policy", metavar="NAME", help="needed where the panel has several")
    panel.add_argument("--seed", type=int)
    change = panel.add_mutually_exclusive_group()
    change.add_argument("--factor", choices=FACTORS, metavar="FACTOR", help="a factor of the ramps")
    change.add_argument("--variant", choices=VARIANTS, metavar="VARIANT", help=", ".join(VARIANTS))
    panel.add_argument("--level", type=float, help="the factor's, from 0 (none) to 1 (severe)")
    add_source_arguments(parser)
    add_json_argument(parser)


def run(args: argparse.Namespace) -> None:
    check_viewer(args.out)
    from simreal_ros.view.recorded import Prediction, SourceView, check_size
    from simreal_ros.view.scene import Scene
    from simreal_ros.view.server import serve_viewer
    from simreal_ros.view.stream import open_stream

    if out := args.out and args.out.expanduser():
        check_output(out, args.source)
    twin = load_twin(args.twin) if args.twin else None
    task, title, prediction = read_task(args.task) if args.task else None, "", None
    with signals_interrupt(), contextlib.ExitStack() as stack:
        if (args.source.expanduser() / panel_plan.FILE_NAME).is_file():
            scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="simreal-"))
            source, task, title = _panel_episode(args, Path(scratch, "bag"))
        elif given := [name for name in _PANEL_FLAGS if getattr(args, name) is not None]:
            raise InputError(f"--{given[0]} is for a panel, and {args.source} is none. Use --episodes.")
        else:
            source = read_source(args.source, args, likely_calibration=twin and twin.likely_calibration)
        check_size(source)
        if twin:
            from simreal_ros.sysid.replay import replay  # which loads MuJoCo

            if mismatch := settings_warning(twin, source.settings, str(source.path)):
                logger.warning("%s", mismatch)
            prediction = Prediction(twin, replay(twin, source, progress=True))
        viewer = None if out else stack.enter_context(serve_viewer())
        with open_stream(viewer, out) as stream:
            view = SourceView(Scene(stream), source, prediction, task)
            view.send(title)
        result = {
            "out": out,
            "url": viewer and viewer.page,
            "episodes": [{"episode": index, "start": start} for index, start in view.starts.items()],
            "cameras": view.cameras,
            "twin": twin and twin.name,
        }
        shown = f"{counted(len(view.starts), 'episode')} and {counted(len(view.cameras), 'camera')}"
        emit(args, result, f"The view has {shown}, over {view.duration:.0f} s.")
        if viewer:
            print(end="", flush=True)
            logger.info("Ctrl-C ends it.")
            with contextlib.suppress(KeyboardInterrupt):
                while True:
                    signal.pause()


def _panel_episode(args: argparse.Namespace, bag: Path) -> tuple[Source, Task, str]:
    from simreal_ros.panels.folder import Panel
    from simreal_ros.panels.reruns import choose_run, write_episode

    panel = Panel(args.source.expanduser())
    if args.seed is None:
        raise InputError(
            f"{args.source} is a panel. Choose an episode with --seed, from 0 to {panel.seeds[-1]}."
        )
    episode = choose_run(panel, args.policy, args.seed, args.factor, args.level, args.variant or "")
    logger.info("Running the episode again.")
    result, _ = write_episode(panel, episode, None, bag, size=_PANEL_PICTURES)
    change = f", {episode.factor} {episode.level:g}" if episode.factor else ""
    change += f", {episode.variant}" if episode.variant else ""
    title = f"{episode.policy}, seed {episode.seed}{change}, progress {result.progress:.2f}"
    return load_source(bag), panel.task, title
