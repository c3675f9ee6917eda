"""Fitting a twin: first without some of the data, to measure its error there, and then on everything."""

import dataclasses
import logging
from collections.abc import Callable, Collection, Sequence
from typing import Any, Literal, get_args

import numpy as np
from tqdm import tqdm

from simreal_ros import files
from simreal_ros.arm.geometry import DEFAULT_GEOMETRY, NEWEST_REVISION, RELEASE_GEOMETRY, Geometry
from simreal_ros.arm.joints import JOINTS, FloatArray
from simreal_ros.arm.settings import ServoSettings
from simreal_ros.episodes.selection import describe
from simreal_ros.episodes.source import Source
from simreal_ros.errors import InputError, check_type, unknown_choice
from simreal_ros.sysid import anneal, plausibility, screening
from simreal_ros.sysid.geometry import estimate_geometry
from simreal_ros.sysid.holding_out import held_out_error, split
from simreal_ros.sysid.limits import ANY_ANGLE, assumed_range, find_stops
from simreal_ros.sysid.posterior import Posterior, point_of, twin_at
from simreal_ros.sysid.rollouts import Example, LinkLoads, Rollouts, total_seconds
from simreal_ros.twin import parameters
from simreal_ros.twin.file import FittedSource, Stops, Twin, load_twin

logger = logging.getLogger(__name__)

Method = Literal["bayes", "anneal"]
METHODS: tuple[Method, ...] = get_args(Method)

LEAST_SECONDS = 2.0
_SAMPLE_SECONDS = 150.0
"""The coarse search uses about this much data. The final refinement uses all of it."""
_SEARCHES, _SEARCH_ITERATIONS, _FINAL_ITERATIONS = 2, 12, 8
_ITERATIONS = _SEARCHES * _SEARCH_ITERATIONS + 2 * _FINAL_ITERATIONS

_BAR = "{l_bar}{bar}| {elapsed}"
"""It shows no remaining time, because JIT compilation would distort the estimate."""

Progress = Callable[[], object]


def fit_twin(
    *sources: Source,
    method: Method = "bayes",
    prior: Twin | None = None,
    name: str = "twin",
    progress: bool = False,
) -> Twin:
    """Fit one arm's twin to its recordings. The same sources always give the same twin.

    Parameters that the data does not determine stay near ``prior``, by default the default twin.
    ``progress`` shows a bar on stderr.
    """
    if method not in METHODS:
        raise unknown_choice("method", method, METHODS)
    if prior is not None:
        check_type("prior", prior, Twin)
    examples, unidentified = prepare(sources)
    base = prior_for(sources, prior)
    return fit_examples(sources, examples, unidentified, base, method=method, name=name, progress=progress)


def prior_for(sources: Sequence[Source], prior: Twin | None = None) -> Twin:
    """Where a fit begins: the prior, with the servo settings and the geometry that the sources state."""
    base = _with_settings(prior or load_twin("default"), _settings(sources))
    return base.model_copy(update={"geometry": base.geometry or recorded_geometry(sources[0])})


def fit_examples(
    sources: Sequence[Source],
    examples: Sequence[Example],
    unidentified: dict[str, str],
    base: Twin,
    *,
    method: Method = "bayes",
    name: str,
    progress: bool,
) -> Twin:
    """``fit_twin``, for a caller that has more use for what ``prepare`` and ``prior_for`` give."""
    training, testing, held = split(examples)
    steps = 2 * anneal.ROUNDS * anneal.STEPS if method == "anneal" else _ITERATIONS
    with tqdm(
        total=steps, desc="Fitting", disable=not progress, leave=False, mininterval=0.5, bar_format=_BAR
    ) as bar:
        if method == "anneal":
            first, final = (annealed(part, base, bar.update) for part in (training, examples))
        else:
            first = estimate(training, base, bar.update)
            final = estimate(examples, base, bar.update, start=first)
    left_out = {j: base.joints[j] for j, why in unidentified.items() if why == screening.NOT_FOLLOWING}
    described = {
        "name": name,
        "method": method,
        "fitted_on": [provenance(source) for source in sources],
        "held_out": held_out_error(first, testing, held),
        "unidentified": unidentified,
        "joints": {**final.joints, **(left_out if method == "bayes" else {})},
        "calibration": sources[0].calibration.to_dict(),
    }
    twin = rounded({**dict(final), **described})
    for doubt in plausibility.doubts(twin, sources):
        logger.warning("%s", doubt)
    return twin


