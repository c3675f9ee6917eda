"""The one CSV reader and writer: tables as people and spreadsheets really save them."""

import csv
import io
import itertools
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from numpy.typing import NDArray

from simreal_ros import files
from simreal_ros.errors import InputError

MAX_BYTES = 64 << 20
MAX_COLUMNS = 1000
MAX_TITLE_LINES = 50

_SEPARATORS = (",", ";", "\t", "|", " ")
_BLANKS = ("", "nan", "-nan", "na", "n/a", "#n/a", "null", "none", "-", "–", "—")
_NUMBER = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"
_GROUPED = r"^[+-]?[1-9]\d{{0,2}}({group}\d{{3}})+({point}\d+)?$"
# A spreadsheet runs a cell that starts so as a formula. A leading apostrophe keeps it text.
_FORMULA = r"'*[=+\-@\t\r]"
_ROWS_A_BATCH = 20_000
_END = "\uffff"


@dataclass(frozen=True)
class _Layout:
    """Where the header is, and how cells are separated."""

    separator: str
    line: int
    start: int
    """The offset of the first character after the header."""
    header: tuple[str, ...]


class Table:
    """Columns are named in lower case, with underscores for spaces. Rows count from 0."""

    def __init__(self, path: Path, text: str, layout: _Layout, names: Sequence[str]) -> None:
        self.path = path
        self._text, self._layout = text, layout
        cells = _read_cells(path, text, layout)
        self._kept = _data_rows(cells, layout.header)
        if len(self._kept) < len(cells[0]):
            cells = [column.take(self._kept) for column in cells]
        self._cells = {name: column for name, column in zip(names, cells, strict=True) if name}
        self.headings = {name: cell for name, cell in zip(names, layout.header, strict=True) if name}
        """Each column's name as the file spells it."""

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(self._cells)

    def __len__(self) -> int:
        return len(self._kept)

    def __contains__(self, column: str) -> bool:
        return column in self._cells

    def text(self, column: str) -> list[str]:
        return pc.replace_substring_regex(self._cells[column], f"^'({_FORMULA})", r"\1").to_pylist()

    def rows(self) -> list[dict[str, str]]:
        return [
            dict(zip(self.columns, row, strict=True))
            for row in zip(*map(self.text, self.columns), strict=True)
        ]

    def numbers(self, column: str, *, blanks: bool = False, finite: bool = True) -> NDArray[np.float64]:
        """With ``blanks``, an empty cell, ``NaN`` or ``N/A`` gives NaN. ``45%`` is 0.45."""
        cells = self._cells[column]
        try:
            values = _floats(pc.if_else(pc.equal(cells, ""), "nan", cells))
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
        """The line of the file on which a row starts. It reads the file again, so keep it for errors."""
        records = _records(self.path, self._text, self._layout)
        return next(itertools.islice(records, int(self._kept[row]), None))[0]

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
        cells = pc.if_else(pc.is_in(cells, pa.array(_BLANKS)), "nan", cells)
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
            if point.any() or matches(r",.*[,.]").any():
                return pc.replace_substring(cells, ",", "")
            if self._layout.separator != ";":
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
    aliases: Mapping[str, str] | None = None,
    max_bytes: int = MAX_BYTES,
) -> Table:
    """Read a CSV whose header has the ``required`` columns. ``aliases`` maps other names to ours."""
    path = Path(path)
    if path.suffix.lower() in (".xlsx", ".xls", ".ods", ".numbers"):
        raise InputError(f"{path} is a spreadsheet. Save it as CSV, and give that file.")
    text = files.read_text(path, max_bytes=max_bytes)
    layout = _find_header(path, text, required, aliases or {})
    names = _names(layout.header, aliases or {})
    if missing := [name for name in required if name not in names]:
        found = ", ".join(cell for cell in layout.header if cell)[:300]
        raise InputError(
            f"{path} lacks the column{'s' * (len(missing) > 1)} {', '.join(missing)}. Its header seems to be "
            f"line {layout.line}, which has: {found}. It needs: {', '.join(required)}."
        )
    if len(names) > MAX_COLUMNS:
        raise InputError(f"{path} has more than {MAX_COLUMNS} columns. Is it the right file?")
    if twice := [name for name in names if name and names.count(name) > 1]:
        raise InputError(f"{path}, line {layout.line}: the column {twice[0]!r} appears twice. Keep one.")
    return Table(path, text, layout, names)


def _names(header: Sequence[str], aliases: Mapping[str, str]) -> list[str]:
    names = [column_name(cell) for cell in header]
    for alias, name in aliases.items():
        if alias in names and name not in names:
            names[names.index(alias)] = name
    return names


def _lines(text: str, start: int = 0) -> Iterator[re.Match[str]]:
    return re.compile(r"[^\n]*\n|[^\n]+").finditer(text, start)


def _find_header(path: Path, text: str, required: Sequence[str], aliases: Mapping[str, str]) -> _Layout:
    """Of the first lines under each separator, the one with most required names, then most words."""
    best, best_score = None, (-1, False, 0)
    filled = ((number, line) for number, line in enumerate(_lines(text), 1) if line[0].strip())
    for number, line in itertools.islice(filled, MAX_TITLE_LINES + 1):
        heading = line[0][:100_000].removeprefix("# ")  # as numpy.savetxt writes it
        for separator in _SEPARATORS:
            cells = next(csv.reader([heading], delimiter=separator, skipinitialspace=True), [])
            header = tuple(cell.strip() for cell in cells)
            names = set(_names(header, aliases))
            words = sum(bool(re.match(r"[^\W\d]", name)) for name in names)
            # Any title is words between spaces, so a space separates only where nothing else does.
            score = (len(names.intersection(required)), separator != " " and words > 1, words)
            if header and score > best_score:
                best, best_score = _Layout(separator, number, line.end(), header), score
    if best is None:
        raise InputError(f"{path} is empty. It needs a header line and then one line for each row.")
    return best


