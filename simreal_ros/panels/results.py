"""A panel's rows, in three tables: unperturbed scores, ramps and scene variants."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

from simreal_ros import tables
from simreal_ros.errors import InputError
from simreal_ros.panels import scores
from simreal_ros.panels.plan import PanelPlan, Run
from simreal_ros.policies.failure import Failure, FailureKind, was_absent
from simreal_ros.tasks.factors import FACTORS

RAMPS_FILE_NAME = "ramps.csv"
VARIANTS_FILE_NAME = "variants.csv"
DECIMALS = 6

_CONDITIONS = {
    scores.FILE_NAME: (),
    RAMPS_FILE_NAME: ("layer", "factor", "level"),
    VARIANTS_FILE_NAME: ("variant",),
}


@dataclass(frozen=True, kw_only=True, slots=True)
class Result:
    """One episode's measures, in metres and degrees. They are NaN if its process died."""

    progress: float = 0.0
    success: bool = False
    distance_closed: float = math.nan
    start_distance: float = math.nan
    final_distance: float = math.nan
    lift: float = math.nan
    drops: int = 0
    regrasps: int = 0
    interventions: int = 0
    start_x: float = math.nan
    start_y: float = math.nan
    start_yaw: float = math.nan
    failure: Failure | None = None

    @property
    def was_run(self) -> bool:
        return not math.isnan(self.final_distance)

    @classmethod
    def rounded(cls, values: Mapping[str, Any]) -> "Result":
        """A worker's row, rounded as the table keeps it, so that a resumed panel equals an unbroken one."""
        short = {
            key: round(value, DECIMALS) + 0.0 for key, value in values.items() if isinstance(value, float)
        }
        failure = Failure.from_cell(values["failure"]) if values["failure"] else None
        return cls(**{**values, **short, "failure": failure})


_MEASURES = tuple(field.name for field in fields(Result) if field.name not in scores.COLUMNS)
_COUNTS = ("drops", "regrasps", "interventions")


def file_of(run: Run) -> str:
    return VARIANTS_FILE_NAME if run.variant else RAMPS_FILE_NAME if run.factor else scores.FILE_NAME


def _header(name: str) -> tuple[str, ...]:
    return (*scores.COLUMNS, *_CONDITIONS[name], *_MEASURES, "twin", "family", "repeatable")


def write_results(folder: Path, name: str, plan: PanelPlan, results: Mapping[Run, Result]) -> None:
    """Write one table in the plan's order, whatever the order in which its episodes finished."""

    def cells(run: Run) -> dict[str, object]:
        policy, result = plan.policies[run.policy], results[run]
        return {
            **run._asdict(),
            **{field.name: getattr(result, field.name) for field in fields(Result)},
            "failure": str(result.failure or ""),
            "task": plan.task_name,
            "backend": "sim",
            "layer": FACTORS[run.factor].layer if run.factor else "",
            "twin": plan.setup.twin,
            "family": policy.family,
            "repeatable": policy.repeatable,
        }

    runs = (run for run in plan.runs() if file_of(run) == name and run in results)
    tables.write_table(folder / name, _header(name), map(cells, runs))


def read_results(folder: Path, plan: PanelPlan) -> dict[Run, Result]:
    """Read all tables. Rows and columns that the panel did not write are refused: a save would lose them."""
    planned = set(plan.runs())
    results: dict[Run, Result] = {}
    for name in _CONDITIONS:
        if not (folder / name).exists():
            continue
        table = tables.read_table(folder / name, _header(name), max_bytes=scores.MAX_BYTES)
        _check_origin(table, name, plan)
        for row, (run, result) in enumerate(zip(_runs(table), _results(table), strict=True)):
            if run not in planned or run in results:
                problem = "is a duplicate" if run in results else "is not a run of this panel"
                raise InputError(f"{table.path}, line {table.line(row)}: this row {problem}. Remove it.")
            results[run] = result
    return {run: result for run, result in results.items() if not was_absent(str(result.failure))}


def _check_origin(table: tables.Table, name: str, plan: PanelPlan) -> None:
    remedy = "Keep your own additions in another file: `simreal verdict` takes several"
    if added := [column for column in table.columns if column not in _header(name)]:
        raise InputError(f"{table.path} has the column {added[0]!r}, which is not the panel's. {remedy}.")
    for column, wanted in (("backend", "sim"), ("task", plan.task_name), ("twin", plan.setup.twin)):
        for row, cell in enumerate(table.text(column)):
            if cell.lower() != wanted.lower():
                raise table.error(row, column, f"should be {wanted!r} in this panel. {remedy}")


def _runs(table: tables.Table) -> list[Run]:
    blank = [""] * len(table)
    columns = (
        table.text("policy"),
        table.integers("seed").tolist(),
        table.text("factor") if "factor" in table else blank,
        table.numbers("level").tolist() if "level" in table else [0.0] * len(table),
        table.text("variant") if "variant" in table else blank,
    )
    return [Run(*cells) for cells in zip(*columns, strict=True)]


def _results(table: tables.Table) -> list[Result]:
    columns: dict[str, list[Any]] = {
        "progress": scores.unit_scores(table, "progress").tolist(),
        "success": (scores.unit_scores(table, "success") == 1).tolist(),
        "failure": [_failure(table, row, cell) for row, cell in enumerate(table.text("failure"))],
        **{name: table.integers(name).tolist() for name in _COUNTS},
    }
    columns |= {name: table.numbers(name, blanks=True).tolist() for name in _MEASURES if name not in columns}
    return [Result(**dict(zip(columns, cells, strict=True))) for cells in zip(*columns.values(), strict=True)]


def _failure(table: tables.Table, row: int, cell: str) -> Failure | None:
    try:
        return Failure.from_cell(cell) if cell else None
    except ValueError:
        kinds = ", ".join(kind.value for kind in FailureKind)
        raise table.error(row, "failure", f"should be empty, or begin with one of {kinds}") from None
