"""Labelled documents as batches for a fit. Pair features are computed here, once."""

import heapq
from typing import Any, NamedTuple

import jax
import numpy as np

from conceptax.datasets.join import Block, map_blocks
from conceptax.datasets.ragged import expand, offsets_of
from conceptax.inference.devices import on_cpu
from conceptax.inference.posterior import Problem, make_problem
from conceptax.inference.predictor import Predictor
from conceptax.inference.relatedness import ONE_AT_A_TIME
from conceptax.models.evidence import Matches

# A CPU wants a batch in its cache; an accelerator wants enough work to fill it.
CPU_BATCH_LOAD, _ACCELERATOR_BATCH_LOAD = 1 << 17, 1 << 22
_LEAST_DOCUMENTS = 4
"""In a batch: with fewer, padding to the largest batch would dominate."""


class Observations(NamedTuple):
    """Each observation's slot, in rising order, and the credit for each of that slot's entries."""

    slot: np.ndarray
    credit_start: np.ndarray
    credit: np.ndarray


class Batch(NamedTuple):
    """An observation's likelihood is the sum of its credits times their entries' posteriors."""

    problem: Problem
    credit: Any
    credit_entry: Any
    credit_observation: Any
    observation_document: Any
    target_document: Any
    pair_target: Any
    is_document: Any


type _Tables = dict[str, dict[str, np.ndarray]]
"""Columns by table. A column named after another table holds row numbers of that table."""


def make_batches(
    predictor: Predictor, observations: Observations, every_pair: bool
) -> tuple[Batch, np.ndarray, np.ndarray]:
    """Batches of whole documents, stacked; the documents' numbers; and their flat places.

    Pairs that share no concept cannot move a posterior, and are kept only for `every_pair`.
    """
    slots = predictor.slots
    wanted = np.zeros(len(slots), bool)
    wanted[observations.slot] = True
    parts = map_blocks(
        lambda block: _tables(block, predictor, observations, every_pair),
        predictor.kb,
        slots,
        wanted,
    )
    tables = _concatenate(parts)
    documents, target_document = np.unique(tables["target"].pop("number"), return_inverse=True)
    tables["target"]["document"] = target_document
    tables["document"] = {}

    document_of = {"document": np.arange(len(documents)), "target": target_document}
    for table, parent in [
        ("entry", "target"),
        ("pair", "target"),
        ("observation", "target"),
        ("match", "pair"),
        ("credit", "observation"),
    ]:
        document_of[table] = document_of[parent][tables[table][parent]]
    tables["observation"]["document"] = document_of["observation"]
    load = sum(
        np.bincount(document_of[each], minlength=len(documents)) for each in ("entry", "match")
    )
    batch_of_document = _deal(np.asarray(load))
    count = batch_of_document.max() + 1
    batch_of = {table: batch_of_document[each] for table, each in document_of.items()}
    place = {table: _places(batch, count) for table, batch in batch_of.items()}
    room = {table: int(each.max(initial=0)) + 1 for table, each in place.items()}

    def stacked(table: str, column: str | None = None, fill: Any = None) -> np.ndarray:
        values = np.ones(len(place[table]), bool) if column is None else tables[table][column]
        if column in place:
            values, fill = (
                place[column][values].astype(np.int32),
                room[column] if fill is None else fill,
            )
        result = np.full((count, room[table]), fill or 0, values.dtype)
        result[batch_of[table], place[table]] = values
        return result

    # Padding repeats a real pair, so that a model sees only values that occur.
    features = {
        name.removeprefix("feature "): stacked("pair", name, values[0] if len(values) else 0.5)
        for name, values in tables["pair"].items()
        if name.startswith("feature ")
    }
    matches = Matches(
        stacked("match", "entry"), stacked("match", "pair", 0), stacked("match", "lift")
    )
    batches = Batch(
        Problem(
            stacked("entry", "log_prior"),
            stacked("entry", "target"),
            stacked("target"),
            matches,
            features,
            stacked("pair"),
        ),
        credit=stacked("credit", "value"),
        credit_entry=stacked("credit", "entry", 0),
        credit_observation=stacked("credit", "observation"),
        observation_document=stacked("observation", "document"),
        target_document=stacked("target", "document"),
        pair_target=stacked("pair", "target"),
        is_document=stacked("document"),
    )
    return batches, documents, batch_of_document * room["document"] + place["document"]


