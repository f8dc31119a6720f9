"""A block on the device: padded to one of a few shapes, with its matches spelled out."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np

from conceptax.datasets.join import FULL, Block, Sizes
from conceptax.datasets.ragged import bucket, offsets_of, padded
from conceptax.models.evidence import Matches
from conceptax.models.segments import segment_sum, take

_SMALL = Sizes(slots=1 << 10, entries=1 << 13, pairs=1 << 12, matches=1 << 14)


def room_for(sizes: Sizes) -> Sizes:
    """A small shape for short queries, a full one for batches, and larger ones where needed."""
    if all(size <= room for size, room in zip(sizes, _SMALL, strict=True)):
        return _SMALL
    if sizes.slots <= _SMALL.slots and sizes.entries <= _SMALL.entries:
        least = FULL._replace(slots=_SMALL.slots, entries=_SMALL.entries)
    else:
        least = FULL
    return Sizes(*(bucket(size, room) for size, room in zip(sizes, least, strict=True)))


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class PaddedBlock:
    """The shared entries, then one entry a slot for all its other concepts, then padding.

    Concepts that no neighbour has keep their proportions, so together they need only one entry.
    Padding has the id one past the last slot, which reductions drop.
    """

    entry: dict[str, Any]
    slot: dict[str, Any]
    pair_target: Any
    pair_neighbour: Any
    is_pair: Any
    user_features: dict[str, Any]
    match_count: Any
    match_room: int = field(metadata={"static": True})

    @classmethod
    def of(
        cls,
        block: Block,
        slot_columns: Mapping[str, np.ndarray],
        user_features: Mapping[str, np.ndarray],
    ) -> Self:
        source, shared, sizes = block.source, block.shared, block.sizes
        slots, span, room = source.slots, source.span, room_for(sizes)
        first_pair = np.zeros(sizes.slots, np.int64)
        first_pair[block.targets] = offsets_of(slots.window_size[block.target_slots])[:-1]
        by_slot = {
            "pair_base": first_pair - (slots.window_start[span] - span.start),
            **slot_columns,
        }
        first_match = offsets_of(shared.matches)

        def by_entry(values: np.ndarray, fill: int) -> np.ndarray:
            return _padded_32(values, room.entries, fill)

        return cls(
            entry={
                "prior": by_entry(block.lumped_prior, 1),
                "slot": by_entry(np.append(shared.slot, np.arange(sizes.slots)), room.slots),
                "concept_probability": by_entry(shared.concept_probability, 1),
                "last_match": by_entry(first_match[1:], room.matches),
                "shift": by_entry(shared.run_start - first_match[:-1], 0),
            },
            slot={name: _padded_32(each, room.slots + 1, 0) for name, each in by_slot.items()},
            pair_target=_padded_32(block.pair_target, room.pairs, 0),
            pair_neighbour=_padded_32(block.pair_neighbour, room.pairs, 0),
            is_pair=padded(block.is_context, room.pairs, False, bool),
            user_features={
                name: _padded_32(each, room.pairs, 0) for name, each in user_features.items()
            },
            match_count=np.int32(sizes.matches),
            match_room=room.matches,
        )


def _padded_32(values: np.ndarray, size: int, fill: int) -> np.ndarray:
    return padded(values, size, fill, np.float32 if values.dtype.kind == "f" else np.int32)


class Joined:
    """A padded block's matches, spelled out. For use inside a kernel."""

    def __init__(self, block: PaddedBlock) -> None:
        self.block = block
        entry, number = block.entry, jnp.arange(block.match_room, dtype=jnp.int32)
        prior, slot = entry["prior"], entry["slot"]
        is_match = number < block.match_count
        ended = segment_sum(jnp.ones_like(slot), entry["last_match"], len(number))
        own = jnp.where(is_match, jnp.cumsum(ended), 0)
        other = jnp.where(is_match, number + take(entry["shift"], own), 0)
        other += other >= own  # step over the entry itself

        pair = take(take(block.slot["pair_base"], slot), own) + take(slot, other)
        self.target_share, self.neighbour_share = take(prior, own), take(prior, other)
        """P(c|t) and P(c|t_l) for each match."""
        self._pair = jnp.where(is_match, pair, len(block.is_pair))
        self.matches = Matches(
            entry=jnp.where(is_match, own, len(prior)),
            pair=jnp.where(is_match, pair, 0),
            lift=take(prior / entry["concept_probability"], other),
        )

    def sum_by_pair(self, values: jax.Array) -> jax.Array:
        return segment_sum(values, self._pair, len(self.block.is_pair))

    def of_target(self, column: str) -> jax.Array:
        return take(self.block.slot[column], self.block.pair_target)

    def of_neighbour(self, column: str) -> jax.Array:
        return take(self.block.slot[column], self.block.pair_neighbour)
