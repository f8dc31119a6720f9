"""How well a candidate goes with what the document's other mentions are believed to mean.

A candidate is never likened to itself or a rival under another name, or two doubtful guesses would
make each other certain. The coreference features alone count that agreement.
"""

from collections.abc import Mapping

import numpy as np
from scipy import sparse

from conceptax.linking.bags import (
    Bags,
    cells,
    entry_rows,
    matrix,
    narrowed,
    row_dots,
    summed,
    unit_rows,
    with_values,
)
from conceptax.linking.features import Features
from conceptax.linking.table import CandidateTable

_NEIGHBOURS = 3
_LEAST_BELIEF = 0.02


class Coherence:
    """`likenesses` name vectors of rows, by which a candidate can resemble the others."""

    def __init__(self, table: CandidateTable, likenesses: Mapping[str, Bags]) -> None:
        self.table = table
        self.likenesses = {name: narrowed(bags)[0] for name, bags in likenesses.items() if bags.nnz}
        self.name, self.names = table.name[table.mention], table.longer_names.shape[0]
        self.linked = (table.links + table.links.T).sign().tocsr()
        self.mutual = table.links.multiply(table.links.T).tocsr()
        self.near = _nearby_mentions(table)
        self.listed = summed(table.mention, len(table.mentions), table.row_nodes)
        # A reading is a name with one of its entities.
        _, first, self.reading = np.unique(
            self.name * len(table) + table.node, return_index=True, return_inverse=True
        )
        of_name = matrix(self.name[first], np.arange(len(first)), (self.names, len(first)))
        self.own_readings = (of_name[table.name] + self.listed @ table.row_nodes[first].T).sign()

    def features(self, beliefs: np.ndarray) -> Features:
        table, name = self.table, self.name
        beliefs = beliefs * (beliefs > _LEAST_BELIEF)
        # A name that is repeated has one vote.
        votes = beliefs / table.repeats
        by_name = summed(name, self.names, table.row_nodes, votes)
        by_node, own = by_name.sum(0), cells(by_name, name, table.node)
        longer = cells(table.longer_names @ by_name, name, table.node)
        features = {
            "coreference.longer_name": np.minimum(longer, 1),
            "coreference.other_names": np.minimum(by_node[table.node] - own, 1),
            "coreference.same_name": (own - votes)
            * table.repeats
            / np.maximum(table.repeats - 1, 1),
        }
        features |= self._by_kinds()
        if table.links.nnz:
            features |= self._by_links(beliefs, np.minimum(by_node, 1))
        return features | self._by_likeness(beliefs)

    def _by_likeness(self, beliefs: np.ndarray) -> Features:
        table, mentions = self.table, len(self.table.mentions)
        rows = np.flatnonzero(beliefs)
        near = self.near @ matrix(table.mention[rows], rows, (mentions, len(table)), beliefs[rows])
        is_listed = cells(self.listed, entry_rows(near), table.node[near.indices]) > 0
        near = with_values(near, near.data * ~is_listed)
        others = self._alike(sparse.csr_array(np.ones((len(table), 1))), beliefs)
        features = {}
        for label, bags in self.likenesses.items():
            # The offset keeps the root from magnifying the rounding of a difference.
            features[label] = 2 * np.sqrt(self._alike(bags, beliefs) / (others + 1) + 0.01) - 0.2
            features[f"{label}_nearby"] = 2 * row_dots(bags, near @ bags, table.mention)
        return features

    def _alike(self, bags: Bags, beliefs: np.ndarray) -> np.ndarray:
        """Each row times the sum of those believed of other names, and not in its own list."""
        table, votes = self.table, beliefs / self.table.repeats
        whole = summed(table.row_document, len(table.documents), bags, votes)
        own = self.own_readings @ summed(self.reading, self.own_readings.shape[1], bags, votes)
        alike = row_dots(bags, whole, table.row_document) - row_dots(bags, own, table.mention)
        return np.maximum(alike, 0)

    def _by_kinds(self) -> Features:
        """How many of the names could be of one kind, as the rows of a league table are."""
        table, extras = self.table, self.table.title_extras
        words = np.bincount(entry_rows(extras), extras.indices, len(table)).astype(np.int64)
        kind = np.unique(table.row_document << 32 | words, return_inverse=True)[1]
        by_name, by_entity = (
            np.diff(matrix(kind, each, (len(table), each.max() + 1)).indptr)[kind]
            for each in (self.name, table.node)
        )
        alike = np.minimum(by_name, by_entity)
        first_of_name = np.unique(table.name, return_index=True)[1]
        names = np.bincount(table.document[first_of_name])[table.row_document]
        return {
            "coherence.kind_count": np.log(alike) * (words > 0),
            "coherence.kind_share": 2 * (alike - 1) / names * (words > 0),
        }

    def _by_links(self, beliefs: np.ndarray, by_node: np.ndarray) -> Features:
        table, node = self.table, self.table.node
        support = (self.linked @ by_node)[node]
        nearby = self.near @ summed(table.mention, len(table.mentions), table.row_nodes, beliefs)
        # A link says more when it comes from an entity that has few.
        rarity = 1 / np.sqrt(np.maximum(self.linked.sum(1), 1))
        popularity = np.zeros(len(by_node))
        popularity[node] = np.nan_to_num(table.popularity, nan=np.inf)
        obscure = 10 * by_node / np.sqrt(popularity + 10)
        circles = unit_rows(with_values(self.linked, rarity[self.linked.indices]))
        return {
            "coherence.shared_links": np.log1p(self._alike(circles[node], beliefs)),
            "coherence.obscure_links": np.log1p(self.linked @ obscure)[node],
            "coherence.obscure_links_in": np.log1p(table.links.T @ obscure)[node],
            "coherence.links": np.log1p(support),
            "coherence.best_linked": (support + 0.5) / (table.peak(support) + 0.5) - 1,
            "coherence.links_in": np.log1p(table.links.T @ by_node)[node],
            "coherence.mutual_links": np.log1p(self.mutual @ by_node)[node],
            "coherence.rare_links": np.log1p(3 * (self.linked @ (by_node * rarity)))[node],
            "coherence.links_nearby": 2 * cells(nearby @ self.linked, table.mention, node),
            "coherence.mutual_nearby": 2 * cells(nearby @ self.mutual, table.mention, node),
        }


def _nearby_mentions(table: CandidateTable) -> Bags:
    """(mention, mention): weights on the few before and after it that have another name."""
    starts, ends = np.array([(each.start, each.end) for each in table.mentions]).T
    order, size = np.lexsort((ends, starts, table.document)), len(table.mentions)
    steps = range(1, _NEIGHBOURS + 1)
    first = np.concatenate([order[:-step] for step in steps])
    second = np.concatenate([order[step:] for step in steps])
    weight = np.concatenate([np.full(len(order[step:]), 1 / step) for step in steps])
    kept = table.document[first] == table.document[second]
    kept &= table.name[first] != table.name[second]
    forward = matrix(first[kept], second[kept], (size, size), weight[kept])
    return unit_rows((forward + forward.T).tocsr(), 1)
