"""From placed cameras to a bench whose pictures match the source's, and frames that show how well."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np
from tqdm import tqdm

from simreal_ros.arm.joints import FloatArray
from simreal_ros.episodes.source import Source
from simreal_ros.mirror.cameras.footage import Clip, Footage
from simreal_ros.mirror.cameras.recovered import RecoveredCamera
from simreal_ros.mirror.demonstrations import find_demonstrations
from simreal_ros.mirror.looks.backgrounds import Backgrounds
from simreal_ros.mirror.looks.blending import filled, relit
from simreal_ros.mirror.looks.colours import Palette
from simreal_ros.mirror.looks.lamp import fit_shadow, unshaded
from simreal_ros.mirror.looks.mosaics import Mosaic, wrist_views
from simreal_ros.mirror.looks.sightings import GREY, LONGEST_SIDE, sightings
from simreal_ros.mirror.moments import Reenactment
from simreal_ros.mirror.objects import SHORTEST, grasp_widths
from simreal_ros.tasks.task import OBJECT, Task
from simreal_ros.twin.file import Twin
from simreal_ros.twin.render import gl_problem
from simreal_ros.twin.skin import find_meshes
from simreal_ros.vision import surroundings
from simreal_ros.vision.bench import Bench, save_bench
from simreal_ros.vision.images import Image, fit_image, size_of
from simreal_ros.vision.photographs import Mask

EPISODES = 10
"""At most so many are fitted on. Each gives a fixed camera one background."""


@dataclass(frozen=True, kw_only=True, eq=False)
class FramePair:
    camera: str
    episode: int
    seconds: float
    held_out: bool
    """Whether the looks were fitted without its episode."""
    real: Image
    rendered: Image
    drawn: Mask
    """Where the twin has the arm and the objects."""

    @property
    def differences(self) -> FloatArray:
        """The CIE76 colour difference of each pixel. About 2 is just noticeable."""
        pictures = (self.real, self.rendered)
        real, rendered = (cv2.cvtColor(one.astype(np.float32) / 255, cv2.COLOR_RGB2Lab) for one in pictures)
        return np.linalg.norm(real - rendered, axis=-1)

    @property
    def difference(self) -> float:
        return float(self.differences.mean())


@dataclass(frozen=True, kw_only=True, eq=False)
class Looks:
    bench: Bench
    pairs: Sequence[FramePair] = ()
    unseen: Sequence[str] = ()
    """The surfaces of which the pictures did not show the colour."""
    problem: str | None = None
    """Why the bench has only its cameras."""


def write_bench(
    path: Path,
    cameras: Sequence[RecoveredCamera],
    source: Source,
    twin: Twin,
    task: Task,
    *,
    skin: str | None = None,
) -> Looks:
    """Fit the looks for the cameras that were placed, and write the bench file."""
    looks = fit_looks(cameras, source, twin, task, meshes=find_meshes(skin, path.parent) if skin else {})
    save_bench(path, looks.bench, skin=skin)
    return looks


def fit_looks(
    cameras: Sequence[RecoveredCamera], source: Source, twin: Twin, task: Task, *, meshes: dict[str, Path]
) -> Looks:
    placed = {
        one.name: one.calibration.model_copy(update={"lag": one.lag, "mount": one.mount})
        for one in cameras
        if one.calibration is not None
    }
    # A prop that never moves is in the backgrounds, which show it better than a guess at its shape does.
    pictured = tuple(f"prop_{name}" for name in task.props if task.definition.props[name].start.is_one_place)
    bare = Bench(cameras=placed, meshes=meshes)
    footages = [one.footage for one in cameras if one.name in placed and one.footage.clips]
    if not footages or gl_problem():
        return Looks(bench=bare, problem=gl_problem() if footages else None)
    things = [OBJECT, *(f"prop_{name}" for name in task.props)] if task.has_scene else []
    surfaces = [name for name in ("plastic", "servo", *things) if name not in pictured]
    bare = replace(bare, pictured=pictured)
    masked = task if task.has_scene else _stand_in(source, twin)
    with Reenactment(
        source, twin, masked, replace(bare, colours=dict.fromkeys([*surfaces, OBJECT], (GREY, GREY, GREY)))
    ) as grey:
        chosen = {footage: _clips_to_fit(footage, grey) for footage in footages}
        bench = _fitted(bare, grey, chosen)
    with Reenactment(source, twin, task, bench) as matched:
        pairs = [pair for footage, clips in chosen.items() for pair in _pairs(matched, footage, clips)]
    return Looks(bench=bench, pairs=pairs, unseen=[name for name in surfaces if name not in bench.colours])


def _stand_in(source: Source, twin: Twin) -> Task | None:
    """A block for whatever is lifted, to keep it out of the pictures: the task may yet be given a scene."""
    if not (demonstrations := find_demonstrations(source.episodes, twin.geometry_on())):
        return None
    width = float(np.clip(np.median(grasp_widths(demonstrations, twin.geometry_on())), SHORTEST, 0.08))
    scene = {"object": {"shape": "box", "size": width}, "start": {"x": 0.2, "y": 0.0}, "goal": {"lift": 0.05}}
    return Task({"kind": "lift", "instruction": "Lift it.", "time_limit": 10, **scene})


def _clips_to_fit(footage: Footage, grey: Reenactment) -> list[Clip]:
    """Where they can, those in which the object's place is known, and not the last, which is shown."""
    clips = [clip for clip in footage.clips if clip.episode in grey.demonstrations] or [*footage.clips]
    return replace(footage, clips=tuple(clips[:-1] if len(clips) > 4 else clips)).spread(EPISODES)


