"""Starting, resuming or enlarging a panel, as a user asks for it."""

import dataclasses
import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import mujoco

from simreal_ros import __version__, files
from simreal_ros.arm.calibration import Calibration
from simreal_ros.arm.geometry import RELEASE_GEOMETRY
from simreal_ros.arm.profile import ArmProfile
from simreal_ros.errors import InputError
from simreal_ros.panels import plan as panel_plan
from simreal_ros.panels import scores
from simreal_ros.panels.folder import Panel, changed_error, locked, opening
from simreal_ros.panels.plan import PanelPlan, PolicyEntry, Setup
from simreal_ros.panels.pool import Pool
from simreal_ros.panels.results import read_results
from simreal_ros.panels.scene import new_setup
from simreal_ros.policies.loading import ask_for_nodes, check_policy_name
from simreal_ros.policies.options import LoopOptions
from simreal_ros.rig.episode import start_pose
from simreal_ros.tasks.task import Task
from simreal_ros.twin.file import Twin, load_twin, save_twin

logger = logging.getLogger(__name__)

SOFTWARE = f"simreal_ros {__version__}, MuJoCo {mujoco.__version__}"
WORTH_A_WORKER = 10
"""Episodes that take about as long as starting a process does."""


@dataclass(frozen=True, kw_only=True)
class PanelRequest:
    """What a user asks of a panel."""

    task: str
    policies: Sequence[str]
    seeds: int = 100
    twin: str = "default"
    calibration: str | None = None
    """A file or a LeRobot id, whose profile applies too. By default the twin's calibration."""
    bench: str | None = None
    options: LoopOptions = dataclasses.field(default_factory=LoopOptions)
    ramps: Sequence[str] = ()
    """The factors to ramp."""
    variants: bool = False
    perturbed_seeds: int = 20
    """Seeds for each step of a ramp and each variant, if the panel has as many."""
    retry_failed: bool = False

    def __post_init__(self) -> None:
        for name, count in (("seeds", self.seeds), ("perturbed seeds", self.perturbed_seeds)):
            if not 1 <= count <= panel_plan.MAX_SEEDS:
                raise InputError(f"The number of {name} is from 1 to {panel_plan.MAX_SEEDS:,}, not {count}.")
        if not self.policies:
            raise InputError("A panel needs a policy. Give one with --policy.")
        for name in self.policies:
            if list(self.policies).count(name) > 1:
                raise InputError(f"The policy {name} is given twice. Give it once.")
            if name != name.strip():
                raise InputError(f"The policy {name!r} has spaces around its name. Remove them.")
            check_policy_name(name)