def prepare(sources: Sequence[Source]) -> tuple[list[Example], dict[str, str]]:
    """Return the examples to fit, and the reason for each joint that they cannot identify."""
    if not sources or not all(isinstance(source, Source) for source in sources):
        raise InputError("A fit takes one or more sources, each as load_source gives it.")
    examples, not_following = [], set(JOINTS)
    for source in sources:
        if any(np.isnan(episode.position).any() for episode in source.episodes):
            raise InputError(f"{source.path} was read with commands_only, so it has no positions to fit to.")
        plausibility.check_frame_rate(source)
        episodes, left_out = screening.screen(source)
        not_following &= set(left_out)
        assumed, links = assumed_range(source, source.calibration), LinkLoads(recorded_geometry(source))
        examples += [Example(samples, assumed, links.along(samples.episode)) for samples in episodes]
    named = ", ".join(str(source.path) for source in sources)
    if (seconds := total_seconds(examples)) < LEAST_SECONDS:
        raise InputError(
            f"There is only {seconds:.1f} s of data in {named}. Record {LEAST_SECONDS:g} s or more."
        )
    unmoved = screening.still_joints([example.samples for example in examples])
    still = [name for name in unmoved if name not in not_following]
    if len(still) + len(not_following) == len(JOINTS):
        raise InputError(
            f"In {named} every joint {screening.MOVED_TOO_LITTLE}. Record with `simreal capture`."
        )
    for name in still:
        logger.warning("%s %s. It follows the prior and the other joints.", name, screening.MOVED_TOO_LITTLE)
    reasons = dict.fromkeys(still, screening.MOVED_TOO_LITTLE)
    reasons |= dict.fromkeys(not_following, screening.NOT_FOLLOWING)
    return examples, {name: reasons[name] for name in JOINTS if name in reasons}


def estimate(
    examples: Sequence[Example],
    prior: Twin,
    on_step: Progress = lambda: None,
    *,
    start: Twin | None = None,
    fixed: Collection[str] = (),
) -> Twin:
    """One fit, with its uncertainty. ``fixed`` may name parameters, ``payload``, ``stops``, ``geometry``."""

    def stops_at(point: FloatArray) -> dict[str, Stops]:
        return {} if "stops" in fixed else _stops(examples, twin_at(point, prior))

    point = point_of(start or prior)
    stops = {} if start is None else stops_at(point)
    if start is None:
        sample = examples[:: max(1, int(total_seconds(examples) / _SAMPLE_SECONDS))]
        for _ in range(_SEARCHES):
            posterior = Posterior(Rollouts(sample, stops, prior.max_duty), prior, fixed)
            point = posterior.descend(posterior.scan(point), _SEARCH_ITERATIONS, on_step)
            stops = stops_at(point)
    twin = Twin(settings=prior.settings, joints=prior.joints, stops=stops, geometry=prior.geometry)
    if "geometry" not in fixed:
        twin, examples = with_geometry(twin_at(point, twin), examples)
    posterior = Posterior(Rollouts(examples, stops, prior.max_duty), prior, fixed)
    point = posterior.descend(posterior.scan(point), _FINAL_ITERATIONS, on_step)
    return with_uncertainty(twin_at(point, twin), posterior.covariance(point))


def with_geometry(twin: Twin, examples: Sequence[Example]) -> tuple[Twin, list[Example]]:
    """The twin with its geometry estimated, and the examples without the frames in which the hand presses."""
    rollouts = Rollouts(examples, twin.stops, twin.max_duty)
    free = rollouts.angles(np.arange(len(JOINTS)), twin.table(), np.full(len(JOINTS), twin.payload))
    samples = [example.samples for example in examples]
    found = estimate_geometry(
        samples, np.split(free, np.cumsum(rollouts.lengths)[:-1]), twin.stops, twin.geometry_on()
    )
    in_free_air = [
        dataclasses.replace(example, samples=example.samples.only(~held_up[:, None]))
        for example, held_up in zip(examples, found.held_up, strict=True)
    ]
    return twin.model_copy(update={"geometry": found.geometry, "geometry_fit": found.fit}), in_free_air


