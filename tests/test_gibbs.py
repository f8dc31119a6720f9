"""The sampler against enumeration, and a Geweke test. Both must fail without rep_j."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special, stats

import conceptax as cx
from conceptax.datasets.corpus import Units
from conceptax.inference.topics import gibbs
from conceptax.inference.topics.layout import columns_for, lay_out
from conceptax.inference.topics.log_table import LogTable
from conceptax.inference.topics.loops import inverse_cdf
from conceptax.inference.topics.warm_up import merge_topics
from conceptax.inference.topics.word_gibbs import sweep_words
from conceptax.models.sentence_lda import log_rising
from tests.topic_oracle import log_joint, news_like, planted

ALPHA, BETA = np.array([0.7, 0.4]), np.array([0.2, 0.3, 0.15])


@pytest.fixture(params=["whole", "without the repeated-word term"])
def is_whole(request, monkeypatch):
    if request.param != "whole":
        monkeypatch.setattr(gibbs.Block, "_add_repeats", lambda self, sums: sums)
    return request.param == "whole"


def start(units, topics):
    documents, columns = units.document.max() + 1, columns_for(len(ALPHA))
    (layout,), place, _ = lay_out(units, documents, len(BETA), len(ALPHA), 1, True)
    by_document, by_word = (
        np.zeros((documents, columns), np.int32),
        np.zeros((len(BETA) + 1, columns), np.int32),
    )
    np.add.at(by_document, (units.document, topics), 1)
    np.add.at(by_word, (units.words, np.repeat(topics, units.lengths)), 1)
    placed = np.zeros((len(place), 1), np.int32)
    placed[place, 0] = topics
    return layout, place, gibbs.Counts(by_document, by_word, by_word.sum(0, dtype=np.int32)), placed


def one_sweep(layout, counts, topics, key):
    table = LogTable.of(counts.by_word, jnp.asarray(BETA, float), 20.0, 6.0, exact=True)
    alpha = jnp.pad(jnp.asarray(ALPHA, float), (0, len(counts.by_topic) - len(ALPHA)))
    return gibbs.sweep(jax.tree.map(jnp.asarray, layout), counts, topics, table, alpha, key)


def one_sweep_of_words(layout, counts, topics, key):
    alpha = jnp.pad(jnp.asarray(ALPHA, float), (0, len(counts.by_topic) - len(ALPHA)))
    layout, beta = jax.tree.map(jnp.asarray, layout), jnp.asarray(BETA, float)
    return sweep_words(layout, counts, topics, alpha, beta, key)


def distance_from_the_enumerated_posterior(sentences, sweep):
    units = Units(
        np.concatenate(sentences), np.array(list(map(len, sentences))), np.array([0, 0, 0, 1, 1])
    )
    states = np.array(list(itertools.product(range(2), repeat=5)))
    expected = special.softmax([log_joint(units, state, 2, ALPHA, BETA) for state in states])

    layout, place, counts, topics = start(units, np.zeros(5, int))

    def step(state, key):
        state = sweep(layout, *state, key)
        return state, state[1][place, 0]

    _, visited = jax.lax.scan(step, (counts, topics), jax.random.split(jax.random.key(0), 60_000))
    frequencies = np.bincount(np.asarray(visited) @ 2 ** np.arange(5)[::-1], minlength=32) / 60_000
    return np.abs(frequencies - expected).sum() / 2


def test_long_run_frequencies_match_the_enumerated_posterior(is_whole):
    sentences = [[0, 0, 0, 1, 0, 2], [1, 1], [2], [0, 2, 2], [1, 1, 1, 0]]
    distance = distance_from_the_enumerated_posterior(sentences, one_sweep)
    assert distance < 0.02 if is_whole else distance > 0.1


def test_the_sweep_for_single_words_matches_it_too():
    words = [[0], [0], [1], [2], [1]]
    assert distance_from_the_enumerated_posterior(words, one_sweep_of_words) < 0.02


@pytest.mark.parametrize("columns", [32, 512])
def test_columns_are_drawn_in_proportion_and_never_at_odds_of_zero(columns):
    generator = np.random.default_rng(0)
    odds = np.float32(generator.random(columns) * (generator.random(columns) < 0.5))
    odds[[0, -1]] = 0
    uniform = np.linspace(0, 1, 20_000, dtype=np.float32)
    drawn = np.asarray(jax.jit(inverse_cdf)(np.tile(odds, (len(uniform), 1)), uniform))
    assert odds[drawn].all()
    assert np.bincount(drawn, minlength=columns) / 20_000 == pytest.approx(
        odds / odds.sum(), abs=1e-4
    )


def test_each_merge_is_the_one_that_costs_the_least_log_joint():
    corpus, _ = planted(documents=12, topics=20, words=200)
    model = cx.fit_topics(corpus, 9, sweeps=3, warmup=0, chains=1, alpha=0.3, beta=0.1)
    assert model.arrays["by_word"].any(1).all()  # merges with an empty topic would tie
    units, topics = corpus.tokens.units("sentence"), model.arrays["topics"]
    priors, expected = (np.full(9, 0.3), np.full(len(corpus.vocabulary), 0.1)), np.arange(9)
    for _ in range(5):
        pairs = itertools.combinations(np.unique(expected), 2)
        options = [np.where(expected == gone, kept, expected) for kept, gone in pairs]
        expected = max(options, key=lambda each: log_joint(units, each[topics], 12, *priors))
    labels = merge_topics(model.arrays["by_document"], model.arrays["by_word"], 0.3, 0.1, 4)
    assert np.array_equal(labels[:, None] == labels, expected[:, None] == expected)
    assert (np.diff(np.bincount(labels[topics], units.lengths)) <= 0).all()


def test_geweke(is_whole):
    """Sweeps and redrawn words must leave topics with the prior's distribution."""
    generator, document, lengths = (
        np.random.default_rng(0),
        np.array([0, 0, 1]),
        np.array([4, 3, 4]),
    )

    def draw_words(topics):
        phi = generator.dirichlet(BETA, 2).cumsum(1)
        return (phi[np.repeat(topics, lengths)] < generator.random((11, 1))).sum(1).clip(max=2)

    @jax.jit
    def sweep(layout, counts, topics, seed):
        return one_sweep(layout, counts, topics, jax.random.key(seed))[1]

    def uniform(layout):
        """One shape for every corpus, so that the sweep compiles once."""
        repeats = layout.repeats
        grown = [
            np.resize(each, 12) for each in (repeats.word, repeats.unit, repeats.copies_before)
        ]
        grown[1][len(repeats.unit) :] = 3
        repeats = type(repeats)(*grown, repeats.starts, type(repeats.chunking)(3, True))
        return type(layout)(
            layout.document, layout.length_class, layout.lengths, layout.pieces, repeats
        )

    topics, agreements = np.zeros(3, int), []
    for seed in range(6000):
        layout, place, counts, placed = start(Units(draw_words(topics), lengths, document), topics)
        topics = np.asarray(sweep(uniform(layout), counts, placed, seed))[place, 0]
        agreements.append([topics[0] == topics[1], topics[0] == topics[2], topics[2] == 0])

    share = ALPHA / ALPHA.sum()
    expected = [share @ (ALPHA + 1) / (ALPHA.sum() + 1), share @ share, share[0]]
    batches = np.reshape(agreements, (30, -1, 3)).mean(1)
    z = np.abs(batches.mean(0) - expected) / stats.sem(batches)
    assert z.max() < 3.5 if is_whole else z.max() > 5


