"""The pair features and term vectors that users bring."""

import zipfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from conceptax.datasets.files import PathLike
from conceptax.datasets.join import Block
from conceptax.datasets.kb import KnowledgeBase
from conceptax.datasets.names import fold
from conceptax.errors import InputError, require, warn

type Feature = Callable[[list[str], list[str]], ArrayLike]
"""One number for each pair, from the targets' and the neighbours' names."""
type Vectors = Mapping[str, ArrayLike] | Callable[[list[str]], ArrayLike]
"""A vector for each term: a mapping, or a function such as an embedding model's `encode`."""


@dataclass(frozen=True, eq=False)
class VectorTable:
    """The user's vectors for the terms at hand, scaled to length 1."""

    terms: np.ndarray
    vectors: np.ndarray

    @classmethod
    def of(cls, vectors: Vectors, kb: KnowledgeBase, terms: np.ndarray) -> Self:
        terms = np.unique(terms)
        names = kb.names(terms)
        table = np.asarray(vectors(names) if callable(vectors) else _look_up(vectors, names), "f4")
        require(
            table.ndim == 2 and len(table) == len(names) and np.isfinite(table).all(),
            f"vectors must give one finite vector a term: {len(names)} terms got {table.shape}",
        )
        return cls(terms, table / np.maximum(np.linalg.norm(table, axis=1, keepdims=True), 1e-30))


def _look_up(vectors: Mapping[str, ArrayLike], names: Sequence[str]) -> list[ArrayLike]:
    spellings = {fold(name): name for name in vectors}
    keys = [name if name in vectors else spellings.get(fold(name)) for name in names]
    if missing := keys.count(None):
        example = names[keys.index(None)]
        warn(f"{missing:,} of {len(names):,} terms, such as {example!r}, have no vector and get 0")
    zero = np.zeros_like(next(iter(vectors.values())))
    return [zero if key is None else vectors[key] for key in keys]


def user_feature(name: str, feature: Feature, block: Block) -> np.ndarray:
    """The feature for each of the block's pairs. It is asked only about real neighbours."""
    source, asked = block.source, np.flatnonzero(block.is_context)
    values = np.zeros(len(block.is_context), np.float32)
    if len(asked):
        names = np.array(source.kb.names(source.slots.term[source.span]), object)
        targets, neighbours = names[block.pair_target[asked]], names[block.pair_neighbour[asked]]
        given = np.asarray(feature(targets.tolist(), neighbours.tolist()), np.float32)
        require(
            given.shape == asked.shape and np.isfinite(given).all(),
            f"the feature {name!r} must give one finite number a pair: "
            f"{len(asked)} pairs got shape {given.shape}",
        )
        values[asked] = given
    return values


def read_vectors(path: PathLike) -> dict[str, np.ndarray]:
    """Read a file written by `np.savez(path, terms=..., vectors=...)`."""
    try:
        with np.load(path, allow_pickle=False) as arrays:
            return dict(
                zip(map(str, arrays["terms"]), arrays["vectors"].astype(np.float32), strict=True)
            )
    except (OSError, EOFError, ValueError, KeyError, TypeError, zipfile.BadZipFile):
        raise InputError(f"{path}: is not a .npz file of `terms` and as many `vectors`") from None
