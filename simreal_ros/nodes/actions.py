"""The ``FollowJointTrajectory`` and gripper actions. Importing this needs ``control_msgs``."""

import abc
from collections.abc import Callable
from typing import Any

from control_msgs.action import FollowJointTrajectory, ParallelGripperCommand
from rclpy.action import ActionServer, CancelResponse, GoalResponse
from rclpy.action.server import ServerGoalHandle
from rclpy.callback_groups import ReentrantCallbackGroup
from rclpy.task import Future
from sensor_msgs.msg import JointState
from trajectory_msgs.msg import JointTrajectoryPoint

from simreal_ros.arm.envelope import Refusal
from simreal_ros.arm.following import Execution, TrajectoryFollower
from simreal_ros.arm.goals import Ending, GripperGoal, JointTolerance, Outcome, TrajectoryGoal
from simreal_ros.arm.joints import GRIPPER, JOINTS
from simreal_ros.nodes import topics
from simreal_ros.nodes.base import GraphNode
from simreal_ros.nodes.conversions import to_time
from simreal_ros.nodes.trajectories import age, read_trajectory, seconds

FEEDBACK_S = 0.05
RESULT_S = 10
"""How long a result is kept. Each status lists all goals kept, and teleoperation sends 20 a second."""


class _Server(abc.ABC):
    """``now`` gives the arm's time as a stamp, and ``refused`` is told why a goal was rejected."""

    def __init__(
        self,
        node: GraphNode,
        kind: type,
        name: str,
        follower: TrajectoryFollower,
        now: Callable[[], int],
        refused: Callable[[Refusal], None],
    ) -> None:
        self._follower, self._now, self._refused = follower, now, refused
        self._goals: dict[bytes, tuple[ServerGoalHandle, Execution, Future]] = {}
        self._server = ActionServer(
            node,
            kind,
            name,
            self._execute,
            goal_callback=self._on_goal,
            handle_accepted_callback=self._on_accepted,
            cancel_callback=self._on_cancel,
            callback_group=ReentrantCallbackGroup(),
            result_timeout=RESULT_S,
        )
        # It runs only while there are goals: each callback costs the control cycle a new wait set.
        self._timer = node.create_timer(FEEDBACK_S, self._send_feedback)
        self._timer.cancel()

    @abc.abstractmethod
    def _start(self, request: Any, on_end: Callable[[Outcome], None]) -> Execution: ...

    @abc.abstractmethod
    def _feedback(self, execution: Execution) -> Any: ...

    @abc.abstractmethod
    def _result(self, outcome: Outcome) -> Any: ...

    def _on_goal(self, request: Any) -> GoalResponse:
        # Started here, in the order of arrival. rclpy calls _on_accepted next, and _execute when it likes.
        ended = Future()
        try:
            self._started = self._start(request, ended.set_result), ended
        except Refusal as refusal:
            self._refused(refusal)
            return GoalResponse.REJECT
        return GoalResponse.ACCEPT

    def _on_accepted(self, handle: ServerGoalHandle) -> None:
        self._goals[bytes(handle.goal_id.uuid)] = handle, *self._started
        if self._timer.is_canceled():
            self._timer.reset()
        handle.execute()

    def _on_cancel(self, handle: ServerGoalHandle) -> CancelResponse:
        if found := self._goals.get(bytes(handle.goal_id.uuid)):
            self._follower.cancel(found[1])
        return CancelResponse.ACCEPT

    async def _execute(self, handle: ServerGoalHandle) -> Any:
        *_, ended = self._goals[key := bytes(handle.goal_id.uuid)]
        outcome = await ended
        del self._goals[key]
        if outcome.succeeded:
            handle.succeed()
        elif handle.is_cancel_requested:
            handle.canceled()
        else:
            handle.abort()
        return self._result(outcome)

    def _send_feedback(self) -> None:
        if not self._goals:
            self._timer.cancel()
        for handle, execution, _ in self._goals.values():
            if execution.progress is not None:
                handle.publish_feedback(self._feedback(execution))


