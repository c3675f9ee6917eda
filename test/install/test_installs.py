"""Every way to install runs the main job away from the checkout. For speed, uv makes the environments."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from simreal_ros import JOINTS, load_twin
from simreal_ros.arm.joints import HOME
from simreal_ros.twin.simulation import Simulation
from support import ROOT

pytestmark = [pytest.mark.install, pytest.mark.timeout(900)]

# What ties a process to this environment's Python and ROS.
FOREIGN = ("LD_LIBRARY_PATH", "_ROS_WHEELS", "PYTHON", "VIRTUAL_ENV", "AMENT", "COLCON", "ROS_DISTRO", "FAST")


def call(*command, cwd, expect=0, **variables):
    environment = {name: value for name, value in os.environ.items() if not name.startswith(FOREIGN)}
    environment |= {"UV_NATIVE_TLS": "1", **variables}
    done = subprocess.run(list(map(str, command)), cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == expect and "Traceback" not in done.stderr, done.stdout + done.stderr
    return done


def python_of(version):
    pyenv = Path(os.environ.get("PYENV_ROOT", "~/.pyenv")).expanduser()
    for python in (*pyenv.glob(f"versions/{version}.*/bin/python"), shutil.which(f"python{version}")):
        if python and subprocess.run([python, "-c", ""], capture_output=True).returncode == 0:
            return python
    pytest.skip(f"needs python{version}")


def environment(folder, python, *requirements):
    from uv import find_uv_bin

    call(find_uv_bin(), "venv", "--python", python, "env", cwd=folder)
    call(find_uv_bin(), "pip", "install", "--python", folder / "env", *requirements, cwd=folder)
    return folder / "env" / "bin"


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """The checkout as it stands, committed, with nothing that git ignores."""
    folder = tmp_path_factory.mktemp("workspace") / "src" / "simreal_ros"
    for name in call("git", "ls-files", "-co", "--exclude-standard", "-z", cwd=ROOT).stdout.split("\0")[:-1]:
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    identity = ["-c", "user.name=test", "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "-A"], [*identity, "commit", "-m", "test"]):
        call("git", *command, cwd=folder)
    return folder


def trajectory(path):
    times = np.arange(300) / 30
    commands = HOME + 0.3 * np.sin(times[:, None] * np.linspace(2, 4, 6))
    later = Simulation(load_twin("default").perturbed(np.random.default_rng(0))).play(
        times + 1 / 30, commands
    )
    header = ",".join(["time", *(f"{joint}.{kind}" for kind in ("cmd", "pos") for joint in JOINTS)])
    np.savetxt(
        path,
        np.column_stack([times, commands, [HOME, *later[:-1]]]),
        delimiter=",",
        header=header,
        comments="",
    )
    return path


def main_job(simreal, source, folder):
    """Fit, score and report: it needs the models, the default twin and the page templates."""
    call(*simreal, "sysid", source, "--out", "twin.yaml", cwd=folder)
    flags = ["--twin", "twin.yaml", "--report", "report.html", "--json"]
    score = json.loads(call(*simreal, "fidelity", source, *flags, cwd=folder).stdout)
    assert score["mae_deg"] < score["baselines"]["command"]["mae_deg"] / 2
    assert "data:image/png" in (folder / "report.html").read_text()


def recorded_job(simreal, folder):
    flags = ["--hardware-type", "emulated", "--policy", "sweep", "--duration", 6, "--no-use-cameras"]
    call(*simreal, "up", *flags, "--record", "bags", cwd=folder)
    main_job(simreal, "bags", folder)


def test_a_wheel_without_ros_on_humbles_python(repository, tmp_path):
    from uv import find_uv_bin

    call(find_uv_bin(), "build", "--python", sys.executable, "--out-dir", tmp_path, repository, cwd=tmp_path)
    simreal = [environment(tmp_path, python_of("3.10"), *tmp_path.glob("*.whl")) / "simreal"]
    main_job(simreal, trajectory(tmp_path / "arm.csv"), tmp_path)
    call(
        *simreal, "panel", "--task", "push", "--policy", "scripted", "--seeds", 2, "--out", "p", cwd=tmp_path
    )
    assert "Simulation alone" in call(*simreal, "verdict", "p", cwd=tmp_path).stdout
    assert "needs ROS 2" in call(*simreal, "up", cwd=tmp_path, expect=2).stderr


def test_git_with_jazzys_wheels_and_numpy(repository, tmp_path):
    requirement = f"simreal_ros[ros-jazzy] @ git+file://{repository}"
    recorded_job(
        [environment(tmp_path, python_of("3.12"), requirement, "numpy==1.26.4") / "simreal"], tmp_path
    )


def test_git_without_ros_then_with_kilteds_wheels_and_then_colcon(repository, tmp_path):
    from uv import find_uv_bin

    binaries = environment(tmp_path, sys.executable, f"git+file://{repository}")
    call(binaries / "simreal", "sysid", trajectory(tmp_path / "arm.csv"), "--out", "csv.yaml", cwd=tmp_path)
    assert load_twin(tmp_path / "csv.yaml").fitted
    assert "needs ROS 2" in call(binaries / "simreal", "up", cwd=tmp_path, expect=2).stderr

    more = [f"simreal_ros[ros] @ git+file://{repository}", "colcon-ros", "colcon-bash", "setuptools<80"]
    call(find_uv_bin(), "pip", "install", "--python", tmp_path / "env", *more, cwd=tmp_path)
    recorded_job([binaries / "simreal"], tmp_path)

    call(find_uv_bin(), "pip", "uninstall", "--python", tmp_path / "env", "simreal_ros", cwd=tmp_path)
    call(binaries / "colcon", "build", "--base-paths", repository, cwd=tmp_path)
    sourced = [
        "bash",
        "-c",
        'source install/setup.bash && exec install/simreal_ros/lib/simreal_ros/simreal "$@"',
        "-",
    ]
    main_job(sourced, "bags", tmp_path)
    installed = {path.name for path in (tmp_path / "install/simreal_ros/share/simreal_ros/launch").iterdir()}
    assert installed == {path.name for path in (ROOT / "launch").glob("*.py")}
