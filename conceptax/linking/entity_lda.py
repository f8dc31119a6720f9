"""Linking by LDA with a topic for each candidate entity, after Houlsby and Ciaramita.

A topic's words are fixed: those of the entity's title and description, and the mentions that list
it. Each mention and word of a document is assigned by collapsed Gibbs sampling to an entity that
can emit it, or a word to the background. A mention's probabilities are its share of the sweeps.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_64_intdigest

from conceptax.datasets.ragged import expand, offsets_of, owners, run_starts
from conceptax.errors import require
from conceptax.linking.bags import COLUMNS, cells, entry_rows, summed, unit_rows
from conceptax.linking.linker import Linker
from conceptax.linking.table import CandidateTable


class Options(NamedTuple):
    """The topics that can emit each token, in order of token. Documents share no topic."""

    token: np.ndarray
    topic: np.ndarray
    emission: np.ndarray


def sample_assignments(
    options: Options, document: np.ndarray, alpha: np.ndarray, uniforms: np.ndarray
) -> np.ndarray:
    """Each option's probability, averaged over all but the first quarter of the sweeps.

    `uniforms` is (sweep, token). The n-th tokens of all documents move together, which is exact.
    """
    lengths = np.bincount(document)
    position = np.empty(len(document), np.int64)
    position[np.argsort(document, kind="stable")] = expand(np.zeros_like(lengths), lengths)[1]
    order = np.argsort(position[options.token], kind="stable")
    token, topic, emission = (each[order] for each in options)
    steps = []
    for start, stop in pairwise(offsets_of(np.bincount(position[token])).tolist()):
        is_first = run_starts(token[start:stop])
        firsts = np.flatnonzero(is_first)
        steps.append((slice(start, stop), firsts, np.cumsum(is_first) - 1, token[start + firsts]))

    counts, assigned = alpha.astype(float), np.zeros(len(document), np.int64)
    total, burn_in = np.zeros(len(order)), len(uniforms) // 4
    for sweep, uniform in enumerate(uniforms):
        for own, firsts, owner, tokens in steps:
            counts[assigned[tokens]] -= sweep > 0
            weights = counts[topic[own]] * emission[own]
            weights /= np.add.reduceat(weights, firsts)[owner]
            # Each token's options add up to 1, so the k-th token's lie between k and k + 1.
            drawn = np.cumsum(weights).searchsorted(np.arange(len(tokens)) + uniform[tokens])
            drawn = np.clip(drawn, firsts, np.append(firsts[1:], len(weights)) - 1)
            assigned[tokens] = topic[own][drawn]
            counts[assigned[tokens]] += 1
            total[own] += weights * (sweep >= burn_in)
    return total[np.argsort(order)] / (len(uniforms) - burn_in)


@dataclass(frozen=True)
class EntityLdaLinker(Linker):
    """`background` is a word's emission by the topic that stands for no entity."""

    name = "entity-lda"

    sweeps: int = 40
    alpha: float = 1.0
    background: float = 0.002
    seed: int = 0

    def __post_init__(self) -> None:
        require(
            min(self.sweeps, self.alpha, self.background) > 0,
            "sweeps, alpha and background must be above 0",
        )

    def probabilities(self, table: CandidateTable) -> np.ndarray:
        nodes = table.row_nodes.shape[1]
        node_document = np.zeros(nodes, np.int64)
        node_document[table.node] = table.row_document
        words = summed(table.node, nodes, table.title_extras + table.description_extras).sign()
        words = unit_rows(words, 1)
        node = entry_rows(words)
        seen = cells(table.text_bags, node_document[node], words.indices) > 0
        node, emission = node[seen], words.data[seen]
        keys, word = np.unique(
            node_document[node] * COLUMNS + words.indices[seen], return_inverse=True
        )
        listed = np.flatnonzero(table.sizes)
        parts = (
            (owners(table.sizes[listed]), table.node, table.prior),
            (len(listed) + word, node, emission),
            (
                len(listed) + np.arange(len(keys)),
                nodes + keys // COLUMNS,
                np.full(len(keys), self.background),
            ),
        )
        token, topic, emission = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(token, kind="stable")
        document = np.concatenate([table.document[listed], keys // COLUMNS])
        shares = sample_assignments(
            Options(token[order], topic[order], emission[order]),
            document,
            np.full(nodes + len(table.documents), self.alpha),
            self._uniforms(table, document),
        )
        return shares[: len(table)]

    def _uniforms(self, table: CandidateTable, document: np.ndarray) -> np.ndarray:
        """Seeded by each text, so that its result does not depend on the others."""
        sizes = np.bincount(document, minlength=len(table.documents))
        uniforms = np.empty((self.sweeps, len(document)))
        uniforms[:, np.argsort(document, kind="stable")] = np.hstack(
            [
                np.random.default_rng(
                    xxh3_64_intdigest(each.text.encode(errors="replace"), self.seed)
                ).random((self.sweeps, size))
                for each, size in zip(table.documents, sizes, strict=True)
            ]
        )
        return uniforms
