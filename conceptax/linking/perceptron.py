"""The second paper's averaged perceptron: a class for each entity, and words for features."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
from msgspec import structs
from scipy import sparse

from conceptax.datasets.corpus_sources import make_corpus
from conceptax.datasets.mentions import Candidate, MentionDocument
from conceptax.errors import require
from conceptax.linking.bags import Bags, bags_of, cells, from_arrays, matrix, to_arrays, words_of
from conceptax.linking.linker import Arrays, Linker
from conceptax.linking.table import CandidateTable
from conceptax.linking.topics import Topics

type Scope = Literal["candidates", "entities"]

WINDOW = 5
TOPICS = 20
EPOCHS = 5
_MENTIONS_A_STEP = 32
_MENTIONS_AT_ONCE = 512


def averaged_perceptron(
    features: Bags, labels: np.ndarray, classes: int, steps: Sequence[np.ndarray]
) -> Bags:
    """The mean of the (feature, class) weights after each step, whose examples update together."""
    weights = sparse.csr_array((features.shape[1], classes), dtype=np.float32)
    updates = []
    for number, chosen in enumerate(steps):
        examples, own = features[chosen], np.arange(len(chosen))
        guesses, shape = (examples @ weights).toarray().argmax(1), (len(chosen), classes)
        update = examples.T @ (matrix(own, labels[chosen], shape) - matrix(own, guesses, shape))
        weights = weights + update.tocsr()
        # An update is part of the weights for all the steps that remain.
        updates.append(update.tocoo() * (1 - number / len(steps)))
    rows, columns, values = (
        np.concatenate([getattr(each, name) for each in updates]) for name in ("row", "col", "data")
    )
    return matrix(rows, columns, weights.shape, values)


def _features(table: CandidateTable, topics: Topics | None) -> Bags:
    """The mention, the five words on each side, and its sentence's topic probabilities."""
    lists = [
        [f"mention {spelling}", *words_of(before)[-WINDOW:], *words_of(after)[:WINDOW]]
        for spelling, (before, after) in zip(
            table.spellings, table.surroundings(30 * WINDOW), strict=True
        )
    ]
    if topics is None:
        return bags_of(lists)
    shares = topics.infer(table).of_mentions
    shares = sparse.csr_array(shares * (shares > 0.01), dtype=np.float32)
    return sparse.hstack([bags_of(lists), shares], format="csr")


@dataclass(frozen=True, eq=False, repr=False)
class PerceptronLinker(Linker):
    """With the scope "entities" it chooses among all that training saw, as the paper does."""

    entities: list[str]
    columns: np.ndarray
    """The features that training saw."""
    weights: Bags
    topics: Topics | None
    scope: Scope

    def __post_init__(self) -> None:
        scopes = ("candidates", "entities")
        require(self.scope in scopes, f"scope must be candidates or entities, not {self.scope!r}")
        object.__setattr__(self, "name", "perceptron-topics" if self.topics else "perceptron")

    @classmethod
    def fit(
        cls,
        documents: Sequence[MentionDocument],
        with_topics: bool,
        scope: Scope,
        seed: int,
        progress: bool,
    ) -> Self:
        table, topics = CandidateTable(documents), None
        if with_topics:
            texts = [each.text for each in documents]
            corpus = make_corpus(texts, stop_words=(), min_count=1, max_share=1)
            beta = 1 / max(len(corpus.vocabulary), 1)
            topics = Topics.fit(corpus, TOPICS, 1, beta, seed, progress)
        golds = [each.gold for each in table.mentions]
        known = np.flatnonzero([isinstance(gold, str) for gold in golds])
        entities, labels = np.unique(np.array(golds, object)[known], return_inverse=True)
        features = _features(table, topics)[known]
        columns, generator = np.unique(features.indices), np.random.default_rng(seed)
        # Few mentions learn one at a time; many share a step, which keeps the loop short.
        size = min(len(known) // 500 + 1, _MENTIONS_A_STEP)
        order = np.concatenate([generator.permutation(len(known)) for _ in range(EPOCHS)])
        steps = np.split(order, range(size, len(order), size))
        weights = averaged_perceptron(features[:, columns], labels, len(entities), steps)
        return cls(entities.tolist(), columns, weights, topics, scope)

    def over(self, scope: Scope) -> Self:
        """The same weights, choosing among a mention's candidates or among all entities."""
        return replace(self, scope=scope)

    def _scores(self, table: CandidateTable) -> Iterator[tuple[int, Bags]]:
        features = _features(table, self.topics)[:, self.columns]
        starts = range(0, len(table.mentions), _MENTIONS_AT_ONCE)
        return ((at, features[at : at + _MENTIONS_AT_ONCE] @ self.weights) for at in starts)

    def table_of(self, documents: Sequence[MentionDocument]) -> CandidateTable:
        table = CandidateTable(documents)
        if self.scope == "candidates" or not table.mentions:
            return table
        best = (each for _, scores in self._scores(table) for each in scores.toarray().argmax(1))
        proposals = ([Candidate(self.entities[each])] for each in best)
        return CandidateTable(
            [
                structs.replace(
                    document,
                    mentions=[
                        structs.replace(each, candidates=next(proposals))
                        for each in document.mentions or ()
                    ],
                )
                for document in documents
            ]
        )

    def probabilities(self, table: CandidateTable) -> np.ndarray:
        if self.scope == "entities":
            return np.ones(len(table))
        numbers = {entity: number for number, entity in enumerate(self.entities)}
        label = np.array([numbers.get(each, -1) for each in table.ids])[table.entity]
        values = np.zeros(len(table))
        for first, scores in self._scores(table):
            rows = np.arange(table.offsets[first], table.offsets[first + scores.shape[0]])
            rows = rows[label[rows] >= 0]
            values[rows] = cells(scores, table.mention[rows] - first, label[rows])
        return table.winners(values)

    def state(self) -> tuple[dict[str, Any], Arrays]:
        topics, arrays = self.topics.state() if self.topics else (None, {})
        settings = {"entities": self.entities, "scope": self.scope, "topics": topics}
        return settings, {**arrays, "seen": self.columns, **to_arrays(self.weights)}

    @classmethod
    def restore(cls, settings: dict[str, Any], arrays: Arrays) -> Self:
        topics = Topics.restore(settings["topics"], arrays) if settings["topics"] else None
        return cls(
            settings["entities"], arrays["seen"], from_arrays(arrays), topics, settings["scope"]
        )
