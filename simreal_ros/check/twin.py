"""Showing a policy a twin's pictures of a source's moments, and what is found."""

from collections.abc import Sequence
from dataclasses import dataclass

from simreal_ros.arm.cameras import CAMERAS, is_on_wrist
from simreal_ros.check import record
from simreal_ros.check.asking import Asker
from simreal_ros.check.belief import FEWEST_EPISODES, FramePair, show_twin, worst_frames
from simreal_ros.check.imitation import Actions
from simreal_ros.check.record import Belief, Subject
from simreal_ros.episodes.source import Source
from simreal_ros.mirror.moments import Reenactment
from simreal_ros.mirror.task import mirror_task
from simreal_ros.policies.external import NodeSource
from simreal_ros.policies.names import parse
from simreal_ros.policies.remote import ServerSource
from simreal_ros.tasks.task import Task
from simreal_ros.twin.file import Twin
from simreal_ros.vision.bench import Bench


@dataclass(frozen=True, kw_only=True, eq=False)
class TwinScene:
    source: Source
    twin: Twin
    bench: Bench | None
    task: Task | None
    """Without one, the object is the one that the demonstrations suggest."""

    def reenact(self) -> Reenactment:
        task = self.task or Task(mirror_task(self.source, self.twin, name="demonstrated").document)
        return Reenactment(self.source, self.twin, task, self.bench)

    def stand_ins(self, cameras: Sequence[str]) -> dict[str, str]:
        """For each camera that the twin cannot draw, its own on the same mount."""
        drawable = {*CAMERAS, *(self.bench.cameras if self.bench else ())}
        return {one: "wrist" if is_on_wrist(one) else "top" for one in cameras if one not in drawable}


@dataclass(frozen=True, eq=False)
class TwinFinding:
    belief: Belief | None = None
    pairs: Sequence[FramePair] = ()
    why_not: str = ""


def _is_identified(name: str) -> bool:
    """Whether the policy's digest changes when its weights do."""
    source = parse(name)
    if isinstance(source, NodeSource):
        return bool(source.options.command)
    return not isinstance(source, ServerSource) or bool(source.announcement().digest)


def judge_twin(
    asker: Asker,
    actions: Actions,
    scene: TwinScene,
    name: str,
    subject: Subject,
    *,
    until: float,
    progress: bool,
) -> TwinFinding:
    """``actions`` are the policy's on the real pictures."""
    if not (cameras := tuple(asker.spec.cameras)):
        return TwinFinding(why_not="The policy reads no camera, so the twin's pictures cannot mislead it.")
    if len(actions) < FEWEST_EPISODES:
        return TwinFinding(why_not="The twin was not judged: one episode does not show how actions vary.")
    with scene.reenact() as drawn:
        asker.pictures.draw_with(drawn, {camera: camera for camera in cameras} | scene.stand_ins(cameras))
        # Where nothing was lifted, the twin does not know where to draw the object.
        staged = {moments: one for moments, one in actions.items() if moments.episode in drawn.demonstrations}
        object_drawn = len(staged) >= FEWEST_EPISODES
        answers = show_twin(asker, staged if object_drawn else actions, until=until, progress=progress)
        if answers is None:
            return TwinFinding(why_not="The twin was not judged: time ran out. Raise --max-seconds.")
        pairs = worst_frames(asker, answers)
    alone = {camera: answers.shift((camera,)) for camera in cameras}
    together = answers.shift(cameras)
    assert together is not None  # Every chunk has a first step.
    belief = Belief(
        subject=subject,
        identified=_is_identified(name),
        policy=name,
        source=str(scene.source.path),
        created=record.now(),
        episodes=len(answers.episodes),
        together=together,
        cameras={camera: shift for camera, shift in alone.items() if shift},
        joints=answers.by_joint(cameras),
        around_grasps=answers.shift(cameras, answers.around_grasps()),
        noise=answers.noise,
        stand_ins=scene.stand_ins(cameras),
        object_drawn=object_drawn,
    )
    return TwinFinding(belief, pairs)
