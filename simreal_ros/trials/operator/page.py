"""The operator's web page. It can move the arm, so it listens on loopback only and requires a token."""

import secrets
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from http import HTTPStatus
from typing import Any

import flask
import pydantic
from flask.typing import ResponseReturnValue
from werkzeug.serving import WSGIRequestHandler, make_server

from simreal_ros.arm.fault import Cause
from simreal_ros.errors import InputError, SimrealError
from simreal_ros.trials.operator.prompts import QUIET_S, Answer, OperatorConsole, Prompt, parse_progress

MAX_REQUEST_BYTES = 8192
LOST_S = 3.0
"""The operator is lost after this long without a round trip. A browser's hidden tab makes one a second."""
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": "default-src 'self' 'unsafe-inline' data: blob:; frame-ancestors 'none'",
}
_TEXT = {"Content-Type": "text/plain; charset=utf-8"}
_NO_CONTENT = ("", HTTPStatus.NO_CONTENT)


@dataclass(frozen=True, kw_only=True)
class _PageAnswer(Answer):
    number: int
    """The number of the prompt that it answers, so that a double click cannot answer the next one too."""
    typed: str | None = None
    """The progress as it was typed. A browser's own number field reads 0,1 as 1."""


class PageOperator:
    """An ``Operator`` who answers in a browser. ``app`` is the page's WSGI application."""

    def __init__(self, console: OperatorConsole) -> None:
        self._console = console
        self.token = secrets.token_urlsafe(24)
        self.url = ""
        self._answered = threading.Condition()
        self._status = "Starting."
        self._number = 0
        self._prompt: Prompt | None = None
        self._answer = Answer(action="quit")
        self._heard_at = 0.0
        self.visited = threading.Event()
        self._ended, self._told_of_end = "", threading.Event()
        app = self.app = flask.Flask(__name__, static_folder=None, template_folder=".")
        app.before_request(self._refuse_bad_request)
        app.after_request(_add_headers)
        app.register_error_handler(SimrealError, lambda error: (str(error), HTTPStatus.BAD_REQUEST, _TEXT))
        app.get("/")(self._get_page)
        app.get("/state")(self._get_state)
        app.get("/camera")(self._get_camera)
        app.post("/stop")(self._post_stop)
        app.post("/done")(self._post_done)
        app.post("/answer")(self._post_answer)
        app.post("/draft")(self._post_draft)

    def tell(self, status: str) -> None:
        self._status = status

    def ask(self, prompt: Prompt) -> Answer:
        with self._answered:
            self._number, self._prompt = self._number + 1, prompt
            self._answered.wait_for(lambda: self._prompt is None)
            return self._answer

    def end(self, how: str) -> None:
        """Tell an open page that the sitting is over, or it would warn of a lost connection."""
        self._ended = how
        if self.visited.is_set():
            self._told_of_end.wait(LOST_S / 2)

    def watch(self, closed: threading.Event) -> None:
        """Freeze an arm that may move while a page that was open cannot stop it, until ``closed`` is set."""
        while not closed.wait(0.1):
            if self.visited.is_set() and self._prompt is None and time.monotonic() - self._heard_at > LOST_S:
                self._console.lose_operator("The operator's page lost its connection")

    def _hear(self) -> bool:
        """Whether the request is recent. The page echoes the time of the last state that reached it."""
        now = time.monotonic()
        if recent := now - flask.request.args.get("seen", now, type=float) < LOST_S:
            self._heard_at = now
            self.visited.set()
        return recent

    def _refuse_bad_request(self) -> ResponseReturnValue | None:
        request = flask.request
        # Any port, so that an SSH tunnel works; but no other name, which a web page could point at loopback.
        local = request.headers.get("Host", "").partition(":")[0] in ("127.0.0.1", "localhost")
        token = request.args.get("token", "")
        if not (local and secrets.compare_digest(token.encode(), self.token.encode())):
            advice = "Open the whole address that `simreal trials` printed, with its token."
            return advice, HTTPStatus.FORBIDDEN, _TEXT
        if (request.content_length or 0) > MAX_REQUEST_BYTES or "Transfer-Encoding" in request.headers:
            raise InputError(f"An answer states its length, which is at most {MAX_REQUEST_BYTES} bytes.")
        return None

    def _get_page(self) -> ResponseReturnValue:
        console = self._console
        return flask.render_template(
            "page.html",
            task=console.task,
            hardware_type=console.rig.hardware_type,
            cameras=console.cameras,
            quiet_ms=round(1000 * QUIET_S),
        )

    def _get_state(self) -> ResponseReturnValue:
        self._hear()
        with self._answered:
            number, prompt = self._number, self._prompt
        if ended := self._ended:
            self._told_of_end.set()
        console, now = self._console, time.monotonic()
        began, running, fault = console.began, console.is_running(), console.rig.fault
        # From the rig itself, since the trials learn of a fault only when their next call fails.
        trouble = fault.reason if fault and fault.cause is not Cause.STOP else ""
        return {
            "time": now,
            "ended": ended,
            "status": self._status if began is None or running else "The trial is over, and the arm holds.",
            "elapsed": now - began if began is not None and running else None,
            "stopped": console.stopped.is_set(),
            "fault": "" if prompt and trouble in prompt.text else trouble,
            "guidance": console.guidance(),
            "ghosts": console.ghosted,
            "prompt": prompt and _shown(prompt, number),
        }

    def _get_camera(self) -> ResponseReturnValue:
        prompt, cameras = self._prompt, self._console.cameras
        camera = flask.request.args.get("name", next(iter(cameras), ""))
        if camera not in cameras:
            picture = None
        elif prompt and prompt.past:
            picture = prompt.photograph.read_bytes() if prompt.photograph and camera == cameras[0] else None
        else:
            picture = self._console.picture(camera)
        return flask.Response(picture, mimetype="image/jpeg") if picture else _NO_CONTENT

    def _post_done(self) -> ResponseReturnValue:
        self._console.finish_trial()
        return _NO_CONTENT

    def _post_stop(self) -> ResponseReturnValue:
        self._console.stop()
        return _NO_CONTENT

    def _post_answer(self) -> ResponseReturnValue:
        answer = _posted_answer()
        # An answer that was held up on its way must not start the arm now.
        if not self._hear():
            raise InputError("That answer took too long to arrive. Give it again.")
        with self._answered:
            prompt = self._open_prompt(answer)
            prompt.check(answer)
            if answer.action == "quit":
                _keep_draft(prompt, answer)
            self._console.note_answer()
            self._prompt, self._answer = None, answer
            self._answered.notify_all()
        return _NO_CONTENT

    def _post_draft(self) -> ResponseReturnValue:
        draft = _posted_answer()
        with self._answered:
            if self._prompt and draft.number == self._number:
                _keep_draft(self._prompt, draft)
        return _NO_CONTENT

    def _open_prompt(self, answer: _PageAnswer) -> Prompt:
        if self._prompt is None or answer.number != self._number:
            raise InputError("That question has been answered already.")
        return self._prompt


