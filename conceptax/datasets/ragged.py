"""Rows of unequal length, kept as one flat array and the offsets at which rows start."""

from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike

_LONG_ROW = 32


def offsets_of(lengths: ArrayLike) -> np.ndarray:
    """Where each row starts, followed by the total."""
    return np.cumulative_sum(lengths, dtype=np.int64, include_initial=True)


def owners(lengths: np.ndarray) -> np.ndarray:
    """The row that each flat element belongs to."""
    return _owners(offsets_of(lengths))


def _owners(offsets: np.ndarray) -> np.ndarray:
    if offsets[-1] > _LONG_ROW * len(offsets):
        return np.repeat(np.arange(len(offsets) - 1), np.diff(offsets))
    # Twice as fast as np.repeat on short rows, whose lengths defeat branch prediction.
    rows_ended = np.bincount(offsets[1:], minlength=1)[:-1]
    return np.cumsum(rows_ended, out=rows_ended)


def expand(starts: np.ndarray, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Concatenate the ranges [start, start + length). Returns each element's row and value."""
    offsets = offsets_of(lengths)
    rows = _owners(offsets)
    values = (starts - offsets[:-1])[rows]
    values += np.arange(len(rows))
    return rows, values


def gather_rows(starts: np.ndarray, lengths: np.ndarray, *columns: np.ndarray) -> list[np.ndarray]:
    """The ranges [start, start + length) of each column, end to end."""
    if lengths.sum() > 4 * _LONG_ROW * len(lengths):
        rows = list(map(slice, starts.tolist(), (starts + lengths).tolist()))
        return [np.concatenate([column[row] for row in rows]) for column in columns]
    _, places = expand(starts, lengths)
    return [column[places] for column in columns]


def run_starts(*keys: np.ndarray) -> np.ndarray:
    """Whether each element differs from the one before it in any key."""
    starts = np.ones(len(keys[0]), bool)
    starts[1:] = keys[0][1:] != keys[0][:-1]
    for key in keys[1:]:
        starts[1:] |= key[1:] != key[:-1]
    return starts


def pack(loads: Sequence[np.ndarray], capacities: Sequence[int]) -> Iterator[slice]:
    """Cut items into runs whose loads fit every capacity. An oversized item stands alone."""
    totals = [offsets_of(load) for load in loads]
    start = 0
    while start < len(loads[0]):
        stop = min(
            int(total.searchsorted(total[start] + capacity, "right")) - 1
            for total, capacity in zip(totals, capacities, strict=True)
        )
        stop = max(stop, start + 1)
        yield slice(start, stop)
        start = stop


def padded(values: np.ndarray, size: int, fill: ArrayLike, dtype: type) -> np.ndarray:
    result: np.ndarray = np.empty((size, *values.shape[1:]), dtype)
    result[: len(values)] = values
    result[len(values) :] = fill
    return result


def bucket(size: int, smallest: int, ratio: int = 2) -> int:
    """Round up to one of a few sizes, since JAX compiles again for every new shape."""
    while smallest < size:
        smallest *= ratio
    return smallest
