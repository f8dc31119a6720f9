"""The knowledge base: is-a counts n(c, e) as sparse rows that are memory-mapped."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from conceptax.datasets.files import PathLike
from conceptax.datasets.names import name_keys
from conceptax.datasets.ragged import gather_rows, owners
from conceptax.datasets.store import Format
from conceptax.errors import InputError, check_top, require

if TYPE_CHECKING:
    import pandas as pd

FORMAT = Format("knowledge base", version=1)
FILE_NAME = "kb.arrow"
UNKNOWN = -1
TYPICALITY_SMOOTHING = 1e-4

_SCORES = ("probability", "typicality", "basic")


@dataclass(frozen=True)
class KnowledgeBaseInfo:
    name: str
    fingerprint: str
    """A hash of the names and counts, by which a fit says what it was fitted on."""
    pairs: int
    concepts: int
    instances: int
    total_count: float
    notice: str = ""


@dataclass(frozen=True, eq=False, repr=False)
class KnowledgeBase:
    """Counts of how often an instance was called a kind of a concept.

    Instances and concepts share one space of ids. A term's row holds the numerators of Eq. (1),
    n(c, t) + [c = t]·n(t), from the largest down.
    """

    info: KnowledgeBaseInfo
    keys: np.ndarray
    """Sorted hashes of the folded names; a name's id is its place here."""
    name_offsets: np.ndarray
    name_bytes: np.ndarray
    row_offsets: np.ndarray
    row_concepts: np.ndarray
    row_weights: np.ndarray
    concept_counts: np.ndarray
    """n(c) for each id, 0 where the name is no concept."""

    def __len__(self) -> int:
        return len(self.keys)

    def __contains__(self, term: str) -> bool:
        return bool(self.ids([term])[0] != UNKNOWN)

    def __repr__(self) -> str:
        info = self.info
        return (
            f"KnowledgeBase({info.name!r}: {info.pairs:,} pairs, {info.concepts:,} concepts, "
            f"{info.instances:,} instances)"
        )

    def ids(self, terms: Sequence[str]) -> np.ndarray:
        """Each term's id, or -1. Letter case, spacing, `_` and Unicode form do not matter."""
        keys = name_keys(terms)
        places = np.minimum(self.keys.searchsorted(keys), len(self) - 1)
        return np.where(self.keys[places] == keys, places, UNKNOWN)

    def term_counts(self, terms: Sequence[str]) -> np.ndarray:
        """The denominator of Eq. (1) for each term, or 0: how often the term was seen."""
        ids = self.ids(terms)
        known = ids != UNKNOWN
        distinct, which = np.unique(ids[known], return_inverse=True)
        owner, _, weights = self.rows(distinct)
        counts = np.zeros(len(ids))
        counts[known] = np.bincount(owner, weights, len(distinct))[which]
        return counts

    def name_array(self, ids: np.ndarray) -> pa.Array:
        """The names as the knowledge base spells them, and null for -1."""
        buffers = [None, pa.py_buffer(self.name_offsets), pa.py_buffer(self.name_bytes)]
        kind = pa.string() if self.name_offsets.itemsize == 4 else pa.large_string()
        # Built from buffers because `pa.array` imports pandas, which a shell query would wait for.
        known = pa.py_buffer(np.packbits(ids != UNKNOWN, bitorder="little"))
        places = [known, pa.py_buffer(np.ascontiguousarray(ids, np.int64))]
        indices = pa.Array.from_buffers(pa.int64(), len(ids), places)
        return pa.Array.from_buffers(kind, len(self), buffers).take(indices)

    def names(self, ids: np.ndarray) -> list[str]:
        return self.name_array(ids).to_pylist()

    def row_lengths(self, ids: np.ndarray) -> np.ndarray:
        return (self.row_offsets[ids + 1] - self.row_offsets[ids]).astype(np.int64)

    def rows(self, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The entries of known terms: each one's place in `ids`, concept and Eq. (1) numerator."""
        starts, lengths = self.row_offsets[ids], self.row_lengths(ids)
        concepts, weights = gather_rows(starts, lengths, self.row_concepts, self.row_weights)
        return owners(lengths), concepts, weights

    def concept_probabilities(self, ids: np.ndarray) -> np.ndarray:
        """P(c) = n(c) / N."""
        return self.concept_counts[ids] / np.float64(self.info.total_count)

    def concepts(self, term: str, top: int | None = None) -> pd.DataFrame:
        """A term's concepts, with n(c, t), P(c|t) by Eq. (1), P(e|c) and P(c)."""
        term_id = self._known(term)
        _, concepts, weights = self.rows(np.array([term_id]))
        counts = self.pair_counts(np.array(term_id), concepts, weights)
        table = self._facts(concepts, concepts, counts, "concept")
        table.insert(2, "p_concept_given_term", weights / weights.sum(dtype=np.float64))
        table["p_concept"] = self.concept_probabilities(concepts)
        return _first(table, top)

    def rank_concepts(
        self,
        term: str,
        by: str = "basic",
        top: int | None = None,
        smoothing: float = TYPICALITY_SMOOTHING,
    ) -> pd.DataFrame:
        """The concepts of which the term is an instance, by one of the Concept Graph's scores.

        "probability" is P(c|e), "typicality" is P(e|c), and "basic" is basic-level categorisation:
        P(c|e) · (n(c, e) + ε) / (n(c) + ε·instances), where ε is `smoothing`.
        """
        require(by in _SCORES, f"rank by one of {', '.join(_SCORES)}, not {by!r}")
        require(0 <= smoothing < np.inf, f"smoothing must be 0 or more, not {smoothing}")
        term_id = self._known(term)
        _, concepts, weights = self.rows(np.array([term_id]))
        counts = self.pair_counts(np.array(term_id), concepts, weights)
        concepts, counts = concepts[counts > 0], counts[counts > 0]
        table = self._facts(concepts, concepts, counts, "concept")
        totals = self.concept_counts[concepts].astype(np.float64)
        probability = counts / counts.sum()
        table["score"] = {
            "probability": probability,
            "typicality": table.pop("p_instance_given_concept"),
            "basic": probability
            * (counts + smoothing)
            / (totals + smoothing * self.info.instances),
        }[by]
        table = table.sort_values(["score", "count", "concept"], ascending=[False, False, True])
        return _first(table, top)

    def instances(self, concept: str, top: int | None = None) -> pd.DataFrame:
        """A concept's instances, the most typical first, with n(c, e) and P(e|c)."""
        table = self._facts(*self.members(np.array([self._known(concept)])), "instance")
        return _first(table.sort_values(["count", "instance"], ascending=[False, True]), top)

    def members(self, concepts: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The instance, concept and n(c, e) of these concepts' pairs, in order of instance."""
        wanted = np.zeros(len(self), bool)
        wanted[concepts] = True
        entries = np.flatnonzero(wanted[self.row_concepts])
        terms = self.row_offsets.searchsorted(entries.astype(self.row_offsets.dtype), "right") - 1
        concepts = self.row_concepts[entries]
        counts = self.pair_counts(terms, concepts, self.row_weights[entries])
        return terms[counts > 0], concepts[counts > 0], counts[counts > 0]

    def pair_counts(
        self, terms: np.ndarray, concepts: np.ndarray, weights: np.ndarray
    ) -> np.ndarray:
        """n(c, t) of row entries: their weights less Eq. (1)'s second term."""
        return weights - (terms == concepts) * self.concept_counts[concepts].astype(np.float64)

    def _known(self, term: str) -> int:
        term_id = int(self.ids([term])[0])
        require(term_id != UNKNOWN, f"the knowledge base {self.info.name!r} lacks {term!r}")
        return term_id

    def _facts(
        self,
        shown: np.ndarray,
        concepts: np.ndarray,
        counts: np.ndarray,
        heading: str,
    ) -> pd.DataFrame:
        import pandas as pd

        return pd.DataFrame(
            {
                heading: self.names(shown),
                "count": counts,
                "p_instance_given_concept": counts / self.concept_counts[concepts],
            }
        )

    def save(self, folder: PathLike) -> None:
        """Write to a folder that is new, empty or an earlier knowledge base."""
        check_kb_destination(folder)
        created = not Path(folder).exists()
        Path(folder).mkdir(parents=True, exist_ok=True)
        arrays = {name: getattr(self, name) for name in _array_names()}
        try:
            FORMAT.save(Path(folder, FILE_NAME), asdict(self.info), arrays)
        except BaseException:
            if created:
                Path(folder).rmdir()
            raise

    @classmethod
    def open(cls, folder: PathLike) -> KnowledgeBase:
        """Map a saved knowledge base; only the pages that queries touch are read."""
        file = Path(folder) if Path(folder).is_file() else Path(folder, FILE_NAME)
        require(file.exists(), f"{folder}: is not a knowledge base (it has no {FILE_NAME})")
        metadata, arrays = FORMAT.load(file)
        try:
            return cls(KnowledgeBaseInfo(**metadata), **arrays)
        except TypeError:
            raise InputError(f"{file}: is damaged; build it again") from None


def _first(table: pd.DataFrame, top: int | None) -> pd.DataFrame:
    check_top(top)
    return table.reset_index(drop=True)[: top or None]


def _array_names() -> Iterable[str]:
    return (field.name for field in fields(KnowledgeBase) if field.name != "info")


def check_kb_destination(folder: PathLike) -> None:
    place = Path(folder)
    if not place.exists():
        return
    require(place.is_dir(), f"{folder}: is a file; a knowledge base is written to a folder")
    visible = [file.name for file in place.iterdir() if not file.name.startswith(".")]
    require(
        not visible or FILE_NAME in visible,
        f"{folder}: holds other files and is not a knowledge base; choose a new or empty folder",
    )
    FORMAT.check_destination(place / FILE_NAME)
