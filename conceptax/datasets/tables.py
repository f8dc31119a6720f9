"""The one reader of delimited tables, as people and spreadsheets save them."""

import csv
import io
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from conceptax.datasets.files import PathLike, open_text
from conceptax.datasets.names import fold
from conceptax.errors import InputError, require

DELIMITERS = {"\t": "tab", ";": "semicolon", ",": "comma"}
MAX_ROW = 1 << 24
_HEAD_LINES = 50


@dataclass(frozen=True)
class Rows:
    """A run of a table's rows, as text, with the line on which each begins."""

    path: PathLike
    delimiter: str
    columns: dict[str, pa.Array]
    lines: np.ndarray

    def refuse(self, bad: pa.Array | np.ndarray, column: str, problem: str) -> None:
        """Raise an error about the first row that `bad` marks, if there is one."""
        for row in np.flatnonzero(np.asarray(bad))[:1]:
            cell = self.columns[column][row].as_py()[:60]
            raise InputError(f"{self.path}, line {self.lines[row]}: {column} {cell!r} {problem}")


@dataclass(frozen=True)
class _Layout:
    delimiter: str
    width: int
    skipped_lines: int
    places: dict[str, int]


def read_table(
    path: PathLike,
    titles: Mapping[str, Collection[str]],
    required: Collection[str],
    order: Sequence[str] | None,
    encoding: str = "utf-8",
) -> Iterator[Rows]:
    """Stream the columns named in `titles`, which maps each to the headings it goes by.

    A header decides where the columns are. Without one they stand in `order`, and a table that
    has no `order` must have a header. Blank rows are left out.
    """
    with open_text(path, encoding) as text:
        head = [text.readline(MAX_ROW) for _ in range(_HEAD_LINES)]
        for number, line in enumerate(head, 1):
            if len(line) == MAX_ROW:
                raise InputError(f"{path}, line {number}: is over {MAX_ROW:,} characters long")
        layout = _find_layout(path, head, titles, required, order)
        yield from _stream(path, _Utf8Stream("".join(head[layout.skipped_lines :]), text), layout)


def _cells(line: str, delimiter: str) -> list[str]:
    if delimiter == "\t":
        return [cell.strip().strip('"') for cell in line.split("\t")]
    sample = line[: csv.field_size_limit() - 1]
    return [cell.strip() for cell in next(csv.reader([sample], delimiter=delimiter), [])]


def _find_layout(
    path: PathLike,
    head: list[str],
    titles: Mapping[str, Collection[str]],
    required: Collection[str],
    order: Sequence[str] | None,
) -> _Layout:
    require("".join(head).strip(), f"{path}: is empty")
    tables = {mark: [_cells(line, mark) for line in head] for mark in DELIMITERS}
    # The delimiter splits most lines. Tabs and semicolons win ties, since cells hold commas.
    marks = sorted(DELIMITERS, key=lambda mark: -sum(len(cells) > 1 for cells in tables[mark]))

    for mark in marks:
        for number, cells in enumerate(tables[mark]):
            found = {
                name: [place for place, cell in enumerate(cells) if fold(cell) in headings]
                for name, headings in titles.items()
            }
            if all(found[name] for name in required):
                for name, places in found.items():
                    where = f"{path}, line {number + 1}"
                    require(len(places) < 2, f"{where}: two columns could be the {name}")
                places_by_name = {name: places[0] for name, places in found.items() if places}
                return _Layout(mark, len(cells), number + 1, places_by_name)
            # Above a header stands only a title: a short row, or one set off by a blank line.
            is_full = order is not None and sum(map(bool, cells)) >= len(order)
            if is_full and any(map(any, tables[mark][number + 1 : number + 2])):
                break

    if order is None:
        raise InputError(f"{path}: found no header with the column {' and '.join(required)}")
    rows = tables[marks[0]]
    first = next((number for number, cells in enumerate(rows) if any(cells)), 0)
    cells = rows[first]
    require(
        len(cells) >= len(order) and not any(cells[len(order) :]),
        f"{path}, line {first + 1}: expected {len(order)} columns ({', '.join(order)}) but found "
        f"{len(cells)}; give the columns in order with --columns, or add a header",
    )
    places_by_name = {name: order.index(name) for name in titles if name in order}
    return _Layout(marks[0], len(cells), first, places_by_name)


