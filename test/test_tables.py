import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from simreal_ros.errors import InputError
from simreal_ros.tables import MAX_ROW_BYTES, read_table, write_columns, write_table

CLEAN = "task,mean score\npush,0.5\ncafé,-1.25\n"


def table_of(tmp_path, content, required=("task", "mean_score"), **options):
    path = tmp_path / "table.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_table(path, required, **options)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.strip(),
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.replace("\n", "\r").encode("cp1252"),
        CLEAN.replace(",", "\t").encode("utf-16"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("\n", ",,\n"),
        "sep=;\n" + CLEAN.replace(",", ";").replace(".", ","),
        'Results of "the task" run, with many words, by me\n\n,\n' + CLEAN,
        "TASK,Mean Score\n\npush,50%\n , \n# a remark\ncafé,−1.25\n\n",
        '"task","mean score"\n"push" ,"0,5"\n"café","-1,25"\n',
        "task,mean score\npush,0.5\ntask,mean score\ncafé,-125e-2\n",
        ",mean score,task\n0,0.5,push\n1,-1.25,café\n",
        "# task mean_score\npush   0.5\ncafé -1.25\n",
    ],
)
def test_files_as_people_save_them_read_like_a_clean_one(tmp_path, content):
    table = table_of(tmp_path, content)
    assert table.text("task") == ["push", "café"]
    assert table.numbers("mean_score").tolist() == [0.5, -1.25]


@pytest.mark.parametrize(
    ("cells", "separator", "expected"),
    [
        (["1,234.5", "2"], ",", [1234.5, 2]),
        (["1,234", "2.5"], ",", [1234, 2.5]),
        (["1.234,5", "2,5"], ";", [1234.5, 2.5]),
        (["1 234,5", "2"], ";", [1234.5, 2]),
        (["1,234", "2"], ";", [1.234, 2]),
        (["0,234", "2"], ",", [0.234, 2]),
    ],
)
def test_the_column_settles_what_a_comma_means(tmp_path, cells, separator, expected):
    content = f"a{separator}b\n" + "".join(f'x{separator}"{cell}"\n' for cell in cells)
    assert table_of(tmp_path, content, ("a", "b")).numbers("b").tolist() == expected


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("a,1\n\n,\nb,oops\n", ["line 6", "'mean score'", "'oops'"]),
        ('"two\nlines",1\nb,\n', ["line 5", "empty cell"]),
        ("a,inf\n", ["line 3", "finite"]),
        ('a,"1,234"\n', ["line 3", "thousands"]),
        ('a,"1,5"\nb,2.5\n', ["line 4", "mixes"]),
        ("a,0,5\n", ["line 3", "3 cells"]),
        ('a,0,",",\n', ["line 3", "4 cells"]),
        ('a,1\nb,"2\nc,3\n', ["line 4", "quote"]),
    ],
)
def test_an_error_names_the_line_and_the_cause(tmp_path, body, words):
    with pytest.raises(InputError) as caught:
        table_of(tmp_path, "Title\ntask,mean score\n" + body).numbers("mean_score")
    assert all(word in str(caught.value) for word in ["table.csv", *words]), caught.value


@pytest.mark.parametrize(
    ("content", "word"),
    [("", "empty"), ("task,x\n", "mean_score"), ("task,Task,mean score\n", "twice"), (CLEAN * 99, "limit")],
)
def test_unusable_files_are_refused(tmp_path, content, word):
    with pytest.raises(InputError, match=word):
        table_of(tmp_path, content, max_bytes=1000)


@pytest.mark.parametrize("content", ["a,b", "a,b\n", "a,b\n\ufeff", "a b\n  "])
def test_a_header_alone_is_a_table_without_rows(tmp_path, content):
    assert len(table_of(tmp_path, content, ("a", "b"))) == 0


@pytest.mark.parametrize(
    ("content", "cells"),
    [("a b c\n1 \n  \n2 3 4", ["1", "2"]), ("a\n1\n2,", ["1", "2"]), ('a\n"1",\n', ["1"])],
)
def test_a_row_with_empty_cells_too_few_or_too_many_is_kept(tmp_path, content, cells):
    assert table_of(tmp_path, content, ("a",)).text("a") == cells


def test_joined_files_with_byte_order_marks_and_quoted_headers_read_as_one(tmp_path):
    part = '\ufeff"task","mean score"\n"push",1\n'
    assert table_of(tmp_path, part * 2).text("task") == ["push", "push"]


