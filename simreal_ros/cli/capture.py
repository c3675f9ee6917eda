"""Record steps, chirps, slow ramps and reversals, to fit a twin on.

The arm starts from home and stays 10° inside its limits, 50 mm above its base plane and clear of itself.
Keep the half circle in front of it free, to its full reach. It freezes if a joint does not follow.

Example:
  simreal capture --hardware-type real --usb-port /dev/ttyACM0 --calibration my_follower --out capture
  simreal capture --hardware-type emulated --duration 30 --seed 1 --out check
"""

import argparse
import shlex
from pathlib import Path

from simreal_ros.cli._output import add_json_argument, emit
from simreal_ros.cli._rig import add_rig_arguments, rig_options
from simreal_ros.nodes.startup import open_rig
from simreal_ros.sysid.capture import capture
from simreal_ros.sysid.excitation import USUAL, check_duration


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, default="capture", metavar="DIR", help="where to record (default: capture)"
    )
    parser.add_argument(
        "--duration", type=float, default=USUAL, metavar="SECONDS", help=f"approximate (default: {USUAL:g})"
    )
    parser.add_argument("--seed", type=int, default=0, help="another seed gives other motions (default: 0)")
    add_rig_arguments(parser)
    add_json_argument(parser)


def run(args: argparse.Namespace) -> None:
    check_duration(args.duration)
    question = f"The arm will go home, then move quickly through its reach for about {args.duration:g} s."
    options = rig_options(args)
    cameras = [camera.name for camera in options.graph.cameras]
    with open_rig(options, record=args.out, cameras=cameras, question=question) as rig:
        for camera in cameras:
            rig.await_camera(camera)
        backend = rig.hardware_type
        bag = capture(rig, duration=args.duration, seed=args.seed, progress=True)
    text = f"Recorded {bag} ({backend}). Next: simreal sysid {shlex.quote(str(args.out))} --out twin.yaml"
    emit(args, {"bag": bag, "backend": backend, "seed": args.seed}, text)
