"""The one CSV reader and writer: tables as people and spreadsheets really save them."""

import csv
import itertools
import logging
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from simreal_ros import files
from simreal_ros.errors import InputError

logger = logging.getLogger(__name__)

MAX_BYTES = 64 << 20
MAX_ROW_BYTES = 4 << 20
MAX_COLUMNS = 1000
MAX_TITLE_LINES = 50

_SEPARATORS = (",", ";", "\t", "|", " ")
BLANKS = ("", "nan", "-nan", "na", "n/a", "#n/a", "null", "none", "-", "–", "—")
_NUMBER = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"
_GROUPED = r"^[+-]?[1-9]\d{{0,2}}({group}\d{{3}})+({point}\d+)?$"
# A leading apostrophe keeps a cell from being run as a formula, or read as a comment.
_ESCAPED = r"'*[=+\-@\t\r#]"
_WRITER = csv.writer(SimpleNamespace(write=str), lineterminator="\n")  # Its writerow returns the line.


class Table:
    """Columns are named in lower case, with underscores for spaces. Rows count from 0."""

    def __init__(
        self,
        path: Path,
        text: str,
        required: Sequence[str],
        expected: Sequence[str],
        aliases: Mapping[str, str],
    ) -> None:
        self.path = path
        text = text.replace("\n\ufeff", "\n")  # Joined files each keep their byte order mark.
        self._separator, match = _find_header(path, text, [*required, *expected], aliases)
        self._header_line = line = text.count("\n", 0, match.start()) + 1
        header = _split_header(path, match[0], self._separator)
        names = _column_names(header, aliases)
        self.headings = {name: cell for name, cell in zip(names, header, strict=True) if name}
        """Each column's name as the file spells it."""
        self.require(required, f"It needs: {', '.join(required)}")
        if twice := [name for name in names if name and names.count(name) > 1]:
            raise InputError(f"{path}, line {line}: the column {twice[0]!r} appears twice. Keep one.")
        cells, lines = _read_cells(path, text[match.end() + 1 :], self._separator, len(header), line + 1)
        kept = _data_rows(path, cells, header, lines)
        self._lines = lines[kept]
        cells = [column.filter(kept) if not kept.all() else column for column in cells]
        self._cells = {name: column for name, column in zip(names, cells, strict=True) if name}

    def require(self, columns: Sequence[str], remedy: str) -> None:
        if missing := [name for name in columns if name not in self.headings]:
            found = ", ".join(self.headings.values())[:300]
            raise InputError(
                f"{self.path} lacks the {'columns' if missing[1:] else 'column'} {', '.join(missing)}. "
                f"Its header seems to be line {self._header_line}, which has: {found}. {remedy}."
            )

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(self._cells)

    def __len__(self) -> int:
        return len(self._lines)

    def __contains__(self, column: str) -> bool:
        return column in self._cells

    def text(self, column: str, rows: NDArray[np.intp] | None = None) -> list[str]:
        cells = self._cells[column] if rows is None else self._cells[column].take(rows)
        return pc.replace_substring_regex(cells, f"^'({_ESCAPED})", r"\1").to_pylist()

    def numbers(self, column: str, *, blanks: bool = False, finite: bool = True) -> NDArray[np.float64]:
        """With ``blanks``, an empty cell, ``NaN`` or ``N/A`` gives NaN. ``45%`` is 0.45."""
        cells = self._cells[column]
        empty = pc.equal(cells, "")
        try:
            values = _floats(pc.if_else(empty, "nan", cells) if empty.true_count else cells)
        except pa.ArrowInvalid:
            values = self._spelled_numbers(column)
        if not blanks:
            self._refuse(np.isnan(values), column, "should be a number")
        if finite:
            self._refuse(np.isinf(values), column, "should be a finite number")
        return values

    def integers(self, column: str) -> NDArray[np.int64]:
        values = self.numbers(column)
        self._refuse(
            (values != np.rint(values)) | (np.abs(values) >= 2**53), column, "should be a whole number"
        )
        return values.astype(np.int64)

    def line(self, row: int) -> int:
        """The line of the file on which a row starts."""
        return int(self._lines[row])

    def error(self, row: int, column: str, problem: str) -> InputError:
        """``problem`` continues the sentence "the cell ...", as in "should be 0 or 1"."""
        cell = self._cells[column][int(row)].as_py()
        seen = repr(cell[:60]) if cell else "the empty cell"
        where = f"{self.path}, line {self.line(row)}, column {self.headings[column]!r}"
        return InputError(f"{where}: {seen} {problem.rstrip('.')}.")

    def _refuse(self, bad: Any, column: str, problem: str) -> None:
        if len(rows := np.flatnonzero(np.asarray(bad))):
            raise self.error(rows[0], column, problem)

    def _spelled_numbers(self, column: str) -> NDArray[np.float64]:
        cells = pc.replace_substring(pc.utf8_lower(self._cells[column]), "−", "-")
        cells = pc.if_else(pc.is_in(cells, pa.array(BLANKS)), "nan", cells)
        percent = np.asarray(pc.ends_with(cells, "%"))
        cells = pc.replace_substring_regex(cells, r"^'|[\s\x{a0}]*%$", "")
        grouped = pc.match_substring_regex(cells, _GROUPED.format(group=r"[ '’\x{a0}\x{202f}]", point="[.,]"))
        if pc.any(grouped).as_py():
            cells = pc.if_else(grouped, pc.replace_substring_regex(cells, r"[ '’\x{a0}\x{202f}]", ""), cells)
        cells = self._with_decimal_points(cells, column)
        valid = pc.match_substring_regex(cells, f"^({_NUMBER}|nan|[+-]?inf(inity)?)$")
        self._refuse(pc.invert(valid), column, "should be a number")
        return _floats(cells) / np.where(percent, 100, 1)

    def _with_decimal_points(self, cells: pa.Array, column: str) -> pa.Array:
        """Settle what a comma means from the whole column, and stop where that cannot be known."""

        def matches(pattern: str) -> NDArray[np.bool_]:
            return np.asarray(pc.match_substring_regex(cells, pattern))

        comma, point = matches(r"^[^a-df-z]*,[^a-df-z]*$"), matches(r"^[^,]*\.[^,]*$")
        if not comma.any():
            return cells
        thousands = matches(_GROUPED.format(group=",", point=r"\."))
        if thousands[comma].all():
            # Semicolons go with decimal commas, so there a point elsewhere in the column proves nothing.
            if matches(r",.*[,.]").any() or (point.any() and self._separator != ";"):
                return pc.replace_substring(cells, ",", "")
            if point.any() or self._separator != ";":
                problem = "could have a decimal comma or a thousands separator. Write it without the comma"
                self._refuse(comma, column, problem)
        point_thousands = matches(_GROUPED.format(group=r"\.", point=","))
        problem = "mixes decimal points and decimal commas with the rest of its column. Use one of them"
        self._refuse(matches(r"\.") & ~point_thousands, column, problem)
        return pc.replace_substring(pc.replace_substring(cells, ".", ""), ",", ".")


