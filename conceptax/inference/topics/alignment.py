"""Matching topics across chains, whose labels are arbitrary, and the trace that follows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment

STABLE = 0.75
"""The least similarity, to its match in every other chain, of a topic that is called stable."""
_TRACED_WORDS = 5


def _profiles(by_word: np.ndarray) -> np.ndarray:
    """How each topic's √φ departs from the corpus's, so that common words do not make all alike."""
    overall = np.sqrt(by_word.sum(0) / by_word.sum())
    roots = np.sqrt(by_word / np.maximum(by_word.sum(1, keepdims=True), 1), dtype=np.float32)
    profiles = roots - np.outer(roots @ overall, overall)
    lengths = np.linalg.norm(profiles, axis=1, keepdims=True)
    # A topic that holds the whole corpus departs in no direction, and is its own profile.
    return np.where(lengths > 1e-3, profiles / np.maximum(lengths, 1e-3), roots)


def align(by_word: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each chain, its topic that matches each of the first chain's, and how similar it is."""
    chains, topics, _ = by_word.shape
    matches, similarities = np.tile(np.arange(topics), (chains, 1)), np.ones((chains, topics))
    reference = _profiles(by_word[0]) if chains > 1 else None
    for chain in range(1, chains):
        similarity = reference @ _profiles(by_word[chain]).T
        rows, matches[chain] = linear_sum_assignment(similarity, maximize=True)
        similarities[chain] = similarity[rows, matches[chain]].clip(-1, 1)
    return matches, similarities


def topic_trace(
    log_joints: np.ndarray,
    draws: dict[str, np.ndarray],
    matches: np.ndarray,
    learned: Sequence[str],
    vocabulary: Sequence[str],
) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """The stored form of a fit's `DataTree`. Arrays come as (chain, sweep or draw, ...)."""

    def aligned(values: np.ndarray) -> np.ndarray:
        return np.stack([own[..., match] for own, match in zip(values, matches, strict=True)])

    phi = aligned(draws["phi"]).swapaxes(2, 3)
    words = np.argsort(-phi[0].mean(0), axis=1, kind="stable")[:, :_TRACED_WORDS]
    by_draw, by_topic = ["chain", "draw"], ["chain", "draw", "topic"]
    posterior = {
        "log_joint": (by_draw, draws["log_joint"]),
        "theta_mean": (by_topic, aligned(draws["theta_mean"])),
        "token_share": (by_topic, aligned(draws["token_share"])),
        "phi": ([*by_topic, "word_rank"], np.take_along_axis(phi, words[None, None], axis=3)),
    }
    priors = {"alpha": (by_topic, aligned(draws["alpha"])), "beta": (by_draw, draws["beta"])}
    groups = {
        "posterior": posterior | {name: priors[name] for name in learned},
        "sweeps": {"log_joint": (["chain", "sweep"], log_joints)},
        "constant_data": {
            "word": (["topic", "word_rank"], np.array(vocabulary[: int(words.max()) + 1])[words])
        },
    }
    layout, arrays = {}, dict[str, np.ndarray]()
    for group, variables in groups.items():
        sizes = {
            name: size
            for dims, values in variables.values()
            for name, size in zip(dims, values.shape, strict=True)
        }
        layout[group] = {
            "coords": {name: list(range(size)) for name, size in sizes.items()},
            "dims": {name: dims for name, (dims, _) in variables.items()},
        }
        arrays |= {f"{group}/{name}": values for name, (_, values) in variables.items()}
    return layout, arrays
