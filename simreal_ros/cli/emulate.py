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
import textwrap
from pathlib import Path

from simreal_ros.arm.calibration import Calibration, find_calibration, load_calibration
from simreal_ros.arm.units import UNITS
from simreal_ros.cli._flags import add_layout_arguments, read_source
from simreal_ros.cli._rig import add_camera_option
from simreal_ros.emulator import control
from simreal_ros.emulator.faults import describe_faults, parse_fault
from simreal_ros.emulator.playback import Playback
from simreal_ros.errors import InputError
from simreal_ros.share import share_path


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
    parser.add_argument(
        "--geometry",
        default="default",
        metavar="TWIN.yaml",
        help="a file whose `geometry` gives the arm zeros and a table that its driver is not told",
    )
    scene = parser.add_argument_group("scene", "With any, the base URL of the cameras is put in PATH.url.")
    scene.add_argument("--task", metavar="T", help="put this task's objects on the table")
    scene.add_argument("--streams", action="store_true", help="serve /top and /wrist as MJPEG on loopback")
    add_camera_option(scene, "serve /cameras/NAME too, from a view of its own; may be repeated", "NAME")
    scene.add_argument(
        "--bench", type=Path, metavar="F", help="take cameras, colours and backgrounds from a bench file"
    )
    leader = parser.add_argument_group("playing a leader")
    leader.add_argument("--play", type=Path, metavar="SOURCE", help="move the arm by a recording's commands")
    leader.add_argument("--episodes", metavar="0-39", help="which of its episodes (default: all)")
    leader.add_argument("--arm", metavar="NAME", help="which of its arms, where it has two")
    leader.add_argument("--units", choices=UNITS, help="its units, where they cannot be told")
    leader.add_argument(
        "--play-calibration", metavar="F", help="its arm's calibration, where it carries none"
    )
    add_layout_arguments(leader)
    faults = parser.add_argument_group(
        "faults",
        f"{textwrap.dedent(describe_faults())}\n\nThe values shown are the defaults. Each fault also takes "
        "at=SECONDS and for=SECONDS.\nservo is a joint's name or ID, several joined by +, or all.",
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
    faults = [parse_fault(text) for text in args.fault + args.inject]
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
    calibration = find_calibration(args.calibration or default, "leader" if args.play else "follower")
    player = _playback(args, load_calibration(calibration)) if args.play else None
    from simreal_ros.emulator.running import run_emulator  # which loads MuJoCo

    run_emulator(
        link,
        calibration,
        faults=faults,
        seed=args.seed,
        task=args.task,
        streams=args.streams,
        cameras=args.cameras or (),
        player=player,
        geometry=args.geometry,
        bench=args.bench,
    )


def _playback(args: argparse.Namespace, calibration: Calibration) -> Playback:
    source = read_source(
        args.play, args, calibration=args.play_calibration, commands_only=True, likely_calibration=calibration
    )
    return Playback(source.episodes, source.calibration, calibration)