def _floats(cells: pa.Array) -> NDArray[np.float64]:
    return np.array(pc.cast(cells, pa.float64()), dtype=float)


def column_name(heading: str) -> str:
    return re.sub(r"\s+", "_", heading.strip("#\ufeff\u200b \t\xa0").lower())


def read_table(
    path: Path,
    required: Sequence[str] = (),
    *,
    expected: Sequence[str] = (),
    aliases: Mapping[str, str] | None = None,
    max_bytes: int = MAX_BYTES,
) -> Table:
    """Read a CSV whose header has the ``required`` columns. ``aliases`` maps other names to ours.

    Columns that are ``expected`` may be missing, and help to find the header below any title.
    """
    path = Path(path)
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise InputError(f"{path} is a spreadsheet. Save it as CSV, and give that file.")
    try:
        return Table(path, files.read_text(path, max_bytes=max_bytes), required, expected, aliases or {})
    except pa.ArrowInvalid as error:  # Every cell is read as text, so nothing else is invalid.
        limit = f"{MAX_ROW_BYTES >> 20} MiB"
        raise InputError(f"{path} has a row of more than {limit}. Is it the right file?") from error


def _column_names(header: Sequence[str], aliases: Mapping[str, str]) -> list[str]:
    names = [column_name(cell) for cell in header]
    for alias, name in aliases.items():
        if alias in names and name not in names:
            names[names.index(alias)] = name
    return names


