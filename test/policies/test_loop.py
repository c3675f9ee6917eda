import dataclasses
import json
import sys
import threading
import time
import types

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simreal_ros.errors import InputError
from simreal_ros.policies import caller
from simreal_ros.policies.failure import FailureKind
from simreal_ros.policies.loop import PolicyLoop
from simreal_ros.policies.options import LoopOptions
from simreal_ros.policies.protocol import PolicySpec
from simreal_ros.policies.timing import describe_timing, measured_latency
from support import wait_for
from support.sensors import Sensors


class Function:
    def __init__(self, act, **spec):
        self._act, self.spec, self.seen = act, PolicySpec(**spec), []

    def reset(self, seed):
        self.seen.clear()

    def act(self, observation):
        self.seen.append(observation)
        return self._act(observation)


def planned_ticks(steps):
    """Each action is the number of the tick that it is meant for."""
    return lambda seen: np.tile(round(seen.time * 30) + np.arange(steps)[:, None], 6)


def first_joint(goals):
    return [None if goal is None else goal[0] for goal in goals]


def test_sync_plays_each_chunk_out_and_fetches_images_only_for_calls(start):
    sensors = Sensors()
    loop = start(Function(planned_ticks(5), cameras={"top": (32, 24)}), instruction="pick it up")
    assert first_joint(sensors.run(loop, 12)) == list(range(12))
    assert sensors.fetched == [0, 5, 10]
    first = loop.policy.seen[0]
    assert (first.time, first.instruction, first.images["top"].shape) == (0, "pick it up", (24, 32, 3))


def test_horizon_cuts_each_chunk(start):
    loop = start(Function(planned_ticks(50)), horizon=4)
    Sensors().run(loop, 9)
    assert [round(seen.time * 30) for seen in loop.policy.seen] == [0, 4, 8]


def test_sync_holds_for_the_imposed_latency(start):
    loop = start(Function(planned_ticks(3)), latency=2 / 30)
    assert first_joint(Sensors().run(loop, 10)) == [None, None, 0, 1, 2, None, None, 5, 6, 7]
    assert loop.timing()["held_ticks"] == 4


def test_a_slow_policy_of_single_actions_acts_once_a_latency(start):
    loop = start(Function(planned_ticks(1)), latency=1 / 30)
    assert first_joint(Sensors().run(loop, 5)) == [None, 0, 1, 2, 3]


