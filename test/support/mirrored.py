"""A folder as ``simreal mirror`` writes one, with a short task and the sample bench's cameras."""

import shutil

from simreal_ros import files
from simreal_ros.share import share_path
from support import SAMPLES


def write_mirror(folder, **task_keys):
    """Returns the flags that give it to a panel."""
    folder.mkdir()
    files.write_yaml(folder / "task.yaml", files.read_yaml(share_path("config/tasks/reach.yaml")) | task_keys)
    shutil.copy(SAMPLES / "twin-v2.yaml", folder / "twin.yaml")
    shutil.copy(SAMPLES / "bench-v2.yaml", folder / "bench.yaml")
    shutil.copy(SAMPLES / "bench-v1.photograph.png", folder)
    return [f"--{key}={folder / key}.yaml" for key in ("task", "twin", "bench")]
