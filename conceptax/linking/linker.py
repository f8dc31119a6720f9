"""The interface of all linkers, and what they return."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice, pairwise
from typing import Any

import msgspec
import numpy as np

from conceptax.datasets.files import PathLike
from conceptax.datasets.mentions import MentionDocument, MentionDocumentLike, as_mention_documents
from conceptax.datasets.store import Format
from conceptax.errors import InputError, require, warn
from conceptax.linking.table import CandidateTable

FORMAT = Format("linker", version=1)
_BATCH_LOAD = 60_000
"""Candidates and words in one batch, which bounds the memory that a stream takes."""

type Arrays = Mapping[str, np.ndarray]


class Choice(msgspec.Struct, frozen=True, gc=False):
    id: str
    p: float


class Link(msgspec.Struct, frozen=True):
    """`entity` is None where the linker abstains. The likeliest candidate comes first."""

    start: int
    end: int
    entity: str | None
    candidates: list[Choice]


class DocumentLinks(msgspec.Struct, frozen=True):
    id: str | int | None
    mentions: list[Link]


class Linker(ABC):
    """To write a linker, subclass this and define `probabilities`."""

    name = "custom"

    @abstractmethod
    def probabilities(self, table: CandidateTable) -> np.ndarray:
        """One for each row. What a mention's rows leave of 1 is the chance of "none of these"."""

    def table_of(self, documents: Sequence[MentionDocument]) -> CandidateTable:
        """A linker that proposes its own candidates overrides this."""
        return CandidateTable(documents)

    def link(
        self, documents: Iterable[MentionDocumentLike], *, abstain: bool = True
    ) -> list[DocumentLinks]:
        """Link every mention. Without `abstain`, the best candidate is taken however unlikely."""
        return list(self.stream(documents, abstain=abstain))

    def stream(
        self, documents: Iterable[MentionDocumentLike], *, abstain: bool = True
    ) -> Iterator[DocumentLinks]:
        """`link`, reading and answering a batch at a time."""
        for batch in batches_of(documents):
            table = self.table_of(batch)
            if table.mentions and all(each.candidates is None for each in table.mentions):
                warn("the mentions have no candidates; give them, or an entity table")
            links = _links(table, self._checked(table), abstain)
            for each in batch:
                yield DocumentLinks(each.id, list(islice(links, len(each.mentions or ()))))

    def _checked(self, table: CandidateTable) -> np.ndarray:
        p = np.asarray(self.probabilities(table) if len(table) else [], float)
        require(
            p.shape == (len(table),) and (p >= 0).all() and (table.total(p) < 1 + 1e-4).all(),
            f"the linker {self.name} must give a probability for each row, adding up to at most "
            "1 for each mention",
        )
        return p

    def state(self) -> tuple[dict[str, Any], Arrays]:
        """The settings and arrays that `save` writes."""
        raise InputError(f"the linker {self.name} has nothing to save; use it by name")

    def save(self, path: PathLike) -> None:
        settings, arrays = self.state()
        FORMAT.save(path, {"linker": self.name, "settings": settings}, arrays)


def with_mentions(documents: Iterable[MentionDocumentLike]) -> Iterator[MentionDocument]:
    for document in as_mention_documents(documents):
        if document.mentions is None:
            raise InputError(f"{document.label}: has no mentions; give them, or an entity table")
        yield document


def batches_of(documents: Iterable[MentionDocumentLike]) -> Iterator[list[MentionDocument]]:
    batch, load = [], 0
    for document in with_mentions(documents):
        batch.append(document)
        load += 1 + len(document.text) // 20
        load += sum(1 + len(each.candidates or ()) for each in document.mentions or ())
        if load >= _BATCH_LOAD:
            yield batch
            batch, load = [], 0
    if batch:
        yield batch


def _links(table: CandidateTable, p: np.ndarray, abstain: bool) -> Iterator[Link]:
    order = np.lexsort((-p, table.mention))
    ids = map(table.ids.__getitem__, table.entity[order].tolist())
    choices = list(map(Choice, ids, p[order].tolist()))
    none = (1 - table.total(p)).tolist()
    bounds = pairwise(table.offsets.tolist())
    for mention, (start, stop), rest in zip(table.mentions, bounds, none, strict=True):
        is_linked = stop > start and (not abstain or choices[start].p >= rest)
        entity = choices[start].id if is_linked else None
        yield Link(mention.start, mention.end, entity, choices[start:stop])


def nested(prefix: str, arrays: Arrays) -> dict[str, np.ndarray]:
    """The arrays of one part of a linker, named so that `part` finds them in its file."""
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def part(prefix: str, arrays: Arrays) -> dict[str, np.ndarray]:
    start = f"{prefix}/"
    return {name[len(start) :]: array for name, array in arrays.items() if name.startswith(start)}


class PriorLinker(Linker):
    """The best rank, or without ranks the greatest popularity."""

    name = "prior"

    def probabilities(self, table: CandidateTable) -> np.ndarray:
        return table.prior