@given(steps=st.integers(4, 40), share=st.floats(0, 1))
def test_async_neither_stalls_nor_slips_while_latency_is_under_the_prefetch(steps, share):
    late = round(share * (steps // 2 - 1))
    options = LoopOptions(execution="async", latency=late / 30)
    loop = PolicyLoop(Function(planned_ticks(steps)), options, simulated_time=True)
    loop.reset(0)
    goals = first_joint(Sensors().run(loop, 5 * steps))
    loop.close()
    assert None not in goals[late:]
    # Once the first chunk, which started late, has been replaced, each action goes out on its own tick.
    assert goals[2 * steps + late :] == pytest.approx(range(2 * steps + late, 5 * steps))


@pytest.mark.parametrize(("blend", "largest_step"), [(0.0, 1.0), (0.3, 0.1)])
def test_async_fades_between_chunks_that_disagree(start, blend, largest_step):
    policy = Function(lambda seen: np.full((40, 6), len(policy.seen)))
    goals = first_joint(Sensors().run(start(policy, execution="async", blend=blend), 75))
    assert np.abs(np.diff(goals)).max() == pytest.approx(largest_step)
    assert goals[-1] == 4


@pytest.mark.parametrize("execution", ["sync", "async"])
def test_history_is_the_ticks_just_before_the_call(start, execution):
    sensors = Sensors()
    loop = start(Function(planned_ticks(10), cameras={"top": (64, 48)}, history=3), execution=execution)
    sensors.run(loop, 21)
    assert loop.policy.seen[0].earlier == ()
    for seen in loop.policy.seen[1:]:
        now = round(seen.time * 30)
        assert [each.images["top"][0, 0, 1] for each in (*seen.earlier, seen)] == [now - 2, now - 1, now]
    assert len(sensors.fetched) == 3 * len(loop.policy.seen) - 2


def explode(_):
    raise ZeroDivisionError("no luck")


@pytest.mark.parametrize("simulated_time", [True, False])
@pytest.mark.parametrize(
    ("bad", "words"),
    [
        (explode, ["crashed", "ZeroDivisionError: no luck", "test_loop.py"]),
        (lambda _: sys.exit(3), ["crashed", "SystemExit"]),
        (lambda _: [0, 0, np.nan, 0, 0, 0], ["invalid", "NaN", "elbow_flex"]),
        (lambda _: [[0] * 6, [np.inf] * 6], ["invalid", "infinity"]),
        (lambda _: np.zeros((4, 7)), ["invalid", "(4, 7)"]),
        (lambda _: np.zeros((0, 6)), ["invalid", "(0, 6)"]),
        (lambda _: None, ["invalid", "None"]),
        (lambda _: {"a": 1}, ["invalid", "dict"]),
    ],
)
def test_a_failure_holds_until_the_next_episode(start, bad, words, simulated_time):
    policy = Function(lambda seen: bad(seen) if len(policy.seen) == 2 else np.zeros(6))
    loop, sensors = start(policy, simulated_time=simulated_time, deadline=60), Sensors()
    wait_for(lambda: sensors.run(loop, 1) and loop.failure)
    assert all(word in str(loop.failure) for word in words), loop.failure
    assert sensors.run(loop, 3) == [None] * 3
    assert len(policy.seen) == 2
    loop.reset(1)
    wait_for(lambda: sensors.run(loop, 1)[0] is not None)


@pytest.mark.parametrize("simulated_time", [True, False])
def test_a_hung_policy_is_left_behind(start, simulated_time):
    never = threading.Event()
    policy = Function(lambda _: never.wait())
    loop, sensors = start(policy, simulated_time=simulated_time, deadline=0.05), Sensors()
    wait_for(lambda: sensors.run(loop, 1) == [None] and loop.failure)
    assert loop.failure.kind is FailureKind.LATE
    loop.reset(1)
    assert loop.failure is None, "the next episode must not queue behind the hung call"
    never.set()


def test_a_spinning_policy_is_stopped(start):
    threads = []

    def spin(_):
        threads.append(threading.current_thread())
        while True:
            pass

    loop = start(Function(spin), deadline=0.5)
    Sensors().run(loop, 1)
    assert loop.failure.kind is FailureKind.LATE
    wait_for(lambda: not any(thread.is_alive() for thread in threads), "the policy's thread to end")


@pytest.mark.parametrize(
    ("close", "words"), [(lambda: explode(0), "no luck"), (threading.Event().wait, "took over")]
)
def test_a_policy_that_cannot_close_is_only_reported(caplog, monkeypatch, close, words):
    monkeypatch.setattr(caller, "CLOSE_DEADLINE", 0.05 if words == "took over" else 60)
    caller.close_policy(types.SimpleNamespace(close=close))
    assert words in caplog.text


def test_a_crash_in_reset_is_recorded(start):
    policy = Function(planned_ticks(1))
    policy.reset = explode
    loop = start(policy)
    assert "no luck" in str(loop.failure)
    assert Sensors().run(loop, 1) == [None]


def test_imposed_latency_counts_against_the_deadline(start):
    loop = start(Function(planned_ticks(1)), latency=30, deadline=20)
    assert Sensors().run(loop, 700) == [None] * 700
    assert "late" in str(loop.failure) and "20.00 s" in str(loop.failure)


def test_in_real_time_a_quick_answer_goes_out_on_its_own_tick(start):
    loop = start(Function(lambda _: np.ones(6), rate=0.1), simulated_time=False, deadline=60)
    assert first_joint(Sensors().run(loop, 3)) == [1, 1, 1]


def test_in_real_time_a_quick_policy_catches_up_after_one_slow_call(start):
    answer = threading.Event()
    policy = Function(lambda seen: answer.wait() and np.full(6, round(seen.time * 2)), rate=2)
    loop, sensors = start(policy, simulated_time=False, deadline=600), Sensors()
    assert sensors.run(loop, 1) == [None]
    answer.set()
    wait_for(lambda: first_joint(sensors.run(loop, 1)) == [sensors.tick - 1], "an action on its own tick", 20)


def test_in_real_time_the_old_chunk_runs_on_while_the_policy_thinks(start):
    answer = threading.Event()
    policy = Function(
        lambda seen: (seen.time == 0 or answer.wait()) and np.full((8, 6), len(policy.seen)), rate=0.1
    )
    loop, sensors = start(policy, simulated_time=False, execution="async", blend=0, deadline=600), Sensors()
    assert first_joint(sensors.run(loop, 8)) == [1] * 8
    answer.set()
    assert first_joint(sensors.run(loop, 1)) == [2]


def test_simulated_time_does_not_depend_on_how_long_calls_take(start):
    def run(pause):
        policy = Function(lambda seen: time.sleep(pause) or seen.position + np.linspace(0, 0.1, 6)[:, None])
        return first_joint(Sensors().run(start(policy, execution="async", latency=0.07), 15))

    assert run(0.0) == run(0.04)


def test_a_stalled_camera_holds_the_arm_and_then_ends_the_episode(start):
    loop, sensors = start(Function(planned_ticks(1), cameras={"wrist": (64, 48)})), Sensors()
    sensors.blind = True
    assert sensors.run(loop, 10) == [None] * 10
    sensors.blind = False
    assert first_joint(sensors.run(loop, 1)) == [10]
    sensors.blind = True
    sensors.run(loop, 70)
    assert loop.failure.kind is FailureKind.BLIND and "wrist" in str(loop.failure)


def test_a_policy_cannot_alter_the_rigs_state(start):
    sensors = Sensors(np.zeros(6))
    start(Function(lambda seen: seen.position.__iadd__(1))).step(sensors)
    assert not sensors.position.any()


def test_timing_is_reported_against_the_period(start):
    loop = start(Function(lambda _: time.sleep(0.01) or np.zeros((2, 6)), rate=50))
    assert describe_timing(loop.timing()) == "The policy gave no answer."
    Sensors().run(loop, 6)
    timing = json.loads(json.dumps(loop.timing(), allow_nan=False))
    assert (timing["period_ms"], timing["calls"], timing["observation_age_max_ms"]) == (20, 3, 4)
    assert measured_latency(timing) >= 0.014
    assert "20.0 ms control period" in describe_timing(timing)


def test_options_travel_as_json():
    options = LoopOptions(execution="async", horizon=8, deadline=0.5, latency=0.1)
    assert LoopOptions(**json.loads(json.dumps(dataclasses.asdict(options)))) == options


@pytest.mark.parametrize(
    "bad",
    [{"execution": "fast"}, {"horizon": 0}, {"prefetch": 2}, {"deadline": 0}, {"latency": float("nan")}],
)
def test_bad_options_are_named(bad):
    with pytest.raises(InputError, match=next(iter(bad))):
        LoopOptions(**bad)
