"""Which terms are whose context.

A slot is a known term at one place in one document. Where places are absent or not needed, a
term's repeats share one slot. Slots are sorted, so the order in which terms came cannot matter.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

from conceptax.datasets.documents import Document
from conceptax.datasets.kb import UNKNOWN, KnowledgeBase
from conceptax.datasets.names import number_names
from conceptax.datasets.ragged import expand, offsets_of, owners, run_starts
from conceptax.errors import require

MAX_CONTEXT = 20_000
NEAREST = 100


@dataclass(frozen=True, eq=False)
class Slots:
    term: np.ndarray
    document: np.ndarray
    position: np.ndarray
    sentence: np.ndarray
    window_start: np.ndarray
    window_size: np.ndarray
    """A slot's context comes from this run of slots, which includes the slot itself."""
    document_offsets: np.ndarray
    of_mention: np.ndarray
    """For each term given, through all documents: its slot, or -1 if it is unknown."""
    mention_offsets: np.ndarray
    spellings: list[str]
    mention_spelling: np.ndarray
    """For each term given, its place in `spellings`, the distinct terms as they were typed."""

    def __len__(self) -> int:
        return len(self.term)

    @cached_property
    def _repeats(self) -> tuple[np.ndarray, np.ndarray] | None:
        """The same term's slot before and after each one in its document, if any term repeats."""
        order = np.argsort((self.document << 32) | self.term, kind="stable")
        again = ~run_starts(self.document[order], self.term[order])[1:]
        if not again.any():
            return None
        before, after = np.full(len(self), -1), np.full(len(self), len(self))
        before[order[1:][again]] = order[:-1][again]
        after[order[:-1][again]] = order[1:][again]
        return before, after

    def windows(self, targets: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Every slot in each target's window: the target, the slot, and if it is context.

        A term is never its own context, and counts once, where it is nearest.
        """
        owner, neighbour = expand(self.window_start[targets], self.window_size[targets])
        target = targets[owner]
        if self._repeats is None:
            return target, neighbour, neighbour != target
        before, after = self._repeats
        earlier = neighbour < target
        rival = np.where(earlier, after[neighbour], before[neighbour])
        # Only the innermost repeat on each side can count, and of those two the nearer one.
        counts = np.where(earlier, rival > target, rival < target) & (neighbour != target)
        rival_place = rival - self.window_start[target]
        duel = np.flatnonzero(
            counts & (rival_place >= 0) & (rival_place < self.window_size[target])
        )
        own_gap = self._gap(target[duel], neighbour[duel])
        counts[duel] = own_gap < self._gap(target[duel], rival[duel]) + earlier[duel]
        return target, neighbour, counts

    def _gap(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        distance = np.abs(self.position[first] - self.position[second])
        return 2 * distance + (self.sentence[first] != self.sentence[second])


def arrange(
    documents: Sequence[Document], kb: KnowledgeBase, use_places: bool, nearest: int | None
) -> Slots:
    """Find the slots. In a document with positions, context is the `nearest` known mentions.

    Without `nearest` it is the whole document, except in raw text, which may be a book.
    """
    require(nearest is None or nearest >= 1, f"nearest must be 1 or more, not {nearest}")
    lengths = np.array([len(document.terms) for document in documents], np.int64)
    spellings, codes = number_names(chain.from_iterable(document.terms for document in documents))
    ids = kb.ids(spellings)[codes]
    known = np.flatnonzero(ids != UNKNOWN)
    term, document = ids[known], owners(lengths)[known]

    reach = nearest or NEAREST
    windowed = np.array(
        [each.positions is not None and bool(nearest or each.text) for each in documents], bool
    )
    windowed &= np.bincount(document, minlength=len(documents)) > reach + 1
    placed = (windowed | use_places)[document]
    position = _places(documents, "positions", known) * placed
    sentence = _places(documents, "sentences", known) * placed

    order = np.argsort((document << 32) | term)
    if position.any() or sentence.any():
        order = order[np.lexsort((sentence[order], ((document << 32) + position)[order]))]
    distinct = run_starts(document[order], position[order], sentence[order], term[order])
    of_mention = np.full(len(ids), UNKNOWN)
    of_mention[known[order]] = np.cumsum(distinct) - 1
    kept = order[distinct]
    term, document, position, sentence = term[kept], document[kept], position[kept], sentence[kept]

    sizes = np.bincount(document, minlength=len(documents))
    offsets = offsets_of(sizes)
    start, size = offsets[document], sizes[document]
    for long in np.flatnonzero(windowed & (sizes > reach + 1)):
        own = slice(offsets[long], offsets[long + 1])
        places = position[own]
        # A window slides on while the slot it would gain is nearer than the one it would lose.
        slides = (places[: -reach - 1] + places[reach + 1 :]).searchsorted(2 * places)
        index = np.arange(len(places))
        start[own] += np.clip(slides, index - reach, index)
        size[own] = reach + 1
    require(
        size.max(initial=0) <= MAX_CONTEXT,
        f"a document has {size.max(initial=0):,} known terms as context, and the limit is "
        f"{MAX_CONTEXT:,}; split it, or give positions and set nearest",
    )
    mentions = of_mention, offsets_of(lengths), spellings, codes
    return Slots(term, document, position, sentence, start, size, offsets, *mentions)


def _places(documents: Sequence[Document], field: str, known: np.ndarray) -> np.ndarray:
    columns = [getattr(document, field) for document in documents]
    if all(column is None for column in columns):
        return np.zeros(len(known), np.int64)
    filled = (
        [0] * len(document.terms) if column is None else column
        for document, column in zip(documents, columns, strict=True)
    )
    return np.fromiter(chain.from_iterable(filled), np.int64)[known]
