"""Newton's method from where Adam stopped, and the Gaussian that the curvature there gives.

Adam's steps have one size, so it stops short for a parameter whose scale is far from 1. Curvature
comes from differences of gradients, taken along axes that are rescaled until they suit it.
"""

from collections.abc import Callable, Sequence

import numpy as np

from conceptax.inference.density import Whitening

type Evaluate = Callable[[Sequence[np.ndarray]], tuple[np.ndarray, np.ndarray]]
"""The log density and its gradient at each of some points."""

_FIRST_NUDGE = 0.02
_MOST_STEPS = 30
_LEAST_GAIN = 0.5
_SHRINKAGES = 0.25 ** np.arange(10)
# A nudge should be from 1/150 of a standard deviation to five of them.
_FLATTEST, _STEEPEST = 4e-5, 25
_SHARPEST = 1e5
_TRIAL_DRAWS = 16


def settle(exact: Evaluate, rough: Evaluate, point: np.ndarray) -> tuple[Whitening, bool]:
    """The Laplace approximation, and whether it is at a mode. `rough` may see part of the data."""
    nudges, dtype = _FIRST_NUDGE * np.eye(len(point)), point.dtype
    (value,), (gradient,) = exact([point])
    for _ in range(_MOST_STEPS):
        above, below = np.split(rough([*(point + nudges), *(point - nudges)])[1], 2)
        hessian = np.nan_to_num((above - below) @ nudges.T / 2, posinf=0, neginf=0)
        strengths, axes = np.linalg.eigh((hessian + hessian.T) / 2)
        # Away from a mode some directions are flat or curve the wrong way.
        strengths = np.abs(strengths)
        scale = (axes / np.sqrt(np.maximum(strengths, _FLATTEST))).T @ nudges
        slope, before = scale @ gradient, value
        for shrinkage in _SHRINKAGES if slope @ slope > 0.01 else ():
            trial = point + shrinkage * slope @ scale
            (trial_value,), (trial_gradient,) = exact([trial])
            if trial_value > value and np.isfinite(trial_gradient).all():
                point, value, gradient = trial, trial_value, trial_gradient
                break
        is_scaled = strengths.min() > _FLATTEST and strengths.max() < _STEEPEST
        if is_mode := bool(is_scaled and value - before < _LEAST_GAIN):
            break
        nudges = scale / 2
    # A density with no upper bound seems to peak where the numbers run out of digits.
    sharpness = np.abs(point) * np.linalg.norm(np.linalg.inv(scale), axis=1)
    is_mode &= bool(sharpness.max() < _SHARPEST)
    return Whitening(point.astype(dtype), scale.astype(dtype)), is_mode


def is_near_gaussian(evaluate: Evaluate, laplace: Whitening) -> bool:
    """Not so in the neck of a hierarchical prior's funnel, whose mode is nothing like its draws."""
    size = len(laplace.origin)
    noise = np.random.default_rng(0).normal(size=(_TRIAL_DRAWS, size))
    at_mode, *at_draws = evaluate([laplace.origin, *(laplace.origin + noise @ laplace.scale)])[0]
    return bool(at_mode - np.mean(at_draws) < 10 + 5 * size)
