"""100,000 read-and-write cycles while 2% of replies are faulty.

A third each has one byte changed, is dropped (whole, one servo's part, or one byte), or comes 30 ms late.
The emulated arm swings all the while, and its clock stands still during each read, so that every published
position can be compared with the encoders' true count, and a stale one counts as wrong. To show that the
comparison can fail, the vendor's `GroupSyncRead` meets the same faults for a twentieth of the cycles.
Last, the plug is pulled and the power cut, ten times each, under a reader that pauses 10 ms between reads.
"""

import contextlib
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import scservo_sdk

from benchmarks.rows import Row
from simreal_ros.arm.joints import HOME
from simreal_ros.errors import ArmLostError, BusError
from simreal_ros.servo.follower import ServoFollower
from support.emulator import CALIBRATION, fresh, lost, threaded_arm, vendor_sdk

FAULTS = ("corrupt:0.00667", "drop:0.00667", "late:0.00667,delay=0.03")
LATE_FOR_THE_SDK = "late:0.00667,delay=0.045"
"""It waits 34 ms, where we wait 20."""


def _swing(cycle: int) -> np.ndarray:
    return HOME + 0.3 * np.sin(0.02 * cycle + np.arange(6))


def soak(cycles: int, seed: int = 0) -> Counter:
    counts: Counter = Counter()
    with (
        tempfile.TemporaryDirectory() as folder,
        threaded_arm(Path(folder) / "arm", *FAULTS, seed=seed) as arm,
        contextlib.closing(ServoFollower(arm.adapter.link, CALIBRATION)) as follower,
    ):
        follower.set_torque(True)
        arm.struck.clear()
        truth = None
        for cycle in range(cycles):
            arm.advance(0.01)
            before, truth = truth, [servo.position for servo in arm.servos]
            counts["moved"] += truth != before
            try:
                counts["wrong"] += (
                    CALIBRATION.to_ticks(follower.read().position).round().astype(int).tolist() != truth
                )
                counts["published"] += 1
                follower.write(_swing(cycle))
            except BusError as error:
                counts["lost" if isinstance(error, ArmLostError) else "dropped"] += 1
        counts["faults"] = arm.struck.total()
        counts["counted"] = follower.diagnostics()["dropped_cycles"]
    return counts


def _vendor_wrong(cycles: int) -> int:
    wrong = 0
    with (
        tempfile.TemporaryDirectory() as folder,
        threaded_arm(Path(folder) / "arm", *FAULTS[:2], LATE_FOR_THE_SDK) as arm,
        vendor_sdk(arm.adapter.link) as (port, handler),
    ):
        group = scservo_sdk.GroupSyncRead(port, handler, 56, 2)
        for servo in arm.servos:
            group.addParam(servo.id)
        for cycle in range(cycles):
            arm.hold(_swing(cycle))
            if group.txRxPacket() == scservo_sdk.COMM_SUCCESS:
                wrong += any(group.getData(servo.id, 56, 2) != servo.position for servo in arm.servos)
    return wrong


def _slowest_report(fault: str, repeats: int) -> float:
    """Seconds from a fault until a 100 Hz reader is told that the arm is lost."""
    slowest = 0.0
    with (
        tempfile.TemporaryDirectory() as folder,
        threaded_arm(Path(folder) / "arm") as arm,
        contextlib.closing(ServoFollower(arm.adapter.link, CALIBRATION)) as follower,
    ):
        for _ in range(repeats):
            fresh(follower)
            start = time.monotonic()
            arm.inject(fault)
            lost(follower)
            slowest = max(slowest, time.monotonic() - start)
            arm.clear(fault)
    return slowest


def run(quick: bool = False) -> list[Row]:
    cycles = 4000 if quick else 100_000
    counts = soak(cycles)
    delays = {fault: _slowest_report(fault, 2 if quick else 10) for fault in ("unplug", "power-loss")}
    return [
        Row(
            f"Wrong positions in {cycles:,} cycles with {counts['faults']:,} faulty replies",
            f"{counts['wrong']} of {counts['published']:,} published",
            "0",
            not counts["wrong"],
        ),
        Row("Cycles in which the arm was taken for lost", str(counts["lost"]), "0", not counts["lost"]),
        Row("Cycles dropped and counted", f"{counts['counted']:,}"),
        Row(
            f"Wrong positions from the bare SDK in {cycles // 20:,} cycles",
            f"{_vendor_wrong(cycles // 20):,}",
        ),
        *(
            Row(f"Slowest report of `{fault}`", f"{seconds:.2f} s", "≤ 0.5 s", seconds <= 0.5)
            for fault, seconds in delays.items()
        ),
    ]