def _records(path: Path, text: str, layout: _Layout) -> Iterator[tuple[int, list[str]]]:
    """Each row's first line and its cells, made as many as the header's."""
    width, line = len(layout.header), layout.line + 1
    lines = (match[0] for match in _lines(text, layout.start))
    # csv's strict mode would refuse a space after a closing quote. This last row shows an open quote instead.
    reader = csv.reader(
        itertools.chain(lines, ["\n", _END]), delimiter=layout.separator, skipinitialspace=True
    )
    try:
        for cells in reader:
            if cells == [_END]:
                return
            if cells and cells[-1].endswith(_END):
                raise csv.Error("a quote is never closed")
            if any(cell.strip() for cell in cells[width:]) and not cells[0].startswith("#"):
                raise InputError(
                    f"{path}, line {line}: {len(cells)} cells, but the header has {width}. "
                    f"Put quotes around any cell that holds {layout.separator!r}."
                )
            if cells:
                is_comment = cells[0].startswith("#") and len(cells) != width
                yield line, [""] * width if is_comment else cells[:width] + [""] * (width - len(cells))
            line = layout.line + 1 + reader.line_num
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: not valid CSV ({error}). Check its quotes.") from error


def _read_cells(path: Path, text: str, layout: _Layout) -> list[pa.Array]:
    columns = _read_regular(text, layout) or _read_irregular(path, text, layout)
    return [pc.utf8_trim_whitespace(column).combine_chunks() for column in columns]


def _read_regular(text: str, layout: _Layout) -> list[pa.ChunkedArray] | None:
    """Arrow's parser, ten times faster than csv's, for a file with no quotes and no ragged rows."""
    if layout.separator == " " or text.find('"', layout.start) >= 0:
        return None
    names = [str(number) for number in range(len(layout.header))]
    try:
        return pyarrow.csv.read_csv(
            io.BytesIO(text.encode()),
            pyarrow.csv.ReadOptions(
                column_names=names, skip_rows=layout.line, use_threads=False, block_size=8 << 20
            ),
            pyarrow.csv.ParseOptions(delimiter=layout.separator, quote_char=False),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
        ).columns
    except pa.ArrowInvalid:
        return None


def _read_irregular(path: Path, text: str, layout: _Layout) -> list[pa.ChunkedArray]:
    records = (cells for _, cells in _records(path, text, layout))
    chunks: list[list[pa.Array]] = [[] for _ in layout.header]
    while batch := list(itertools.islice(records, _ROWS_A_BATCH)):
        for column, cells in zip(chunks, zip(*batch, strict=True), strict=True):
            column.append(pa.array(cells, pa.string()))
    return [pa.chunked_array(column, pa.string()) for column in chunks]


def _data_rows(cells: Sequence[pa.Array], header: Sequence[str]) -> NDArray[np.intp]:
    """Not the empty rows, nor the header again, as joining files leaves it."""
    empty, again = np.ones((2, len(cells[0])), dtype=bool)
    for column, heading in zip(cells, header, strict=True):
        if empty.any():
            empty &= np.asarray(pc.equal(column, ""))
        if again.any():
            again &= np.asarray(pc.is_in(column, pa.array([heading, f"\ufeff{heading}"])))
    return np.flatnonzero(~(empty | again))


def _cell(value: object) -> object:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float):
        return "" if math.isnan(value) else value
    if value is None or isinstance(value, int):
        return "" if value is None else int(value)
    text = str(value)
    return f"'{text}" if re.match(_FORMULA, text) and not re.fullmatch(_NUMBER, text) else text


def format_rows(rows: Iterable[Iterable[object]]) -> str:
    """CSV lines, for a caller that appends to a file. None and NaN are empty, and a bool is 0 or 1."""
    stream = io.StringIO()
    csv.writer(stream, lineterminator="\n").writerows(map(_cell, row) for row in rows)
    return stream.getvalue()


def write_table(
    path: Path, header: Sequence[str], rows: Iterable[Iterable[object] | Mapping[str, object]]
) -> None:
    """Write atomically. A row is a sequence of cells, or a mapping that may lack some columns."""
    cells = ([row.get(name) for name in header] if isinstance(row, Mapping) else row for row in rows)
    with files.replacing(Path(path)) as scratch, open(scratch, "w", encoding="utf-8", newline="") as stream:
        stream.write(format_rows([header]))
        while batch := list(itertools.islice(cells, _ROWS_A_BATCH)):
            stream.write(format_rows(batch))


def write_columns(path: Path, columns: Mapping[str, NDArray[np.float64] | Sequence[str]]) -> None:
    """As ``write_table``, for long columns of numbers, which Arrow formats far faster than Python."""
    arrays = [
        pa.array(column, from_pandas=True) if isinstance(column, np.ndarray) else _text_column(column)
        for column in columns.values()
    ]
    cells = [pc.fill_null(pc.cast(array, pa.string()), "") for array in arrays]
    lines = pc.binary_join_element_wise(*cells, ",")
    with files.replacing(Path(path)) as scratch, open(scratch, "w", encoding="utf-8", newline="") as stream:
        stream.write(format_rows([list(columns)]))
        for start in range(0, len(lines), _ROWS_A_BATCH):
            stream.write("\n".join(lines[start : start + _ROWS_A_BATCH].to_pylist()) + "\n")


def _text_column(cells: Sequence[str]) -> pa.Array:
    written = {cell: format_rows([[cell]])[:-1] if cell else "" for cell in set(cells)}
    return pa.array([written[cell] for cell in cells], pa.string())
