"""A twin whose object is seen only as on a real rig: by the tracker, in the top camera's pictures."""

from simreal_ros.tasks.world import World
from simreal_ros.vision.calibration import rendered_camera
from simreal_ros.vision.tracker import ObjectTracker


class TrackedWorld(World):
    """Ten looks a second, and the last pose lingers for a while after the object is hidden."""

    linger = 0.5

    def __init__(self, twin, task):
        self.tracker = ObjectTracker(rendered_camera(), task.target, task.stands)
        super().__init__(twin, task)

    def reset(self, *arguments):
        super().reset(*arguments)
        self.looked = self.seen = -10.0
        self.last = None

    def true_pose(self):
        return super().object_pose()

    def object_pose(self):
        if self.time - self.looked > 0.095:
            self.looked = self.time
            pose = self.tracker.locate(self.image("top"), self.read().position)
            if pose is not None:
                self.last, self.seen = pose, self.time
        return self.last if self.time - self.seen <= self.linger else None
