"""Numbering the distinct strings among tens of millions, by sorting instead of a hash table.

A table of that size misses the processor's cache at every step and keeps to one core. Here a
string is its 64-bit fingerprint, as a name is its key in the knowledge base.
"""

from collections.abc import Callable, Sequence
from itertools import pairwise

import numpy as np
import pyarrow as pa

from conceptax.datasets.ragged import offsets_of, run_starts
from conceptax.threads import thread_map

_IN_CACHE = 1 << 15
_PER_TASK = 1 << 20
_FIRST_BYTES = np.array([(1 << 8 * size) - 1 for size in range(9)], np.uint64)
_ODD = np.uint64(0xBF58476D1CE4E5B9), np.uint64(0x94D049BB133111EB)


def string_bytes(strings: pa.LargeStringArray) -> tuple[np.ndarray, np.ndarray]:
    """The strings' UTF-8, end to end, and the offsets that divide it."""
    _, offsets, content = strings.buffers()
    bounds = np.frombuffer(offsets, np.int64, len(strings) + 1, 8 * strings.offset)
    return np.frombuffer(content or b"", np.uint8)[bounds[0] : bounds[-1]], bounds - bounds[0]


def _fingerprint(strings: pa.LargeStringArray, hashes: np.ndarray) -> None:
    """Fill in a hash of each string's bytes. It is never stored."""
    for begin in range(0, len(strings), _IN_CACHE):
        content, bounds = string_bytes(strings[begin : begin + _IN_CACHE])
        room = np.append(content, np.zeros(8, np.uint8))
        eight_bytes_from = np.ndarray(len(content) + 1, "<u8", room, strides=(1,))
        starts, left = bounds[:-1], np.diff(bounds)
        rows = np.arange(begin, begin + len(left))
        state = left.view(np.uint64) * _ODD[1]
        while len(rows):
            state ^= eight_bytes_from[starts] & _FIRST_BYTES.take(left, mode="clip")
            for odd in _ODD:
                state *= odd
                state ^= state >> np.uint64(31)
            hashes[rows] = state
            more = np.flatnonzero(left > 8)
            rows, state, starts, left = rows[more], state[more], starts[more] + 8, left[more] - 8


def in_parts[Result](work: Callable[[slice], Result], size: int) -> list[Result]:
    starts = range(0, size, _PER_TASK)
    return thread_map(work, [slice(start, min(start + _PER_TASK, size)) for start in starts])


def gather(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    """`values[places]`, on several cores."""
    taken = np.empty(len(places), values.dtype)
    in_parts(lambda part: values.take(places[part], out=taken[part], mode="clip"), len(places))
    return taken


def sort_hashes(hashes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A stable argsort of evenly spread 64-bit hashes, and the hashes in that order."""
    # NumPy sorts plain integers with SIMD, so each place rides in its hash's low bits.
    low = np.uint64((1 << len(hashes).bit_length()) - 1)
    packed = np.empty_like(hashes)

    def pack(part: slice) -> None:
        packed[part] = hashes[part] & ~low | np.arange(part.start, part.stop, dtype=np.uint64)

    in_parts(pack, len(hashes))
    middle = len(packed) // 2
    packed.partition(middle)
    thread_map(np.ndarray.sort, [packed[:middle], packed[middle:]])
    packed &= low
    order = packed.view(np.int64)
    ordered = gather(hashes, order)
    # The few hashes that differ only in those bits may be out of order among themselves.
    for high in np.unique(ordered[1:][ordered[1:] < ordered[:-1]] & ~low):
        tied = slice(ordered.searchsorted(high), ordered.searchsorted(high | low, "right"))
        within = np.argsort(ordered[tied], kind="stable")
        order[tied], ordered[tied] = order[tied][within], ordered[tied][within]
    return order, ordered


def number_strings(
    chunks: list[pa.LargeStringArray],
) -> tuple[Sequence[pa.LargeStringArray], np.ndarray]:
    """The distinct strings in order of appearance, and each string's place among them.

    `chunks` is emptied, to free its memory early.
    """
    bounds = offsets_of([len(chunk) for chunk in chunks])
    numbers, spans = range(len(chunks)), [slice(*pair) for pair in pairwise(bounds)]

    def fingerprints() -> np.ndarray:
        hashes = np.empty(bounds[-1], np.uint64)
        thread_map(lambda each: _fingerprint(chunks[each], hashes[spans[each]]), numbers)
        return hashes

    order, ordered = sort_hashes(fingerprints())
    starts = run_starts(ordered)
    del ordered
    firsts = order[starts]
    is_first = np.zeros(len(order), bool)
    is_first[firsts] = True

    distinct = thread_map(lambda each: chunks[each].filter(is_first[spans[each]]), numbers)
    chunks.clear()
    pa.default_memory_pool().release_unused()

    places = gather(np.cumsum(is_first, dtype=np.int32), firsts) - 1
    runs = np.cumsum(starts, dtype=np.int32)
    codes = np.empty(len(order), np.int32)
    in_parts(lambda part: codes.put(order[part], places[runs[part] - 1]), len(order))
    return distinct, codes
