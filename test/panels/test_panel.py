"""Panels, run by real worker processes."""

import base64
import io
import json
import re
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import av
import numpy as np
import psutil
import pytest

from simreal_ros import files
from simreal_ros.arm.calibration import DEFAULT_CALIBRATION
from simreal_ros.episodes.source import load_source
from simreal_ros.errors import InputError, SimrealError
from simreal_ros.panels.folder import Panel
from simreal_ros.panels.plan import LEVELS, Run
from simreal_ros.panels.scores import read_scores
from simreal_ros.panels.summary import summarise
from simreal_ros.policies.failure import FailureKind
from simreal_ros.policies.options import LoopOptions
from simreal_ros.report import panel_tables
from simreal_ros.tasks.factors import VARIANTS
from simreal_ros.twin.file import Twin, load_twin, save_twin
from simreal_ros.twin.render import gl_problem
from support import SAMPLES, SIMREAL, simreal, wait_for
from support.browser import CHROMIUM, browser_tab, layout_faults
from support.datasets import FOLLOWER
from support.episodes_in_twin import roll_out, world_of
from support.panels import copy_of, run_quick, workspace

LADDER = ["scripted:skill=0.5", "scripted"]
needs_gl = pytest.mark.skipif(bool(gl_problem()), reason="needs OpenGL")


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return workspace(tmp_path_factory.mktemp("panels"))


@pytest.fixture(scope="module")
def printed(home):
    arguments = ["--task", "quick.yaml", "--seeds", 16, "--out", "ladder", "--workers", 2, "--json"]
    arguments += ["--ramps", "latency", "blur", "--variants", "--perturbed-seeds", 2]
    return json.loads(simreal("panel", *arguments, *(f"--policy={name}" for name in LADDER), cwd=home).stdout)


@pytest.fixture
def ladder(home, printed, monkeypatch):
    monkeypatch.chdir(home)
    return Panel(home / "ladder")


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(workspace(tmp_path))
    return tmp_path


def test_every_policy_meets_the_same_starts_and_the_ranking_follows_skill(ladder, printed):
    rows = read_scores(ladder.folder / "scores.csv")
    assert [(row.policy, row.seed) for row in rows] == [(name, seed) for name in LADDER for seed in range(16)]
    for row in rows:
        assert (row.task, row.backend, row.text("twin")) == ("reach", "sim", ladder.twin.digest)
        assert float(row.text("start_x")) == pytest.approx(ladder.task.start(row.seed).x, abs=1e-5)
    assert printed["ranking"] == LADDER[::-1]
    assert printed["twin"]["fitted"] is False
    (difference,) = printed["differences"]
    gains = [better.progress - worse.progress for worse, better in zip(rows[:16], rows[16:], strict=True)]
    assert difference["low"] < difference["estimate"] == pytest.approx(np.mean(gains))


def test_ramps_and_variants_are_kept_apart_and_start_from_the_same_seeds(ladder, printed):
    assert len((ladder.folder / "ramps.csv").read_text().splitlines()) == 1 + 2 * 2 * len(LEVELS) * 2
    assert len((ladder.folder / "variants.csv").read_text().splitlines()) == 1 + 2 * len(VARIANTS) * 2
    found = printed["policies"]["scripted"]
    latency, blur = found["ramps"]["latency"], found["ramps"]["blur"]
    assert latency["progress"][0] == pytest.approx(np.mean([row.progress for row in ladder.rows()[16:18]]))
    assert latency["progress"] != blur["progress"] == [latency["progress"][0]] * 5
    assert (latency["sensed"], blur["sensed"]) == (True, False)
    assert found["drop_by_layer"] == {"perception": 0, "execution": latency["drop"]}


