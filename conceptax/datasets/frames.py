"""Tables whose columns have names and types already: Parquet files and data frames."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from conceptax.datasets.files import PathLike
from conceptax.datasets.tables import Rows, places_by_heading, places_by_order
from conceptax.errors import InputError, require

SEPARATOR = "|"
"""Between the items of a list in one cell."""
_ROWS_AT_ONCE = 1 << 19


class Frame(Protocol):
    """A data frame of pandas or Polars, or an Arrow table."""

    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...


def read_frame(
    source: Frame | PathLike,
    label: str,
    titles: Mapping[str, Collection[str]],
    required: Collection[str],
    order: Sequence[str] | None,
) -> Iterator[Rows]:
    """As `read_table`, for a data frame or a Parquet file. A missing value is a blank cell."""
    from pyarrow import parquet

    batches: Iterable[pa.RecordBatch]
    try:
        if hasattr(source, "__arrow_c_stream__"):
            table = pa.table(source)
            headings = table.column_names
        else:
            file = parquet.ParquetFile(source)
            headings = file.schema_arrow.names
        places = places_by_heading(headings, titles, required, label)
        if places is None:
            require(
                order is not None and len(set(order) - {"..."}) <= len(headings),
                f"{label}: found no {' and '.join(required)} among the columns "
                f"{', '.join(headings)}; rename them, or for counts use --columns",
            )
            places = places_by_order(order or (), titles)
        if hasattr(source, "__arrow_c_stream__"):
            batches = table.select([*places.values()]).to_batches(_ROWS_AT_ONCE)
        else:
            batches = file.iter_batches(
                _ROWS_AT_ONCE, columns=[headings[i] for i in places.values()]
            )
        # pandas passes its index on as a column of this name.
        unread = tuple(
            heading
            for place, heading in enumerate(headings)
            if place not in places.values() and not heading.startswith("__index_level_")
        )
        done = 0
        for batch in batches:
            columns = {name: _as_text(batch[headings[place]]) for name, place in places.items()}
            yield Rows(label, "", columns, done + 1 + np.arange(len(batch)), unread, "row")
            done += len(batch)
    except InputError:
        raise
    except (pa.ArrowException, OSError, ValueError, KeyError) as error:
        raise InputError(f"{label}: {getattr(error, 'strerror', None) or error}") from None


def _as_text(cells: pa.Array) -> pa.Array:
    if pa.types.is_list(cells.type) or pa.types.is_large_list(cells.type):
        cells = pc.binary_join(cells.cast(pa.list_(pa.string())), SEPARATOR)
    return cells.cast(pa.large_string()).fill_null("")
