"""Worker processes, on this machine's cores or behind the workers of a Dask cluster.

Either way a thread hands one request at a time to a process of its own, so both run the very same code.
On this machine, the workers share one server of a checkpoint, and only one checkpoint is served at a time.
ROS nodes run in real time, so they get fewer workers, and the cores to themselves.
"""

import asyncio
import contextlib
import functools
import itertools
import json
import os
import signal
import subprocess
import sys
import threading
import uuid
from collections.abc import Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any, TypeVar

from simreal_ros.errors import InputError, SimrealError
from simreal_ros.policies.checkpoints.process import ServerProcess
from simreal_ros.policies.loading import as_checkpoint, as_node
from simreal_ros.policies.watchdog import HUNG_EXIT_CODES

KeyT = TypeVar("KeyT")
Message = dict[str, Any]

BEGUN = "begun\n"
"""The line that a worker writes once it has loaded a policy, and begins its episode."""
CONNECT_TIMEOUT = 10
WORKERS_TIMEOUT = 60
_GOODBYE_TIMEOUT = 2.0
MAX_NODES = 8
"""Copies of a ROS node at once. Each takes one of the private ROS domains."""
_START = (
    "import gc, json, sys; sys.path[:] = json.loads(sys.argv[1]); gc.disable(); "
    "from simreal_ros.panels.worker import main; gc.freeze(); gc.enable(); main()"
)
# Workers already fill the cores, and a sum over several threads would differ in its last bits.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class _Process:
    def __init__(self, opening: Message) -> None:
        directory = opening["setup"]["directory"]
        self._process = subprocess.Popen(
            [sys.executable, "-c", _START, json.dumps([os.path.abspath(entry) for entry in sys.path])],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            cwd=directory if os.path.isdir(directory) else None,
            env={**_ONE_THREAD, **os.environ},
            # Ctrl-C is for the panel to handle: here it would look like the policy's crash.
            start_new_session=True,
        )
        self._unsent = json.dumps(opening) + "\n"
        self.busy = self._killed = False

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def ask(self, request: Message) -> Message:
        """The worker's answer or, if it has ended, how it ``died``, if it ``hung`` and had ``begun``."""
        process, self.busy, begun = self._process, True, False
        assert process.stdin is not None and process.stdout is not None
        with contextlib.suppress(OSError, ValueError):
            process.stdin.write(self._unsent + json.dumps(request) + "\n")
            process.stdin.flush()
            while (line := process.stdout.readline()) == BEGUN:
                begun = True
            answer = json.loads(line)
            self._unsent, self.busy = "", False
            return answer
        code = self._kill()
        how = f"exit code {code}" if code >= 0 else signal.Signals(-code).name
        return {"died": how, "hung": code in HUNG_EXIT_CODES, "begun": begun}

    def close(self) -> None:
        if self.busy:
            self._kill()
        with contextlib.suppress(OSError, ValueError, subprocess.TimeoutExpired):
            self._process.communicate(timeout=_GOODBYE_TIMEOUT)
        self._kill()

    def _kill(self) -> int:
        """End the worker, and whatever its policy started. Returns its exit code."""
        if not self._killed:
            self._killed = True
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        return self._process.wait()


_processes: dict[tuple[str, int], _Process] = {}
"""Worker processes by pool and thread. Global, since a Dask worker keeps nothing else between calls."""
_closed: set[str] = set()
_lock = threading.Lock()


def _ask(pool: str, opening: Message, request: Message) -> Message:
    answer = _ask_once(pool, opening, request)
    # A worker that died before the episode began may have died of the policy that it ran before.
    return _ask_once(pool, opening, request) if "died" in answer and not answer["begun"] else answer


def _ask_once(pool: str, opening: Message, request: Message) -> Message:
    key = pool, threading.get_ident()
    with _lock:
        if pool in _closed:
            return {"error": "The panel has ended."}
        # What a thread still holds for another pool was left by a client that was killed.
        for stale in [k for k, p in _processes.items() if k[1] == key[1] and (k != key or not p.alive)]:
            _processes.pop(stale).close()
        if key not in _processes:
            _processes[key] = _Process(opening)
        process = _processes[key]
    return process.ask(request)


def _close(pool: str) -> None:
    with _lock:
        _closed.add(pool)
        ended = [_processes.pop(key) for key in list(_processes) if key[0] == pool]
    for process in ended:
        process.close()


