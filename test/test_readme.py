"""The README's commands, as a new user runs them."""

import re
import shlex

import pytest

from simreal_ros import load_twin
from support import ROOT, simreal
from support.graph import background


def readme_commands():
    """From the demo on, but for `test`, which this is, and those that need a physical arm.

    The study before the demo needs an operator, and is in trials/test_study_in_browser.py.
    """
    lines = re.findall(r"^\./run (.*)", (ROOT / "README.md").read_text(), re.MULTILINE)
    lines = lines[lines.index("demo") :]
    return [shlex.split(line) for line in dict.fromkeys(lines) if line != "test" and "/dev/tty" not in line]


@pytest.mark.readme
@pytest.mark.timeout(900)
def test_the_readmes_commands(tmp_path):
    demo, *others = readme_commands()
    with background(tmp_path, *demo, cwd=tmp_path) as run:
        run.process.wait(800)
        assert run.finish() == 0
        assert "$ simreal sysid" in run.log
    out = tmp_path / "out" / "demo"
    page = (out / "report.html").read_text()
    links = set(re.findall(r'href="(run-1/[^"]+)"', page))
    assert len(links) == 3 and all("emulated" in (out / link).read_text() for link in links)
    assert "These results are emulated" in page and "6 scored" in page
    assert float(re.search(r"five arm joints: ([\d.]+)°", page)[1]) < 0.25

    simreal("export", out / "run-1" / "capture", "--out", "my-dataset", cwd=tmp_path)
    outputs = [simreal(*command, cwd=tmp_path).stdout for command in others]
    assert load_twin(tmp_path / "twin.yaml").fitted
    assert "Simulation alone" in outputs[-1]


def test_ctrl_c_in_the_demo_leaves_no_process(tmp_path):
    with background(tmp_path, "demo", "--out", tmp_path / "demo") as run:
        run.wait_for_log("Recording to")
        assert len(run.processes) >= 5
        run.press_ctrl_c()
        assert run.process.wait(60) == 130
        assert not run.processes and "Traceback" not in run.log
