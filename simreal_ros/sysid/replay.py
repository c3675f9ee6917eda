"""Open-loop prediction: from an episode's commands and first position, and nothing else."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import mujoco
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from simreal_ros.arm.joints import FloatArray, JointVector
from simreal_ros.episodes.episode import Episode
from simreal_ros.episodes.source import Source
from simreal_ros.errors import InputError, check_type
from simreal_ros.sysid.limits import Limits, assumed_range, limits_for
from simreal_ros.sysid.samples import command_at
from simreal_ros.twin.file import Stops, Twin
from simreal_ros.twin.simulation import Simulation

MAX_SAG = 0.08
"""Radians. A first command this near the first position is taken as the goal already being held."""
MAX_SECONDS_A_FRAME = 10.0
"""The longest mean frame period. Beyond it the times are not seconds, and a replay could take days."""


@dataclass(frozen=True, eq=False)
class Schedule:
    """An episode's inputs to a prediction. ``goals[i]`` holds until ``ends[i]``, from time zero."""

    start: JointVector
    held: JointVector
    limits: Limits
    ends: FloatArray
    goals: FloatArray
    sampled: NDArray[np.intp]
    """The indices in ``ends`` of the times at which positions were recorded."""

    @classmethod
    def of(cls, episode: Episode, assumed: FloatArray, stops: Mapping[str, Stops]) -> "Schedule":
        if episode.duration > MAX_SECONDS_A_FRAME * len(episode.time):
            raise InputError(
                f"Episode {episode.index} has {len(episode.time):,} frames over {episode.duration:,.0f} s. "
                "Give its times in seconds, and start a new episode after a long pause."
            )
        first, last = episode.time[[0, -1]]
        start = episode.position[0]
        times = np.union1d(episode.time, np.clip(episode.command_time, first, last))
        limits = limits_for(start, assumed, stops)
        sag = command_at(episode, times[:1])[0] - start
        held = np.clip(start + np.where(np.abs(sag) < MAX_SAG, sag, 0), *limits.goals)
        goals = np.vstack([held, command_at(episode, times[:-1])])
        return cls(start, held, limits, times - first, goals, np.searchsorted(times, episode.time))


def play(twin: Twin, schedules: Iterable[Schedule]) -> list[FloatArray]:
    simulation = Simulation(twin)
    if not twin.knows_table:
        # A real arm may compute as centimetres below a table that was only assumed.
        simulation.model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_CONTACT
    predictions = []
    for schedule in schedules:
        simulation.set_limits(goals=schedule.limits.goals, stops=schedule.limits.stops)
        simulation.restart(schedule.start, schedule.held)
        predictions.append(simulation.play(schedule.ends, schedule.goals)[schedule.sampled])
        predictions[-1][0] = schedule.start
    return predictions


def replay(twin: Twin, source: Source, *, progress: bool = False) -> list[FloatArray]:
    """For each episode of the source, the twin's angles in radians at ``episode.time``: shape (N, 6)."""
    check_type("twin", twin, Twin)
    check_type("source", source, Source)
    assumed = assumed_range(source, twin.likely_calibration)
    episodes = tqdm(source.episodes, desc="Replaying", disable=not progress, leave=False, delay=2)
    return play(twin, (Schedule.of(episode, assumed, twin.stops) for episode in episodes))
