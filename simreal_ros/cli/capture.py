"""Record steps, chirps, slow ramps and reversals, to fit a twin on; or a slow tour, to place cameras.

The arm starts from home and stays 10° inside its limits, 50 mm above its base plane and clear of itself.
Keep the half circle in front of it free, to its full reach. It freezes if a joint does not follow.

Example:
  simreal capture --hardware-type real --usb-port /dev/ttyACM0 --calibration my_follower --out capture
  simreal capture --hardware-type emulated --duration 30 --seed 1 --out check
  simreal capture --hardware-type real --motions cameras --camera front=0 --camera wrist=2 --out tour
"""

import argparse
import shlex
from pathlib import Path

from simreal_ros.cli._output import add_json_argument, emit
from simreal_ros.cli._rig import add_rig_arguments, rig_options
from simreal_ros.errors import InputError
from simreal_ros.nodes.startup import open_rig
from simreal_ros.sysid.capture import capture
from simreal_ros.sysid.excitation import MOTIONS, USUAL, check_duration


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--out", type=Path, default="capture", metavar="DIR", help="where to record (default: capture)"
    )
    parser.add_argument(
        "--duration", type=float, default=USUAL, metavar="SECONDS", help=f"approximate (default: {USUAL:g})"
    )
    parser.add_argument(
        "--motions", choices=MOTIONS, default="servos", help="what they are to measure (default: servos)"
    )
    parser.add_argument("--seed", type=int, default=0, help="another seed gives other motions (default: 0)")
    add_rig_arguments(parser)
    add_json_argument(parser)


def run(args: argparse.Namespace) -> None:
    check_duration(args.duration)
    for_cameras = args.motions == "cameras"
    pace = "slowly" if for_cameras else "quickly"
    question = f"The arm will go home, then move {pace} through its reach for about {args.duration:g} s."
    options = rig_options(args)
    cameras = [camera.name for camera in options.graph.cameras]
    if for_cameras and not cameras:
        raise InputError(
            "--motions cameras needs cameras to record. Give --camera NAME=SOURCE for each, under the "
            "name that your dataset has for it."
        )
    with open_rig(options, record=args.out, cameras=cameras, question=question) as rig:
        for camera in cameras:
            rig.await_camera(camera)
        backend = rig.hardware_type
        bag = capture(rig, motions=args.motions, duration=args.duration, seed=args.seed, progress=True)
    out = shlex.quote(str(args.out))
    then = (
        f"mirror DATASET --camera-motions {out} --out bench"
        if for_cameras
        else f"sysid {out} --out twin.yaml"
    )
    text = f"Recorded {bag} ({backend}). Next: simreal {then}"
    emit(args, {"bag": bag, "backend": backend, "seed": args.seed}, text)
