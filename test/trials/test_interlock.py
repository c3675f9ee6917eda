"""After any fault, only a person starts a real arm. The emulated servos are the witness."""

import contextlib
import random

import numpy as np
import pytest

from simreal_ros.arm.joints import GRIPPER
from simreal_ros.arm.mode import Mode
from simreal_ros.errors import SimrealError
from simreal_ros.trials.operator.prompts import Answer
from support.emulator import PROFILE
from support.local_rig import go_on

EVENTS = ("unplug", "power-loss", "overload:elbow_flex,for=0.2", "stop", "heat:56", "heat:67")


class Story:
    """Injects events some cycles apart, and fails if the servos are driven while a fault is unanswered."""

    def __init__(self, bench, events):
        self.bench, self.rig, self.events = bench, bench.rig, list(events)
        self.unanswered = None
        self.faults, self._mode, self._injecting = 0, Mode.ACTIVE, False
        self._limp_cycles, self._torque = 0, True
        bench.rig.on_cycle = self._on_cycle

    def _on_cycle(self):
        self._witness()
        if self._injecting:
            return
        self._injecting = True
        if self.events and self.events[0][0] <= 0:
            self.inject(self.events.pop(0)[1])
        elif self.events:
            self.events[0] = self.events[0][0] - 1, self.events[0][1]
        self._limp_cycles = 0 if self._torque else self._limp_cycles + 1
        if self._limp_cycles == 3:
            self.inject("heat:30")
        self._injecting = False

    def inject(self, event):
        rig, name = self.rig, event.partition(":")[0]
        if event == "stop":
            self.bench.console.stop()
        elif name in ("unplug", "power-loss"):
            rig.emulator.inject(event)
            while rig.controller.mode is not Mode.LOST:
                rig.cycle(0.002)
            rig.emulator.clear(name)
            rig.reconnect()
        else:
            rig.emulator.clear(name)
            rig.emulator.inject(event)
            self._limp_cycles = 0
        self._witness()

    def _witness(self):
        controller, emulator = self.rig.controller, self.rig.emulator
        goal, torque = np.array((emulator.goals() or [(0, [0] * 6)])[-1][1]), any(emulator.state()["torque"])
        if (fault := self.unanswered) is not None:
            assert self._torque or not torque, f"torque came on unasked, after: {fault['reason']}"
            assert fault["resting"] or np.abs(goal - fault["goal"]).max() < 20, (
                f"moved after: {fault['reason']}"
            )
        overheated = controller.mode is Mode.RESTING and "hot" in controller.reason
        if controller.mode is not self._mode and (overheated or controller.mode in (Mode.LOST, Mode.STOPPED)):
            self.unanswered = {"goal": goal, "reason": controller.reason, "resting": overheated}
            self.faults += 1
        self._mode, self._torque = controller.mode, torque

    def operator(self, choose):
        def answer(prompt):
            shown = self.unanswered
            for _ in range(10):
                self.rig.cycle()
            chosen = choose(prompt)
            # They answer for what they were shown, and for their own Stop.
            own = self.unanswered and self.unanswered["reason"].startswith("The arm was stopped")
            if chosen.action != "hold" and (self.unanswered is shown or own):
                self.unanswered = None
            return chosen

        return answer

    def end(self):
        """What opened the rig asks it to rest, whatever became of the trials."""
        self.events = []
        with contextlib.suppress(SimrealError):
            self.rig.rest()


@pytest.mark.parametrize("seed", range(16))
def test_after_any_fault_only_a_person_starts_a_real_arm(bench, seed):
    rng = random.Random(seed)
    events = [(rng.randrange(70), rng.choice(EVENTS)) for _ in range(3)]
    story = Story(bench, [(rng.randrange(30), EVENTS[seed % len(EVENTS)]), *events])

    def choose(prompt):
        if len(bench.prompts) > 12:
            return Answer(action="hold")
        return go_on(prompt) if rng.random() < 0.85 else Answer(action=prompt.actions[-1])

    with contextlib.suppress(SimrealError):
        bench.run(story.operator(choose) if seed < 12 else None)
    assert len(story.events) < 4
    story.end()


@pytest.mark.parametrize("attended", [True, False])
def test_a_warm_arm_stays_where_it_is_after_its_port_drops_out(bench, attended):
    story = Story(bench, [(5, "heat:56"), (15, "unplug")])
    if attended:
        bench.run(story.operator(lambda prompt: Answer(action="hold")))
        assert [prompt.kind for prompt in bench.prompts] == ["pause", "park"]
    else:
        with pytest.raises(SimrealError):
            bench.run()
    story.end()
    assert story.faults == 1 and all(bench.rig.emulator.state()["torque"])


def at_rest(rig):
    state = rig.emulator.state()
    return not any(state["torque"]) and np.allclose(
        state["position"][:GRIPPER], PROFILE.rest_rad[:GRIPPER], atol=0.15
    )


def test_an_operator_who_answers_gets_through_heat_and_every_fault(bench):
    story = Story(bench, [(5, "heat:67"), (0, "unplug"), (150, "overload:elbow_flex,for=0.2"), (9, "stop")])
    assert bench.run(story.operator(go_on)) is None
    assert not story.events and at_rest(bench.rig)
    assert [one.status for one in bench.log.attempts if one.status != "interrupted"] == ["scored"] * 2


@pytest.mark.parametrize("then", ["continue", "hold"])
def test_stop_works_on_the_way_to_rest_and_the_operator_says_what_follows(bench, then):
    def stop_once():
        if bench.rig.controller.mode is Mode.RESTING and "moving to rest" in bench.status:
            bench.rig.on_cycle = lambda: None
            bench.console.stop()

    bench.rig.on_cycle = stop_once
    bench.run(lambda prompt: Answer(action=then if prompt.kind == "park" else "quit"))
    assert [prompt.kind for prompt in bench.prompts] == ["place", "park"]
    assert at_rest(bench.rig) == (then == "continue")


def test_leaving_after_a_stop_rests_the_arm(bench):
    bench.run(lambda prompt: bench.console.stop() or Answer(action="quit"))
    assert len(bench.prompts) == 1 and at_rest(bench.rig)
