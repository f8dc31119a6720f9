"""A set of terms that share a concept: what that is, and what else belongs."""

from __future__ import annotations

from typing import TYPE_CHECKING

import jax
import jax.numpy as jnp
import numpy as np

from conceptax.datasets.documents import DocumentLike, as_document
from conceptax.datasets.kb import UNKNOWN
from conceptax.datasets.kb_sources import KnowledgeBaseLike, load_kb
from conceptax.datasets.ragged import bucket, padded, run_starts
from conceptax.datasets.raw_text import with_terms
from conceptax.errors import check_top, require, warn
from conceptax.inference.ranking import Ranking
from conceptax.inference.results import Concepts
from conceptax.models.evidence import Matches, log_evidence
from conceptax.models.relatedness import SMOOTHING, Threshold

if TYPE_CHECKING:
    import pandas as pd


_FEWEST_MATCHES = 1 << 12


@jax.jit
def _evidence(relatedness: jax.Array, matches: Matches) -> jax.Array:
    return log_evidence(relatedness, jnp.ones(()), matches, len(matches.lift))


def conceptualize_set(
    terms: DocumentLike,
    kb: KnowledgeBaseLike = None,
    top: int | None = None,
    *,
    smoothing: float = SMOOTHING,
) -> Concepts:
    """The concept that the terms have together: Eq. (2), over the concepts of any of them.

    Unknown terms are left out, and `smoothing` is as in `Threshold`.
    """
    check_top(top)
    kb = load_kb(kb)
    given = with_terms(as_document(terms), kb).terms
    ids = np.setdiff1d(kb.ids(given), [UNKNOWN])
    label = ", ".join(given)
    if not len(ids):
        return Concepts(label, [], {"p": np.empty(0)})
    term, concepts, weights = kb.rows(ids)
    union, entry = np.unique(concepts, return_inverse=True)
    prior = kb.concept_probabilities(union)
    lift = weights / np.bincount(term, weights)[term] / prior[entry]
    # Eq. (6) for a target whose prior is P(c), with every term as a neighbour of the same r.
    room = bucket(len(lift), _FEWEST_MATCHES, ratio=4)
    matches = Matches(
        padded(entry, room, room, np.int32),
        np.zeros(room, np.int32),
        padded(lift, room, 0, np.float32),
    )
    kept = np.array([1 - Threshold(smoothing=smoothing).smoothing], np.float32)
    logs = np.log(prior) + np.asarray(_evidence(kept, matches))[: len(union)]
    columns = {"p": np.exp(logs - np.logaddexp.reduce(logs))}
    ranking = Ranking.of(np.array([len(union)]), union, columns, top)
    return Concepts(label, kb.names(ranking.concept), ranking.columns)


def expand_set(
    terms: DocumentLike, kb: KnowledgeBaseLike = None, top: int | None = 10
) -> pd.DataFrame:
    """Other instances by P(e|T) = Σ_c P(e|c) P(c|T), with P(c|T) as in `conceptualize_set`.

    `concept` is the one that adds most to each instance's probability.
    """
    import pandas as pd

    check_top(top)
    kb = load_kb(kb)
    given = list(with_terms(as_document(terms), kb).terms)
    seeds = kb.ids(given)
    unknown = [repr(term) for term, seed in zip(given, seeds, strict=True) if seed == UNKNOWN]
    lacking = f"the knowledge base {kb.info.name!r} lacks {', '.join(unknown)}"
    require(len(unknown) < len(given), lacking if given else "give at least one term")
    if unknown:
        warn(f"{lacking}; the other terms decide")

    together = conceptualize_set(given, kb)
    ids = kb.ids(together.concepts)
    posterior = np.zeros(len(kb))
    posterior[ids] = together.probabilities
    instances, concepts, counts = kb.members(ids)
    shares = posterior[concepts] * counts / kb.concept_counts[concepts]

    starts = np.flatnonzero(run_starts(instances))
    p = np.add.reduceat(shares, starts)
    others = np.flatnonzero(~np.isin(instances[starts], seeds) & (p > 0))
    best = others[np.argsort(-p[others], kind="stable")][: top or None]
    ends = np.append(starts[1:], len(shares))
    reasons = [starts[each] + shares[starts[each] : ends[each]].argmax() for each in best]
    return pd.DataFrame(
        {
            "instance": kb.names(instances[starts[best]]),
            "p": p[best],
            "concept": kb.names(concepts[reasons]),
        }
    )
