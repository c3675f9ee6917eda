"""The server's side of openpi's websocket protocol, with an episode for each connection."""

import asyncio
import contextlib
import hmac
import logging
import signal
import time
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from http import HTTPStatus
from typing import Any, Protocol

import numpy as np
from websockets.asyncio.server import ServerConnection, serve
from websockets.exceptions import ConnectionClosed
from websockets.frames import CloseCode
from websockets.http11 import Request, Response

from simreal_ros.arm.joints import JOINTS, FloatArray
from simreal_ros.errors import InputError, SimrealError
from simreal_ros.plugins import describe_error
from simreal_ros.policies import wire
from simreal_ros.policies.served import Served

logger = logging.getLogger(__name__)

Frame = dict[str, Any]
"""One observation: arrays by the announced keys."""


class ModelSession(Protocol):
    """A model's state for one client. All sessions are called from one thread."""

    def reset(self) -> None: ...

    def infer(self, frames: Sequence[Frame], prompt: str, seed: int) -> FloatArray:
        """A chunk, from consecutive observations of which the last is now. ``seed`` is for this call."""


class _ClientEpisode:
    def __init__(self, session: ModelSession, served: Served) -> None:
        self._session, self._served = session, served
        self._frames: deque[Frame] = deque(maxlen=served.history)
        self._seeds: np.random.Generator | None = None

    def answer(self, message: bytes | str) -> FloatArray:
        if isinstance(message, str):
            raise InputError("The request is text. Send a binary msgpack map.")
        request = wire.unpack(message)
        if self._seeds is None or "seed" in request:
            self._seeds = np.random.default_rng(int(request.get("seed", 0)))
            self._frames.clear()
            self._session.reset()
        # A client that sends no history is taken to ask on every tick.
        if "history" in request:
            self._frames.clear()
        self._frames.extend(map(self._frame, [*request.get("history", ()), request]))
        prompt = request.get(self._served.prompt_key) or self._served.instruction
        text = prompt.decode() if isinstance(prompt, bytes) else str(prompt)
        return self._session.infer(list(self._frames), text, int(self._seeds.integers(2**32)))

    def _frame(self, request: dict[str, Any]) -> Frame:
        frame = {}
        for key, blank in blank_frame(self._served).items():
            if key not in request:
                raise InputError(f"The policy expects {key}; the request has {list(request)}.")
            array = np.asarray(request[key])
            # Images must be bytes: floats in 0..255 would give wrong actions and no error.
            fits = array.dtype.kind in "fiu" if blank.dtype.kind == "f" else array.dtype == blank.dtype
            if array.shape != blank.shape or not fits:
                raise InputError(
                    f"The policy expects {key} as {blank.dtype} of shape {blank.shape}; "
                    f"the request has {array.dtype} of shape {array.shape}."
                )
            frame[key] = array.astype(blank.dtype)
        return frame


def blank_frame(served: Served) -> Frame:
    """Zeros, of each announced key's shape and type."""
    frame: Frame = {served.state_key: np.zeros(len(JOINTS), np.float32)}
    for key, (width, height) in served.images.items():
        frame[key] = np.zeros((height, width, 3), np.uint8)
    if served.object_pose_key is not None:
        frame[served.object_pose_key] = np.zeros(7, np.float32)
    return frame


class PolicyServer:
    def __init__(self, new_session: Callable[[], ModelSession], served: Served, api_key: str = "") -> None:
        self._new_session, self._served, self._api_key = new_session, served, api_key
        self._idle: list[ModelSession] = []
        # One call at a time: the random generators that each call seeds are global.
        self._model_thread = ThreadPoolExecutor(max_workers=1)

    def warm_up(self) -> FloatArray:
        """Run once on zeros: a model that cannot run says so now, and no client waits for it to compile."""
        session = self._new_session()
        self._idle.append(session)
        episode = _ClientEpisode(session, self._served)
        return self._model_thread.submit(episode.answer, wire.pack(blank_frame(self._served))).result()

    def run(self, host: str, port: int, on_ready: Callable[[str], None]) -> None:
        """Serve until SIGINT or SIGTERM. ``on_ready`` gets the URL once clients can connect."""
        try:
            asyncio.run(self._serve(host, port, on_ready))
        except (OSError, OverflowError) as error:
            raise SimrealError(f"Cannot listen on {host}:{port} ({error}). Choose another --port.") from error
        finally:
            self._model_thread.shutdown(cancel_futures=True)

    async def _serve(self, host: str, port: int, on_ready: Callable[[str], None]) -> None:
        stop = asyncio.Event()
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
        async with serve(
            self._handle,
            host,
            port,
            compression=None,
            max_size=wire.MAX_MESSAGE_BYTES,
            close_timeout=1,
            process_request=self._admit,
            # Only browsers send an origin, and any page could otherwise reach a port on loopback.
            origins=[None],
        ) as server:
            bound = next(iter(server.sockets)).getsockname()[1]
            on_ready(f"ws://{f'[{host}]' if ':' in host else host}:{bound}")
            await stop.wait()

    def _admit(self, connection: ServerConnection, request: Request) -> Response | None:
        if request.path == "/healthz":
            return connection.respond(HTTPStatus.OK, "OK\n")
        offered = ",".join(request.headers.get_all("Authorization")).encode(errors="replace")
        if self._api_key and not hmac.compare_digest(offered, f"Api-Key {self._api_key}".encode()):
            return connection.respond(HTTPStatus.UNAUTHORIZED, "This server needs its API key.\n")
        return None

    async def _handle(self, connection: ServerConnection) -> None:
        session: ModelSession | None = None
        try:
            await connection.send(wire.pack({wire.METADATA_KEY: self._served.announced}))
            async for message in connection:
                if session is None:
                    session = self._idle.pop() if self._idle else await self._call(self._new_session)
                    episode = _ClientEpisode(session, self._served)
                started = time.perf_counter()
                actions = await self._call(episode.answer, message)
                timing = {"infer_ms": 1e3 * (time.perf_counter() - started)}
                await connection.send(wire.pack({"actions": actions, "server_timing": timing}))
        except ConnectionClosed:
            pass
        except Exception as error:
            logger.warning("A request failed: %s", describe_error(error))
            with contextlib.suppress(ConnectionClosed):
                await connection.send(describe_error(error))
                await connection.close(CloseCode.INTERNAL_ERROR, "The previous frame says why.")
        finally:
            if session is not None:
                self._idle.append(session)

    async def _call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        return await asyncio.get_running_loop().run_in_executor(self._model_thread, function, *arguments)
