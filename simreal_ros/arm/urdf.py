"""One arm as a URDF, from ``arm.links``."""

import math
from collections.abc import Iterable
from dataclasses import replace
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from simreal_ros.arm import links
from simreal_ros.arm.frames import GRIPPER_FRAME, Frame, joint_frames, link_frame
from simreal_ros.arm.geometry import Geometry
from simreal_ros.arm.joints import JOINTS, JointVector

_STALL_TORQUE_NM, _TOP_SPEED_RAD_S = 2.94, 4.7
"""The 12 V STS3215's ratings: 30 kg·cm, and 45 turns a minute."""


def urdf(geometry: Geometry, lower: JointVector, upper: JointVector) -> str:
    """The joints' origins are turned to this geometry's zeros, so it takes ``joint_states`` as they are."""
    robot = Element("robot", name="so101")
    for material, rgba in links.COLOURS.items():
        SubElement(SubElement(robot, "material", name=material), "color", rgba=_numbers(rgba))
    for link in (_raised(links.LINKS[0], -geometry.table), *links.LINKS[1:]):
        _add_link(robot, link)
    for name, frame, low, high in zip(JOINTS, joint_frames(geometry), lower, upper, strict=True):
        joint = _add_joint(robot, name, "revolute", frame)
        SubElement(joint, "axis", xyz="0 0 1")
        limit = {"lower": low, "upper": high, "effort": _STALL_TORQUE_NM, "velocity": _TOP_SPEED_RAD_S}
        SubElement(joint, "limit", {key: _numbers([value]) for key, value in limit.items()})
    SubElement(robot, "link", name=GRIPPER_FRAME.name)
    _add_joint(robot, "gripper_frame_joint", "fixed", GRIPPER_FRAME)
    ElementTree.indent(robot)
    return ElementTree.tostring(robot, encoding="unicode")


def _raised(link: links.Link, height: float) -> links.Link:
    def up(point: links.Vector) -> links.Vector:
        return point[0], point[1], point[2] + height

    return replace(
        link,
        centre_of_mass=up(link.centre_of_mass),
        visuals=tuple(replace(shape, position=up(shape.position)) for shape in link.visuals),
        solids={name: replace(shape, position=up(shape.position)) for name, shape in link.solids.items()},
    )


def _add_link(robot: Element, link: links.Link) -> None:
    element = SubElement(robot, "link", name=link_frame(link))
    inertial = SubElement(element, "inertial")
    _add_origin(inertial, link.centre_of_mass, (1, 0, 0, 0))
    SubElement(inertial, "mass", value=str(link.mass))
    moments = zip(("ixx", "iyy", "izz", "ixy", "ixz", "iyz"), map(str, link.inertia), strict=True)
    SubElement(inertial, "inertia", dict(moments))
    for shape in link.visuals:
        SubElement(_add_shape(SubElement(element, "visual"), shape), "material", name=shape.material)
    for name, shape in link.solids.items():
        _add_shape(SubElement(element, "collision", name=name), shape)


def _add_shape(element: Element, shape: links.Shape) -> Element:
    _add_origin(element, shape.position, shape.quaternion)
    geometry, (x, y, z) = SubElement(element, "geometry"), shape.half_size
    if shape.kind == "box":
        SubElement(geometry, "box", size=_numbers([2 * x, 2 * y, 2 * z]))
    else:
        SubElement(geometry, "cylinder", radius=_numbers([x]), length=_numbers([2 * z]))
    return element


def _add_joint(robot: Element, name: str, kind: str, frame: Frame) -> Element:
    joint = SubElement(robot, "joint", name=name, type=kind)
    SubElement(joint, "parent", link=frame.parent)
    SubElement(joint, "child", link=frame.name)
    _add_origin(joint, frame.position, frame.quaternion)
    return joint


def _add_origin(element: Element, position: links.Vector, quaternion: links.Quaternion) -> None:
    SubElement(element, "origin", xyz=_numbers(position), rpy=_numbers(_roll_pitch_yaw(quaternion)))


def _roll_pitch_yaw(quaternion: links.Quaternion) -> links.Vector:
    """Written out, since the driver starts without SciPy. It is exact at a pitch of a right angle too."""
    rotation = links.rotation_matrix(quaternion).round(12) + 0.0
    yaw = math.atan2(rotation[1, 0], rotation[0, 0])
    rest = links.rotation_matrix((math.cos(yaw / 2), 0, 0, -math.sin(yaw / 2))) @ rotation
    return math.atan2(-rest[1, 2], rest[1, 1]), math.atan2(-rest[2, 0], rest[0, 0]), yaw


def _numbers(values: Iterable[float]) -> str:
    return " ".join(f"{round(value, 9) + 0.0:.10g}" for value in values)
