"""Building a knowledge base from counts, with no Python object for each row."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from conceptax.datasets.files import PathLike
from conceptax.datasets.kb import KnowledgeBase, KnowledgeBaseInfo
from conceptax.datasets.names import in_bulk, name_keys, spaced
from conceptax.datasets.ragged import offsets_of, run_starts
from conceptax.datasets.tables import Rows, read_table
from conceptax.errors import require, warn
from conceptax.progress import progress_bar

PROBASE_COLUMNS = ("concept", "instance", "count")
_TITLES = {
    "concept": {"concept", "class", "category", "hypernym"},
    "instance": {"instance", "entity", "term", "hyponym"},
    "count": {"count", "counts", "frequency", "freq", "n", "weight", "relations"},
}
_NUMBER = r"^[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?$"
# Kernels work in float32, where P(c|t)/P(c) must stay finite.
_SMALLEST_COUNT, _LARGEST_COUNT = 1e-6, 1e15
_NAMES_AT_ONCE = 1 << 16


def build_kb(
    path: PathLike,
    columns: str | Sequence[str] | None = None,
    *,
    name: str | None = None,
    notice: str = "",
    encoding: str = "utf-8",
    progress: bool = False,
) -> KnowledgeBase:
    """Read a table of counts. Repeated pairs are summed.

    `columns` orders the columns of a table without a header, and defaults to Probase's
    `concept,instance,count`. Write `_` for a column to ignore.
    """
    order = _column_order(PROBASE_COLUMNS if columns is None else columns)
    required = [column for column in PROBASE_COLUMNS if column in order]
    concepts, instances, counts = [], [], []
    with progress_bar("Reading rows", None, progress) as advance:
        for rows in read_table(path, _TITLES, required, order, encoding):
            for column in ("concept", "instance"):
                broken = pc.match_substring(rows.columns[column], "\n")
                rows.refuse(broken, column, "spans lines; a quote may be unclosed")
            concepts.append(rows.columns["concept"])
            instances.append(rows.columns["instance"])
            counts.append(_counts(rows))
            advance(len(rows.lines))
    require(counts, f"{path}: has no rows")
    spellings = pa.chunked_array(concepts + instances)
    del concepts, instances
    return _assemble(spellings, np.concatenate(counts), name or Path(path).name, notice, str(path))


def kb_from_counts(
    facts: Iterable[tuple[str, str, float]], name: str = "counts", notice: str = ""
) -> KnowledgeBase:
    """Build from (concept, instance, count) triples."""
    triples = list(facts)
    require(triples, f"{name}: has no rows")
    concepts, instances, counts = zip(*triples, strict=True)
    values = np.array(counts, np.float64)
    for row in np.flatnonzero(_out_of_range(values))[:1]:
        require(False, f"{name}: the count of {triples[row]} {_RANGE_PROBLEM}")
    spellings = pa.chunked_array([concepts + instances], pa.large_string())
    return _assemble(spellings, values, name, notice, name)


def _column_order(columns: str | Sequence[str]) -> list[str]:
    order = [
        name.strip().lower()
        for name in (columns.split(",") if isinstance(columns, str) else columns)
    ]
    named = sorted(name for name in order if name != "_")
    require(
        named in (["concept", "count", "instance"], ["concept", "instance"]),
        f"columns {','.join(order)!r} must name concept, instance and (if there is one) count, "
        "once each, with _ for a column to ignore",
    )
    return order


_RANGE_PROBLEM = f"is neither 0 nor between {_SMALLEST_COUNT:g} and {_LARGEST_COUNT:g}"


def _out_of_range(counts: np.ndarray) -> np.ndarray:
    return (counts != 0) & ~((counts >= _SMALLEST_COUNT) & (counts <= _LARGEST_COUNT))


def _counts(rows: Rows) -> np.ndarray:
    if "count" not in rows.columns:
        return np.ones(len(rows.lines))
    cells = pc.utf8_trim_whitespace(rows.columns["count"])
    if not pc.all(pc.ascii_is_decimal(cells)).as_py():
        rows.refuse(
            pc.invert(pc.match_substring_regex(cells, _NUMBER)),
            "count",
            "is not a plain number such as 1234 or 0.5; if the columns stand in another order, "
            "give it with --columns",
        )
        if rows.delimiter == ";":
            grouped = pc.match_substring_regex(cells, r"^[1-9]\d{0,2}\.\d{3}$")
            rows.refuse(grouped, "count", "may hold a thousands separator; save it without")
    counts = cells.cast(pa.float64()).to_numpy()
    rows.refuse(counts < 0, "count", "is negative")
    rows.refuse(_out_of_range(counts), "count", _RANGE_PROBLEM)
    return counts


def _assemble(
    cells: pa.ChunkedArray, counts: np.ndarray, name: str, notice: str, source: str
) -> KnowledgeBase:
    """`cells` holds every row's concept, then every row's instance."""
    from scipy import sparse

    encoded = cells.dictionary_encode()
    spellings = encoded.chunk(0).dictionary if encoded.num_chunks else pa.array([], cells.type)
    codes = np.concatenate([np.empty(0, np.int32), *(chunk.indices for chunk in encoded.chunks)])
    codes = codes.reshape(2, -1)
    del cells, encoded
    spelling_keys, spellings = _keys_and_spacing(spellings)

    blank = (spelling_keys == name_keys([""])[0])[codes].any(axis=0)
    skipped = {"a blank name": blank.sum(), "a count of 0": ((counts == 0) & ~blank).sum()}
    kept = ~blank & (counts > 0)
    require(kept.any(), f"{source}: has no rows with two names and a count above 0")
    if not kept.all():
        reasons = (f"{count:,} with {reason}" for reason, count in skipped.items() if count)
        warn(f"{source}: skipped rows: {' and '.join(reasons)}")
        codes, counts = codes[:, kept], counts[kept]

    # Each name is shown in its commonest spelling as a concept, or failing that as an instance.
    as_concept, as_instance = (np.bincount(side, counts, len(spellings)) for side in codes)
    used = np.flatnonzero(as_concept + as_instance)
    order = used[np.argsort(spelling_keys[used])]
    first = run_starts(spelling_keys[order])
    ids = np.zeros(len(spellings), np.int32)
    ids[order] = np.cumsum(first) - 1
    variants = order[~first | np.append(~first[1:], False)]
    variants = variants[
        np.lexsort((variants, -as_instance[variants], -as_concept[variants], ids[variants]))
    ]
    commonest = variants[run_starts(ids[variants])]
    shown = order[first]
    shown[ids[commonest]] = commonest
    names, size = spellings.take(shown), len(shown)

    concepts, instances = ids[codes]
    pairs = sparse.csr_array((counts, (instances, concepts)), shape=(size, size))
    concept_counts = np.bincount(concepts, counts, size)
    rows = pairs + sparse.diags_array(concept_counts, format="csr")
    rows.eliminate_zeros()
    by_weight = _descending_within_rows(rows.data, rows.indptr)

    name_offsets = offsets_of(pc.binary_length(names))
    arrays = {
        "keys": spelling_keys[shown],
        "name_offsets": _narrowed(name_offsets, np.int32),
        "name_bytes": np.frombuffer(names.buffers()[2], np.uint8, name_offsets[-1]),
        "row_offsets": _narrowed(rows.indptr, np.int32),
        "row_concepts": rows.indices[by_weight].astype(np.int32, copy=False),
        "row_weights": _narrowed(rows.data[by_weight], np.float32),
        "concept_counts": _narrowed(concept_counts, np.float32),
    }
    digest = xxhash.xxh3_64()
    for part in ("keys", "row_offsets", "row_concepts", "row_weights"):
        digest.update(arrays[part])
    info = KnowledgeBaseInfo(
        name=name,
        fingerprint=digest.hexdigest(),
        pairs=int(pairs.nnz),
        concepts=int(np.count_nonzero(concept_counts)),
        instances=int(np.count_nonzero(np.diff(pairs.indptr))),
        total_count=float(concept_counts.sum()),
        notice=notice,
    )
    return KnowledgeBase(info, **arrays)


def _keys_and_spacing(spellings: pa.Array) -> tuple[np.ndarray, pa.Array]:
    keys, tidied = [np.empty(0, np.uint64)], []
    for start in range(0, len(spellings), _NAMES_AT_ONCE):
        names = spellings[start : start + _NAMES_AT_ONCE].to_pylist()
        keys.append(name_keys(names))
        tidied.append(pa.array(in_bulk(spaced, names), spellings.type))
    return np.concatenate(keys), pa.chunked_array(tidied, spellings.type).combine_chunks()


def _descending_within_rows(weights: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    # Positive floats order as their bits do, so one integer holds both sort keys.
    keys = np.repeat(np.arange(len(offsets) - 1) << 32, np.diff(offsets))
    keys -= weights.astype(np.float32).view(np.int32)
    return np.argsort(keys, kind="stable")


def _narrowed(values: np.ndarray, dtype: type) -> np.ndarray:
    """The values in a smaller type, if that loses nothing."""
    narrow: np.ndarray = values.astype(dtype, copy=False)
    return narrow if np.array_equal(narrow, values) else values
