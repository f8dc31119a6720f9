"""Scores of linkers on labelled documents, with paired bootstrap intervals."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from msgspec import UNSET

from conceptax.datasets.kb_sources import KnowledgeBaseLike
from conceptax.datasets.mentions import (
    NEVER_LISTED,
    MentionDocument,
    MentionDocumentLike,
    require_gold,
)
from conceptax.errors import require, warn
from conceptax.evaluation.metrics import Predictions, resample_documents, scores, with_interval
from conceptax.linking.linker import DocumentLinks, Linker, with_mentions
from conceptax.linking.linkers import LinkerLike, load_linker

if TYPE_CHECKING:
    import pandas as pd

SHORT = 18
"""The most in-KB mentions that a short document has."""


def evaluate_linkers(
    linkers: Mapping[str, LinkerLike] | Sequence[LinkerLike],
    documents: Iterable[MentionDocumentLike],
    kb: KnowledgeBaseLike = None,
    *,
    seed: int = 0,
) -> pd.DataFrame:
    """A row for each linker, as in `score_links`. Gains are over the first."""
    require(linkers and not isinstance(linkers, str), "give a list of one linker or more")
    named = linkers if isinstance(linkers, Mapping) else {_label(each): each for each in linkers}
    require(len(named) == len(linkers), "two linkers share a name; give a dictionary by name")
    loaded = {name: load_linker(linker, kb) for name, linker in named.items()}
    listed = list(with_mentions(documents))
    require_gold(listed, "score")
    return score_links({name: each.link(listed) for name, each in loaded.items()}, listed, seed)


def _label(linker: LinkerLike) -> str:
    return linker.name if isinstance(linker, Linker) else str(linker)


def score_links(
    results: Mapping[str, Sequence[DocumentLinks]],
    documents: Sequence[MentionDocument],
    seed: int = 0,
) -> pd.DataFrame:
    """Score each system's links against `gold`; mentions without it are left out.

    `micro`, `macro` and their `short_` forms take the best candidate of in-KB mentions, and
    `calibration_in_kb` its probability. `precision` is over the `assigned` mentions, NIL ones
    included. `with_nil` and `calibration_error` count "none of these" as an answer.
    """
    import pandas as pd

    require_gold(documents, "score")
    golds = [mention for each in documents for mention in each.mentions or ()]
    in_kb = np.array([isinstance(each.gold, str) for each in golds], bool)
    document = np.repeat(np.arange(len(documents)), [len(d.mentions or ()) for d in documents])
    labelled = np.array([each.gold is not UNSET for each in golds])
    listed = np.array([each.lists_gold for each in golds])
    if not listed.any():
        warn(NEVER_LISTED)  # no error, since a linker may propose its own
    sizes = np.bincount(document[in_kb], minlength=len(documents))
    scored, short = sizes > 0, (sizes > 0) & (sizes <= SHORT)
    weights = resample_documents(int(scored.sum()), seed)

    rows: list[dict[str, Any]] = []
    baseline = None
    for name, result in results.items():
        links = [link for each in result for link in each.mentions]
        require(len(links) == len(golds), f"{name}: has {len(links)} links, not {len(golds)}")
        pairs = list(zip(links, golds, strict=True))
        best = np.array([link.candidates[0].p if link.candidates else 0 for link in links], float)
        right = np.array([any(c.id == m.gold for c in link.candidates[:1]) for link, m in pairs])
        gold_p = np.array(
            [sum(c.p for c in link.candidates if c.id == m.gold) for link, m in pairs]
        )
        none = 1 - np.array([sum(each.p for each in link.candidates) for link in links], float)
        assigned = labelled & np.array([link.entity is not None for link in links])
        exact = np.array([link.entity == mention.gold for link, mention in pairs])

        predictions = Predictions(document, right, best, gold_p)
        of_in_kb = scores(Predictions(*(each[in_kb] for each in predictions)), weights)
        baseline = of_in_kb["accuracy"] if baseline is None else baseline
        # A mention without candidates leaves nothing to be unsure of.
        has_choice = labelled & np.array([bool(k.candidates) for k in links])
        answers = predictions._replace(
            correct=np.where(best >= none, right, ~listed), confidence=np.maximum(best, none)
        )
        hits = np.bincount(document[in_kb], right[in_kb], len(documents))
        rows.append(
            {
                "linker": name,
                **with_interval("micro", of_in_kb["accuracy"]),
                **with_interval("gain", of_in_kb["accuracy"] - baseline),
                "mentions": int(in_kb.sum()),
                "macro": _mean(hits[scored] / sizes[scored]),
                "documents": int(scored.sum()),
                "precision": _mean(exact[assigned]),
                "assigned": int(assigned.sum()),
                "with_nil": _mean(exact[labelled]),
                "labelled": int(labelled.sum()),
                "candidate_recall": _mean(listed[in_kb]),
                "short_micro": _mean(right[in_kb & short[document]]),
                "short_macro": _mean(hits[short] / sizes[short]),
                "short_mentions": int(sizes[short].sum()),
                "short_documents": int(short.sum()),
                "calibration_error": _calibration_error(answers, has_choice),
                "calibration_in_kb": _calibration_error(predictions, in_kb & has_choice),
            }
        )
    return pd.DataFrame(rows)


def _mean(values: np.ndarray) -> float:
    return float(values.mean()) if len(values) else np.nan


def _calibration_error(predictions: Predictions, kept: np.ndarray) -> float:
    if not kept.any():
        return np.nan
    chosen = Predictions(*(each[kept] for each in predictions))
    once = np.ones((1, len(np.unique(chosen.document))))
    return float(scores(chosen, once)["calibration_error"][0])
