"""What the commands that work on one port share."""

import argparse
import os


def add_port_argument(parser: argparse.ArgumentParser, *, required: bool = True) -> None:
    parser.add_argument(
        "--port",
        required=required,
        type=os.path.expanduser,
        metavar="P",
        help="the arm's serial port, such as /dev/ttyACM0",
    )


def how_to_release(port: str) -> str:
    return f"`simreal rest --port {port}` parks it; with --release it lets go where it is, while you hold it."
