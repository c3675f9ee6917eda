"""The twin as a Gymnasium environment. Importing this package registers it."""

import gymnasium

ENTRY_POINT = "simreal_ros.env.task_env:TaskEnv"

gymnasium.register("simreal_ros/Task-v0", entry_point=ENTRY_POINT)
