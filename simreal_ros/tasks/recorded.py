"""What demonstrations say of their task without a scene: its instruction, time limit and start pose."""

import logging
import math
from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from simreal_ros.arm.joints import JOINTS
from simreal_ros.episodes.episode import Episode
from simreal_ros.tasks.definition import MAX_TIME_LIMIT, VERSION

logger = logging.getLogger(__name__)

SLOWER = 1.5
"""Policies take longer than the people whom they imitate."""


def recorded_task(episodes: Sequence[Episode]) -> dict[str, Any]:
    """The keys of a task file. ``instruction`` is None where the episodes have none."""
    whole: dict[int, list[Episode]] = {}
    for piece in episodes:
        whole.setdefault(piece.index, []).append(piece)
    firsts = [pieces[0] for pieces in whole.values()]
    # Not the longest: a recording that nobody ended runs on to its own limit.
    usual = np.quantile([pieces[-1].time[-1] - pieces[0].time[0] for pieces in whole.values()], 0.75)
    starts = np.array([episode.position[0] for episode in firsts])
    # The arm was never in the median of its poses, which may be a collision.
    start = starts[np.abs(starts - np.median(starts, axis=0)).sum(axis=1).argmin()]
    return {
        "version": VERSION,
        "instruction": _instruction(firsts),
        "time_limit": min(math.ceil(SLOWER * usual), MAX_TIME_LIMIT),
        "arm_start": dict(zip(JOINTS, start.round(3).tolist(), strict=True)),
    }


def _instruction(episodes: Sequence[Episode]) -> str | None:
    stated = Counter(filter(None, (str(e.metadata.get("instruction") or "").strip() for e in episodes)))
    if not stated:
        return None
    [(commonest, count)] = stated.most_common(1)
    if len(stated) > 1:
        logger.warning(
            "The episodes have %d instructions, and the task takes that of %d of them: %r. "
            "Choose one task's episodes with --episodes.",
            *(len(stated), count, commonest),
        )
    return commonest
