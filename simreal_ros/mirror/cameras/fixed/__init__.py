"""Placing a camera that stands still, from the arm that moves in its pictures."""
