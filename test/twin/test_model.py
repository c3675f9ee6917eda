from xml.etree import ElementTree

import mujoco
import numpy as np
import pytest

from simreal_ros.arm.calibration import DEFAULT_CALIBRATION
from simreal_ros.arm.geometry import DEFAULT_GEOMETRY, RELEASE_GEOMETRY
from simreal_ros.arm.joints import FOLDED, GRIPPER, GRIPPER_CLOSED_RAD, HOME, JOINTS, STOCK_LOWER, STOCK_UPPER
from simreal_ros.arm.kinematics import solve_ik
from simreal_ros.errors import InputError
from simreal_ros.twin import descriptions
from simreal_ros.twin.model import LOOKS_GROUP, build_spec, look_at
from simreal_ros.twin.render import Renderer
from simreal_ros.twin.skin import apply_skin, find_meshes
from support import ROOT
from support.camera_bench import needs_gl

URDF, MJCF = ROOT / "urdf" / "so101.urdf", ROOT / "urdf" / "so101.xml"
RENEW = "run: python -m simreal_ros.twin.descriptions"


@pytest.fixture(scope="module")
def stock_file(shared_data):
    return str(shared_data / "so101-model" / "so101_new_calib.xml")


def load_urdf():
    robot = ElementTree.parse(URDF).getroot()
    ElementTree.SubElement(ElementTree.SubElement(robot, "mujoco"), "compiler", fusestatic="false")
    return mujoco.MjModel.from_xml_string(ElementTree.tostring(robot, encoding="unicode"))


def posed(model, pose):
    data = mujoco.MjData(model)
    for name, angle in zip(JOINTS, pose, strict=True):
        data.joint(name).qpos = angle
    mujoco.mj_forward(model, data)
    return data


def test_the_urdf_is_current():
    assert URDF.read_text() == descriptions.urdf(), RENEW


def test_the_mjcf_is_current():
    # Versions of MuJoCo word the same model differently, so the models are compared and not the text.
    saved, built = (
        mujoco.MjModel.from_xml_path(str(MJCF)),
        mujoco.MjModel.from_xml_string(descriptions.mjcf()),
    )
    assert saved.names == built.names, RENEW
    families = ("body_", "jnt_", "geom_", "site_", "cam_", "light_", "mat_")
    for name in (name for name in dir(built) if name.startswith(families)):
        np.testing.assert_allclose(getattr(saved, name), getattr(built, name), atol=1e-5, err_msg=RENEW)
    assert (saved.opt.cone, saved.opt.impratio) == (built.opt.cone, built.opt.impratio), RENEW


def test_both_files_match_the_stock_model_over_a_thousand_poses(stock_file):
    models = [mujoco.MjModel.from_xml_path(stock_file), mujoco.MjModel.from_xml_path(str(MJCF)), load_urdf()]
    stock, mjcf, urdf = datas = [mujoco.MjData(model) for model in models]
    for pose in np.random.default_rng(0).uniform(STOCK_LOWER, STOCK_UPPER, (1000, 6)):
        for model, data in zip(models, datas, strict=True):
            data.qpos[:] = pose if data is stock else pose - DEFAULT_GEOMETRY.offsets
            mujoco.mj_kinematics(model, data)
        frame = stock.site("gripperframe")
        assert np.linalg.norm(mjcf.site("gripperframe").xpos - frame.xpos) < 1e-4
        assert np.linalg.norm(urdf.body("gripper_frame_link").xpos - frame.xpos) < 1e-4
        np.testing.assert_allclose(mjcf.site("gripperframe").xmat, frame.xmat, atol=1e-4)
        np.testing.assert_allclose(urdf.body("gripper_frame_link").xmat[2::3], frame.xmat[::3], atol=1e-4)


def test_the_inertias_are_the_makers(stock_file):
    def torques(model, pose):
        model.dof_armature[:] = 0
        data, result = posed(model, pose), np.empty(6)
        data.qvel[:], data.qacc[:] = np.arange(1, 7), np.arange(60, 0, -10)
        mujoco.mj_comVel(model, data)
        mujoco.mj_rne(model, data, 1, result)
        return result

    expected = torques(mujoco.MjModel.from_xml_path(stock_file), HOME + DEFAULT_GEOMETRY.offsets)
    for model in (build_spec().compile(), load_urdf()):
        np.testing.assert_allclose(torques(model, HOME), expected, rtol=1e-3)


