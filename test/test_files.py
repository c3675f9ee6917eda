import pytest
from hypothesis import given
from hypothesis import strategies as st

from simreal_ros import files
from simreal_ros.errors import InputError, SimrealError


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_text_reads_alike_however_it_was_saved(tmp_path, encoding):
    (path := tmp_path / "a.yaml").write_bytes("name: café\r\nsize: 2\r\n".encode(encoding))
    assert files.read_yaml(path) == {"name": "café", "size": 2}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a: 1\na: 2", "twice"),
        ("a: [1", "line 1"),
        ("- 1", "keys and values"),
        ("a: !!python/object/apply:os.getpid []", "not valid YAML"),
        (
            "a0: &a0 [1]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(9)),
            "more than",
        ),
        ("#" * (files.MAX_DOCUMENT_BYTES + 1), "over the limit"),
        ("a: &a [*a]", "more than"),
        ("a: " + "[" * 100_000, "nest"),
        ("é: 1\ncolour: #ff8800\nsize: 1", "line 2.*#ff8800 needs quotes"),
        ("a: !!bool maybe", "maybe"),
    ],
    ids=["repeat", "syntax", "list", "object", "expansion", "size", "cycle", "depth", "colour", "tag"],
)
def test_bad_yaml_is_named(tmp_path, text, message):
    (path := tmp_path / "a.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        files.read_yaml(path)


@pytest.mark.parametrize("text", ["é", "a: “€5” à 10°\n", "Ã l'œil"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "cp1252"])
def test_short_text_is_never_taken_for_another_encoding(tmp_path, text, encoding):
    (path := tmp_path / "a.txt").write_bytes(text.encode(encoding))
    assert files.read_text(path) == text


def test_yaml_values_get_the_type_of_their_key(tmp_path):
    class Values(files.Document):
        words: list[str]
        numbers: list[float]
        flags: list[bool]

    (path := tmp_path / "a.yaml").write_text(
        "words: [no, 2026-13-01, 12e45678, 0912, 010, 1:30]\nnumbers: [010, 1e-3, -.5, 1.0e-05, 0x10]\n"
        "flags: [yes, False]"
    )
    assert files.validate(Values, files.read_yaml(path), source=path).model_dump() == {
        "words": ["no", "2026-13-01", "12e45678", "0912", "010", "1:30"],
        "numbers": [10, 0.001, -0.5, 1e-5, 16],
        "flags": [True, False],
    }


@given(st.lists(st.text("0179e.-+_:xonul~ #é") | st.floats(allow_nan=False) | st.integers() | st.booleans()))
def test_written_yaml_reads_back(tmp_path_factory, values):
    files.write_yaml(path := tmp_path_factory.mktemp("yaml") / "a.yaml", {"values": values})
    assert repr(files.read_yaml(path)) == repr({"values": values})


def test_a_huge_json_number_gets_a_message(tmp_path):
    (path := tmp_path / "a.json").write_text('{"a": ' + "9" * 5000 + "}")
    with pytest.raises(InputError, match="digits"):
        files.read_json(path)


def test_a_locked_folder_keeps_out_a_second_holder_and_stays_empty(tmp_path):
    with files.locked(tmp_path, busy=""), pytest.raises(SimrealError, match="taken"):
        files.locked(tmp_path, busy="taken").__enter__()
    with files.locked(tmp_path, busy=""):
        assert not list(tmp_path.iterdir())


def test_a_newer_version_is_refused():
    with pytest.raises(InputError, match="newer release"):
        files.check_version({"version": 2}, newest=1, source="a.yaml")


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    files.write_text(path := tmp_path / "a.txt", "old")
    with pytest.raises(KeyboardInterrupt), files.replacing(path) as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("a.txt", "old")]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_an_empty_file_is_empty_text_and_logs_nothing(tmp_path, caplog, encoding):
    (path := tmp_path / "empty").write_bytes("".encode(encoding))
    assert files.read_text(path) == "" and not caplog.records
