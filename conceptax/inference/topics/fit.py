"""Fitting Sentence-LDA and LDA."""

from numbers import Integral
from typing import Literal

import jax
import numpy as np
import xxhash
from numpy.typing import ArrayLike

from conceptax.datasets.corpus import Unit, Units
from conceptax.datasets.corpus_sources import CorpusLike, as_corpus
from conceptax.datasets.files import PathLike
from conceptax.errors import check_seed, require, warn
from conceptax.inference.topics.alignment import align, topic_trace
from conceptax.inference.topics.layout import columns_for
from conceptax.inference.topics.model import TopicModel
from conceptax.inference.topics.run import MOST_DRAWS, run_sampler
from conceptax.inference.topics.sampler import Sampler, Snapshot, default_shards
from conceptax.inference.topics.steps import LARGEST_PRIOR, SMALLEST_PRIOR, Design
from conceptax.inference.topics.warm_up import first_topic_count

type PriorLike = ArrayLike | Literal["scalar", "vector"]

MAX_TOPICS = 5_000
MAX_SENTENCE = 100_000
_WARMUP = 20


def fit_topics(
    corpus: CorpusLike,
    num_topics: int = 20,
    *,
    unit: Unit = "sentence",
    sweeps: int = 200,
    chains: int = 2,
    alpha: PriorLike = "vector",
    beta: PriorLike = "scalar",
    exact: bool = False,
    warmup: int | None = None,
    shards: int | None = None,
    checkpoint: PathLike | None = None,
    seed: int = 0,
    progress: bool = True,
) -> TopicModel:
    """Fit Sentence-LDA, or LDA with `unit="word"`, by collapsed Gibbs sampling.

    Args:
        corpus: from `read_corpus`, or anything that `make_corpus` takes.
        alpha, beta: a number, or one for each topic or word of `corpus.vocabulary`, is held
            fixed. "scalar" learns one number, and "vector" one for each.
        exact: sample one unit at a time, which is far slower than the default blocks.
        warmup: this many first sweeps have extra topics, which are then merged away. By default
            Sentence-LDA takes half of the sweeps, up to 20, and LDA none.
        shards: how many runs of documents are sampled side by side. By default, enough to use the
            cores or devices; fix it to get the same result on another machine.
        checkpoint: a file that is written every minute (or ten sweeps, if they take longer), on
            Ctrl-C and at the end. If it exists, the run goes on from it, to the result that an
            unbroken run would have had.
    """
    require(unit in ("sentence", "word"), f"unit must be sentence or word, not {unit!r}")
    check_topic_count(num_topics)
    check_seed(seed)
    require(sweeps >= 1 and chains >= 1, "sweeps and chains must be 1 or more")
    if warmup is None:
        warmup = min(sweeps // 2, _WARMUP) if unit == "sentence" else 0
    require(0 <= warmup <= sweeps // 2, f"warmup must be from 0 to half the sweeps, not {warmup}")
    first_count = first_topic_count(num_topics) if warmup else num_topics
    corpus = as_corpus(corpus)
    units, vocabulary = corpus.tokens.units(unit), corpus.vocabulary
    _check_size(units, len(corpus), len(vocabulary), first_count)
    if unit == "sentence" and len(corpus) > 1 and np.bincount(units.document).max() == 1:
        warn('every document is one sentence, so each gets one topic; unit="word" fits LDA')
    shards = default_shards(units, num_topics, chains, exact) if shards is None else shards
    require(
        shards >= 1 and (shards == 1 or not exact), "shards must be 1 or more, and 1 in exact mode"
    )
    require(
        jax.process_count() == 1 or shards == jax.device_count(),
        "with several processes, each device takes one shard, and there is no exact mode",
    )

    first_alpha, learn_alpha = _prior("alpha", alpha, num_topics, start=0.1)
    first_beta, learn_beta = _prior("beta", beta, len(vocabulary), start=0.01)
    design = Design(unit, exact, learn_alpha, learn_beta)
    generator = np.random.default_rng([seed, 2])
    first = Snapshot(
        generator.integers(first_count, size=(chains, len(units.lengths)), dtype=np.int16),
        np.full((chains, first_count), first_alpha.mean() if warmup else first_alpha),
        np.stack([first_beta] * chains),
    )
    identity: dict[str, object] = {
        "topics": num_topics,
        "chains": chains,
        "warmup": warmup,
        "shards": shards,
        "seed": seed,
    }
    if checkpoint is not None:
        identity |= design._asdict() | {
            "corpus": _digest(*units),
            "prior": _digest(first_alpha, first_beta),
        }
    sampler = Sampler(units, len(corpus), len(vocabulary), num_topics, design, chains, shards, seed)
    alphas = np.full(num_topics, first_alpha)
    state = run_sampler(sampler, first, sweeps, warmup, alphas, checkpoint, identity, progress)

    log_joints = np.stack(state.log_joints, axis=1)
    order = np.argsort(-log_joints[:, -1], kind="stable")
    best, last = order[0], sampler.snapshot(state.groups)
    by_document, by_word = sampler.counts(state.groups)
    matches, similarity = align(by_word[order])
    kept = state.draws[-min(max(sweeps // 2, 1), MOST_DRAWS) :]
    draws = {name: np.stack([each[name] for each in kept], axis=1)[order] for name in kept[0]}
    learned = [name for name, form in (("alpha", learn_alpha), ("beta", learn_beta)) if form]
    layout, arrays = topic_trace(log_joints[order], draws, matches, learned, vocabulary)
    arrays |= corpus.tokens._asdict() | {
        "topics": last.topics[best].copy(),
        "by_document": by_document[best].copy(),
        "by_word": by_word[best].copy(),
        "alpha": last.alpha[best],
        "beta": np.asarray(last.beta[best]),
        "similarity": similarity,
    }
    return TopicModel(
        unit, corpus.language, vocabulary, corpus.ids, layout, arrays, corpus.sentence_texts
    )


def check_topic_count(count: int) -> None:
    require(
        isinstance(count, Integral) and 1 <= count <= MAX_TOPICS,
        f"topics must be a whole number from 1 to {MAX_TOPICS:,}, not {count!r}",
    )


def _check_size(units: Units, documents: int, vocabulary: int, topics: int) -> None:
    require(
        len(units.words),
        "the corpus has no words; raw text loses stop words and rare words (see min_count)",
    )
    require(
        len(units.words) < 2**31, "the corpus has 2^31 tokens or more, which counts cannot hold"
    )
    longest = units.lengths.max()
    require(
        longest <= MAX_SENTENCE, f"a sentence has {longest:,} words; the limit is {MAX_SENTENCE:,}"
    )
    require(
        (max(documents, vocabulary) + 1) * columns_for(topics) < 2**31,
        f"{topics:,} topics by {max(documents, vocabulary):,} words or documents is too many",
    )


def _prior(name: str, given: PriorLike, size: int, start: float) -> tuple[np.ndarray, str | None]:
    """The first value, and the form in which it is learned, if it is."""
    if isinstance(given, str):
        require(
            given in ("scalar", "vector"),
            f'{name} must be numbers, "scalar" or "vector", not {given!r}',
        )
        return np.full(size if given == "vector" else (), start, np.float32), given
    values = np.asarray(given, float)
    require(
        values.shape in ((), (size,)), f"{name} must be one number or {size:,}, not {values.size:,}"
    )
    require(
        ((values >= SMALLEST_PRIOR) & (values <= LARGEST_PRIOR)).all(),
        f"{name} must be between {SMALLEST_PRIOR:g} and {LARGEST_PRIOR:g}",
    )
    return values.astype(np.float32), None


def _digest(*arrays: np.ndarray) -> str:
    return "".join(xxhash.xxh3_64_hexdigest(np.ascontiguousarray(each)) for each in arrays)