class _TrajectoryServer(_Server):
    def _start(self, request: FollowJointTrajectory.Goal, on_end: Callable[[Outcome], None]) -> Execution:
        if request.multi_dof_trajectory.points:
            raise Refusal("It has a multi-DOF trajectory, and the arm has no such joint.")
        path, end = (
            [JointTolerance(each.name, each.position, each.velocity) for each in tolerances]
            for tolerances in (request.path_tolerance, request.goal_tolerance)
        )
        goal = TrajectoryGoal(
            read_trajectory(request.trajectory),
            path=path,
            goal=end,
            goal_time=seconds(request.goal_time_tolerance),
        )
        return self._follower.start(goal, age=age(request.trajectory, self._now()), on_end=on_end)

    def _feedback(self, execution: Execution) -> FollowJointTrajectory.Feedback:
        progress = execution.progress
        assert progress is not None
        feedback = FollowJointTrajectory.Feedback(joint_names=list(execution.goal.trajectory.names))
        feedback.header.stamp = to_time(self._now())
        for field, positions, velocities in (
            ("desired", progress.desired, progress.desired_velocity),
            ("actual", progress.position, progress.velocity),
            ("error", progress.desired - progress.position, progress.desired_velocity - progress.velocity),
        ):
            point = JointTrajectoryPoint(positions=positions.tolist(), velocities=velocities.tolist())
            elapsed = point.time_from_start
            elapsed.sec, elapsed.nanosec = divmod(round(progress.time * 1e9), 10**9)
            setattr(feedback, field, point)
        return feedback

    def _result(self, outcome: Outcome) -> FollowJointTrajectory.Result:
        result = FollowJointTrajectory.Result
        code = {
            Ending.REACHED: result.SUCCESSFUL,
            Ending.CANCELLED: result.SUCCESSFUL,
            Ending.OFF_PATH: result.PATH_TOLERANCE_VIOLATED,
            Ending.OFF_GOAL: result.GOAL_TOLERANCE_VIOLATED,
        }.get(outcome.ending, result.INVALID_GOAL)
        return result(error_code=code, error_string=outcome.reason)


class _GripperServer(_Server):
    def _start(self, request: ParallelGripperCommand.Goal, on_end: Callable[[Outcome], None]) -> Execution:
        command = request.command
        if len(command.position) != 1 or list(command.name) not in ([], [JOINTS[GRIPPER]]):
            raise Refusal("A gripper's goal has one position, for the joint gripper.")
        speed = command.velocity[0] if command.velocity else 0.0
        start = float(self._follower.controller.applied[GRIPPER])
        return self._follower.start(GripperGoal(command.position[0], start=start, speed=speed), on_end=on_end)

    def _state(self) -> JointState:
        message = JointState(name=[JOINTS[GRIPPER]])
        message.header.stamp = to_time(self._now())
        if (state := self._follower.controller.state) is not None:
            message.position = [float(state.position[GRIPPER])]
            message.velocity = [float(state.velocity[GRIPPER])]
        return message

    def _feedback(self, execution: Execution) -> ParallelGripperCommand.Feedback:
        return ParallelGripperCommand.Feedback(state=self._state())

    def _result(self, outcome: Outcome) -> ParallelGripperCommand.Result:
        return ParallelGripperCommand.Result(
            state=self._state(),
            stalled=outcome.ending is Ending.STALLED,
            reached_goal=outcome.ending is Ending.REACHED,
        )


def serve_actions(
    node: GraphNode, follower: TrajectoryFollower, now: Callable[[], int], refused: Callable[[Refusal], None]
) -> None:
    """They last as long as the node."""
    for name in topics.TRAJECTORY_ACTIONS:
        _TrajectoryServer(node, FollowJointTrajectory, name, follower, now, refused)
    _GripperServer(node, ParallelGripperCommand, topics.GRIPPER_ACTION, follower, now, refused)
