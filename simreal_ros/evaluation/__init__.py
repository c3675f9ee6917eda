"""Panels, trials and verdicts."""
