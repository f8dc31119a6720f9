"""Choosing the number of topics."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from conceptax.datasets.corpus_sources import CorpusLike, as_corpus
from conceptax.errors import require
from conceptax.inference.topics.alignment import STABLE
from conceptax.inference.topics.fit import check_topic_count, fit_topics


def compare_topic_counts(
    corpus: CorpusLike,
    counts: Iterable[int],
    *,
    held_out: float = 0.1,
    seed: int = 0,
    **options: Any,
) -> pd.DataFrame:
    """Fit each number of topics to the same documents, and score it on the rest.

    `options` are those of `fit_topics`. Lower perplexity and higher coherence are better.
    """
    require("checkpoint" not in options, "a checkpoint is for one fit; call fit_topics for each")
    counts = list(counts)
    for count in counts:
        check_topic_count(count)
    corpus = as_corpus(corpus)
    require(
        0 < held_out < 1 and len(corpus) > 1, "held_out must be in (0, 1), of two documents or more"
    )
    size = int(np.clip(round(held_out * len(corpus)), 1, len(corpus) - 1))
    shuffled = np.random.default_rng(seed).permutation(len(corpus))
    test, train = (corpus.select(np.sort(each)) for each in np.split(shuffled, [size]))
    rows = []
    for count in counts:
        model = fit_topics(train, count, seed=seed, **options)
        rows.append(
            {
                "topics": count,
                "perplexity": model.perplexity(test, seed),
                "coherence": model.coherence().mean(),
                "log_joint": float(model.log_joint[0, -1]),
                "stable": (model.stability >= STABLE).sum() if len(model.log_joint) > 1 else np.nan,
            }
        )
    return pd.DataFrame(rows)
