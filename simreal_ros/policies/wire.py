"""openpi's messages: msgpack, with a numpy array as a map of its bytes, type and shape."""

from typing import Any

import msgpack
import numpy as np

MAX_MESSAGE_BYTES = 256 << 20
METADATA_KEY = "simreal"
API_KEY_VARIABLE = "SIMREAL_API_KEY"
_PLAIN_KINDS = "biufSU"


def pack(message: dict[str, Any]) -> bytes:
    return msgpack.packb(message, default=_from_numpy)


def unpack(frame: bytes) -> dict[str, Any]:
    """Raises ValueError for anything but a map of plain values and arrays."""
    try:
        message = msgpack.unpackb(frame, object_hook=_to_numpy)
    except (msgpack.UnpackException, ValueError, TypeError, KeyError, OverflowError) as error:
        raise ValueError(f"it is not openpi's msgpack ({error or type(error).__name__})") from error
    if not isinstance(message, dict):
        raise ValueError(f"it holds a {type(message).__name__}, not a map")
    return message


def _from_numpy(value: Any) -> dict[bytes, Any]:
    if not isinstance(value, np.ndarray | np.generic):
        raise TypeError(f"a {type(value).__name__} cannot be sent")
    dtype = _plain(value.dtype).str
    if isinstance(value, np.generic):
        return {b"__npgeneric__": True, b"data": value.item(), b"dtype": dtype}
    return {b"__ndarray__": True, b"data": value.tobytes(), b"dtype": dtype, b"shape": value.shape}


def _to_numpy(fields: dict[Any, Any]) -> Any:
    if b"__ndarray__" in fields:
        return np.frombuffer(fields[b"data"], _plain(np.dtype(fields[b"dtype"]))).reshape(fields[b"shape"])
    if b"__npgeneric__" in fields:
        return _plain(np.dtype(fields[b"dtype"])).type(fields[b"data"])
    return fields


def _plain(dtype: np.dtype[Any]) -> np.dtype[Any]:
    if dtype.kind not in _PLAIN_KINDS:
        raise ValueError(f"arrays of {dtype} are not allowed")
    return dtype
