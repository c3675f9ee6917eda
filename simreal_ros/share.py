"""Where the models, configs and launch files are. Launch files import this, so it needs no library."""

from pathlib import Path

from simreal_ros.errors import SimrealError


def share_path(*parts: str) -> Path:
    """A file of ``config/``, ``urdf/`` or ``launch/``, in a checkout or under an install prefix."""
    package = Path(__file__).resolve().parent
    for root in (package.parent, *(parent / "share" / "simreal_ros" for parent in package.parents)):
        if (root / "package.xml").is_file() and (root / "config").is_dir():
            return root.joinpath(*parts)
    raise SimrealError(f"No share/simreal_ros folder lies above {package}. Install the package again.")
