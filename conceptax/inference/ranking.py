"""Each slot's concepts, from the likeliest down."""

from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from conceptax.datasets.ragged import expand, offsets_of, owners


class Ranking(NamedTuple):
    lengths: np.ndarray
    """How many concepts are held for each slot."""
    concept: np.ndarray
    columns: dict[str, np.ndarray]
    """`p`, and `lower` and `upper` if an interval was asked for."""

    @classmethod
    def of(
        cls,
        lengths: np.ndarray,
        concept: np.ndarray,
        columns: dict[str, np.ndarray],
        top: int | None,
    ) -> Self:
        """Sort each slot's entries by `p`. Ties keep the knowledge base's order."""
        p, starts = columns["p"].astype(np.float32, copy=False), offsets_of(lengths)[:-1]
        held = np.minimum(lengths, top) if top else lengths
        # The least of any `top` entries bounds the cut, and the first ones are the best guess.
        floor = np.minimum.reduceat(p[expand(starts, held)[1]], offsets_of(held)[:-1])
        contenders = np.flatnonzero(p >= np.repeat(floor, lengths))
        first = contenders.searchsorted(starts)
        # Non-negative floats order as their bits do, so one integer holds the slot, the
        # probability and the entry, and a plain sort, which uses SIMD, ranks them all.
        width = len(p).bit_length()
        keys = (owners(np.diff(first, append=len(contenders))) << 30) - p[contenders].view(np.int32)
        best = np.sort((keys << width) | contenders)[expand(first, held)[1]] & ((1 << width) - 1)
        return cls(held, concept[best], {name: values[best] for name, values in columns.items()})

    @classmethod
    def concatenate(cls, parts: Sequence[Self], names: Sequence[str]) -> Self:
        whole = np.empty(0, np.int32)
        return cls(
            np.concatenate([whole, *(part.lengths for part in parts)]),
            np.concatenate([whole, *(part.concept for part in parts)]),
            {
                name: np.concatenate([[], *(part.columns[name] for part in parts)]).clip(0, 1)
                for name in names
            },
        )
