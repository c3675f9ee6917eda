"""LeRobot's own environment. It needs Python 3.12 and torch, so it cannot share ours.

``python test/support/lerobot_env.py`` builds it ahead of the tests, and prints its Python.
"""

import fcntl
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
FOLDER = ROOT / ".venv-lerobot"
# conda-forge has a CPU build of torch; PyPI's is a CUDA build of several gigabytes.
CONDA_PACKAGES = ("python=3.12", "pip", "pytorch-cpu", "torchvision=*=cpu*")
PIP_PACKAGES = (
    "lerobot[dataset,feetech,accelerate-dep,diffusion,smolvla]==0.7.1",
    "beautifulsoup4",
    "msgpack",
    "pydantic",
    "pyyaml",
    "websockets",
    "dm-tree",  # GR00T
    "peft",
    "matplotlib",  # These four run the twin.
    "mujoco",
    "numba",
    "scipy",
)
# The ROS wheels, or a sourced ROS, point these at libraries built for another Python.
_FOREIGN = ("LD_LIBRARY_PATH", "_ROS_WHEELS_BOOTSTRAP_COMPLETE", "PYTHONPATH", "PYTHONHOME", "VIRTUAL_ENV")


def _clean_environ():
    return {name: value for name, value in os.environ.items() if name not in _FOREIGN}


def lerobot_environ():
    """Variables for a process of that Python: offline, on one thread, and able to import simreal_ros."""
    return _clean_environ() | {"PYTHONPATH": str(ROOT), "HF_HUB_OFFLINE": "1", "OMP_NUM_THREADS": "1"}


def lerobot_python():
    """``$SIMREAL_LEROBOT_PYTHON``, or the Python of ``.venv-lerobot``, which is built on first use."""
    if given := os.environ.get("SIMREAL_LEROBOT_PYTHON"):
        return Path(given)
    FOLDER.mkdir(exist_ok=True)
    prefix, made, installed = FOLDER / "env", FOLDER / "packages.txt", FOLDER / "pip-packages.txt"
    with open(FOLDER / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not _lists(made, CONDA_PACKAGES):
            installed.unlink(missing_ok=True)
            _create(prefix)
            made.write_text("\n".join(CONDA_PACKAGES))
        if not _lists(installed, PIP_PACKAGES):
            _run([prefix / "bin" / "python", "-m", "pip", "install", "-q", "--no-compile", *PIP_PACKAGES])
            installed.write_text("\n".join(PIP_PACKAGES))
    return prefix / "bin" / "python"


def run_lerobot(*arguments, timeout=240, packages=None, **options):
    """Run that Python with these arguments, and return its stdout. ``packages`` is a folder of more."""
    command, env = [str(part) for part in (lerobot_python(), *arguments)], lerobot_environ()
    if packages:
        env["PYTHONPATH"] += f"{os.pathsep}{packages}"
    done = subprocess.run(command, env=env, capture_output=True, text=True, timeout=timeout, **options)
    assert done.returncode == 0, done.stdout[-4000:] + done.stderr[-4000:]
    return done.stdout


def _lists(receipt, packages):
    return receipt.is_file() and set(packages) <= set(receipt.read_text().splitlines())


def _run(command):
    subprocess.run(command, env=_clean_environ(), stdout=sys.stderr, check=True)


def _create(prefix):
    shutil.rmtree(prefix, ignore_errors=True)
    conda = next(filter(None, map(shutil.which, ("micromamba", "mamba", "conda"))), None)
    python = next(filter(None, map(shutil.which, ("python3.12", "python3.13"))), None)
    if conda:
        create = [conda, "create", "-qy", "-p", prefix, "--override-channels", "-c", "conda-forge"]
        create += CONDA_PACKAGES
    elif python:
        create = [python, "-m", "venv", prefix]
    else:
        raise RuntimeError(
            "LeRobot needs Python 3.12. Install micromamba or python3.12, or set SIMREAL_LEROBOT_PYTHON."
        )
    _run(create)


if __name__ == "__main__":
    print(lerobot_python())
