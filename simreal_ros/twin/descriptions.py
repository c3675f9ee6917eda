"""The files in ``urdf/``, from ``arm.links``. ``python -m simreal_ros.twin.descriptions`` writes them."""

import warnings
from collections.abc import Iterable
from xml.etree import ElementTree
from xml.etree.ElementTree import Element, SubElement

from scipy.spatial.transform import Rotation

from simreal_ros import files
from simreal_ros.arm import links
from simreal_ros.arm.calibration import DEFAULT_CALIBRATION
from simreal_ros.arm.geometry import DEFAULT_GEOMETRY, link_origins
from simreal_ros.arm.joints import JOINTS
from simreal_ros.share import share_path
from simreal_ros.twin.model import build_spec

_NOTICE = (
    "<!-- Written by `python -m simreal_ros.twin.descriptions` from simreal_ros/arm/links.py: edit that.\n"
    "     Frames and inertias are from TheRobotStudio/SO-ARM100 (Apache-2.0). -->\n"
)
_STALL_TORQUE_NM, _TOP_SPEED_RAD_S = 2.94, 4.7
"""The 12 V STS3215's ratings: 30 kg·cm, and 45 turns a minute."""


def mjcf() -> str:
    return _NOTICE + build_spec().to_xml()


def urdf() -> str:
    """Links have the makers' names, so that tools set up for their URDF find the same frames.

    The joints' origins are turned to the default zeros, so that it takes ``joint_states`` as they are.
    """
    robot = Element("robot", name="so101")
    for material, rgba in links.COLOURS.items():
        SubElement(SubElement(robot, "material", name=material), "color", rgba=_numbers(rgba))
    for link in links.LINKS:
        _add_link(robot, link)
    lower, upper = DEFAULT_CALIBRATION.limits
    for index, name in enumerate(JOINTS):
        parent, child = links.LINKS[index : index + 2]
        joint = _add_joint(robot, name, "revolute", _link_name(parent), _link_name(child))
        _add_origin(joint, *link_origins(DEFAULT_GEOMETRY)[index + 1])
        SubElement(joint, "axis", xyz="0 0 1")
        limit = {
            "lower": lower[index],
            "upper": upper[index],
            "effort": _STALL_TORQUE_NM,
            "velocity": _TOP_SPEED_RAD_S,
        }
        SubElement(joint, "limit", {key: _numbers([value]) for key, value in limit.items()})
    SubElement(robot, "link", name="gripper_frame_link")
    frame = _add_joint(robot, "gripper_frame_joint", "fixed", "gripper_link", "gripper_frame_link")
    # The makers' URDF has z along the fingers, where their MJCF has x.
    _add_origin(frame, links.GRIPPER_FRAME_POSITION, (0, 0, 1, 0))
    ElementTree.indent(robot)
    return f'<?xml version="1.0"?>\n{_NOTICE}{ElementTree.tostring(robot, encoding="unicode")}\n'


def _link_name(link: links.Link) -> str:
    return "moving_jaw_so101_v1_link" if link.name == "moving_jaw" else f"{link.name}_link"


def _add_link(robot: Element, link: links.Link) -> None:
    element = SubElement(robot, "link", name=_link_name(link))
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


def _add_joint(robot: Element, name: str, kind: str, parent: str, child: str) -> Element:
    joint = SubElement(robot, "joint", name=name, type=kind)
    SubElement(joint, "parent", link=parent)
    SubElement(joint, "child", link=child)
    return joint


def _add_origin(element: Element, position: links.Vector, quaternion: links.Quaternion) -> None:
    # At a pitch of a right angle, roll and yaw turn about one axis. Any split between them is right.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Gimbal lock")
        roll, pitch, yaw = Rotation.from_matrix(links.rotation_matrix(quaternion)).as_euler("xyz")
    SubElement(element, "origin", xyz=_numbers(position), rpy=_numbers([roll, pitch, yaw]))


def _numbers(values: Iterable[float]) -> str:
    return " ".join(f"{round(value, 9) + 0.0:.10g}" for value in values)


if __name__ == "__main__":
    files.write_text(share_path("urdf", "so101.urdf"), urdf())
    files.write_text(share_path("urdf", "so101.xml"), mjcf())
