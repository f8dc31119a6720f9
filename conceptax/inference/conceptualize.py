"""Each term's concepts in context."""

from collections.abc import Iterable
from typing import get_args

import numpy as np

from conceptax.datasets.documents import DocumentLike
from conceptax.datasets.join import Block
from conceptax.datasets.kb_sources import KnowledgeBaseLike, load_kb
from conceptax.datasets.raw_text import documents_with_terms
from conceptax.errors import check_top, require
from conceptax.inference.predictor import Predictor, Uncertainty
from conceptax.inference.presets import DEFAULT, RelatednessLike, as_relatedness
from conceptax.inference.ranking import Ranking
from conceptax.inference.results import DocumentConcepts, ManyConcepts


def conceptualize(
    terms: DocumentLike,
    kb: KnowledgeBaseLike = None,
    relatedness: RelatednessLike = DEFAULT,
    top: int | None = None,
    *,
    interval: float | None = None,
    uncertainty: Uncertainty = "both",
    seed: int = 0,
) -> DocumentConcepts:
    """Infer each term's concepts, with the other terms as its context.

    Args:
        terms: a list of terms, or a document such as `{"text": "Raw text."}`.
        kb: anything that `load_kb` takes; the bundled knowledge base by default.
        relatedness: a name such as "cosine", a function of `Pairs`, a fit, or a saved fit's path.
        top: how many concepts to keep for each term; None or 0 keeps all.
        interval: the mass of a central credible interval for each probability, such as 0.9.
        uncertainty: whether the interval covers the counts, the relatedness model, or both.
        seed: for the interval's draws of the counts.
    """
    return conceptualize_many(
        [terms], kb, relatedness, top, interval=interval, uncertainty=uncertainty, seed=seed
    )[0]


def conceptualize_many(
    documents: Iterable[DocumentLike],
    kb: KnowledgeBaseLike = None,
    relatedness: RelatednessLike = DEFAULT,
    top: int | None = None,
    *,
    interval: float | None = None,
    uncertainty: Uncertainty = "both",
    seed: int = 0,
) -> ManyConcepts:
    """`conceptualize` for many documents at once, which is much faster than a loop."""
    check_top(top)
    require(interval is None or 0 < interval < 1, f"interval must be in (0, 1), not {interval}")
    choices = get_args(Uncertainty.__value__)
    require(uncertainty in choices, f"uncertainty must be one of {choices}, not {uncertainty!r}")
    kb, model = load_kb(kb), as_relatedness(relatedness)
    listed = documents_with_terms(documents, kb)
    predictor = Predictor(kb, model, model.arrange(listed, kb))

    def rank(block: Block, posterior: np.ndarray) -> Ranking:
        columns = {"p": posterior}
        if interval is not None:
            draws = predictor.posterior_draws(block, uncertainty, seed)
            bounds = np.quantile(draws, [0.5 - interval / 2, 0.5 + interval / 2], axis=0)
            columns["lower"], columns["upper"] = bounds
        return Ranking.of(block.lengths, block.concept, columns, top)

    parts = predictor.map_posteriors(rank)
    names = ["p"] if interval is None else ["p", "lower", "upper"]
    return ManyConcepts(listed, predictor, Ranking.concatenate(parts, names))