def recorded_geometry(source: Source) -> Geometry:
    """What a recording says of its arm's geometry, such as that its angles are trimmed."""
    if stated := source.episodes[0].metadata.get("geometry"):
        geometry = files.validate(Geometry, stated, source=f"{source.path}, geometry")
    else:
        # The virtual arms that recorded no geometry all had the release's.
        geometry = RELEASE_GEOMETRY if source.backend in ("mujoco", "emulated") else DEFAULT_GEOMETRY
    return geometry.model_copy(update={"revision": NEWEST_REVISION})


def with_uncertainty(twin: Twin, covariance: FloatArray) -> Twin:
    """Add the uncertainty from a ``Posterior.covariance`` to a twin."""
    uncertainty, roots = {}, {}
    for name, values, matrix in zip(JOINTS, twin.table().T, covariance[:, :-1, :-1], strict=True):
        deviations = parameters.deviations(values, matrix).tolist()
        uncertainty[name] = dict(zip(parameters.PARAMETERS, deviations, strict=True))
        roots[name] = [row[: number + 1] for number, row in enumerate(np.linalg.cholesky(matrix).tolist())]
    payload = float(np.sqrt(covariance[:, -1, -1].mean()))
    update = {"uncertainty": uncertainty, "covariance_root": roots, "payload_uncertainty": payload}
    return twin.model_copy(update=update)


def _stops(examples: Sequence[Example], twin: Twin) -> dict[str, Stops]:
    unlimited = [dataclasses.replace(example, assumed=ANY_ANGLE) for example in examples]
    joints, payloads = np.arange(len(JOINTS)), np.full(len(JOINTS), twin.payload)
    unstopped = Rollouts(unlimited, {}, twin.max_duty).angles(joints, twin.table(), payloads)
    return find_stops([example.samples for example in examples], unstopped)


def annealed(
    examples: Sequence[Example], base: Twin, on_step: Progress = lambda: None, steps: int = anneal.STEPS
) -> Twin:
    """One fit by SIMPLER's method. ``base`` only supplies the settings, and finds stops and touches."""
    stops = _stops(examples, base)
    located, _ = with_geometry(base.model_copy(update={"stops": stops}), examples)
    stock = Twin(
        settings=base.settings,
        joints=load_twin("stock").joints,
        stops=stops,
        geometry=located.geometry,
        geometry_fit=located.geometry_fit,
    )
    return anneal.anneal(Rollouts(examples, stops, stock.max_duty), stock, on_step, steps)


def _settings(sources: Sequence[Source]) -> ServoSettings | None:
    stated = [(source.path, source.settings) for source in sources if source.settings is not None]
    for path, settings in stated[1:]:
        if differences := settings.differences(stated[0][1]):
            logger.warning(
                "%s and %s have different servo settings: %s. One twin cannot match both.",
                *(path, stated[0][0], ", ".join(differences)),
            )
    if any(settings.i_gain for _, settings in stated):
        logger.warning("The servos had an integral gain, which the twin does not model.")
    return stated[0][1] if stated else None


def _with_settings(prior: Twin, settings: ServoSettings | None) -> Twin:
    """Scale the prior's gains and acceleration limit to these register values."""
    if settings is None:
        return prior
    table = prior.table()
    for name, register in (("kp", "p_gain"), ("kd", "d_gain"), ("max_acceleration", "acceleration")):
        actual, nominal = getattr(settings, register), getattr(prior.settings, register)
        # An acceleration of zero means the maximum, so it gives no ratio.
        if nominal > 0 and (actual > 0 or name == "kd"):
            table[parameters.PARAMETERS.index(name)] *= actual / nominal
    return prior.with_table(parameters.from_coordinates(parameters.to_coordinates(table)), settings=settings)


def provenance(source: Source) -> FittedSource:
    return FittedSource(
        source=source.path.resolve().name,
        arm=source.arm or None,
        backend=source.backend,
        episodes=describe(episode.index for episode in source.episodes),
        seconds=sum(episode.duration for episode in source.episodes),
        fingerprints=" ".join(map(screening.fingerprint, source.episodes)),
    )


def rounded(fields: dict[str, Any]) -> Twin:
    """Build a twin rounded to five significant figures, so that it equals its saved file."""

    def shorten(value: Any) -> Any:
        if isinstance(value, dict):
            return {key: shorten(item) for key, item in value.items()}
        if isinstance(value, list):
            return [shorten(item) for item in value]
        return float(f"{value:.5g}") if isinstance(value, float) else value

    return Twin.model_validate(shorten(Twin.model_validate(fields).model_dump()))
