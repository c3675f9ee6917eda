import os
import threading

from simreal_ros.rig.terminal import parse_keys, read_line


def test_lines_are_read_one_at_a_time_up_to_the_end_of_input():
    reader, writer = os.pipe()
    os.write(writer, " redo Café \r\n\nlast".encode())
    os.close(writer)
    assert [read_line(reader) for _ in range(4)] == ["redo Café", "", "last", None]
    os.close(reader)


def test_a_cancelled_read_returns_without_an_answer():
    (reader, writer), cancel = os.pipe(), threading.Event()
    os.write(writer, b"unfinished")
    assert read_line(reader, meanwhile=cancel.set, cancel=cancel) is None
    os.close(reader)
    os.close(writer)


def test_escape_sequences_never_pass_for_other_keys():
    assert parse_keys("Y \x1b[A\x1bOD\x1b[3~\x1bOQ\x1bq\x1b[1;5C\x1b") == [
        "y",
        "space",
        "up",
        "left",
        "right",
        "esc",
    ]
