"""Short names for checkpoints: the part of their paths that differs."""

import itertools
import re
from collections.abc import Mapping


def short_labels(paths: Mapping[str, str]) -> dict[str, str]:
    """A different label for each name, given its path. A name stays whole where its path is no help."""
    parts = {name: re.split(r"[/\\]+", path) for name, path in paths.items() if "://" not in path}
    parts = {name: own for name, own in parts.items() if len(own) > 1}
    common = set.intersection(*map(set, parts.values())) if parts else set()
    labels = {name: name for name in paths}
    for name, own in parts.items():
        differing = (
            "/".join(run) for shared, run in itertools.groupby(own, common.__contains__) if not shared
        )
        labels[name] = "/…/".join(filter(None, differing)) or name
    return labels if len(set(labels.values())) == len(labels) else {name: name for name in paths}
