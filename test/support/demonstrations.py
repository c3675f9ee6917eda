"""Demonstrations of carrying a known block, recorded in the twin as an operator would make them."""

import itertools

import numpy as np

from simreal_ros.arm.joints import GRIPPER, HOME
from simreal_ros.arm.kinematics import gripper_pose, solve_ik
from simreal_ros.episodes.episode import Episode
from simreal_ros.tasks import jaws
from simreal_ros.tasks.bodies import add_body
from simreal_ros.tasks.objects import Start, TableObject
from simreal_ros.twin.file import load_twin
from simreal_ros.twin.model import build_spec
from simreal_ros.twin.simulation import Simulation

RATE = 30
PLACES = [(0.17, 0.10), (0.21, 0.07), (0.19, 0.13), (0.23, 0.11), (0.20, 0.09), (0.18, 0.07)]
GOAL = (0.20, -0.08)


def block(width=0.03, *, mass=0.02, friction=0.6):
    extents = (width, max(width, 0.02), max(width, 0.02))
    return TableObject(shape="box", extents=extents, mass=mass, friction=friction, colour=(1, 0, 0))


def demonstrate(index, place, *, item=None, to=(*GOAL, 0.0), twin=None, present=True):
    """The episode, and where the block began. ``to`` is where its bottom is let go; None holds on to it."""
    item, twin = item or block(), twin or load_twin("default")
    geometry, width = twin.geometry_on(), item.extents[0]
    wide, shut = jaws.angle_for(width + 0.022, geometry), geometry.jaws_meet

    def pose(x, y, height, jaw, clearance=0.0):
        offset = (0, 0, width / 2 + clearance)
        angles = solve_ik(
            (x, y, 0.011 + height), seed=HOME, approach=(0, 0, -1), offset=offset, geometry=geometry
        )
        angles[GRIPPER] = jaw
        return angles

    down, closed, up = pose(*place, 0, wide, 0.007), pose(*place, 0, shut, 0.007), pose(*place, 0.06, shut)
    poses = [np.append(HOME[:GRIPPER], shut), pose(*place, 0.06, wide, 0.007), down, closed, closed, up]
    if to is not None:
        x, y, height = to
        poses += [pose(x, y, max(height, 0.06), shut), *(pose(x, y, height, jaw) for jaw in (shut, wide))]
    goals = np.concatenate([np.linspace(a, b, 16) for a, b in itertools.pairwise([*poses, poses[-1]])])
    opening = gripper_pose(down, geometry)[1][:, 2]
    start = Start(*place, item.height / 2, float(np.arctan2(opening[1], opening[0])))
    spec = build_spec(geometry)
    if present:
        add_body(spec, "object", item, start)
    simulation = Simulation(twin, spec)
    simulation.restart(goals[0])
    time = np.arange(len(goals)) / RATE
    played = simulation.play(time[1:], goals[:-1].copy())
    position = simulation.calibration.quantise(np.vstack([goals[0], played]))
    return Episode(index=index, time=time, position=position, command_time=time, command=goals), start


def demonstrations(places=PLACES, **options):
    return [demonstrate(index, place, **options)[0] for index, place in enumerate(places)]
