"""How often the twin carries the object in real demonstrations, and what that costs.

``simreal mirror`` runs on each arm's whole recording, so every episode is replayed by a twin and with an
object that were fitted without it. The fingers, the table's friction and the rule for the object's start were
chosen on the episodes in ``DEVELOPED_ON``. The rows "unseen" count only the others.

The tolerance replays cubes' ``lift`` and ``stack`` on a 30 mm cube, moved in a seeded direction by each of
``DISTANCES``, and interpolates where half fail. Their own cubes read as 21 mm in the jaws. The real arm's
figure is from daniel-carrera/so101-tolerance-radius-study, with another arm and operator.

``mirror`` and ``sysid`` take turns on the processor, as whole commands.
"""

import dataclasses
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from benchmarks.desk import ABSENT, ARMS, FOLDER
from benchmarks.measured import Command
from benchmarks.public import CUBES, CUBES_ARMS, NO_CUBES
from benchmarks.rows import Row
from simreal_ros.episodes.source import load_source
from simreal_ros.mirror.demonstrations import find_demonstrations
from simreal_ros.mirror.objects import fit_object
from simreal_ros.mirror.replay import ObjectReplay, Replayed
from simreal_ros.mirror.run import Mirror, mirror_bench
from simreal_ros.mirror.validation import displacement
from simreal_ros.sysid.limits import assumed_range

DEVELOPED_ON = {FOLDER.name: range(25), "lift": range(25), "stack": range(50), "sort": range(0)}
DISTANCES = (0.0, 0.01, 0.015, 0.02, 0.025, 0.03, 0.04)
CARRIED, DISPLACED, SLOWER = 0.9, 0.2, 3.0
QUICK = "0-5"


def _share(replays: list[Replayed]) -> tuple[float, str]:
    carried = sum(one.carried for one in replays)
    share = carried / max(len(replays), 1)
    return share, f"{carried} of {len(replays)} ({share:.0%})"


def _carrying(name: str, mirrors: list[Mirror]) -> Iterator[Row]:
    for mirror in mirrors:
        arm = f"`{mirror.source.path.name}` {mirror.source.arm}".strip()
        yield Row(f"{arm}: carried", _share(list(mirror.contacts.in_place))[1])
    whole = [(one, mirror) for mirror in mirrors for one in mirror.contacts.in_place]
    unseen = [one for one, mirror in whole if one.episode not in DEVELOPED_ON[mirror.source.path.name]]
    for label, replays in (("all", [one for one, _ in whole]), ("unseen", unseen)):
        if replays:
            share, text = _share(replays)
            yield Row(f"{name}, {label}: carried", text, f"≥ {CARRIED:.0%}", share >= CARRIED)
    share, text = _share([one for mirror in mirrors for one in mirror.contacts.displaced])
    yield Row(f"{name}: carried from 40 mm away", text, f"≤ {DISPLACED:.0%}", share <= DISPLACED)


def _tolerance(mirrors: list[Mirror]) -> Row:
    carried = []
    for mirror in mirrors:
        twin, assumed = mirror.twin, assumed_range(mirror.source, mirror.twin.likely_calibration)
        demonstrations = find_demonstrations(mirror.source.episodes, twin.geometry_on())
        cube = dataclasses.replace(fit_object(twin, demonstrations, assumed), extents=(0.03, 0.03, 0.03))
        replay = ObjectReplay(twin, cube, assumed)
        carried += [
            [replay.run(one, displacement(one.episode.index, distance)).carried for distance in DISTANCES]
            for one in demonstrations
        ]
    shares = np.mean(carried, axis=0)
    half = np.interp(0.5, np.maximum.accumulate(1 - shares), DISTANCES)
    curve = ", ".join(f"{share:.0%} at {1000 * far:g}" for share, far in zip(shares, DISTANCES, strict=True))
    result = f"{1000 * half:.1f} mm (carried: {curve} mm)"
    return Row(
        "Distance at which half of the replays on a 30 mm cube fail", result, "real arm: 13 to 21.5 mm"
    )


def _speed(path: Path, arm: str | None, episodes: str | None, scratch: Path) -> Row:
    source = [path, *(["--arm", arm] if arm else []), *(["--episodes", episodes] if episodes else [])]
    with (
        Command("sysid", *source, "--out", scratch / "twin.yaml") as sysid,
        Command("mirror", *source, "--out", scratch / "timed", "--overwrite", "--no-videos") as mirror,
    ):
        while not (sysid.done and mirror.done):
            sysid.run(0.5)
            mirror.run(1.2)
        fit, whole = sysid.finish().seconds, mirror.finish().seconds
    name = f"`{path.name}` {arm or ''}".strip()
    return Row(
        f"{name}: time against `sysid`", f"{whole / fit:.1f}×", f"≤ {SLOWER:g}×", whole <= SLOWER * fit
    )


def run(quick: bool = False) -> list[Row]:
    episodes, rows = QUICK if quick else None, []
    groups = (
        ("Desk", FOLDER, ABSENT, [(FOLDER, arm) for arm in ARMS]),
        ("Cubes", CUBES, NO_CUBES, [(CUBES / name, arm) for name, arm in CUBES_ARMS]),
    )
    with tempfile.TemporaryDirectory() as scratch:
        for name, folder, absent, arms in groups:
            if not folder.is_dir():
                rows.append(Row(f"{name}: carried", absent))
                continue
            sources = [load_source(path, arm=arm, episodes=episodes) for path, arm in arms]
            mirrors = [mirror_bench(source, Path(scratch), videos=False) for source in sources]
            rows += _carrying(name, mirrors)
            if folder == CUBES:
                rows.append(_tolerance(mirrors[:2]))
            rows += [_speed(path, arm, episodes, Path(scratch)) for path, arm in arms[:2]]
    return rows
