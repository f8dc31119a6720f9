"""Chains of the Gibbs sampler, spread over cores and devices.

Shards of documents are sampled side by side, each against its own copy of the word counts, and
the copies are merged after every sweep. All state stays on the devices between sweeps, unless it
is too large for them: then the shards wait on the host, and take turns.
"""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental import multihost_utils

from conceptax.datasets.corpus import Units
from conceptax.inference.devices import (
    chain_groups,
    kernel,
    local_copy,
    map_first_axis,
    on_cpu,
    room_for_data,
    sharding,
)
from conceptax.inference.topics import steps
from conceptax.inference.topics.layout import Layout, columns_for, lay_out
from conceptax.inference.topics.loops import add_at
from conceptax.inference.topics.steps import Design, Own, Shared, Sizes, Summands
from conceptax.threads import core_count

_LEAST_SHARD_TOKENS = 100_000
_MOST_CPU_SHARDS = 8


class Snapshot(NamedTuple):
    """Chains on the host. The first axis is the chain."""

    topics: np.ndarray
    """Each unit's topic, in the corpus's order."""
    alpha: np.ndarray
    beta: np.ndarray


class Group(NamedTuple):
    """Chains that share their devices and move as one batch, with this process's shards."""

    shared: Shared
    own: dict[int, Own]


def _devices_needed(units: Units, topics: int, chains: int) -> float:
    """To hold the layout, and each chain's topics and document counts before and after a sweep."""
    sentences, documents = len(units.lengths), int(units.document[-1]) + 1
    of_chain = 12 * sentences + 8 * documents * columns_for(2 * topics)
    return (8 * len(units.words) + 12 * sentences + chains * of_chain) / room_for_data()


