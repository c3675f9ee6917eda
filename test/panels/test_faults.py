"""Panels whose policies vanish, hang or change."""

import json
import subprocess

import numpy as np
import psutil
import pytest

from simreal_ros import files
from simreal_ros.errors import InputError, SimrealError
from simreal_ros.panels.folder import Panel
from simreal_ros.panels.plan import Run
from simreal_ros.policies.failure import FailureKind
from simreal_ros.policies.options import LoopOptions
from simreal_ros.verdict.gathering import gather
from support import SIMREAL, simreal, wait_for
from support.openpi_server import Drop, OpenpiServer
from support.panels import run_quick, workspace


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(workspace(tmp_path))
    return tmp_path


def seeds_of(folder, name):
    return [run.seed for run in Panel(folder).results if run.policy == name]


def has_ended(process):
    return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE


class MortalServer(OpenpiServer):
    """Drops the connection at seed 1, and from seed 3 answers nobody until it is cured."""

    cured = dead = False

    def __init__(self):
        announced = {"version": 1, "units": "radians", "rate": 30, "seeded": True, "digest": "weights"}
        super().__init__(self._hold, {"simreal": announced})

    def _hold(self, request):
        self.dead = request.get("seed") == 3 and not self.cured
        if self.dead or request.get("seed") == 1:
            raise Drop
        return {"actions": np.tile(request["observation/state"], (50, 1))}

    async def _talk(self, client):
        if self.dead and not self.cured:
            client.transport.abort()
        else:
            await super()._talk(client)


def test_a_dead_servers_seeds_stay_to_be_run(here):
    with MortalServer() as server:
        flags = ["--task", "quick.yaml", "--seeds", 6, "--out", "out", "--workers", 1, "--no-report"]
        done = simreal("panel", *flags, "--policy", server.url, "--policy", "scripted", expect=2)
        assert "unfinished" in done.stderr and f"3 episodes of {server.url}" in done.stderr
        assert seeds_of(here / "out", server.url) == [0, 1, 2]
        assert seeds_of(here / "out", "scripted") == list(range(6))
        said = " ".join(simreal("verdict", "out").stdout.split())
        assert "is unfinished: it lacks 3 seeds of" in said
        server.cured = True
        results = run_quick(here / "out", [server.url], 6).results
    assert not gather([here / "out"])[0].unfinished
    assert [seed for seed in range(6) if results[Run(server.url, seed)].failure] == [1]


def test_a_policy_that_no_longer_loads_is_not_scored(here):
    name = "policies.py:Loaded:folder=run"
    (here / "fragile").touch()
    with pytest.raises(SimrealError, match=r"unfinished.*out of GPU memory"):
        run_quick(here / "out", [name], 4)
    assert seeds_of(here / "out", name) == [0, 1]


def test_a_released_panel_resumes_without_its_false_zeros_and_then_notices_new_weights(here):
    name, weights = "policies.py:Loaded:folder=run", here / "run/pretrained_model/model.safetensors"
    files.write_text(weights, "first")
    plan = json.loads((run_quick(here / "out", [name], 2).folder / "panel.json").read_text())
    released = plan["policies"][name]["digest"].partition("-")[0]
    plan["policies"][name] = {"digest": released}
    files.write_json(here / "out/panel.json", plan)
    header, first, second = (here / "out/scores.csv").read_text().splitlines()
    cells = dict(zip(header.split(","), second.split(","), strict=True))
    cells["failure"] = "crashed: No policy server answers at ws://127.0.0.1:8000"
    files.write_text(here / "out/scores.csv", "\n".join([header, first, ",".join(cells.values())]))
    assert Panel(here / "out").missing() == [Run(name, 1)]
    (evidence,) = gather([here / "out"])
    assert list(evidence.policies[name].sim) == [0] and evidence.unfinished == {here / "out": {name: 1}}
    panel = run_quick(here / "out", [name], 2)
    assert not panel.missing() and panel.policies == {name: released}, "its trials must still match it"
    weights.write_text("second")
    for attempt in (lambda: run_quick(here / "out", [name], 3), lambda: panel.extend(3)):
        with pytest.raises(InputError, match="Changed since"):
            attempt()


def test_a_hang_that_holds_the_gil_is_late_and_leaves_no_helper_behind(here):
    (here / "fork").touch()
    panel = run_quick(here / "out", ["policies.py:Locked"], 3, options=LoopOptions(deadline=1))
    failures = [panel.results[Run("policies.py:Locked", seed)].failure for seed in range(3)]
    assert [failure and failure.kind for failure in failures] == [None, FailureKind.LATE, None]
    helper = int((here / "hung").read_text())
    wait_for(lambda: not psutil.pid_exists(helper) or has_ended(psutil.Process(helper)), "the helper to end")


def test_a_worker_that_holds_the_gil_ends_with_a_killed_panel(here):
    flags = ["--task", "quick.yaml", "--policy", "policies.py:Locked", "--seeds", "2", "--out", "out"]
    with subprocess.Popen([*SIMREAL, "panel", *flags, "--workers", "1", "--deadline", "500"]) as command:
        try:
            pid = wait_for(lambda: (here / "hung").exists() and (here / "hung").read_text(), timeout=200)
            worker = psutil.Process(int(pid))
        finally:
            command.kill()
    wait_for(lambda: has_ended(worker), "the worker to end")
