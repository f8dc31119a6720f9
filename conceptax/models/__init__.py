"""The mathematics, as NumPyro programs and distributions. No files, no fitting."""

from conceptax.models import relatedness
from conceptax.models.concept_prior import concept_prior
from conceptax.models.distributions import ConceptPosterior, NeighbourLikelihood
from conceptax.models.latent_subset import latent_subset, latent_subset_marginal
from conceptax.models.linker import Choices, linker
from conceptax.models.pairs import Pairs
from conceptax.models.sentence_lda import SentenceMixture, sentence_lda

__all__ = [
    "Choices",
    "ConceptPosterior",
    "NeighbourLikelihood",
    "Pairs",
    "SentenceMixture",
    "concept_prior",
    "latent_subset",
    "latent_subset_marginal",
    "linker",
    "relatedness",
    "sentence_lda",
]