def test_nothing_touches_at_home_or_folded():
    model = build_spec().compile()
    assert posed(model, HOME).ncon == 0
    assert all(contact.dist > -0.001 for contact in posed(model, FOLDED).contact)


def test_the_pads_meet_when_the_gripper_is_closed():
    model = build_spec().compile()
    data = posed(model, [*HOME[:GRIPPER], GRIPPER_CLOSED_RAD])
    pads = model.geom("fixed_pad").id, model.geom("moving_pad").id
    assert abs(mujoco.mj_geomDistance(model, data, *pads, 1.0, None)) < 0.002


@pytest.mark.parametrize(
    ("edge", "friction", "held"), [(0.025, 0.8, True), (0.03, 0.8, True), (0.03, 0.002, False)]
)
def test_the_jaws_hold_a_cube_by_friction(edge, friction, held):
    spec = build_spec()
    for name in JOINTS:
        spec.joint(name).armature = 0.03
        actuator = spec.add_actuator(trntype=mujoco.mjtTrn.mjTRN_JOINT, target=name)
        actuator.set_to_position(kp=2 if name == "gripper" else 50, kv=0.5 if name == "gripper" else 2)
    cube = spec.worldbody.add_body(name="cube", pos=(0.2, 0, edge / 2))
    cube.add_freejoint()
    box = mujoco.mjtGeom.mjGEOM_BOX
    cube.add_geom(type=box, size=[edge / 2] * 3, mass=0.03, friction=(friction, 0.004, 0), priority=1)
    model = spec.compile()

    def pose(height, jaw):
        limits, offset = DEFAULT_CALIBRATION.limits, (0, 0, edge / 2 + 0.001)
        arm = solve_ik((0.2, 0, height), seed=HOME, limits=limits, approach=(0, 0, -1), offset=offset)
        return np.append(arm[:GRIPPER], jaw)

    path = [pose(0.012, 0.6), pose(0.012, -0.1), pose(0.07, -0.1), pose(0.07, -0.1), pose(0.07, -0.1)]
    data = posed(model, path[0])
    for goal in np.concatenate(np.linspace(path[:-1], path[1:], 500, axis=1)):
        data.ctrl[:] = goal
        mujoco.mj_step(model, data)
    assert (data.body("cube").xpos[2] > 0.06) == held


def silhouettes(spec):
    eyes = [(0.1, -0.7, 0.2), (0.8, 0.1, 0.3), (0.2, 0.1, 0.9), (-0.4, 0.5, 0.4)]
    for number, eye in enumerate(eyes):
        spec.worldbody.add_camera(name=f"view{number}", pos=eye, quat=look_at(eye, (0.1, 0, 0.14)), fovy=30)
    spec.visual.quality.offsamples = 0
    model = spec.compile()
    model.geom_group[model.geom_bodyid == 0] = 5
    with Renderer(model) as renderer:
        ids = [renderer.render_geom_ids(posed(model, HOME), f"view{n}", (240, 240)) for n in range(len(eyes))]
    return np.isin(ids, np.flatnonzero(model.geom_group == LOOKS_GROUP))


@needs_gl
def test_it_has_the_stock_meshes_outline_and_the_decimated_skin_more_closely(stock_file, shared_data):
    stock, skinned = silhouettes(mujoco.MjSpec.from_file(stock_file)), build_spec(RELEASE_GEOMETRY)
    apply_skin(skinned, find_meshes(str(shared_data / "so101-model")))
    for spec, least in ((build_spec(RELEASE_GEOMETRY), 0.9), (skinned, 0.97)):
        ours = silhouettes(spec)
        assert ((ours & stock).sum(axis=(1, 2)) / (ours | stock).sum(axis=(1, 2))).min() > least


def test_a_folder_without_whole_meshes_is_refused(tmp_path, shared_data):
    with pytest.raises(InputError, match="lacks 13 of the makers' meshes"):
        find_meshes(str(tmp_path))
    for mesh in (shared_data / "so101-model" / "assets").iterdir():
        (tmp_path / mesh.name).write_text("version https://git-lfs.github.com/spec/v1\n")
    with pytest.raises(InputError, match="git lfs pull"):
        find_meshes(str(tmp_path))
