"""A panel's report: one page, with its figures and clips inside."""

import logging
from collections.abc import Sequence
from pathlib import Path

from simreal_ros.panels.folder import Panel
from simreal_ros.panels.reruns import Clip
from simreal_ros.panels.summary import BROKEN_BELOW, PanelSummary
from simreal_ros.report import panel_figures, panel_tables
from simreal_ros.report.page import data_uri, figure_uri, write_page

logger = logging.getLogger(__name__)


def write_panel_report(
    path: Path,
    panel: Panel,
    summary: PanelSummary,
    clips: Sequence[Clip] = (),
    why_no_clips: str | None = None,
) -> None:
    if why_no_clips:
        logger.warning("The report has no clips. %s", why_no_clips)
    ramps = panel_figures.ramps(summary)
    write_page(
        path,
        "panel.html",
        panel=panel,
        summary=summary,
        tables=panel_tables,
        broken_below=BROKEN_BELOW,
        ranking=figure_uri(panel_figures.ranking(panel, summary)),
        table_map=figure_uri(panel_figures.table_map(panel, summary)),
        ramps={layer: figure_uri(figure) for layer, figure in ramps.items()},
        clips=clips,
        data_uri=data_uri,
        why_no_clips=why_no_clips,
    )
