"""Naming the best policy by a race, in which losers leave early. docs/statistics.md has the proof."""
