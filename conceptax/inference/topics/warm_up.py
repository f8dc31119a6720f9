"""A chain starts with more topics than were asked for, and then merges whole topics.

Moving one sentence at a time can neither part two themes that share a topic nor join two topics
that share a theme. Extra topics make the first rare, and merging mends the second.
"""

import math

import numpy as np
from scipy.special import gammaln

from conceptax.inference.topics.sampler import Group, Sampler, Snapshot

_EXTRA_SHARE, _MOST_EXTRA = 0.6, 100


def first_topic_count(topics: int) -> int:
    return topics + min(math.ceil(_EXTRA_SHARE * topics), _MOST_EXTRA) * (topics > 1)


class _Table:
    """Counts with a column for each topic, under a symmetric Dirichlet prior."""

    def __init__(self, counts: np.ndarray, prior: float) -> None:
        self.counts = np.array(counts, np.int32, order="C")
        # Twice the largest, since a topic is also tried against itself.
        steps = np.arange(2 * counts.sum(1).max() + 1)
        self.log_rising = gammaln(prior + steps) - gammaln(prior)

    def gains(self, topic: int, others: slice) -> np.ndarray:
        """Only the rows in which the topic has counts can change."""
        rows, logs = np.flatnonzero(self.counts[:, topic]), self.log_rising
        own, rest = self.counts[rows, topic, None], self.counts[rows, others]
        return logs.take(rest + own).sum(0) - logs.take(rest).sum(0) - logs.take(own).sum()

    def merge(self, kept: int, gone: int) -> None:
        self.counts[:, kept] += self.counts[:, gone]


def merge_topics(
    by_document: np.ndarray, by_word: np.ndarray, alpha: float, beta: float, wanted: int
) -> np.ndarray:
    """Each topic's new number, largest first, after merging the pairs that cost least log joint."""
    count, total_beta = len(by_word), beta * by_word.shape[1]
    tables, sizes = (_Table(by_document, alpha), _Table(by_word.T, beta)), by_word.sum(1)

    def gains_of(topic: int, others: slice) -> np.ndarray:
        own, rest = sizes[topic] + total_beta, sizes[others]
        apart = gammaln(own) + gammaln(rest + total_beta) - gammaln(total_beta)
        return sum(table.gains(topic, others) for table in tables) + apart - gammaln(own + rest)

    gains, merged_into = np.full((count, count), -np.inf), np.arange(count)
    for topic in range(count):
        gains[topic, :topic] = gains_of(topic, slice(topic))
    for _ in range(count - wanted):
        kept, gone = map(int, np.unravel_index(gains.argmax(), gains.shape))
        for table in tables:
            table.merge(kept, gone)
        sizes[kept] += sizes[gone]
        merged_into[merged_into == gone] = kept
        is_rival = (merged_into == np.arange(count)) & (merged_into != kept)
        gains[kept] = np.where(is_rival, gains_of(kept, slice(None)), -np.inf)
        gains[gone] = gains[:, gone] = gains[:, kept] = -np.inf
    left, labels = np.unique(merged_into, return_inverse=True)
    return np.argsort(np.argsort(-sizes[left], kind="stable"))[labels]


def end_warm_up(sampler: Sampler, groups: list[Group], given_alpha: np.ndarray) -> list[Group]:
    """Merge each chain down to the topics of `given_alpha`, whose largest go to the largest."""
    before, form = sampler.snapshot(groups), sampler.design.learn_alpha
    by_size, topics, alphas = np.argsort(-given_alpha, kind="stable"), [], []
    chains = zip(*before, *sampler.counts(groups), strict=True)
    for assigned, alpha, beta, by_document, by_word in chains:
        priors = float(alpha.mean()), float(beta.mean())
        labels = by_size[merge_topics(by_document, by_word, *priors, len(given_alpha))]
        topics.append(labels.astype(assigned.dtype)[assigned])
        sums = np.bincount(labels, alpha)
        learned = sums if form == "vector" else np.full_like(sums, sums.mean())
        alphas.append(learned if form else given_alpha)
    return sampler.start(Snapshot(np.stack(topics), np.array(alphas, np.float32), before.beta))
