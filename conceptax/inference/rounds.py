"""A fit's batches on the devices: all at once if they fit there, or else a round at a time."""

from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import jax
import numpy as np

from conceptax.inference import devices


class Data(NamedTuple):
    """Batches as (round, device, ...): in one round, each device works on its own batch."""

    shared: Any
    batches: Any
    is_batch: Any
    """False for the copies that fill the last round."""

    @classmethod
    def of(cls, shared: Any, batches: Any, numbers: np.ndarray) -> Self:
        """`numbers` is (round, device), and those past the last batch are copies."""
        count, team = _count(batches), jax.devices()

        def place(array: Any, *axes: str | None) -> jax.Array:
            if numbers.shape[1] == 1 or getattr(array, "committed", False):
                return jax.device_put(array)
            layout, whole = devices.sharding(team, *axes), np.asarray(array)
            return jax.make_array_from_callback(whole.shape, layout, whole.__getitem__)

        return cls(
            jax.tree.map(place, shared),
            jax.tree.map(lambda each: place(each[numbers % count], None, "device"), batches),
            place(numbers < count),
        )

    @property
    def rounds(self) -> int:
        return self.is_batch.shape[0]

    @property
    def is_split(self) -> bool:
        return self.is_batch.shape[1] > 1


def _count(batches: Any) -> int:
    return len(jax.tree.leaves(batches)[0])


class Rounds:
    """`batches` are arrays on the host, stacked along a first axis."""

    def __init__(self, shared: Any, batches: Any) -> None:
        self.batch_count, width = _count(batches), jax.device_count()
        if self.batch_count < width and jax.process_count() == 1:
            width = 1
        self._numbers = np.arange(self.batch_count + -self.batch_count % width).reshape(-1, width)
        self._batches, self.is_split = batches, width > 1
        size = sum(each.nbytes for each in jax.tree.leaves(batches)) / width
        self.is_resident = size <= devices.room_for_data()
        self.first = Data.of(shared, batches, self._numbers[: None if self.is_resident else 1])

    def __len__(self) -> int:
        return len(self._numbers)

    def __getitem__(self, number: int) -> tuple[Data, np.int32]:
        """Data that holds this round, and the round's place in it."""
        if self.is_resident:
            return self.first, np.int32(number)
        return Data.of(self.first.shared, self._batches, self._numbers[[number]]), np.int32(0)

    def pieces(self) -> Iterator[Data]:
        """Every round, in order, in as few pieces as fit."""
        return (self[number][0] for number in range(1 if self.is_resident else len(self)))
