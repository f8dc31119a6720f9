"""The one reader of delimited tables, as people and spreadsheets save them."""

import csv
import re
from collections import deque
from collections.abc import Collection, Iterator, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import IO, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from conceptax.datasets.files import PathLike, open_text
from conceptax.datasets.names import fold
from conceptax.errors import InputError, require, warn

DELIMITERS = {"\t": "tab", ";": "semicolon", ",": "comma"}
MAX_ROW = 1 << 24
_HEAD_LINES = 50
_PARSERS = 3
_QUOTED = '"(?:[^"]*+"")*+[^"]*+"'
_NO_DELIMITER = "\x1f"
"""For a table of one column, whose cells may hold any of the others unquoted."""


@dataclass(frozen=True)
class Rows:
    """A run of a table's rows, as text, with the line on which each begins."""

    path: PathLike
    delimiter: str
    columns: dict[str, pa.Array]
    lines: np.ndarray
    unread: tuple[str, ...] = ()
    """The headings of the other columns, if the table has a header."""
    unit: str = "line"

    def keeping(self, kept: np.ndarray) -> Self:
        columns = {name: cells.filter(kept) for name, cells in self.columns.items()}
        return replace(self, columns=columns, lines=self.lines[kept])

    def refuse(self, bad: pa.Array | np.ndarray, column: str, problem: str) -> None:
        """Raise an error about the first row that `bad` marks, if there is one."""
        for row in np.flatnonzero(np.asarray(bad))[:1]:
            cell = self.columns[column][row].as_py()[:60]
            where = f"{self.path}, {self.unit} {self.lines[row]}"
            raise InputError(f"{where}: {column} {cell!r} {problem}")


@dataclass(frozen=True)
class _Layout:
    delimiter: str
    width: int
    skipped_lines: int
    places: dict[str, int]
    unread: tuple[str, ...] = ()
    is_prose: bool = False
    """Whether cells may span lines, as in a table of texts, which always has a header."""

    @property
    def is_quoted(self) -> bool:
        """Probase's terms may open with a quote that never closes, so tabs pair no quotes."""
        return self.delimiter != "\t" or self.is_prose


class _Block(NamedTuple):
    text: str
    line: int


def read_table(
    path: PathLike,
    titles: Mapping[str, Collection[str]],
    required: Collection[str],
    order: Sequence[str] | None,
    encoding: str = "utf-8",
) -> Iterator[Rows]:
    """Stream the columns named in `titles`, which maps each to the headings it goes by.

    A header decides where the columns are. Without one they stand in `order`, and a table that
    has no `order` must have a header. An `order` that ends in "..." allows further columns. Blank
    rows are left out.
    """
    with open_text(path, encoding) as text:
        head = [text.readline(MAX_ROW) for _ in range(_HEAD_LINES)]
        for number, line in enumerate(head, 1):
            if len(line) == MAX_ROW:
                raise InputError(f"{path}, line {number}: is over {MAX_ROW:,} characters long")
        layout = _find_layout(path, head, titles, required, order)
        with ThreadPoolExecutor(_PARSERS) as pool:
            parsing: deque[Future[Rows]] = deque()
            for block in _blocks(path, "".join(head[layout.skipped_lines :]), text, layout):
                parsing.append(pool.submit(_parse, path, block, layout))
                if len(parsing) > 2 * _PARSERS:
                    yield parsing.popleft().result()
            require(parsing, f"{path}: has a header and no rows")
            yield from (each.result() for each in parsing)


def read_text_column(
    path: PathLike, column: str, encoding: str
) -> Iterator[tuple[str | None, str]]:
    """Each row's cell under the heading `id`, if there is one, and its text."""
    for rows in read_table(path, {"id": {"id"}, column: {fold(column)}}, [column], None, encoding):
        texts = rows.columns[column].to_pylist()
        ids = rows.columns["id"].to_pylist() if "id" in rows.columns else [None] * len(texts)
        yield from zip(ids, texts, strict=True)


def require_text_key(path: PathLike, column: str) -> None:
    require(column == "text", f"{path}: JSON Lines is read by its key text; column is for tables")


def _cells(line: str, delimiter: str) -> list[str]:
    if delimiter == "\t":
        return [cell.strip().strip('"') for cell in line.split("\t")]
    sample = line[: csv.field_size_limit() - 1]
    return [cell.strip() for cell in next(csv.reader([sample], delimiter=delimiter), [])]


