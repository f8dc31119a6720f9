"""Set expansion: more things like the ones given."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from conceptax.datasets.documents import DocumentLike, as_document
from conceptax.datasets.kb import UNKNOWN
from conceptax.datasets.kb_sources import KnowledgeBaseLike, load_kb
from conceptax.datasets.ragged import run_starts
from conceptax.datasets.raw_text import with_terms
from conceptax.errors import check_top, require, warn
from conceptax.inference.conceptualize import conceptualize_set

if TYPE_CHECKING:
    import pandas as pd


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
