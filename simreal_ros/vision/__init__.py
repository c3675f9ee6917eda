"""Cameras, object tracking and compositing."""
