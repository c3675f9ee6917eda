"""Run blinded trials on the arm, to find the best policy for any task.

Give a dataset or a task, and the policies. No simulation is needed. Or give a panel's folder, whose simulated
runs then save real trials.

With --budget the policies race: losers leave early, and the trials end when the best is known. The same
command resumes the study, and so does its folder alone. A larger --budget continues it, and another --policy
joins it. Without --budget, each policy runs a fixed number of trials. The operator uses a page on this host,
or the terminal. `simreal verdict DIR` then says what the trials show.

Example:
  simreal trials --dataset my-dataset --policy run/checkpoints/020000 --policy run/checkpoints/060000 \\
      --stages grasped,lifted,placed --hardware-type real --camera front=0 --budget 60 --out study
  simreal trials study --hardware-type real --policy run/checkpoints/080000 --budget 90
  simreal trials runs/panel --hardware-type emulated --budget 20 --unattended
"""

import argparse
import shlex
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from simreal_ros.cli._flags import add_source_arguments
from simreal_ros.cli._output import add_json_argument, emit
from simreal_ros.cli._policy import POLICY_HELP, add_loop_arguments, read_latency
from simreal_ros.cli._rig import add_rig_arguments, rig_options
from simreal_ros.errors import InputError, SimrealError
from simreal_ros.graph.options import LOOP_OPTIONS
from simreal_ros.nodes import require_ros
from simreal_ros.nodes.startup import open_rig
from simreal_ros.panels.folder import Panel
from simreal_ros.panels.scores import SCORES
from simreal_ros.report.trials import summarise_trials
from simreal_ros.tasks import TASK_HELP
from simreal_ros.trials import folder as trial_folder
from simreal_ros.trials import plan as trial_plan
from simreal_ros.trials.loader import KEEP_LOADED
from simreal_ros.trials.session import SessionOptions, run_trials
from simreal_ros.trials.study import Study, StudyRequest

_TASK_KEYS = ("instruction", "time_limit", "stages")
_DATASET_OPTIONS = ("units", "arm", "episodes", "positions", "commands", "true_fps", "zero")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder", nargs="?", type=Path, metavar="DIR", help="a panel, or a study that has none, to resume it"
    )
    parser.add_argument(
        "--hardware-type",
        required=True,
        choices=trial_plan.HARDWARE_TYPES,
        help="only real trials are evidence about an arm",
    )
    parser.add_argument(
        "--out",
        type=Path,
        metavar="DIR",
        help="the study's folder (default with a panel: DIR/trials-HARDWARE_TYPE)",
    )
    _add_task_arguments(parser)
    race = parser.add_argument_group("a race, which may go on later")
    race.add_argument("--budget", type=int, metavar="N", help="the most trials in all, earlier ones included")
    race.add_argument(
        "--margin",
        type=float,
        metavar="M",
        help="also stop once the recommended policy is sure to be within M of the best (default: 0)",
    )
    race.add_argument(
        "--shortlist",
        type=int,
        metavar="K",
        help="race the K policies that do best in the twin (default: one for each 12 trials, and at least 3)",
    )
    plan = parser.add_argument_group("the plan, which is fixed before the first trial")
    plan.add_argument(
        "--policy",
        action="append",
        help=f"{POLICY_HELP}. Give it once for each; one may join a race later (default: the panel's)",
    )
    plan.add_argument("--no-twin", action="store_true", default=None, help="use no simulated scores at all")
    plan.add_argument(
        "--trials",
        type=int,
        metavar="N",
        help=f"for each policy, without --budget (default: {trial_plan.DEFAULT_TRIALS})",
    )
    plan.add_argument("--alpha", type=float, help="the risk that the verdict is wrong (default: 0.05)")
    plan.add_argument("--score", choices=SCORES, help="default: progress")
    plan.add_argument(
        "--stop-early",
        action="store_true",
        default=None,
        help="without --budget, drop a policy once its comparisons are decided",
    )
    plan.add_argument("--seed", type=int, help="of the draw of starts and turns (default: a random one)")
    operator = parser.add_argument_group("the operator")
    where = operator.add_mutually_exclusive_group()
    where.add_argument("--terminal", action="store_true", help="ask in the terminal, not on a page")
    where.add_argument(
        "--unattended", action="store_true", help="ask nobody; a trial that is not seen stays unscored"
    )
    where.add_argument(
        "--page-port", type=int, default=0, metavar="N", help="the page's port (default: a free one)"
    )
    operator.add_argument(
        "--reset",
        choices=("hand", "scripted"),
        help="who puts the object on its start: a hand, which a virtual rig stands in for, or the arm itself "
        "(default: hand, or scripted when unattended)",
    )
    operator.add_argument(
        "--keep-loaded",
        type=int,
        default=KEEP_LOADED,
        metavar="N",
        help="with more than N checkpoints in play, each trial loads its own, and all wait equally long "
        "(default: %(default)s)",
    )
    add_rig_arguments(parser, view=True, without=("hardware_type", "twin", "calibration"))
    add_source_arguments(parser)
    add_loop_arguments(parser)
    # Unset, so that a study that is resumed keeps its own.
    parser.set_defaults(**dict.fromkeys([*LOOP_OPTIONS, "zero"]))
    add_json_argument(parser)


