"""Loading a recording, rosbag2, LeRobot dataset or trajectory CSV as episodes in radians and seconds."""

import dataclasses
import numbers
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import numpy as np

from simreal_ros import files
from simreal_ros.arm.calibration import DEFAULT_CALIBRATION, Calibration, lerobot_home, load_calibration
from simreal_ros.arm.joints import JOINTS, FloatArray
from simreal_ros.arm.settings import ServoSettings
from simreal_ros.arm.units import UNITS, Units, Zero, check_zero
from simreal_ros.episodes.cleaning import Cleaner, Segment
from simreal_ros.episodes.convention import Convention, ConventionInference, JointSamples
from simreal_ros.episodes.episode import Episode
from simreal_ros.episodes.raw import Contents, Notes, RawEpisode
from simreal_ros.episodes.resampling import measured_rate
from simreal_ros.episodes.selection import ReadOptions, Selection
from simreal_ros.episodes.trajectory import read_trajectory
from simreal_ros.errors import InputError, check_type, unknown_choice


@dataclass(frozen=True, kw_only=True, eq=False)
class Source:
    path: Path
    episodes: tuple[Episode, ...]
    """Never empty. A paired recording gives its real side here."""
    sim_episodes: tuple[Episode, ...]
    """The sim side of a paired recording, with the same indices. ``origin_ns`` aligns the two."""
    units: Units
    """The file's unit. Episodes are always in radians."""
    rate: float | None
    """Frames or policy actions a second, where the source states it."""
    arm: str
    calibration: Calibration
    calibration_known: bool
    """False where ``calibration`` was recovered or assumed, so that its ranges are not the arm's stops."""
    settings: ServoSettings | None
    backend: str | None
    """``mujoco``, ``emulated`` or ``real``, or None if not stated. A mixture counts as the least real."""
    notes: tuple[str, ...]
    """What was inferred, assumed or dropped. Each has been logged."""
    convention: Convention = dataclasses.field(repr=False)
    contents: Contents = dataclasses.field(repr=False)
    segments: tuple[Segment, ...] = dataclasses.field(repr=False)
    """Where in ``contents`` each episode came from."""

    @property
    def frame_rate(self) -> float:
        """Positions a second, as the times of the longest episode have it."""
        return measured_rate(max(self.episodes, key=lambda episode: len(episode.time)).time)


def load_source(
    path: str | Path,
    *,
    units: Units | None = None,
    calibration: Calibration | str | Path | None = None,
    arm: str | None = None,
    episodes: str | int | Iterable[int] | None = None,
    positions: str | None = None,
    commands: str | None = None,
    true_fps: float | None = None,
    zero: Zero = "middle",
    commands_only: bool = False,
    likely_calibration: Calibration | None = None,
) -> Source:
    """Read a recording, a rosbag2, a LeRobot dataset or a trajectory CSV.

    ``positions`` and ``commands`` name topics, features or columns that are not found by themselves.
    ``true_fps`` replaces the frame rate that a dataset or CSV states. ``zero`` is where its angles are 0.
    With ``commands_only``, each episode keeps only its first position, and the rest may be empty.
    ``likely_calibration``, such as that of a twin, fills in what neither ``calibration`` nor the data tells.
    """
    check_type("path", path, str, os.PathLike)
    path, notes = Path(path).expanduser(), Notes()
    if not path.exists() and (lerobot_home() / path / "meta" / "info.json").is_file():
        path = lerobot_home() / path
    if units is not None and units not in UNITS:
        raise unknown_choice("units", units, UNITS)
    if calibration is not None and not isinstance(calibration, Calibration):
        calibration = load_calibration(calibration)
    if true_fps is not None and not (isinstance(true_fps, numbers.Real) and 0.1 <= true_fps <= 1000):
        raise InputError(f"--true-fps should be from 0.1 to 1000 frames a second, not {true_fps!r}.")
    options = ReadOptions(
        episodes=Selection(episodes), arm=arm, positions=positions, commands=commands, true_fps=true_fps
    )
    contents = _read(path, options, notes)
    inference = ConventionInference(*_joint_samples(contents, path), path, notes)
    if contents.units and units not in (None, contents.units):
        notes.warn(f"{path} says that it is in {contents.units}, so --units {units} does not apply to it.")
    units = contents.units or units or inference.units()
    if commands_only:
        # No later position may reach a prediction, not even through the zero pose or the calibration.
        first_positions = [_first_position(raw, contents) for raw in contents.raw_episodes]
        inference.positions = JointSamples(np.concatenate(first_positions))
    if not contents.units:
        inference.check_units(units)
    fallback = contents.calibration or likely_calibration or DEFAULT_CALIBRATION
    zero = _applicable_zero(zero, units, contents, calibration or likely_calibration, path, notes)
    convention = inference.with_zero(Convention(units, calibration or fallback, zero), contents.arm)
    accepted = calibration is not None and inference.accepts_calibration(convention)
    if not accepted:
        convention = dataclasses.replace(convention, calibration=fallback)
    # Recovering a calibration moves the middles of its ranges, which a zero at tick 2048 depends on.
    if not (known := accepted or contents.calibration is not None) and zero == "middle":
        found = inference.recover_calibration(convention, trusted=likely_calibration is not None)
        convention = dataclasses.replace(convention, calibration=found)
    cleaner = Cleaner(convention, commands_only=commands_only)
    segments = cleaner.segments(contents.raw_episodes)
    cleaner.report(path, notes)
    if not segments:
        raise InputError(
            f"{path} has no episode with two frames that each have a time, all positions and a command. "
            "A file with only each episode's first position can be replayed, "
            "but not fitted, scored or exported."
        )
    return Source(
        path=path,
        episodes=tuple(segment.episode for segment in segments),
        sim_episodes=tuple(segment.episode for segment in cleaner.segments(contents.sim_raw_episodes)),
        units=units,
        rate=contents.rate,
        arm=contents.arm,
        calibration=convention.calibration,
        calibration_known=known,
        settings=_settings(contents.raw_episodes, path, notes),
        backend=_backend(contents.raw_episodes, path, notes),
        notes=tuple(notes),
        convention=convention,
        contents=contents,
        segments=tuple(segments),
    )


