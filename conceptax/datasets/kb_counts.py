"""Is-a counts from each kind of source, checked, in batches."""

import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from conceptax.datasets.distinct import string_bytes
from conceptax.datasets.files import PathLike
from conceptax.datasets.frames import Frame, read_frame
from conceptax.datasets.kb import KnowledgeBase
from conceptax.datasets.names import fold
from conceptax.datasets.tables import Rows, read_table
from conceptax.errors import require

type Source = PathLike | Frame | KnowledgeBase
type Columns = str | Sequence[str] | Mapping[str, str] | None

PROBASE_COLUMNS = ("concept", "instance", "count")
MAX_NAME = 10_000
_TITLES = {
    "concept": {"concept", "concepts", "class", "category", "hypernym"},
    "instance": {"instance", "instances", "entity", "term", "hyponym"},
    "count": {"count", "counts", "frequency", "freq", "n", "weight", "relations"},
}
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
# Kernels work in float32, where P(c|t)/P(c) must stay finite.
_SMALLEST_COUNT, _LARGEST_COUNT = 1e-6, 1e15
RANGE_PROBLEM = f"is neither 0 nor between {_SMALLEST_COUNT:g} and {_LARGEST_COUNT:g}"
_BY_HEADING = "--columns concept=HEADING,instance=HEADING,count=HEADING"
_NAMES_AT_ONCE = 1 << 18


class Counts(NamedTuple):
    concepts: pa.LargeStringArray
    instances: pa.LargeStringArray
    counts: np.ndarray


def out_of_range(counts: np.ndarray) -> np.ndarray:
    return (counts != 0) & ~((counts >= _SMALLEST_COUNT) & (counts <= _LARGEST_COUNT))


def label_of(source: Source) -> str:
    if isinstance(source, KnowledgeBase):
        return source.info.name
    return str(source) if isinstance(source, str | os.PathLike) else "data frame"


def read_counts(
    source: Source, columns: Columns, encoding: str, decimal: str | None
) -> Iterator[Counts]:
    require(decimal in (None, ".", ","), f"the decimal mark must be . or , and not {decimal!r}")
    if isinstance(source, KnowledgeBase):
        yield from _counts_of(source)
        return
    titles, order = _parse_columns(PROBASE_COLUMNS if columns is None else columns)
    required = list(titles) if order is None else ["concept", "instance"]
    if isinstance(source, str | os.PathLike) and Path(source).suffix.lower() != ".parquet":
        batches = read_table(source, titles, required, order, encoding)
    else:
        given_order = None if columns is None else order
        batches = read_frame(source, label_of(source), titles, required, given_order)
    for rows in batches:
        require(
            "count" in rows.columns or not rows.unread or "count" not in (order or ()),
            f"{rows.path}: is one of {', '.join(map(repr, rows.unread[:9]))} the count? Say "
            f"{_BY_HEADING}, or --columns concept,instance to count each row once",
        )
        for column in ("concept", "instance"):
            content, bounds = string_bytes(rows.columns[column])
            if (content == ord("\n")).any():
                broken = pc.match_substring(rows.columns[column], "\n")
                rows.refuse(broken, column, "spans lines; a quote may be unclosed")
            rows.refuse(np.diff(bounds) > MAX_NAME, column, f"is over {MAX_NAME:,} bytes long")
        if len(rows.lines):
            yield Counts(rows.columns["concept"], rows.columns["instance"], _numbers(rows, decimal))