def _add_task_arguments(parser: argparse.ArgumentParser) -> None:
    task = parser.add_argument_group("the task, where there is no panel")
    task.add_argument(
        "--dataset",
        type=Path,
        metavar="SOURCE",
        help="demonstrations, which give the instruction, time limit, start pose, cameras and starts",
    )
    task.add_argument("--task", help=TASK_HELP)
    task.add_argument("--instruction", metavar="TEXT", help="what the policies are told")
    task.add_argument("--time-limit", type=float, metavar="SECONDS", help="of one trial")
    task.add_argument(
        "--stages", metavar="A,B,C", help="the steps to success, in order (default: done, or not)"
    )


def run(args: argparse.Namespace) -> None:
    request = trial_folder.TrialRequest(
        policies=args.policy,
        trials=args.trials,
        alpha=args.alpha,
        score=args.score,
        stop_early=args.stop_early,
        seed=args.seed,
        no_twin=args.no_twin,
        budget=args.budget,
        margin=args.margin,
        shortlist=args.shortlist,
    )
    options = SessionOptions(
        rig=replace(rig_options(args), blind=True),
        terminal=args.terminal,
        unattended=args.unattended,
        page_port=args.page_port,
        scripted_reset=args.reset == "scripted" if args.reset else args.unattended,
        keep_loaded=args.keep_loaded,
    )
    require_ros()
    source: Panel | Study
    if args.folder is None or trial_plan.has_plan(args.folder):
        source = _study(args, options)
        folder, sources = source.folder, [source.folder]
    else:
        source = _panel(args)
        folder = args.out or trial_plan.default_folder(args.folder, args.hardware_type)
        sources = [args.folder, folder] if args.out else [args.folder]
    log, problem = run_trials(source, folder, request, options, open_rig)
    values, text = summarise_trials(log)
    emit(args, values, f"{text}\nNext: simreal verdict {shlex.join(map(str, sources))}")
    if problem:
        raise SimrealError(f"{problem} The same command resumes the trials.")


def _given(args: argparse.Namespace, names: Iterable[str]) -> dict[str, Any]:
    return {name: getattr(args, name) for name in names if getattr(args, name) is not None}


def _panel(args: argparse.Namespace) -> Panel:
    panel = Panel(args.folder)
    if given := _given(args, ["dataset", "task", *_TASK_KEYS, *_DATASET_OPTIONS, *LOOP_OPTIONS]):
        raise InputError(
            f"--{next(iter(given)).replace('_', '-')} does not apply: trials take their task and loop from "
            f"the panel. Leave out the flag, or leave out {args.folder} for trials with no panel."
        )
    return panel


def _study(args: argparse.Namespace, options: SessionOptions) -> Study:
    if (folder := args.folder or args.out) is None:
        raise InputError("Give the study a folder with --out DIR, or give a panel's folder.")
    if args.out and args.out.resolve() != folder.resolve():
        raise InputError(f"{folder} is a study already. Leave out --out to resume it, or leave out {folder}.")
    loop, reading = _given(args, LOOP_OPTIONS), _given(args, _DATASET_OPTIONS)
    if reading and not (args.dataset or trial_plan.has_plan(folder)):
        raise InputError(f"--{next(iter(reading)).replace('_', '-')} says how to read a --dataset. Give one.")
    request = StudyRequest(
        policies=args.policy or (),
        task=args.task,
        task_keys=_given(args, _TASK_KEYS),
        dataset=args.dataset,
        dataset_options=reading | _given(args, ["calibration"]),
        loop=loop | ({"latency": read_latency(args.latency)} if args.latency else {}),
    )
    return Study(folder, request, options.rig)
