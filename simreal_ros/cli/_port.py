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
