"""The Episode type; MCAP, LeRobot and CSV in and out."""
