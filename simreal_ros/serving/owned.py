"""The server that ``--policy PATH`` starts in LeRobot's Python. See ``policies.checkpoints.process``.

It reads one line of JSON, answers with one, and ends when its input does. Beyond LeRobot and numpy, it and
all that it imports may use only msgpack and websockets, which it borrows.
"""

import json
import os
import signal
import sys
import threading
from pathlib import Path

from simreal_ros.errors import SimrealError
from simreal_ros.policies.served import Served
from simreal_ros.serving.loading import load_model
from simreal_ros.signals import end_with_parent


def _end_at_eof(descriptor: int) -> None:
    os.read(descriptor, 1)
    os._exit(0)


def main() -> None:
    end_with_parent(signal.SIGKILL)  # The thread is for other systems, and for an owner that is gone already.
    request = json.loads(sys.stdin.readline() or sys.exit())
    threading.Thread(target=_end_at_eof, args=(os.dup(0),), daemon=True).start()
    # A library that prints, or asks a question, must not touch the owner's pipes.
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)

    def answer(**values: str) -> None:
        print(json.dumps(values), file=answers, flush=True)

    try:
        server, summary = load_model(Path(request["folder"]), Served(**request["served"]), request["device"])
        server.run("127.0.0.1", 0, lambda url: answer(url=url, summary=summary))
    except SimrealError as error:
        answer(error=str(error))


if __name__ == "__main__":
    main()
