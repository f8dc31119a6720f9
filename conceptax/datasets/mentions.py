"""Texts with their mentions, and each mention's candidate entities."""

import math
from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Any

import msgspec
from msgspec import UNSET, UnsetType

from conceptax.datasets.files import PathLike, read_json_lines, replacing
from conceptax.errors import InputError, require, require_list

NEVER_LISTED = (
    "no mention has its gold entity among its candidates; check that the ids agree, and that "
    "candidates or an entity table are given"
)


class Candidate(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """An entity that a mention may mean. Only `id` is needed."""

    id: str
    rank: Annotated[float, msgspec.Meta(ge=0)] | None = None
    """Lower is likelier."""
    popularity: Annotated[float, msgspec.Meta(ge=0)] | None = None
    description: str | None = None
    types: tuple[str, ...] | None = None
    links: tuple[str, ...] | None = None
    """The ids of related entities."""
    name: str | None = None
    """What the entity is called, where its id does not say."""

    def __post_init__(self) -> None:
        if not (0 <= (self.rank or 0) < math.inf and 0 <= (self.popularity or 0) < math.inf):
            raise InputError(f"rank and popularity of {self.id!r} must be finite and 0 or more")


class Mention(msgspec.Struct, frozen=True, omit_defaults=True):
    start: int
    end: int
    candidates: list[Candidate] | None = None
    gold: str | UnsetType | None = UNSET
    """None for an entity outside the knowledge base, and unset where the answer is unknown."""

    @property
    def lists_gold(self) -> bool:
        return any(each.id == self.gold for each in self.candidates or ())


class MentionDocument(msgspec.Struct, frozen=True, omit_defaults=True):
    """A text. Without `mentions`, an entity table has to find them."""

    text: str
    mentions: list[Mention] | None = None
    id: str | int | None = None

    def __post_init__(self) -> None:
        for mention in self.mentions or ():
            if not 0 <= mention.start < mention.end <= len(self.text):
                raise InputError(
                    f"{self.label}: the mention from {mention.start} to {mention.end} is not a "
                    f"span of its text of {len(self.text)} characters"
                )

    @property
    def label(self) -> str:
        """How an error names the document."""
        return f"document {self.text[:30] if self.id is None else self.id!r}"


type MentionDocumentLike = MentionDocument | Mapping[str, Any] | str


def as_mention_documents(documents: Iterable[MentionDocumentLike]) -> Iterator[MentionDocument]:
    """Accept documents, raw texts, or the dictionaries of the JSON Lines format."""
    require_list(
        documents, "a list of documents", "put a text in a list; read_mentions reads a file"
    )
    for number, document in enumerate(documents):
        if isinstance(document, str):
            yield MentionDocument(document)
        elif isinstance(document, MentionDocument):
            yield document
        else:
            try:
                yield msgspec.convert(document, MentionDocument)
            except msgspec.ValidationError as error:
                raise InputError(f"item {number}: {error}") from None


def require_gold(documents: Iterable[MentionDocument], purpose: str) -> None:
    golds = (mention.gold for each in documents for mention in each.mentions or ())
    require(
        any(isinstance(gold, str) for gold in golds),
        f"no mention has a gold entity, so there is nothing to {purpose}",
    )


def require_listed_gold(documents: Iterable[MentionDocument], label: str) -> None:
    mentions = (mention for each in documents for mention in each.mentions or ())
    require(any(each.lists_gold for each in mentions), f"{label}: {NEVER_LISTED}")


def stream_mentions(path: PathLike, encoding: str = "utf-8") -> Iterator[MentionDocument]:
    return read_json_lines(path, MentionDocument, lambda document: document, encoding)


def read_mentions(path: PathLike, encoding: str = "utf-8") -> list[MentionDocument]:
    """Read JSON Lines of `{"id": ..., "text": ..., "mentions": [...]}`."""
    return list(stream_mentions(path, encoding))


def write_mentions(path: PathLike, documents: Iterable[MentionDocument]) -> None:
    with replacing(path) as sink:
        sink.writelines(msgspec.json.encode(document) + b"\n" for document in documents)
