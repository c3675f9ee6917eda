"""One read and one write of all six servos: our driver beside LeRobot's follower class.

Both drive one `simreal emulate` process, in turns, from processes of their own: `ServoFollower.read` and
`write` against `get_observation` and `send_action`, with the same goals. Time is the median cycle, and CPU
the driver's own process time in a cycle. A pty has no baud rate, so this is the host's share alone. Ours
also reads speed, load, voltage and heat, which on a wire is 36 more bytes, or 0.36 ms at 1 Mbaud. Ten times
a second it reads the torque registers too: another 96 bytes.
"""

import contextlib
import statistics
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.rows import Row
from simreal_ros.arm import units
from simreal_ros.arm.joints import HOME
from simreal_ros.errors import BusError
from simreal_ros.servo.follower import ServoFollower
from support.emulator import CALIBRATION, CALIBRATION_FILE, emulated_arm
from support.lerobot_follower import lerobot_follower, time_cycles

GOALS = HOME + 0.1 * np.sin(np.linspace(0, 2 * np.pi, 200, endpoint=False))[:, None]


def _ours(link: Path, count: int, period: float) -> tuple[list[float], float]:
    with contextlib.closing(ServoFollower(link, CALIBRATION)) as arm:
        arm.set_torque(True)
        goals = list(GOALS)

        def cycle(index: int) -> None:
            try:
                arm.read()
                arm.write(goals[index % len(goals)])
            except BusError:
                pass  # On a busy machine. The wait counts against us.

        return time_cycles(cycle, count, period)


def _rows(pace: str, version: str, ours: list, theirs: list) -> list[Row]:
    def microseconds(turns: list) -> tuple[float, float]:
        cycles = [seconds for each, _ in turns for seconds in each]
        return 1e6 * statistics.median(cycles), 1e6 * sum(cpu for _, cpu in turns) / len(cycles)

    (time, cpu), (their_time, their_cpu) = microseconds(ours), microseconds(theirs)
    return [
        Row(
            f"{measure} of a read-and-write cycle {pace}, against LeRobot {version}",
            f"{mine / other:.2f}× ({mine:.0f} µs against {other:.0f})",
            target,
            met,
        )
        for measure, mine, other, target, met in (
            ("Time", time, their_time, "≤ 1×", time <= their_time),
            ("CPU", cpu, their_cpu, "< 1×", cpu < their_cpu),
        )
    ]


def run(quick: bool = False) -> list[Row]:
    degrees = units.from_radians(GOALS, "degrees", CALIBRATION).tolist()
    rows = []
    with (
        tempfile.TemporaryDirectory() as folder,
        emulated_arm(Path(folder) / "arm") as arm,
        lerobot_follower(arm.link, CALIBRATION_FILE) as lerobot,
    ):
        for pace, count, period in (("at 100 Hz", 100, 0.01), ("back to back", 2000, 0.0)):
            ours, theirs = [], []
            for _ in range(3 if quick else 25):
                lerobot("connect")
                theirs.append(lerobot("time", degrees, count, period))
                lerobot("disconnect")
                ours.append(_ours(arm.link, count, period))
            rows += _rows(pace, lerobot("version"), ours, theirs)
    return rows
