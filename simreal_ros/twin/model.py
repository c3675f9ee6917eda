"""The arm on its table as a MuJoCo model, with lights and both cameras."""

import mujoco
import numpy as np
from numpy.typing import ArrayLike

from simreal_ros.arm import links
from simreal_ros.arm.calibration import DEFAULT_CALIBRATION
from simreal_ros.arm.geometry import DEFAULT_GEOMETRY, Geometry, link_origins
from simreal_ros.arm.joints import JOINTS, FloatArray
from simreal_ros.twin import fingers

LOOKS_GROUP = 2
SOLIDS_GROUP = 3
"""Geom groups. MuJoCo draws groups 0 to 2."""

TOP_CAMERA_POSITION = (0.52, 0.0, 0.4)
TOP_CAMERA_TARGET = (0.17, 0.0, 0.05)

TABLE_FRICTION = 0.3
"""Printed plastic on a desk. With more, a fingertip that touches the table sticks where a real one slides."""


def build_spec(geometry: Geometry = DEFAULT_GEOMETRY) -> mujoco.MjSpec:
    """The model without actuators, damping, friction or armature, which the caller adds.

    Its joint angles are readings, and its table is at height zero.
    The arm collides with the table and with any geom added with MuJoCo's default ``contype``. It does not
    collide with itself: real arms rest folded into themselves, and the envelope prevents the rest.
    """
    spec = mujoco.MjSpec()
    spec.modelname = "so101"
    spec.compiler.degree = False
    spec.option.integrator = mujoco.mjtIntegrator.mjINT_IMPLICITFAST
    # With the default cone a pinched object creeps out of the jaws.
    spec.option.cone = mujoco.mjtCone.mjCONE_ELLIPTIC
    spec.option.impratio = 10
    _add_arm(spec, geometry)
    _add_surroundings(spec)
    _add_cameras(spec)
    if geometry.revision > 1:
        # Its priority is above the arm's, and below that of objects, which bring their own friction.
        spec.geom("table").priority, spec.geom("table").friction[0] = 1, TABLE_FRICTION
    return spec


def _add_arm(spec: mujoco.MjSpec, geometry: Geometry) -> None:
    for material, rgba in links.COLOURS.items():
        spec.add_material(name=material, rgba=rgba, specular=0.1)
    body = spec.worldbody
    for index, link in enumerate(links.LINKS):
        position, quaternion = link_origins(geometry)[index]
        body = body.add_body(name=link.name, pos=position, quat=_unit(quaternion))
        body.explicitinertial = True
        body.mass, body.ipos, body.fullinertia = link.mass, link.centre_of_mass, link.inertia
        if index:
            span = [limit[index - 1] for limit in DEFAULT_CALIBRATION.limits]
            body.add_joint(name=JOINTS[index - 1], axis=(0, 0, 1), range=span)
        for shape in link.visuals:
            _add_shape(body, shape, group=LOOKS_GROUP, conaffinity=0, material=shape.material)
        _add_solids(spec, link, geometry)
    if geometry.table > 0:
        # An arm that is clamped beside a raised surface stands lower than the endless plane.
        spec.add_exclude(bodyname1="world", bodyname2="shoulder")
    spec.body("gripper").add_site(
        name="gripperframe",
        pos=links.GRIPPER_FRAME_POSITION,
        quat=_unit(links.GRIPPER_FRAME_QUATERNION),
        group=SOLIDS_GROUP,
    )


def _add_solids(spec: mujoco.MjSpec, link: links.Link, geometry: Geometry) -> None:
    hulls = fingers.HULLS.get(link.name, {}) if geometry.revision > 1 else {}
    solid: dict[str, object] = {"group": SOLIDS_GROUP, "conaffinity": 1}
    if link.name in fingers.HULLS:
        # Torsional friction stands for the pad's area, without which a pinched object swivels.
        solid |= {"condim": 4, "solref": (0.01, 1)}
    for name, shape in link.solids.items():
        if name not in hulls:
            _add_shape(spec.body(link.name), shape, name=name, **solid)
    for name in hulls:
        fingers.add_hull(spec, link.name, name, contype=0, **solid)


def _add_shape(body: mujoco.MjsBody, shape: links.Shape, **attributes: object) -> mujoco.MjsGeom:
    is_box = shape.kind == "box"
    return body.add_geom(
        type=mujoco.mjtGeom.mjGEOM_BOX if is_box else mujoco.mjtGeom.mjGEOM_CYLINDER,
        size=shape.half_size if is_box else (*shape.half_size[1:], 0),
        pos=shape.position,
        quat=shape.quaternion,
        contype=0,
        **attributes,
    )


def _add_surroundings(spec: mujoco.MjSpec) -> None:
    spec.add_material(name="table", rgba=(0.62, 0.6, 0.57, 1), specular=0)
    spec.worldbody.add_geom(name="table", type=mujoco.mjtGeom.mjGEOM_PLANE, size=(2, 2, 4), material="table")
    for name, direction, strength in (("key", (-0.3, 0.4, -1), 0.5), ("fill", (-0.6, -0.7, -0.4), 0.2)):
        spec.worldbody.add_light(
            name=name,
            type=mujoco.mjtLightType.mjLIGHT_DIRECTIONAL,
            pos=-_unit(direction),
            dir=_unit(direction),
            diffuse=[strength] * 3,
            specular=[0.1] * 3,
            castshadow=False,
        )
    visual = spec.visual
    visual.headlight.ambient, visual.headlight.diffuse = [0.35] * 3, [0.15] * 3
    visual.headlight.specular = [0.0] * 3
    # Without a GPU, shadows, multisampling and finely divided faces are nearly all of a frame's cost.
    visual.quality.shadowsize = visual.quality.offsamples = 0
    visual.quality.numslices, visual.quality.numstacks, visual.quality.numquads = 20, 8, 1
    # The clipping planes scale with the extent, which would otherwise change with every object added.
    spec.stat.extent, spec.stat.center = 0.6, (0.15, 0, 0.1)
    visual.map.znear, visual.map.zfar = 0.01, 20


def _add_cameras(spec: mujoco.MjSpec) -> None:
    # In front of the arm and above, where the raised hand hides only the table behind the task's area.
    top = look_at(TOP_CAMERA_POSITION, TOP_CAMERA_TARGET, up=(-1, 0, 0))
    spec.worldbody.add_camera(name="top", pos=TOP_CAMERA_POSITION, quat=top, fovy=45)
    # On the makers' camera mount, where MuJoCo Menagerie's robotstudio_so101 has it.
    eye = (0.0, 0.055, -0.045)
    wrist = look_at(eye, (0.0, 0.0, -0.131), up=(0, 1, 0))
    spec.body("gripper").add_camera(name="wrist", pos=eye, quat=wrist, fovy=60)


def look_at(eye: ArrayLike, target: ArrayLike, *, up: ArrayLike = (0, 0, 1)) -> FloatArray:
    """The quaternion of a MuJoCo camera at ``eye`` that faces ``target``."""
    back = _unit(np.subtract(eye, target))
    right = _unit(np.cross(np.asarray(up, dtype=float), back))
    quaternion = np.empty(4)
    mujoco.mju_mat2Quat(quaternion, np.column_stack([right, np.cross(back, right), back]).ravel())
    return quaternion


def _unit(vector: ArrayLike) -> FloatArray:
    values = np.asarray(vector, dtype=float)
    return values / np.linalg.norm(values)
