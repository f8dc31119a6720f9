"""Weasel (Tristram et al.): a linear SVM on four features, each as near as the fields allow.

Wikipedia's articles, anchors and link graph are not at hand. The description stands for the
article, counts of gold links for the anchors, one hop of `links` for the neighbourhood, and
popularity or rank for PageRank.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from conceptax.datasets.mentions import MentionDocument
from conceptax.errors import require
from conceptax.linking.bags import COLUMNS, Bags, bags_of, row_dots, unit_rows, with_values
from conceptax.linking.cues import alias_cue
from conceptax.linking.linker import Arrays, Linker
from conceptax.linking.memory import memorise, recall
from conceptax.linking.table import CandidateTable


def _articles(table: CandidateTable) -> Bags:
    pairs = zip(table.title_words, table.description_words, strict=True)
    return bags_of([title + description for title, description in pairs], content=True)


def _features(table: CandidateTable, arrays: Arrays, anchors: np.ndarray) -> np.ndarray:
    idf = np.full(COLUMNS, arrays["unseen_idf"][0], np.float32)
    idf[arrays["words"]] = arrays["idf"]
    articles, texts = (
        unit_rows(with_values(bags, idf[bags.indices]))
        for bags in (_articles(table), table.text_bags)
    )
    similarity = row_dots(articles[table.profile], texts, table.row_document)
    neighbourhood = np.log1p(table.links.sum(1))[table.node]
    return np.column_stack([10 * similarity, neighbourhood, anchors, np.log(table.prior)])


@dataclass(frozen=True, eq=False, repr=False)
class WeaselLinker(Linker):
    name = "weasel"

    arrays: Arrays

    @classmethod
    def fit(cls, documents: Sequence[MentionDocument], seed: int) -> Self:
        from sklearn.svm import LinearSVC

        table = CandidateTable(documents)
        counts, anchors = memorise(table, {"anchors": alias_cue(table)}, table.prior)
        held = np.concatenate([_articles(table).indices, table.text_bags.indices])
        words, frequency = np.unique(held, return_counts=True)
        most = np.log(len(table.profiles) + len(documents) + 1)
        arrays = {
            **counts,
            "words": words,
            "idf": most - np.log(frequency),
            "unseen_idf": np.array([most]),
        }
        features = _features(table, arrays, anchors["anchors"])
        # Each example is the gold candidate less a rival, so that the SVM learns to rank.
        gold = np.full(len(table.mentions), -1)
        gold[table.mention[table.is_gold]] = np.flatnonzero(table.is_gold)
        rivals = np.flatnonzero((gold[table.mention] >= 0) & ~table.is_gold)
        require(len(rivals) > 1, "weasel needs mentions that list the gold entity and others")
        sign = np.resize([1, -1], len(rivals))
        gaps = (features[gold[table.mention[rivals]]] - features[rivals]) * sign[:, None]
        svm = LinearSVC(fit_intercept=False, random_state=seed).fit(gaps, sign)
        return cls(arrays | {"weights": svm.coef_[0]})

    def probabilities(self, table: CandidateTable) -> np.ndarray:
        anchors = recall(table, {"anchors": alias_cue(table)}, self.arrays)["anchors"]
        return table.winners(_features(table, self.arrays, anchors) @ self.arrays["weights"])

    def state(self) -> tuple[dict[str, Any], Arrays]:
        return {}, self.arrays