class Pool:
    """A context manager for worker processes. ``opening`` is each worker's first request."""

    def __init__(self, opening: Message, *, workers: int | None = None, scheduler: str | None = None) -> None:
        if workers is not None and workers < 1:
            raise InputError(f"The number of workers is 1 or more, not {workers}.")
        self._name, self._opening = uuid.uuid4().hex, opening
        self._client = None if scheduler is None else _connect(scheduler)
        self._server: tuple[str, ServerProcess] | None = None
        cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
        self._workers = workers or cores
        self._node_copies = min(workers or max(cores // 2, 1), MAX_NODES)
        self._narrow: dict[int, Executor] = {}
        self._executor: Executor = (
            ThreadPoolExecutor(self._workers)
            if self._client is None
            else self._client.get_executor(pure=False)
        )

    @property
    def size(self) -> int:
        return self._workers if self._client is None else max(sum(self._client.nthreads().values()), 1)

    def map(self, requests: Iterable[tuple[KeyT, Message]]) -> Iterator[tuple[KeyT, Message]]:
        """Yield answers as they come. Only a few requests are queued at a time, however many there are."""
        is_shared, executor_for = functools.cache(self._is_shared), functools.cache(self._executor_for)

        def kind(item: tuple[KeyT, Message]) -> tuple[str, Executor]:
            name = item[1].get("policy") or item[1].get("run", [""])[0]
            return name if is_shared(name) else "", executor_for(name)

        for (name, executor), group in itertools.groupby(requests, kind):
            server = {"server": self._serve(name)} if name else {}
            yield from self._map(executor, ((key, request | server) for key, request in group))

    def _executor_for(self, name: str) -> Executor:
        """There is only one of a node that the user starts, and it is on this machine."""
        node = as_node(name, self._directory)
        if node is None or (node.options.command and self._client is not None):
            return self._executor
        width = self._node_copies if node.options.command else 1
        return self._narrow.setdefault(width, ThreadPoolExecutor(width))

    @property
    def _directory(self) -> Path:
        directory = Path(self._opening["setup"]["directory"])
        return directory if directory.is_dir() else Path()

    def _is_shared(self, name: str) -> bool:
        """A cluster's workers cannot reach this host's loopback, so each serves a checkpoint for itself."""
        return self._client is None and as_checkpoint(name, self._directory) is not None

    def _serve(self, name: str) -> str:
        if self._server is None or self._server[0] != name:
            self._end_server()
            checkpoint = as_checkpoint(name, self._directory)
            assert checkpoint is not None
            self._server = name, checkpoint.serve()
        return self._server[1].url

    def _end_server(self) -> None:
        server, self._server = self._server, None
        if server is not None:
            server[1].close()

    def _map(
        self, executor: Executor, requests: Iterable[tuple[KeyT, Message]]
    ) -> Iterator[tuple[KeyT, Message]]:
        waiting, window = iter(requests), 4 * self.size
        running: dict[Future[Message], KeyT] = {}
        while True:
            for key, request in itertools.islice(waiting, window - len(running)):
                running[executor.submit(_ask, self._name, self._opening, request)] = key
            if not running:
                return
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                yield running.pop(future), _answer(future)

    def __enter__(self) -> "Pool":
        return self

    def __exit__(self, *_: object) -> None:
        _close(self._name)
        for executor in self._narrow.values():
            executor.shutdown()
        if self._client is None:
            self._end_server()
            self._executor.shutdown()
            return
        with contextlib.closing(self._client), contextlib.suppress(Exception):  # The cluster may be gone.
            self._executor.shutdown(wait=False)
            self._client.run(_close, self._name, on_error="ignore")


def _answer(future: "Future[Message]") -> Message:
    try:
        answer = future.result()
    except Exception as error:
        raise SimrealError(
            f"A worker could not run an episode ({type(error).__name__}: {error}). Every worker needs this "
            "release of simreal_ros. The finished episodes are kept: run the same command again to resume."
        ) from error
    if "error" in answer:
        raise SimrealError(answer["error"])
    return answer


def _connect(scheduler: str) -> Any:
    try:
        from distributed import Client
    except ImportError as error:
        raise SimrealError("--scheduler needs Dask. Install it: pip install 'dask[distributed]'.") from error
    try:
        client = Client(scheduler, timeout=CONNECT_TIMEOUT, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {scheduler} ({error}). Start one with `dask scheduler`, and give "
            "the address that it prints."
        ) from error
    try:
        client.wait_for_workers(1, timeout=WORKERS_TIMEOUT)
    except (TimeoutError, asyncio.TimeoutError) as error:
        client.close()
        raise SimrealError(
            f"The cluster has no workers. Start some with `dask worker {scheduler}`."
        ) from error
    return client
