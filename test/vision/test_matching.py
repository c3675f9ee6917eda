import contextlib
import json
import pickle
import shutil
from dataclasses import replace

import mujoco
import numpy as np
import PIL.Image
import pytest

from simreal_ros import files
from simreal_ros.arm.joints import HOME
from simreal_ros.errors import InputError
from simreal_ros.tasks.loading import load_task
from simreal_ros.tasks.world import World
from simreal_ros.twin.file import load_twin
from simreal_ros.twin.model import LOOKS_GROUP, build_spec
from simreal_ros.vision import photographs
from simreal_ros.vision.bench import Bench, load_bench
from simreal_ros.vision.bench_file import BenchFile, load_camera, write_bench_file
from simreal_ros.vision.images import read_image, write_image
from simreal_ros.vision.matching import BenchView, camera_model
from support import SAMPLES, simreal
from support.camera_bench import Studio, needs_gl, webcam, wooden_bench

CAMERA = webcam()
TASK = load_task("pick_place")
REACHING = np.array([0.6, 0.0, 0.2, 1.0, 1.0, 0.8])
BLUE = np.full((480, 640, 3), (10, 20, 200), np.uint8)


def world_on(bench):
    return contextlib.closing(World(load_twin("default"), TASK, bench=bench))


@pytest.fixture(scope="module")
def matched(tmp_path_factory):
    """A folder with two photographs of the wooden bench, and the bench file matched to the first."""
    folder, spec = tmp_path_factory.mktemp("bench"), build_spec()
    TASK.add_to(spec)
    with contextlib.closing(Studio(wooden_bench(CAMERA), spec)) as studio:
        for seed, position in enumerate([HOME, REACHING]):
            TASK.place(studio.model, studio.data, seed)
            write_image(folder / f"{seed}.png", studio.photograph(position))
    write_bench_file(folder / "bench.yaml", BenchFile(cameras={"top": CAMERA}))
    simreal(
        "camera",
        "match",
        "bench.yaml",
        "--photo",
        "0.png",
        "--joints",
        *HOME,
        "--task",
        "pick_place",
        cwd=folder,
    )
    return folder


@needs_gl
def test_colours_come_back_and_the_arm_is_painted_out(matched):
    bench = load_bench(matched / "bench.yaml")
    for surface, colour in wooden_bench(CAMERA).colours.items():
        np.testing.assert_allclose(bench.colours[surface], colour, atol=0.03)
    red, green, blue = bench.backgrounds["top"][0][:, 200:].astype(int).transpose(2, 0, 1)
    assert np.mean((red > green) & (green > blue) & (red < 1.5 * green)) > 0.97


@needs_gl
def test_the_wrist_camera_sees_the_photographed_table(matched):
    views = []
    for bench in (wooden_bench(CAMERA), load_bench(matched / "bench.yaml"), None):
        with world_on(bench) as world:
            world.reset(0, REACHING - world.geometry.offsets)
            views.append(world.image("wrist").astype(int))
    assert np.abs(views[1] - views[0]).mean() < 5 < 20 < np.abs(views[2] - views[0]).mean()


@needs_gl
def test_the_overlay_of_another_photograph_agrees(matched):
    scene = ["--photo", "1.png", "--joints", *REACHING, "--task", "pick_place"]
    done = simreal("camera", "overlay", "bench.yaml", *scene, "--out", "overlay.png", "--json", cwd=matched)
    found = json.loads(done.stdout)
    assert found["outline_px"] < 1.5 and np.abs(found["shift_px"]).max() <= 1
    assert max(found["colour_difference"].values()) < 5
    assert read_image(matched / "overlay.png").shape[1] == 1280


@needs_gl
def test_the_overlay_tells_a_camera_that_has_moved_and_wrong_colours(matched):
    bench = Bench(cameras={"top": CAMERA})
    with world_on(bench) as world, BenchView(world.model, bench) as view:
        world.reset(1, REACHING)
        found = photographs.overlay(
            view, world.data, np.roll(read_image(matched / "1.png"), (-6, 11), (0, 1))
        )
    np.testing.assert_allclose(found.shift_px, (11, -6), atol=1)
    assert found.outline_px > 3 and found.colour_difference["plastic"] > 30


@needs_gl
@pytest.mark.parametrize("size", [(640, 480), (224, 224), (320, 180)])
def test_the_top_view_is_composited_through_the_lens_and_the_wrist_view_is_not(size):
    bench = Bench(cameras={"top": CAMERA}, backgrounds={"top": (BLUE,)})
    with world_on(bench) as world:
        top, wrist = world.image("top", size).astype(int), world.image("wrist", size)
        goal = world.model.geom("goal").pos
        np.testing.assert_array_equal(
            camera_model(world.model, bench, "top", size)[0], CAMERA.resized(size).matrix
        )
    assert 0.7 < np.mean(np.all(top == BLUE[0, 0], axis=-1)) < 0.97
    assert not np.all(wrist == BLUE[0, 0], axis=-1).any()
    disk = np.argwhere((top[..., 1] > top[..., 0] + 50) & (top[..., 1] > top[..., 2] - 45))
    np.testing.assert_allclose(disk.mean(axis=0)[::-1], CAMERA.resized(size).project(goal)[0], atol=1)


