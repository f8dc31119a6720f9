"""Scores of probabilistic predictions, with bootstrap intervals over documents."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

BINS = 15
LOG_LOSS_FLOOR = 1e-4
RESAMPLES = 2000


class Predictions(NamedTuple):
    """One value for each scored mention."""

    document: np.ndarray
    correct: np.ndarray
    """1 or 0, or the share of the tied best answers that are right."""
    confidence: np.ndarray
    """The probability of the best answer."""
    right_probability: np.ndarray


def judge(
    probabilities: np.ndarray, is_right: np.ndarray, offsets: np.ndarray, document: np.ndarray
) -> Predictions:
    """Score each mention's run of outcomes, none of them empty."""
    starts = offsets[:-1]
    confidence = np.maximum.reduceat(probabilities, starts)
    # Ties share the credit, so that neither rounding nor the order of outcomes decides.
    best = probabilities >= np.repeat(confidence, np.diff(offsets)) * (1 - 1e-5)
    correct = np.add.reduceat(best & is_right, starts, dtype=float) / np.add.reduceat(
        best, starts, dtype=float
    )
    return Predictions(
        document, correct, confidence, np.add.reduceat(probabilities * is_right, starts)
    )


def resample_documents(count: int, seed: int) -> np.ndarray:
    """Weights of documents: a row of ones, then one row for each bootstrap resample."""
    generator = np.random.default_rng(seed)
    resamples = [
        np.bincount(generator.integers(count, size=count), minlength=count)
        for _ in range(RESAMPLES)
    ]
    return np.array([np.ones(count), *resamples], np.float32)


def confidence_bins(confidence: np.ndarray) -> np.ndarray:
    return np.minimum((confidence * BINS).astype(int), BINS - 1)


def scores(predictions: Predictions, weights: np.ndarray) -> dict[str, np.ndarray]:
    """Each score under each row of document weights. Equal weights pair the systems compared."""
    _, document = np.unique(predictions.document, return_inverse=True)
    size = weights @ np.bincount(document)

    def mean(values: np.ndarray) -> np.ndarray:
        return weights @ np.bincount(document, values) / size

    gaps = predictions.confidence - predictions.correct
    by_bin = sparse.coo_array((gaps, (document, confidence_bins(predictions.confidence)))).toarray()
    return {
        "accuracy": mean(predictions.correct),
        "log_loss": mean(-np.log(predictions.right_probability + LOG_LOSS_FLOOR)),
        "confidence": mean(predictions.confidence),
        "calibration_error": np.abs(weights @ by_bin).sum(1) / size,
    }


def with_interval(name: str, values: np.ndarray) -> dict[str, float]:
    """The observed value, which comes first, and a 95% interval from the resampled ones."""
    lower, upper = np.quantile(values[1:], [0.025, 0.975])
    return {name: float(values[0]), f"{name}_lower": float(lower), f"{name}_upper": float(upper)}