def run_panel(
    folder: Path, request: PanelRequest, *, workers: int | None = None, scheduler: str | None = None
) -> Panel:
    """Start, resume or enlarge the panel in ``folder``. Policies, ramps and rows that it has are kept."""
    twin = load_twin(request.twin)
    setup, task = _setup(folder, request, twin)
    with Pool(opening(setup, twin), workers=workers, scheduler=scheduler) as pool:
        _earlier(folder, setup)
        policies = _describe(pool, request.policies, workers=request.seeds // WORTH_A_WORKER)
        folder.mkdir(parents=True, exist_ok=True)
        with locked(folder):
            earlier = _earlier(folder, setup)
            plan = _plan(folder, request, task, setup, policies, earlier)
            waiting = {run.policy for run in plan.runs() if earlier and run not in earlier.results}
            others = _describe(pool, [name for name in plan.policies if name in waiting - set(policies)])
            _refuse_changed_policies(folder, policies | others, earlier)
            save_twin(folder / panel_plan.TWIN_FILE_NAME, twin)
            panel_plan.write_plan(folder, plan)
            panel = Panel(folder)
            if request.retry_failed:
                panel.results = {run: result for run, result in panel.results.items() if not result.failure}
            if panel.results:
                logger.info("Keeping the %d episodes that %s already has.", len(panel.results), folder)
            panel.fill(pool)
    return panel


def add_policies(panel: Panel, names: Sequence[str]) -> None:
    """Score more policies on all the runs that the panel has."""
    for name in names:
        check_policy_name(name)
    with Pool(opening(panel.plan.setup, panel.twin)) as pool, locked(panel.folder):
        plan = panel_plan.read_plan(panel.folder)
        grown = {**dict(plan), "policies": {**plan.policies, **_describe(pool, names)}}
        panel.plan = files.validate(PanelPlan, grown, source=panel.folder)
        panel.results = read_results(panel.folder, panel.plan)
        panel_plan.write_plan(panel.folder, panel.plan)
        panel.fill(pool)


def _setup(folder: Path, request: PanelRequest, twin: Twin) -> tuple[Setup, Task]:
    """A panel that has begun keeps its geometry, and stays without a profile if it had none."""
    begun = panel_plan.read_plan(folder).setup if panel_plan.has_plan(folder) else None
    geometry = begun.geometry if begun else None
    if geometry == RELEASE_GEOMETRY != twin.geometry:
        logger.warning(
            "%s was begun before the joints' zeros were corrected, and goes on without that. "
            "A panel in a new folder will be nearer to a real arm.",
            folder,
        )
    setup, task = new_setup(
        request.task, twin, calibration=request.calibration, bench=request.bench, geometry=geometry
    )
    profile = setup.profile
    if begun and begun.profile is None:
        if profile != ArmProfile():
            logger.warning("%s was begun without the arm's profile, and goes on without it.", folder)
        profile = None
    calibration = Calibration.from_dict(setup.calibration, source="the panel's calibration")
    start_pose(task, calibration, profile or ArmProfile())  # Refuses a pose that this arm cannot take.
    return setup.model_copy(update={"profile": profile, "options": request.options}), task


def _earlier(folder: Path, setup: Setup) -> Panel | None:
    """The panel that is in the folder already, provided that its scores can stand beside new ones."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Give a folder for the panel.")
    if not panel_plan.has_plan(folder):
        ours = (scores.FILE_NAME, "ramps.csv", "variants.csv", "report.html")
        if taken := [name for name in ours if (folder / name).exists()]:
            raise InputError(f"{folder} is not a panel, but has a {taken[0]}. Give another folder.")
        return None
    panel = Panel(folder)
    if differences := panel.plan.setup.differences(setup):
        raise changed_error(folder, differences)
    return panel


def _describe(pool: Pool, names: Sequence[str], *, workers: int = 1) -> dict[str, PolicyEntry]:
    """Load each policy once, so that one that cannot start is refused before any row is written."""
    ask_for_nodes(names)
    # Repeat a request for each further worker, so that all start up at the same time.
    asked = [*list(names[:1]) * (min(workers, pool.size) - len(names)), *names]
    answers = dict(pool.map((name, {"method": "describe", "policy": name}) for name in asked))
    for name in names:
        if "died" in answers[name]:
            raise InputError(f"Policy {name} did not start: its process died ({answers[name]['died']}).")
    for level, text in dict.fromkeys(tuple(line) for name in names for line in answers[name].pop("logged")):
        logger.log(level, "%s", text)
    return {name: PolicyEntry(**answers[name]) for name in names}


def _refuse_changed_policies(folder: Path, now: Mapping[str, PolicyEntry], earlier: Panel | None) -> None:
    changed = [
        f"{before.label(name)} ({before.digest}, now {now[name].digest})"
        for name, before in (earlier.plan.policies if earlier else {}).items()
        if name in now and not before.is_unchanged(now[name].digest)
    ]
    if changed:
        raise changed_error(folder, changed)


def _entries(before: Mapping[str, PolicyEntry], now: Mapping[str, PolicyEntry]) -> dict[str, PolicyEntry]:
    entries = {**before, **now}
    for name in now:
        if name in before and (first := before[name].digest) != now[name].digest:
            entries[name] = now[name].model_copy(update={"digest": first, "wider_digest": now[name].digest})
    return entries


def _plan(
    folder: Path,
    request: PanelRequest,
    task: Task,
    setup: Setup,
    policies: Mapping[str, PolicyEntry],
    earlier: Panel | None,
) -> PanelPlan:
    before = earlier.plan if earlier else None
    few = min(request.perturbed_seeds, request.seeds)
    ramps = dict(before.ramps if before else {})
    for factor in request.ramps:
        if factor == "instruction" and not task.definition.rewordings:
            logger.warning("The task has no 'rewordings', so the instruction ramp is left out.")
        else:
            ramps[factor] = max(few, ramps.get(factor, 0))
    variants = max(few if request.variants else 0, before.variants if before else 0)
    shared = [run.seed for run in earlier.results if run.seed in earlier.seeds] if earlier else []
    reached = max(shared, default=-1) + 1
    if before and before.software != SOFTWARE:
        logger.warning(
            "%s was begun with %s. Its episodes may not repeat with %s.", folder, before.software, SOFTWARE
        )
    document = {
        "task_name": task.name,
        "time_limit": task.time_limit,
        "setup": setup,
        "software": before.software if before else SOFTWARE,
        "policies": _entries(before.policies if before else {}, policies),
        "seeds": max(request.seeds, reached, variants, *ramps.values()),
        "race_seeds": before.race_seeds if before else {},
        "ramps": ramps,
        "variants": variants,
    }
    return files.validate(PanelPlan, document, source=folder)
