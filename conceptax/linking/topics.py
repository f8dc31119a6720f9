"""Sentence-LDA topics of documents, of mentions' sentences and of candidates' descriptions."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np

from conceptax.datasets.corpus import Corpus
from conceptax.datasets.corpus_sources import make_corpus
from conceptax.datasets.ragged import offsets_of
from conceptax.errors import ConceptaxWarning
from conceptax.inference.topics.fit import fit_topics
from conceptax.inference.topics.model import TopicModel
from conceptax.linking.bags import flatten, matrix
from conceptax.linking.features import Features
from conceptax.linking.linker import Arrays, nested, part
from conceptax.linking.table import CandidateTable

SWEEPS = 100
_KEPT = ("by_word", "alpha", "beta")


class TopicShares(NamedTuple):
    """The topics of all chains side by side, so that each row adds up to their number."""

    of_documents: np.ndarray
    of_mentions: np.ndarray


@dataclass(frozen=True)
class Topics:
    """Independent chains. One chain's topics are too much a matter of its seed."""

    chains: list[TopicModel]

    @classmethod
    def fit(
        cls, corpus: Corpus, count: int, chains: int, beta: float, seed: int, progress: bool
    ) -> Self:
        options: dict[str, Any] = {"sweeps": SWEEPS, "chains": 1, "shards": 1, "progress": progress}
        return cls(
            [
                fit_topics(corpus, count, alpha=1 / count, beta=beta, seed=seed + chain, **options)
                for chain in range(chains)
            ]
        )

    def infer(self, table: CandidateTable) -> TopicShares:
        corpus = make_corpus([each.text for each in table.documents])
        sentence = _sentences_of_mentions(table, corpus)
        with warnings.catch_warnings(action="ignore", category=ConceptaxWarning):
            inferred = [chain.infer(corpus) for chain in self.chains]  # words may all be new
        # A last row stands for the mentions of a text that has no sentence.
        return TopicShares(
            np.hstack([each.theta for each in inferred]),
            np.hstack(
                [
                    np.vstack([*each.sentences, np.zeros(each.theta.shape[1])])[sentence]
                    for each in inferred
                ]
            ),
        )

    def features(self, table: CandidateTable, shares: TopicShares) -> Features:
        """How alike a description's topics are to the document's, and to the sentence's."""
        numbers = {word: number for number, word in enumerate(self.chains[0].vocabulary)}
        owner, distinct, codes = flatten(table.description_words)
        word = np.array([numbers.get(each, -1) for each in distinct], np.int64)[codes]
        if not (word >= 0).any():
            return {}
        words = matrix(owner[word >= 0], word[word >= 0], (len(table.profiles), len(numbers)))
        by_word = np.hstack([(chain.phi / chain.phi.sum(0)).T for chain in self.chains])
        described = np.sqrt(words @ by_word / np.maximum(words.sum(1), 1)[:, None])[table.profile]
        contexts = {
            "document": shares.of_documents[table.row_document],
            "sentence": shares.of_mentions[table.mention],
        }
        return {
            name: 3 * np.einsum("rk,rk->r", described, np.sqrt(context)) / len(self.chains)
            for name, context in contexts.items()
        }

    def state(self) -> tuple[dict[str, Any], Arrays]:
        """Only what inference needs: the training texts stay out of the file."""
        arrays: dict[str, np.ndarray] = {}
        for number, chain in enumerate(self.chains):
            arrays |= nested(f"topics/{number}", {name: chain.arrays[name] for name in _KEPT})
        return {"vocabulary": self.chains[0].vocabulary, "chains": len(self.chains)}, arrays

    @classmethod
    def restore(cls, settings: dict[str, Any], arrays: Arrays) -> Self:
        words, numbers = settings["vocabulary"], range(settings["chains"])
        parts = [part(f"topics/{number}", arrays) for number in numbers]
        return cls([TopicModel("sentence", "en", words, [], {}, each, None) for each in parts])


def _sentences_of_mentions(table: CandidateTable, corpus: Corpus) -> np.ndarray:
    texts: Sequence[Any] = corpus.sentence_texts or []
    firsts, numbers = offsets_of(corpus.all_tokens.document_sizes).tolist(), []
    for document, first, last in zip(table.documents, firsts, firsts[1:], strict=False):
        ends = [0]
        for sentence in texts[first:last]:
            ends.append(max(document.text.find(sentence, ends[-1]), ends[-1]) + len(sentence))
        starts = [mention.start for mention in document.mentions or ()]
        own = first + np.searchsorted(ends[1:-1], starts, "right")
        numbers.append(own if last > first else np.full(len(starts), -1))
    return np.concatenate(numbers)
