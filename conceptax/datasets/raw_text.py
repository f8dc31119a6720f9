"""Documents of raw text: from text, and spans if there are any, to terms with places."""

from collections.abc import Iterable, Sequence

import msgspec
import numpy as np

from conceptax.datasets.documents import Document, DocumentLike, as_documents
from conceptax.datasets.kb import KnowledgeBase
from conceptax.datasets.kb_sources import KnowledgeBaseLike, load_kb


def find_terms(
    text: str,
    kb: KnowledgeBaseLike = None,
    spans: Sequence[tuple[int, int]] | None = None,
    *,
    language: str = "en",
    id: str | int | None = None,
) -> Document:
    """The knowledge base's terms in a text, by longest match, with offsets and places.

    With `spans`, the (start, end) character offsets from a tagger of your own, those are the terms.
    """
    if not isinstance(text, str):
        raise TypeError(f"expected one text but got a {type(text).__name__}")
    terms = [] if spans is None else [text[start:end] for start, end in spans]
    return with_terms(Document(terms, id, text=text, spans=spans, language=language), load_kb(kb))


def with_terms(document: Document, kb: KnowledgeBase) -> Document:
    """Fill in what a document of raw text lacks. Other documents come back as they are."""
    if document.text is None or (document.spans is not None and document.positions is not None):
        return document
    from conceptax.datasets.spotting import choose_forms, spot
    from conceptax.datasets.text import language_code, locate_words

    text, language = document.text, language_code(document.language)
    if document.spans is None:
        if len(document.terms):
            return document
        spots = spot(text, kb.term_counts, language)
        return Document(
            [each.name for each in spots],
            document.id,
            [each.position for each in spots],
            [each.sentence for each in spots],
            text=text,
            spans=[(each.start, each.end) for each in spots],
            language=language,
        )
    if not len(document.spans):
        return document
    words = locate_words(text, language)
    starts, ends = np.array(document.spans)[:, 0], np.array(document.spans)[:, 1]
    firsts, lasts = words.ends.searchsorted(starts, "right"), words.starts.searchsorted(ends) - 1
    names, _ = choose_forms(document.terms, lasts, words, kb.term_counts, language)
    sentences = words.sentences[firsts].tolist()
    return msgspec.structs.replace(
        document,
        terms=names,
        positions=firsts.tolist(),
        sentences=sentences if document.sentences is None else document.sentences,
    )


def documents_with_terms(documents: Iterable[DocumentLike], kb: KnowledgeBase) -> list[Document]:
    return [with_terms(document, kb) for document in as_documents(documents)]
