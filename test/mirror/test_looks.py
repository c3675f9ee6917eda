"""The looks of a bench that the fit is not told, from short demonstrations in it."""

import contextlib
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from simreal_ros.mirror.cameras.footage import Clip, Footage
from simreal_ros.mirror.cameras.recovered import RecoveredCamera
from simreal_ros.mirror.looks.blending import masked_median
from simreal_ros.mirror.looks.colours import Palette
from simreal_ros.mirror.looks.fit import fit_looks, write_bench
from simreal_ros.mirror.looks.sightings import Sighting
from simreal_ros.mirror.moments import Reenactment
from simreal_ros.report import looks as words
from simreal_ros.tasks.bodies import place_body
from simreal_ros.tasks.task import Task
from simreal_ros.tasks.world import World
from simreal_ros.twin.file import load_twin
from simreal_ros.vision.bench import load_bench
from simreal_ros.vision.colour_maps import terms
from simreal_ros.vision.photographs import grown
from support.camera_bench import cluttered_bench, needs_gl
from support.demonstrations import GOAL, PLACES, RATE, demonstrate

SIZE = (192, 144)
HIDDEN = cluttered_bench(1, SIZE)
TWIN = load_twin("default")
PLAIN = {"version": 2, "instruction": "Move the block.", "time_limit": 10}
TASK = Task(
    {
        "kind": "pick_place",
        "instruction": "Move the block.",
        "time_limit": 10,
        "object": {"shape": "box", "size": 0.03},
        "start": {"x": [0.17, 0.23], "y": [0.07, 0.13]},
        "goal": {"position": GOAL, "radius": 0.03, "disk": False},
    }
)


class Film:
    """One camera's frames of a demonstration, in which physics moves the block."""

    def __init__(self, world, camera, episode, start):
        self._world, self._camera, self._seed, self._poses = world, camera, episode.index, []
        world.reset(0, episode.position[0])
        place_body(world.model, world.data, "object", start)
        for goal in episode.command:
            self._poses.append(world.seen_by(camera))
            world.write(goal)
            world.advance(1 / RATE)

    def frames(self, numbers):
        self._world.reset(self._seed)
        for number in numbers:
            yield self._world.image(self._camera, SIZE, self._poses[number])


@pytest.fixture(scope="module")
def mirrored(tmp_path_factory):
    path = tmp_path_factory.mktemp("looks") / "bench.yaml"
    shown = [demonstrate(index, place) for index, place in enumerate(PLACES[:3])]
    source = SimpleNamespace(episodes=[episode for episode, _ in shown])
    with contextlib.closing(World(TWIN, TASK, bench=HIDDEN)) as world:
        cameras = []
        for name, camera in HIDDEN.cameras.items():
            clips = tuple(
                Clip(
                    episode=one,
                    time=one.time,
                    size=SIZE,
                    stored=Film(world, name, one, start),
                    rows=np.arange(len(one.time)),
                )
                for one, start in shown
            )
            footage = Footage(name=name, size=SIZE, clips=clips, missing=())
            cameras.append(
                RecoveredCamera(footage=footage, mount=camera.mount, calibration=camera, lag=camera.lag)
            )
        unplaced = replace(cameras[0], footage=replace(cameras[0].footage, name="side"), calibration=None)
        looks = write_bench(path, [*cameras, unplaced], source, TWIN, TASK)
        without_scene = fit_looks(cameras[:1], source, TWIN, Task(PLAIN), meshes={}).bench
    return looks, load_bench(path), source, without_scene


@needs_gl
def test_each_episode_gives_its_own_background_with_no_ghost(mirrored):
    _, bench, source, without_scene = mirrored
    with Reenactment(source, TWIN, TASK, bench) as twin:
        covered = [
            twin.geom_ids(source.episodes[0], time, "front", SIZE) >= 0 for time in np.arange(0, 5, 0.5)
        ]
    behind_the_base = grown(np.all(covered, axis=0), 1 / 60)
    assert behind_the_base.mean() < 0.06
    assert [*bench.cameras] == ["front", "wrist"]
    backgrounds = bench.backgrounds["front"] + without_scene.backgrounds["front"]
    for found, true in zip(backgrounds, 2 * HIDDEN.backgrounds["front"], strict=True):
        errors = np.abs(found.astype(int) - true).max(axis=-1)
        assert np.median(errors) <= 1 and np.mean(errors[~behind_the_base] > 30) < 0.001
        # Where the block began and ended, it stood for much of the episode.
        for x, y in (
            HIDDEN.cameras["front"].project([(*place, 0.015) for place in (*PLACES[:3], GOAL)]).astype(int)
        ):
            assert errors[y - 3 : y + 4, x - 3 : x + 4].mean() < 8


@needs_gl
def test_rendered_frames_match_real_ones_all_through_an_episode(mirrored):
    looks, bench, source, _ = mirrored
    assert [pair.camera for pair in looks.pairs] == ["front"] * 4 + ["wrist"] * 4
    with Reenactment(source, TWIN, TASK, replace(bench, colours={}, colour_maps={}, textures={})) as plain:
        for pair in looks.pairs:
            unmatched = plain.image(source.episodes[pair.episode], pair.seconds, pair.camera, SIZE)
            assert pair.difference < (1.5 if pair.camera == "front" else 5)
            assert replace(pair, rendered=unmatched).difference > 2 * pair.difference


@needs_gl
def test_a_part_of_another_colour_keeps_it_and_the_rest_share_one(mirrored):
    looks, bench, *_ = mirrored
    assert bench.colours.keys() == {"plastic", "servo", "moving_jaw", "object", "table"} and not looks.unseen
    for surface, colour in HIDDEN.colours.items():
        np.testing.assert_allclose(bench.colours[surface], colour, atol=0.15)


@needs_gl
def test_the_report_has_both_frames_of_each_moment_and_says_what_it_was_measured_on(mirrored):
    looks = mirrored[0]
    front, wrist = words.views(looks)
    assert (len(front["pairs"]), len(front["backgrounds"]), len(wrist["backgrounds"])) == (4, 3, 0)
    assert "also fitted on" in next(words.sentences(looks))
    assert words.as_json(looks)["colour_difference"]["wrist"]["arm"] < 5


def test_a_shadow_on_what_the_twin_lights_best_does_not_turn_a_colour_map_over():
    palette, ramp = Palette(), np.tile(np.linspace(0, 1, 100)[:, None], (100, 1, 3))
    shading, surfaces = (50 + 70 * ramp).astype(np.uint8), {"gripper": np.ones((100, 100), bool)}
    picture = (150 - 70 * ramp).astype(np.uint8)
    palette.add(
        "wrist", Sighting(picture=picture, camera=None, hulls=None, surfaces=surfaces, shading=shading), None
    )
    greys = terms(np.linspace([0] * 3, [1] * 3, 5)) @ np.transpose(palette.fit()[1]["wrist"])
    assert (np.diff(greys, axis=0) > 0).all()


def test_a_masked_median_is_numpys_of_the_pixels_that_count():
    rng = np.random.default_rng(0)
    pictures, masks = rng.integers(0, 256, (7, 20, 20, 3), np.uint8), rng.random((7, 20, 20)) < 0.6
    median, counts = masked_median(pictures, masks)
    expected = np.ma.median(
        np.ma.array(pictures, mask=np.repeat(~masks[..., None], 3, -1), dtype=float), axis=0
    )
    np.testing.assert_allclose(median[counts > 0], expected[counts > 0], atol=0.5)