def _fitted(bare: Bench, grey: Reenactment, chosen: dict[Footage, list[Clip]]) -> Bench:
    side = (surroundings.TABLE_PIXELS, surroundings.TABLE_PIXELS)
    near, far = Mosaic(surroundings.table_points, side), Mosaic(surroundings.table_points, side)
    room, palette = Mosaic(surroundings.room_points, surroundings.ROOM_SIZE), Palette()
    backgrounds, shadows = {}, {}
    for footage, clips in chosen.items():
        name, camera, empty = footage.name, bare.cameras[footage.name], Backgrounds()
        episodes = []
        for clip in tqdm(clips, f"Matching {name}", unit="episode", leave=False, disable=None):
            if not (seen := list(sightings(grey, footage, camera, clip))):
                continue
            background = None if camera.on_wrist else empty.add(seen)
            for sighting in seen:
                palette.add(name, sighting, background)
            if camera.on_wrist:
                views = wrist_views(seen)
                near.add(views)
                room.add(views)
            else:
                episodes.append(seen)
        if shadow := fit_shadow([sighting for seen in episodes for sighting in seen]):
            shadows[name], empty = shadow, Backgrounds()
            for seen in episodes:
                empty.add([unshaded(sighting, shadow) for sighting in seen])
        if pictures := empty.pictures():
            backgrounds[name] = tuple(fit_image(picture, camera.size) for picture in pictures)
            far.add(
                [(pictures[0], camera.resized(size_of(pictures[0])), np.ones(pictures[0].shape[:2], bool))]
            )
    colours, maps = palette.fit()
    textures = _textures(near, far, room)
    if "table" in textures:
        red, green, blue = (np.median(textures["table"][::8, ::8], axis=(0, 1)) / 255).round(3).tolist()
        colours["table"] = (red, green, blue)
    return replace(
        bare, backgrounds=backgrounds, shadows=shadows, colours=colours, colour_maps=maps, textures=textures
    )


def _textures(near: Mosaic, far: Mosaic, room: Mosaic) -> dict[str, Image]:
    """The table as the wrist saw it, or where it never looked, as the fixed cameras did."""
    (close, seen_close), (distant, seen_distant) = near.picture(), far.picture()
    table = np.where(seen_close[..., None], close, relit(distant, close, seen_close & seen_distant))
    found = {"table": (table, seen_close | seen_distant), "room": room.picture()}
    return {name: filled(picture, seen) for name, (picture, seen) in found.items() if seen.any()}


def _pairs(matched: Reenactment, footage: Footage, fitted: Sequence[Clip]) -> list[FramePair]:
    """The start, the approach, the top of the lift and the end, if possible of an episode not fitted on."""
    clip = max(
        reversed(footage.clips), key=lambda one: (one.episode in matched.demonstrations, one not in fitted)
    )
    episode, size = clip.episode, footage.size_within(LONGEST_SIDE)
    times = np.linspace(clip.time[0], clip.time[-1], 4)
    if demonstration := matched.demonstrations.get(episode):
        raised, rise = demonstration.raised_frames(matched.geometry)
        times[1:3] = episode.time[demonstration.first_grasp.first] - 0.7, episode.time[raised[rise.argmax()]]
    frames = np.unique(np.searchsorted(clip.time, times).clip(max=len(clip.time) - 1))
    return [
        FramePair(
            camera=footage.name,
            episode=episode.index,
            seconds=float(time - episode.time[0]),
            held_out=all(other.episode.index != episode.index for other in fitted),
            real=picture,
            rendered=matched.image(episode, float(time), footage.name, size),
            drawn=matched.geom_ids(episode, float(time), footage.name, size) >= 0,
        )
        for time, picture in zip(clip.time[frames], clip.pictures(frames, size), strict=False)
    ]
