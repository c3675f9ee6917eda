"""The baseline: a policy that does nothing."""

from simreal_ros.arm.joints import JointVector
from simreal_ros.policies.protocol import Observation, PolicySpec


class Hold:
    """Stays at the first position that it sees."""

    spec = PolicySpec(family="hold")
    revision = 1
    never_blocks = True
    _goal: JointVector | None = None

    def reset(self, seed: int) -> None:
        self._goal = None

    def act(self, observation: Observation) -> JointVector:
        if self._goal is None:
            self._goal = observation.position
        return self._goal
