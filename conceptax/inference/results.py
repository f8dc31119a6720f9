"""What conceptualization returns. Results are arrays until they are looked at."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import chain, islice, pairwise
from typing import TYPE_CHECKING, Any, overload

import numpy as np
import pyarrow as pa

from conceptax.datasets.documents import Document
from conceptax.datasets.kb import UNKNOWN, KnowledgeBase
from conceptax.datasets.names import fold, printable
from conceptax.datasets.ragged import expand, offsets_of, owners
from conceptax.datasets.slots import Slots
from conceptax.display import html_table
from conceptax.errors import require
from conceptax.inference.predictor import Predictor
from conceptax.inference.ranking import Ranking

if TYPE_CHECKING:
    import pandas as pd
    from scipy import sparse

_TERMS_SHOWN = 20


@dataclass(frozen=True, eq=False)
class Concepts:
    """One term's concepts, the likeliest first. Probabilities are of the whole posterior."""

    term: str
    concepts: list[str]
    columns: dict[str, np.ndarray]

    @property
    def known(self) -> bool:
        return bool(self.concepts)

    @property
    def probabilities(self) -> np.ndarray:
        return self.columns["p"]

    def top(self, count: int | None = 5) -> list[tuple[str, float]]:
        """(concept, probability) pairs; None or 0 gives all that were kept."""
        require(count is None or count >= 0, f"count must be 0 (for all) or more, not {count}")
        shown = slice(count or None)
        return list(zip(self.concepts[shown], self.probabilities[shown].tolist(), strict=True))

    def to_frame(self) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame({"concept": self.concepts, **self.columns})

    def to_record(self) -> dict[str, Any]:
        concepts = _concept_records(self.concepts, self.columns)
        return {"term": self.term, "known": self.known, "concepts": concepts}

    def __repr__(self) -> str:
        best = ", ".join(f"{concept} {p:.2f}" for concept, p in self.top(3))
        return printable(f"{self.term}: {best or 'unknown'}")

    def _repr_html_(self) -> str:
        caption = self.term if self.known else f"{self.term}: unknown"
        return html_table(self.to_frame(), caption, _TERMS_SHOWN)


def _places(document: Document) -> dict[str, Sequence[Any]]:
    """For a document of raw text, where each term stands and the form that was looked up."""
    if document.spans is None:
        return {}
    starts, ends = np.array(document.spans, np.int64).reshape(-1, 2).T.tolist()
    columns = {
        "lemma": document.terms,
        "start": starts,
        "end": ends,
        "sentence": document.sentences,
        "position": document.positions,
    }
    return {name: values for name, values in columns.items() if values is not None}


def _concept_records(names: list[str], columns: dict[str, np.ndarray]) -> list[dict[str, Any]]:
    records = [
        {"concept": name, "p": p} for name, p in zip(names, columns["p"].tolist(), strict=True)
    ]
    for column in [column for column in columns if column != "p"]:
        for record, value in zip(records, columns[column].tolist(), strict=True):
            record[column] = value
    return records


