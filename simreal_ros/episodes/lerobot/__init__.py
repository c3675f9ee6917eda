"""Reading and writing LeRobot datasets without LeRobot."""
