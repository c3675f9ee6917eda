"""Rendering a model, with or without a GPU or a display.

The GL backend is loaded here on first use, not chosen through ``MUJOCO_GL`` before MuJoCo is imported.
So the order of imports does not matter, and a machine without GL can do everything but render.
"""

import contextlib
import ctypes.util
import importlib
import math
import os
import sys
import threading
import warnings
from collections.abc import Collection
from functools import cache
from typing import Any, TypeAlias

import mujoco
import numpy as np
from numpy.typing import NDArray

from simreal_ros.arm.joints import FloatArray
from simreal_ros.errors import InputError, SimrealError, unknown_choice

Image: TypeAlias = NDArray[np.uint8]
Size: TypeAlias = tuple[int, int]
"""Width and height in pixels."""

MAX_SIDE = 4096

_LIBRARIES = {"egl": "EGL", "osmesa": "OSMesa"}
_REMEDY = (
    "On Debian or Ubuntu, `sudo apt install libegl1 libgl1 libgl1-mesa-dri` is enough, even with no GPU."
)
_loading = threading.Lock()


def _candidates() -> tuple[str, ...]:
    asked = os.environ.get("MUJOCO_GL", "").strip().lower()
    if asked in ("disable", "disabled", "off", "false", "0"):
        return ()
    if asked in ("egl", "osmesa", "glfw", "cgl"):
        return (asked,)
    return {"linux": ("egl", "osmesa", "glfw"), "darwin": ("cgl",)}.get(sys.platform, ("glfw",))


# Now rather than on first use: adding to the environment can crash another thread that is reading it.
if _candidates() and _candidates()[0] in _LIBRARIES:
    os.environ.setdefault("PYOPENGL_PLATFORM", _candidates()[0])


def _load(name: str) -> Any:
    """A GL backend's context class. Raises if it cannot make a context."""
    if name in _LIBRARIES and not ctypes.util.find_library(_LIBRARIES[name]):
        raise ImportError(f"lib{_LIBRARIES[name]} is not installed")
    if name in _LIBRARIES and os.environ.get("PYOPENGL_PLATFORM") != name:
        os.environ["PYOPENGL_PLATFORM"] = name
    modules = set(sys.modules)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("error", module="glfw")
            context_class = importlib.import_module(f"mujoco.{name}").GLContext
            if name == "glfw":  # Without this default, one that fails to start prints a traceback as it goes.
                context_class = type("GLContext", (context_class,), {"_context": None})
            context_class(16, 16).free()
    except Exception:
        # PyOpenGL binds to one platform as it is imported, so the next backend needs it afresh.
        for module in set(sys.modules) - modules:
            if module.partition(".")[0] == "OpenGL":
                del sys.modules[module]
        raise
    return context_class


@cache
def _backend() -> tuple[Any, str | None]:
    failures = []
    for name in _candidates():
        try:
            return _load(name), None
        except Exception as error:  # Drivers and their bindings fail in every way there is.
            failures.append(f"{name}: {' '.join(str(error).split())[:80] or type(error).__name__}")
    if not failures:
        return None, "Cameras cannot be rendered, because MUJOCO_GL turns OpenGL off. Unset it."
    return None, f"Cameras cannot be rendered, because OpenGL is missing ({'; '.join(failures)}). {_REMEDY}"


def gl_problem() -> str | None:
    """None where rendering works; otherwise why not, and how to get it."""
    with _loading:
        return _backend()[1]


def camera_id(model: mujoco.MjModel, camera: str) -> int:
    if (found := mujoco.mj_name2id(model, mujoco.mjtObj.mjOBJ_CAMERA, camera)) < 0:
        raise unknown_choice("camera", camera, [model.camera(index).name for index in range(model.ncam)])
    return found


def intrinsics(model: mujoco.MjModel, camera: str, size: Size) -> FloatArray:
    """The 3x3 camera matrix of a rendered view, as in OpenCV: pixel centres are at whole numbers."""
    width, height = size
    focal = height / 2 / math.tan(math.radians(model.cam_fovy[camera_id(model, camera)]) / 2)
    return np.array([[focal, 0, (width - 1) / 2], [0, focal, (height - 1) / 2], [0, 0, 1]])


def check_size(size: Size) -> None:
    if min(size) < 1 or max(size) > MAX_SIDE:
        raise InputError(f"Cannot render {size[0]}x{size[1]} pixels: each side may be 1 to {MAX_SIDE}.")


