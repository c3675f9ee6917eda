"""Where a view goes: to a page, to a file, or to both."""

import contextlib
import logging
from collections.abc import Iterator
from pathlib import Path

import rerun as rr

from simreal_ros import files
from simreal_ros.view.server import Addresses, silence_analytics

logger = logging.getLogger(__name__)


@contextlib.contextmanager
def open_stream(viewer: Addresses | None, file: Path | None) -> Iterator[rr.RecordingStream]:
    """The file appears only if the block succeeds."""
    silence_analytics()
    with contextlib.ExitStack() as stack:
        sinks: list[rr.GrpcSink | rr.FileSink] = [rr.GrpcSink(viewer.relay)] if viewer else []
        if file:
            scratch = stack.enter_context(files.replacing(file))
            scratch.touch()  # Python's error names the cause, unlike Rerun's.
            sinks.append(rr.FileSink(scratch))
        stream = rr.RecordingStream("simreal", send_properties=False)
        stream.set_log_time_enabled(False)
        stream.set_sinks(*sinks)
        stack.callback(stream.disconnect)
        yield stream
    if file:
        logger.info("Wrote %s, which `rerun` opens.", file)
