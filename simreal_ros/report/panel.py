"""A panel's report: one page, with its figures and clips inside."""

import logging
import tempfile
from dataclasses import dataclass
from pathlib import Path

from simreal_ros.errors import SimrealError
from simreal_ros.panels.folder import Panel
from simreal_ros.panels.plan import Run
from simreal_ros.panels.summary import BROKEN_BELOW, Summary, unperturbed
from simreal_ros.report import panel_figures, panel_tables
from simreal_ros.report.page import data_uri, figure_uri, write_page
from simreal_ros.twin.render import gl_problem

logger = logging.getLogger(__name__)

_CLIP = {"cameras": ["top"], "size": [384, 288], "fps": 10, "quality": 28}


@dataclass(frozen=True)
class Clip:
    policy: str
    caption: str
    uri: str


def write_panel_report(path: Path, panel: Panel, summary: Summary, *, workers: int | None = None) -> None:
    clips, why_none = [], gl_problem()
    if why_none is None:
        try:
            clips = _clips(panel, summary, workers)
        except SimrealError as error:
            why_none = str(error)
    if why_none is not None:
        logger.warning("The report has no clips. %s", why_none)
    ramps = panel_figures.ramps(summary)
    write_page(
        path,
        "panel.html",
        panel=panel,
        summary=summary,
        said=panel_tables,
        broken_below=BROKEN_BELOW,
        ranking=figure_uri(panel_figures.ranking(panel, summary)),
        table_map=figure_uri(panel_figures.table_map(panel, summary)),
        ramps={layer: figure_uri(figure) for layer, figure in ramps.items()},
        clips=clips,
        why_no_clips=why_none,
    )


def _extremes(panel: Panel, policy: str) -> dict[Run, str]:
    results = unperturbed(panel, policy)

    def merit(seed: int) -> tuple[bool, float, float]:
        result = results[seed]
        return result.success, result.progress, 0.0 if result.failure else result.distance_closed

    # An episode that took its process down would do so again, and leave no video.
    seeds = [seed for seed in panel.seeds if results[seed].was_run]
    if not seeds:
        return {}
    return {Run(policy, max(seeds, key=merit)): "Best", Run(policy, min(reversed(seeds), key=merit)): "Worst"}


def _clips(panel: Panel, summary: Summary, workers: int | None) -> list[Clip]:
    chosen = {run: label for name in summary.policies for run, label in _extremes(panel, name).items()}
    clips = []
    with tempfile.TemporaryDirectory() as folder:
        paths = {run: Path(folder, f"{number}.mp4") for number, run in enumerate(chosen)}
        again = panel.rerun(
            {run: {**_CLIP, "video": str(path)} for run, path in paths.items()}, workers=workers
        )
        for run, path in paths.items():
            if not path.exists():
                continue
            result = panel.results[run]
            caption = f"{chosen[run]}: seed {run.seed}, progress {result.progress:.2f}"
            caption += ", a success" if result.success else ", no success"
            if again[run].progress != result.progress:
                caption += f". This repeat of it scored {again[run].progress:.2f}"
            clips.append(Clip(run.policy, caption, data_uri(path.read_bytes(), "video/mp4")))
    return clips