@needs_gl
def test_a_texture_and_the_skin_are_added_and_change_no_physics(matched, tmp_path, shared_data):
    shutil.copytree(matched, tmp_path, dirs_exist_ok=True)
    face = np.zeros((90, 120, 3), np.uint8)
    face[:45, :, 0] = face[..., 2] = 255
    write_image(tmp_path / "face.jpg", face)
    options = ["--texture", "object=face.jpg", "--skin", shared_data / "so101-model"]
    simreal("camera", "match", "bench.yaml", *options, cwd=tmp_path)
    bench, ends = load_bench(tmp_path / "bench.yaml"), []
    assert bench.backgrounds and bench.digest != load_bench(matched / "bench.yaml").digest
    for each in (None, bench):
        with world_on(each) as world:
            picture = world.image("top")
            world.write(np.array([-0.6, 0.8, 0.3, 0.8, 0, 0]))
            world.advance(1.0)
            ends.append(world.data.qpos.copy())
    np.testing.assert_array_equal(*ends)
    drawn = world.model.geom_type[world.model.geom_group == LOOKS_GROUP]
    assert np.count_nonzero(drawn == mujoco.mjtGeom.mjGEOM_MESH) == 17
    for half in ((230, 0, 230), (0, 0, 230)):
        assert np.count_nonzero(np.abs(picture.astype(int) - half).max(axis=-1) < 30) > 100


@needs_gl
def test_an_empty_photograph_is_kept_as_it_is_and_never_overwritten(tmp_path):
    write_bench_file(tmp_path / "b.yaml", BenchFile(cameras={"top": CAMERA}))
    write_image(tmp_path / "b.table.png", BLUE)
    write_image(tmp_path / "wide.png", BLUE[:360])
    match = ("camera", "match", "b.yaml", "--photo")
    assert "another shape" in simreal(*match, "wide.png", "--empty", cwd=tmp_path, expect=2).stderr
    assert "--joints" in simreal(*match, "b.table.png", cwd=tmp_path, expect=2).stderr
    simreal(*match, "b.table.png", "--empty", cwd=tmp_path)
    np.testing.assert_array_equal(load_bench(tmp_path / "b.yaml").backgrounds["top"][0], BLUE)
    np.testing.assert_array_equal(read_image(tmp_path / "b.table.png"), BLUE)


def test_the_sample_opens_and_its_digest_follows_the_pictures(tmp_path):
    bench = load_bench(SAMPLES / "bench-v1.yaml")
    assert bench.cameras["top"] == load_camera(SAMPLES / "bench-v1.yaml")
    assert bench.colours["plastic"] == (1, 1, 1) and bench.backgrounds["top"][0].shape == (480, 640, 3)
    for sample in SAMPLES.glob("bench-v1.*"):
        shutil.copy(sample, tmp_path)
    assert load_bench(tmp_path / "bench-v1.yaml").digest == bench.digest
    assert replace(bench, backgrounds={"top": (BLUE,)}).digest != bench.digest
    assert len(pickle.dumps(bench)) < 5e6


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "newer release"),
        ({"colors": {}}, "did you mean 'colours'"),
        ({"colours": {"arm": "red"}}, "plastic, servo"),
        ({"colours": {"plastic": [255, 0, 0]}}, "colours.plastic"),
        ({"textures": {"servo": "a.png"}}, "takes no texture"),
        ({"textures": {"object": "a.png"}}, "textures.object: Cannot read"),
        ({"photograph": "a.png", "camera": None}, "needs the 'camera'"),
        ({"camera": {**CAMERA.model_dump(mode="json"), "position": [450, 160, 440]}}, "in metres"),
        ({"camera": {**CAMERA.model_dump(mode="json"), "quaternion": [0, 0, 0, 0]}}, "length 1"),
        ({"skin": "nowhere"}, "makers' meshes"),
    ],
)
def test_a_bad_bench_file_names_its_fault(tmp_path, change, message):
    files.write_yaml(tmp_path / "bench.yaml", {"camera": CAMERA.model_dump(mode="json"), **change})
    with pytest.raises(InputError, match=message):
        load_bench(tmp_path / "bench.yaml")


def test_pictures_are_read_as_phones_save_them_and_huge_ones_refused(tmp_path):
    turned = PIL.Image.Exif()
    turned[0x0112] = 6
    PIL.Image.new("CMYK", (40, 30)).save(tmp_path / "phone.jpg", exif=turned)
    assert read_image(tmp_path / "phone.jpg").shape == (40, 30, 3)
    PIL.Image.new("1", (9000, 9000)).save(tmp_path / "huge.png")
    with pytest.raises(InputError, match="megapixels"):
        read_image(tmp_path / "huge.png")
