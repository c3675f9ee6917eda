"""Runs a policy on whatever arm is in its namespace."""

import dataclasses
import json
import logging
import queue
from typing import Any

from rclpy.callback_groups import MutuallyExclusiveCallbackGroup
from rclpy.task import Future
from std_srvs.srv import Trigger

from simreal_ros.arm.geometry import driving
from simreal_ros.errors import SimrealError
from simreal_ros.graph.options import LOOP_OPTIONS, loop_options
from simreal_ros.nodes.base import ScriptNode
from simreal_ros.nodes.calls import ServiceCaller
from simreal_ros.nodes.rig import RosRig
from simreal_ros.policies.caller import close_policy
from simreal_ros.policies.external import Namespaces
from simreal_ros.policies.loading import ask_for_nodes, check_policy_name, load_policy
from simreal_ros.policies.protocol import spec_of
from simreal_ros.policies.timing import describe_timing
from simreal_ros.rig.episode import EpisodeOutcome
from simreal_ros.rig.scores import describe_score, recorded_part

logger = logging.getLogger(__name__)


class PolicyNode(ScriptNode):
    """Runs its episodes and rests the arm or, with ``on_request``, runs one for each call of ``~/run``."""

    def __init__(self) -> None:
        super().__init__("policy")
        self._name = self.option("policy") or "hold"
        check_policy_name(self._name)
        self._options = loop_options({name: self.option(name) for name in LOOP_OPTIONS})
        self._task = None
        if name := self.option("task"):
            from simreal_ros.tasks.loading import load_task  # which loads numba

            self._task = load_task(name)
        self._instruction = self.option("instruction") or (self._task.instruction if self._task else "")
        self._duration = self.option("duration") or None
        self._seed = self.option("seed")
        self._requests: queue.SimpleQueue[Future] = queue.SimpleQueue()

    def script(self) -> None:
        self._rig = RosRig(ServiceCaller(self, self.get_namespace()), options=self._options)
        self._rig.start_pose(self._task)  # A pose that this arm cannot take is refused before anything moves.
        with driving(self._rig.status.geometry):
            self._drive()

    def _drive(self) -> None:
        graph = Namespaces(self.option("node_namespace") or self.get_namespace(), self.get_namespace())
        ask_for_nodes([self._name], namespaces=graph)
        self._policy = load_policy(
            self._name, task=self._task, calibration=self._rig.calibration, namespaces=graph
        )
        try:
            self._rig.check(spec_of(self._policy))
            if self.option("on_request"):
                self._serve()
            else:
                self._run_episodes()
        finally:
            close_policy(self._policy)

    def _run_episodes(self) -> None:
        rig, episodes, record = self._rig, self.option("episodes"), self.option("record")
        done = 0
        while done < episodes:
            seed = self._seed + done
            rig.await_enable()
            self._prepare(seed, first=done == 0)
            if record:
                rig.start_recording(self._describe(seed))
            outcome = self._run(seed)
            if record:
                rig.stop_recording(self._ending(outcome))
            if failure := outcome.policy_failure:
                raise SimrealError(f"The policy failed, and the arm holds: {failure}.")
            if outcome.arm_fault:
                logger.warning("The episode was cut short, and runs again on enable. %s", outcome.arm_fault)
            else:
                done += 1
        rest_or_explain(rig)

    def _prepare(self, seed: int, *, first: bool) -> None:
        """Go to the start. A first episode without a task starts where the arm is, as demonstrations may."""
        if self._rig.status.lockstep:
            self._rig.reset_lockstep(seed, spec_of(self._policy), self._task)
        elif self._task or not first:
            self._rig.go_to_start(self._task)
            if self._task and self._task.has_scene:
                self._rig.place_object(seed)

    def _run(self, seed: int) -> EpisodeOutcome:
        logger.info("Running %s with seed %d.", self._name, seed)
        outcome = self._rig.run_policy(
            self._policy, seed=seed, task=self._task, duration=self._duration, instruction=self._instruction
        )
        logger.info("%s", describe_timing(outcome.timing))
        if self._task:
            logger.info("%s", describe_score(self._rig.score_of(outcome, self._task)))
        return outcome

    def _ending(self, outcome: EpisodeOutcome) -> dict[str, Any]:
        score = recorded_part(self._rig.score_of(outcome, self._task)) if self._task else {}
        return outcome.metadata() | score

    def _describe(self, seed: int) -> dict[str, Any]:
        return {
            "policy": self._name,
            "task": self._task.name if self._task else None,
            "instruction": self._instruction,
            "seed": seed,
            "rate": spec_of(self._policy).rate,
            "loop": dataclasses.asdict(self._options),
        }

    def _serve(self) -> None:
        self.create_service(Trigger, "~/describe", self._on_describe)
        # In a group of its own, since the run needs the subscriptions while this waits for it.
        self.create_service(Trigger, "~/run", self._on_run, callback_group=MutuallyExclusiveCallbackGroup())
        while True:
            request = self._requests.get()
            request.set_result(self._run(self.option("seed")))
            self.executor.wake()

    def _on_describe(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        response.success, response.message = True, json.dumps(self._describe(self.option("seed")))
        return response

    async def _on_run(self, _: Trigger.Request, response: Trigger.Response) -> Trigger.Response:
        self._requests.put(finished := Future())
        response.success, response.message = True, json.dumps(self._ending(await finished))
        return response


def rest_or_explain(rig: RosRig) -> None:
    """Rest the arm, or warn that it goes on holding. That is no failure of the run."""
    try:
        rig.rest()
    except SimrealError as error:
        logger.warning("%s", error)
