from pathlib import Path

import pytest

from simreal_ros.arm.calibration import DEFAULT_CALIBRATION
from simreal_ros.errors import InputError
from simreal_ros.policies.names import parse

CLASSES = """
from __future__ import annotations
from pathlib import Path

class Plain:
    def __init__(self, gain=0.1, **options): self.got = {"gain": gain, **options}
    def reset(self, seed): pass
    def act(self, observation): pass

class Typed(Plain):
    def __init__(self, step: int = 0, tag: str = "", gain: float | None = 0, path: Path = None,
                 tags: list[str] = (), other: Unimported = None):
        self.got = locals()
"""


def source(folder, name, options, in_yaml):
    (folder / "mine.py").write_text(CLASSES)
    if not in_yaml:
        return parse(f"mine.py:{name}:{options}", folder)
    lines = "".join(f"  {pair.replace('=', ': ')}\n" for pair in options.split(","))
    (folder / "p.yaml").write_text(f"policy: mine.py:{name}\nunits: radians\nrate: 30\noptions:\n{lines}")
    return parse("p.yaml", folder).inner


@pytest.mark.parametrize("in_yaml", [False, True])
@pytest.mark.parametrize(
    ("name", "options", "expected"),
    [
        ("Plain", "step=010000,version=1.10,run=12e45678", ["010000", "1.10", "12e45678"]),
        ("Plain", 'noise=1e-3,n=5,x=2.0,flag=True,text="5",gain=0.50', [0.001, 5, 2.0, True, "5", 0.5]),
        ("Typed", "step=010000,tag=1e3,gain=1.10,path=a,other=3", [10000, "1e3", 1.1, Path("a"), 3]),
        ("Typed", "tag=true,gain=null", ["true", None]),
        ("Typed", "step=true,gain=false", [True, False]),
    ],
)
def test_options_keep_their_digits_or_follow_annotations(tmp_path, in_yaml, name, options, expected):
    got = source(tmp_path, name, options, in_yaml).load(None, DEFAULT_CALIBRATION).got
    assert repr([got[pair.partition("=")[0]] for pair in options.split(",")]) == repr(expected)


def test_yaml_words_are_booleans_only_where_no_annotation_says_otherwise(tmp_path):
    assert source(tmp_path, "Plain", "flag=no", True).load(None, DEFAULT_CALIBRATION).got["flag"] is False
    got = source(tmp_path, "Typed", "tag=no,tags=[1.50]", True).load(None, DEFAULT_CALIBRATION).got
    assert (got["tag"], got["tags"]) == ("no", ["1.50"])


def test_an_option_of_the_wrong_type_is_named(tmp_path):
    with pytest.raises(InputError, match="option step should be a valid integer, not 'last'"):
        source(tmp_path, "Typed", "step=last", False).load(None, DEFAULT_CALIBRATION)


def test_digests_cover_the_released_values_unless_the_class_now_gets_others(tmp_path):
    def covered(*arguments):
        return repr(source(tmp_path, *arguments).identity()[1])

    assert covered("Typed", "gain=0.50,step=020000", False) == "{'gain': 0.5, 'step': 20000.0}"
    assert (
        covered("Plain", "gain=1,flag=yes,noise=1e-3", True) == "{'gain': 1, 'flag': True, 'noise': '1e-3'}"
    )
    assert covered("Plain", "version=1.10", True) == "{'version': '1.10'}"