def places_by_heading(
    cells: Sequence[str],
    titles: Mapping[str, Collection[str]],
    required: Collection[str],
    where: str,
) -> dict[str, int] | None:
    """Where the columns are, if these cells are a header."""
    found = {
        name: [place for place, cell in enumerate(cells) if fold(cell) in headings]
        for name, headings in titles.items()
    }
    if not all(found[name] for name in required):
        return None
    for name, places in found.items():
        require(len(places) < 2, f"{where}: two columns could be the {name}")
    return {name: places[0] for name, places in found.items() if places}


def places_by_order(order: Sequence[str], titles: Collection[str]) -> dict[str, int]:
    return {name: order.index(name) for name in titles if name in order}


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
            places = places_by_heading(cells, titles, required, f"{path}, line {number + 1}")
            if places is not None and (order or not _is_data(tables[mark], number, len(places))):
                unread = [cell for at, cell in enumerate(cells) if at not in places.values()]
                # "class, entity, 2" is a row of counts, whatever its words.
                if order is None or len(places) == len(titles) or not any(map(_is_number, unread)):
                    others = tuple(filter(None, unread))
                    parting = _NO_DELIMITER if _is_one_column(tables[mark][number:]) else mark
                    return _Layout(parting, len(cells), number + 1, places, others, order is None)
            # Above a header stands only a title: a short row, or one set off by a blank line.
            is_full = order is not None and sum(map(bool, cells)) >= len(order)
            if is_full and any(map(any, tables[mark][number + 1 : number + 2])):
                break

    if order is None:
        wanted = " and ".join(
            min(titles[name]) if len(titles[name]) == 1 else name for name in required
        )
        first_row = ", ".join(next(filter(any, tables[marks[0]]), []))[:100]
        raise InputError(
            f"{path}: found no header with the column {wanted}; it begins {first_row!r}"
        )
    rows = tables[marks[0]]
    filled = [sum(map(bool, cells)) for cells in rows]
    first = next((number for number, count in enumerate(filled) if count), 0)
    start = next((number for number, count in enumerate(filled) if count > 1), first)
    if start > first and not filled[start - 1]:
        warn(f"{path}: took what stands above line {start + 1} for a title, and skipped it")
        first = start
    cells = rows[first]
    is_open = order[-1] == "..."
    require(
        len(cells) >= len(order) - is_open and (is_open or not any(cells[len(order) :])),
        f"{path}, line {first + 1}: expected {len(order)} columns ({', '.join(order)}) but found "
        f"{len(cells)}; give the columns in order with --columns, or add a header",
    )
    return _Layout(marks[0], len(cells), first, places_by_order(order, titles))


def _is_data(rows: list[list[str]], number: int, headings: int) -> bool:
    """Whether a row only chances to hold a heading: it has one, and a row like it stands above."""
    above = rows[number - 1] if number else []
    return headings == 1 and len(above) == len(rows[number]) and sum(map(bool, above)) > 1


def _is_one_column(rows: list[list[str]]) -> bool:
    """Not so if all rows below the header split alike, as where R writes its row names."""
    widths = {len(cells) for cells in rows[1:] if any(cells)}
    return len(rows[0]) == 1 and (len(widths) != 1 or widths == {1})


def _is_number(cell: str) -> bool:
    return cell.replace(".", "", 1).isdecimal()


