"""The findings of ``simreal check`` that are about a panel's very policies, twin, bench and task."""

from pathlib import Path

from simreal_ros.check import record
from simreal_ros.check.record import Belief, Subject
from simreal_ros.panels.plan import PanelPlan


def find_beliefs(folder: Path, plan: PanelPlan) -> dict[str, Belief | None]:
    """For each policy that reads a camera, its newest finding or None."""
    return {name: found and found[1] for name, found in _newest(folder, plan).items()}


def keep_beliefs(folder: Path, plan: PanelPlan) -> None:
    """Copy them into the panel's folder, so that they go wherever it does."""
    own = folder / record.FOLDER_NAME
    for path, belief in filter(None, _newest(folder, plan).values()):
        if path.parent != own:
            record.save_belief(own / path.name, belief)


def _newest(folder: Path, plan: PanelPlan) -> dict[str, tuple[Path, Belief] | None]:
    setup, directory = plan.setup, Path(plan.setup.directory)
    if not (seeing := {name: entry for name, entry in plan.policies.items() if entry.cameras}):
        return {}
    bench = directory / Path(setup.bench.given).expanduser() if setup.bench else None
    stored = list(record.stored_in(folder / record.FOLDER_NAME))
    stored += [one for one in record.stored_in(record.default_folder(bench, directory)) if one[1].identified]
    found = {}
    for name, entry in seeing.items():
        exact = Subject(
            policy=entry.wider_digest or entry.digest,
            twin=setup.twin,
            bench=setup.bench.digest if setup.bench else "",
            task=setup.task.digest,
        )
        fitting = [one for one in stored if one[1].subject in (exact, exact.model_copy(update={"task": ""}))]
        found[name] = max(fitting, key=lambda one: (one[1].subject == exact, one[1].created), default=None)
    return found