def _tables(
    block: Block, predictor: Predictor, observations: Observations, every_pair: bool
) -> _Tables:
    """One block's problem, less all that belongs to no target."""
    padded = predictor.pad(block)
    with ONE_AT_A_TIME:
        problem = make_problem(predictor.signature, predictor.vectors, padded)
    problem = jax.device_get(problem)
    source, shared, sizes = block.source, block.shared, block.sizes

    is_target = np.zeros(sizes.slots, bool)
    is_target[block.targets] = True
    entry_slot = problem.entry_target[: sizes.entries]
    is_entry = is_target[entry_slot]
    entry, pair, lift = (each[: sizes.matches] for each in problem.matches)
    is_match = block.is_context[pair]
    is_pair = block.is_context.copy()
    if not every_pair:
        is_pair &= np.bincount(pair, minlength=sizes.pairs) > 0
    target_number, entry_number, pair_number = (
        np.cumsum(each) - 1 for each in (is_target, is_entry, is_pair)
    )

    # A lumped entry earns the mean credit of its concepts.
    first, stop = observations.slot.searchsorted(block.target_slots[[0, -1]] + [0, 1])
    slot = observations.slot[first:stop] - source.span.start
    observation, own = expand(source.offsets[slot], np.diff(source.offsets)[slot])
    shift = observations.credit_start[first:stop] - source.offsets[slot]
    credit = observations.credit[own + shift[observation]] * source.prior[own]
    lumped = source.slot + len(shared.entry)
    lumped[shared.entry] = np.arange(len(shared.entry))
    keys, cell = np.unique((observation << 32 | lumped[own])[credit > 0], return_inverse=True)
    credit_entry = keys & 0xFFFFFFFF
    credit = np.bincount(cell, credit[credit > 0]) / block.lumped_prior[credit_entry]

    return {
        "target": {"number": source.slots.document[block.target_slots]},
        "entry": {
            "target": target_number[entry_slot[is_entry]],
            "log_prior": problem.log_prior[: sizes.entries][is_entry],
        },
        "pair": {"target": target_number[block.pair_target[is_pair]]}
        | {
            f"feature {name}": each[: sizes.pairs][is_pair]
            for name, each in problem.features.items()
        },
        "match": {
            "entry": entry_number[entry[is_match]],
            "pair": pair_number[pair[is_match]],
            "lift": lift[is_match],
        },
        "observation": {"target": target_number[slot]},
        "credit": {
            "observation": keys >> 32,
            "entry": entry_number[credit_entry],
            "value": credit.astype(np.float32),
        },
    }


def _concatenate(parts: list[_Tables]) -> _Tables:
    starts = {
        table: offsets_of([len(next(iter(part[table].values()))) for part in parts])
        for table in parts[0]
    }
    return {
        table: {
            column: np.concatenate(
                [
                    part[table][column] + starts[column][number]
                    if column in starts
                    else part[table][column]
                    for number, part in enumerate(parts)
                ]
            )
            for column in columns
        }
        for table, columns in parts[0].items()
    }


def _deal(load: np.ndarray) -> np.ndarray:
    """Deal documents into batches of about equal load, the heaviest first."""
    batch_load = CPU_BATCH_LOAD if on_cpu() else _ACCELERATOR_BATCH_LOAD
    count = min(load.sum() // max(batch_load, load.max()), len(load) // _LEAST_DOCUMENTS)
    if count >= 1 or jax.process_count() > 1:
        count = min(count + -count % jax.device_count() or jax.device_count(), len(load))
    heap = [(0, number) for number in range(max(count, 1))]
    batch = np.empty(len(load), np.int64)
    for document in np.argsort(-load, kind="stable").tolist():
        total, batch[document] = heap[0]
        heapq.heapreplace(heap, (total + int(load[document]), heap[0][1]))
    return batch


def _places(batch: np.ndarray, count: int) -> np.ndarray:
    """Each row's place within its batch, in the rows' order."""
    order = np.argsort(batch.astype(np.min_scalar_type(count)), kind="stable")
    places = np.empty(len(batch), np.int64)
    places[order] = expand(np.zeros(count, np.int64), np.bincount(batch, minlength=count))[1]
    return places
