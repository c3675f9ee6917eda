"""From publishing a command to its bytes reaching the servos, beside a bare rclpy hop between two processes.

Commands go at random moments to `simreal up` on the emulator, which notes when each new goal arrives. The
bare hop is a subscriber that notes when its callback runs. Both clocks are the host's monotonic one.
The same run cuts the port and the power, and times the report of each on `follower/status`.
"""

import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

from benchmarks.rows import Row
from simreal_ros.arm.joints import HOME
from support import wait_for
from support.emulator import CALIBRATION, CALIBRATION_FILE, emulated_arm

CYCLE_MS = 10.0
_BARE = """
import sys, time, rclpy
from sensor_msgs.msg import JointState
rclpy.init()
node, heard = rclpy.create_node("bare"), []
topic = "bare/follower/joint_commands"
node.create_subscription(JointState, topic, lambda _: heard.append(time.monotonic()), 200)
while len(heard) < int(sys.argv[1]):
    rclpy.spin_once(node)
print(*heard)
"""


def _send(probe, poses) -> np.ndarray:
    sent = []
    for pose, pause in zip(poses, np.random.default_rng(0).uniform(0.03, 0.05, len(poses)), strict=True):
        sent.append(time.monotonic())
        probe.command(pose)
        time.sleep(pause)
    return np.array(sent)


def _bare_hop(poses) -> np.ndarray:
    from support.graph import Probe

    command = [sys.executable, "-c", _BARE, str(len(poses))]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as bare, Probe("/bare") as probe:
        wait_for(lambda: probe.node.count_subscribers("follower/joint_commands"))
        time.sleep(1)  # for the subscriber to have discovered us too
        sent = _send(probe, poses)
        return np.array(bare.communicate(timeout=30)[0].split(), float) - sent


def _to_wire(probe, servos, poses) -> np.ndarray:
    sent = _send(probe, poses)
    arrivals = servos.goals()
    return np.array(
        [
            next(
                at
                for at, ticks in arrivals
                if at > start and ticks[0] == CALIBRATION.to_ticks(pose).round().astype(int)[0]
            )
            - start
            for start, pose in zip(sent, poses, strict=True)
        ]
    )


def _time_to_report(probe, servos, fault: str) -> float:
    start = time.monotonic()
    servos.inject(fault)
    probe.hears(mode="lost")
    seconds = time.monotonic() - start
    servos.clear(fault)
    probe.hears(mode="off")
    return seconds


def run(quick: bool = False) -> list[Row]:
    from support.graph import Probe, background

    poses = [HOME + np.eye(6)[0] * 0.01 * (1 + step % 3) for step in range(50 if quick else 500)]
    hop = 1e3 * _bare_hop(poses)
    with tempfile.TemporaryDirectory() as folder, emulated_arm(Path(folder, "arm")) as servos:
        flags = ["--hardware-type", "real", "--usb-port", servos.link, "--calibration", CALIBRATION_FILE]
        with background(folder, "up", *flags, "--yes"), Probe() as probe:
            probe.connect().call("follower/home")
            wire = 1e3 * _to_wire(probe, servos, poses)
            reports = [_time_to_report(probe, servos, fault) for fault in ("unplug", "power-loss")]
    rows = []
    for name, percent in (("median", 50), ("95th percentile", 95)):
        ours, allowed = np.percentile(wire, percent), CYCLE_MS + np.percentile(hop, percent)
        result = f"{ours / allowed:.2f}× ({ours:.1f} ms against {allowed:.1f})"
        rows.append(
            Row(
                f"Command to wire, {name}, against one cycle plus a bare hop", result, "≤ 1×", ours <= allowed
            )
        )
    result = "{:.2f} s, {:.2f} s".format(*reports)
    return [*rows, Row("Time to report a lost port, and lost power", result, "≤ 0.5 s", max(reports) <= 0.5)]