def test_a_stray_byte_order_mark_in_a_short_row_stays_in_its_cell(tmp_path):
    table = table_of(tmp_path, 'a,b\n1,2\n\ufeff\ufeff"x\n3\n', ("a", "b"))
    assert table.text("a") == ["1", '\ufeff"x', "3"]


def test_lines_are_counted_through_a_file_of_several_blocks(tmp_path):
    rows = 2 * MAX_ROW_BYTES // 100
    body = f"{'x' * 100},1\n" * rows
    with pytest.raises(InputError, match=f"line {rows + 3}: 3 cells"):
        table_of(tmp_path, f"task,mean score\nshort\n{body}a,0,5\n")
    with pytest.raises(InputError, match="line 2: a quote"):
        table_of(tmp_path, f'task,mean score\na,"1\n{body}')
    with pytest.raises(InputError, match="a row of more than 4 MiB"):
        table_of(tmp_path, "task,mean score\n" + body.replace("\n", " "))


def test_a_comma_beside_a_point_in_a_semicolon_file_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"line 2.*thousands"):
        table_of(tmp_path, "a;b\nx;1,234\ny;0.5\n", ("a", "b")).numbers("b")


@pytest.mark.parametrize(
    ("body", "names", "skipped"),
    [
        ("push,1,\n# push,2,\n#push,3,\n#stack,4\n", ["push"], "3, 4, 5"),
        ("0,1,\n#0,2,\n#1,3,\n", ["0"], "3, 4"),
        ("#1,1,x\nact,2\n#1,3\n# a remark\n", ["#1", "act", "#1"], None),
        ("#push,1,\n#push,2,\n", ["#push", "#push"], None),
    ],
)
def test_commented_rows_are_skipped_with_a_note_and_names_are_kept(tmp_path, caplog, body, names, skipped):
    assert table_of(tmp_path, "name,x,remark\n" + body, ("name",)).text("name") == names
    assert f"lines: {skipped}." in caplog.text if skipped else not caplog.text


def test_a_row_of_data_is_not_taken_for_the_header(tmp_path):
    with pytest.raises(InputError, match="line 1, which has: trial, result"):
        table_of(tmp_path, "trial,result,seconds\n1,Success,20\n", ("policy", "success"))


def test_any_text_leaves_a_table_readable(tmp_path):
    write_table(tmp_path / "t.csv", "ab", [["x\0y", "\udcff.pt"], ["x\ry", ""]])
    table = read_table(tmp_path / "t.csv")
    assert (table.text("a"), table.text("b")) == ([r"x\x00y", "x\ny"], [r"\udcff.pt", ""])


def test_blanks_aliases_and_whole_numbers(tmp_path):
    table = table_of(tmp_path, "n,x\n1,N/A\n2.0,\n3,1.5\n", ("seed",), aliases={"n": "seed"})
    assert table.integers("seed").tolist() == [1, 2, 3]
    np.testing.assert_array_equal(table.numbers("x", blanks=True), [np.nan, np.nan, 1.5])
    with pytest.raises(InputError, match="whole number"):
        table_of(tmp_path, "n,x\n1.5,1\n", ("n",)).integers("n")
    assert len(table_of(tmp_path, "task,mean score\n")) == 0


@given(
    st.lists(
        st.tuples(
            st.text("ab=+-@'\",;#\n é", min_size=1).map(lambda s: s.strip() or "x"),
            st.floats(allow_infinity=False),
        ),
        min_size=1,
    )
)
def test_what_is_written_reads_back_and_is_never_a_formula(tmp_path_factory, rows):
    folder = tmp_path_factory.mktemp("tables")
    names, values = [name for name, _ in rows], np.array([value for _, value in rows])
    write_table(folder / "rows.csv", ["name", "value"], rows)
    write_columns(folder / "columns.csv", {"name": names, "value": values})
    for path in folder.iterdir():
        table = read_table(path, ("name", "value"))
        assert table.text("name") == names
        np.testing.assert_array_equal(table.numbers("value", blanks=True), values)
        assert path.read_text().splitlines()[1].removeprefix('"')[:1] not in tuple("=+-@")


def test_cells_of_other_types(tmp_path):
    write_table(tmp_path / "t.csv", "abcde", [{"a": True, "b": np.float64(0.5), "c": math.nan, "e": "-1"}])
    assert (tmp_path / "t.csv").read_text() == "a,b,c,d,e\n1,0.5,,,-1\n"
