"""Bags of words as sparse rows. Columns are hashes, so no vocabulary is kept or shared."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import chain

import numpy as np
from scipy import sparse

from conceptax.datasets.names import name_keys, number_names
from conceptax.datasets.ragged import owners
from conceptax.datasets.text import function_words_of

type Bags = sparse.csr_array

COLUMNS = 1 << 22
STEM = 5
"""Words that share this many first letters count as one: German and Germany."""

_WORD = re.compile(r"[^\W_]+(?:[+#]++(?!\w))?")  # C, C++ and C# are three words
_ACCENT = re.compile("[\u0300-\u036f]")


def words_of(text: str) -> list[str]:
    """In lower case and without accents."""
    if not text.isascii():
        text = _ACCENT.sub("", unicodedata.normalize("NFKD", text))
    return _WORD.findall(text.lower())


@cache
def stop_words() -> frozenset[str]:
    return function_words_of("en")


def flatten(lists: Sequence[Sequence[str]]) -> tuple[np.ndarray, list[str], np.ndarray]:
    """Each word's list, the distinct words, and each word's place among those."""
    distinct, codes = number_names(chain.from_iterable(lists))
    return owners(np.fromiter(map(len, lists), np.int64, len(lists))), distinct, codes


def keys_of(names: Iterable[str]) -> np.ndarray:
    distinct, codes = number_names(names)
    return name_keys(distinct)[codes]


def crossed(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """A key for each ordered pair of keys."""
    return first * np.uint64(0x9E3779B97F4A7C15) + second


def matrix(
    rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int], values: np.ndarray | None = None
) -> Bags:
    """Repeated cells add up."""
    cells = np.ones(len(rows), np.float32) if values is None else values.astype(np.float32)
    return sparse.csr_array((cells, (rows, columns)), shape)


def bags_of(lists: Sequence[Sequence[str]], *, content: bool = False) -> Bags:
    """1 for each word present. `content` leaves out stop words and numbers, and takes stems."""
    owner, distinct, codes = flatten(lists)
    if content:
        stops = stop_words()
        kept = np.array([word not in stops and not word.isdigit() for word in distinct], bool)
        owner, codes = owner[kept[codes]], codes[kept[codes]]
        distinct = [word[:STEM] for word in distinct]
    columns = (name_keys(distinct) % np.uint64(COLUMNS)).astype(np.int32)
    return matrix(owner, columns[codes], (len(lists), COLUMNS)).sign()


def entry_rows(bags: Bags) -> np.ndarray:
    return owners(np.diff(bags.indptr))


def with_values(bags: Bags, values: np.ndarray) -> Bags:
    """The same cells with other values, less those that are then 0."""
    result = sparse.csr_array(
        (values.astype(np.float32), bags.indices, bags.indptr), bags.shape, copy=True
    )
    result.eliminate_zeros()
    return result


def unit_rows(bags: Bags, order: int = 2) -> Bags:
    rows = entry_rows(bags)
    norms = np.bincount(rows, bags.data**order) ** (1 / order)
    return with_values(bags, bags.data / np.maximum(norms, 1e-30)[rows])


def cells(table: Bags, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    if not len(rows):
        return np.zeros(0, np.float32)
    table.sum_duplicates()  # sorted rows are searched by bisection
    return table[rows, columns]


def row_dots(bags: Bags, others: Bags, chosen: np.ndarray) -> np.ndarray:
    """bags[i] · others[chosen[i]], without copying the rows of `others`."""
    rows = entry_rows(bags)
    products = bags.data * cells(others, chosen[rows], bags.indices)
    return np.bincount(rows, products, bags.shape[0]).astype(np.float64)


def without(bags: Bags, others: Bags, chosen: np.ndarray) -> Bags:
    """Each row less the columns of others[chosen[i]]."""
    is_new = cells(others, chosen[entry_rows(bags)], bags.indices) == 0
    return with_values(bags, bags.data * is_new)


def summed(groups: np.ndarray, count: int, bags: Bags, weights: np.ndarray | None = None) -> Bags:
    """The weighted sum of each group's rows."""
    kept = np.arange(len(groups)) if weights is None else np.flatnonzero(weights)
    values = None if weights is None else weights[kept]
    return matrix(groups[kept], kept, (count, len(groups)), values) @ bags


def narrowed(*tables: Bags) -> list[Bags]:
    """Without the columns that none of them uses, since a product takes time for every column."""
    is_used = np.zeros(tables[0].shape[1], bool)
    for each in tables:
        is_used[each.indices] = True
    used = np.flatnonzero(is_used)
    numbers = np.empty(len(is_used), np.int32)
    numbers[used] = np.arange(len(used))
    return [
        sparse.csr_array(
            (each.data, numbers[each.indices], each.indptr), (each.shape[0], len(used))
        )
        for each in tables
    ]


def to_arrays(bags: Bags) -> dict[str, np.ndarray]:
    shape = np.array(bags.shape)
    return {"values": bags.data, "columns": bags.indices, "offsets": bags.indptr, "shape": shape}


def from_arrays(arrays: Mapping[str, np.ndarray]) -> Bags:
    stored = arrays["values"], arrays["columns"], arrays["offsets"]
    return sparse.csr_array(stored, tuple(arrays["shape"]), copy=True)
