"""The README's commands, as a new user runs them."""

import re
import shlex
import sys

import pytest

from simreal_ros import load_twin
from support import ROOT, simreal, wait_for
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
    out = tmp_path / "out" / "demo"
    assert "$ simreal mirror" in run.log and run.log.count("and a success") == 4
    assert "Use scripted." in run.log
    assert "[INFO]" not in run.log and "[INFO]" in (out / "run-1" / "logs" / "4-trials.log").read_text()
    page = (out / "report.html").read_text()
    assert "These results are emulated" in page and "Use scripted." in page and "With 95% confidence" in page
    links = set(re.findall(r'href="(run-1/[^"]+)"', page))
    assert len(links) == 3 and all("emulated" in (out / link).read_text() for link in links)
    clips = re.findall(r'<video[^>]* src="([^"]+-twin\.mp4)"', page)
    assert len(clips) == 2 and all((out / clip).is_file() for clip in clips)
    assert float(re.search(r"joints to ([\d.]+)°", page)[1]) < 0.25

    simreal("export", out / "run-1" / "demos", "--no-videos", "--out", "my-dataset", cwd=tmp_path)
    (tmp_path / ".venv").symlink_to(sys.prefix)
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    outputs = {shlex.join(command): simreal(*command, cwd=tmp_path).stdout for command in others}
    assert load_twin(tmp_path / "bench" / "twin.yaml").fitted
    assert "Simulation alone" in outputs["verdict out/panel"]
    assert "emulated" in outputs["verdict out/pair"]


@pytest.mark.end_to_end
def test_ctrl_c_in_the_demo_leaves_no_process(tmp_path):
    with background(tmp_path, "demo", "--out", tmp_path / "demo") as run:
        log = tmp_path / "demo" / "run-1" / "logs" / "1-up.log"
        wait_for(lambda: log.exists() and "Recording to" in log.read_text(), "a recording", timeout=180)
        assert len(run.processes) >= 5
        run.press_ctrl_c()
        assert run.process.wait(60) == 130
        assert not run.processes and "Traceback" not in run.log + log.read_text()
