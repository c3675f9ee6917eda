"""The tables and sentences of a fidelity summary, the same in the terminal and on the page."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from simreal_ros.report import Block, TextTable
from simreal_ros.sysid.drift import BLOCK_SECONDS, LEAST_BLOCKS

Summary = Mapping[str, Any]

BASELINES = {
    "sim_side": "The recording's sim side",
    "default": "Default twin",
    "stock": "Stock model",
    "command": "Position = command",
}


def subject(summary: Summary) -> str:
    return f"Twin '{summary['twin']['name']}'" if summary["twin"] else "Sim side"


def _is_baseline(summary: Summary, baseline: str) -> bool:
    same_name = summary["twin"] and summary["twin"]["name"] == baseline
    return bool(same_name) and summary["mae_deg"] == summary["baselines"][baseline]["mae_deg"]


def arm_label(summary: Summary) -> str:
    """The kind of arm. It is only "real" if the source says so."""
    return {"emulated": "emulated", "mujoco": "simulated", "real": "real"}.get(summary["backend"], "recorded")


def headline(summary: Summary) -> str:
    # A pair's side is named "real" even where it is emulated.
    arm = "" if summary["arm"] in (None, "real") else f", arm {summary['arm']}"
    only_twin_emulated = summary["emulated"] and arm_label(summary) != "emulated"
    twin_of = " The twin is of an emulated arm." if only_twin_emulated else ""
    return (
        f"{subject(summary)} against the {arm_label(summary)} arm in {summary['source']}{arm}, episodes "
        f"{summary['episodes']} ({summary['frames']:,} frames).{twin_of}\n"
        f"Mean absolute error of the five arm joints: {summary['mae_deg']:.3f}°. "
        f"The stock model scores {summary['baselines']['stock']['mae_deg']:.2f}°."
    )


def joint_table(summary: Summary) -> TextTable:
    rows = [
        [
            name,
            f"{joint['mae_deg']:.2f}",
            f"{joint['p95_deg']:.2f}",
            f"{round(joint['lag_ms']):+d}" if math.isfinite(joint["lag_ms"]) else "-",
            f"{joint['bias_deg']:+.2f}",
            *(f"{summary['baselines'][key]['joints'][name]['mae_deg']:.2f}" for key in ("default", "stock")),
        ]
        for name, joint in summary["joints"].items()
    ]
    return TextTable(["Joint", "Mean °", "95th °", "Lag ms", "Bias °", "Default twin °", "Stock °"], rows)


def model_table(summary: Summary) -> TextTable:
    baselines = summary["baselines"]
    models = {subject(summary): summary} | {
        label: baselines[key]
        for key, label in BASELINES.items()
        if key in baselines and not _is_baseline(summary, key)
    }
    rows = []
    for label, figures in models.items():
        frame = figures["gripper_frame"]
        distances = [f"{frame['translation_mm']:.1f}", f"{frame['translation_p95_mm']:.1f}"]
        rotation, loss = f"{frame['rotation_deg']:.2f}", f"{frame['simpler_loss']:.4f}"
        rows.append([label, f"{figures['mae_deg']:.3f}", *distances, rotation, loss])
    return TextTable(
        ["Model", "Arm joints °", "Gripper frame mm", "95th mm", "Rotation °", "SIMPLER loss"], rows
    )


def episode_table(summary: Summary) -> TextTable:
    rows = [
        [str(row["episode"]), f"{row['mae_deg']:.3f}", f"{row['translation_mm']:.1f}", row["worst_joint"]]
        for row in summary["worst_episodes"]
    ]
    return TextTable(["Worst episodes", "Arm joints °", "Gripper frame mm", "Worst joint"], rows)


def drift_sentence(summary: Summary) -> str:
    if not (drift := summary["drift"]):
        least = LEAST_BLOCKS * BLOCK_SECONDS
        return f"Drift was not measured: that takes {3 * least:g} s, or two recordings of {least:g} s."
    if not drift["drifted"]:
        return f"No drift between {drift['between']}."
    return (
        f"Drift between {drift['between']}: {', '.join(drift['drifted'])}. Heat, wear, a loose horn or "
        "another supply can cause it, and so can other motions."
    )


def drift_table(summary: Summary) -> TextTable:
    rows = [
        [name, f"{joint['mae_change_deg']:+.2f}", f"{joint['bias_change_deg']:+.2f}"]
        for name, joint in summary["drift"]["joints"].items()
    ]
    return TextTable(["Joint", "Change in mean °", "Change in bias °"], rows)


def as_text(summary: Summary) -> Iterator[Block]:
    yield from (headline(summary), joint_table(summary), model_table(summary), episode_table(summary))
    yield drift_sentence(summary)
    if summary["drift"]:
        yield drift_table(summary)
    if summary["below_table"]:
        yield summary["below_table"]
    if summary["also_fitted_on"]:
        yield f"Note: {len(summary['also_fitted_on'])} of the scored episodes were also fitted on."
