import contextlib
from dataclasses import replace

import mujoco
import numpy as np
import pytest

from simreal_ros import files
from simreal_ros.arm.joints import HOME
from simreal_ros.arm.kinematics import gripper_pose
from simreal_ros.errors import InputError
from simreal_ros.graph.options import GraphOptions
from simreal_ros.tasks.loading import load_task
from simreal_ros.tasks.world import World
from simreal_ros.twin.decimation import decimate
from simreal_ros.twin.file import load_twin
from simreal_ros.twin.model import LOOKS_GROUP, build_spec
from simreal_ros.twin.skin import apply_skin, find_meshes
from simreal_ros.vision import surroundings
from simreal_ros.vision.bench import Bench, load_bench, save_bench
from simreal_ros.vision.colour_maps import recolour, terms
from simreal_ros.vision.images import fit_image
from support import SAMPLES
from support.camera_bench import cluttered_bench, needs_gl

BENCH = cluttered_bench(0)
SIZE = (320, 240)
LOOKING_DOWN = np.array([-0.3, -0.3, 0.1, 1.4, 0.3, 1.0])


def world_on(bench):
    return contextlib.closing(World(load_twin("default"), load_task("pick_place"), bench=bench))


def test_both_versions_open_and_a_saved_bench_is_the_same(tmp_path):
    assert load_bench(SAMPLES / "bench-v1.yaml").digest == "eaf26ad6c991"  # as panels of 0.1 recorded it
    bench = load_bench(SAMPLES / "bench-v2.yaml")
    assert bench.cameras["hand"].on_wrist and bench.cameras["hand"].fisheye
    save_bench(tmp_path / "bench.yaml", bench)
    assert load_bench(tmp_path / "bench.yaml").digest == bench.digest != replace(bench, colour_maps={}).digest


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"backgrounds": {"side": ["a.png"]}}, "'side', which is not in 'cameras'"),
        ({"backgrounds": {"hand": ["a.png"]}}, "on the wrist"),
        ({"backgrounds": {"front": ["a.png"]}}, "backgrounds.front: Cannot read"),
        ({"colour_maps": {"hand": [[1, 0, 0]] * 3}}, "colour_maps.hand"),
        ({"pictured": ["object"]}, "pictured"),
    ],
)
def test_a_bad_second_version_names_its_fault(tmp_path, change, message):
    cameras = files.read_yaml(SAMPLES / "bench-v2.yaml")["cameras"]
    files.write_yaml(tmp_path / "bench.yaml", {"version": 2, "cameras": cameras, **change})
    with pytest.raises(InputError, match=message):
        load_bench(tmp_path / "bench.yaml")


def test_the_twins_graph_has_the_benchs_cameras_at_their_own_sizes():
    options = GraphOptions(bench=str(SAMPLES / "bench-v2.yaml"))
    assert [*options.rig_cameras] == ["top", "wrist", "front", "hand"]
    assert options.rig_cameras["hand"].size == (320, 240)
    assert replace(options, camera_size="96x72").rig_cameras["hand"].size == (96, 72)


@needs_gl
def test_a_fisheye_on_the_wrist_shows_the_object_and_the_table_where_its_calibration_puts_them():
    places = surroundings.table_points((1024, 1024))
    spot, table = np.array([0.27, 0.12, 0]), np.zeros((1024, 1024, 3), np.uint8)
    table[np.linalg.norm(places - spot, axis=-1) < 0.006] = (0, 255, 0)
    camera = BENCH.cameras["wrist"]
    bench = Bench(
        cameras={"hand": camera}, textures={"table": table}, colours={"object": (0, 0, 1), "goal": (0, 0, 0)}
    )
    with world_on(bench) as world:
        world.reset(0, LOOKING_DOWN)
        world.data.joint("object").qpos[:3] = cube = (0.22, -0.01, 0.015)
        red, green, blue = world.image("hand", SIZE).astype(int).transpose(2, 0, 1)
        placed = camera.in_base(*gripper_pose(LOOKING_DOWN, world.geometry))
    for mask, point, within in ((green > red + 128, spot, 1), (blue > red + 60, cube, 4)):
        np.testing.assert_allclose(
            np.argwhere(mask).mean(axis=0)[::-1], placed.project(point)[0], atol=within
        )


