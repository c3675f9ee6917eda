"""Seeded starts, progress, success and perturbations."""

from simreal_ros.share import share_path

BUILT_IN = {
    path.stem: path
    for path in sorted(share_path("config", "tasks").iterdir())
    if path.suffix in (".yaml", ".py")
}
"""Each file of config/tasks is a task that goes by its bare name."""
TASK_HELP = f"{', '.join(BUILT_IN)}, a task YAML, module:Class or file.py:Class"
