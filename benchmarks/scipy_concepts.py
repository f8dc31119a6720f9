"""Eq. (6) with cosine, one document at a time, in float64 NumPy and SciPy.

This is the peer for speed. It touches only the concepts that a document's terms have, skips
repeated terms, and has no Python loop over pairs or concepts.
"""

import numpy as np
from scipy import sparse

import conceptax as cx


class ScipyConceptualizer:
    def __init__(self, kb: cx.KnowledgeBase) -> None:
        self.names = kb.names(np.arange(len(kb)))
        self.ids = {name.lower(): number for number, name in enumerate(self.names)}
        weights = sparse.csr_array(
            (kb.row_weights.astype(float), kb.row_concepts, kb.row_offsets), (len(kb), len(kb))
        )
        self.rows = (sparse.diags_array(1 / weights.sum(axis=1)) @ weights).tocsr()
        self.prior = kb.concept_counts / np.float64(kb.info.total_count)

    def __call__(self, terms: list[str], top: int = 5) -> list[list[tuple[str, float]]]:
        ids = [self.ids.get(" ".join(term.lower().replace("_", " ").split())) for term in terms]
        known = sorted({each for each in ids if each is not None})
        if not known:
            return [[] for _ in terms]
        rows = self.rows[known]
        concepts, columns = np.unique(rows.indices, return_inverse=True)
        dense = sparse.csr_array((rows.data, columns, rows.indptr)).toarray()
        unit = dense / np.linalg.norm(dense, axis=1, keepdims=True)
        relatedness = unit @ unit.T
        np.fill_diagonal(relatedness, 0)
        odds = relatedness / np.maximum(1 - relatedness, 1e-12)
        lift = dense / self.prior[concepts]

        best = {}
        for row, term in enumerate(known):
            own = columns[rows.indptr[row] : rows.indptr[row + 1]]
            score = np.log(dense[row, own]) + np.log1p(odds[row, :, None] * lift[:, own]).sum(0)
            posterior = np.exp(score - score.max())
            posterior /= posterior.sum()
            order = np.argsort(-posterior)[:top]
            names = [self.names[concept] for concept in concepts[own[order]].tolist()]
            best[term] = list(zip(names, posterior[order].tolist(), strict=True))
        return [best.get(each, []) for each in ids]
