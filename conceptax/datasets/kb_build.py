"""Building a knowledge base from counts, with no Python object for each row."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash
from scipy import sparse

from conceptax.datasets.distinct import (
    gather,
    in_parts,
    number_strings,
    sort_hashes,
    string_bytes,
)
from conceptax.datasets.kb import KnowledgeBase, KnowledgeBaseInfo
from conceptax.datasets.kb_counts import (
    RANGE_PROBLEM,
    Columns,
    Counts,
    Source,
    label_of,
    out_of_range,
    read_counts,
)
from conceptax.datasets.kb_sources import open_built
from conceptax.datasets.names import byte_keys, in_bulk, name_keys, spaced
from conceptax.datasets.ragged import run_starts
from conceptax.errors import require, warn
from conceptax.progress import progress_bar
from conceptax.threads import thread_map

_NAMES_AT_ONCE = 1 << 14
_INDEXING_STEPS = 4


def build_kb(
    path: Source | Sequence[Source],
    columns: Columns = None,
    *,
    weights: Sequence[float] | None = None,
    name: str | None = None,
    notice: str = "",
    encoding: str = "utf-8",
    decimal: str | None = None,
    progress: bool = False,
) -> KnowledgeBase:
    """Build from one source of counts or several. Repeated pairs are summed.

    Args:
        path: a text or Parquet table, a data frame, a knowledge base (or its name or folder), or
            a list of these.
        columns: the order of the columns in tables without a header, with `_` for one to ignore;
            Probase's `concept,instance,count` by default. Or each column's heading, as in
            `concept=kind,instance=animal`.
        weights: a factor on each source's counts.
        notice: licence terms to keep with the counts. Those of merged knowledge bases are added.
        decimal: "." or ",", for counts written like 1,200 or 2,5.
    """
    given = list(path) if isinstance(path, list | tuple) else [path]
    require(given, "give at least one source of counts")
    weights = [1.0] * len(given) if weights is None else weights
    require(
        len(weights) == len(given) and all(0 < weight < np.inf for weight in weights),
        f"give one weight above 0 for each of the {len(given)} sources, not {list(weights)}",
    )
    sources = [_resolved(source) for source in given]
    labels = [label_of(source) for source in sources]
    notices = [notice, *(each.info.notice for each in sources if isinstance(each, KnowledgeBase))]

    def batches() -> Iterator[Counts]:
        for source, label, weight in zip(sources, labels, weights, strict=True):
            is_empty = True
            for batch in read_counts(source, columns, encoding, decimal):
                if weight != 1:
                    batch = batch._replace(counts=batch.counts * weight)
                    problem = f"{label}: with the weight {weight:g}, a count {RANGE_PROBLEM}"
                    require(not out_of_range(batch.counts).any(), problem)
                is_empty = False
                yield batch
            require(not is_empty, f"{label}: has no rows")

    name = name or " + ".join(Path(label).name for label in labels)
    notice = "\n\n".join(dict.fromkeys(filter(None, notices)))
    return _assemble(batches(), name, notice, " + ".join(labels), progress)


def kb_from_counts(
    facts: Iterable[tuple[str, str, float]], name: str = "counts", notice: str = ""
) -> KnowledgeBase:
    """Build from (concept, instance, count) triples."""
    if isinstance(facts, Mapping) or hasattr(facts, "columns"):
        raise TypeError("expected (concept, instance, count) triples; build_kb takes a data frame")
    triples = list(facts)
    require(triples, f"{name}: has no rows")
    concepts, instances, counts = zip(*triples, strict=True)
    values = np.array(counts, np.float64)
    for row in np.flatnonzero(out_of_range(values))[:1]:
        require(False, f"{name}: the count of {triples[row]} {RANGE_PROBLEM}")
    text = pa.large_string()
    batch = Counts(pa.array(concepts, text), pa.array(instances, text), values)
    return _assemble([batch], name, notice, name, progress=False)


def _resolved(source: object) -> Source:
    if isinstance(source, str | os.PathLike):
        return open_built(source) or source
    if not isinstance(source, KnowledgeBase) and not hasattr(source, "__arrow_c_stream__"):
        raise TypeError(
            f"expected a path, a data frame or a knowledge base but got a {type(source).__name__}; "
            "kb_from_counts takes triples"
        )
    return source


class _Spellings(NamedTuple):
    """The distinct ways in which names were written."""

    spaced: pa.LargeStringArray
    keys: np.ndarray


def _assemble(
    batches: Iterable[Counts], name: str, notice: str, label: str, progress: bool
) -> KnowledgeBase:
    with progress_bar("Reading rows", None, progress) as advance:
        cells, counts = _collect(batches, advance)
        pa.default_memory_pool().release_unused()
    with progress_bar("Indexing", _INDEXING_STEPS, progress) as advance:
        distinct, codes = number_strings(cells)
        advance(1)
        spellings = _spellings(distinct)
        del distinct
        pa.default_memory_pool().release_unused()
        codes, counts = _without_empty_rows(codes.reshape(2, -1), counts, spellings, label)
        advance(1)
        ids, shown = _merge_spellings(codes, counts, spellings.keys)
        concepts, instances = (gather(ids, side) for side in codes)
        del codes, ids
        advance(1)
        with ThreadPoolExecutor(1) as beside:
            names = beside.submit(_name_arrays, spellings, shown)
            rows, pairs, instance_count = _row_arrays(concepts, instances, counts, len(shown))
            arrays = names.result() | rows
        advance(1)
    digest = xxhash.xxh3_64()
    for part in ("keys", "row_offsets", "row_concepts", "row_weights"):
        digest.update(arrays[part])
    info = KnowledgeBaseInfo(
        name=name,
        fingerprint=digest.hexdigest(),
        pairs=pairs,
        concepts=int(np.count_nonzero(arrays["concept_counts"])),
        instances=instance_count,
        total_count=float(arrays["concept_counts"].astype(np.float64).sum()),
        notice=notice,
    )
    return KnowledgeBase(info, **arrays)


def _collect(
    batches: Iterable[Counts], advance: Callable[[int], None]
) -> tuple[list[pa.LargeStringArray], np.ndarray]:
    """Every row's concept and then every row's instance, and the counts."""
    read = []
    for batch in batches:
        read.append(batch)
        advance(len(batch.counts))
    concepts, instances, counts = zip(*read, strict=True)
    return [*concepts, *instances], np.concatenate(counts)


def _spellings(chunks: Sequence[pa.LargeStringArray]) -> _Spellings:
    def tidy(names: pa.LargeStringArray) -> _Spellings:
        # Arrow can fold printable ASCII with single spaces, which is nearly every name.
        plain = pc.replace_substring(names, "_", " ") if _has(names, "_") else names
        keys = byte_keys(pc.ascii_lower(plain).view(pa.large_binary()).to_numpy(False))
        is_odd = _needs_unicode_folding(plain)
        if is_odd.any():
            odd = names.filter(is_odd).to_pylist()
            keys[is_odd] = name_keys(odd)
            plain = pc.replace_with_mask(plain, is_odd, pa.array(in_bulk(spaced, odd), plain.type))
        return _Spellings(plain, keys)

    parts = [
        chunk[start : start + _NAMES_AT_ONCE]
        for chunk in chunks
        for start in range(0, len(chunk), _NAMES_AT_ONCE)
    ]
    names, keys = zip(*thread_map(tidy, parts), strict=True)
    return _Spellings(pa.concat_arrays(names), np.concatenate(keys))


def _has(names: pa.LargeStringArray, character: str) -> bool:
    return bool((string_bytes(names)[0] == ord(character)).any())


def _needs_unicode_folding(names: pa.LargeStringArray) -> np.ndarray:
    """Marks, among a few others, each name that is not printable ASCII with single inner spaces."""
    content, bounds = string_bytes(names)
    space = np.append(content == ord(" "), False)
    odd_bytes = (content < ord(" ")) | (content > ord("~")) | space[:-1] & space[1:]
    is_odd = space[bounds[:-1]] | space[bounds[1:] - 1]
    is_odd[bounds.searchsorted(np.flatnonzero(odd_bytes), "right") - 1] = True
    return is_odd


def _without_empty_rows(
    codes: np.ndarray, counts: np.ndarray, spellings: _Spellings, label: str
) -> tuple[np.ndarray, np.ndarray]:
    is_blank = spellings.keys == name_keys([""])[0]
    blank = is_blank[codes].any(axis=0) if is_blank.any() else np.zeros(len(counts), bool)
    kept = ~blank & (counts > 0)
    if kept.all():
        return codes, counts
    require(kept.any(), f"{label}: has no rows with two names and a count above 0")
    skipped = {"a blank name": blank.sum(), "a count of 0": (~kept & ~blank).sum()}
    reasons = (f"{count:,} with {reason}" for reason, count in skipped.items() if count)
    warn(f"{label}: skipped rows: {' and '.join(reasons)}")
    return codes[:, kept], counts[kept]


def _merge_spellings(
    codes: np.ndarray, counts: np.ndarray, keys: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each spelling's id, and the spelling that shows each id.

    That is the name's commonest spelling as a concept, or failing that as an instance.
    """
    as_concept, as_instance = thread_map(
        lambda side: np.bincount(side, counts, len(keys)), [*codes]
    )
    order, ordered = sort_hashes(keys)
    used = (as_concept > 0) | (as_instance > 0)
    if not used.all():
        kept = used[order]
        order, ordered = order[kept], ordered[kept]
    first = run_starts(ordered)
    ids = np.zeros(len(keys), np.int32)
    numbers = np.cumsum(first, dtype=np.int32) - 1
    in_parts(lambda part: ids.put(order[part], numbers[part]), len(order))
    variants = order[~first | np.append(~first[1:], False)]
    variants = variants[np.lexsort((-as_instance[variants], -as_concept[variants], ids[variants]))]
    commonest = variants[run_starts(ids[variants])]
    shown = order[first]
    shown[ids[commonest]] = commonest
    return ids, shown


