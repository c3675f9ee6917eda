"""Two 640x480 cameras at 30 fps, recorded for 10 minutes beside the 100 Hz driver.

`simreal up` runs the real driver on an emulated arm, the `sweep` policy, two camera nodes and the recorder.
Each camera reads a looping video of a textured, noisy scene, so its JPEGs are as large as a webcam's. A
second subscriber notes the stamp and the publisher's sequence number of each message. A message is lost if
the sequence skips, or if that subscriber heard it and the bag lacks it. Memory is each process's anonymous
resident size, since the kernel may drop the pages of its libraries at any time, which would hide a leak. It
is sampled every second: its growth is the median of the last fifth of the run less that of the second.
The bag takes over 1 GB of the temporary folder.
"""

import contextlib
import struct
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import cv2
import numpy as np

from benchmarks.measured import memory_bytes
from benchmarks.rows import Row
from simreal_ros.episodes.bags.storage import Bag
from support.emulator import CALIBRATION_FILE, emulated_arm
from support.graph import Probe, Running, background

RATES = {
    "/follower/joint_states": 100,
    "/follower/applied_commands": 100,
    "/follower/joint_commands": 30,
    "/static_camera/image_raw/compressed": 30,
    "/follower/image_raw/compressed": 30,
}
FLAT_MB = 10


def _write_video(path: Path) -> Path:
    rng = np.random.default_rng(0)
    scene = cv2.resize(rng.integers(0, 256, (30, 40, 3), np.uint8), (640, 480), interpolation=cv2.INTER_CUBIC)
    video = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"MJPG"), 30, (640, 480))
    for number in range(160):
        video.write(cv2.add(np.roll(scene, 4 * number, axis=1), rng.integers(0, 8, scene.shape, np.uint8)))
    video.release()
    return path


def _stamp(data: bytes) -> float:
    seconds, nanoseconds = struct.unpack_from("<iI", data, 4)
    return seconds + nanoseconds / 1e9


def _witness(probe: Probe) -> dict[str, list[tuple[float, int]]]:
    from rclpy.qos import HistoryPolicy, QoSProfile
    from sensor_msgs.msg import CompressedImage, JointState

    probe.stop_collecting()  # It decodes every message, and would take CPU from what is measured.
    heard: dict[str, list[tuple[float, int]]] = {topic: [] for topic in RATES}

    def noting(topic: str):
        return lambda data, info: heard[topic].append((_stamp(data), info["publication_sequence_number"]))

    for topic in RATES:
        kind = CompressedImage if topic.endswith("compressed") else JointState
        qos = QoSProfile(history=HistoryPolicy.KEEP_ALL, depth=0)
        probe.node.create_subscription(kind, topic, noting(topic), qos, raw=True)
    return heard


def _resident_mb(up: Running, seconds: float) -> dict[str, list[float]]:
    nodes = {
        pid: line.split("__node:=")[1].split()[0] for pid, line in up.processes.items() if "__node" in line
    }
    samples, end = defaultdict(list), time.monotonic() + seconds
    while time.monotonic() < end:
        for pid, name in nodes.items():
            samples[name].append(memory_bytes(pid, "RssAnon") / 2**20)
        time.sleep(1)
    return samples


def _growth(samples: list[float]) -> float:
    fifths = np.array_split(samples, 5)
    return float(np.median(fifths[-1]) - np.median(fifths[1]))


def run(quick: bool = False) -> list[Row]:
    seconds = 15 if quick else 600
    with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stdout(sys.stderr):
        folder = Path(scratch)
        video = _write_video(folder / "camera.avi")
        flags = ["--hardware-type", "real", "--usb-port", folder / "arm", "--calibration", CALIBRATION_FILE]
        flags += ["--top-camera", video, "--wrist-camera", video, "--record", folder / "bags", "--yes"]
        flags += ["--policy", "sweep", "--duration", 10 * seconds]
        with emulated_arm(folder / "arm"), Probe() as probe:
            heard = _witness(probe)
            with background(folder, "up", *flags) as up:
                up.wait_for_log("Recording to")
                time.sleep(3)  # for the cameras to open
                start = time.time()
                memory = _resident_mb(up, seconds)
                end = time.time()
                time.sleep(2)  # for the last messages to be written
        recorded = defaultdict(set)
        for message in Bag(folder / "bags" / "episode_000000").messages():
            if message.topic in RATES and start <= (stamp := _stamp(message.data)) <= end:
                recorded[message.topic].add(stamp)
        size = sum(path.stat().st_size for path in folder.glob("bags/*/*"))
    return _rows(heard, recorded, memory, start, end, size)


def _rows(heard, recorded, memory, start: float, end: float, size: int) -> list[Row]:
    lost = total = 0
    for topic, messages in heard.items():
        during = [(stamp, number) for stamp, number in messages if start <= stamp <= end]
        published = during[-1][1] - during[0][1] + 1
        lost += published - sum(stamp in recorded[topic] for stamp, _ in during)
        total += published
    rates = {topic: len(recorded[topic]) / (end - start) for topic in RATES}
    states, _, _, top, wrist = rates.values()
    growth = {name: _growth(samples) for name, samples in memory.items()}
    worst = max(growth, key=growth.__getitem__)
    return [
        Row(
            f"Messages lost in {end - start:.0f} s ({size / 1e9:.2f} GB)",
            f"{lost} of {total:,}",
            "0",
            lost == 0,
        ),
        Row(
            "Recorded rates: states, top, wrist",
            f"{states:.1f}, {top:.1f}, {wrist:.1f} Hz",
            "100, 30, 30, within 2%",
            all(rates[topic] > 0.98 * rate for topic, rate in RATES.items()),
        ),
        Row(
            "Memory growth: recorder; worst node",
            f"{growth['episode_recorder']:+.1f} MB; {growth[worst]:+.1f} MB ({worst})",
            f"under {FLAT_MB} MB",
            growth[worst] < FLAT_MB,
        ),
    ]
