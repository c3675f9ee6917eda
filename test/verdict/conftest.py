import pytest


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    """A verdict on a table writes its page into the current folder."""
    monkeypatch.chdir(tmp_path)
