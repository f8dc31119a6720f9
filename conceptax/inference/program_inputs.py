"""The dense arrays that the NumPyro programs take."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from conceptax.datasets.documents import DocumentLike
from conceptax.datasets.kb_sources import KnowledgeBaseLike
from conceptax.errors import require
from conceptax.inference.conceptualize import conceptualize
from conceptax.inference.presets import RelatednessLike


@dataclass(frozen=True, eq=False)
class ProgramInputs:
    """One target among its L neighbours, over the target's C concepts."""

    concepts: list[str]
    neighbours: list[str]
    counts: np.ndarray
    """The numerators of Eq. (1), for `concept_prior`."""
    lift: np.ndarray
    """P(c|t_l)/P(c), of shape (L, C), for `ConceptPosterior`."""
    arguments: dict[str, np.ndarray]
    """Keyword arguments of `latent_subset` and `latent_subset_marginal`.

    Their vocabulary is the L neighbours, and one last entry for all other terms together.
    """


def program_inputs(
    terms: DocumentLike,
    kb: KnowledgeBaseLike = None,
    target: int | str = 0,
    relatedness: RelatednessLike = "cosine",
) -> ProgramInputs:
    """Prepare the arrays for one of the terms, to use the programs with NumPyro's own tools."""
    result = conceptualize(terms, kb, relatedness, top=1)
    require(result[target].known, f"the knowledge base lacks {result[target].term!r}")
    predictor, slot = result.batch.predictor, result.slot(target)
    kb, ids = predictor.kb, predictor.slots.term
    neighbours, columns = predictor.explain(slot)
    _, concepts, counts = kb.rows(ids[[slot]])
    owner, theirs, weights = kb.rows(ids[neighbours])
    totals = np.bincount(owner, weights, len(neighbours))
    shares = sparse.csr_array(
        (weights / totals[owner], (owner, theirs)), (len(neighbours), len(kb))
    )
    lift = shares[:, concepts].toarray() / kb.concept_probabilities(concepts)
    term_prior = totals / (2 * kb.info.total_count)

    def with_the_rest(shares: np.ndarray) -> np.ndarray:
        return np.append(shares, (1 - shares.sum(-1, keepdims=True)).clip(0), axis=-1)

    return ProgramInputs(
        concepts=kb.names(concepts),
        neighbours=result.terms_of(neighbours),
        counts=counts.astype(float),
        lift=lift,
        arguments={
            "prior": counts / counts.sum(dtype=float),
            "term_given_concept": with_the_rest(lift.T * term_prior),
            "term_prior": with_the_rest(term_prior),
            "relatedness": columns["relatedness"],
            "neighbours": np.arange(len(neighbours)),
        },
    )
