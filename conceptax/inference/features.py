"""Concepts as features: a sparse document-by-concept matrix."""

from collections.abc import Iterable, Sequence
from itertools import batched
from typing import Self

import numpy as np
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from conceptax.datasets.documents import Document, DocumentLike
from conceptax.datasets.kb_sources import KnowledgeBaseLike, load_kb
from conceptax.errors import require, require_list
from conceptax.inference.conceptualize import conceptualize_many
from conceptax.inference.presets import DEFAULT, RelatednessLike, as_relatedness

_DOCUMENTS_AT_ONCE = 1024


class ConceptVectorizer(TransformerMixin, BaseEstimator):
    """A scikit-learn transformer from texts, or lists of terms, to expected concept counts.

    Args:
        kb, relatedness: as in `conceptualize`.
        top: how many of each term's concepts count; None or 0 counts all.
        min_documents: a concept gets a column if this many fitted documents have it.
        language: of the texts.
    """

    def __init__(
        self,
        kb: KnowledgeBaseLike = None,
        relatedness: RelatednessLike = DEFAULT,
        top: int | None = 5,
        min_documents: int = 1,
        language: str = "en",
    ) -> None:
        self.kb = kb
        self.relatedness = relatedness
        self.top = top
        self.min_documents = min_documents
        self.language = language

    def fit(self, documents: Iterable[str | DocumentLike], y: object = None) -> Self:
        self.fit_transform(documents)
        return self

    def fit_transform(
        self, documents: Iterable[str | DocumentLike], y: object = None
    ) -> sparse.csr_array:
        self.kb_, self.relatedness_ = load_kb(self.kb), as_relatedness(self.relatedness)
        matrix = self._by_id(documents)
        ids, counts = np.unique(matrix.indices, return_counts=True)
        self.concept_ids_ = ids[counts >= self.min_documents]
        require(
            len(self.concept_ids_),
            f"no concept occurs in {self.min_documents} or more of the documents",
        )
        return matrix[:, self.concept_ids_]

    def transform(self, documents: Iterable[str | DocumentLike]) -> sparse.csr_array:
        check_is_fitted(self, "concept_ids_")
        return self._by_id(documents)[:, self.concept_ids_]

    def get_feature_names_out(self, input_features: Sequence[str] | None = None) -> np.ndarray:
        check_is_fitted(self, "concept_ids_")
        return np.array(self.kb_.names(self.concept_ids_), object)

    def _by_id(self, documents: Iterable[str | DocumentLike]) -> sparse.csr_array:
        require_list(documents, "a list of texts")
        parts = [sparse.csr_array((0, len(self.kb_)))]
        for batch in batched(map(self._as_document, documents), _DOCUMENTS_AT_ONCE):
            result = conceptualize_many(batch, self.kb_, self.relatedness_, self.top)
            parts.append(result.matrix_by_id())
        return sparse.vstack(parts, format="csr")

    def _as_document(self, document: str | DocumentLike) -> DocumentLike:
        if isinstance(document, str):
            return Document([], text=document, language=self.language)
        require(
            isinstance(document, Iterable | Document),
            f"{document!r} is neither a text nor a list of terms; fill missing texts with ''",
        )
        return document
