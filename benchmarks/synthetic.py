"""Corpora of any size, drawn from Sentence-LDA."""

import numpy as np

import conceptax as cx
from conceptax.datasets.corpus import Tokens

_GRID = 1 << 22


def draw_corpus(
    phi: np.ndarray,
    alpha: np.ndarray,
    sentence_lengths: np.ndarray,
    document_sizes: np.ndarray,
    seed: int = 0,
) -> cx.Corpus:
    generator = np.random.default_rng(seed)
    theta = generator.dirichlet(alpha, len(document_sizes))
    by_document = generator.multinomial(document_sizes, theta)
    topic = np.repeat(
        np.tile(np.arange(len(alpha), dtype=np.int16), len(theta)), by_document.ravel()
    )
    # A table of quantiles makes each of a hundred million draws one look-up.
    points = (np.arange(_GRID) + 0.5) / _GRID
    quantiles = np.array([row.cumsum().searchsorted(points) for row in phi], np.int32)
    drawn = generator.integers(_GRID, size=sentence_lengths.sum(), dtype=np.int32)
    words = quantiles[np.repeat(topic, sentence_lengths), drawn].clip(max=phi.shape[1] - 1)
    names = [f"w{number}" for number in range(phi.shape[1])]
    tokens = Tokens(words, sentence_lengths.astype(np.int32), document_sizes.astype(np.int32))
    return cx.Corpus([None] * len(theta), names, tokens, np.ones(len(names), bool))


def zipf_corpus(tokens: int, words: int = 50_000, topics: int = 20) -> cx.Corpus:
    """Overlapping topics over Zipf's law, in sentences of about 10 words and documents of 30."""
    generator = np.random.default_rng(0)
    phi = generator.lognormal(0, 1, (topics, words)) / (np.arange(words) + 20)
    sizes = np.full(tokens // 300, 30)
    lengths = 1 + generator.negative_binomial(3, 0.25, sizes.sum())
    return draw_corpus(phi / phi.sum(1, keepdims=True), np.full(topics, 0.1), lengths, sizes)


def like(corpus: cx.Corpus, times: int) -> cx.Corpus:
    """A corpus `times` the size, from 50 topics fitted to this one, with its lengths."""
    model, tokens = cx.fit_topics(corpus, 50, chains=1, alpha="scalar", shards=2), corpus.tokens
    return draw_corpus(
        model.phi,
        model.alpha.astype(float),
        np.tile(tokens.sentence_lengths, times),
        np.tile(tokens.document_sizes, times),
    )