def _find_header(
    path: Path, text: str, required: Sequence[str], aliases: Mapping[str, str]
) -> tuple[str, re.Match[str]]:
    """The separator, and the header: of the first lines, that with most required names, then most words."""
    best, best_score = None, (-math.inf, False, 0)
    for line in itertools.islice(re.finditer(r"(?m)^[^\S\n]*\S.*", text), MAX_TITLE_LINES + 1):
        for separator in _SEPARATORS:
            names = set(_column_names(line[0][:100_000].replace('"', "").split(separator), aliases))
            words = sum(bool(re.match(r"[^\W\d]", name)) for name in names)
            found = len(names.intersection(required))
            if found < len(required):  # A row of data may hold such a name too, but among numbers.
                found -= sum(bool(re.fullmatch(_NUMBER, name)) for name in names)
            # Any title is words between spaces, so a space separates only where nothing else does.
            if (score := (found, separator != " " and words > 1, words)) > best_score:
                best, best_score = (separator, line), score
    if best is None:
        raise InputError(f"{path} is empty. It needs a header line and then one line for each row.")
    return best


def _unindented(text: str, separator: str) -> str:
    """The text without the spaces that open a cell, after which Arrow would miss a quote."""
    if separator != " " and not ('"' in text and ' "' in text):  # The search for one character is faster.
        return text
    return re.sub(rf'(?m)(?:^|(?<=[{separator}])) *("[^"]*(?:""[^"]*)*")?', r"\1", text)


def _parse(text: str, separator: str, width: int) -> tuple[pa.Table, list[pyarrow.csv.InvalidRow]]:
    """The rows that have ``width`` cells, as text, and the other rows."""
    names, ragged = [str(number) for number in range(width)], []

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        ragged.append(row)
        return "skip"

    # Arrow drops one opening byte order mark. Given ours, it reads a row alike wherever that row stands.
    data = text.encode("utf-8-sig")
    # Small blocks are faster, but a row must fit in one, and a quote may run to the end.
    block = len(data) + 1 if '"' in text else MAX_ROW_BYTES
    table = pyarrow.csv.read_csv(
        pa.BufferReader(data),
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=block),
        pyarrow.csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
    )
    return table, ragged


def _split_header(path: Path, line: str, separator: str) -> list[str]:
    line = _unindented(line.removeprefix("# "), separator) + "\n"  # as numpy.savetxt writes it
    width = max((row.actual_columns for row in _parse(line, separator, 1)[1]), default=1)
    if width > MAX_COLUMNS:
        raise InputError(f"{path} has more than {MAX_COLUMNS} columns. Is it the right file?")
    return [column[0].as_py().strip() for column in _parse(line, separator, width)[0].columns]


def _read_cells(path: Path, text: str, separator: str, width: int, first_line: int) -> tuple[list[Any], Any]:
    """Each column's cells, and the line on which each row starts."""
    text = _unindented(text, separator)
    # A quote that is never closed swallows this last row, a comment, which then spans several lines.
    # Arrow also refuses to parse nothing.
    if (quoted := '"' in text) or not text:
        text += f"\n#{separator * (width - 1)}\n"
    table, ragged = _parse(text, separator, width)
    is_ragged = np.zeros(len(table) + len(ragged), dtype=bool)
    is_ragged[[row.number - 1 for row in ragged]] = True
    spans = np.ones(len(is_ragged), dtype=int)
    if quoted:
        spans[is_ragged] += np.array([row.text.count("\n") for row in ragged], dtype=int)
        spans[~is_ragged] += sum(np.asarray(pc.count_substring(column, "\n")) for column in table.columns)
    lines = first_line + np.cumsum(spans) - spans
    if spans[-1] > 1:
        raise InputError(f"{path}, line {lines[-1]}: a quote is never closed. Check its quotes.")
    if ragged:
        resized = "".join(
            _resize_row(row, separator, f"{path}, line {lines[row.number - 1]}") for row in ragged
        )
        table = pa.concat_tables([table, _parse(resized, separator, width)[0]])
        table = table.take(np.argsort(np.argsort(is_ragged, kind="stable")))
    return [pc.utf8_trim_whitespace(column).combine_chunks() for column in table.columns], lines