def test_the_room_is_seen_where_its_panorama_has_it():
    way, eye = np.array([0.36, -0.8, 0.48]), np.array([0.2, 0.1, 0.3])
    target = surroundings.ROOM_RADIUS * way + (*surroundings.TABLE_CENTRE, 0)
    room = np.zeros((512, 1024, 3), np.uint8)
    room[np.linalg.norm(surroundings.room_points((1024, 512)) - target, axis=-1) < 0.02] = 255
    rays = np.array([[(target - eye) / np.linalg.norm(target - eye), way]], np.float32)
    assert surroundings.Surroundings(0 * room, room).seen(rays, eye, np.eye(3))[0, :, 0].tolist() == [255, 0]


@needs_gl
def test_a_frame_is_as_old_as_its_lag_over_the_seeds_background_and_smooth_when_small():
    with world_on(BENCH) as world:
        world.reset(4)
        world.write(HOME + 0.5)
        angles = []
        for _ in range(10):
            angles.append(world.data.qpos[:6].copy())
            world.advance(1 / 30)
        np.testing.assert_allclose(world.seen_by("wrist").qpos[:6], np.mean(angles[-2:], axis=0))
        np.testing.assert_array_equal(world.seen_by("top").qpos, world.data.qpos)
        assert not np.array_equal(
            world.image("wrist", SIZE), world.image("wrist", SIZE, world.seen_by("top"))
        )
        front = world.image("front", SIZE)
        assert np.mean(front == BENCH.backgrounds["front"][4 % 3]) > 0.8
        for camera in BENCH.cameras:
            scaled = fit_image(world.image(camera, SIZE), (96, 72)).astype(int)
            assert np.abs(world.image(camera, (96, 72)) - scaled).mean() < 1.5
        world.reset(0)
        np.testing.assert_array_equal(world.seen_by("wrist").qpos, world.data.qpos)


def test_a_colour_map_acts_on_the_drawn_share_of_a_pixel():
    rng = np.random.default_rng(0)
    colours, weights = rng.uniform(0, 1, (1, 50, 3)), np.eye(3, 10, 1) + rng.normal(0, 0.1, (3, 10))
    clear = rng.choice(np.array([0, 128, 255], np.uint8), (1, 50))
    cover = 255 - clear[..., None]
    drawn = np.rint(colours * cover).astype(np.uint8)
    recolour(drawn, clear, weights)
    np.testing.assert_allclose(drawn, np.clip(terms(colours) @ weights.T, 0, 1) * cover, atol=1.5)


def test_decimation_keeps_a_flat_face_flat_and_facing_the_same_way():
    x, y = np.mgrid[0:0.04:0.001, 0:0.04:0.001].reshape(2, -1, 1)
    corners = np.stack([x + np.array([0, 0.001, 0]), y + np.array([0, 0, 0.001])], axis=-1)
    vertices, faces = decimate(np.dstack([corners, corners @ (0.5, 0)]), 0.005)
    assert 0 < len(faces) < len(corners) / 8
    np.testing.assert_allclose(vertices[:, 2], vertices[:, 0] / 2, atol=1e-9)
    assert (np.cross(*np.diff(vertices[faces], axis=1).transpose(1, 0, 2))[:, 2] >= -1e-15).all()


def test_the_skin_keeps_the_makers_outline_with_a_twentieth_of_the_triangles(shared_data):
    found = []
    for decimated in (False, True):
        apply_skin(spec := build_spec(), find_meshes(str(shared_data / "so101-model")), decimated=decimated)
        data = mujoco.MjData(model := spec.compile())
        mujoco.mj_kinematics(model, data)
        boxes = []
        for geom in np.flatnonzero(model.geom_group == LOOKS_GROUP):
            mesh = model.geom_dataid[geom]
            local = model.mesh_vert[model.mesh_vertadr[mesh] :][: model.mesh_vertnum[mesh]]
            placed = local @ data.geom_xmat[geom].reshape(3, 3).T + data.geom_xpos[geom]
            boxes.append([placed.min(axis=0), placed.max(axis=0)])
        found.append((model.nmeshface, boxes))
    assert found[1][0] < found[0][0] / 20
    np.testing.assert_allclose(found[1][1], found[0][1], atol=0.003)
