"""The sparse join behind Eq. (6): the concepts that each target shares with each neighbour.

An *entry* is one concept of one slot, a *pair* is a target with one slot of its window, and a
*match* is an entry of the target whose concept the neighbour has too. Only matches move the
posterior, so the work never grows with the number of concepts in the knowledge base.

The host sorts entries by concept, which puts the matches of each in one run. The device spells
the runs out.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np

from conceptax.datasets.kb import KnowledgeBase
from conceptax.datasets.ragged import expand, offsets_of, owners, pack, run_starts
from conceptax.datasets.slots import Slots
from conceptax.threads import thread_map


class Sizes(NamedTuple):
    slots: int
    entries: int
    pairs: int
    matches: int


FULL = Sizes(slots=1 << 13, entries=1 << 16, pairs=1 << 16, matches=1 << 18)
"""The size of a block: small enough that its arrays stay in the processor's cache."""
_ROW_ENTRIES = 100_000
"""About half of all entries are shared, so this many tend to fill a block."""
_NO_MASS = 1e-18
"""Stands for a probability of 0 where its logarithm is taken."""


# Once glibc has freed a block this large it stops handing smaller ones back to the system
# (mallopt(3), M_MMAP_THRESHOLD). Until then, page faults take a third of a join's time.
np.empty(30 << 20, np.uint8)


@dataclass(frozen=True, eq=False)
class Entries:
    """The knowledge base's rows for a span of slots. Slots count from the span's start here."""

    kb: KnowledgeBase
    slots: Slots
    span: slice
    offsets: np.ndarray
    slot: np.ndarray
    concept: np.ndarray
    prior: np.ndarray
    """P(c|t), Eq. (1)."""
    totals: np.ndarray
    """Its denominator, for each slot."""

    @classmethod
    def of(cls, kb: KnowledgeBase, slots: Slots, span: slice) -> Self:
        terms = slots.term[span]
        offsets = offsets_of(kb.row_lengths(terms))
        slot, concept, weight = kb.rows(terms)
        totals = np.add.reduceat(weight, offsets[:-1])
        prior = (weight / np.repeat(totals, np.diff(offsets))).astype(np.float32, copy=False)
        return cls(kb, slots, span, offsets, slot, concept, prior, totals)

    def sum_by_slot(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.offsets[:-1])

    def dirichlet_draws(self, count: int, seed: int) -> list[Self]:
        """The same entries with P(·|t) drawn from each term's Dirichlet."""
        priors = np.empty((count, len(self.prior)), np.float32)
        for slot, term in enumerate(self.slots.term[self.span]):
            row = slice(self.offsets[slot], self.offsets[slot + 1])
            # Seeded by term, so that a term's draws do not depend on the rest of the batch.
            generator = np.random.default_rng([seed, term])
            priors[:, row] = generator.dirichlet(self.prior[row] * self.totals[slot], count)
        return [replace(self, prior=prior) for prior in np.maximum(priors, _NO_MASS, out=priors)]


class Shared(NamedTuple):
    """The entries whose concept occurs twice or more in a document, sorted by concept."""

    entry: np.ndarray
    slot: np.ndarray
    concept_probability: np.ndarray
    run_start: np.ndarray
    """Where, in these arrays, the entries of this concept in this slot's window begin."""
    matches: np.ndarray
    """The length of that run, less the entry itself."""


@dataclass(frozen=True, eq=False)
class Block:
    """All that Eq. (6) needs for some of a span's slots, the targets."""

    source: Entries
    shared: Shared
    targets: np.ndarray
    pair_target: np.ndarray
    pair_neighbour: np.ndarray
    is_context: np.ndarray

    @property
    def sizes(self) -> Sizes:
        slots, matches = len(self.source.totals), int(self.shared.matches.sum())
        return Sizes(slots, len(self.shared.entry) + slots, len(self.pair_target), matches)

    @cached_property
    def lumped_prior(self) -> np.ndarray:
        """P(c|t) of the shared entries, then for each slot that of all its other concepts."""
        unshared = self.source.prior.copy()
        unshared[self.shared.entry] = 0
        rest = np.maximum(self.source.sum_by_slot(unshared), _NO_MASS)
        return np.append(self.source.prior[self.shared.entry], rest)

    def spread(self, lumped: np.ndarray) -> np.ndarray:
        """From probabilities laid out as in `lumped_prior`, those of the targets' entries."""
        count, end = len(self.shared.entry), len(self.lumped_prior)
        factors = lumped[count:end] / self.lumped_prior[count:]
        posterior = np.repeat(factors, np.diff(self.source.offsets))
        posterior *= self.source.prior
        posterior[self.shared.entry] = lumped[:count]
        return posterior[self.entries]

    @cached_property
    def lengths(self) -> np.ndarray:
        """How many entries each target has."""
        return np.diff(self.source.offsets)[self.targets]

    @cached_property
    def entries(self) -> slice | np.ndarray:
        """The targets' entries among the span's."""
        first, last = self.targets[[0, -1]]
        if last - first + 1 == len(self.targets):
            return slice(self.source.offsets[first], self.source.offsets[last + 1])
        return expand(self.source.offsets[self.targets], self.lengths)[1]

    @property
    def concept(self) -> np.ndarray:
        return self.source.concept[self.entries]

    @property
    def target_slots(self) -> np.ndarray:
        return self.targets + self.source.span.start


