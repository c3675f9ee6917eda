import os
import subprocess
import sys

import mujoco
import numpy as np
import pytest

from simreal_ros.arm.joints import HOME
from simreal_ros.errors import InputError, SimrealError
from simreal_ros.twin.model import LOOKS_GROUP, build_spec
from simreal_ros.twin.render import Renderer, update_poses
from simreal_ros.vision.calibration import rendered_camera
from support.camera_bench import needs_gl

LIBRARIES = ("EGL", "GL", "GLX", "OpenGL", "OSMesa", "X11")
PROGRAM = """
import mujoco
from simreal_ros.twin import model, render
model.build_spec().compile()
print(render.gl_problem())
"""


def scene(*balls):
    spec = build_spec()
    for number, place in enumerate(balls):
        spec.worldbody.add_geom(name=f"ball{number}", size=(0.008, 0, 0), pos=place, rgba=(0, 0, 1, 1))
    model = spec.compile()
    data = mujoco.MjData(model)
    data.qpos[:] = HOME
    update_poses(model, data)
    return model, data


@needs_gl
@pytest.mark.parametrize("size", [(640, 480), (1280, 720), (300, 300)])
def test_things_are_drawn_where_the_calibration_projects_them(size):
    balls = [(0.15, 0.12, 0.02), (0.3, -0.1, 0.01)]
    model, data = scene(*balls)
    with Renderer(model) as renderer:
        picture, ids = renderer.render(data, "top", size), renderer.render_geom_ids(data, "top", size)
    assert picture.shape == (size[1], size[0], 3)
    for number, expected in enumerate(rendered_camera(size).project(balls)):
        ball = ids == model.geom(f"ball{number}").id
        np.testing.assert_allclose(np.argwhere(ball).mean(axis=0)[::-1], expected, atol=0.3)
        assert picture[ball].mean(axis=0).argmax() == 2


@needs_gl
def test_at_home_the_arm_hides_nothing_of_the_task_area():
    model, data = scene()
    with Renderer(model) as renderer:
        ids = renderer.render_geom_ids(data, "top", (640, 480))
        wrist = renderer.render_geom_ids(data, "wrist", (640, 480))
    area = np.stack(
        np.meshgrid(np.linspace(0.11, 0.33, 45), np.linspace(-0.18, 0.18, 73), [0, 0.03]), axis=-1
    )
    x, y = np.rint(rendered_camera().project(area)).astype(int).T
    assert min(x.min(), y.min()) >= 0
    assert np.all(ids[y, x] == model.geom("table").id)
    in_view = {model.body(model.geom_bodyid[geom]).name for geom in np.unique(wrist[wrist >= 0])}
    assert {"gripper", "moving_jaw"} <= in_view


@needs_gl
def test_a_cutout_leaves_out_the_table_and_changes_no_later_frame():
    model, data = scene()
    with Renderer(model) as renderer:
        before, ids = renderer.render(data, "top"), renderer.render_geom_ids(data, "top", (640, 480))
        picture, mask = renderer.render_cutout(data, "top", (640, 480), [model.geom("table").id])
        np.testing.assert_array_equal(renderer.render(data, "top"), before)
    arm = (ids >= 0) & (model.geom_group[ids] == LOOKS_GROUP)
    # The base's feet reach a little below the table.
    assert mask[arm].all() and mask.sum() < 1.02 * arm.sum()
    np.testing.assert_array_equal(picture[arm], before[arm])
    assert not picture[~mask].any()


@needs_gl
def test_closing_one_renderer_leaves_another_whole():
    model, data = scene()
    first = Renderer(model)
    with Renderer(model) as second:
        before = second.render(data, "top")
        first.close()
        np.testing.assert_array_equal(second.render(data, "top"), before)
        with pytest.raises(InputError, match="top, wrist"):
            second.render(data, "front")
        with pytest.raises(InputError, match="4096"):
            second.render(data, "top", (0, 5000))
    with pytest.raises(SimrealError, match="closed"):
        first.render(data, "top")


@pytest.mark.parametrize(
    ("asked", "remedy"), [("", "apt install"), ("egl", "apt install"), ("off", "MUJOCO_GL")]
)
def test_without_gl_the_model_works_and_the_remedy_is_told(asked, remedy, tmp_path):
    # Empty files in front of the real libraries make each fail to load.
    for name in LIBRARIES:
        for version in ("", ".0", ".1", ".6", ".8"):
            (tmp_path / f"lib{name}.so{version}").touch()
    environment = {**os.environ, "MUJOCO_GL": asked, "LD_LIBRARY_PATH": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", PROGRAM], env=environment, capture_output=True, text=True)
    assert remedy in done.stdout, done.stderr