@dataclass(frozen=True, eq=False)
class DocumentConcepts:
    """`result[i]` is the i-th term given, and `result["mercury"]` its first occurrence."""

    batch: ManyConcepts
    number: int

    @property
    def document(self) -> Document:
        return self.batch.documents[self.number]

    @cached_property
    def _written(self) -> Sequence[str]:
        return self.document.written

    @property
    def _slots(self) -> np.ndarray:
        slots = self.batch.slots
        return slots.of_mention[slice(*slots.mention_offsets[self.number : self.number + 2])]

    def _index(self, key: int | str) -> int:
        terms = self.document.terms
        if not isinstance(key, str):
            return range(len(terms))[key]
        folded = fold(key)
        for index, term in chain(enumerate(self._written), enumerate(terms)):
            if fold(term) == folded:
                return index
        raise KeyError(f"{key!r} is not among the terms")

    def slot(self, key: int | str) -> int:
        return int(self._slots[self._index(key)])

    def terms_of(self, slots: np.ndarray) -> list[str]:
        """The terms in these slots, as they were first typed."""
        distinct, first = np.unique(self._slots, return_index=True)
        return [self._written[index] for index in first[distinct.searchsorted(slots)]]

    def __len__(self) -> int:
        return len(self.document.terms)

    def __iter__(self) -> Iterator[Concepts]:
        return map(self.__getitem__, range(len(self)))

    def __contains__(self, term: str) -> bool:
        return fold(term) in map(fold, chain(self._written, self.document.terms))

    def __getitem__(self, key: int | str) -> Concepts:
        index, ranking = self._index(key), self.batch.ranking
        slot = self._slots[index]
        held = slice(0) if slot == UNKNOWN else slice(*self.batch.offsets[slot : slot + 2])
        columns = {name: values[held] for name, values in ranking.columns.items()}
        return Concepts(self._written[index], self.batch.kb.names(ranking.concept[held]), columns)

    def explain(self, key: int | str) -> pd.DataFrame:
        """Each neighbour's relatedness r, posterior inclusion and power τ, most included first."""
        import pandas as pd

        slot = self.slot(key)
        if slot == UNKNOWN:
            return pd.DataFrame(columns=["neighbour", "relatedness", "inclusion", "power"])
        neighbours, columns = self.batch.predictor.explain(slot)
        table = pd.DataFrame({"neighbour": self.terms_of(neighbours), **columns})
        return table.sort_values(
            ["inclusion", "neighbour"], ascending=[False, True], ignore_index=True
        )

    def to_frame(self) -> pd.DataFrame:
        """A row for each term and concept. An unknown term has one row, with no concept."""
        return self.batch.frame_of(slice(self.number, self.number + 1)).drop(columns="document")

    def __repr__(self) -> str:
        lines = [repr(term) for term in islice(self, _TERMS_SHOWN)]
        if len(self) > _TERMS_SHOWN:
            lines.append(f"... and {len(self) - _TERMS_SHOWN:,} more terms")
        return "\n".join(lines) or "(no terms)"

    def _repr_html_(self) -> str:
        return _best_as_html(self.to_frame(), f"{len(self):,} terms")


def _best_as_html(frame: pd.DataFrame, caption: str) -> str:
    best = frame[frame["rank"] <= 3].fillna({"concept": "(unknown)"})
    shown = [
        name for name in ("document", "term", "concept", "p", "lower", "upper") if name in best
    ]
    return html_table(best[shown], caption)


