"""Features that count gold links: how much oftener a kind of candidate was right than its prior.

A training document is scored by counts from other folds alone, or it would find its own answers.
Folds are runs of documents, since neighbours in a file often tell the same story.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy import sparse

from conceptax.linking.bags import (
    Bags,
    cells,
    entry_rows,
    from_arrays,
    matrix,
    to_arrays,
    unit_rows,
)
from conceptax.linking.features import Features
from conceptax.linking.linker import Arrays, nested, part
from conceptax.linking.table import CandidateTable

FOLDS = 10
NEIGHBOURS = 30
_DOCUMENTS_AT_ONCE = 256
_SMOOTHING = 0.5
_LEAST_COUNT = 0.02


class Cue(NamedTuple):
    """Keys that rows have. With `contexts`, only the most similar documents are counted."""

    row: np.ndarray
    key: np.ndarray
    contexts: Bags | None = None
    """(document, word or topic)."""
    is_tally: bool = False
    """Whether to give how often a key was met, and not how often it was right."""

    def among(self, rows: np.ndarray) -> "Cue":
        kept = rows[self.row]
        return self._replace(row=self.row[kept], key=self.key[kept])


def _lift(won: np.ndarray, expected: np.ndarray) -> np.ndarray:
    return np.log((won + _SMOOTHING) / (expected + _SMOOTHING), dtype=np.float32)


def _count(cue: Cue, table: CandidateTable, won: np.ndarray, expected: np.ndarray) -> Arrays:
    keys, key = np.unique(cue.key, return_inverse=True)
    if cue.contexts is None:
        won, expected = (np.bincount(key, each[cue.row]) for each in (won, expected))
        lift = np.log1p(expected, dtype=np.float32) / 2 if cue.is_tally else _lift(won, expected)
        return {"keys": keys, "lift": lift}
    documents, document = np.unique(table.row_document[cue.row], return_inverse=True)
    contexts = cue.contexts[documents]
    columns, frequency = np.unique(contexts.indices, return_counts=True)
    rarity = np.log((len(documents) + 1) / frequency, dtype=np.float32)
    stored = {"contexts": _weighted(contexts, columns, rarity).T.tocsr()}
    for name, each in (("won", won), ("expected", expected)):
        stored[name] = matrix(document, key, (len(documents), len(keys)), each[cue.row]).sqrt()
    arrays = {"keys": keys, "columns": columns, "rarity": rarity}
    for name, bags in stored.items():
        arrays |= nested(name, to_arrays(bags))
    return arrays


def _found(keys: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which of `wanted` are among the sorted keys, and where."""
    places = keys.searchsorted(wanted)
    inside = np.flatnonzero(places < len(keys))
    found = inside[keys[places[inside]] == wanted[inside]]
    return found, places[found]


def _weighted(contexts: Bags, columns: np.ndarray, rarity: np.ndarray) -> Bags:
    found, column = _found(columns, contexts.indices)
    shape, values = (contexts.shape[0], len(columns)), contexts.data[found] * rarity[column]
    return unit_rows(matrix(entry_rows(contexts)[found], column, shape, values))


def _neighbours(contexts: Bags, counts: Arrays) -> Bags:
    """(document, counted document): weights on the most similar, which is given 1."""
    own = _weighted(contexts, counts["columns"], counts["rarity"])
    counted, parts = from_arrays(part("contexts", counts)), []
    for start in range(0, own.shape[0], _DOCUMENTS_AT_ONCE):
        similarity = (own[start : start + _DOCUMENTS_AT_ONCE] @ counted).toarray()
        ordered = np.sort(similarity)[:, -NEIGHBOURS:]
        kept = similarity * (similarity >= ordered[:, :1]) / np.maximum(ordered[:, -1:], 1e-9)
        parts.append(sparse.csr_array(kept**2))
    return sparse.vstack(parts, format="csr")


def _recall(cue: Cue, table: CandidateTable, counts: Arrays) -> np.ndarray:
    found, key = _found(counts["keys"], cue.key)
    row = cue.row[found]
    if not len(row):
        return np.zeros(len(table))
    if cue.contexts is None:
        lift = counts["lift"][key]
    else:
        documents, document = np.unique(table.row_document[row], return_inverse=True)
        neighbours = _neighbours(cue.contexts[documents], counts)
        tallies = (neighbours @ from_arrays(part(name, counts)) for name in ("won", "expected"))
        lift = _lift(*(cells(each, document, key) for each in tallies))
    keys_a_row = np.maximum(np.bincount(cue.row, minlength=len(table)), 1)
    return np.bincount(row, lift, len(table)) / np.sqrt(keys_a_row)


def memorise(
    table: CandidateTable, cues: Mapping[str, Cue], prior: np.ndarray
) -> tuple[Arrays, Features]:
    """The counts of the whole table, and its rows' features from the counts of other folds."""
    weight = table.is_labelled[table.mention] / np.sqrt(table.repeats)
    won, expected = table.is_gold * weight, prior * weight
    fold = table.row_document * FOLDS // len(table.documents)
    arrays: dict[str, np.ndarray] = {}
    features = {name: np.zeros(len(table)) for name in cues}
    for name, cue in cues.items():
        counted = cue.among(won + expected >= _LEAST_COUNT)
        arrays |= nested(name, _count(counted, table, won, expected))
        for is_held in (fold == each for each in np.unique(fold)):
            others = _count(counted.among(~is_held), table, won, expected)
            features[name] += _recall(cue.among(is_held), table, others)
    return arrays, features


def recall(table: CandidateTable, cues: Mapping[str, Cue], arrays: Arrays) -> Features:
    counted = {name: part(name, arrays) for name in cues}
    return {name: _recall(cues[name], table, each) for name, each in counted.items() if each}