def test_scores_repeat_exactly_with_one_worker_and_after_an_extension(ladder, tmp_path, monkeypatch):
    panel = run_quick(tmp_path / "again", LADDER, 5)
    first = (panel.folder / "scores.csv").read_text().splitlines()
    monkeypatch.chdir(tmp_path)
    Panel(panel.folder).extend(16, workers=1)
    assert (panel.folder / "scores.csv").read_bytes() == (ladder.folder / "scores.csv").read_bytes()
    assert set(first) < set((panel.folder / "scores.csv").read_text().splitlines())


def test_a_dask_cluster_gives_the_same_scores(ladder, tmp_path):
    distributed = pytest.importorskip("distributed")
    loopback = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0", "dashboard": False},
    }
    with distributed.LocalCluster(n_workers=2, threads_per_worker=1, **loopback) as cluster:
        panel = run_quick(tmp_path / "cluster", LADDER, 16, workers=None, scheduler=cluster.scheduler_address)
        assert cluster.scheduler.n_tasks > 32
        workers = [psutil.Process(nanny.pid) for nanny in cluster.workers.values()]
        assert not any(worker.children() for worker in workers)
        sockets = [
            socket for process in (psutil.Process(), *workers) for socket in process.net_connections("tcp")
        ]
        assert {socket.laddr.ip for socket in sockets if socket.status == "LISTEN"} == {"127.0.0.1"}
    assert (panel.folder / "scores.csv").read_bytes() == (ladder.folder / "scores.csv").read_bytes()


def test_a_panel_needs_no_ros():
    modules = "simreal_ros.cli.panel, simreal_ros.panels.worker, simreal_ros.report.panel"
    check = f"import sys, {modules}; sys.exit(any(name.startswith('rclpy') for name in sys.modules))"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0


def test_a_policy_that_crashes_gets_a_recorded_failure_and_can_be_retried(here):
    arguments = ["--task", "quick.yaml", "--policy", "policies.py:Moody", "--seeds", 6, "--out", "out"]
    done = simreal("panel", *arguments, "--workers", 1, "--no-report", "--json")
    assert json.loads(done.stdout)["policies"]["policies.py:Moody"]["failures"] == {
        "crashed": 2,
        "invalid": 1,
        "refused": 1,
    }
    failures = [row.text("failure") for row in read_scores(here / "out" / "scores.csv")]
    assert failures[0] == failures[5] == ""
    for failure, words in zip(
        failures[1:5], ("out of memory (policies.py", "NaN", "SIGKILL", "degrees"), strict=True
    ):
        assert words in failure
    (here / "cured").touch()
    panel = run_quick(here / "out", ["policies.py:Moody"], 6, retry_failed=True)
    assert [row.text("failure") for row in panel.rows()] == [""] * 6


def seen(folder):
    lines = (folder / "seen").read_text().splitlines() if (folder / "seen").exists() else []
    return [tuple(map(int, line.split())) for line in lines]


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGKILL])
def test_an_interrupted_panel_resumes_and_leaves_no_worker_behind(here, interruption):
    arguments = ["--task", "quick.yaml", "--policy", "policies.py:Gated", "--seeds", "5", "--out", "out"]
    with subprocess.Popen([*SIMREAL, "panel", *arguments, "--workers", "1", "--deadline", "200"]) as command:
        try:
            wait_for(lambda: len(seen(here)) == 4 and (here / "out" / "scores.csv").exists(), timeout=200)
            worker = psutil.Process(seen(here)[0][1])
            with pytest.raises(SimrealError, match="Another panel is running"):
                Panel(here / "out").extend(5)
        finally:
            command.send_signal(interruption)
    wait_for(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE, "the worker to end")
    kept = [row.seed for row in Panel(here / "out").rows()]
    assert 0 in kept and 3 not in kept
    with pytest.raises(InputError, match="interrupted"):
        summarise(Panel(here / "out"))
    (here / "open").touch()
    rows = run_quick(here / "out", ["policies.py:Gated"], 5).rows()
    assert [(row.seed, row.text("failure")) for row in rows] == [(seed, "") for seed in range(5)]
    assert [seed for seed, _ in seen(here)[4:]] == [seed for seed in range(5) if seed not in kept]