@dataclass(frozen=True, eq=False)
class ManyConcepts(Sequence[DocumentConcepts]):
    """One result for each document given, in order."""

    documents: list[Document]
    predictor: Predictor
    ranking: Ranking

    @property
    def kb(self) -> KnowledgeBase:
        return self.predictor.kb

    @property
    def slots(self) -> Slots:
        return self.predictor.slots

    @cached_property
    def offsets(self) -> np.ndarray:
        return offsets_of(self.ranking.lengths)

    @cached_property
    def _spellings(self) -> pa.Array:
        return pa.array(self.slots.spellings, pa.large_string())

    @cached_property
    def _with_unknown(self) -> tuple[np.ndarray, pa.Array, dict[str, np.ndarray]]:
        """The ranking with one empty row at its end, where an unknown term's slot, -1, points."""
        names = self.kb.name_array(np.append(self.ranking.concept, [UNKNOWN]))
        columns = {name: np.append(values, np.nan) for name, values in self.ranking.columns.items()}
        return np.append(self.ranking.lengths, [1]), names.cast(pa.large_string()), columns

    def __len__(self) -> int:
        return len(self.documents)

    @overload
    def __getitem__(self, index: int) -> DocumentConcepts: ...
    @overload
    def __getitem__(self, index: slice) -> list[DocumentConcepts]: ...
    def __getitem__(self, index: int | slice) -> DocumentConcepts | list[DocumentConcepts]:
        if isinstance(index, slice):
            return [self[number] for number in range(len(self))[index]]
        return DocumentConcepts(self, range(len(self))[index])

    def to_frame(self) -> pd.DataFrame:
        """A row for each document, term and concept. `document` is the id, or else the number."""
        return self.frame_of(slice(0, len(self)))

    def frame_of(self, numbers: slice) -> pd.DataFrame:
        import pandas as pd

        documents = self.documents[numbers]
        bounds = self.slots.mention_offsets[numbers.start : numbers.stop + 1]
        slot = self.slots.of_mention[bounds[0] : bounds[-1]]
        lengths, concepts, columns = self._with_unknown
        starts = self.offsets[slot]
        mention, held = expand(starts, lengths[slot])
        document = owners(np.diff(bounds))[mention]
        ids = [
            number if each.id is None else each.id
            for number, each in enumerate(documents, numbers.start)
        ]
        spelling = self.slots.mention_spelling[bounds[0] : bounds[-1]][mention]
        frame = pd.DataFrame(
            {
                "document": pd.Series(ids).array.take(document),
                "index": mention + bounds[0] - bounds[document],
                "term": self._spellings.take(spelling).to_pandas(),
                "known": slot[mention] != UNKNOWN,
                "rank": held - starts[mention] + 1,
                "concept": concepts.take(held).to_pandas(),
                **{name: values[held] for name, values in columns.items()},
            },
            copy=False,
        )
        if all(each.spans is None for each in documents):
            return frame

        def by_row(columns: Iterable[Sequence[Any]], dtype: str) -> Any:
            return pd.array(list(chain.from_iterable(columns)), dtype).take(mention)

        frame["term"] = by_row((each.written for each in documents), "str")
        places = [(_places(each), [None] * len(each.terms)) for each in documents]
        for name in ("lemma", "start", "end", "sentence", "position"):
            values = (found.get(name, absent) for found, absent in places)
            frame[name] = by_row(values, "string" if name == "lemma" else "Int64")
        return frame

    def to_matrix(self) -> tuple[sparse.csr_array, list[str]]:
        """Documents by concepts, and the concepts' names.

        A cell sums the concept's probability over the document's mentions: its expected count.
        """
        matrix = self.matrix_by_id()
        ids = np.unique(matrix.indices)
        return matrix[:, ids], self.kb.names(ids)

    def matrix_by_id(self) -> sparse.csr_array:
        """The same matrix with a column for every name in the knowledge base."""
        from scipy import sparse

        slots, slot = self.slots, owners(self.ranking.lengths)
        mentions = np.bincount(slots.of_mention[slots.of_mention != UNKNOWN], minlength=len(slots))
        # scikit-learn's solvers take only 32-bit indices.
        places = slots.document[slot].astype(np.int32), self.ranking.concept.astype(np.int32)
        values = self.ranking.columns["p"] * mentions[slot]
        return sparse.csr_array((values, places), shape=(len(self), len(self.kb)))

    def to_records(self) -> Iterator[dict[str, Any]]:
        """One dictionary for each document, as in the JSON Lines output."""
        rows = _concept_records(self.kb.names(self.ranking.concept), self.ranking.columns)
        by_slot = [*(rows[start:stop] for start, stop in pairwise(self.offsets.tolist())), []]
        slots = iter(self.slots.of_mention.tolist())
        for document in self.documents:
            terms = [
                {"term": term, "known": slot != UNKNOWN, "concepts": by_slot[slot]}
                for term, slot in zip(document.written, slots, strict=False)
            ]
            for name, values in _places(document).items():
                for term, value in zip(terms, values, strict=True):
                    term[name] = value
            yield {"id": document.id, "terms": terms}

    def __repr__(self) -> str:
        slots = self.slots.of_mention
        known = np.count_nonzero(slots != UNKNOWN)
        return f"ManyConcepts({len(self):,} documents, {len(slots):,} terms, {known:,} known)"

    def _repr_html_(self) -> str:
        return _best_as_html(self.frame_of(slice(0, min(len(self), _TERMS_SHOWN))), repr(self))
