"""The real and the rendered pictures of an episode's ticks, as a policy's cameras would give them."""

from collections.abc import Iterator, Mapping

from simreal_ros.check.moments import Moments, Ticks
from simreal_ros.mirror.moments import Reenactment
from simreal_ros.policies.images import fit_image
from simreal_ros.policies.protocol import PolicySpec
from simreal_ros.rig.twin_arm import NATIVE_SIZE
from simreal_ros.vision.images import Image

_KEPT_BYTES = 500_000_000


class Pictures:
    """Each is shown many times, so they are kept while there is room."""

    def __init__(self, spec: PolicySpec) -> None:
        self._spec = spec
        self._kept: dict[tuple[object, ...], list[Image]] = {}
        self._room = _KEPT_BYTES
        self._twin: tuple[Reenactment, Mapping[str, str]] | None = None

    def draw_with(self, twin: Reenactment, views: Mapping[str, str]) -> None:
        """``views`` has the twin's camera for each of the policy's."""
        self._twin = twin, views

    def real(self, moments: Moments, ticks: Ticks, camera: str, filmed_by: str) -> Iterator[Image]:
        """For the policy's ``camera``, from the source's ``filmed_by``. A damaged video ends early."""
        decoded = moments.clips[filmed_by].pictures(moments.frames(filmed_by, ticks))
        size = None if self._spec.resizes_images else self._spec.cameras[camera]
        fitted = (fit_image(picture, size) if size else picture for picture in decoded)
        return self._keeping((moments, ticks.tobytes(), camera, filmed_by), fitted, len(ticks))

    def rendered(self, moments: Moments, ticks: Ticks, camera: str) -> Iterator[Image]:
        """The twin's pictures of the very frames that ``real`` gives, at the size that a panel draws."""
        assert self._twin is not None
        twin, views = self._twin
        size = NATIVE_SIZE if self._spec.resizes_images else self._spec.cameras[camera]
        stamps = moments.clips[camera].time[moments.frames(camera, ticks)]
        drawn = (twin.image(moments.episode, stamp, views[camera], size) for stamp in stamps)
        return self._keeping((moments, ticks.tobytes(), camera), drawn, len(ticks))

    def _keeping(self, key: tuple[object, ...], pictures: Iterator[Image], count: int) -> Iterator[Image]:
        if key in self._kept:
            yield from self._kept[key]
            return
        kept = []
        for picture in pictures:
            if count * picture.nbytes <= self._room:
                kept.append(picture)
            if len(kept) == count:
                self._kept[key] = kept
                self._room -= count * picture.nbytes
            yield picture
