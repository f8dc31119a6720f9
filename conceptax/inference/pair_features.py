"""The built-in features of pairs. `Pairs` says what each means."""

from collections.abc import Callable, Iterable

import jax
import jax.numpy as jnp
import numpy as np

from conceptax.datasets.join import Block
from conceptax.datasets.user_features import VectorTable
from conceptax.inference.blocks import Joined
from conceptax.models.segments import segment_sum, take

LOWEST_PMI = -20.0
"""Stands for log 0, the PMI of terms that share no concept."""


def _cosine(joined: Joined) -> jax.Array:
    dot = joined.sum_by_pair(joined.target_share * joined.neighbour_share)
    return jnp.minimum(dot / (joined.of_target("norm") * joined.of_neighbour("norm")), 1)


def _context_cosine(joined: Joined) -> jax.Array:
    block = joined.block
    cosines = jnp.where(block.is_pair, _cosine(joined), 0)
    return take(
        segment_sum(cosines, block.pair_target, len(block.slot["total"])), block.pair_target
    )


def _pmi(joined: Joined) -> jax.Array:
    ratio = joined.sum_by_pair(joined.target_share * joined.matches.lift)
    return jnp.maximum(jnp.log(ratio), LOWEST_PMI)


def _jensen_shannon(joined: Joined) -> jax.Array:
    """Mass on concepts that are not shared counts in full, so the matches suffice."""
    p, q = joined.target_share, joined.neighbour_share
    saved = joined.sum_by_pair(p * jnp.log2(p / (p + q)) + q * jnp.log2(q / (p + q)))
    return jnp.clip(1 + saved / 2, 0, 1)


def _difference(joined: Joined, column: str) -> jax.Array:
    return jnp.abs(joined.of_target(column) - joined.of_neighbour(column))


BUILT_IN: dict[str, Callable[[Joined], jax.Array]] = {
    "cosine": _cosine,
    "pmi": _pmi,
    "jensen_shannon": _jensen_shannon,
    "target_overlap": lambda joined: joined.sum_by_pair(joined.target_share),
    "neighbour_overlap": lambda joined: joined.sum_by_pair(joined.neighbour_share),
    "distance": lambda joined: jnp.maximum(_difference(joined, "position"), 1),
    "same_sentence": lambda joined: _difference(joined, "sentence") == 0,
    "context_size": lambda joined: jnp.maximum(joined.of_target("context_size"), 1),
    "context_cosine": _context_cosine,
    "target_entropy": lambda joined: joined.of_target("entropy"),
    "neighbour_entropy": lambda joined: joined.of_neighbour("entropy"),
    "target_count": lambda joined: joined.of_target("total"),
    "neighbour_count": lambda joined: joined.of_neighbour("total"),
}
PLACE_FEATURES = frozenset({"distance", "same_sentence"})
VECTOR_FEATURES = frozenset({"vectors", "vector_cosine", "target_row", "neighbour_row"})


def slot_columns(
    block: Block, names: frozenset[str], table: VectorTable | None
) -> dict[str, np.ndarray]:
    """What these features need to know of each slot, from the host."""
    source = block.source
    slots, span, prior = source.slots, source.span, source.prior
    columns = {"position": slots.position[span], "sentence": slots.sentence[span]}
    columns["total"] = source.totals
    if names & {"cosine", "context_cosine"}:
        columns["norm"] = np.sqrt(source.sum_by_slot(prior * prior))
    if names & {"target_entropy", "neighbour_entropy"}:
        columns["entropy"] = -source.sum_by_slot(prior * np.log(prior))
    if "context_size" in names:
        columns["context_size"] = np.bincount(
            block.pair_target, block.is_context, len(source.totals)
        )
    if table is not None:
        columns["row"] = table.terms.searchsorted(slots.term[span])
    return columns


def compute_features(
    joined: Joined, names: Iterable[str], vectors: jax.Array | None
) -> dict[str, jax.Array]:
    """The user's features, and those of `names` that have one value a pair."""
    features = {name: BUILT_IN[name](joined).astype(float) for name in names if name in BUILT_IN}
    if vectors is not None:
        target, neighbour = joined.of_target("row"), joined.of_neighbour("row")
        of_vectors = {
            "target_row": target,
            "neighbour_row": neighbour,
            "vector_cosine": (take(vectors, target) * take(vectors, neighbour)).sum(-1),
        }
        features |= {name: of_vectors[name] for name in names if name in of_vectors}
    return features | joined.block.user_features
