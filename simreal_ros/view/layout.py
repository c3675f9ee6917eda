"""The viewer's panes. Grids choose their own columns, so one layout serves any width."""

from collections.abc import Sequence

import rerun as rr
import rerun.blueprint as rrb

from simreal_ros.arm.joints import JOINTS
from simreal_ros.view.scene import TIMELINE, camera_path

WINDOW_S = 10.0
"""How much of a live view, or of a long recording, the plots show."""
BACKENDS = {"mujoco": "simulated", "emulated": "emulated", "real": "real"}
_TITLES = dict(zip(JOINTS, ("pan", "lift", "elbow", "wrist", "roll", "gripper"), strict=True))
"""A phone has no room for the joints' whole names."""


def layout(
    cameras: Sequence[str], *, live: bool, duration: float = 0.0, blind: bool = False
) -> rrb.Blueprint:
    scene = rrb.Spatial3DView(
        origin="/scene",
        name="3D",
        background=(28, 31, 34),
        line_grid=rrb.LineGrid3D(spacing=0.05),
        eye_controls=rrb.EyeControls3D(
            position=(0.62, -0.42, 0.44), look_target=(0.13, 0, 0.14), eye_up=(0, 0, 1)
        ),
    )
    pictures = [rrb.Spatial2DView(origin=camera_path(name), name=name) for name in cameras]
    sights = rrb.Horizontal(scene, rrb.Grid(*pictures), column_shares=[1, 1]) if pictures else scene
    if blind:
        angles: rrb.View | rrb.Container = rrb.TextDocumentView(origin="/table", name="Angles")
    else:
        window = (-WINDOW_S, 0.0) if live else (-WINDOW_S / 2, WINDOW_S / 2)
        scrolls = live or duration > 3 * WINDOW_S
        angles = rrb.Grid(*(_plot(joint, window if scrolls else None) for joint in JOINTS))
    caption = rrb.TextDocumentView(origin="/caption", titlebar=False)
    return rrb.Blueprint(
        rrb.Vertical(caption, sights, angles, row_shares=[0.9, 5, 3 if blind else 5]),
        rrb.TimePanel(state="hidden" if blind else "collapsed", timeline=TIMELINE),
        rrb.BlueprintPanel(state="collapsed"),
        rrb.SelectionPanel(state="collapsed"),
    )


def _plot(joint: str, window: tuple[float, float] | None) -> rrb.TimeSeriesView:
    axis = None
    if window:
        start, end = (rr.TimeRangeBoundary.cursor_relative(seconds=edge) for edge in window)
        axis = rrb.TimeAxis(view_range=rr.TimeRange(start, end))
    # The caption names the colours once. Six legends would cover the lines on a phone.
    return rrb.TimeSeriesView(
        origin=f"/angles/{joint}", name=_TITLES[joint], plot_legend=rrb.PlotLegend(visible=False), axis_x=axis
    )


def legend(twin: str | None) -> str:
    """``twin`` says what the ghost is, if there is one."""
    return "Angles in degrees. Grey: commanded. Yellow: measured." + (f" Blue: {twin}." if twin else "")