def default_shards(units: Units, topics: int, chains: int, exact: bool) -> int:
    """Enough to keep the hardware busy that the chains alone would leave idle, and to fit in it."""
    if exact:
        return 1
    if jax.process_count() > 1:
        return jax.device_count()
    workers = jax.device_count()
    if workers == 1 and on_cpu():
        workers = min(core_count(), _MOST_CPU_SHARDS * chains)
    busy = min(workers // chains, len(units.words) // _LEAST_SHARD_TOKENS)
    return max(1, busy, math.ceil(_devices_needed(units, topics, chains)))


def _sample(design: Design, *arguments: Any) -> tuple[Own, Summands]:
    mapped = map_first_axis(
        partial(steps.sample_shard, design), [False, False, True, True, True, False]
    )
    own, summands = mapped(*arguments)
    return own, jax.tree.map(lambda each: each[:, None], summands)


def _merge(design: Design, sizes: Sizes, before: Shared, parts: list[Summands]) -> Any:
    return map_first_axis(partial(steps.merge, design), [False, True, True])(sizes, before, parts)


@partial(jax.jit, static_argnums=(0, 1, 2))
def _count(documents: int, vocabulary: int, columns: int, layout: Layout, topics: jax.Array) -> Any:
    def count(topics: jax.Array) -> tuple[jax.Array, jax.Array]:
        is_unit = layout.lengths[layout.length_class] > 0
        by_document = add_at(
            jnp.zeros((documents, columns), jnp.int32),
            (layout.document, topics),
            is_unit.astype(jnp.int32),
        )
        piece_topic = jnp.append(topics.ravel(), 0)[layout.pieces.unit]
        by_word = jnp.zeros((vocabulary, columns), jnp.int32)
        for words in layout.pieces.word:
            by_word = add_at(by_word, (words, piece_topic), 1)
        return by_document, jnp.pad(by_word, [(0, 1), (0, 0)])[None]

    return map_first_axis(count, [True])(topics)


@partial(jax.jit, static_argnums=0)
def _share(dtype: type, parts: list[jax.Array], alpha: Any, beta: Any) -> Shared:
    by_word = jnp.concatenate(parts, axis=1).sum(1)
    return Shared(by_word.astype(dtype), by_word.sum(1), alpha, beta)


class Sampler:
    def __init__(
        self,
        units: Units,
        documents: int,
        vocabulary: int,
        topics: int,
        design: Design,
        chains: int,
        shards: int,
        seed: int,
    ) -> None:
        self.design, self.vocabulary = design, vocabulary
        # On a small corpus, copying and merging the word counts is much of a CPU's sweep.
        is_small = on_cpu() and np.bincount(units.words).max() < 2**15
        self.count_type = np.int16 if is_small else np.int32
        self.sizes = Sizes(np.float32(len(units.words)), np.float32(units.lengths.max()))
        layouts, self.place, self.first_documents = lay_out(
            units, documents, vocabulary, topics, shards, design.exact
        )
        self.grid = (shards, *layouts[0].document.shape)

        # A chain's shards have a device each if there are enough, and otherwise share one.
        available = jax.devices()
        self.spread = 1 < shards <= len(available)
        span = shards if self.spread else 1
        teams = [
            available[start : start + span] for start in range(0, len(available) - span + 1, span)
        ]
        self.chains = chain_groups(chains, len(teams))
        self.devices = [teams[number % len(teams)] for number in range(len(self.chains))]
        self.tasks = [
            (group, shard)
            for group in range(len(self.chains))
            for shard in range(shards)
            if self._device(group, shard).process_index == jax.process_index()
        ]
        places = {(shard, self._device(group, shard)) for group, shard in self.tasks}
        self.is_resident = self.spread or _devices_needed(units, topics, chains) <= 1
        self.layouts = {
            (shard, device): self._kept(layouts[shard], device) for shard, device in places
        }
        seeds = np.random.default_rng([seed, 1]).integers(
            2**32, size=(chains, shards, 2), dtype=np.uint32
        )
        self.keys = {
            (group, shard): jax.random.wrap_key_data(
                jax.device_put(seeds[self.chains[group], shard], self._device(group, shard)),
                impl="threefry2x32",
            )
            for group, shard in self.tasks
        }

    def _device(self, group: int, shard: int) -> jax.Device:
        return self.devices[group][shard if self.spread else 0]

    def _kept[Tree](self, tree: Tree, device: jax.Device) -> Tree:
        return jax.device_put(tree, device) if self.is_resident else jax.device_get(tree)

    def _gather(self, group: int, parts: list[Any]) -> list[Any]:
        """Shards on several devices become one split array, whose sum is an all-reduce."""
        if not self.spread:
            return parts
        split = sharding(self.devices[group], None, "device")

        def whole(*each: jax.Array) -> jax.Array:
            shape = (len(each[0]), self.grid[0], *each[0].shape[2:])
            return jax.make_array_from_single_device_arrays(shape, split, list(each))

        return [jax.tree.map(whole, *parts)]

    def start(self, snapshot: Snapshot) -> list[Group]:
        placed = np.zeros((len(snapshot.topics), np.prod(self.grid)), np.int32)
        placed[:, self.place] = snapshot.topics
        placed = placed.reshape(-1, *self.grid)
        count = snapshot.alpha.shape[1]
        shape = int(np.diff(self.first_documents).max()), self.vocabulary, columns_for(count)
        alpha = np.pad(snapshot.alpha, [(0, 0), (0, shape[2] - count)])
        groups = []
        for number, chains in enumerate(self.chains):
            own, parts = {}, []
            for shard in [shard for group, shard in self.tasks if group == number]:
                device = self._device(number, shard)
                topics = jax.device_put(placed[chains, shard], device)
                by_document, by_word = _count(*shape, self.layouts[shard, device], topics)
                own[shard] = self._kept(Own(by_document, topics), device)
                parts.append(by_word)
            priors = alpha[chains], snapshot.beta[chains]
            groups.append(Group(_share(self.count_type, self._gather(number, parts), *priors), own))
        return groups

    @contextmanager
    def sweeper(self) -> Iterator[Callable[[list[Group], int], tuple[list[Group], list[Any]]]]:
        """Yield a function that runs one sweep, and returns the new state and its records."""
        with ThreadPoolExecutor(min(len(self.tasks), core_count())) as pool:
            # A CPU runs one thread's calls in turn, so each task needs a thread of its own.
            threaded = on_cpu() and len(self.tasks) > 1
            yield partial(self._sweep, pool.map if threaded else map)

    def _sweep(
        self, run: Callable[..., Any], groups: list[Group], number: int
    ) -> tuple[list[Group], list[Any]]:
        def sample(task: tuple[int, int]) -> tuple[Own, Summands]:
            (group, shard), device = task, self._device(*task)
            shared, own = groups[group].shared, groups[group].own[shard]
            shared = local_copy(shared, device) if self.spread else shared
            arguments = self.layouts[shard, device], shared, own, self.keys[task], np.int32(number)
            own, summands = kernel(_sample)(self.design, self.sizes, *arguments)
            own = own if self.is_resident else jax.device_get(own)
            return own, jax.block_until_ready(summands) if on_cpu() else summands

        sampled = dict(zip(self.tasks, run(sample, self.tasks), strict=True))

        def merge(group: int) -> tuple[Group, Any]:
            mine = {shard: each for (owner, shard), each in sampled.items() if owner == group}
            parts = self._gather(group, [summands for _, summands in mine.values()])
            shared, record = kernel(_merge)(self.design, self.sizes, groups[group].shared, parts)
            own = {shard: own for shard, (own, _) in mine.items()}
            return Group(shared, own), jax.block_until_ready(record) if on_cpu() else record

        # Collectives must start in the same order everywhere.
        in_turn = self.spread or len(groups) == 1
        merged = list((map if in_turn else run)(merge, range(len(groups))))
        return [group for group, _ in merged], [record for _, record in merged]

    def _collect(self, groups: list[Group], field: str) -> np.ndarray:
        """A field of `Own` from every shard of every process, as (chain, shard, ...)."""
        arrays = []
        for group in groups:
            local = np.stack([getattr(own, field) for own in group.own.values()])
            if jax.process_count() > 1:
                local = multihost_utils.process_allgather(local, tiled=True)
            arrays.append(local.swapaxes(0, 1))
        return np.concatenate(arrays)

    @staticmethod
    def _alpha(groups: list[Group]) -> np.ndarray:
        alpha = np.concatenate([group.shared.alpha for group in groups])
        return alpha[:, alpha[0] > 0]

    def snapshot(self, groups: list[Group]) -> Snapshot:
        topics = self._collect(groups, "topics")
        beta = np.concatenate([group.shared.beta for group in groups])
        in_order = topics.reshape(len(topics), -1).astype(np.int16)[:, self.place]
        return Snapshot(in_order, self._alpha(groups), beta)

    def counts(self, groups: list[Group]) -> tuple[np.ndarray, np.ndarray]:
        """n_dk as (chain, document, topic) and n_kw as (chain, topic, word)."""
        topics, by_shard = self._alpha(groups).shape[1], self._collect(groups, "by_document")
        sizes = np.diff(self.first_documents)
        by_document = np.concatenate(
            [by_shard[:, shard, :size, :topics] for shard, size in enumerate(sizes)], axis=1
        )
        by_word = np.concatenate([group.shared.by_word for group in groups], dtype=np.int32)
        return by_document, by_word[:, :-1, :topics].swapaxes(1, 2)
