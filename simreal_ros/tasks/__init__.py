"""Seeded starts, progress, success and perturbations."""

BUILT_IN = ("reach", "push", "pick_place")
TASK_HELP = f"{', '.join(BUILT_IN)}, a task YAML, module:Class or file.py:Class"
