"""Replaying a demonstration open loop with an object on the table, to see whether the twin carries it."""

import dataclasses
import enum
import itertools
import math
from dataclasses import dataclass

import mujoco
import numpy as np

from simreal_ros.arm.joints import JOINTS, FloatArray
from simreal_ros.mirror.demonstrations import Demonstration
from simreal_ros.mirror.placement import object_start
from simreal_ros.sysid.replay import Schedule
from simreal_ros.tasks.bodies import add_body, place_body
from simreal_ros.tasks.objects import Start, TableObject, rotation_of
from simreal_ros.tasks.task import OBJECT
from simreal_ros.twin.file import Twin
from simreal_ros.twin.model import SOLIDS_GROUP, build_spec
from simreal_ros.twin.simulation import Simulation

_BEFORE_SECONDS = 0.5
_DISTURBED = 0.005
"""Metres that the object's centre may move before the jaws close. Falling over moves it further."""
_JAWS = ("gripper", "moving_jaw")
_CORNERS = np.array(list(itertools.product((-1, 1), repeat=3)))


class Outcome(str, enum.Enum):
    CARRIED = "carried"
    KNOCKED = "knocked"
    """The hand moved the object before the jaws closed."""
    MISSED = "missed"
    """The jaws did not lift it."""
    DROPPED = "dropped"
    """It left the table with the hand, and fell before the real jaws opened."""
    RETRIED = "retried"
    """The operator lifted only at a later attempt, and the twin's object was no longer there."""


@dataclass(frozen=True, eq=False)
class Snapshot:
    """Corners of convex solids, in metres from the object's start: along the jaws' opening, across, up."""

    time: float
    fingers: list[FloatArray]
    item: FloatArray


@dataclass(frozen=True, eq=False)
class Replayed:
    episode: int
    start: Start
    outcome: Outcome
    snapshots: list[Snapshot]
    """Of a failure: before the jaws close, as they close, as the hand rises, and when it is found empty."""

    @property
    def carried(self) -> bool:
        return self.outcome is Outcome.CARRIED


class ObjectReplay:
    """The twin gets an episode's commands and first position. Only contact and friction move the object."""

    def __init__(self, twin: Twin, item: TableObject, assumed: FloatArray) -> None:
        """``assumed`` has the joints' limits, as ``assumed_range`` gives them."""
        self._twin, self._item, self._assumed = twin, item, assumed
        spec = build_spec(twin.geometry_on())
        add_body(spec, OBJECT, item, Start(0.0, 0.0, 0.0, 0.0))
        self._simulation = Simulation(twin, spec)
        self._model, self._data = self._simulation.model, self._simulation.data
        self._object = self._model.geom(OBJECT).id
        self._jaws = [self._model.body(name).id for name in _JAWS]

    def run(self, demonstration: Demonstration, shift: tuple[float, float] = (0.0, 0.0)) -> Replayed:
        """Carried means pinched by both jaws and raised at least half as far as the real hand was.

        That must hold at the top of the first lift, and still at the last moment that the real hand was
        up with its jaws closed. ``shift`` moves the object's start, in metres.
        """
        episode, geometry = demonstration.episode, self._simulation.geometry
        start = object_start(demonstration, self._item, geometry)
        start = dataclasses.replace(start, x=start.x + shift[0], y=start.y + shift[1])
        closed = demonstration.first_grasp.first
        before = int(np.searchsorted(episode.time, episode.time[closed] - _BEFORE_SECONDS))
        raised, rise = demonstration.raised_frames(geometry)
        up, top, last = raised[[0, int(rise.argmax()), -1]].tolist()
        states, pinched = self._play(demonstration, start, sorted({before, closed, up, top, last}))

        centres = {frame: state[len(JOINTS) : len(JOINTS) + 3] for frame, state in states.items()}
        lifted = pinched[top] and centres[top][2] - start.z >= rise.max() / 2
        if lifted and pinched[last]:
            return Replayed(episode.index, start, Outcome.CARRIED, [])
        if lifted or pinched[up]:
            outcome = Outcome.DROPPED
        elif demonstration.first_grasp is not demonstration.lifts[0]:
            outcome = Outcome.RETRIED
        elif math.dist(centres[before], start.pose[:3]) > _DISTURBED:
            outcome = Outcome.KNOCKED
        else:
            outcome = Outcome.MISSED
        shown = sorted({before, closed, up, last if lifted else top})
        times = episode.time - episode.time[0]
        snapshots = [self._snapshot(float(times[frame]), states[frame], start) for frame in shown]
        return Replayed(episode.index, start, outcome, snapshots)

    def _play(
        self, demonstration: Demonstration, start: Start, frames: list[int]
    ) -> tuple[dict[int, FloatArray], dict[int, bool]]:
        """At each of the frames, ``qpos`` and whether both jaws touch the object."""
        simulation = self._simulation
        schedule = Schedule.of(demonstration.episode, self._assumed, self._twin.stops)
        simulation.set_limits(goals=schedule.limits.goals, stops=schedule.limits.stops)
        simulation.restart(schedule.start, schedule.held)
        place_body(self._model, self._data, OBJECT, start)
        states, pinched, played = {}, {}, 0
        for frame in frames:
            end = schedule.sampled[frame] + 1
            simulation.play(schedule.ends[played:end], schedule.goals[played:end])
            states[frame], pinched[frame], played = self._data.qpos.copy(), self._is_pinched(), end
        return states, pinched

    def _is_pinched(self) -> bool:
        pairs = self._data.contact.geom
        touching = self._model.geom_bodyid[pairs[(pairs == self._object).any(axis=1)]]
        return bool(np.isin(self._jaws, touching).all())

    def _snapshot(self, time: float, state: FloatArray, start: Start) -> Snapshot:
        model, data = self._model, self._data
        data.qpos[:] = state
        mujoco.mj_kinematics(model, data)

        def corners(geom: int) -> FloatArray:
            if (mesh := model.geom_dataid[geom]) >= 0:
                local = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
            else:
                local = _CORNERS * model.geom_size[geom]
            world = local @ data.geom_xmat[geom].reshape(3, 3).T + data.geom_xpos[geom]
            return (world - (start.x, start.y, 0)) @ rotation_of(start.pose)

        solids = np.flatnonzero(np.isin(model.geom_bodyid, self._jaws) & (model.geom_group == SOLIDS_GROUP))
        fingers = [corners(geom) for geom in solids.tolist() if model.geom(geom).name != "palm"]
        return Snapshot(time, fingers, corners(self._object))