@pytest.mark.parametrize(
    ("change", "word"),
    [
        ({"twin": "stock"}, "twin"),
        ({"task": "reach"}, "task"),
        ({"options": LoopOptions(latency=0.1)}, "--latency"),
    ],
)
def test_results_from_a_changed_setup_are_not_mixed(ladder, change, word):
    before = {path: path.read_bytes() for path in ladder.folder.iterdir()}
    with pytest.raises(InputError, match=f"Changed since .*: {word} "):
        run_quick(ladder.folder, LADDER, 20, **change)
    assert {path: path.read_bytes() for path in ladder.folder.iterdir()} == before


def test_a_foreign_folder_and_foreign_rows_are_not_overwritten(ladder, tmp_path):
    (tmp_path / "scores.csv").write_text("mine")
    with pytest.raises(InputError, match="not a panel"):
        run_quick(tmp_path, LADDER, 2)
    path = copy_of(ladder, tmp_path / "copy") / "scores.csv"
    path.write_text(path.read_text() + path.read_text().splitlines()[1].replace(",sim,", ",real,"))
    with pytest.raises(InputError, match=r"line 34.*another file"):
        Panel(path.parent)


@needs_gl
def test_a_camera_policy_feels_the_lighting_and_is_refused_once_it_has_changed(here):
    name = "policies.py:Watcher"
    panel = run_quick(here / "out", [name], 1, ramps=["lighting"])
    ramp = summarise(panel).policies[name].ramps["lighting"]
    assert ramp.sensed and ramp.progress[0] > 1.5 * ramp.progress[-1]
    assert 0 < ramp.breaking_point < 1
    (here / "policies.py").write_text((here / "policies.py").read_text().replace("0.8", "0.9"))
    for attempt in (lambda: run_quick(here / "out", [name], 2), lambda: panel.extend(2)):
        with pytest.raises(InputError, match=f"Changed since .*: policy {name}"):
            attempt()
    assert Panel(here / "out").seeds == range(1)


@needs_gl
def test_a_bench_changes_what_a_camera_policy_sees(here):
    (here / "bench.yaml").write_text("colours: {table: [0.1, 0.1, 0.1]}")
    dark = run_quick(here / "dark", ["policies.py:Watcher"], 1, bench="bench.yaml")
    usual = roll_out(world_of(here / "quick.yaml"), "policies.py:Watcher")
    assert dark.rows()[0].progress < usual.score.progress / 1.5
    with pytest.raises(InputError, match=r"Changed since .*: bench"):
        run_quick(here / "dark", ["policies.py:Watcher"], 1)


@needs_gl
def test_an_episode_replays_to_a_video_and_a_bag(ladder, tmp_path):
    choice = ["--policy", "scripted", "--seed", 1, "--factor", "latency", "--level", 0.5]
    outputs = ["--video", "one.mp4", "--bag", "one", "--json"]
    found = json.loads(simreal("episode", ladder.folder, *choice, *outputs, cwd=tmp_path).stdout)
    assert (
        found["repeated"] and found["progress"] == ladder.results[Run("scripted", 1, "latency", 0.5)].progress
    )
    with av.open(str(tmp_path / "one.mp4")) as video:
        frames = [frame.to_ndarray(format="rgb24").astype(int) for frame in video.decode(video=0)]
    assert len(frames) == 79 and frames[0].shape == (480, 1280, 3)
    assert np.abs(frames[-1] - frames[0]).mean() > 1
    (episode,) = load_source(tmp_path / "one").episodes
    assert (len(episode.time), episode.metadata["seed"], episode.metadata["policy"]) == (79, 1, "scripted")
    assert np.ptp(episode.position[:, 0]) > 0.3


