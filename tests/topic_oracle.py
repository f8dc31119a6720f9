"""Sentence-LDA's collapsed joint in float64, and corpora with known topics."""

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.special import gammaln

import conceptax as cx


def log_joint(units, topics, documents, alpha, beta):
    """`alpha` has one value a topic, and `beta` one a word."""
    by_document, by_word = np.zeros((documents, len(alpha))), np.zeros((len(alpha), len(beta)))
    np.add.at(by_document, (units.document, topics), 1)
    np.add.at(by_word, (np.repeat(topics, units.lengths), units.words), 1)
    return sum(
        (gammaln(counts + prior) - gammaln(prior)).sum()
        - (gammaln(counts.sum(1) + prior.sum()) - gammaln(prior.sum())).sum()
        for counts, prior in (
            (by_document, np.asarray(alpha, float)),
            (by_word, np.asarray(beta, float)),
        )
    )


def planted(
    documents=150, topics=5, words=120, alpha=0.3, beta=0.05, seed=0, sentences=12, unit="sentence"
):
    """A corpus drawn from the model, and its φ by word."""
    generator = np.random.default_rng(seed)
    phi = generator.dirichlet(np.full(words, beta), topics)
    names, cumulative = np.array([f"w{number}" for number in range(words)]), phi.cumsum(1)

    def sentence(theta):
        length = generator.integers(2, 14)
        drawn = generator.choice(topics, length if unit == "word" else 1, p=theta)
        return names[
            (cumulative[drawn] < generator.random((length, 1))).sum(1).clip(max=words - 1)
        ].tolist()

    thetas = generator.dirichlet(np.full(topics, alpha), documents)
    corpus = cx.make_corpus([[sentence(theta) for _ in range(sentences)] for theta in thetas])
    return corpus, phi[:, [int(word[1:]) for word in corpus.vocabulary]]


def recovery_error(model, phi):
    """The largest total variation between a planted topic and its match."""
    distances = np.abs(phi[:, None] - model.phi).sum(2) / 2
    return distances[linear_sum_assignment(distances)].max()


def news_like(documents=300, seed=0):
    """Mostly near-identical sentences: a few templates, each copy with one word changed."""
    generator = np.random.default_rng(seed)
    templates = [generator.integers(600, size=generator.integers(3, 12)) for _ in range(60)]

    def sentence(kind):
        words = templates[(kind + generator.integers(4)) % 60].copy()
        words[generator.integers(len(words))] = generator.integers(600)
        return [f"w{word}" for word in words]

    return cx.make_corpus(
        [[sentence(kind) for _ in range(15)] for kind in generator.integers(60, size=documents)]
    )
