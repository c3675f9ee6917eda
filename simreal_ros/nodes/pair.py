"""Runs a pair: the twin under ``sim`` and the arm under ``real``, episode by episode."""

import json
import logging
import math
from pathlib import Path
from typing import Any

from std_srvs.srv import Trigger

from simreal_ros.arm.geometry import driving
from simreal_ros.arm.mode import Mode
from simreal_ros.episodes.source import load_source
from simreal_ros.errors import SimrealError
from simreal_ros.graph.plan import join_namespace
from simreal_ros.nodes.base import ScriptNode
from simreal_ros.nodes.calls import RecorderClient, ServiceCaller
from simreal_ros.nodes.policy import rest_or_explain
from simreal_ros.nodes.rig import RosRig
from simreal_ros.panels import scores
from simreal_ros.panels.recorded import add_rows, stored_scores
from simreal_ros.report.recorded import pair_line
from simreal_ros.rig.scores import recorded_part
from simreal_ros.tasks.loading import load_task

logger = logging.getLogger(__name__)


class PairNode(ScriptNode):
    def __init__(self) -> None:
        super().__init__("pair")
        self._mode = self.option("mode")
        self._task = load_task(name) if (name := self.option("task")) else None
        self._root = ServiceCaller(self, self.get_namespace())
        self._recorder = RecorderClient(self._root)
        self._driven = ("real",) if self._mode == "shadow" else ("sim", "real")

    def script(self) -> None:
        self._sim, self._real = (
            RosRig(ServiceCaller(self, join_namespace(self.get_namespace(), side)))
            for side in ("sim", "real")
        )
        if found := self._real.settings.differences(self._sim.settings):
            logger.warning("The arm is not set up as the twin's was: %s.", "; ".join(found))
        done, episodes = 0, self.option("episodes")
        while done < episodes:
            logger.info("Episode %d of %d.", done + 1, episodes)
            done += self._episode(self.option("seed") + done)
        rest_or_explain(self._real)

    def _episode(self, seed: int) -> bool:
        """Run one episode, and return whether it reached its end."""
        for side in self._driven:
            self._root.set_parameters(f"{side}/policy", seed=seed)
            # A policy answers only once it has loaded and found that it fits its rig: before anything moves.
            described = json.loads(self._root.answer(self._request(side, "describe"), "policy/describe"))
        if self._real.status.mode is not Mode.ACTIVE:
            logger.info("Waiting for real/follower/enable.")
        self._real.await_enable()
        self._line_up(seed)
        self._recorder.start({**described, "mode": self._mode})
        runs = {side: self._request(side, "run") for side in self._driven}
        shadow = {}
        if self._task and self._mode == "shadow":
            with driving(self._sim.status.geometry):
                watched = self._sim.watch(self._task, seed, until=runs["real"].done)
            shadow["sim"] = recorded_part(self._sim.score_of(watched, self._task))
        results = {
            side: json.loads(self._root.answer(run, "policy/run", math.inf)) for side, run in runs.items()
        }
        bag = self._recorder.stop({**results["real"], **results, **shadow})
        if results["real"]["failure"] or not results["real"]["arm_fault"]:
            self._report(bag)
        for side, result in results.items():
            if result["failure"]:
                raise SimrealError(
                    f"The policy failed on the {side} side, and the arm holds: {result['failure']}."
                )
        if fault := results["real"]["arm_fault"]:
            logger.warning("The episode was cut short, and runs again on enable. %s", fault)
        return not fault

    def _report(self, bag: Path) -> None:
        """Log the two sides' scores and their gap, and add the scores to the recording's table."""
        try:
            sides = stored_scores(load_source(bag))
            logger.info("%s", pair_line(sides))
            if self._task:
                add_rows(bag.parent / scores.FILE_NAME, sides)
        except (SimrealError, OSError) as error:  # The bag has them, and the arm is still to be rested.
            logger.warning("The table of scores lacks %s. %s", bag.name, error)

    def _request(self, side: str, service: str) -> Any:
        return self._root.send(Trigger, f"{side}/policy/{service}")

    def _line_up(self, seed: int) -> None:
        self._real.go_to_start(self._task)
        if self._task and self._task.has_scene:
            self._real.place_object(seed)
        self._sim.reset_twin(seed, self._real.position())
        # The arm hangs a little below its goal. With that position as its goal, the twin would hang lower.
        self._sim.command(self._real.applied_goal())
