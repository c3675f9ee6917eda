"""The operator's page in a real browser, against the emulated rig."""

import re
import threading
from concurrent.futures import Future, ThreadPoolExecutor
from types import SimpleNamespace
from urllib.parse import urlsplit

import cv2
import numpy as np
import pytest

from simreal_ros.arm.fault import Cause, Fault
from simreal_ros.panels.folder import Panel
from simreal_ros.trials.operator.page import page_operator
from simreal_ros.trials.operator.prompts import OperatorConsole, Prompt, Stage
from simreal_ros.trials.plan import read_plan
from simreal_ros.twin.render import gl_problem
from simreal_ros.vision.calibration import rendered_camera
from support import wait_for
from support.browser import CHROMIUM, browser_tab
from support.graph import background
from support.page import fetch
from support.trials import logged, short_panel

playwright = pytest.importorskip("playwright.sync_api", reason="needs Playwright, from the test extra")
pytestmark = [
    pytest.mark.skipif(CHROMIUM is None, reason="needs chromium on PATH"),
    pytest.mark.skipif(bool(gl_problem()), reason="the page shows a rendered camera"),
]


@pytest.fixture
def page():
    with browser_tab() as tab:
        yield tab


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


class StillRig:
    hardware_type, stops, fault = "real", 0, None

    def __init__(self):
        self.cameras = {name: SimpleNamespace(on_wrist=name == "hand") for name in ("hand", "front", "side")}

    def image(self, camera):
        return np.full((48, 64, 3), 128, np.uint8)

    def object_pose(self):
        return None

    def stop(self):
        self.stops += 1


def test_a_stalled_page_says_so_the_arm_freezes_and_a_typed_score_is_kept(page):
    console = OperatorConsole(
        StillRig(), SimpleNamespace(name="fold", instruction="Fold it.", time_limit=20), None
    )
    drafts, stalled = [], []
    with page_operator(console) as operator, ThreadPoolExecutor() as pool:
        asked = pool.submit(operator.ask, Prompt(kind="review", text="Score it.", keep_draft=drafts.append))
        page.goto(operator.url)
        page.fill("#progress", "0.4")
        page.select_option("#success", "false")
        wait_for(lambda: page.title() and drafts and drafts[-1].success is False, "the draft")
        assert drafts[-1].progress == 0.4 and not asked.done()
        page.wait_for_selector("figure img", state="visible")
        page.click("#confirm")
        assert asked.result(60).progress == 0.4

        page.route("**/*", lambda request: stalled.append(request))  # It neither ends nor fails.
        page.wait_for_selector("#lost", state="visible")
        assert not page.is_visible("figure img")
        page.click("#stop")
        page.wait_for_selector("#error:has-text('not been confirmed')")
        wait_for(lambda: console.rig.stops, "the arm to freeze")
        assert "lost its connection" in console.lost.reason

        page.unroute("**/*")
        page.wait_for_selector("figure img", state="visible")
        page.wait_for_selector("#stopped", state="visible")


def picture_level(page, camera):
    """The brightness of the picture that the browser shows."""
    shown = page.locator(f"[data-camera={camera}] img").screenshot()
    return np.median(cv2.imdecode(np.frombuffer(shown, np.uint8), cv2.IMREAD_GRAYSCALE))


def test_keys_ghosts_slips_faults_and_the_end_in_a_small_window(page):
    rig, task = StillRig(), SimpleNamespace(name="fold", instruction="Fold it.", time_limit=20)
    console = OperatorConsole(rig, task, None)
    stages = tuple(Stage(name=f"<i>{n}", meaning="", progress=n / 9, success=n == 9) for n in range(10))
    page.set_viewport_size({"width": 375, "height": 600})

    def ask(**prompt):
        asked = Future()
        threading.Thread(target=lambda: asked.set_result(operator.ask(Prompt(**prompt))), daemon=True).start()
        page.wait_for_selector(f"#text:has-text('{prompt['text']}')")
        return asked

    with page_operator(console) as operator:
        page.goto(operator.url)
        console.ghosts, console.advice = {"side": np.zeros((24, 32, 3), np.uint8)}, lambda: "<b>9 px off"
        asked = ask(kind="place", text="Place it.")
        page.wait_for_selector("#guidance:has-text('<b>9 px off')")
        wait_for(lambda: picture_level(page, "side") < 70, "the ghost")
        assert picture_level(page, "front") > 120
        assert page.locator("figcaption").all_inner_texts() == ["front", "side, with the ghost", "hand"]
        page.wait_for_selector("#start[aria-disabled=false]")
        page.keyboard.down("Enter")
        assert asked.result(60).action == "start"

        asked = ask(kind="place", text="It is misplaced.")
        page.keyboard.down("Enter")  # It is still held.
        page.keyboard.up("Enter")
        page.wait_for_selector("#start[aria-disabled=false]")
        assert not asked.done()
        # Both clicks in one script, so that a slow machine cannot part them.
        answers = page.evaluate("""() => {
            const [send, paths] = [fetch, []];
            window.fetch = (path, options) => paths.push(path) && send(path, options);
            document.getElementById("start").click();
            document.getElementById("start").click();
            window.fetch = send;
            return paths.length;
        }""")
        assert answers == 1 and asked.result(60).action == "start"

        with console.running_trial():
            page.wait_for_selector("#done")
            page.keyboard.press("Space")
            assert console.done.wait(60)
        assert rig.stops == 1 and not console.stopped.is_set()
        asked = ask(kind="review", text="Give the stage.", stages=stages)
        for where in ("0", "document.body.scrollHeight"):
            page.evaluate(f"scrollTo(0, {where})")
            playwright.expect(page.locator("#stop")).to_be_in_viewport(ratio=1)
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
        page.wait_for_selector("#stage-3[aria-disabled=false]:has-text('<i>3')")
        page.keyboard.press("3")
        assert (asked.result(60).progress, asked.result().success) == (3 / 9, False)

        asked = ask(kind="review", text="Type the score.")
        page.select_option("#success", "false")
        page.fill("#progress", "0,1")
        page.click("#confirm")
        assert asked.result(60).progress == 0.1

        with console.running_trial():
            operator.tell("a policy is running.")
            page.wait_for_selector("#status:has-text('is running')")
            rig.fault = Fault(Cause.LOST, "The port is gone.")
            page.wait_for_selector("#fault:has-text('The port is gone.')")
            assert "running" not in page.inner_text("#status") and not page.is_visible("#done")
        operator.tell("Finished.")
    page.wait_for_selector("#ending:has-text('close this page')")
    assert page.inner_text("#status") == "Finished." and not page.is_visible("#lost")


@pytest.mark.end_to_end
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
        page.wait_for_function("() => document.querySelector('figure img').naturalWidth === 640")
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
        page.wait_for_selector("#text:has-text('A success, with a progress of only 0.333')")
        page.click("#confirm")

        start_and_stop(page, folder)
        page.fill("#reason", "someone leaned in")
        page.click("#discard")
        assert trials.finish() == 0
        page.wait_for_selector("#status:has-text('Finished')")
        assert not page.is_visible("#lost")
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
