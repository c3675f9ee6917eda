"""A server that behaves as openpi's ``WebsocketPolicyServer`` does (openpi 15a9616), with none of our code.

It speaks first, infers on its event loop, sends a traceback as text before closing with 1011, and knows
nothing of resets or seeds. A policy may also raise ``Drop``, to cut the connection as a crash would.
"""

import asyncio
import contextlib
import threading
import traceback

import msgpack
import numpy as np
from websockets.asyncio.server import serve
from websockets.exceptions import ConnectionClosed

from support import wait_for


class Drop(Exception):
    pass


def encode(message):
    def array(value):
        fields = {b"dtype": value.dtype.str}
        if isinstance(value, np.ndarray):
            return fields | {b"__ndarray__": True, b"data": value.tobytes(), b"shape": value.shape}
        return fields | {b"__npgeneric__": True, b"data": value.item()}

    return msgpack.packb(message, default=array)


def decode(frame):
    def array(fields):
        if b"__ndarray__" in fields:
            return np.ndarray(fields[b"shape"], fields[b"dtype"], fields[b"data"])
        return fields

    return msgpack.unpackb(frame, object_hook=array)


class OpenpiServer:
    """``infer(request)`` returns a map, or bytes to be sent as they are."""

    def __init__(self, infer, metadata=None):
        self.infer, self.metadata = infer, metadata or {}
        self.requests, self.headers, self.url = [], [], None
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve()), daemon=True)

    def __enter__(self):
        self._thread.start()
        wait_for(lambda: self.url, "the server to listen")
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join(30)

    async def _serve(self):
        self._loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
        async with serve(
            self._talk, "127.0.0.1", 0, compression=None, max_size=None, close_timeout=1
        ) as server:
            self.url = f"ws://127.0.0.1:{server.sockets[0].getsockname()[1]}"
            await self._stop.wait()

    async def _talk(self, client):
        self.headers.append(client.request.headers)
        with contextlib.suppress(ConnectionClosed):
            await client.send(encode(self.metadata))
            async for frame in client:
                self.requests.append(decode(frame))
                try:
                    reply = self.infer(self.requests[-1])
                except Drop:
                    client.transport.abort()
                    return
                except Exception:
                    await client.send(traceback.format_exc())
                    await client.close(1011, "Internal server error.")
                    return
                if isinstance(reply, dict):
                    reply = encode(reply | {"server_timing": {"infer_ms": np.float32(1.0)}})
                await client.send(reply)
