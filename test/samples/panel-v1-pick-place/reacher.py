from simreal_ros import PolicySpec, solve_ik


class Reacher:
    spec = PolicySpec(needs_object_pose=True)

    def reset(self, seed):
        pass

    def act(self, observation):
        point = observation.object_pose[:3] - (0, 0, 0.03)
        return solve_ik(point, seed=observation.position, approach=(0, 0, -1))
