"""The SO-101 itself: joints, units, calibration, kinematics and the safety envelope."""
