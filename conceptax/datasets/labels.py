"""From concepts to what is labelled: gold concepts, coarse classes or word senses."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import NamedTuple, Protocol, Self

import numpy as np
from scipy import sparse

from conceptax.datasets.documents import Document
from conceptax.datasets.kb import UNKNOWN, KnowledgeBase
from conceptax.datasets.names import number_names
from conceptax.datasets.ragged import offsets_of, owners
from conceptax.errors import require


class LabelMap(Protocol):
    """Shares each concept's probability among labels."""

    @property
    def names(self) -> Sequence[str]: ...

    def shares(
        self, kb: KnowledgeBase, terms: np.ndarray, concepts: np.ndarray
    ) -> sparse.csr_array:
        """P(label | term, concept): a row for each term and concept id, a column for each name."""
        ...


class Coverage(NamedTuple):
    labelled: int
    known: int
    """Of the labelled terms, those that the knowledge base has."""
    reachable: int
    """Of those, the ones with a concept that leads to a right answer."""

    def __str__(self) -> str:
        return (
            f"of {self.labelled:,} labelled terms, the knowledge base lacks "
            f"{self.labelled - self.known:,}, and for {self.known - self.reachable:,} more none of "
            "the term's concepts is right"
        )


def labelled_mentions(
    documents: Sequence[Document], field: str
) -> tuple[np.ndarray, list, list[str]]:
    """The terms that have a value for `field`: their places in all documents, values and text."""
    values = chain.from_iterable(
        getattr(each, field) or [None] * len(each.terms) for each in documents
    )
    terms = chain.from_iterable(each.terms for each in documents)
    found = [
        (place, value, term)
        for place, (value, term) in enumerate(zip(values, terms, strict=True))
        if value is not None
    ]
    places, labels, texts = zip(*found, strict=True) if found else ((), (), ())
    return np.array(places, np.int64), list(labels), list(texts)


@dataclass(frozen=True, eq=False)
class Answers:
    """The labelled terms that the knowledge base knows, and which of their outcomes are right.

    An outcome is a concept, or a label under a `LabelMap`. Entries are the terms' concepts, in
    the knowledge base's order.
    """

    mention: np.ndarray
    document: np.ndarray
    entry_offsets: np.ndarray
    outcome_offsets: np.ndarray
    outcomes_of_entries: sparse.csr_array
    """Turns probabilities of entries into probabilities of outcomes."""
    is_right: np.ndarray
    labelled: int

    @classmethod
    def of(cls, documents: Sequence[Document], kb: KnowledgeBase, labels: LabelMap | None) -> Self:
        mention, given, terms = labelled_mentions(documents, "gold" if labels is None else "labels")
        require(len(mention), f"no term has {'gold concepts' if labels is None else 'a label'}")
        ids = kb.ids(terms)
        known = np.flatnonzero(ids != UNKNOWN)
        require(len(known), f"the knowledge base has none of the {len(mention):,} labelled terms")
        owner, concepts, _ = kb.rows(ids[known])
        if labels is None:
            entry, outcome, share = np.arange(len(owner)), concepts, np.ones(len(owner))
            right_owner = owners(np.array([len(given[each]) for each in known]))
            right = kb.ids([name for each in known for name in given[each]])
        else:
            table = labels.shares(kb, ids[known][owner], concepts).tocoo()
            entry, outcome, share = table.row, table.col, table.data
            numbers = {name: number for number, name in enumerate(labels.names)}
            right_owner = np.arange(len(known))
            right = np.array([numbers.get(given[each], UNKNOWN) for each in known])
        keys, row = np.unique((owner[entry] << 32) + outcome, return_inverse=True)
        return cls(
            mention=mention[known],
            document=owners(np.array([len(each.terms) for each in documents]))[mention[known]],
            entry_offsets=offsets_of(kb.row_lengths(ids[known])),
            outcome_offsets=keys.searchsorted(np.arange(len(known) + 1) << 32),
            outcomes_of_entries=sparse.csr_array((share, (row, entry)), (len(keys), len(owner))),
            is_right=np.isin(keys, ((right_owner << 32) + right)[right != UNKNOWN]),
            labelled=len(mention),
        )

    @cached_property
    def credit(self) -> np.ndarray:
        """For each entry, the chance of a right answer if its concept is the term's."""
        return self.is_right @ self.outcomes_of_entries

    @property
    def coverage(self) -> Coverage:
        reachable = np.add.reduceat(self.credit, self.entry_offsets[:-1]) > 0
        return Coverage(self.labelled, len(self.mention), int(reachable.sum()))


@dataclass(frozen=True, eq=False)
class ClassMap:
    """P(class | concept), for coarse labels such as PER, ORG and LOC."""

    names: Sequence[str]
    keys: np.ndarray
    """The concepts that were seen, by the hash of their names, which holds for any KB."""
    table: np.ndarray
    """A row for each key, and a last one for all other concepts."""

    def shares(
        self, kb: KnowledgeBase, terms: np.ndarray, concepts: np.ndarray
    ) -> sparse.csr_array:
        keys = kb.keys[concepts]
        rows = self.keys.searchsorted(keys)
        seen = self.keys[np.minimum(rows, len(self.keys) - 1)] == keys
        return sparse.csr_array(self.table[np.where(seen, rows, -1)])


_CLASS_SMOOTHING = 0.02
_CLASS_STEPS = 10
_MOST_CLASSES = 200


def fit_class_map(documents: Sequence[Document], kb: KnowledgeBase) -> ClassMap:
    """Fit the map to labelled terms without their context, by EM on Σ_c P(c|t) P(class|c)."""
    _, given, terms = labelled_mentions(documents, "labels")
    ids = kb.ids(terms)
    require((ids != UNKNOWN).any(), "no term that the knowledge base knows has a label")
    names, classes = number_names(given)
    require(len(names) <= _MOST_CLASSES, f"{len(names):,} labels are too many for coarse classes")
    cases, repeats = np.unique(
        np.stack([ids, classes])[:, ids != UNKNOWN], axis=1, return_counts=True
    )
    owner, concepts, weights = kb.rows(cases[0])
    seen, row = np.unique(concepts, return_inverse=True)
    cell = row * len(names) + cases[1][owner]

    overall = np.bincount(cases[1], repeats, len(names)) + 1
    overall /= overall.sum()
    table = np.tile(overall, (len(seen), 1))
    for _ in range(_CLASS_STEPS):
        blame = weights * table.ravel()[cell]
        blame *= (repeats / np.bincount(owner, blame))[owner]
        table = (
            np.bincount(cell, blame, table.size).reshape(table.shape) + _CLASS_SMOOTHING * overall
        )
        table /= table.sum(1, keepdims=True)
    return ClassMap(names, kb.keys[seen], np.vstack([table, overall]))
