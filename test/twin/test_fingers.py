import mujoco
import numpy as np
import pytest
from scipy.spatial import ConvexHull

from simreal_ros.arm.geometry import DEFAULT_GEOMETRY
from simreal_ros.arm.joints import HOME
from simreal_ros.arm.kinematics import fingertip_height, solve_ik
from simreal_ros.twin.file import load_twin
from simreal_ros.twin.fingers import HULLS
from simreal_ros.twin.simulation import Simulation


@pytest.mark.parametrize(
    ("link", "body", "mesh"),
    [
        ("gripper", "gripper", "wrist_roll_follower_so101_v1"),
        ("moving_jaw", "moving_jaw_so101_v1", "moving_jaw_so101_v1"),
    ],
)
def test_a_fingertip_reaches_as_far_as_the_makers_in_every_direction(shared_data, link, body, mesh):
    model = mujoco.MjModel.from_xml_path(str(shared_data / "so101-model" / "so101_new_calib.xml"))
    mesh = model.mesh(mesh)
    geom = np.flatnonzero((model.geom_dataid == mesh.id) & (model.geom_bodyid == model.body(body).id))[0]
    rotation = np.empty(9)
    mujoco.mju_quat2Mat(rotation, model.geom_quat[geom])
    theirs = (
        model.mesh_vert[mesh.vertadr[0] :][: mesh.vertnum[0]] @ rotation.reshape(3, 3).T
        + model.geom_pos[geom]
    )
    ours = np.vstack(list(HULLS[link].values()))
    along = 2 if link == "gripper" else 1
    directions = np.random.default_rng(0).normal(size=(500, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    outward = directions[directions[:, along] < -0.6].T
    hull = theirs[ConvexHull(theirs).vertices]
    assert np.abs((ours @ outward).max(axis=0) - (hull @ outward).max(axis=0)).max() < 0.0012


def test_a_fingertip_that_is_pressed_on_the_table_rests_on_it_and_slides():
    def pressed(y):
        return solve_ik((0.25, y, -0.005), seed=HOME, approach=(0.4, 0, -1))

    def dragged(simulation):
        simulation.restart(solve_ik((0.25, 0, 0.03), seed=HOME, approach=(0.4, 0, -1)))
        for y in (0, 0.05):
            simulation.write(pressed(y))
            simulation.advance(1.5)
        return simulation.read().position

    usual, sticky = Simulation(load_twin()), Simulation(load_twin())
    sticky.model.geom("table").friction[0] = 1.0
    slid, stuck = dragged(usual), dragged(sticky)
    assert abs(fingertip_height(slid, DEFAULT_GEOMETRY)) < 0.001
    assert abs(slid[0]) > abs(stuck[0]) + np.radians(0.2)