@pytest.mark.parametrize("unit", ["sentence", "word"])
def test_the_conditional_and_the_log_joint_match_the_collapsed_joint(unit):
    corpus, _ = planted(documents=6, sentences=4, words=15)
    generator = np.random.default_rng(0)
    alpha, beta = generator.uniform(0.1, 2, 3), generator.uniform(0.01, 1, len(corpus.vocabulary))
    model = cx.fit_topics(corpus, 3, unit=unit, alpha=alpha, beta=beta, sweeps=4, chains=1)
    units, topics = corpus.tokens.units(unit), model.arrays["topics"]
    assert model.log_joint[0, -1] * len(units.words) == pytest.approx(
        log_joint(units, topics, 6, alpha, beta), abs=0.01
    )

    def with_topic(number, topic):
        return log_joint(
            units, np.where(np.arange(len(topics)) == number, topic, topics), 6, alpha, beta
        )

    expected = special.softmax(
        [[with_topic(number, k) for k in range(3)] for number in range(len(topics))], axis=1
    )
    if unit == "word":
        parts = np.split(expected, np.cumsum(corpus.tokens.sentence_lengths)[:-1])
        expected = np.array([part.mean(0) for part in parts])
    assert np.concatenate(model.sentence_probabilities()) == pytest.approx(expected, abs=1e-4)
    assert model.sentence_probabilities([4])[0] == pytest.approx(expected[16:20], abs=1e-4)


def test_log_rising_holds_where_a_float32_gammaln_does_not():
    start, steps = np.meshgrid(
        np.float32([1e-8, 1e-3, 0.5, 3, 200, 1e6, 2e9]), np.float32([0, 1, 2, 7, 300, 5000])
    )
    expected = np.vectorize(lambda a, n: np.log(float(a) + np.arange(n, dtype=float)).sum())(
        start, steps
    )
    assert np.asarray(log_rising(start, steps)) == pytest.approx(expected, rel=2e-6, abs=2e-5)


def test_the_cheap_bound_is_above_exp():
    x = jnp.linspace(-60, 60, 200_001)
    ratio = np.asarray(gibbs._exp_from_above(x)) / np.exp(np.asarray(x, float))
    assert 1 < ratio.min() < ratio.max() < 1.07


def test_counts_keep_counting_past_2_to_the_24():
    units = Units(np.array([0, 0, 1] * 40), np.full(40, 3), np.zeros(40, int))
    layout, place, counts, topics = start(units, np.zeros(40, int))
    background = np.zeros_like(counts.by_word)
    background[:2, :2] = 2**24 + 1
    counts = gibbs.Counts(
        counts.by_document,
        counts.by_word + background,
        counts.by_topic + background.sum(0, dtype=np.int32),
    )
    table = LogTable.of(counts.by_word, jnp.float32(0.1), 2.0**27, 3.0, exact=True)
    alpha = jnp.zeros(32).at[:2].set(1e3)
    after, topics = gibbs.sweep(
        jax.tree.map(jnp.asarray, layout), counts, topics, table, alpha, jax.random.key(0)
    )
    moved = int(topics[place].sum())
    assert 8 < moved < 32
    assert (after.by_word - background)[:2, :2].tolist() == [
        [2 * (40 - moved), 2 * moved],
        [40 - moved, moved],
    ]


@pytest.mark.parametrize("name", ["twenty documents", "near-identical sentences"])
def test_blocks_and_shards_reach_the_exact_modes_log_joint(name):
    corpus = (
        planted(documents=20, words=800, sentences=30)[0]
        if name == "twenty documents"
        else news_like()
    )
    options = {"num_topics": 20, "sweeps": 100, "chains": 6, "alpha": 0.1, "beta": 0.01}
    exact = cx.fit_topics(corpus, exact=True, **options).log_joint[:, -1].mean()
    assert cx.fit_topics(corpus, **options).log_joint[:, -1].mean() > exact - 0.03
