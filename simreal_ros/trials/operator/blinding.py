"""Keeping a policy's own output from the operator, who could tell from it which policy is running."""

import logging
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TextIO

OUTPUT_FILE_NAME = "policy_output.log"


@contextmanager
def reserve_stdout() -> Iterator[None]:
    """Send stdout to stderr, so that a user's task or package that prints cannot spoil a result in JSON."""
    sys.stdout.flush()
    with open(os.dup(1), "wb") as stdout:
        os.dup2(2, 1)
        try:
            yield
        finally:
            sys.stdout.flush()
            os.dup2(stdout.fileno(), 1)


@contextmanager
def divert_output(folder: Path) -> Iterator[TextIO]:
    """Send stdout and stderr to a file in ``folder``. Yields the real stderr, where our own log stays."""
    path = folder / OUTPUT_FILE_NAME
    with path.open("ab") as file, ExitStack() as restore:
        restore.callback(_remove_if_empty, path)
        for descriptor, stream in ((1, sys.stdout), (2, sys.stderr)):
            stream.flush()
            terminal = restore.enter_context(open(os.dup(descriptor), "w"))
            restore.callback(os.dup2, terminal.fileno(), descriptor)
            restore.callback(stream.flush)
            os.dup2(file.fileno(), descriptor)
            for handler in logging.getLogger("simreal_ros").handlers:
                if isinstance(handler, logging.StreamHandler) and handler.stream is stream:
                    restore.callback(handler.setStream, handler.setStream(terminal))
        yield terminal


def _remove_if_empty(path: Path) -> None:
    """So that a request that is refused leaves no folder behind."""
    if not path.stat().st_size:
        path.unlink()