def _shown(prompt: Prompt, number: int) -> dict[str, object]:
    return {
        "number": number,
        "stages": [asdict(stage) for stage in prompt.stages],
        "stage": prompt.stage_of(prompt.progress, prompt.success),
        **{key: getattr(prompt, key) for key in ("text", "actions", "progress", "success", "past")},
    }


def _posted_answer() -> _PageAnswer:
    try:
        answer = pydantic.TypeAdapter(_PageAnswer).validate_json(flask.request.get_data(), strict=True)
    except pydantic.ValidationError:
        raise InputError("The request is not a valid answer.") from None
    return answer if answer.typed is None else replace(answer, progress=parse_progress(answer.typed))


def _keep_draft(prompt: Prompt, draft: Answer) -> None:
    if prompt.keep_draft and (draft.progress is None or 0 <= draft.progress <= 1):
        prompt.keep_draft(draft)


def _add_headers(response: flask.Response) -> flask.Response:
    response.headers.update(_HEADERS)
    return response


class _SilentHandler(WSGIRequestHandler):
    timeout = 10

    def log(self, type: str, message: str, *args: Any) -> None:
        """Log nothing, because each request line contains the token."""


@contextmanager
def page_operator(console: OperatorConsole, port: int = 0) -> Iterator[PageOperator]:
    """Serve the page while the block runs. Port 0 picks a free port."""
    operator = PageOperator(console)
    try:
        # Bound here, because Werkzeug exits the process if it cannot bind.
        with socket.create_server(("127.0.0.1", port)) as listener:
            host, port = listener.getsockname()
            server = make_server(
                host, port, operator.app, threaded=True, request_handler=_SilentHandler, fd=listener.fileno()
            )
    except (OSError, OverflowError) as error:
        raise InputError(
            f"Cannot serve the page on port {port}: {error}. Choose another --page-port."
        ) from None
    operator.url = f"http://{host}:{port}/?token={operator.token}"
    threading.Thread(target=server.serve_forever, args=(0.1,), name="operator", daemon=True).start()
    closed = threading.Event()
    threading.Thread(target=operator.watch, args=(closed,), name="presence", daemon=True).start()
    try:
        yield operator
    except BaseException as error:
        console.rig.freeze()  # First, since telling the page takes a moment.
        # An error's own words may name a policy.
        operator.end("interrupted" if isinstance(error, KeyboardInterrupt) else "failed")
        raise
    else:
        closed.set()
        operator.end("closed")
    finally:
        closed.set()
        server.shutdown()
