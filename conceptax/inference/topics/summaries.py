"""What a topic is about: its words, its typical sentences, and how well the words cohere."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from conceptax.datasets.corpus import Tokens
from conceptax.datasets.ragged import owners
from conceptax.errors import require

TYPICAL_SENTENCES = 10


def top_words(
    by_word: np.ndarray, phi: np.ndarray, count: int, relevance: float = 1.0
) -> list[np.ndarray]:
    require(count >= 0 and 0 <= relevance <= 1, "count must be 0 or more, relevance in [0, 1]")
    overall, tops = by_word.sum(0) ** (1 - relevance), []
    for counts, shares in zip(by_word, phi, strict=True):
        seen = np.flatnonzero(counts)
        order = np.argsort(-shares[seen] / overall[seen], kind="stable")
        tops.append(seen[order[: count or None]])
    return tops


def typical_sentences(
    tokens: Tokens, topic: np.ndarray, by_word: np.ndarray, phi: np.ndarray
) -> np.ndarray:
    """(topic, rank) sentence numbers, or -1: those with most evidence a word for the topic."""
    lifts = np.log(phi * by_word.sum() / by_word.sum(0), dtype=np.float32)
    sentence = owners(tokens.sentence_lengths)
    # The 10 keeps a sentence of one rare word from winning.
    evidence = lifts[topic, tokens.words] / (tokens.sentence_lengths[sentence] + 10)
    shape = len(phi), len(tokens.sentence_lengths)
    scores = sparse.csr_array((evidence, (topic, sentence)), shape)
    typical = np.full((len(phi), TYPICAL_SENTENCES), -1)
    for row, own in zip(typical, map(slice, scores.indptr, scores.indptr[1:]), strict=True):
        best = np.argsort(-scores.data[own], kind="stable")[:TYPICAL_SENTENCES]
        row[: len(best)] = scores.indices[own][best]
    return typical


def coherence(tokens: Tokens, vocabulary: int, tops: Sequence[np.ndarray]) -> np.ndarray:
    """The mean NPMI over pairs of each list of words."""
    words, _, document = tokens.units("word")
    documents, cells = len(tokens.document_sizes), (np.ones(len(words), bool), (document, words))
    occurs = sparse.csc_array(cells, (documents, vocabulary)).astype(np.float64)

    def of_words(top: np.ndarray) -> float:
        together = (occurs[:, top].T @ occurs[:, top]).toarray() / documents
        first, second = np.triu_indices(len(top), 1)
        both, alone = together[first, second], together.diagonal()
        inside = both.clip(1e-12, 1 - 1e-12)
        npmi = np.log(inside / (alone[first] * alone[second])) / -np.log(inside)
        return np.select([both == 0, both == 1], [-1, 1], npmi).mean()

    return np.array([of_words(top) if len(top) > 1 else 0.0 for top in tops])