def _resize_row(row: pyarrow.csv.InvalidRow, separator: str, where: str) -> str:
    """The row as a line with as many cells as the header. Only empty cells and remarks are dropped."""
    extra = row.actual_columns - row.expected_columns
    if extra < 0:
        return row.text + (separator + '""') * -extra + "\n"
    kept, *dropped = row.text.rsplit(separator, extra)
    if all(re.fullmatch(r'\s*("\s*"\s*)?', cell) for cell in dropped):
        return kept + "\n"
    if row.text.startswith("#"):
        return "\n"
    raise InputError(
        f"{where}: {row.actual_columns} cells, but the header has {row.expected_columns}. "
        f"Put quotes around any cell that holds {separator!r}."
    )


def _data_rows(path: Path, cells: Sequence[pa.Array], header: Sequence[str], lines: Any) -> NDArray[np.bool_]:
    """Which rows hold data: not empty rows, comments, or the header again, as joining files leaves it."""
    marked = np.asarray(pc.starts_with(cells[0], "#"))
    empty, again = np.ones((2, len(marked)), dtype=bool)
    for place, (column, heading) in enumerate(zip(cells, header, strict=True)):
        if empty.any():
            empty &= np.asarray(pc.equal(column, "")) | (marked if place == 0 else False)
        if again.any():
            again &= np.asarray(pc.is_in(column, pa.array([heading, f"# {heading}"])))
    kept = ~(empty | again)
    if (kept & marked).any():
        others = set(cells[0].filter(kept & ~marked).unique().to_pylist())
        names = [cell for cell in cells[0].filter(marked).unique().to_pylist() if _is_name(cell, others)]
        comments = kept & marked & ~np.asarray(pc.is_in(cells[0], pa.array(names, pa.string())))
        if listed := ", ".join(map(str, lines[comments][:10])):
            logger.warning("%s: rows that start with # are skipped, on lines: %s.", path, listed)
        kept &= ~comments
    return kept


def _is_name(cell: str, others: set[str]) -> bool:
    """Whether a first cell such as ``#1`` is data, given the first cells that do not start with ``#``."""
    among_names = (
        not all(re.fullmatch(_NUMBER, other) for other in others if other) and cell[1:] not in others
    )
    return bool(re.match(r"#\d", cell) and among_names if others else re.match(r"#\S", cell))


def _cell(value: object, first: bool) -> object:
    """The value as it is stored: a number, or text that no spreadsheet runs as a formula."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return "" if math.isnan(value) else value
    if value is None or isinstance(value, int):
        return "" if value is None else int(value)
    text = str(value).replace("\0", r"\x00").replace("\r", "\n").encode(errors="backslashreplace").decode()
    is_safe = re.fullmatch(_NUMBER, text) or (text.startswith("#") and not first)
    return f"'{text}" if re.match(_ESCAPED, text) and not is_safe else text


def _line(row: Iterable[object], start: int = 0) -> str:
    """These cells as CSV, without the line end. ``start`` is the column of the first."""
    return _WRITER.writerow(_cell(value, place == 0) for place, value in enumerate(row, start))[:-1]


def _write(path: Path, header: Iterable[str], lines: Iterable[str]) -> None:
    with files.replacing(path) as scratch, open(scratch, "w", encoding="utf-8", newline="") as stream:
        stream.writelines(f"{line}\n" for line in itertools.chain([_line(header)], lines))


def write_table(
    path: Path, header: Sequence[str], rows: Iterable[Iterable[object] | Mapping[str, object]]
) -> None:
    """Write atomically. A row is a sequence of cells, or a mapping that may lack some columns.

    None and NaN are written as empty cells, and a bool as 0 or 1.
    """
    lines = (_line(map(row.get, header) if isinstance(row, Mapping) else row) for row in rows)
    _write(Path(path), header, lines)


def write_columns(path: Path, columns: Mapping[str, NDArray[np.float64] | Sequence[str]]) -> None:
    """As ``write_table``, for long columns of numbers, which Arrow formats far faster than Python."""
    cells = []
    for place, column in enumerate(columns.values()):
        if not isinstance(column, np.ndarray):
            quoted = {text: text and _line([text], place) for text in set(column)}
            column = [quoted[text] for text in column]
        cells.append(pa.array(column, from_pandas=True).cast(pa.string()))
    lines = pc.binary_join_element_wise(*cells, ",", null_handling="replace")
    batches = ("\n".join(lines[start : start + 20_000].to_pylist()) for start in range(0, len(lines), 20_000))
    _write(Path(path), columns, batches)
