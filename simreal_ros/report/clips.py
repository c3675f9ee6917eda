"""The wording of a verdict's clips, and their links from its page."""

import os
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote

from simreal_ros.report import counted
from simreal_ros.trials.schedule import most_trials_left
from simreal_ros.verdict.clips import TrialClip

PLAYERS = 6
"""The first clips are shown on the page, and all are linked."""


@dataclass(frozen=True, kw_only=True)
class ClipRow:
    trial: int
    policy: str
    outcome: str
    sim_outcome: str
    beside_twin: bool
    remark: str
    video: str
    """Relative to the page, as is ``poster``. Empty without a clip."""
    poster: str


@dataclass(frozen=True, kw_only=True)
class Gallery:
    rig: str
    with_twin: bool
    unfinished: bool
    notes: Sequence[str]
    rows: Sequence[ClipRow]

    @property
    def shown(self) -> list[ClipRow]:
        return [row for row in self.rows if row.video][:PLAYERS]


def gallery(clips: Sequence[TrialClip], label: Callable[[str], str], page: Path) -> Gallery | None:
    if not clips:
        return None

    def link(path: Path | None) -> str:
        return quote(os.fsencode(os.path.relpath(path, page.parent))) if path and path.exists() else ""

    rows = [
        ClipRow(
            trial=clip.attempt.trial,
            policy=label(clip.attempt.policy),
            outcome=_trial_outcome(clip),
            sim_outcome=_outcome(clip.sim.progress, clip.sim.success) if clip.sim else "",
            beside_twin=clip.beside_twin,
            remark=clip.remark,
            video=link(clip.video),
            poster=link(clip.video and clip.video.with_suffix(".jpg")),
        )
        for clip in clips
    ]
    return Gallery(
        rig=clips[0].log.plan.hardware_type,
        with_twin=any(clip.sim for clip in clips),
        unfinished=any(map(most_trials_left, {clip.log for clip in clips})),
        notes=list(notes(clips)),
        rows=rows,
    )


def _outcome(progress: float, success: bool | None) -> str:
    return f"{'success' if success else 'failure'}, {progress:.2f}"


def _trial_outcome(clip: TrialClip) -> str:
    one = clip.attempt
    return _outcome(one.value("progress"), one.success) if one.status == "scored" else one.status


def notes(clips: Sequence[TrialClip]) -> Iterator[str]:
    """What is missing, with each cause once."""
    causes = Counter((clip.video is not None, clip.problem) for clip in clips if clip.problem)
    for (has_video, problem), count in causes.items():
        lacking = "No twin's run beside" if has_video else "No clip of"
        yield f"{lacking} {counted(count, 'trial')}. {problem}"
    if left := sum(clip.postponed for clip in clips):
        yield (
            f"{counted(left, 'clip is', 'clips are')} still to be made. Run the verdict again to go on, with "
            "a larger --clip-seconds to make more at once."
        )


def as_json(clips: Sequence[TrialClip]) -> list[dict[str, Any]]:
    return [
        {
            **{key: getattr(clip.attempt, key) for key in ("policy", "trial", "seed", "progress", "success")},
            "sim_progress": clip.sim and clip.sim.progress,
            "sim_success": clip.sim and clip.sim.success,
            "clip": clip.video,
            "poster": clip.video and clip.video.with_suffix(".jpg"),
            "beside_twin": clip.beside_twin,
            "note": clip.problem or clip.remark,
        }
        for clip in clips
    ]
