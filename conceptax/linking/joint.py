"""The joint linker: one conditional logit over all the evidence, run in passes.

The first pass reads each mention alone. Each later one also has the coherence of every candidate
with what the pass before believed of the other mentions.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from conceptax.datasets.kb import KnowledgeBase
from conceptax.datasets.mentions import MentionDocumentLike
from conceptax.errors import require, warn
from conceptax.inference.predictor import PREDICTION_DRAWS
from conceptax.inference.traces import parameter_table, tree_from_arrays
from conceptax.linking.evidence import Evidence, design, group_of
from conceptax.linking.linker import Arrays, Linker, part, with_mentions
from conceptax.linking.memory import recall
from conceptax.linking.table import CandidateTable
from conceptax.linking.topics import Topics
from conceptax.models.linker import Choices

if TYPE_CHECKING:
    import pandas as pd
    from xarray import DataTree


def choice_probabilities(table: CandidateTable, rows: np.ndarray, draws: np.ndarray) -> np.ndarray:
    """The model's probabilities, averaged over draws of the weights. Nothing here compiles."""
    total = np.zeros(len(table))
    for weights in draws:
        utility = (rows @ weights).astype(np.float64)
        peak = np.maximum(table.peak(utility), 0)
        odds = np.exp(utility - peak)
        total += odds / (table.total(odds)[table.mention] + np.exp(-peak))
    return total / len(draws)


@dataclass(frozen=True, eq=False, repr=False)
class JointLinker(Linker):
    """Made by `fit_linker` or `load_linker`."""

    name = "joint"

    kb: KnowledgeBase
    topics: Topics | None
    settings: dict[str, Any]
    """`passes` lists each pass's features, and `layout` describes the last pass's trace."""
    arrays: Arrays

    @property
    def features(self) -> list[str]:
        return self.settings["passes"][-1]

    @cached_property
    def trace(self) -> DataTree:
        """The last pass's posterior, for ArviZ."""
        return tree_from_arrays(self.settings["layout"], part("trace", self.arrays))

    def summary(self) -> pd.DataFrame:
        return parameter_table(self.trace)

    @property
    def _draws(self) -> np.ndarray:
        return self.arrays["trace/posterior/weights"].reshape(-1, len(self.features))

    def _last_design(self, table: CandidateTable) -> np.ndarray:
        evidence = Evidence(table, self.settings["groups"], self.kb, self.topics)
        features = evidence.features
        if counts := part("counts", self.arrays):
            cues = {name: cue for name, cue in evidence.cues().items() if name in self.features}
            features |= recall(table, cues, counts)
        for number, names in enumerate(self.settings["passes"][:-1]):
            rows, weights = design(features, names, len(table)), self.arrays[f"pass/{number}"]
            features |= evidence.coherence.features(choice_probabilities(table, rows, weights))
        return design(features, self.features, len(table))

    def probabilities(self, table: CandidateTable) -> np.ndarray:
        draws = self._draws[:: -(-len(self._draws) // PREDICTION_DRAWS)]
        return choice_probabilities(table, self._last_design(table), draws)

    def explain(self, document: MentionDocumentLike, mention: int) -> pd.DataFrame:
        """What each feature adds to each candidate's log odds against "none of these".

        The likeliest candidate comes first, and within it the feature that weighs most.
        """
        import pandas as pd

        table = CandidateTable(list(with_mentions([document])))
        count = len(table.mentions)
        require(0 <= mention < count, f"the document has {count} mentions, so none is {mention}")
        own = np.flatnonzero(table.mention == mention)
        values = self._last_design(table)[own] if len(own) else np.zeros((0, len(self.features)))
        effects = values * self._draws.mean(0)
        row, column = np.nonzero(effects)
        order = np.lexsort((-np.abs(effects[row, column]), row, -effects.sum(1)[row]))
        row, column = row[order], column[order]
        return pd.DataFrame(
            {
                "candidate": [table.candidates[each].id for each in own[row]],
                "group": [group_of(self.features[each]) for each in column],
                "feature": [self.features[each] for each in column],
                "value": values[row, column],
                "log_odds": effects[row, column],
            }
        )

    def choices(self, documents: Iterable[MentionDocumentLike]) -> Choices:
        """The argument of `models.linker`, from labelled documents that this was not fitted on."""
        table = CandidateTable(list(with_mentions(documents)))
        require(len(table) and table.is_labelled.all(), "give candidates, and every mention's gold")
        return Choices(self._last_design(table), table.mention, table.is_gold, table.document)

    def state(self) -> tuple[dict[str, Any], Arrays]:
        topics, arrays = self.topics.state() if self.topics else (None, {})
        return self.settings | {"topics": topics}, {**self.arrays, **arrays}

    @classmethod
    def restore(cls, settings: dict[str, Any], arrays: Arrays, kb: KnowledgeBase) -> Self:
        if "concepts" in settings["groups"] and settings["kb_fingerprint"] != kb.info.fingerprint:
            warn(
                f"the linker was fitted with the knowledge base {settings['kb']!r}, not "
                f"{kb.info.name!r}, so its concept features may mislead; give that one as kb"
            )
        topics = Topics.restore(settings["topics"], arrays) if settings["topics"] else None
        return cls(kb, topics, settings, arrays)

    def __repr__(self) -> str:
        method = self.settings["method"]
        return f"JointLinker({len(self.features)} features, fitted by {method})"
