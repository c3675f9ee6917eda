import pytest

from simreal_ros import files
from simreal_ros.errors import InputError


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
    ],
    ids=["repeat", "syntax", "list", "object", "expansion", "size"],
)
def test_bad_yaml_is_named(tmp_path, text, message):
    (path := tmp_path / "a.yaml").write_text(text)
    with pytest.raises(InputError, match=message):
        files.read_yaml(path)


def test_a_newer_version_is_refused():
    with pytest.raises(InputError, match="newer release"):
        files.check_version({"version": 2}, newest=1, source="a.yaml")


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    files.write_text(path := tmp_path / "a.txt", "old")
    with pytest.raises(KeyboardInterrupt), files.replacing(path) as scratch:
        scratch.write_text("half")
        raise KeyboardInterrupt
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [("a.txt", "old")]