def _parse_columns(
    columns: str | Sequence[str] | Mapping[str, str],
) -> tuple[dict[str, set[str]], list[str] | None]:
    """The headings that each column goes by, and the columns' order if that was given instead."""
    if isinstance(columns, Mapping):
        columns = [f"{name}={heading}" for name, heading in columns.items()]
    parts = columns.split(",") if isinstance(columns, str) else list(columns)
    names = [part.partition("=")[0].strip().lower() for part in parts]
    named = sorted(name for name in names[: -1 if names[-1:] == ["..."] else None] if name != "_")
    by_heading = ["=" in part for part in parts]
    require(
        named in (["concept", "count", "instance"], ["concept", "instance"])
        and len(set(by_heading)) == 1,
        f"columns {','.join(parts)!r} must name concept, instance and (if there is one) count, "
        "once each: in order, with _ for a column to ignore, or each as NAME=HEADING",
    )
    if not any(by_heading):
        return _TITLES, names
    headings = [fold(part.partition("=")[2]) for part in parts]
    require(len(set(headings)) == len(parts), f"columns {','.join(parts)!r} repeats a heading")
    return {name: {heading} for name, heading in zip(names, headings, strict=True)}, None


def _numbers(rows: Rows, decimal: str | None) -> np.ndarray:
    if "count" not in rows.columns:
        return np.ones(len(rows.lines))
    cells = rows.columns["count"]
    if not pc.all(pc.ascii_is_decimal(cells)).as_py():
        cells = pc.utf8_trim_whitespace(cells)
        rows.refuse(pc.equal(cells, ""), "count", "is blank; fill it in, or leave the row out")
        if rows.delimiter:  # the numbers of a data frame were never typed
            cells = _with_point(cells, decimal) if decimal else _unambiguous(cells, rows)
        rows.refuse(
            pc.invert(pc.match_substring_regex(cells, _NUMBER)),
            "count",
            "is not a plain number such as 1234 or 0.5; if the columns stand in another order, "
            f"give it with --columns, and for a header of other words say {_BY_HEADING}",
        )
    counts = cells.cast(pa.float64()).to_numpy()
    rows.refuse(counts < 0, "count", "is negative")
    rows.refuse(out_of_range(counts), "count", RANGE_PROBLEM)
    return counts


def _with_point(cells: pa.Array, decimal: str) -> pa.Array:
    """The numbers with a decimal point and no thousands separators."""
    separator = rf"[{'.' if decimal == ',' else ','}' \x{{a0}}\x{{202f}}]"
    grouped = pc.match_substring_regex(cells, rf"^\d{{1,3}}({separator}\d{{3}})+([{decimal}]\d+)?$")
    cells = pc.if_else(grouped, pc.replace_substring_regex(cells, separator, ""), cells)
    # A point that is left where the mark is a comma must not pass as a number.
    is_stray = pc.match_substring_regex(cells, separator)
    return pc.if_else(is_stray, "?", pc.replace_substring(cells, decimal, "."))


def _unambiguous(cells: pa.Array, rows: Rows) -> pa.Array:
    """Refuse 1,5 and 1,500, and 1.500 where nothing shows that its point is a decimal point."""
    doubtful = np.asarray(pc.match_substring_regex(cells, r"^\d[\d.]*[,' \x{a0}\x{202f}][\d.,]*\d"))
    grouped = np.asarray(pc.match_substring_regex(cells, r"^[1-9]\d{0,2}(\.\d{3})+$"))
    pointed = np.asarray(pc.match_substring(cells, "."))
    if rows.delimiter == ";" or (np.array_equal(grouped, pointed) and not pointed.all()):
        doubtful = doubtful | grouped
    problem = "may hold a thousands separator or a decimal mark; say --decimal . or --decimal ,"
    rows.refuse(doubtful, "count", problem)
    return cells


def _counts_of(kb: KnowledgeBase) -> Iterator[Counts]:
    for start in range(0, len(kb), _NAMES_AT_ONCE):
        ids = np.arange(start, min(start + _NAMES_AT_ONCE, len(kb)))
        owner, concepts, weights = kb.rows(ids)
        counts = kb.pair_counts(ids[owner], concepts, weights)
        real = counts > 0
        names = (kb.name_array(side[real]) for side in (concepts, ids[owner]))
        concept_names, instance_names = (side.cast(pa.large_string()) for side in names)
        yield Counts(concept_names, instance_names, counts[real])
