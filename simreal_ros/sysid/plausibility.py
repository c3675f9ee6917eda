"""Whether a fit describes a real SO-101, and so whether its data's frame rate can be believed.

LeRobot stamps frames as index / fps, whatever rate its loop achieved. Time that is scaled wrongly still fits
well, but as servos that are too fast, too slow or too late.
"""

import math
from collections.abc import Sequence

import numpy as np

from simreal_ros.arm.joints import ARM_JOINTS
from simreal_ros.episodes.source import Source
from simreal_ros.errors import InputError
from simreal_ros.twin.file import Twin

TOP_SPEEDS = (3.3, 5.3)
"""Rad/s, of real arms on a 5 V and on a 7.4 V or 12 V supply."""
LONGEST_DELAY = 0.05
SLOWEST_RATE = 4.5
"""Frames a second. A servo reaches its goal in about 0.2 s, so slower frames show none of its motion."""

_DEVIATIONS = 2


def check_frame_rate(source: Source) -> None:
    if (rate := source.frame_rate) < SLOWEST_RATE:
        raise InputError(
            f"{source.path} has {rate:.3g} frames a second, which is too slow to fit: a servo reaches its "
            "goal between two frames. Record at 10 or more. If it really was faster, give --true-fps."
        )


def doubts(twin: Twin, sources: Sequence[Source]) -> list[str]:
    """Warnings about a twin that was fitted to these sources. Annealing and simulated data get none."""
    if not twin.uncertainty or all(source.backend == "mujoco" for source in sources):
        return []
    findings, scale = _findings(twin)
    stated = [source for source in sources if not source.contents.own_clock]
    if stated:
        names = ", ".join(str(source.path) for source in stated)
        rate = stated[0].frame_rate
        remedy = (
            "LeRobot stamps frames at the rate that was asked for, even where its loop ran slower. Time a "
            "recording against its number of frames, and give that rate as --true-fps."
        )
    else:
        remedy = "Check that the commands are the ones that the servos got: --commands names others."
    if findings and stated:
        likely = f"It was probably {'at most' if scale < 1 else 'at least'} {rate * scale:.0f}."
        subject = f"The stated frame rate of {names}, {rate:.3g} a second, looks wrong, and so does this twin"
        return [f"{subject}: {'; '.join(findings)}. {likely} {remedy}"]
    if findings:
        return [f"This twin is unlike a real SO-101: {'; '.join(findings)}. {remedy}"]
    if (held := twin.held_out) and held.error >= held.baselines["default"]:
        cause = "There may be too little data" + (", or its frame rate may be wrong." if stated else ".")
        return [
            f"The fit is no better than the default twin: {math.degrees(held.error):.3f}° against "
            f"{math.degrees(held.baselines['default']):.3f}° on held-out data. {cause} {remedy}"
        ]
    return []


def _findings(twin: Twin) -> tuple[list[str], float]:
    """How the twin differs from real arms, and the least factor on the frame rate that would explain it."""
    joints = [name for name in ARM_JOINTS if name not in twin.unidentified]
    if not joints:
        return [], 1.0
    # The servos share a supply, so the fit ties their top speeds to that of any joint that ran at it.
    # The median guards against one joint's fit going astray.
    speed = float(np.median([twin.joints[name].max_velocity for name in joints]))
    spread = min(twin.uncertainty[name]["max_velocity"] / twin.joints[name].max_velocity for name in joints)
    margin = math.exp(_DEVIATIONS * spread)
    delay = float(np.median([twin.joints[name].delay for name in joints]))
    delay_margin = _DEVIATIONS * float(np.median([twin.uncertainty[name]["delay"] for name in joints]))
    findings, scale = [], 1.0
    slowest, fastest = TOP_SPEEDS
    if not slowest / margin <= speed <= fastest * margin:
        findings.append(f"its servos reach {speed:.1f} rad/s, where real ones reach {slowest} to {fastest}")
        scale = float(np.clip(speed, slowest, fastest)) / speed
    if delay - delay_margin > LONGEST_DELAY:
        limit = f"{1000 * LONGEST_DELAY:.0f}"
        findings.append(f"its servos answer after {1000 * delay:.0f} ms, where real ones take under {limit}")
        scale = max(scale, delay / LONGEST_DELAY) if scale >= 1 else scale
    return findings, scale
