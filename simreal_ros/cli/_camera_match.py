"""``simreal camera match`` and ``overlay``: both pose the twin as the rig stands in one photograph."""

import argparse
import logging
import math
import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from simreal_ros.arm.joints import JOINTS, JointVector
from simreal_ros.cli import _camera_live as live
from simreal_ros.cli._output import add_json_argument, emit, format_table
from simreal_ros.errors import InputError
from simreal_ros.vision.bench_file import (
    BenchFile,
    check_textured,
    load_camera,
    read_bench_file,
    write_bench_file,
)
from simreal_ros.vision.calibrating import angles_in_radians
from simreal_ros.vision.calibration import CameraCalibration
from simreal_ros.vision.camera import Camera
from simreal_ros.vision.images import Image, fit_image, read_image, size_of, write_image

if TYPE_CHECKING:
    import mujoco

    from simreal_ros.tasks.objects import Start
    from simreal_ros.tasks.task import Task
    from simreal_ros.vision.bench import Bench

logger = logging.getLogger(__name__)


def _add_scene_arguments(parser: argparse.ArgumentParser, *, required: bool) -> None:
    parser.add_argument("bench", type=Path, metavar="BENCH.yaml")
    picture = parser.add_mutually_exclusive_group(required=required)
    picture.add_argument("--photo", type=Path, metavar="F", help="a picture from the top camera")
    picture.add_argument("--camera", metavar="SOURCE", help=f"take it now: {live.CAMERA_HELP}")
    parser.add_argument("--joints", type=live.finite, nargs=6, metavar="A", help="the arm's six angles in it")
    live.add_arm_arguments(parser, "--joints")
    parser.add_argument("--task", help="the task whose object and goal are in it")
    parser.add_argument(
        "--object-at",
        type=live.finite,
        nargs=3,
        metavar=("X", "Y", "YAW"),
        help="in metres and degrees (default: where the tracker finds it)",
    )
    add_json_argument(parser)


def _parse_texture(text: str) -> tuple[str, Path]:
    surface, equals, name = text.partition("=")
    try:
        if not equals:
            raise ValueError("give it as object=face.jpg")
        return check_textured(surface), Path(name).expanduser()
    except ValueError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def add_match_arguments(parser: argparse.ArgumentParser) -> None:
    _add_scene_arguments(parser, required=False)
    parser.add_argument("--empty", action="store_true", help="the picture shows no arm and no objects")
    parser.add_argument(
        "--texture",
        type=_parse_texture,
        action="append",
        default=[],
        metavar="SURFACE=F",
        help="a close picture of one face of object, goal, table or prop_<name>; may be repeated",
    )
    parser.add_argument("--skin", metavar="DIR", help="the makers' meshes: their folder, menagerie or none")


def add_overlay_arguments(parser: argparse.ArgumentParser) -> None:
    _add_scene_arguments(parser, required=True)
    parser.add_argument("--out", type=Path, required=True, metavar="F.png")


def match(args: argparse.Namespace) -> int:
    """Take the background, colours and textures from photographs.

    The arm and the task's objects give their colours, and are then painted out of the photograph. What is
    left becomes the top view's background and the table's texture. The rest of the file is kept.

    Example:
      simreal camera match bench.yaml --camera 0 --port /dev/ttyACM0 --calibration my_arm --task pick_place
      simreal camera match bench.yaml --photo bench.jpg --joints 0 -52 26 83 0 20 --units degrees
      simreal camera match bench.yaml --texture object=face.jpg --skin SO-ARM100
    """
    from simreal_ros.vision.bench import fit_texture

    if not (args.photo or args.camera or args.texture or args.skin):
        raise InputError("There is nothing to match. Give --photo or --camera, --texture, or --skin.")
    document = read_bench_file(args.bench) if args.bench.exists() else BenchFile()
    skin = _skin(args.skin, args.bench) if args.skin else document.skin
    pictures = {surface: fit_texture(surface, read_image(path)) for surface, path in args.texture}
    colours: dict[str, tuple[float, float, float]] = {}
    if args.photo or args.camera:
        colours, taken = _from_photograph(args, skin)
        pictures = {**taken, **pictures}
    paths = {name: _free_path(args, name) for name in pictures}
    for name, picture in pictures.items():
        write_image(paths[name], picture)
    names = {name: path.name for name, path in paths.items()}
    changes = {
        "photograph": names.pop("photograph", document.photograph),
        "colours": {**document.colours, **colours},
        "textures": {**document.textures, **names},
        "skin": skin,
    }
    write_bench_file(args.bench, document.model_copy(update=changes))
    rows = [(name, *(f"{part:.2f}" for part in colour)) for name, colour in colours.items()]
    table = format_table(("surface", "red", "green", "blue"), rows) + "\n" if rows else ""
    written = ", ".join(map(str, [args.bench, *paths.values()]))
    emit(args, changes, f"{table}Wrote {written}. Next: simreal camera overlay")
    return 0


def _free_path(args: argparse.Namespace, name: str) -> Path:
    """Never one of the user's own pictures."""
    given = {path.resolve() for path in (args.photo, *(path for _, path in args.texture)) if path}
    while (path := live.beside(args.bench, f"{name}.png")).resolve() in given:
        name += "_"
    return path


def _skin(given: str, bench: Path) -> str | None:
    """As the bench file names it: a relative path starts from that file's folder."""
    from simreal_ros.twin.skin import MENAGERIE, find_meshes

    if given.lower() == "none":
        return None
    find_meshes(given)
    if given.lower() == MENAGERIE or Path(given).expanduser().is_absolute():
        return given
    return os.path.relpath(Path(given).resolve(), bench.resolve().parent)


