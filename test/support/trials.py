"""A small panel of a short task, so that trials in real time stay quick."""

import csv

from simreal_ros import files
from simreal_ros.panels.run import PanelRequest, run_panel
from simreal_ros.share import share_path

POLICIES = ("scripted", "hold")


def short_panel(folder, *, time_limit=1.5, policies=POLICIES, instruction=None, **object_keys):
    document = files.read_yaml(share_path("config", "tasks", "reach.yaml"))
    document |= {"time_limit": time_limit, "object": document["object"] | object_keys}
    document["instruction"] = instruction or document["instruction"]
    files.write_yaml(folder / "task.yaml", document)
    run_panel(
        folder / "panel", PanelRequest(task=str(folder / "task.yaml"), policies=policies, seeds=2), workers=1
    )
    return folder / "panel"


def logged(folder):
    """The rows of the log as it stands, read as any other program would."""
    path = folder / "log.csv"
    return list(csv.DictReader(path.read_text().splitlines())) if path.exists() else []
