"""Driving the arm by hand, to record demonstrations."""
