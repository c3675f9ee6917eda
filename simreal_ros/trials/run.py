"""Running a plan's trials on a rig: make ready, place, run and score, logging each step before the next."""

from collections.abc import Callable
from dataclasses import replace

from simreal_ros.errors import SimrealError
from simreal_ros.trials.attempt import run_attempt
from simreal_ros.trials.camera_check import CameraCheck, line_up, log_cells
from simreal_ros.trials.dialogue import Dialogue, Leave
from simreal_ros.trials.ghosts import Ghosts
from simreal_ros.trials.interlock import Interlock
from simreal_ros.trials.loader import PolicyLoader
from simreal_ros.trials.log import TrialLog
from simreal_ros.trials.operator.prompts import Operator, OperatorConsole
from simreal_ros.trials.placing import place, set_scene
from simreal_ros.trials.review import score_old_trials, score_trial
from simreal_ros.trials.schedule import Turn, most_trials_left, policies_to_load, remaining_turns

_LOADING = "the policy is loading. Keep clear: the arm then moves by itself."


class TrialRunner:
    """Runs the trials that a log still lacks. With ``scripted_reset``, the operator is asked only in need.

    ``real`` says that the arm is, or is rehearsed as, one that only a person may start after a fault.
    """

    def __init__(
        self,
        log: TrialLog,
        console: OperatorConsole,
        policies: PolicyLoader,
        *,
        operator: Operator | None,
        scripted_reset: bool,
        real: bool,
        ghosts: Ghosts | None = None,
        cameras: CameraCheck | None = None,
    ) -> None:
        self._log, self._policies, self._scripted_reset = log, policies, scripted_reset
        self._ghosts = ghosts or Ghosts(log, console.rig)
        self._cameras = cameras or CameraCheck(log.folder, (), console.rig.image)
        self._dialogue = Dialogue(console, operator)
        self._interlock = Interlock(self._dialogue, real=real, hands_on=bool(operator) and not scripted_reset)

    def run(self, on_progress: Callable[[int, int], None] = lambda done, total: None) -> str | None:
        """Run the trials, and rest the arm. Returns None if the plan is finished, or why it was left."""
        log, problem = self._log, None
        for attempt in log.attempts:
            if attempt.status == "running":
                log.update(
                    replace(attempt, status="interrupted", reason="the program ended during the trial")
                )
        try:
            score_old_trials(log, self._dialogue)
            self._run_turns(on_progress)
        except Leave as reason:
            problem = str(reason)
        self._dialogue.heading = "Ending"
        arm = self._interlock.park()
        self._dialogue.heading = "Finished" if problem is None else "Paused"
        outlook = "all the trials are done." if problem is None else "the same command goes on from here."
        self._dialogue.tell(" ".join(filter(None, [outlook, problem, arm])))
        return problem

    def _run_turns(self, on_progress: Callable[[int, int], None]) -> None:
        log = self._log
        of = "of at most" if log.plan.stop_early or log.plan.race else "of"
        while True:
            turns, done = remaining_turns(log), sum(len(log.settled(name)) for name in log.plan.policies)
            total = done + most_trials_left(log)
            on_progress(done, total)
            if not turns:
                return
            self._dialogue.heading = f"Run {done + 1} {of} {total}"
            self._policies.begin(turns[0].policy, policies_to_load(log))
            try:
                self._run_turn(turns[0])
            except SimrealError as fault:
                self._interlock.recover(fault)

    def _set_start(self, trial: int) -> str:
        """Returns who set it. A ghost is only right in a camera that is in its place."""
        if self._dialogue.attended and not self._scripted_reset:
            # As in the earlier pictures. On a bare bench, the arm is most of what a shift shows in.
            self._dialogue.tell("the arm is going to its start.")
            self._dialogue.console.rig.go_to_start(self._dialogue.console.task)
            line_up(self._cameras, self._dialogue, self._interlock)
        while True:
            placed_by = self._place(trial)
            # Hands at the bench are what moves a camera.
            if not line_up(self._cameras, self._dialogue, self._interlock):
                return placed_by

    def _place(self, trial: int) -> str:
        dialogue, interlock = self._dialogue, self._interlock
        if not dialogue.console.task.has_scene:
            return set_scene(trial, self._ghosts, dialogue, interlock)
        seed = self._log.plan.starts[trial - 1]
        return place(seed, dialogue, interlock, scripted_reset=self._scripted_reset)

    def _run_turn(self, turn: Turn) -> None:
        log, dialogue, interlock = self._log, self._dialogue, self._interlock
        interlock.make_ready()
        placed_by = self._set_start(turn.trial)
        policy = self._policies.take(turn.policy, lambda: dialogue.tell(_LOADING))
        interlock.resume()  # A stop during that wait costs no attempt.
        self._cameras.keep_first_pictures()
        cells = log_cells(self._cameras.findings)
        attempt = log.begin(turn.trial, turn.policy, placed_by, turn.lineup, **cells)
        attempt, run = run_attempt(log, attempt, policy, dialogue)
        interlock.retries = 0
        score_trial(log, attempt, run, dialogue, interlock, always_ask=not self._scripted_reset)
