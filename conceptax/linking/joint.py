"""The joint linker: one conditional logit over all the evidence, run in two passes.

The first pass reads each mention alone. The second also has the coherence of every candidate with
what the first believed of the other mentions, and a network for how the features interact.
"""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from conceptax.datasets.kb import KnowledgeBase
from conceptax.datasets.mentions import MentionDocumentLike, require_listed_gold
from conceptax.errors import require, warn
from conceptax.inference.choices import choice_probabilities, interaction_offsets
from conceptax.inference.predictor import PREDICTION_DRAWS
from conceptax.inference.traces import parameter_table, tree_from_arrays
from conceptax.linking.evidence import Evidence, choices_of, design, group_of
from conceptax.linking.linker import Arrays, Linker, part, with_mentions
from conceptax.linking.memory import recall
from conceptax.linking.table import CandidateTable
from conceptax.linking.topics import Topics
from conceptax.models.linker import Choices, Interactions

if TYPE_CHECKING:
    import pandas as pd
    from xarray import DataTree

_SHARPNESSES = np.linspace(0.3, 1.3, 21)


@dataclass(frozen=True, eq=False, repr=False)
class JointLinker(Linker):
    """Made by `fit_linker` or `load_linker`."""

    name = "joint"

    kb: KnowledgeBase
    topics: Topics | None
    settings: dict[str, Any]
    """`passes` lists each pass's features, and `layout` describes the trace."""
    arrays: Arrays

    @property
    def features(self) -> list[str]:
        return self.settings["passes"][-1]

    @property
    def sharpness(self) -> float:
        """What every log odds is multiplied by, since new text is less like the training data."""
        return self.settings["sharpness"]

    @cached_property
    def trace(self) -> DataTree:
        """The posterior of the second pass's weights, for ArviZ."""
        return tree_from_arrays(self.settings["layout"], part("trace", self.arrays))

    def summary(self) -> pd.DataFrame:
        return parameter_table(self.trace)

    @property
    def _draws(self) -> np.ndarray:
        draws = self.arrays["trace/posterior/weights"].reshape(-1, len(self.features))
        return draws[:: -(-len(draws) // PREDICTION_DRAWS)]

    @property
    def _network(self) -> Interactions:
        return Interactions(**part("interactions", self.arrays))

    def _rows(self, table: CandidateTable) -> tuple[np.ndarray, np.ndarray]:
        """The second pass's features, and what their interactions add."""
        evidence = Evidence(table, self.settings["groups"], self.kb, self.topics)
        if counts := part("counts", self.arrays):
            evidence.remember(recall(table, evidence.cues(), counts))
        evidence.believe(self.settings["passes"][0], self.arrays["first_weights"])
        rows = design(evidence.features, self.features, len(table))
        return rows, interaction_offsets(self._network, rows)

    def _predict(
        self, table: CandidateTable, rows: np.ndarray, offset: np.ndarray, sharpness: float
    ) -> np.ndarray:
        return choice_probabilities(
            self._draws * sharpness, rows, offset * sharpness, table.mention
        )

    def probabilities(self, table: CandidateTable) -> np.ndarray:
        return self._predict(table, *self._rows(table), self.sharpness)

    def calibrated(self, documents: Iterable[MentionDocumentLike]) -> Self:
        """The same linker, with the `sharpness` that suits labelled documents it has not seen."""
        table = _labelled_table(documents)
        rows = self._rows(table)

        def log_likelihood(sharpness: float) -> float:
            p = self._predict(table, *rows, sharpness)
            is_listed = table.total(table.is_gold) > 0
            of_gold = np.where(is_listed, table.total(p * table.is_gold), 1 - table.total(p))
            return np.log(of_gold[table.is_labelled] + 1e-6).sum()

        best = round(float(max(_SHARPNESSES, key=log_likelihood)), 2)
        return replace(self, settings=self.settings | {"sharpness": best})

    def _effects(self, rows: np.ndarray) -> np.ndarray:
        """Each unit's change from all-zero features is shared out as its inputs were."""
        hidden, bias, output = (np.asarray(each, float) for each in self._network)
        inputs = rows @ hidden
        slopes = (np.tanh(inputs + bias) - np.tanh(bias)) / np.where(inputs == 0, 1, inputs)
        effects = rows * (self._draws.mean(0) + (slopes * output) @ hidden.T)
        effects[:, self.features.index("list.listed")] += np.tanh(bias) @ output
        return effects * self.sharpness

    def explain(self, document: MentionDocumentLike, mention: int | str) -> pd.DataFrame:
        """What each feature adds to each candidate's log odds against "none of these".

        `mention` is its number or its text. The likeliest candidate comes first, and within it the
        feature that weighs most. A posterior is explained at its mean, whereas `link` averages
        probabilities over its draws.
        """
        import pandas as pd

        table = CandidateTable(list(with_mentions([document])))
        if isinstance(mention, str):
            require(mention in table.surfaces, f"{mention!r} is not among the mentions")
            mention = table.surfaces.index(mention)
        count = len(table.mentions)
        require(0 <= mention < count, f"the document has {count} mentions, so none is {mention}")
        own = np.flatnonzero(table.mention == mention)
        values = self._rows(table)[0][own] if len(own) else np.zeros((0, len(self.features)))
        effects = self._effects(values)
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
        table = _labelled_table(documents)
        return choices_of(table, *self._rows(table))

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


def _labelled_table(documents: Iterable[MentionDocumentLike]) -> CandidateTable:
    listed = list(with_mentions(documents))
    require_listed_gold(listed, "the documents")
    return CandidateTable(listed)
