"""LeRobot checkpoints as policies: what their folders say, and the servers that run them."""
