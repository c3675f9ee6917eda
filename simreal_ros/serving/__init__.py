"""``simreal serve``: LeRobot checkpoints behind a policy server. It runs in LeRobot's environment."""
