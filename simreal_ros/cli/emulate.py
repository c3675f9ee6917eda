"""Run a virtual SO-101 behind a serial port, until interrupted.

Six STS3215 servos, emulated down to their bytes and registers, move a MuJoCo arm under gravity. Any program
that drives a real arm can open the link, which appears once the servos answer. Nothing measured on it is
evidence about hardware.

Example:
  simreal emulate --link /tmp/arm
  simreal emulate --link /tmp/arm --fault drop:0.05 --fault unplug:at=10,for=2
  simreal emulate --link /tmp/arm --inject heat:68,servo=gripper   # from a second terminal
  simreal emulate --link /tmp/leader --play my-dataset --episodes 0-4
"""

import argparse
import contextlib
import logging
import os
import signal
import sys
import threading
from pathlib import Path
from typing import TYPE_CHECKING

from simreal_ros import files
from simreal_ros.arm.calibration import Calibration, find_calibration, load_calibration
from simreal_ros.arm.units import UNITS
from simreal_ros.emulator import control
from simreal_ros.emulator.faults import describe_faults, parse_fault
from simreal_ros.errors import InputError
from simreal_ros.share import share_path

if TYPE_CHECKING:
    from simreal_ros.emulator.playback import Playback

logger = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--link", type=Path, required=True, metavar="PATH", help="where the port is to appear"
    )
    parser.add_argument(
        "--calibration",
        metavar="F",
        help="LeRobot calibration file or id that the servos hold (default: our own)",
    )
    parser.add_argument(
        "--seed", type=int, default=0, metavar="N", help="of the task's start and random faults"
    )
    scene = parser.add_argument_group("scene", "With either, the base URL of the cameras is put in PATH.url.")
    scene.add_argument("--task", metavar="T", help="put this task's objects on the table")
    scene.add_argument("--streams", action="store_true", help="serve /top and /wrist as MJPEG on loopback")
    leader = parser.add_argument_group("playing a leader")
    leader.add_argument("--play", type=Path, metavar="SOURCE", help="move the arm by a recording's commands")
    leader.add_argument("--episodes", metavar="0-39", help="which of its episodes (default: all)")
    leader.add_argument("--arm", metavar="NAME", help="which of its arms, where it has two")
    leader.add_argument("--units", choices=UNITS, help="its units, where they cannot be told")
    leader.add_argument(
        "--play-calibration", metavar="F", help="its arm's calibration, where it carries none"
    )
    faults = parser.add_argument_group(
        "faults",
        f"{describe_faults()}\n\n  The values shown are the defaults. Each fault also takes at=SECONDS and "
        "for=SECONDS.\n  servo is a joint's name or ID, several joined by +, or all.".replace(
            "\n  ", "\n"
        ).lstrip(),
    )
    faults.add_argument("--fault", action="extend", nargs="+", default=[], help="start with these")
    faults.add_argument(
        "--inject", action="extend", nargs="+", default=[], metavar="FAULT", help="add to a running emulator"
    )
    faults.add_argument(
        "--clear", action="extend", nargs="+", default=[], metavar="NAME", help="end in a running emulator"
    )


def run(args: argparse.Namespace) -> None:
    link = args.link.expanduser().absolute()
    for text in args.fault + args.inject:
        parse_fault(text)
    if args.inject or args.clear:
        for name in args.clear:
            control.ask(link, "clear", name)
        for text in args.fault + args.inject:
            control.ask(link, "inject", text)
        return
    if control.is_running(link):
        raise InputError(f"An emulator already runs at {link}. Stop it, or choose another --link.")
    if args.seed < 0:
        raise InputError(f"--seed should be a whole number from 0, not {args.seed}.")
    default = share_path("config", "emulated_calibration.json")
    _serve(args, link, find_calibration(args.calibration or default, "leader" if args.play else "follower"))


def _serve(args: argparse.Namespace, link: Path, calibration_path: Path) -> None:
    from simreal_ros.emulator.rig import Emulator
    from simreal_ros.twin.model import build_spec

    calibration, spec, scene = load_calibration(calibration_path), build_spec(), None
    if args.task or args.streams:
        from simreal_ros.emulator.scene import Scene

        scene = Scene(args.task, args.seed)
        scene.add_to(spec)
    emulator = Emulator(link, calibration, spec=spec, faults=map(parse_fault, args.fault), seed=args.seed)
    if args.play:
        emulator.player = _playback(args, calibration)
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: stop.set())
    # A reply must not wait the default 5 ms, at every system call, for a thread that serves pictures.
    sys.setswitchinterval(0.0005)
    link.parent.mkdir(parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        if scene is not None:
            from simreal_ros.emulator.streams import Streams

            scene.attach(emulator.mechanism.model, emulator.mechanism.data, emulator.lock)
            url, url_file = stack.enter_context(Streams(scene)).url, link.with_name(f"{link.name}.url")
            files.write_text(url_file, url)
            stack.callback(url_file.unlink, missing_ok=True)
            logger.info("Its cameras are at %s/top and %s/wrist.", url, url)
        stack.enter_context(control.listening(link, emulator.actions))
        logger.info("An emulated arm is at %s, calibrated as in %s. Ctrl-C ends it.", link, calibration_path)
        # Real servos never wait for the host's scheduler. On Linux this favours the replying thread alone.
        with contextlib.suppress(OSError):
            os.nice(-10)
        emulator.serve(stop)


def _playback(args: argparse.Namespace, calibration: Calibration) -> "Playback":
    from simreal_ros.emulator.playback import Playback
    from simreal_ros.episodes.source import load_source

    source = load_source(
        args.play,
        units=args.units,
        calibration=args.play_calibration,
        arm=args.arm,
        episodes=args.episodes,
        commands_only=True,
        likely_calibration=calibration,
    )
    return Playback(source.episodes, source.calibration, calibration)
