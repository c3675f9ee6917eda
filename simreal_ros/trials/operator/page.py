"""The operator's page. It moves an arm, so it listens on loopback alone and always wants a token."""

import json
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qs, urlsplit

import jinja2
import pydantic

from simreal_ros import files
from simreal_ros.errors import InputError, SimrealError
from simreal_ros.trials.operator.prompts import Answer, OperatorConsole, Prompt

MAX_REQUEST_BYTES = 8192
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "Content-Security-Policy": "default-src 'self' 'unsafe-inline' data: blob:; frame-ancestors 'none'",
}

_PAGE = jinja2.Environment(loader=jinja2.PackageLoader(__package__, ""), autoescape=True).get_template(
    "page.html"
)

_Response = tuple[HTTPStatus, str, bytes]


class _Reply(files.Document):
    number: int
    """Of the prompt that it answers, so that a double click cannot answer the next one too."""
    action: str
    progress: float | None = pydantic.Field(default=None, strict=True)
    success: bool | None = pydantic.Field(default=None, strict=True)
    reason: str = ""


class PageOperator:
    def __init__(self, console: OperatorConsole) -> None:
        self.console = console
        self.token = secrets.token_urlsafe(24)
        self.url = ""
        self._changed = threading.Condition()
        self._status = "Starting."
        self._number = 0
        self._prompt: Prompt | None = None
        self._answer = Answer(action="quit")

    def tell(self, status: str) -> None:
        self._status = status

    def ask(self, prompt: Prompt) -> Answer:
        with self._changed:
            self._number, self._prompt = self._number + 1, prompt
            self._changed.wait_for(lambda: self._prompt is None)
            return self._answer

    def state(self) -> dict[str, Any]:
        with self._changed:
            number, prompt = self._number, self._prompt
        asked = prompt and {key: getattr(prompt, key) for key in ("text", "actions", "progress", "success")}
        return {
            "status": self._status,
            "stopped": self.console.stopped.is_set(),
            "guidance": self.console.guidance(),
            "prompt": asked and {"number": number, **asked},
        }

    def picture(self) -> bytes | None:
        prompt = self._prompt
        if prompt and prompt.kind == "rescore":
            return prompt.photograph.read_bytes() if prompt.photograph else None
        return self.console.picture()

    def answer(self, body: bytes) -> None:
        try:
            reply = _Reply.model_validate_json(body)
        except pydantic.ValidationError:
            raise InputError("That is no answer that the page sends.") from None
        answer = Answer(**reply.model_dump(exclude={"number"}))
        with self._changed:
            if self._prompt is None or reply.number != self._number:
                raise InputError("That question has been answered already.")
            self._prompt.check(answer)
            self.console.stopped.clear()
            self._prompt, self._answer = None, answer
            self._changed.notify_all()


class _Server(ThreadingHTTPServer):
    operator: PageOperator


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 10

    def do_GET(self) -> None:
        self._serve()

    def do_POST(self) -> None:
        self._serve()

    def log_message(self, format: str, *args: Any) -> None:
        """Silent, since each request's line holds the token."""

    def _serve(self) -> None:
        with suppress(ConnectionError):
            try:
                status, media_type, content = self._route() if self._is_allowed() else _FORBIDDEN
            except SimrealError as error:
                status, media_type, content = HTTPStatus.BAD_REQUEST, "text/plain", str(error).encode()
            self.send_response(status)
            for name, value in {
                **_HEADERS,
                "Content-Type": media_type,
                "Content-Length": len(content),
            }.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(content)

    def _is_allowed(self) -> bool:
        token = parse_qs(urlsplit(self.path).query).get("token", [""])[0]
        # Any port, so that an SSH tunnel works; but no other name, which a web page could point at loopback.
        local = self.headers.get("Host", "").partition(":")[0] in ("127.0.0.1", "localhost")
        return local and secrets.compare_digest(token.encode(), self.server.operator.token.encode())

    def _route(self) -> _Response:
        operator = self.server.operator
        match self.command, urlsplit(self.path).path:
            case "GET", "/":
                console = operator.console
                page = _PAGE.render(task=console.task, hardware_type=console.rig.hardware_type)
                return HTTPStatus.OK, "text/html; charset=utf-8", page.encode()
            case "GET", "/state":
                return HTTPStatus.OK, "application/json", json.dumps(operator.state()).encode()
            case "GET", "/camera":
                picture = operator.picture()
                return (HTTPStatus.OK, "image/jpeg", picture) if picture else _DONE
            case "POST", "/stop":
                operator.console.stop()
            case "POST", "/answer":
                operator.answer(self._body())
            case _:
                return HTTPStatus.NOT_FOUND, "text/plain", b"There is no such page."
        return _DONE

    def _body(self) -> bytes:
        length = self.headers.get("Content-Length", "")
        if not length.isdecimal() or len(length) > 9 or int(length) > MAX_REQUEST_BYTES:
            raise InputError(f"An answer is at most {MAX_REQUEST_BYTES} bytes long.")
        return self.rfile.read(int(length))


_DONE: _Response = (HTTPStatus.NO_CONTENT, "text/plain", b"")
_FORBIDDEN: _Response = (
    HTTPStatus.FORBIDDEN,
    "text/plain",
    b"Open the whole address that `simreal trials` printed, with its token.",
)


@contextmanager
def page_operator(console: OperatorConsole, port: int = 0) -> Iterator[PageOperator]:
    try:
        server = _Server(("127.0.0.1", port), _Handler)
    except (OSError, OverflowError) as error:
        raise InputError(
            f"Cannot serve the page on port {port}: {error}. Choose another --page-port."
        ) from None
    operator = server.operator = PageOperator(console)
    operator.url = f"http://127.0.0.1:{server.server_port}/?token={operator.token}"
    threading.Thread(target=server.serve_forever, args=(0.1,), name="operator", daemon=True).start()
    try:
        yield operator
    finally:
        server.shutdown()
        server.server_close()
