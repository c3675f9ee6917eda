"""One sitting of trials: the plan, the rig, the policies and the operator, opened and closed in order."""

import contextlib
import logging
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from tqdm import tqdm

from simreal_ros.arm.cameras import fixed_cameras
from simreal_ros.arm.geometry import driven_geometry
from simreal_ros.arm.profile import ArmProfile
from simreal_ros.errors import InputError
from simreal_ros.graph.options import GraphOptions, RigOptions
from simreal_ros.graph.plan import join_namespace
from simreal_ros.panels.folder import Panel
from simreal_ros.panels.plan import TWIN_FILE_NAME
from simreal_ros.policies.external import Namespaces
from simreal_ros.policies.loading import arm_namespace, as_checkpoint, ask_for_nodes, expand_runs
from simreal_ros.policies.protocol import PolicySpec
from simreal_ros.rig.protocol import Rig
from simreal_ros.trials import folder as trial_folder
from simreal_ros.trials import plan as trial_plan
from simreal_ros.trials.camera_check import DATASET_FRAMES, CameraCheck
from simreal_ros.trials.ghosts import Ghosts
from simreal_ros.trials.loader import KEEP_LOADED, PolicyLoader
from simreal_ros.trials.log import TrialLog
from simreal_ros.trials.operator.blinding import OUTPUT_FILE_NAME, divert_output, reserve_stdout
from simreal_ros.trials.operator.prompts import Operator, OperatorConsole
from simreal_ros.trials.operator.terminal import terminal_operator
from simreal_ros.trials.policy_process import PolicyProcess, PolicySetting
from simreal_ros.trials.run import TrialRunner
from simreal_ros.trials.schedule import policies_to_load, remaining_turns
from simreal_ros.trials.study import Study
from simreal_ros.twin.file import settings_warning
from simreal_ros.vision.bench_file import BenchFile, read_bench_file
from simreal_ros.vision.calibration import CameraCalibration, rendered_camera

if TYPE_CHECKING:
    from simreal_ros.trials.dataset import Dataset

logger = logging.getLogger(__name__)

RigOpener = Callable[..., contextlib.AbstractContextManager[Rig]]
"""``nodes.startup.open_rig``, which is handed in because it needs ROS."""


@dataclass(frozen=True, kw_only=True)
class SessionOptions:
    """What may differ from one sitting of a plan to the next."""

    rig: RigOptions
    terminal: bool = False
    unattended: bool = False
    page_port: int = 0
    scripted_reset: bool = False
    keep_loaded: int = KEEP_LOADED

    def __post_init__(self) -> None:
        if self.keep_loaded < 1:
            raise InputError(f"--keep-loaded is a number of checkpoints from 1, not {self.keep_loaded}.")
        if self.unattended and not self.scripted_reset and self.rig.graph.hardware_type == "real":
            raise InputError(
                "An unattended real arm has no hand to place the object. Leave out --reset hand."
            )


def run_trials(
    source: Panel | Study,
    folder: Path,
    request: trial_folder.TrialRequest,
    options: SessionOptions,
    open_rig: RigOpener,
) -> tuple[TrialLog, str | None]:
    """Plan or resume the trials in ``folder``. Returns their log, and why they had to end early, if so."""
    if not source.task.has_scene and (options.unattended or options.scripted_reset):
        raise InputError(
            "A task with no scene needs a person to set each start and score each trial. "
            f"Leave out {'--unattended' if options.unattended else '--reset scripted'}."
        )
    if request.policies:
        request = replace(request, policies=expand_runs(request.policies, source.directory))
    with trial_folder.claimed(folder), reserve_stdout(), contextlib.ExitStack() as stack:
        # Planning may run the policies in the twin. Its progress bar stays on the terminal.
        with divert_output(folder) as terminal, contextlib.redirect_stderr(terminal):
            if isinstance(source, Study):
                stack.enter_context(source.opened())
            log = trial_folder.prepare(source, folder, request, options.rig.graph.hardware_type)
        to_score = not options.unattended and any(one.status == "unscored" for one in log.attempts)
        if remaining_turns(log) or to_score:
            return log, _run_on_rig(source, log, options, open_rig)
        trial_folder.commit(log, log.plan.hardware_type)  # A new margin may have ended a race.
        return log, None