def _from_photograph(
    args: argparse.Namespace, skin: str | None
) -> tuple[dict[str, tuple[float, float, float]], dict[str, Image]]:
    from simreal_ros.vision import photographs
    from simreal_ros.vision.bench import resolve_bench

    if args.empty and (args.joints or args.port or args.task):
        raise InputError(
            "An --empty picture shows no arm and no objects. Leave out --joints, --port and --task."
        )
    camera = load_camera(args.bench)
    background = _photograph(args, camera)
    colours: dict[str, tuple[float, float, float]] = {}
    if not args.empty:
        bench = resolve_bench(BenchFile(camera=camera, skin=skin), args.bench)
        model, data = _stage(args, bench, camera, background)
        colours, foreground = photographs.sample_colours(model, data, camera, background)
        if "plastic" not in colours:
            logger.warning(
                "At these angles the arm is out of the camera's view, so its colours are not taken."
            )
        background = photographs.paint_out(background, foreground)
    texture, colours["table"] = photographs.table_from_above(camera, background)
    return colours, {"photograph": background, "table": texture}


def overlay(args: argparse.Namespace) -> int:
    """Show how well the twin's top view agrees with a photograph.

    Use another photograph, with the arm in another pose, than the one that was matched.

    Example:
      simreal camera overlay bench.yaml --camera 0 --port /dev/ttyACM0 --calibration my_arm --out overlay.png
    """
    from simreal_ros.vision import photographs
    from simreal_ros.vision.bench import load_bench
    from simreal_ros.vision.matching import BenchView

    if args.photo and args.photo.resolve() == args.out.resolve():
        raise InputError(f"--out would overwrite the photograph {args.photo}. Give another name.")
    camera, bench = load_camera(args.bench), load_bench(args.bench)
    photograph = _photograph(args, camera)
    model, data = _stage(args, bench, camera, photograph)
    with BenchView(model, bench) as view:
        found = photographs.overlay(view, data, photograph)
    write_image(args.out, found.picture)
    lines = ["Outline: nothing of the twin is in view. Check the angles and the camera's calibration."]
    if found.shift_px is not None:
        lines = [
            f"Outline: {found.outline_px:.1f} pixels from the photograph's edges on average; it fits best "
            f"moved by {found.shift_px[0]:+d} across and {found.shift_px[1]:+d} down."
        ]
    rows = [(name, f"{value:.1f}") for name, value in found.colour_difference.items()]
    lines += [format_table(("surface", "colour difference (ΔE)"), rows), f"Wrote {args.out}."]
    figures: dict[str, Any] = {key: value for key, value in vars(found).items() if key != "picture"}
    emit(args, figures, "\n".join(lines))
    return 0


def _photograph(args: argparse.Namespace, camera: CameraCalibration) -> Image:
    if args.photo:
        picture = read_image(args.photo)
        camera.for_frames(size_of(picture), args.photo)
        return fit_image(picture, camera.size)
    with Camera(args.camera, size=camera.size) as source:
        # A webcam takes about a second to settle its exposure and white balance.
        return [source.fresh_frame() for _ in range(30)][-1].rgb


def _angles(args: argparse.Namespace) -> JointVector:
    if bool(args.joints) == bool(args.port):
        raise InputError("Tell the arm's pose in the picture with either --port or --joints.")
    if args.joints:
        return angles_in_radians(
            np.array(args.joints), args.units, live.arm_calibration(args), source="--joints"
        )
    with live.open_arm(args) as read:
        return read()


def _stage(
    args: argparse.Namespace, bench: "Bench", camera: CameraCalibration, photograph: Image
) -> tuple["mujoco.MjModel", "mujoco.MjData"]:
    import mujoco

    from simreal_ros.tasks.loading import load_task
    from simreal_ros.tasks.objects import place_body
    from simreal_ros.tasks.task import OBJECT
    from simreal_ros.twin.model import build_spec

    if args.object_at and not args.task:
        raise InputError("--object-at needs the --task whose object it is.")
    spec, task = build_spec(), load_task(args.task) if args.task else None
    if task is not None:
        task.add_to(spec)
    bench.apply(spec)
    model = spec.compile()
    data = mujoco.MjData(model)
    data.qpos[: len(JOINTS)] = _angles(args)
    if task is not None:
        place_body(model, data, OBJECT, _object_place(args, task, camera, photograph))
        for name, start in task.prop_starts(0).items():
            if not task.definition.props[name].start.is_one_place:
                # Nothing says where it stands in this photograph.
                place_body(model, data, f"prop_{name}", replace(start, z=-100.0))
    mujoco.mj_forward(model, data)
    return model, data


def _object_place(args: argparse.Namespace, task: "Task", camera: CameraCalibration, rgb: Image) -> "Start":
    from simreal_ros.tasks.objects import Start
    from simreal_ros.vision.tracker import MAX_REACH_M, ObjectTracker

    if args.object_at:
        x, y, yaw = args.object_at
        if math.hypot(x, y) > MAX_REACH_M:
            raise InputError(f"--object-at {x:g} {y:g} is far from the arm. Give it in metres.")
        return Start(x, y, task.target.height / 2, math.radians(yaw))
    remedy = "Say where it is with --object-at X Y YAW."
    try:
        tracker = ObjectTracker(camera, task.target)
    except InputError:
        raise InputError(f"The tracker cannot follow a grey object without a marker. {remedy}") from None
    if (pose := tracker.locate(rgb)) is None:
        raise InputError(f"The tracker cannot place the object: {tracker.problem}. {remedy}")
    return Start(pose[0], pose[1], pose[2], 2 * math.atan2(pose[6], pose[3]))
