"""Each kernel, on whichever device JAX finds. It needs no data set.

uv run python -m benchmarks.kernels [--tokens 100000000] [--mentions 1000000]
"""

import argparse
import warnings
from functools import partial

import numpy as np

import conceptax as cx
from benchmarks.common import median_seconds, report, timed
from benchmarks.relatedness_speed import compiled_gradient
from benchmarks.synthetic import zipf_corpus
from conceptax.inference.choices import choice_probabilities, fit_interactions, interaction_offsets
from conceptax.inference.fitting import Settings
from conceptax.inference.topics.sampler import Sampler, Snapshot, default_shards
from conceptax.inference.topics.steps import Design
from conceptax.linking.fit_joint import LEARNING_RATE, STEPS
from conceptax.models.linker import Choices


def row(kernel: str, size: int, unit: str, seconds: float) -> dict[str, object]:
    result = {
        "kernel": kernel,
        "size": f"{size:,} {unit}",
        "seconds": seconds,
        "million a second": size / seconds / 1e6,
    }
    print(result, flush=True)
    return result


def sweep_seconds(
    corpus: cx.Corpus, topics: int, unit: str = "sentence", sweeps: int = 30
) -> float:
    """Of one sweep of one chain, averaged over those that follow ten from a random start."""
    units, design = corpus.tokens.units(unit), Design(unit, False, None, None)
    shards = default_shards(units, topics, 1, exact=False)
    sampler = Sampler(units, len(corpus), len(corpus.vocabulary), topics, design, 1, shards, 0)
    assigned = np.random.default_rng(0).integers(topics, size=(1, len(units.lengths)))
    groups = sampler.start(Snapshot(assigned, np.full((1, topics), 0.1, "f4"), np.float32([0.01])))
    with sampler.sweeper() as sweep:

        def run(groups: list, numbers: range) -> list:
            for number in numbers:
                groups, _ = sweep(groups, number)
            return groups

        _, groups = timed(partial(run, groups, range(10)))
        return timed(partial(run, groups, range(10, 10 + sweeps)))[0] / sweeps


def topic_rows(tokens: int) -> list[dict[str, object]]:
    corpus = zipf_corpus(tokens)
    size = len(corpus.tokens.words)
    small = zipf_corpus(tokens // 10)
    return [
        row("Sentence-LDA sweep, K = 20", size, "tokens", sweep_seconds(corpus, 20)),
        row("Sentence-LDA sweep, K = 100", size, "tokens", sweep_seconds(corpus, 100)),
        row(
            "LDA sweep, K = 20", len(small.tokens.words), "tokens", sweep_seconds(small, 20, "word")
        ),
    ]


def concept_rows(mentions: int) -> list[dict[str, object]]:
    kb = cx.load_kb()
    documents = cx.simulate_documents(kb, mentions // 40, concepts=(8, 16), noise=0)
    size = sum(len(each.terms) for each in documents)
    rows = []
    for name in ("cosine", "learned"):
        work = partial(cx.conceptualize_many, documents, kb, name, top=5)
        work()
        rows.append(row(f"conceptualize_many, {name}", size, "terms", median_seconds(work, 3)))
    gradient = compiled_gradient("logistic", documents, kb)
    rows.append(row("relatedness, one full gradient", size, "mentions", median_seconds(gradient)))
    seconds, _ = timed(lambda: cx.fit_relatedness("logistic", documents, kb, "map").draws)
    rows.append(row("fit_relatedness by MAP, all included", size, "mentions", seconds))
    return rows


def linker_rows(mentions: int) -> list[dict[str, object]]:
    """Ten candidates a mention, each with 100 random features."""
    generator, mention = np.random.default_rng(0), np.arange(10 * mentions) // 10
    features = generator.standard_normal((len(mention), 100), np.float32)
    is_gold = (features[:, 0].reshape(-1, 10).argmax(1)[:, None] == np.arange(10)).ravel()
    offset, document = np.zeros(len(mention), np.float32), np.arange(mentions) // 20
    choices = Choices(features, offset, mention, is_gold, np.ones(mentions), document)
    settings = Settings("map", STEPS, LEARNING_RATE, 1, 1, 1, 0, False)
    seconds, (mode, network) = timed(lambda: fit_interactions(choices, is_gold, settings))

    def predict(rows: slice = slice(60_000)) -> np.ndarray:
        offset = interaction_offsets(network, features[rows])
        return choice_probabilities(
            mode.values["weights"][0], features[rows], offset, mention[rows]
        )

    return [
        row("linker, MAP with its network, all included", mentions, "mentions", seconds),
        row("linker, one batch's probabilities", len(predict()), "rows", median_seconds(predict)),
    ]


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tokens", type=int, default=10_000_000)
    parser.add_argument("--mentions", type=int, default=1_000_000)
    options = parser.parse_args()
    warnings.simplefilter("ignore", cx.ConceptaxWarning)
    rows = []
    if options.mentions:
        rows = concept_rows(options.mentions) + linker_rows(options.mentions // 10)
    report("Kernels", rows + (topic_rows(options.tokens) if options.tokens else []))
