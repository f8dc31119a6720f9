"""A corpus laid out for the sampler: shuffled units, in blocks, cut into pieces of equal width.

A unit is what has one topic: a sentence, or for LDA a word.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import numpy as np

from conceptax.datasets.corpus import Units
from conceptax.datasets.ragged import expand, offsets_of, owners, padded, run_starts
from conceptax.inference.devices import on_cpu

LEAST_BLOCKS = 64
"""With fewer blocks a sweep, near-identical sentences too often move at the same moment."""


def columns_for(topics: int) -> int:
    """XLA unrolls, and then fails to vectorise, a CPU's loops over rows shorter than 32."""
    return max(32, -(-topics // 16) * 16)


class Chunking(NamedTuple):
    size: int
    always_one: bool
    """Whether every block fits in one chunk, so that no loop is needed."""


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Items:
    """Pieces or repeats, sorted by unit. `starts` says where each block's begin."""

    word: Any
    unit: Any
    copies_before: Any
    starts: Any
    chunking: Chunking = field(metadata={"static": True})


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Layout:
    """Padding is a unit of length 0, or the word one past the vocabulary."""

    document: Any
    length_class: Any
    """Of shape (blocks, units a block), as `document` is; a place in `lengths`."""
    lengths: Any
    pieces: Items
    repeats: Items
    """The tokens whose word came earlier in their unit."""


class Shards(NamedTuple):
    """Runs of whole documents that are sampled side by side, in layouts of one shape."""

    layouts: list[Layout]
    place: np.ndarray
    """Each unit's place in all the layouts' blocks, end to end."""
    first_documents: np.ndarray
    """Where each shard's documents start, followed by the total."""


def lay_out(
    units: Units, documents: int, vocabulary: int, topics: int, shards: int, exact: bool
) -> Shards:
    # Shards take equal shares of the tokens.
    tokens_before = offsets_of(np.bincount(units.document, units.lengths, documents).astype(int))
    first_documents = tokens_before.searchsorted(np.linspace(0, len(units.words), shards + 1))
    first_documents[-1] = documents
    first_units = units.document.searchsorted(first_documents)
    unit_counts = np.diff(first_units)

    # A CPU wants a block's scores in its cache; an accelerator wants enough work to fill it.
    scores = 1 << (16 if on_cpu() else 25)
    most_units, largest = int(unit_counts.max()), max(scores // columns_for(topics), 256)
    blocks = (
        most_units
        if exact
        else min(most_units, max(-(-LEAST_BLOCKS // shards), 8, -(-most_units // largest)))
    )
    size = -(-most_units // blocks)

    # The same for every seed, since the shuffle sets the shapes that are compiled for.
    generator = np.random.default_rng(0)
    place = np.empty(len(units.lengths), np.int64)
    for shard, count in enumerate(unit_counts):
        # Dealt in turn, so that padding is spread over the blocks.
        turn = generator.permutation(count)
        place[first_units[shard] : first_units[shard + 1]] = (
            shard * blocks + turn % blocks
        ) * size + turn // blocks
    lengths, document = np.zeros((2, shards * blocks * size), np.int32)
    lengths[place] = units.lengths
    document[place] = units.document - np.repeat(first_documents[:-1], unit_counts)

    # One sort shuffles the units and brings a word's copies together.
    keys = np.repeat(place << 32, units.lengths)
    keys |= units.words
    keys.sort()
    words = keys.astype(np.int32)
    again = np.flatnonzero(~run_starts(keys))
    copies = np.diff(np.flatnonzero(run_starts(keys[again])), append=len(again))
    grid = (shards, blocks, size)
    repeats = _items(
        words[again], keys[again] >> 32, expand(np.ones_like(copies), copies)[1], grid, vocabulary
    )
    del keys

    width = 1 if units.lengths.mean() < 2 else 4
    piece_counts = -(-lengths // width)
    is_word = np.ones((piece_counts.sum(), width), bool)
    filled = lengths > 0
    is_word[np.cumsum(piece_counts)[filled] - 1] = (
        np.arange(width) <= ((lengths[filled] - 1) % width)[:, None]
    )
    piece_words = np.full(is_word.shape, vocabulary, np.int32)
    piece_words[is_word] = words
    pieces = _items(piece_words, owners(piece_counts), None, grid, vocabulary)

    present = np.bincount(lengths) > 0
    classes = (np.cumsum(present, dtype=np.int32) - 1)[lengths].reshape(grid)
    distinct = np.flatnonzero(present).astype(np.int32)
    parts = zip(document.reshape(grid), classes, pieces, repeats, strict=True)
    layouts = [Layout(owner, kind, distinct, *items) for owner, kind, *items in parts]
    return Shards(layouts, place, first_documents)


def _items(
    word: np.ndarray,
    unit: np.ndarray,
    copies: np.ndarray | None,
    grid: tuple[int, int, int],
    padding: int,
) -> list[Items]:
    shards, blocks, size = grid
    starts = unit.searchsorted(np.arange(shards * blocks + 1) * size)
    counts = np.diff(starts)
    # One very long sentence must not widen the chunks of every block.
    usual = max(1, int(np.quantile(counts, 0.8)))
    chunk = int(counts.max()) if counts.max() <= 1.3 * usual else usual
    room = int(np.diff(starts[::blocks]).max()) + chunk
    items = []
    for shard in range(shards):
        own_starts = starts[shard * blocks : (shard + 1) * blocks + 1]
        own = slice(own_starts[0], own_starts[-1])
        items.append(
            Items(
                np.ascontiguousarray(padded(word[own], room, padding, np.int32).T),
                padded(unit[own] - shard * blocks * size, room, blocks * size, np.int32),
                None if copies is None else padded(copies[own], room, 0, np.int32),
                (own_starts - own.start).astype(np.int32),
                Chunking(chunk, bool(counts.max() <= chunk)),
            )
        )
    return items
