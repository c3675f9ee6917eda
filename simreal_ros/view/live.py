"""A running arm in the viewer, tick by tick."""

import numpy as np
import rerun as rr

from simreal_ros.arm.geometry import Geometry
from simreal_ros.arm.joints import FloatArray
from simreal_ros.arm.mode import Mode
from simreal_ros.tasks.objects import TableObject
from simreal_ros.view.layout import BACKENDS, layout, legend
from simreal_ros.view.scene import Scene, Side


class LiveView:
    """Angles come as rows of a time and six radians: all that arrived since the last tick.

    A policy's rate and its pauses would show in the history of its commands. So a ``blind`` view takes only
    the newest sample, at the tick's own time, and has no plots and no timeline to scrub.
    """

    def __init__(
        self, stream: rr.RecordingStream, *, item: TableObject | None, paired: bool, blind: bool
    ) -> None:
        self._scene, self._item, self._paired, self._blind = Scene(stream), item, paired, blind
        self._cameras: list[str] = []
        self._now, self._caption = 0.0, ""
        self._lay_out()

    def _lay_out(self) -> None:
        self._scene.stream.send_blueprint(layout(self._cameras, live=True, blind=self._blind))

    def tick(self, now: float, backend: str, mode: Mode) -> None:
        self._now = now
        caption = f"The {BACKENDS.get(backend, backend)} arm is {mode.value}. "
        if self._blind:
            caption += "Trials are blinded, so only the present is shown."
        else:
            caption += legend("the twin" if self._paired else None)
        # Again now and then, since the viewer forgets its oldest data.
        if caption != self._caption or now % 10 < 0.2:
            self._caption = caption
            self._scene.caption(now, caption)

    def arm(self, states: FloatArray, goals: FloatArray, geometry: Geometry) -> None:
        if not len(states):
            return
        self._scene.move_arm("arm", np.array([self._now]), states[-1:, 1:], geometry)
        if self._blind:
            self._scene.tabulate(self._now, goals[-1, 1:] if len(goals) else None, states[-1, 1:])
            return
        self._scene.plot("measured", states[:, 0], states[:, 1:])
        if len(goals):
            self._scene.plot("commanded", goals[:, 0], goals[:, 1:])

    def twin(self, states: FloatArray, geometry: Geometry) -> None:
        if len(states):
            self._scene.move_arm("twin", np.array([self._now]), states[-1:, 1:], geometry)
            if not self._blind:
                self._scene.plot("twin", states[:, 0], states[:, 1:])

    def object(self, side: Side, pose: FloatArray) -> None:
        self._scene.move_object(side, np.array([self._now]), pose[None], self._item)

    def picture(self, camera: str, jpeg: bytes) -> None:
        if camera not in self._cameras:
            self._cameras.append(camera)
            self._lay_out()
        self._scene.show(camera, self._now, jpeg)