def _run_on_rig(
    source: Panel | Study, log: TrialLog, options: SessionOptions, open_rig: RigOpener
) -> str | None:
    names = policies_to_load(log)
    if isinstance(source, Panel):
        graph, dataset = _panel_graph(source, options.rig.graph), None
        cameras = _cameras_to_record(source, names, graph)
        # The panel imposed a latency to stand for the one that is now real.
        loop = replace(source.options, latency=0.0)
    else:
        graph, dataset, loop = source.graph, source.dataset, source.options
        cameras = list(graph.rig_cameras)
    given = join_namespace(graph.namespace)
    namespaces = Namespaces(
        given, given if options.rig.attach else arm_namespace(given, names, source.directory)
    )
    with contextlib.ExitStack() as stack:
        rig = stack.enter_context(
            open_rig(
                replace(options.rig, graph=replace(graph, namespace=namespaces.arm)),
                record=log.folder / "recordings",
                task=source.task_name,
                cameras=cameras,
                loop=loop,
                question="The trials will move the arm.",
            )
        )
        if isinstance(source, Panel) and log.plan.twin:
            _warn_of_differences(source, rig)
        if dataset and options.rig.attach:
            dataset.check_cameras(rig.cameras)
        policies = stack.enter_context(_policies(source, log, names, rig, options.keep_loaded, namespaces))
        if options.scripted_reset:
            _check(rig, PolicySpec(needs_object_pose=True), "The scripted reset needs the tracker")
        camera_check = _camera_check(log.folder, rig, dataset)
        trial_folder.commit(log, rig.hardware_type)
        logger.info("The plan is in %s.", log.folder / trial_plan.FILE_NAME)
        calibrations = _fixed_calibrations(graph.bench, rig.hardware_type) if source.task.has_scene else {}
        console = OperatorConsole(rig, source.task, calibrations)
        operator = stack.enter_context(_operator(options, console, log.folder))
        bar = stack.enter_context(tqdm(desc="Trials", unit="run", disable=options.terminal or None))

        def show(done: int, total: int) -> None:
            bar.total = total
            bar.update(done - bar.n)
            if bar.disable and not options.terminal:
                logger.info("%d of %d runs are done.", done, total)

        # The option counts too: an emulator behind `--hardware-type real` is how people rehearse.
        real = "real" in (rig.hardware_type, graph.hardware_type)
        runner = TrialRunner(
            log,
            console,
            policies,
            operator=operator,
            scripted_reset=options.scripted_reset,
            real=real,
            ghosts=Ghosts(log, rig, dataset),
            cameras=camera_check,
        )
        try:
            return runner.run(show)
        except BaseException:
            if options.rig.attach:  # Now, since the operator's Stop button closes before the rig does.
                rig.freeze()
            raise


def _cameras_to_record(panel: Panel, names: Sequence[str], graph: GraphOptions) -> list[str]:
    """The tracker's, the user's and the policies'. A virtual rig's others would be rendered for nothing."""
    given = [camera.name for camera in graph.with_cameras({}).cameras if camera.name in graph.rig_cameras]
    read = [camera for name in names for camera in panel.plan.policies[name].cameras]
    return list(dict.fromkeys(["top", *given, *read]))


def _camera_check(folder: Path, rig: Rig, dataset: "Dataset | None") -> CameraCheck:
    # The twin's cameras cannot move.
    fixed = [] if rig.hardware_type == "mujoco" else fixed_cameras(rig.cameras)
    return CameraCheck(folder, fixed, rig.image, dataset.first_frames(DATASET_FRAMES) if dataset else None)


def _panel_graph(panel: Panel, graph: GraphOptions) -> GraphOptions:
    return replace(
        graph,
        twin=str(panel.folder / TWIN_FILE_NAME),
        bench=graph.bench or str(panel.bench_path or ""),
        geometry=panel.rig_geometry(graph.hardware_type),
    )


@contextlib.contextmanager
def _policies(
    source: Panel | Study, log: TrialLog, names: Sequence[str], rig: Rig, keep: int, namespaces: Namespaces
) -> Iterator[PolicyLoader]:
    """Each in its process, loaded and checked against the rig."""
    ask_for_nodes(names, source.directory, namespaces)
    setting = PolicySetting(
        namespaces=namespaces,
        task=source.task_name,
        calibration=rig.calibration,
        geometry=driven_geometry(),
        directory=source.directory,
        output=log.folder / OUTPUT_FILE_NAME,
        trained_on=source.trained_on if isinstance(source, Study) else None,
    )
    policies = {name: PolicyProcess(name, log.plan.policies[name], setting) for name in names}
    checkpoints = [name for name in names if as_checkpoint(name, source.directory)]
    with contextlib.closing(PolicyLoader(policies, checkpoints, keep)) as loader:
        if checkpoints:
            logger.info("Loading each checkpoint, to see that it runs.")
        for name, policy, logged in loader.load_each():
            for level, text in logged:
                logger.log(level, "%s", text)
            _check(rig, policy.spec, f"Policy {name} cannot run")
        yield loader


def _warn_of_differences(panel: Panel, rig: Rig) -> None:
    if mismatch := settings_warning(panel.twin, rig.settings):
        logger.warning("%s", mismatch)
    if (panel.plan.setup.profile or ArmProfile()) != rig.profile.without_rest():
        logger.warning(
            "The panel did not run with this arm's home, floor and trim, so it will predict these trials "
            "less well. A new panel with the arm's --calibration takes them from its profile."
        )


def _check(rig: Rig, spec: PolicySpec, context: str) -> None:
    try:
        rig.check(spec)
    except InputError as error:
        raise InputError(f"{context}. {error}") from None


def _fixed_calibrations(bench: str, hardware_type: str) -> dict[str, CameraCalibration]:
    """By camera. A virtual rig's top camera is known without a bench file."""
    is_filmed = bench and hardware_type != "emulated"
    described = read_bench_file(Path(bench).expanduser()) if is_filmed else BenchFile()
    fixed = {name: camera for name, camera in described.cameras.items() if not camera.on_wrist}
    if hardware_type != "real":
        return {"top": rendered_camera()} | fixed
    if described.camera is None:
        lacking = "proposed score" if fixed else "ghost or proposed score"
        logger.warning("Without a calibrated top camera (--top-camera and --bench) there is no %s.", lacking)
    return fixed


@contextlib.contextmanager
def _operator(options: SessionOptions, console: OperatorConsole, folder: Path) -> Iterator[Operator | None]:
    if options.unattended:
        yield None
    elif options.terminal:
        with terminal_operator(console, folder) as terminal:
            yield terminal
    else:
        from simreal_ros.trials.operator.page import page_operator  # which loads a web server

        with page_operator(console, options.page_port) as page:
            logger.info("Open %s to run the trials. (--terminal and --unattended need no browser.)", page.url)
            if not options.scripted_reset:
                page.visited.wait()  # The arm's first move waits for the Stop button.
            yield page