def map_blocks[Result](
    use: Callable[[Block], Result],
    kb: KnowledgeBase,
    slots: Slots,
    wanted: np.ndarray | None = None,
) -> list[Result]:
    """Join the slots that `wanted` marks, or all, and keep what `use` makes of each block."""

    def run(stretch: slice) -> list[Result]:
        targets = np.arange(stretch.start, stretch.stop)
        if wanted is not None:
            targets = targets[wanted[stretch]]
        return [use(block) for block in join(kb, slots, targets)]

    return [result for results in thread_map(run, [*_stretches(kb, slots)]) for result in results]


def _stretches(kb: KnowledgeBase, slots: Slots) -> Iterator[slice]:
    """Runs of slots that fill about one block: whole documents, or parts of a long one."""
    bounds = slots.document_offsets
    loads = [np.ones(len(slots), int), kb.row_lengths(slots.term), slots.window_size]
    by_document = [np.diff(offsets_of(load)[bounds]) for load in loads]
    for run in pack(by_document, [FULL.slots, _ROW_ENTRIES, FULL.pairs]):
        start, stop = bounds[run.start], bounds[run.stop]
        if run.stop - run.start == 1 and start < stop and slots.window_size[start] < stop - start:
            halves = [FULL.slots // 2, FULL.entries // 2, FULL.pairs]  # the rest is for context
            for part in pack([load[start:stop] for load in loads], halves):
                yield slice(start + part.start, start + part.stop)
        else:
            yield slice(start, stop)


def join(kb: KnowledgeBase, slots: Slots, targets: np.ndarray) -> Iterator[Block]:
    """Blocks for these slots, which are in rising order."""
    if not len(targets):
        return
    window_start, window_size = slots.window_start[targets], slots.window_size[targets]
    span = slice(window_start.min(), (window_start + window_size).max())
    source = Entries.of(kb, slots, span)
    shared = _shared(source)
    size = span.stop - span.start
    if (
        len(shared.entry) + size > FULL.entries
        and len(documents := np.unique(slots.document[targets])) > 1
    ):
        # Halving costs less than compiling for a larger shape.
        middle = slots.document[targets].searchsorted(documents[len(documents) // 2])
        for half in np.split(targets, [middle]):
            yield from join(kb, slots, half)
        return
    matches = np.bincount(shared.slot, shared.matches, size).astype(np.int64)

    for run in pack([window_size, matches[targets - span.start]], [FULL.pairs, FULL.matches]):
        chosen = targets[run] - span.start
        own = shared
        if len(chosen) < size:
            is_target = np.zeros(size, bool)
            is_target[chosen] = True
            own = shared._replace(matches=shared.matches * is_target[shared.slot])
        target, neighbour, is_context = slots.windows(targets[run])
        yield Block(source, own, chosen, target - span.start, neighbour - span.start, is_context)


def _shared(source: Entries) -> Shared:
    slots, span = source.slots, source.span
    # NumPy sorts plain integers with SIMD, so the document and the entry ride below the concept.
    document = np.cumsum(run_starts(slots.document[span])) - 1
    width = len(source.concept).bit_length()
    keys = source.concept.astype(np.int64)
    keys <<= 32
    keys += np.repeat(document << width, np.diff(source.offsets))
    keys += np.arange(len(keys))
    keys.sort()
    starts = np.append(run_starts(keys >> width), True)
    kept = np.flatnonzero(~(starts[:-1] & starts[1:]))
    keys = keys[kept]

    bounds = np.append(np.flatnonzero(starts[kept]), len(keys))
    lengths = np.diff(bounds)
    run = owners(lengths)
    entry, run_start, matches = keys & ((1 << width) - 1), bounds[run], (lengths - 1)[run]
    slot = source.slot[entry]

    window_size = slots.window_size[span]
    if (window_size < np.diff(slots.document_offsets)[slots.document[span]]).any():
        window_start = slots.window_start[span] - span.start
        first, last = (
            source.offsets[edge.clip(0, len(edge))][slot] - entry + keys
            for edge in (window_start, window_start + window_size)
        )
        run_start = keys.searchsorted(first)
        matches = keys.searchsorted(last) - run_start - 1
    concept_probability = source.kb.concept_probabilities(keys[bounds[:-1]] >> 32)[run]
    return Shared(entry, slot, concept_probability, run_start, matches)