def _name_arrays(spellings: _Spellings, shown: np.ndarray) -> dict[str, np.ndarray]:
    content, bounds = string_bytes(spellings.spaced.take(shown))
    return {
        "keys": spellings.keys[shown],
        "name_offsets": _narrowed(bounds, np.int32),
        "name_bytes": content,
    }


def _row_arrays(
    concepts: np.ndarray, instances: np.ndarray, counts: np.ndarray, size: int
) -> tuple[dict[str, np.ndarray], int, int]:
    """The numerators of Eq. (1), and how many distinct pairs and instances there are."""
    concept_counts = np.bincount(concepts, counts, size)
    pairs = sparse.csr_array((counts, (instances, concepts)), shape=(size, size))
    sizes = int(pairs.nnz), int(np.count_nonzero(np.diff(pairs.indptr)))
    rows = pairs + sparse.diags_array(concept_counts, format="csr")
    del pairs

    def sort_by_weight(part: slice) -> None:
        offsets = rows.indptr[part.start : part.stop + 1]
        held = slice(offsets[0], offsets[-1])
        # Positive floats order as their bits do, so one integer holds both sort keys.
        keys = np.repeat(np.arange(len(offsets) - 1) << 32, np.diff(offsets))
        keys -= rows.data[held].astype(np.float32).view(np.int32)
        order = np.argsort(keys, kind="stable")
        rows.data[held], rows.indices[held] = rows.data[held][order], rows.indices[held][order]

    in_parts(sort_by_weight, size)
    arrays = {
        "row_offsets": _narrowed(rows.indptr, np.int32),
        "row_concepts": rows.indices.astype(np.int32, copy=False),
        "row_weights": _narrowed(rows.data, np.float32),
        "concept_counts": _narrowed(concept_counts, np.float32),
    }
    return arrays, *sizes


def _narrowed(values: np.ndarray, dtype: type) -> np.ndarray:
    """The values in a smaller type, if that loses nothing."""
    narrow: np.ndarray = values.astype(dtype, copy=False)
    return narrow if np.array_equal(narrow, values) else values
