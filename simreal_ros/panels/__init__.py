"""Panels: seeded scores of policies in the twin."""
