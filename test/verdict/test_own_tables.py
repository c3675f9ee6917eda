"""People's own tables. The files in ``cases`` are made up, in the shapes of real ones."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from scipy import stats as scipy_stats

from benchmarks import own_tables
from simreal_ros import stats
from simreal_ros.panels.scores import write_scores
from support.scores import command, planned_log, play, rows

CASES = Path(__file__).parent / "cases"


def verdict(*arguments):
    (task,) = command("verdict", *arguments, "--json")["tasks"].values()
    return task


def written(*lines, name="mine.csv"):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text("\n".join(lines) + "\n", encoding="utf-8")
    return name


def counts(task):
    return {name: (one["trials"], one["trial_mean"]) for name, one in task["policies"].items()}


@pytest.mark.parametrize(
    ("name", "test"),
    [
        *((name, "McNemar") for name in ("control", "success-only", "words", "named-starts")),
        *((name, "Fisher") for name in ("plain", "unpaired")),
    ],
)
def test_27_of_30_beats_12_however_it_is_written(name, test):
    task = verdict(CASES / f"{name}.csv", *(["--backend", "real"] if name == "plain" else []))
    assert task["best"] == task["recommended"] == "first"
    interval = task["policies"]["first"]["interval"]
    expected = scipy_stats.binomtest(27, 30).proportion_ci(1 - 0.05 / 3)
    assert (interval["low"], interval["high"]) == pytest.approx(expected)
    assert task["differences"][0]["established_by"] == test
    assert "fixed beforehand" in task["headline"]


def test_ten_pairs_are_enough_for_an_exact_test():
    task = verdict(CASES / "ten-pairs.csv", "--score", "success")
    assert task["best"] == "A" and task["differences"][0]["p_value"] == pytest.approx(2 / 2**8)


def test_a_gap_is_tested_exactly():
    (gap,) = command("agreement", CASES / "gap.csv", "--json")["tasks"]["fold"]["large_gaps"]
    assert gap["beyond_chance"]
    small = written("task,policy,real,sim,n_real,n_sim", "t,a,0.9,0.9,10,10", "t,b,0.25,0.6,8,10")
    assert not command("agreement", small, "--json")["tasks"]["t"]["large_gaps"][0]["beyond_chance"]


def test_a_twin_is_not_validated_by_policies_that_all_fail():
    task = verdict(CASES / "validated-all-fail.csv")
    assert [one["status"] for one in task["validations"]] == ["failed"]
    assert task["policies"]["d"]["validation"] == "unvalidated"
    assert "No policy succeeded" in task["cautions"][0]


def test_drift_is_flagged_and_crowns_no_policy_with_the_lower_mean():
    task = verdict(shutil.copytree(CASES / "drifting-trials", "study"))
    assert (task["best"], task["recommended"], task["shortfall"]) == (None, "b", 1)
    assert {one["after"] for one in task["drift"]} == {22} and "drifted" in task["cautions"][0]


def test_a_policy_whose_trials_were_all_discarded_is_said_to_have_no_scores():
    task = verdict(shutil.copytree(CASES / "all-discarded", "study"))
    assert task["best"] is None and "a has no scores" in task["headline"]
    assert not any("Nothing more" in step["advice"] for step in task["next"])
    assert [one["status"] for one in task["irregular"]] == ["discarded"] * 30


def test_lerobots_results_are_simulated_scores_named_after_their_folders():
    task = verdict(CASES / "eval_info.json")
    assert task["hardware_type"] is None
    assert (task["policies"]["cases"]["sim_runs"], task["policies"]["cases"]["sim_mean"]) == (3, 2 / 3)
    for name, wins in (("act", 8), ("pi0", 3)):
        episodes = [{"episode_ix": n, "success": n < wins, "seed": 1000 + n} for n in range(10)]
        written(json.dumps({"per_episode": episodes}), name=f"{name}/eval/eval_info.json")
    real = written("policy,successes,trials", "act,5,10", "pi0,4,10")
    task = verdict("act/eval", "pi0/eval/eval_info.json", real, "--backend", "real")
    assert {name: (one["sim_mean"], one["trial_mean"]) for name, one in task["policies"].items()} == {
        "act": (0.8, 0.5),
        "pi0": (0.3, 0.4),
    }
    assert task["policies"]["act"]["interval"]["method"] == "exact"
    assert "no successes" in command("verdict", written('{"loss": 1}', name="other.json"), expect=2)


def test_other_headings_codes_and_starts_named_by_two_columns():
    lines = [
        f"{dot},{angle},{model},{'S' if model == 'ACT' or dot == 1 else 'G'},0"
        for dot in range(1, 7)
        for angle in ("45", "aligned")
        for model in ("ACT", "SmolVLA")
    ]
    path = written("Results of Tuesday, by bench, and camera", "Dot,Angle,Net,Final code,success", *lines)
    flags = ["--backend", "real", "--column", "policy=net", "--column", "success=Final code"]
    assert "--success WORD" in command("verdict", path, *flags, expect=2)
    flags += ["--success", "s"]
    assert "seed=position+repeat" in command("verdict", path, *flags, "--column", "seed=dot", expect=2)
    task = verdict(path, *flags, "--column", "seed=dot+angle")
    assert counts(task) == {"ACT": (12, 1), "SmolVLA": (12, 2 / 12)}
    assert (task["best"], task["differences"][0]["pairs"]) == ("ACT", 12)


def test_options_leave_a_table_in_our_own_format_alone(tmp_path):
    write_scores(tmp_path / "sim.csv", rows({"a": 0.5}, range(60)))
    real = written("net,start,stage", *(f"a,{seed},{seed % 5}" for seed in range(5)))
    flags = ["--backend", "real", "--column", "policy=net"]
    assert "progress=stage/100" in command("verdict", real, *flags, "--column", "progress=stage", expect=2)
    policy = verdict("sim.csv", real, *flags, "--column", "progress=stage/4")["policies"]["a"]
    assert (policy["trial_means"], policy["interval"]["method"]) == ({"progress": 0.5}, "blocked")


def test_one_file_for_each_policy_with_blank_cells_as_unscored():
    files = [written("trial,result", "1,pass", "2,", "3,FAIL", "4,✅", name="act.csv")]
    files.append(written("trial;result", "1;no", name="pi0.csv"))
    assert "--column policy=" in command("verdict", *files, "--backend", "real", expect=2)
    task = verdict(*files, "--backend", "real", "--column", "policy=")
    assert counts(task) == {"act": (4, 2 / 3), "pi0": (1, 0)}
    assert task["policies"]["act"]["interval"]["low"] == pytest.approx(
        scipy_stats.binomtest(2, 4).proportion_ci(1 - 0.05 / 3).low
    )


@pytest.mark.parametrize(
    ("lines", "flags", "message"),
    [
        (["trial,level,result,seconds", "1,near,Success,20"], [], "line 1, which has: trial, level"),
        (["policy,seconds", "a,20"], [], "--column success=HEADING"),
        (["policy,success", "a,1"], ["--column", "policy=net"], "lacks the column net"),
        (["policy,success", "a,1"], ["--score", "progress"], "about progress, which mine.csv lacks"),
        (["policy,success", "a,partly"], [], "line 2, column 'success'"),
        (["policy,successes,trials", "a,31,30"], [], "from 0 to the row's trials"),
        (["policy,successes,trials", "a,1,3", "a,2,3"], [], "duplicate rows"),
        (["policy,successes,trials", "a,1,1e12"], [], "limit"),
    ],
)
def test_a_table_that_cannot_be_read_says_what_to_add(lines, flags, message):
    assert message in command("verdict", written(*lines), "--backend", "real", *flags, expect=2)


def test_a_total_or_a_remark_is_no_policy():
    counted = written("policy,trials,successes", "a,50,45", "b,50,40", "Overall,100,85")
    assert counts(verdict(counted, "--backend", "real")) == {"a": (50, 0.9), "b": (50, 0.8)}
    remarked = written("policy,success", "a,1", "a,", "Recorded on Tuesday")
    assert counts(verdict(remarked, "--backend", "real")) == {"a": (2, 1)}


def test_verdicts_on_equal_policies_are_seldom_wrong():
    assert own_tables.measure((0.5, 0.5), True, 0.0, 100)[0] <= 0.05


def test_a_table_is_never_taken_for_real_trials_unasked():
    assert "--backend real" in command("verdict", CASES / "plain.csv", expect=2)


def test_unpaired_progress_is_compared_whatever_the_order_of_rows():
    rng = np.random.default_rng(0)
    lines = [f"a,{value:.2f}" for value in rng.uniform(0.5, 1, 25)]
    lines += [f"b,{value:.2f}" for value in rng.uniform(0.1, 0.7, 60)]
    task = verdict(written("policy,progress", *lines), "--backend", "real")
    assert (task["best"], task["differences"][0]["established_by"]) == ("a", "betting")
    assert task == verdict(written("policy,progress", *sorted(lines, reverse=True)), "--backend", "real")


def test_planned_trials_never_get_exact_methods(tmp_path):
    means = {"good": 0.8, "bad": 0.2}
    play(planned_log(tmp_path / "t", means, 40, score="success", stop_early=True), means)
    task = verdict("t")
    assert "exact" not in {one["interval"]["method"] for one in task["policies"].values()}
    assert task["differences"][0]["p_value"] is None


def test_a_win_by_the_sequential_test_is_kept_where_the_exact_one_falls_short():
    def is_kept(wins, losses):
        ones = [1] * wins + [0] * losses
        others = [1 - one for one in ones]
        exact = scipy_stats.binomtest(wins, wins + losses).pvalue <= 0.05 / 3
        return not exact and stats.compare(first=ones, second=others, alpha=0.05 / 3).better == "first"

    wins, losses = next((w, k) for k in range(10, 80) for w in range(k + 5, k + 30) if is_kept(w, k))
    pairs = [(1, 0)] * wins + [(0, 1)] * losses
    lines = [
        f"{name},{seed},{one}"
        for seed, pair in enumerate(pairs)
        for name, one in zip("ab", pair, strict=True)
    ]
    assert verdict(written("policy,seed,success", *lines), "--backend", "real")["best"] == "a"
