"""An exact, sequential Sentence-LDA sampler in Numba: the like-for-like peer for speed.

It multiplies factors in float64 along contiguous rows and rescales now and then, which is faster
than a logarithm for each token and topic.
"""

import numba
import numpy as np
from scipy.special import gammaln


@numba.njit(fastmath=True, error_model="numpy")
def _sweep(words, before, offsets, document, topics, by_document, by_word, by_topic, alpha, beta):  # noqa: ANN001, ANN202
    count = len(by_topic)
    odds, total_beta = np.empty(count), beta * len(by_word)
    for unit in range(len(topics)):
        start, stop, own, topic = offsets[unit], offsets[unit + 1], document[unit], topics[unit]
        by_document[own, topic] -= 1
        by_topic[topic] -= stop - start
        for token in range(start, stop):
            by_word[words[token], topic] -= 1
        for k in range(count):
            odds[k] = by_document[own, k] + alpha
        for token in range(start, stop):
            row, top, bottom = (
                by_word[words[token]],
                beta + before[token],
                total_beta + token - start,
            )
            for k in range(count):
                odds[k] *= (row[k] + top) / (by_topic[k] + bottom)
            if (token - start) % 16 == 15:
                odds /= odds.max()
        left, topic = np.random.random() * odds.sum(), 0  # noqa: NPY002
        while topic < count - 1 and left >= odds[topic]:
            left -= odds[topic]
            topic += 1
        topics[unit] = topic
        by_document[own, topic] += 1
        by_topic[topic] += stop - start
        for token in range(start, stop):
            by_word[words[token], topic] += 1


@numba.njit
def _prepare(words, offsets, vocabulary, seed):  # noqa: ANN001, ANN202
    np.random.seed(seed)  # noqa: NPY002
    before, seen = np.zeros_like(words), np.zeros(vocabulary, np.int32)
    for unit in range(len(offsets) - 1):
        for token in range(offsets[unit], offsets[unit + 1]):
            before[token] = seen[words[token]]
            seen[words[token]] += 1
        for token in range(offsets[unit], offsets[unit + 1]):
            seen[words[token]] = 0
    return before


class NumbaSentenceLda:
    def __init__(
        self,
        words: np.ndarray,
        lengths: np.ndarray,
        document: np.ndarray,
        topics: int,
        alpha: float,
        beta: float,
        seed: int = 0,
    ) -> None:
        offsets, vocabulary = np.append(0, np.cumsum(lengths)), words.max() + 1
        assigned = np.random.default_rng(seed).integers(topics, size=len(lengths))

        def table(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
            cells = np.bincount(
                rows.astype(np.int64) * topics + columns, minlength=(rows.max() + 1) * topics
            )
            return cells.reshape(-1, topics).astype(np.int32)

        self.by_document, self.by_word = (
            table(document, assigned),
            table(words, np.repeat(assigned, lengths)),
        )
        self.alpha, self.beta = alpha, beta
        counts = self.by_document, self.by_word, self.by_word.sum(0, dtype=np.int32)
        before = _prepare(words, offsets, vocabulary, seed)
        self.arguments = (words, before, offsets, document, assigned, *counts, alpha, beta)

    def train(self, sweeps: int) -> None:
        for _ in range(sweeps):
            _sweep(*self.arguments)

    def log_joint(self) -> float:
        """For each token."""

        def part(counts: np.ndarray, prior: float) -> float:
            total = prior * counts.shape[1]
            cells = (gammaln(counts + prior) - gammaln(prior)).sum()
            return cells - (gammaln(counts.sum(1) + total) - gammaln(total)).sum()

        return (
            part(self.by_document, self.alpha) + part(self.by_word.T, self.beta)
        ) / self.by_word.sum()
