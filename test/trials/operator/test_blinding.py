"""No part of a policy's name reaches the operator, in the terminal or on the page."""

import json
import re
import subprocess
import sys
import time
from urllib.parse import urlsplit

import pytest

from simreal_ros.twin.render import gl_problem
from support import wait_for
from support.page import fetch
from support.terminal import OnTerminal
from support.trials import logged, short_panel

needs_gl = pytest.mark.skipif(bool(gl_problem()), reason="the operator is shown a rendered camera")

NAMES = ("qzxfilejvk", "Wvqloudxzj", "Kjxbrokenqzv")
"""The policies' module and classes. Text, a token or a JPEG will not hold one by chance."""
CANARY = "zqjcanaryxvw"
"""Planted inside longer words that the operator is meant to see, to show that the search finds such text."""

POLICIES = """
import logging, os, sys, warnings

logging.basicConfig(level=logging.INFO)
if os.path.exists("trials-have-begun"):
    print("loading", __file__)


class Wvqloudxzj:
    def reset(self, seed):
        if os.path.exists("trials-have-begun"):
            print(f"print:{self}")
            print(f"stderr:{self}", file=sys.stderr)
            os.write(2, f"native:{self}".encode())
            logging.info("logging:%s", self)
            warnings.warn(f"warning:{self}")

    def act(self, observation):
        return observation.position


class Kjxbrokenqzv(Wvqloudxzj):
    def act(self, observation):
        raise RuntimeError(f"{self} in {__file__}")
"""


def found_in(text):
    """The names and the canary that appear anywhere in ``text``, in any letter case."""
    return {name for name in (*NAMES, CANARY) if name.lower() in text.lower()}


@pytest.fixture
def trials(tmp_path, monkeypatch):
    """The command's arguments, and the folder that it writes."""
    monkeypatch.chdir(tmp_path)
    module, *classes = NAMES
    (tmp_path / f"{module}.py").write_text(POLICIES)
    policies = [f"{module}.py:{name}" for name in classes]
    panel = short_panel(tmp_path, time_limit=0.5, policies=policies, instruction=f"Reach the un{CANARY}ed.")
    (tmp_path / "trials-have-begun").touch()
    folder = tmp_path / f"my{CANARY}s"
    flags = ["--hardware-type=mujoco", "--camera-fps=5", "--seed=1", "--trials=1", "--out", folder]
    return ["trials", panel, *flags], folder


def check_the_folder_names_them(folder):
    log = logged(folder)
    assert sorted(row["failure"].partition(":")[0] for row in log if row["status"] == "scored") == [
        "",
        "crashed",
    ]
    assert found_in((folder / "log.csv").read_text()) == set(NAMES)
    output = (folder / "policy_output.log").read_text()
    assert found_in(output) == set(NAMES)
    assert all(f"{way}:<" in output for way in ("print", "stderr", "native", "logging", "warning"))


@needs_gl
@pytest.mark.end_to_end
def test_the_terminal_names_no_policy_and_logs_a_redo(trials):
    arguments, folder = trials
    with OnTerminal(*arguments, "--terminal", stdin_too=True) as terminal:
        terminal.expect("cm ahead of the base")
        terminal.type("\n", then="Enter confirms")
        terminal.type("redo\n", then="Give a reason")
        terminal.type("redo the cable snagged\n", then="Enter starts")
        terminal.type("\n", then="Enter confirms")
        terminal.type("\n", then="Enter starts")
        terminal.type("\n", then="Enter confirms")
        terminal.type("\n", then="simreal verdict")
        assert terminal.finish() == 0
    assert found_in(terminal.text) == {CANARY}
    check_the_folder_names_them(folder)
    redone, again, _ = logged(folder)
    assert (redone["status"], redone["reason"]) == ("redone", "the cable snagged")
    assert redone["policy"] == again["policy"] and redone["recording"] != again["recording"]


@needs_gl
@pytest.mark.end_to_end
def test_no_response_of_the_page_and_no_progress_bar_names_a_policy(trials):
    arguments, folder = trials
    responses = []

    def call(method, path, answer=None):
        status, headers, body = fetch(address, method, f"{path}?{address.query}", json.dumps(answer or {}))
        responses.append(f"{status} {headers} {body.decode('latin-1')}")
        return body

    def next_prompt():
        time.sleep(0.1)  # as often as the page polls
        for path in ("/", "/camera", "/absent"):
            call("GET", path)
        return json.loads(call("GET", "/state"))["prompt"]

    with OnTerminal(*arguments) as terminal:
        terminal.expect("to run the trials")
        address = urlsplit(re.search(r"http://\S+token=\S+", terminal.text)[0])
        for action in ("start", "confirm", "start", "confirm"):
            answer = {"number": wait_for(next_prompt, action, timeout=180)["number"]}
            assert b"one of" in call("POST", "/answer", answer | {"action": "continue"})
            call("POST", "/answer", answer | {"action": action, "progress": 0.5, "success": False})
        terminal.expect("simreal verdict")
        assert terminal.finish() == 0
    seen = "".join(responses)
    assert "a policy is running" in seen and "image/jpeg" in seen and "Trials: 100%" in terminal.text
    assert found_in(seen) == found_in(terminal.text) == {CANARY}
    check_the_folder_names_them(folder)


def test_our_own_warnings_stay_on_the_terminal_while_output_is_diverted(tmp_path):
    script = """
import logging, pathlib
from simreal_ros.trials.operator.blinding import divert_output
logger = logging.getLogger("simreal_ros")
logger.addHandler(logging.StreamHandler())
print("before")
with divert_output(pathlib.Path()):
    print("during")
    logger.warning("the stop failed")
print("after")
logger.warning("again")
"""
    done = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("before\nafter\n", "the stop failed\nagain\n")
    assert (tmp_path / "policy_output.log").read_text() == "during\n"
