"""Features that count gold links: how much oftener a kind of candidate was right than its prior.

A training document is scored by counts from other folds alone, or it would find its own answers.
Folds are runs of documents, since neighbours in a file often tell the same story.
"""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from scipy import sparse

from conceptax.linking.bags import Bags, cells, entry_rows, matrix, unit_rows
from conceptax.linking.features import Features
from conceptax.linking.linker import Arrays, nested, part
from conceptax.linking.table import CandidateTable

FOLDS = 10
_SMOOTHING = 0.5
_LEAST_COUNT = 0.02


class Cue(NamedTuple):
    """Keys that rows have, whose counts are taken apart by the columns of `contexts`, if given."""

    row: np.ndarray
    key: np.ndarray
    contexts: Bags | None = None
    """(document, column)."""

    def among(self, rows: np.ndarray) -> "Cue":
        kept = rows[self.row]
        return Cue(self.row[kept], self.key[kept], self.contexts)


def _count(cue: Cue, table: CandidateTable, won: np.ndarray, expected: np.ndarray) -> Arrays:
    keys, key = np.unique(cue.key, return_inverse=True)
    if cue.contexts is None:
        logs = [np.log1p(np.bincount(key, each[cue.row]) / _SMOOTHING) for each in (won, expected)]
        return {"keys": keys, "lift": (logs[0] - logs[1]).astype(np.float32)}
    columns = np.unique(cue.contexts.indices)
    contexts, shape = _narrowed(cue.contexts, columns), (len(keys), len(table.documents))
    counts = [
        matrix(key, table.row_document[cue.row], shape, each[cue.row]).minimum(1) @ contexts
        for each in (won, expected)
    ]
    lift = (counts[0] / _SMOOTHING).log1p() - (counts[1] / _SMOOTHING).log1p()
    lift.data[np.abs(lift.data) < 0.05] = 0
    lift.eliminate_zeros()
    lift = lift.T.tocsr()
    stored = {"lift": lift.data, "indices": lift.indices, "offsets": lift.indptr}
    return {"keys": keys, "columns": columns, **stored}


def _found(keys: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which of `wanted` are among the sorted keys, and where."""
    places = keys.searchsorted(wanted)
    inside = np.flatnonzero(places < len(keys))
    found = inside[keys[places[inside]] == wanted[inside]]
    return found, places[found]


def _narrowed(bags: Bags, columns: np.ndarray) -> Bags:
    found, column = _found(columns, bags.indices)
    return matrix(entry_rows(bags)[found], column, (bags.shape[0], len(columns)), bags.data[found])


def _recall(cue: Cue, table: CandidateTable, counts: Arrays) -> np.ndarray:
    found, key = _found(counts["keys"], cue.key)
    row = cue.row[found]
    if cue.contexts is None:
        lift = counts["lift"][key]
    else:
        shape = len(counts["columns"]), len(counts["keys"])
        stored = sparse.csr_array((counts["lift"], counts["indices"], counts["offsets"]), shape)
        documents, document = np.unique(table.row_document[row], return_inverse=True)
        contexts = _narrowed(unit_rows(cue.contexts[documents], 1), counts["columns"])
        lift = 2 * cells(contexts @ stored, document, key)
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
    return {name: _recall(cue, table, part(name, arrays)) for name, cue in cues.items()}
