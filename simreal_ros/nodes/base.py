"""What every node shares: typed parameters, logging, and a clean shutdown on any signal."""

import contextlib
import faulthandler
import gc
import logging
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import rclpy
from rcl_interfaces.msg import ParameterDescriptor, SetParametersResult
from rclpy.clock import Clock, ClockType
from rclpy.executors import SingleThreadedExecutor
from rclpy.node import Node
from rclpy.signals import SignalHandlerOptions

from simreal_ros.errors import InputError
from simreal_ros.graph.parameters import PARAMETERS, Parameter, misspelling
from simreal_ros.graph.supervisor import signals_interrupt
from simreal_ros.nodes.inbox import NeverRun
from simreal_ros.signals import STOP_SIGNALS, ignore_stop_signals

WAKE_S = 0.1
"""Python handles a signal only once rclpy stops waiting, so every node wakes this often."""


def _freeze_gc() -> None:
    """Exempt all that is imported from garbage collection, which would stall control cycles."""
    gc.freeze()
    gc.enable()


class GraphNode(Node):
    """Runs its callbacks in the main thread, until a signal.

    It never runs on ROS time, which may stand still: control, protection and shutdown would stand still too.
    """

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._steady = Clock(clock_type=ClockType.STEADY_TIME)
        self.create_timer(WAKE_S, lambda: None)
        if self.get_parameter("use_sim_time").value:
            self.get_logger().warning("use_sim_time is ignored: this node stamps with the system's clock.")
        self._kind = name
        self._declared: dict[str, Parameter] = {}
        for key, parameter in PARAMETERS.get(name, {}).items():
            if parameter.default not in (None, []):
                self._declare(key, parameter)
        self.add_on_set_parameters_callback(self._check_change)

    def create_timer(self, *arguments: Any, **options: Any) -> Any:
        return super().create_timer(*arguments, **{"clock": self._steady, **options})

    def create_publisher(self, *arguments: Any, **options: Any) -> Any:
        # Skip its QoS event callbacks: they slow every wait, and the subscriber gets the same warnings.
        return super().create_publisher(*arguments, **{"callback_group": NeverRun(), **options})

    def _declare(self, name: str, parameter: Parameter) -> None:
        self._declared[name] = parameter
        # Dynamic, so that `-p duration:=5` need not be spelt 5.0.
        descriptor = ParameterDescriptor(
            description=parameter.description, read_only=not parameter.settable, dynamic_typing=True
        )
        self.declare_parameter(name, parameter.default, descriptor)

    def option(self, name: str) -> Any:
        """The present value of one of this node's ``PARAMETERS``."""
        try:
            return self._declared[name].convert(self.get_parameter(name).value)
        except ValueError as error:
            raise InputError(f"The parameter {name} {error}.") from None

    def parameter(self, name: str, default: Any, description: str = "") -> Any:
        """As ``option``, where only the node knows the default. One that is not listed is settable."""
        if name not in self._declared:
            listed = PARAMETERS.get(self._kind, {}).get(name, Parameter(default, description, settable=True))
            self._declare(name, replace(listed, default=default))
        return self.option(name)

    def _check_change(self, changes: Sequence[Any]) -> SetParametersResult:
        for change in changes:
            # The first call for each is its declaration, whose value `option` checks.
            if change.name in self._declared and self.has_parameter(change.name):
                try:
                    self._declared[change.name].convert(change.value)
                except ValueError as error:
                    return SetParametersResult(successful=False, reason=f"{change.name} {error}.")
        return SetParametersResult(successful=True)

    def warn_of_misspellings(self) -> None:
        # rclpy has no public list of the parameters that a node was given and never declared.
        for name in self._parameter_overrides:
            if not self.has_parameter(name) and (warning := misspelling(self._kind, name)):
                self.get_logger().warning(warning)

    def now_ns(self) -> int:
        return time.time_ns()

    def run(self) -> None:
        # A flag, not an exception: a signal must not cut a serial exchange or a bag's write in two.
        signalled = threading.Event()
        for number in STOP_SIGNALS:
            signal.signal(number, lambda *_: signalled.set())
        executor = SingleThreadedExecutor()
        executor.add_node(self)
        _freeze_gc()
        while not signalled.is_set():
            executor.spin_once()

    def close(self) -> None:
        """Called after ``run``, even if that raised."""

    def destroy_node(self) -> None:
        try:
            super().destroy_node()
        except ValueError:  # Ctrl-C left a publisher or a subscription half made. rclpy has now dropped it.
            super().destroy_node()


class ScriptNode(GraphNode):
    """Runs ``script`` in the main thread, beside its callbacks, and ends with it."""

    def script(self) -> None:
        """The node's work. A signal reaches it as KeyboardInterrupt."""

    def run(self) -> None:
        with signals_interrupt(), spinning(self), contextlib.suppress(KeyboardInterrupt):
            self.script()


@contextlib.contextmanager
def spinning(node: GraphNode) -> Iterator[None]:
    """Run a node's callbacks in a thread of their own."""
    executor = SingleThreadedExecutor(context=node.context)
    executor.add_node(node)
    done = threading.Event()
    failures: list[Exception] = []

    def spin() -> None:
        try:
            while not done.is_set():
                executor.spin_once()
        except Exception as error:
            # The main thread would wait for ever on callbacks that no longer run.
            failures.append(error)
            os.kill(os.getpid(), signal.SIGTERM)

    _freeze_gc()
    thread = threading.Thread(target=spin, name="callbacks", daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        executor.wake()
        thread.join()
        executor.shutdown()
        if failures:
            raise failures[0]


@contextlib.contextmanager
def ros_context(arguments: Sequence[str] = ()) -> Iterator[None]:
    # rclpy's own handlers would shut ROS down before the arm was frozen and the bag closed.
    rclpy.init(args=["simreal", *arguments], signal_handler_options=SignalHandlerOptions.NO)
    try:
        yield
    finally:
        rclpy.try_shutdown()


class _RosLog(logging.Handler):
    """Sends the library's log through a node's logger, and so to ``rosout``."""

    def __init__(self, node: GraphNode) -> None:
        super().__init__()
        self._logger = node.get_logger()

    def emit(self, record: logging.LogRecord) -> None:
        # rclpy ties a severity to each line of source, so these cannot be one call.
        if record.levelno >= logging.ERROR:
            self._logger.error(record.getMessage())
        elif record.levelno >= logging.WARNING:
            self._logger.warning(record.getMessage())
        else:
            self._logger.info(record.getMessage())


def run_node(make: Callable[[], GraphNode], arguments: Sequence[str]) -> None:
    faulthandler.enable()  # so that a crash inside DDS, GL or a codec says where it was
    with ros_context(arguments):
        node = make()
        node.warn_of_misspellings()
        library = logging.getLogger("simreal_ros")
        handlers, library.handlers = library.handlers, [_RosLog(node)]
        try:
            node.run()
        finally:
            ignore_stop_signals()
            node.close()
            library.handlers = handlers
            node.destroy_node()
