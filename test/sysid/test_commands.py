import json

import numpy as np
import pytest

from simreal_ros import tables
from simreal_ros.arm.joints import ARM_JOINTS
from simreal_ros.twin.file import load_twin
from support import simreal
from support.twins import write_csv


def columns(path, kind):
    table = tables.read_table(path)
    return np.column_stack([table.numbers(f"{name}.{kind}") for name in ARM_JOINTS])


def test_fidelity_reports_exactly_what_replay_gives_without_the_positions(tmp_path, episode, other_motions):
    twin, scored = tmp_path / "twin.yaml", other_motions.episodes[0]
    fitting = simreal("sysid", write_csv(tmp_path / "fit.csv", episode, units="degrees"), "--out", twin)
    assert "Held-out error" in fitting.stdout and "±" in fitting.stdout and "Fitting" in fitting.stderr
    held = load_twin(twin).held_out
    assert load_twin(twin).name == "twin" and 3 * held.error < min(held.baselines.values())

    whole = write_csv(tmp_path / "whole.csv", scored, units="degrees")
    header, first, *rest = whole.read_text().splitlines()
    blind = tmp_path / "blind.csv"
    blind.write_text("\n".join([header, first, *(",".join(row.split(",")[:8] + [""] * 6) for row in rest)]))
    simreal("replay", blind, "--twin", twin, "--units", "degrees", "--out", tmp_path / "predicted.csv")
    error = np.abs(columns(tmp_path / "predicted.csv", "pos") - columns(whole, "pos")).mean()
    np.testing.assert_array_equal(columns(tmp_path / "predicted.csv", "cmd"), columns(whole, "cmd"))

    result = json.loads(
        simreal("fidelity", whole, "--twin", twin, "--json", "--report", tmp_path / "f.html").stdout
    )
    # LeRobot counts 4,095 ticks to 360 of its degrees.
    assert result["mae_deg"] == pytest.approx(error * 4095 / 4096, rel=1e-6)
    assert result["mae_deg"] < 0.15 < 1 < result["baselines"]["stock"]["mae_deg"]
    assert not result["emulated"] and "emulated" not in (tmp_path / "f.html").read_text()


def test_bad_input_is_refused_and_loses_nothing(tmp_path, episode):
    data = write_csv(tmp_path / "data.csv", episode)
    before = data.read_bytes()
    assert "also an input" in simreal("replay", data, "--out", data, expect=2).stderr
    assert "is a folder" in simreal("sysid", data, "--out", tmp_path, expect=2).stderr
    assert "no twin file" in simreal("fidelity", data, "--twin", tmp_path / "none.yaml", expect=2).stderr
    (tmp_path / "twin.yaml").touch()
    assert "after --twin" in simreal("fidelity", tmp_path / "twin.yaml", expect=2).stderr
    assert "--duration" in simreal("capture", "--duration", "nan", expect=2).stderr
    assert data.read_bytes() == before
