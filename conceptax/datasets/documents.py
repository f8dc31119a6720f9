"""Documents: lists of terms, with their places and labels where those are known."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Annotated, Any

import msgspec

from conceptax.datasets.files import PathLike, read_json_lines
from conceptax.errors import InputError, require

MAX_TERMS = 1_000_000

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

    def __post_init__(self) -> None:
        if isinstance(self.terms, str):
            raise _bare_string(self.terms, "a list of terms")
        size = len(self.terms)
        if size > MAX_TERMS:
            raise InputError(f"a document has {size:,} terms; the limit is {MAX_TERMS:,}")
        if self.positions is self.sentences is self.gold is self.labels is None:
            return
        for name in ("positions", "sentences", "gold", "labels"):
            values = getattr(self, name)
            if values is not None and len(values) != size:
                raise InputError(f"a document has {size} terms but {len(values)} {name}")
        for concepts in self.gold or ():
            if isinstance(concepts, str):
                raise _bare_string(concepts, "a list of gold concepts")


type DocumentLike = Document | Mapping[str, Any] | Iterable[str | Mapping[str, Any]]


class _Term(msgspec.Struct):
    term: str
    position: _Place | None = None
    sentence: _Place | None = None
    gold: list[str] | None = None
    label: str | None = None


class _Record(msgspec.Struct):
    terms: list[str | _Term]
    id: str | int | None = None


def _from_record(record: _Record) -> Document:
    if all(isinstance(term, str) for term in record.terms):
        return Document(record.terms, record.id)  # type: ignore[arg-type]
    terms = [_Term(term) if isinstance(term, str) else term for term in record.terms]

    def column(name: str, complete: bool = False) -> Any:
        values = [getattr(term, name) for term in terms]
        missing = values.count(None)
        if missing == len(values):
            return None
        require(not (complete and missing), f"only some terms have a {name}; give all or none")
        return values

    return Document(
        column("term"),
        record.id,
        column("position", complete=True),
        column("sentence", complete=True),
        column("gold"),
        column("label"),
    )


def _bare_string(text: str | bytes, expected: str) -> TypeError:
    return TypeError(f"expected {expected} but got the string {text[:40]!r}; put it in a list")


def as_document(document: DocumentLike) -> Document:
    """Accept a `Document`, a list of terms, or the dictionaries of the JSON Lines format."""
    if isinstance(document, Document):
        return document
    if isinstance(document, str | bytes):
        raise _bare_string(document, "a list of terms")
    if isinstance(document, list) or not isinstance(document, Mapping):
        terms: list[Any] = list(document)
        if all(issubclass(kind, str) for kind in set(map(type, terms))):
            return Document(terms)
        document = {"terms": terms}
    try:
        return _from_record(msgspec.convert(document, _Record))
    except msgspec.ValidationError as error:
        raise InputError(f"not a document: {error}") from None


def as_documents(documents: Iterable[DocumentLike]) -> list[Document]:
    if isinstance(documents, str | bytes):
        raise _bare_string(documents, "a list of documents, each a list of terms,")
    return [as_document(document) for document in documents]


def stream_documents(path: PathLike, encoding: str = "utf-8") -> Iterator[Document]:
    return read_json_lines(path, _Record, _from_record, encoding)


def read_documents(path: PathLike, encoding: str = "utf-8") -> list[Document]:
    """Read JSON Lines of `{"id": ..., "terms": [...]}`."""
    return list(stream_documents(path, encoding))