def _blocks(path: PathLike, start: str, rest: IO[str], layout: _Layout) -> Iterator[_Block]:
    """Runs of whole rows.

    Arrow could cut them itself, but would read the Python file from a thread of its own, which
    crashes or hangs the interpreter if it is still reading when a refusal ends the process.
    """
    other = f"[^{layout.delimiter}\\n]"
    # A quote opens a cell only at the cell's start; elsewhere it is text, as in 12" single.
    # Past its own line it closes only at a cell's end, or a stray one would swallow rows.
    opened = f'(?<!{other})(?:{_QUOTED}(?! *+{other})|"(?:[^"\\n]*+"")*+[^"\\n]*+")'
    quote = f'(?:{opened}|(?<={other})")'
    whole_rows = re.compile(f'(?:(?:[^"\\n]*+{quote})*+[^"\\n]*+\\n)*+')
    line, held = layout.skipped_lines + 1, start
    while (more := rest.read(MAX_ROW // 8)) or held:
        held += more or ("" if held.endswith("\n") else "\n")
        rows = whole_rows.match(held) if layout.is_quoted and '"' in held else None
        end = rows.end() if rows else held.rfind("\n") + 1
        if end:
            yield _Block(held[:end], line)
            line, held = line + held.count("\n", 0, end), held[end:]
        require(more or not held, f"{path}, line {line}: a quote never closes")
        require(
            len(held) < MAX_ROW,
            f"{path}, line {line}: is over {MAX_ROW:,} characters long, or a quote never closes",
        )


def _parse(path: PathLike, block: _Block, layout: _Layout) -> Rows:
    misshapen: list[pa.csv.InvalidRow] = []

    def note(row: pa.csv.InvalidRow) -> str:
        misshapen.append(row)
        return "skip" if not row.text.replace(layout.delimiter, "").strip(' \t"') else "error"

    if layout.is_prose:
        block = block._replace(text=_keeping_inner_quotes(block.text, layout.delimiter))
    content = pa.BufferOutputStream()  # Arrow's threads must not free Python's memory
    content.write(block.text.encode())
    names = [str(place) for place in range(layout.width)]
    try:
        table = pa.csv.read_csv(
            pa.BufferReader(whole := content.getvalue()),
            pa.csv.ReadOptions(column_names=names, block_size=len(whole) + 1, use_threads=False),
            pa.csv.ParseOptions(
                delimiter=layout.delimiter,
                quote_char='"' if layout.is_quoted else False,
                newlines_in_values=layout.is_quoted,
                ignore_empty_lines=False,
                invalid_row_handler=note,
            ),
            pa.csv.ConvertOptions(
                column_types=dict.fromkeys(names, pa.large_string()), check_utf8=False
            ),
        )
    except pa.ArrowInvalid as error:
        require(misshapen, f"{path}, from line {block.line}: {error}")
        row = misshapen[-1]
        above = block.text[: ("\n" + block.text).find(f"\n{row.text}\n")].count("\n")
        raise InputError(
            f"{path}, line {block.line + max(above, row.number - 1)}: expected {layout.width} "
            f"{DELIMITERS.get(layout.delimiter, 'comma')}-separated columns but found "
            f"{row.actual_columns}"
        ) from None

    cells = [each.chunk(0) if each.num_chunks == 1 else each.combine_chunks() for each in table]
    lines = np.arange(len(table))
    if misshapen:
        skipped_before = [row.number - 1 - count for count, row in enumerate(misshapen)]
        lines += np.searchsorted(skipped_before, lines, "right")
    if layout.is_quoted and '"' in block.text:
        breaks = sum(pc.count_substring(each, "\n").to_numpy() for each in cells)
        lines += np.cumsum(breaks) - breaks
    columns = {
        name: cells[place] if layout.is_quoted else _unquote(cells[place])
        for name, place in layout.places.items()
    }
    rows = Rows(path, layout.delimiter, columns, lines + block.line, layout.unread)
    if layout.delimiter == _NO_DELIMITER:  # where "" is an empty text, and a blank line is no row
        is_written = np.array([bool(each.strip()) for each in block.text.split("\n")])
        return rows.keeping(is_written[lines])
    return _without_blanks(rows, cells)


def _keeping_inner_quotes(text: str, delimiter: str) -> str:
    """Programs write tables without escapes, so a quote that ends inside a cell is part of it."""
    other = f"[^{delimiter}\\n]"
    return re.sub(
        f'(?<!{other})(?:{_QUOTED}(?! *+{other})|(?P<bare>"(?:[^"\\n]*+")?{other}*))',
        lambda cell: '"' + cell[0].replace('"', '""') + '"' if cell["bare"] else cell[0],
        text,
    )


def _unquote(cells: pa.Array) -> pa.Array:
    """Strip the quotes of cells that a spreadsheet quoted, and leave other quotes as text."""
    opens = pc.starts_with(cells, '"')
    if not pc.any(opens).as_py():
        return cells
    some = cells.filter(opens)
    inner = pc.replace_substring(pc.utf8_slice_codeunits(some, 1, -1), '""', '"')
    bare = pc.if_else(pc.match_substring_regex(some, '^"([^"]|"")*"$'), inner, some)
    return pc.replace_with_mask(cells, opens, bare)


def _without_blanks(rows: Rows, all_columns: list[pa.Array]) -> Rows:
    filled = np.zeros(len(rows.lines), bool)
    for cells in reversed(all_columns):  # counts come last as a rule, and are the shortest
        filled |= pc.binary_length(pc.ascii_trim(cells, ' \t"')).to_numpy() > 0
        if filled.all():
            return rows
    return rows.keeping(filled)
