"""Documents: lists of terms, with their places and labels where those are known."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Annotated, Any

import msgspec

from conceptax.datasets.files import PathLike, read_json_lines
from conceptax.errors import InputError, require, require_list

MAX_TERMS = 1_000_000
MAX_TEXT = 10_000_000
_FOR_A_STRING = 'put a term in a list, or give raw text as {"text": ...}'

type _Place = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]


class Document(msgspec.Struct, frozen=True):
    """Terms, and for each of the other fields either nothing or one value a term."""

    terms: Sequence[str]
    id: str | int | None = None
    positions: Sequence[int] | None = None
    """Token numbers, counted through the whole document."""
    sentences: Sequence[int] | None = None
    gold: Sequence[Sequence[str] | None] | None = None
    """The concepts that count as right."""
    labels: Sequence[str | None] | None = None
    """A coarse class such as PER, or a sense."""
    text: str | None = None
    """Raw text. Without terms or spans, the knowledge base's terms are found in it."""
    spans: Sequence[tuple[int, int]] | None = None
    """Each term's start and end in the text, in characters."""
    language: str = "en"

    @property
    def written(self) -> Sequence[str]:
        """The terms as they were typed: "apples" where the term is apple."""
        if self.text is None or self.spans is None:
            return self.terms
        return [self.text[start:end] for start, end in self.spans]

    def __post_init__(self) -> None:
        if type(self.terms) is not list:
            require_list(self.terms, "a list of terms")
        size = len(self.terms)
        if size > MAX_TERMS:
            raise InputError(f"a document has {size:,} terms; the limit is {MAX_TERMS:,}")
        if self.text is not None:
            _check_text(self.text, self.spans)
        elif self.positions is self.sentences is self.gold is self.labels is self.spans is None:
            return
        for name in ("positions", "sentences", "gold", "labels", "spans"):
            values = getattr(self, name)
            if values is not None and len(values) != size:
                raise InputError(f"a document has {size} terms but {len(values)} {name}")
        for concepts in self.gold or ():
            if isinstance(concepts, str):
                require_list(concepts, "a list of gold concepts")


def _check_text(text: str, spans: Sequence[tuple[int, int]] | None) -> None:
    require(
        len(text) <= MAX_TEXT, f"a text has {len(text):,} characters; the limit is {MAX_TEXT:,}"
    )
    for start, end in () if spans is None else spans:
        if not (0 <= start < end <= len(text) and text[start:end].strip()):
            raise InputError(
                f"the span {start}-{end} is blank or outside the text's {len(text):,} characters"
            )


type DocumentLike = Document | Mapping[str, Any] | Iterable[str | Mapping[str, Any]]


class _Term(msgspec.Struct):
    term: str | None = None
    start: _Place | None = None
    end: _Place | None = None
    position: _Place | None = None
    sentence: _Place | None = None
    gold: list[str] | None = None
    label: str | None = None


class _Record(msgspec.Struct):
    terms: list[str | _Term] | None = None
    id: str | int | None = None
    text: str | None = None
    spans: list[tuple[_Place, _Place] | _Term] | None = None
    language: str | None = None


def _as_term(term: str | tuple[int, int] | _Term) -> _Term:
    if isinstance(term, tuple):
        return _Term(None, *term)
    return _Term(term) if isinstance(term, str) else term


def _from_record(record: _Record, language: str = "en") -> Document:
    language = record.language or language
    require(record.terms is None or record.spans is None, "give terms or spans, but not both")
    given = record.terms if record.spans is None else record.spans
    if given is None:
        require(record.text is not None, "a document needs terms or text")
        return Document([], record.id, text=record.text, language=language)
    if all(isinstance(term, str) for term in given):
        return Document(given, record.id)  # type: ignore[arg-type]
    terms = list(map(_as_term, given))

    def column(name: str, complete: bool = False) -> Any:
        values = [getattr(term, name) for term in terms]
        missing = values.count(None)
        if missing == len(values):
            return None
        require(not (complete and missing), f"only some terms have a {name}; give all or none")
        return values

    spans = None
    if record.text is not None and (starts := column("start", complete=True)):
        ends = column("end", complete=True)
        require(ends, "a span needs an end")
        spans = list(zip(starts, ends, strict=True))
        for term, (start, end) in zip(terms, spans, strict=True):
            term.term = record.text[start:end] if term.term is None else term.term
    require(
        all(term.term is not None for term in terms),
        "each term needs a term, or a start and an end in the document's text",
    )
    return Document(
        column("term"),
        record.id,
        column("position", complete=True),
        column("sentence", complete=True),
        column("gold"),
        column("label"),
        record.text if spans else None,
        spans,
        language,
    )


def as_document(document: DocumentLike) -> Document:
    """Accept a `Document`, a list of terms, or the dictionaries of the JSON Lines format."""
    if isinstance(document, Document):
        return document
    if (is_list := isinstance(document, list)) or not isinstance(document, Mapping):
        if not is_list:
            require_list(document, "a list of terms", _FOR_A_STRING)
        terms: list[Any] = list(document)
        if all(issubclass(kind, str) for kind in set(map(type, terms))):
            return Document(terms)
        document = {"terms": terms}
    try:
        return _from_record(msgspec.convert(document, _Record))
    except msgspec.ValidationError as error:
        raise InputError(f"not a document: {error}") from None


def as_documents(documents: Iterable[DocumentLike]) -> list[Document]:
    require_list(documents, "a list of documents", "read_documents reads a file")
    listed: list[Document] = []
    try:
        for document in documents:
            listed.append(as_document(document))
    except InputError as error:
        raise InputError(f"document {len(listed)}: {error}") from None
    return listed


def stream_documents(
    path: PathLike, encoding: str = "utf-8", language: str = "en"
) -> Iterator[Document]:
    """`language` is that of the texts that do not name their own."""
    return read_json_lines(path, _Record, partial(_from_record, language=language), encoding)


def read_documents(path: PathLike, encoding: str = "utf-8") -> list[Document]:
    """Read JSON Lines of `{"id": ..., "terms": [...]}` or `{"id": ..., "text": ...}`."""
    return list(stream_documents(path, encoding))
