"""The time that the product adds between two trials, as an operator at the page meets it.

A study of a task with no scene runs on the emulated rig, with three cameras at 640x480 and ghosts from a
dataset. A script in a real browser answers each prompt as soon as it appears. The policies hold still and
note the time of each step, so the arm has no way to go back. The gap is from one trial's last step to the
next one's first. It has all that is not the trial: closing and opening recordings, the photograph, the log,
the race's next turn, the ghosts, the check of the cameras, and the page's two round trips.
It also has the page's guard against double clicks, and the arm's two checks that it is at its start.

It is measured in a new race, and again once made-up ties have taken the race to 300 trials.
"""

import tempfile
from pathlib import Path

import numpy as np

from benchmarks.rows import Row
from simreal_ros.trials.log import TrialLog
from simreal_ros.trials.plan import read_plan
from support.browser import browser_tab, open_page
from support.graph import background
from support.scores import play
from support.study import rendered_dataset

TARGET_S, LATE_TRIALS = 3.0, 300
SIZES = dict.fromkeys(("front", "side", "wrist"), (640, 480))
POLICIES = ("still.py:One", "still.py:Other")
_STILL = """
import time
from simreal_ros import PolicySpec

class One:
    spec = PolicySpec(rate=30, cameras=dict.fromkeys(("front", "side", "wrist"), (320, 240)))
    def reset(self, seed): self.trial = time.time()
    def act(self, seen):
        with open("steps.txt", "a") as steps: print(self.trial, time.time(), file=steps)
        return seen.position

class Other(One): pass
"""
# In the page, since Playwright's own click looks again only every half second, as a slow operator would.
_OPERATOR = """async (names) => {
  const offered = (button) => button?.offsetParent && button.getAttribute("aria-disabled") === "false";
  for (const name of names) {
    while (!offered(document.getElementById(name))) await new Promise((done) => setTimeout(done, 20));
    document.getElementById(name).click();
  }
}"""


def _gaps(folder: Path, count: int, *flags: object) -> np.ndarray:
    command = ["trials", *flags, "--hardware-type=emulated", "--out=study"]
    with browser_tab() as tab, background(folder, *command, cwd=folder) as trials:
        open_page(tab, trials)
        tab.evaluate(_OPERATOR, ["start", "stage-1"] * (count + 1))
        tab.wait_for_selector("#start")
        tab.click("#quit")
        if trials.finish():
            raise RuntimeError(trials.log)
    trial, step = np.loadtxt(folder / "steps.txt").T
    (folder / "steps.txt").unlink()
    return np.diff(step)[np.diff(trial) != 0]


def _row(when: str, gaps: np.ndarray) -> Row:
    return Row(
        f"emulated: between two trials, {when}",
        f"median {np.median(gaps):.1f} s, longest of {len(gaps)} {gaps.max():.1f} s",
        f"≤ {TARGET_S:g} s",
        bool(gaps.max() <= TARGET_S),
    )


def run(quick: bool = False) -> list[Row]:
    count = 2 if quick else 10
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "still.py").write_text(_STILL)
        rendered_dataset(folder / "dataset", SIZES)
        plan = ["--dataset=dataset", "--stages=a,b", "--time-limit=1", "--budget=400", "--seed=0"]
        early = _gaps(folder, count, *plan, *(f"--policy={name}" for name in POLICIES))
        log = TrialLog(folder / "study", read_plan(folder / "study"))
        play(log, dict.fromkeys(POLICIES, 0.5), LATE_TRIALS)
        late = _gaps(folder, count)
    return [_row("in a new race", early), _row(f"after {LATE_TRIALS} trials", late)]
