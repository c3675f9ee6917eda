"""The viewer beside a real graph."""

import os
import re
import urllib.request

import numpy as np
import psutil
import pytest

from simreal_ros.graph.options import GraphOptions
from simreal_ros.graph.plan import plan_graph
from support import wait_for
from support.graph import Probe, background
from support.viewer import Saved


def test_a_viewer_runs_only_if_asked_and_is_never_essential(tmp_path):
    def viewers(paired=False, **options):
        found = plan_graph(GraphOptions(**options), tmp_path, paired=paired)
        return [process for process in found if process.name == "viewer"]

    assert not viewers()
    (saving,) = viewers(view_file="run.rrd")
    (pair,) = viewers(True, view=True, hardware_type="emulated", policy="sweep", record="bags")
    assert not (saving.essential or pair.essential or saving.parameters["show"]) and pair.parameters["paired"]


@pytest.mark.filterwarnings("ignore:RRD file has no footer")
def test_it_shows_the_arm_on_loopback_and_a_blind_one_has_no_history(tmp_path):
    quiet = {
        name: value for name, value in os.environ.items() if not name.endswith("DISPLAY") and name != "CI"
    }
    full, blind = tmp_path / "full.rrd", tmp_path / "blind.rrd"
    flags = ["--namespace", "viewed", "--camera-size", "64x48", "--view", "--view-file", full]
    settings = ["-r", "__ns:=/viewed", "-r", "__node:=blind", "-p", "blind:=true", "-p", "show:=false"]
    with (
        background(tmp_path, "up", *flags, env=quiet) as graph,
        background(tmp_path, "node", "viewer", "--ros-args", *settings, "-p", f"file:={blind}") as second,
        Probe("/viewed") as probe,
    ):
        probe.connect()
        graph.wait_for_log("The viewer is at")
        with urllib.request.urlopen(re.search(r"viewer is at (\S+)", graph.log)[1]) as page:
            allowed = re.findall(r"//([^:;]+)|(\*)", page.headers["Content-Security-Policy"])
            assert allowed == [("127.0.0.1", "")]
        processes = [psutil.Process(pid) for pid in graph.processes]
        listening = [
            one.laddr.ip for each in processes for one in each.net_connections() if one.status == "LISTEN"
        ]
        assert listening == ["127.0.0.1"] * 3
        assert all(each.environ()["CI"] for each in processes if "--serve-web" in each.cmdline())

        wait_for(
            lambda: probe.node.count_subscribers("/viewed/follower/applied_commands") == 3, "both viewers"
        )

        def has_shown_it(path):
            """Files are written as they go, so a viewer's progress can be read from its own."""
            probe.command([0.5], names=["gripper"])
            probe.cycles(10)
            saved = Saved(next(tmp_path.glob(f".{path.name}.*")))
            opened = "| gripper | 29° | 2" in saved.text or any(saved.angles("gripper", "measured")[1] > 0.45)
            return opened and {"/cameras/top", "/cameras/wrist"} <= saved.paths

        for path in (full, blind):
            wait_for(lambda path=path: has_shown_it(path), path.name)
        stuck = psutil.Process(graph.pid("node viewer"))
        stuck.suspend()
        probe.cycles(100)  # twice what its queue holds
        stuck.resume()
        for running in (second, graph):
            running.press_ctrl_c()
            running.finish()
    shown, hidden = Saved(full), Saved(blind)
    assert shown.angles("gripper", "commanded")[1].max() == pytest.approx(0.5, abs=0.01)
    assert np.median(np.diff(shown.angles("gripper", "measured")[0])) < 0.05
    assert "TimeSeries" in shown.text and "TimeSeries" not in hidden.text
    assert not any(path.startswith("/angles") for path in hidden.paths)
