"""A rig reduced to what the policy loop reads, for tests of the loop and of policies."""

import numpy as np

from simreal_ros.arm.joints import HOME


class Sensors:
    """An arm that is always at its last goal. Its frames are red, with the tick's number in green."""

    age = 0.004

    def __init__(self, position=HOME, size=(64, 48), start_time=100.0):
        self.position, self.size = np.array(position), size
        self.time = self._start_time = start_time
        self.tick, self.fetched, self.blind, self.pose = 0, [], False, None

    def object_pose(self):
        return self.pose

    def image(self, camera):
        self.fetched.append(self.tick)
        return None if self.blind else np.full((*self.size[::-1], 3), (200, self.tick % 256, 0), np.uint8)

    def run(self, loop, ticks):
        """The goal of each tick."""
        goals = []
        for _ in range(ticks):
            self.time = self._start_time + self.tick / loop.spec.rate
            goals.append(loop.step(self))
            if goals[-1] is not None:
                self.position = goals[-1]
            self.tick += 1
        return goals