@needs_gl
def test_the_report_is_one_page_with_its_caveat_figures_and_clips(ladder):
    page = Path(ladder.folder, "report.html").read_text()
    assert "simulator scores" in page and "was not fitted" in page
    sources = re.findall(r'(?:src|href)="([^"]*)"', page)
    assert all(source.startswith("data:") for source in sources)
    assert sum(source.startswith("data:image/png") for source in sources) == 5
    clips = [
        base64.b64decode(source.partition(",")[2]) for source in sources if source.startswith("data:video")
    ]
    assert len(clips) == 4
    assert sum(1 for _ in av.open(io.BytesIO(clips[0])).decode(video=0)) == 27
    worst = min(ladder.rows()[:16], key=lambda row: row.progress)
    assert f"Worst: seed {worst.seed}," in page


def test_the_page_says_who_leads_and_that_success_fell_where_progress_held(ladder):
    summary = summarise(ladder)
    (leader, first), (other, second) = summary.policies.items()
    ramp = replace(first.ramps["latency"], progress=[1, 1, 1, 0.98, 0.98], success=[1, 1, 1, 0.2, 0.4])
    policies = {leader: replace(first, success=0.2), other: replace(second, success=0.9)}
    summary = replace(summary, policies={n: replace(p, ramps={"latency": ramp}) for n, p in policies.items()})
    assert panel_tables.ramp_success(summary).rows[0][:2] == ["latency", "100% → 20%"]
    for established, words in ((True, f"{leader} is the best"), (False, "no policy is clearly the best")):
        gains = [replace(summary.differences[0], established=established)]
        choice, detail = panel_tables.answer(ladder, replace(summary, differences=gains))
        assert words in choice and f"{other} succeeded more often: 90%" in detail


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")
def test_the_report_can_be_read_on_a_phone(ladder):
    with browser_tab() as tab:
        assert not layout_faults(tab, ladder.folder / "report.html")


def test_a_panel_takes_the_twins_calibration_and_says_what_a_replay_assumed(home, tmp_path):
    save_twin(tmp_path / "mine.yaml", Twin(joints=load_twin().joints, calibration=FOLLOWER.to_dict()))
    flags = ["--task", "quick.yaml", "--seeds", 1, "--twin", tmp_path / "mine.yaml", "--no-report"]
    policy = f"--policy=replay:{SAMPLES / 'trajectory.csv'}"
    done = simreal("panel", *flags, policy, "--out", tmp_path / "panel", cwd=home)
    assert Panel(tmp_path / "panel").calibration == FOLLOWER != DEFAULT_CALIBRATION
    assert done.stderr.count("trajectory.csv is in ") == 1


def test_a_call_that_hangs_is_late_whether_or_not_it_can_be_interrupted(here):
    panel = run_quick(here / "out", ["policies.py:Stuck"], 4, options=LoopOptions(deadline=1))
    results = [panel.results[Run("policies.py:Stuck", seed)] for seed in range(4)]
    assert [result.failure and result.failure.kind for result in results] == [FailureKind.LATE] * 3 + [None]
    assert [result.was_run for result in results] == [True, True, False, True]


def test_a_panel_follows_the_arms_profile_unless_it_began_without_one(here):
    files.write_json(here / "arm.json", DEFAULT_CALIBRATION.to_dict())
    free = run_quick(here / "free", ["scripted"], 1, calibration="arm.json")
    files.write_yaml(here / "arm.simreal.yaml", {"floor": 0.2})
    held = run_quick(here / "held", ["scripted"], 1, calibration="arm.json")
    assert free.rows()[0].progress > held.rows()[0].progress + 0.2
    with pytest.raises(InputError, match="profile"):
        run_quick(free.folder, ["scripted"], 2, calibration="arm.json")
    released = shutil.copytree(SAMPLES / "panel-v1", here / "released")
    resumed = run_quick(released, ["scripted"], 2, task="reach", twin="stock", calibration="arm.json")
    assert [row.success for row in resumed.rows()] == [True, True]
