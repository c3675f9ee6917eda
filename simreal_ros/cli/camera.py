"""Check a camera, calibrate it, and make the twin look like your bench.

The steps build one bench file, which the tracker, `panel --bench` and `up --bench` take.

Example:
  simreal camera check 0
  simreal camera board --out board.pdf
  simreal camera calibrate bench.yaml --camera 0 --port /dev/ttyACM0 --calibration my_arm
  simreal camera match bench.yaml --camera 0 --port /dev/ttyACM0 --calibration my_arm --task pick_place
  simreal camera overlay bench.yaml --camera 0 --port /dev/ttyACM0 --calibration my_arm --out overlay.png
"""

import argparse
import time
from dataclasses import asdict
from pathlib import Path

from simreal_ros.cli import _camera_calibrate, _camera_match
from simreal_ros.cli._camera_live import CAMERA_HELP, positive, size
from simreal_ros.cli._output import add_json_argument, emit
from simreal_ros.vision.board import PAPERS_MM, write_board
from simreal_ros.vision.camera import Camera
from simreal_ros.vision.images import write_image


def add_arguments(parser: argparse.ArgumentParser) -> None:
    steps = parser.add_subparsers(required=True, metavar="STEP", dest="step")
    for name, add, act in (
        ("check", _add_check_arguments, _check),
        ("board", _add_board_arguments, _board),
        ("calibrate", _camera_calibrate.add_arguments, _camera_calibrate.calibrate),
        ("match", _camera_match.add_match_arguments, _camera_match.match),
        ("overlay", _camera_match.add_overlay_arguments, _camera_match.overlay),
    ):
        text = "\n".join(line.removeprefix("    ") for line in (act.__doc__ or "").splitlines())
        description, heading, example = text.partition("Example:")
        step = steps.add_parser(
            name,
            help=description.partition("\n")[0],
            description=description,
            epilog=heading + example,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            allow_abbrev=False,
        )
        add(step)
        step.set_defaults(act=act)


def run(args: argparse.Namespace) -> int | None:
    return args.act(args)


def _add_check_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("source", metavar="SOURCE", help=CAMERA_HELP)
    parser.add_argument("--size", type=size, metavar="WxH", help="the size to ask for")
    parser.add_argument("--fps", type=positive, help="the rate to ask for")
    parser.add_argument("--out", type=Path, metavar="F.png", help="save a frame")
    add_json_argument(parser)


def _check(args: argparse.Namespace) -> int:
    """Measure a camera's size and rate.

    Exits 1 if it stalls, or is slower than --fps.

    Example:
      simreal camera check /dev/video0 --size 640x480 --fps 30 --out frame.png
    """
    with Camera(args.source, size=args.size, fps=args.fps) as camera:
        frame = camera.fresh_frame()
        end = time.monotonic() + 2.5
        while (left := end - time.monotonic()) > 0:
            frame = camera.wait_frame(left) or frame
        status = camera.status()
    if args.out:
        write_image(args.out, frame.rgb)
    emit(args, asdict(status), status.message)
    return 0 if status.state == "ok" else 1


def _add_board_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="F.pdf", help=".pdf, .svg or .png")
    parser.add_argument("--paper", type=str.lower, choices=PAPERS_MM, default="a4", help="default: a4")


def _board(args: argparse.Namespace) -> int:
    """Write the ChArUco board, to print.

    Example:
      simreal camera board --out board.pdf --paper letter
    """
    write_board(args.out, args.paper)
    print(f"Wrote {args.out}. Print it at 100%, and glue it to something flat and stiff.")
    return 0
