import csv

import pytest

from support import SAMPLES, simreal
from support.scores import command

SAMPLE = SAMPLES / "agreement-v1.csv"


def test_the_published_figures_are_reproduced(shared_data):
    folder = shared_data / "published"
    with open(folder / "expected.csv") as stream:
        expected = [row for row in csv.DictReader(stream) if ".csv" in row["source"]]
    found = {
        name: command("agreement", folder / name, "--json")
        for name in {row["source"].split()[0] for row in expected}
    }
    checked = 0
    for row in expected:
        result = found[row["source"].split()[0]]
        result = result["evaluators"]["auto"] if "(auto" in row["source"] else result
        if figures := {**result["tasks"], "mean_over_tasks": result["mean"]}.get(row["task"]):
            checked += 1
            for name in ("mmrv", "pearson", "spearman"):
                assert figures[name] == pytest.approx(float(row[name]), abs=1e-5), row
    assert checked == len(expected) - 1  # One row averages two tasks' scores, and is in no table.


def test_a_large_gap_is_flagged_although_the_ranking_is_right(shared_data):
    task = command("agreement", shared_data / "published" / "autoeval.csv", "--json")["tasks"][
        "eggplant_to_sink"
    ]
    assert task["mmrv"] == 0
    assert [(gap["policy"], gap["beyond_chance"]) for gap in task["large_gaps"]] == [("Open-pi0", True)]


def test_evaluators_stand_side_by_side_and_a_blank_skips_only_its_own(tmp_path):
    result = command("agreement", SAMPLE, "--json")
    assert list(result["tasks"]) == ["stack"]
    assert "large" in result["skipped"]["wipe"]
    video = result["evaluators"]["video"]["tasks"]
    assert video["wipe"]["mmrv"] == pytest.approx(0.2 / 3)
    assert (video["stack"]["within_bands"], video["wipe"]["within_bands"]) == (True, False)
    assert video["stack"]["intervals"]["pearson"][0] < video["stack"]["pearson"]
    assert command("agreement", SAMPLE, "--evaluator", "Video", "--json")["tasks"] == video
    done = simreal("agreement", SAMPLE, "--plot", tmp_path / "plot.png")
    assert "large scores 0.90 real and 0.15 sim, beyond chance" in done.stdout
    assert "Skipped wipe for sim" in done.stdout
    assert (tmp_path / "plot.png").read_bytes().startswith(b"\x89PNG")


def test_a_correlation_with_a_constant_is_undefined(tmp_path):
    (table := tmp_path / "t.csv").write_text("task,policy,real,sim\nt,a,0.1,0\nt,b,0.5,0\nt,$c$,0.9,0\n")
    task = command("agreement", table, "--json", "--plot", tmp_path / "plot.svg")["tasks"]["t"]
    assert (task["mmrv"], task["pearson"], task["spearman"], task["intervals"]) == (
        pytest.approx(0.4),
        None,
        None,
        {},
    )
    assert "undefined" in command("agreement", table)


def test_the_order_of_severities_is_checked_within_and_between_perturbations(tmp_path):
    (table := tmp_path / "t.csv").write_text(
        "task,policy,factor,severity,real,sim\n"
        "t,a,none,0,0.9,0.8\nt,a,light,1,0.8,0.7\nt,a,light,2,0.7,0.6\nt,a,mass,1,0.5,0.68\nt,a,mass,2,0.2,0.75\n"
        "t,b,none,0,0.4,0.3\n"
    )
    result = command("agreement", table, "--json")
    orders = {order["among"]: order for order in result["severity_order"]}
    assert {name: order["kept"] for name, order in orders.items()} == {
        "light": True,
        "mass": False,
        "perturbations": False,
    }
    assert orders["mass"]["swapped"] == [["2", "1"]]
    assert result["tasks"]["t"]["max_gap"] == pytest.approx(0.1)


def test_a_table_as_a_spreadsheet_saves_it_reads_alike(tmp_path):
    text = SAMPLE.read_text().replace(",", ";").replace(".", ",").replace("task;policy", "Task;Policy")
    text = text.replace("stack;small", "Stack.;small")
    (table := tmp_path / "t.csv").write_text(f"Our results\n\n{text};;;\n", encoding="utf-16")
    assert command("agreement", table, "--json") == command("agreement", SAMPLE, "--json")


@pytest.mark.parametrize(
    ("rows", "flags", "message"),
    [
        ("t,a,80,0.5,9\n", [], "line 2, column 'real': '80' is out of range"),
        ("t,a,0.8,0.5,9\nt,a,0.7,0.5,9\n", [], "lines 2 and 3: duplicate"),
        ("t,a,0.8,0.5,0\n", [], "n_real"),
        ("t,,0.8,0.5,9\n", [], "should name the policy"),
        ("t,a,0.8,,9\n", [], "blank"),
        ("", [], "no rows"),
        ("".join(f"t,p{n},0.8,0.5,9\n" for n in range(101)), [], "limit of 100"),
        ("t,a,0.8,0.5,9\n", ["--evaluator", "simm"], "Did you mean 'sim'"),
        ("t,a,0.8,0.5,9\n", ["--plot", "plot.csv"], ".png"),
    ],
    ids=range(9),
)
def test_bad_tables_get_a_clear_error(tmp_path, rows, flags, message):
    (table := tmp_path / "t.csv").write_text(f"task,policy,real,sim,n_real\n{rows}")
    assert message in command("agreement", table, *flags, expect=2)