def _read(path: Path, options: ReadOptions, notes: Notes) -> Contents:
    """The dataset and bag readers are imported only when needed, since their libraries are slow to load."""
    if not path.exists():
        from_hub = len(path.parts) == 2 and not path.suffix and not path.parent.exists()
        hint = f"Download a Hub dataset first: hf download {path} --repo-type dataset --local-dir DIR"
        raise InputError(f"There is no file or folder {path}. {hint if from_hub else 'Check the path'}.")
    if path.name in ("metadata.yaml", "info.json"):
        path = path.absolute().parents[1 if path.name == "info.json" else 0]
    is_dataset = (path / "meta" / "info.json").is_file() or path.suffix.lower() == ".parquet"
    if not (is_dataset or path.is_dir() or path.suffix in (".mcap", ".db3", ".bag", ".yaml", ".yml")):
        return read_trajectory(path, options, notes)
    if not is_dataset:
        from simreal_ros.episodes.bags.reader import read_bags
        from simreal_ros.episodes.bags.storage import find_bags

        if bags := find_bags(path):
            return read_bags(path, bags, options, notes)
    from simreal_ros.episodes.lerobot.reader import data_files, read_lerobot

    if is_dataset or data_files(path):
        return read_lerobot(path, options, notes)
    if len(logs := list(path.glob("[!.]*.[cC][sS][vV]"))) == 1:
        return read_trajectory(logs[0], options, notes)
    hint = " A twin goes after --twin." if path.suffix in (".yaml", ".yml") else ""
    raise InputError(
        f"{path} is not a source. Give a recording or rosbag2 (with .mcap or .db3 files), the folder of a "
        f"LeRobot dataset or its parquet files, or a trajectory CSV.{hint}"
    )


def _applicable_zero(
    zero: Zero, units: Units, contents: Contents, calibration: Calibration | None, path: Path, notes: Notes
) -> Zero:
    zero = cast(Zero, str(zero))  # 2048 may be given as a number
    if zero == "2048" and contents.units:
        notes.warn(f"{path} was written by simreal_ros, so --zero 2048 does not apply to it.")
        return "middle"
    check_zero(units, zero)
    if zero == "2048" and calibration is None:
        raise InputError(
            "--zero 2048 needs the arm's calibration, to tell where tick 2048 lies in each joint's range in "
            f"{path}. Give --calibration: LeRobot's file, or the one that `simreal calibrate` wrote."
        )
    if zero == "middle" and contents.own_clock and not contents.units and units == "radians":
        notes.say(
            f"{path}: angles are taken from the middle of each joint's range. If ros2_control's Feetech "
            "driver recorded them, give --zero 2048 and --calibration."
        )
    return zero


def _joint_samples(contents: Contents, path: Path) -> tuple[JointSamples, JointSamples]:
    positions = np.concatenate([raw.position for raw in contents.raw_episodes])
    commands = np.concatenate([raw.command for raw in contents.raw_episodes])
    for name, values in (("positions", positions), ("commands", commands)):
        empty = [JOINTS[joint] for joint in np.flatnonzero(~np.isfinite(values).any(axis=0))]
        # A bag's commands may name only some joints, and the others then stay where they are.
        if empty and (name == "positions" or contents.raw_episodes[0].command_time is None):
            raise InputError(
                f"{path} has no {name} for {', '.join(empty)}: all are empty or NaN. Fill them in."
            )
    return JointSamples(positions), JointSamples(commands)


def _first_position(raw: RawEpisode, contents: Contents) -> FloatArray:
    complete = np.flatnonzero(np.isfinite(raw.position).all(axis=1) & np.isfinite(raw.time))
    if not len(complete) and contents.table is not None and raw.rows is not None:
        column = contents.columns[1][int(np.argmin(np.isfinite(raw.position[0])))]
        raise contents.table.error(
            raw.rows[0], column, f"should give the first position of episode {raw.index}"
        )
    return raw.position[complete[np.argsort(raw.time[complete], kind="stable")[:1]]]


def _settings(raw_episodes: Sequence[RawEpisode], path: Path, notes: Notes) -> ServoSettings | None:
    stated = [raw.metadata["settings"] for raw in raw_episodes if raw.metadata.get("settings")]
    found = [files.validate(ServoSettings, settings, source=f"{path}, settings") for settings in stated]
    if differences := next(filter(None, (found[0].differences(other) for other in found)), None):
        notes.warn(f"{path} mixes servo settings: {', '.join(differences)}.")
    return found[0] if found else None


def _backend(raw_episodes: Sequence[RawEpisode], path: Path, notes: Notes) -> str | None:
    stated = [raw.metadata.get("backend") for raw in raw_episodes]
    found = [backend for backend in ("emulated", "mujoco", "real") if backend in stated]
    if len(found) > 1:
        notes.warn(f"{path} mixes {' and '.join(found)} episodes, so it counts as {found[0]}.")
    return found[0] if found else None
