"""The operator's page in a real browser, against the emulated rig."""

import re
import shutil
from urllib.parse import urlsplit

import cv2
import numpy as np
import pytest

from simreal_ros.panels.folder import Panel
from simreal_ros.trials.plan import read_plan
from simreal_ros.twin.render import gl_problem
from simreal_ros.vision.calibration import rendered_camera
from support import wait_for
from support.graph import background
from support.page import fetch
from support.trials import logged, short_panel

playwright = pytest.importorskip("playwright.sync_api", reason="needs Playwright, from the test extra")
CHROMIUM = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
pytestmark = [
    pytest.mark.skipif(CHROMIUM is None, reason="needs chromium on PATH"),
    pytest.mark.skipif(bool(gl_problem()), reason="the page shows a rendered camera"),
]


@pytest.fixture
def page():
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM, args=["--disable-background-networking"])
        tab = browser.new_page()
        tab.set_default_timeout(90_000)
        yield tab
        browser.close()


def view(address):
    content = wait_for(lambda: fetch(address, "GET", f"/camera?{address.query}")[2], "a picture")
    return cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_COLOR).astype(int)


def start_and_stop(page, folder):
    before = len(logged(folder))
    page.click("#start")
    page.wait_for_selector("#status:has-text('a policy is running')")
    page.click("#stop")
    page.wait_for_selector("#text:has-text('You stopped the arm')")
    assert len(logged(folder)) == before + 1


def test_an_operator_places_starts_stops_redoes_corrects_and_discards(tmp_path, page):
    panel = short_panel(tmp_path, time_limit=20)
    folder = panel / "trials-emulated"
    with background(
        tmp_path, "trials", panel, "--hardware-type=emulated", "--camera-fps=10", "--trials=1", "--seed=1"
    ) as trials:
        trials.wait_for_log("to run the trials")
        address = urlsplit(url := re.search(r"http://\S+token=\S+", trials.log)[0])
        page.goto(url)
        page.wait_for_selector("#guidance:has-text('in place')")
        page.wait_for_function("() => document.getElementById('camera').naturalWidth === 640")
        assert "no evidence about hardware" in page.inner_text("body")
        assert not logged(folder)
        with_ghost = view(address)

        start_and_stop(page, folder)
        column, row = (
            rendered_camera()
            .project([Panel(panel).task.start(read_plan(folder).starts[0]).pose[:3]])[0]
            .astype(int)
        )
        assert np.abs(with_ghost - view(address))[row, column].max() > 30
        page.click("#redo")
        page.wait_for_selector("#error:has-text('Give a reason')")
        page.fill("#reason", "<b>bumped</b> the table")
        page.click("#redo")

        start_and_stop(page, folder)
        assert page.input_value("#progress") == f"{float(logged(folder)[1]['proposed_progress']):g}"
        page.fill("#progress", "0.333")
        page.select_option("#success", "true")
        page.click("#confirm")

        start_and_stop(page, folder)
        page.fill("#reason", "someone leaned in")
        page.click("#discard")
        assert trials.finish() == 0
        page.wait_for_selector("#status:has-text('ended')")
    redone, corrected, discarded = logged(folder)
    assert (redone["status"], redone["reason"]) == (
        "redone",
        "stopped by the operator; <b>bumped</b> the table",
    )
    assert (corrected["policy"], corrected["progress"], corrected["success"]) == (
        redone["policy"],
        "0.333",
        "1",
    )
    assert (corrected["scored_by"], discarded["status"], discarded["progress"]) == (
        "operator",
        "discarded",
        "",
    )
    assert len((folder / "scores.csv").read_text().splitlines()) == 2
