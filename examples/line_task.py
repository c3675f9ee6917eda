"""A task with a rule of its own: push the cube over a line, anywhere along it.

simreal panel --task examples/line_task.py:OverTheLine --policy scripted --seeds 20 --out runs/line
"""

from typing import ClassVar

import numpy as np

from simreal_ros import Ending, Task

LINE_Y = -0.03


class OverTheLine(Task):
    document: ClassVar = {
        "name": "over_the_line",
        "kind": "push",
        "instruction": "Push the red cube to the right of the arm.",
        "time_limit": 8,
        "object": {"shape": "box", "size": 0.03},
        "start": {"x": [0.12, 0.24], "y": [0.05, 0.17]},
        "goal": {"position": [0.20, -0.06]},
    }

    def distance(self, gripper: np.ndarray, pose: np.ndarray) -> float:
        return max(pose[1] - LINE_Y, 0.0)

    def succeeded(self, ending: Ending) -> bool:
        return ending.distance == 0 and ending.lift < 0.01 and ending.released and ending.still
