"""Topic models against tomotopy's LDA and an exact Sentence-LDA sampler in Numba.

    uv run --group benchmarks python -m benchmarks.topics [PART...]

tomotopy fits plain LDA, another model; it is here as the tool that users run today. The parts
are memory, reviews, larger, race and lda.
"""

import resource
import subprocess
import sys
import warnings
from dataclasses import replace
from functools import partial

import jax
import numpy as np
import tomotopy

import conceptax as cx
from benchmarks import synthetic
from benchmarks.common import data_path, report, timed
from benchmarks.kernels import sweep_seconds
from benchmarks.numba_sentence_lda import NumbaSentenceLda

PRIORS = {"alpha": 0.1, "beta": 0.01}


def tomotopy_model(corpus: cx.Corpus, topics: int) -> tomotopy.LDAModel:
    model = tomotopy.LDAModel(k=topics, alpha=PRIORS["alpha"], eta=PRIORS["beta"], seed=0)
    model.optim_interval = 0
    words, _, document = corpus.tokens.units("word")
    names = np.array(corpus.vocabulary, object)[words]
    for each in np.split(names, np.flatnonzero(np.diff(document)) + 1):
        model.add_doc(each.tolist())
    return model


def speed(name: str, corpus: cx.Corpus, sweeps: int, unit: str = "sentence") -> None:
    """All three are timed after ten first sweeps, and tomotopy at its better thread count."""
    tokens, rows = len(corpus.tokens.words), []
    for topics in (20, 100):

        def theirs(workers: int, topics: int = topics) -> float:
            model = tomotopy_model(corpus, topics)
            model.train(10, workers=workers)
            return timed(lambda: model.train(sweeps, workers=workers))[0] / sweeps

        numba = NumbaSentenceLda(*corpus.tokens.units(unit), topics, **PRIORS)
        numba.train(10)
        seconds = {
            "tomotopy": min(theirs(1), theirs(2)),
            "Numba": timed(partial(numba.train, sweeps))[0] / sweeps,
            "conceptax": sweep_seconds(corpus, topics, unit, sweeps),
        }
        ratios = {
            f"x {peer}": seconds[peer] / seconds["conceptax"] for peer in ("tomotopy", "Numba")
        }
        rows.append(
            {"K": topics} | {each: tokens / s / 1e6 for each, s in seconds.items()} | ratios
        )
    report(f"{name}, {tokens:,} tokens: million tokens a second", rows)


def race(corpus: cx.Corpus) -> None:
    """Wall time, with set-up and compilation, to the log joint of Numba's 200th sweep."""

    def theirs() -> float:
        numba = NumbaSentenceLda(*corpus.tokens.units("sentence"), 20, **PRIORS)
        numba.train(200)
        return numba.log_joint()

    numba_seconds, target = timed(theirs)
    rows = []
    for seed in range(3):
        fit = partial(cx.fit_topics, corpus, 20, chains=1, warmup=20, seed=seed, **PRIORS)
        # The warm-up's log joint is that of more topics, and a fit lasts at least twice as long.
        reached = np.flatnonzero(fit(sweeps=200).log_joint[0, 39:] >= target)
        sweeps = int(reached[0]) + 40 if len(reached) else 200
        jax.clear_caches()
        seconds, log_joint = timed(
            lambda fit=fit, sweeps=sweeps: fit(sweeps=sweeps).log_joint[0, -1]
        )
        rows.append(
            {
                "seed": seed,
                "reached": bool(len(reached)),
                "sweeps": sweeps,
                "log joint": log_joint,
                "s": seconds,
                "of Numba's": seconds / numba_seconds,
            }
        )
    report(f"Numba: {numba_seconds:.1f} s to {target:.4f}", rows)


def lda(corpus: cx.Corpus) -> None:
    """Both models' φ are scored by the same document completion."""
    number = np.arange(len(corpus))
    train, test = corpus.select(number[number % 5 > 0]), corpus.select(number[::5])
    seconds, ours = timed(lambda: cx.fit_topics(train, 20, unit="word", chains=1, **PRIORS))
    model = tomotopy_model(train, 20)
    their_seconds, _ = timed(lambda: model.train(200, workers=2))
    place = {word: number for number, word in enumerate(model.used_vocabs)}
    weights = np.array([model.get_topic_word_dist(k, normalize=False) for k in range(20)])
    counts = weights[:, [place[word] for word in ours.vocabulary]] - PRIORS["beta"]
    theirs = replace(ours, arrays={**ours.arrays, "by_word": np.rint(counts)})
    rows = [
        {"": "tomotopy", "s": their_seconds, "perplexity": theirs.perplexity(test)},
        {"": "conceptax", "s": seconds, "perplexity": ours.perplexity(test)},
    ]
    report("LDA, K = 20, 200 sweeps, compilation included", rows)
    speed("LDA on the movie reviews", corpus, 50, "word")


def memory() -> None:
    program = (
        "import conceptax as cx; from benchmarks.synthetic import zipf_corpus; "
        "cx.fit_topics(zipf_corpus(10_000_000), 100, sweeps=20)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1e6
    print(f"\nTen million tokens, K = 100, two chains: the process peaked at {peak:.2f} GB")


if __name__ == "__main__":
    warnings.simplefilter("ignore", RuntimeWarning)
    parts = sys.argv[1:] or ["memory", "reviews", "larger", "race", "lda"]
    if "memory" in parts:
        memory()
    reviews = cx.read_corpus(data_path("topics/movie-reviews.jsonl.gz"))
    larger = synthetic.like(reviews, 10)
    if "reviews" in parts:
        speed("Movie reviews", reviews, 190)
    if "larger" in parts:
        speed("Ten times the size", larger, 30)
    if "race" in parts:
        race(larger)
    if "lda" in parts:
        lda(reviews)