def update_poses(model: mujoco.MjModel, data: mujoco.MjData) -> None:
    """All of ``mj_forward`` that a picture of ``qpos`` needs."""
    mujoco.mj_kinematics(model, data)
    mujoco.mj_comPos(model, data)
    mujoco.mj_camlight(model, data)


class Renderer(contextlib.AbstractContextManager["Renderer"]):
    """Renders any camera of one model at any size. Make, use and close it in one thread."""

    def __init__(self, model: mujoco.MjModel) -> None:
        self._gl: Any = None
        if problem := gl_problem():
            raise SimrealError(problem)
        self.model = model
        self._scene = mujoco.MjvScene(model, maxgeom=model.ngeom + 100)
        self._option = mujoco.MjvOption()
        self._camera = mujoco.MjvCamera()
        self._camera.type = mujoco.mjtCamera.mjCAMERA_FIXED
        self._gl = _backend()[0](16, 16)
        self._gl.make_current()
        self._context = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50)
        # It grows on demand. Without a GPU, a buffer larger than the frame costs time.
        mujoco.mjr_resizeOffscreen(16, 16, self._context)
        mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, self._context)

    def render(self, data: mujoco.MjData, camera: str, size: Size = (640, 480)) -> Image:
        """RGB, height by width by 3, of the poses that the last ``mj_step`` or ``mj_forward`` computed."""
        return self._draw(data, camera, size)

    def render_cutout(
        self, data: mujoco.MjData, camera: str, size: Size, without: Collection[int]
    ) -> tuple[Image, NDArray[np.bool_]]:
        """A picture without the geoms of these ids, and the mask of the pixels where anything was drawn."""
        depth = np.empty((size[1], size[0]), np.float32)
        return self._draw(data, camera, size, without, depth), depth[::-1] < 1

    def render_geom_ids(self, data: mujoco.MjData, camera: str, size: Size) -> NDArray[np.int32]:
        """Which geom each pixel shows, or -1."""
        flags = [mujoco.mjtRndFlag.mjRND_SEGMENT.value, mujoco.mjtRndFlag.mjRND_IDCOLOR.value]
        self._scene.flags[flags] = 1
        try:
            segments = self.render(data, camera, size) @ np.array([1, 1 << 8, 1 << 16])
        finally:
            self._scene.flags[flags] = 0
        ids = np.full(self._scene.ngeom + 1, -1, np.int32)
        for geom in self._scene.geoms[: self._scene.ngeom]:
            if geom.objtype == mujoco.mjtObj.mjOBJ_GEOM:
                ids[geom.segid + 1] = geom.objid
        return ids[segments]

    def _draw(
        self, data: mujoco.MjData, camera: str, size: Size, without: Collection[int] = (), depth: Any = None
    ) -> Image:
        width, height = size
        if self._gl is None:
            raise SimrealError("The renderer is closed.")
        check_size(size)
        self._camera.fixedcamid = camera_id(self.model, camera)
        self._gl.make_current()
        context = self._context
        if width > context.offWidth or height > context.offHeight:
            mujoco.mjr_resizeOffscreen(max(width, context.offWidth), max(height, context.offHeight), context)
            mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, context)
        hidden = list(without)
        groups = self.model.geom_group[hidden]
        self.model.geom_group[hidden] = mujoco.mjNGROUP - 1
        mujoco.mjv_updateScene(
            self.model, data, self._option, None, self._camera, mujoco.mjtCatBit.mjCAT_ALL, self._scene
        )
        self.model.geom_group[hidden] = groups
        viewport = mujoco.MjrRect(0, 0, width, height)
        mujoco.mjr_render(viewport, self._scene, context)
        pixels = np.empty((height, width, 3), np.uint8)
        mujoco.mjr_readPixels(pixels, depth, viewport, context)
        return pixels[::-1].copy()

    def close(self) -> None:
        gl, self._gl = self._gl, None
        if gl is not None:
            # Freed under another context, these names would delete that one's buffers.
            gl.make_current()
            self._context.free()
            gl.free()

    def __exit__(self, *_: object) -> None:
        self.close()

    def __del__(self) -> None:
        # At exit the display may be gone, and with it everything that there was to free.
        with contextlib.suppress(Exception):
            self.close()
