"""A block that hovers over a cluttered table, and its shadow, found by casting a ray from each pixel."""

import itertools

import numpy as np
import pytest

from simreal_ros.mirror.looks.lamp import fit_shadow, unshaded
from simreal_ros.mirror.looks.sightings import Sighting
from simreal_ros.vision.bench import Bench, load_bench, save_bench
from simreal_ros.vision.bench_file import Shadow
from support.camera_bench import clutter, webcam

SIZE, HALF = (160, 120), 0.03
CAMERA = webcam().resized(SIZE)
LAMP = np.array([0.9, -0.6, 2.0])
TABLE = clutter(np.random.default_rng(0), SIZE)


def sightings(darkness):
    rng = np.random.default_rng(1)
    rays = CAMERA.rays(np.stack(np.meshgrid(*map(np.arange, SIZE)), axis=-1))
    ground = CAMERA.position - (rays := rays @ CAMERA.rotation.T) * CAMERA.position[2] / rays[..., 2:]
    for centre in rng.uniform((0.15, -0.1, 0.05), (0.28, 0.05, 0.2), (24, 3)):
        hull = centre + HALF * np.array(list(itertools.product((-1, 1), repeat=3)))
        crossings = np.array([(corner - ground) / (LAMP - ground) for corner in hull[[0, -1]]])
        hidden = crossings.min(axis=0).max(axis=-1) < crossings.max(axis=0).min(axis=-1)
        picture = TABLE * (1 - darkness * hidden[..., None]) + rng.normal(0, 2, TABLE.shape)
        picture = picture.clip(0, 255).astype(np.uint8)
        yield Sighting(picture=picture, camera=CAMERA, surfaces={}, shading=picture, hulls=hull[None])


def test_a_lamp_is_found_from_its_shadows_which_can_then_be_taken_out():
    shadow = fit_shadow(seen := list(sightings(0.4)))
    assert shadow.lamp == pytest.approx(LAMP, abs=0.1)
    assert shadow.darkness == pytest.approx(0.4, abs=0.05)
    before, after = (
        np.abs(one.picture - TABLE.astype(int)) > 25 for one in (seen[0], unshaded(seen[0], shadow))
    )
    assert after.sum() < before.sum() / 4


def test_noise_is_no_shadow():
    assert fit_shadow(list(sightings(0))) is None


def test_a_bench_keeps_its_shadows_and_they_count_in_its_digest(tmp_path):
    bench = Bench(cameras={"top": CAMERA}, shadows={"top": Shadow(lamp=(1, 0, 2), darkness=0.3)})
    save_bench(tmp_path / "bench.yaml", bench)
    assert load_bench(tmp_path / "bench.yaml").digest == bench.digest != Bench(cameras=bench.cameras).digest
