"""The files in ``urdf/``, from ``arm.links``. ``python -m simreal_ros.twin.descriptions`` writes them."""

from simreal_ros import files
from simreal_ros.arm.calibration import DEFAULT_CALIBRATION
from simreal_ros.arm.geometry import DEFAULT_GEOMETRY
from simreal_ros.arm.urdf import urdf as urdf_of
from simreal_ros.share import share_path
from simreal_ros.twin.model import build_spec

_NOTICE = (
    "<!-- Written by `python -m simreal_ros.twin.descriptions` from simreal_ros/arm/links.py: edit that.\n"
    "     Frames and inertias are from TheRobotStudio/SO-ARM100 (Apache-2.0). -->\n"
)


def mjcf() -> str:
    return _NOTICE + build_spec().to_xml()


def urdf() -> str:
    return f'<?xml version="1.0"?>\n{_NOTICE}{urdf_of(DEFAULT_GEOMETRY, *DEFAULT_CALIBRATION.limits)}\n'


if __name__ == "__main__":
    files.write_text(share_path("urdf", "so101.urdf"), urdf())
    files.write_text(share_path("urdf", "so101.xml"), mjcf())