class _Utf8Stream(io.RawIOBase):
    """Text that was read already, then the rest, as the UTF-8 that Arrow parses."""

    def __init__(self, head: str, rest: IO[str]) -> None:
        self._pending = head.encode()
        self._rest = rest

    def readable(self) -> bool:
        return True

    def read(self, size: int = -1) -> bytes:
        while len(self._pending) < size and (text := self._rest.read(size)):
            self._pending += text.encode()
        chunk, self._pending = self._pending[:size], self._pending[size:]
        return chunk


def _stream(path: PathLike, source: _Utf8Stream, layout: _Layout) -> Iterator[Rows]:
    misshapen: list[pa.csv.InvalidRow] = []

    def note(row: pa.csv.InvalidRow) -> str:
        misshapen.append(row)
        return "error" if row.text.replace(layout.delimiter, "").strip() else "skip"

    names = [str(place) for place in range(layout.width)]
    # Probase's terms may open with a quote that never closes, so Arrow must not pair quotes there.
    quoted = layout.delimiter != "\t"
    rows_read = extra_lines = 0
    try:
        for batch in pa.csv.open_csv(
            source,
            pa.csv.ReadOptions(column_names=names, block_size=MAX_ROW, use_threads=False),
            pa.csv.ParseOptions(
                delimiter=layout.delimiter,
                quote_char='"' if quoted else False,
                newlines_in_values=quoted,
                ignore_empty_lines=False,
                invalid_row_handler=note,
            ),
            pa.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        ):
            index = rows_read + np.arange(len(batch))
            rows_read += len(batch)
            skipped_before = [row.number - 1 - count for count, row in enumerate(misshapen)]
            lines = index + np.searchsorted(skipped_before, index, "right")
            lines += layout.skipped_lines + extra_lines + 1
            if quoted:
                breaks = sum(pc.count_substring(cells, "\n").to_numpy() for cells in batch.columns)
                lines += np.cumsum(breaks) - breaks
                extra_lines += int(np.sum(breaks))
            columns = {
                name: batch[place] if quoted else _unquote(batch[place])
                for name, place in layout.places.items()
            }
            yield _without_blanks(Rows(path, layout.delimiter, columns, lines), batch)
    except pa.ArrowInvalid as error:
        if misshapen and "Expected" in str(error):
            row = misshapen[-1]
            raise InputError(
                f"{path}, line {row.number + layout.skipped_lines + extra_lines}: expected "
                f"{layout.width} {DELIMITERS[layout.delimiter]}-separated columns but found "
                f"{row.actual_columns}"
            ) from None
        if "Empty CSV" in str(error):
            raise InputError(f"{path}: has a header and no rows") from None
        raise InputError(
            f"{path}: a row is over {MAX_ROW:,} characters long, or a quote never closes"
        ) from None


def _unquote(cells: pa.Array) -> pa.Array:
    """Strip the quotes of cells that a spreadsheet quoted, and leave other quotes as text."""
    if not pc.any(pc.starts_with(cells, '"')).as_py():
        return cells
    inner = pc.replace_substring(pc.utf8_slice_codeunits(cells, 1, -1), '""', '"')
    return pc.if_else(pc.match_substring_regex(cells, '^"([^"]|"")*"$'), inner, cells)


def _without_blanks(rows: Rows, batch: pa.RecordBatch) -> Rows:
    filled = np.zeros(len(batch), bool)
    for cells in batch.columns:
        filled |= pc.binary_length(pc.utf8_trim(cells, ' \t"')).to_numpy() > 0
        if filled.all():
            return rows
    columns = {name: cells.filter(filled) for name, cells in rows.columns.items()}
    return Rows(rows.path, rows.delimiter, columns, rows.lines[filled])
