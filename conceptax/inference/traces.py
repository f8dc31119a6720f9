"""Fits as ArviZ `DataTree`s, and those trees as stored arrays."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import jax
import numpy as np
from numpyro import handlers

from conceptax.errors import warn

if TYPE_CHECKING:
    import pandas as pd
    from xarray import DataTree

    from conceptax.inference.fitting import Posterior

WORST_R_HAT = 1.01


def plate_dimensions(prior: Callable[[], Any]) -> dict[str, list[str]]:
    """For each site, the names of the plates that it is in, outermost first."""
    dimensions = {}

    def look() -> None:
        for name, site in handlers.trace(handlers.seed(prior, 0)).get_trace().items():
            plates = sorted(site.get("cond_indep_stack", ()), key=lambda plate: plate.dim)
            if site["type"] == "sample":
                dimensions[name] = [plate.name for plate in plates]

    jax.eval_shape(look)
    return dimensions


def posterior_trace(
    posterior: Posterior,
    log_likelihood: np.ndarray,
    documents: Sequence[Any],
    dims: Mapping[str, list[str]],
    coords: Mapping[str, Sequence[Any]],
) -> DataTree:
    """A tree whose observations are documents. `log_likelihood` is (chain, draw, document)."""
    import arviz as az

    # PSIS refuses a document whose likelihood is the same in every draw, as when no neighbour
    # bears on its labels. Noise about the size of float32's rounding of a sum breaks those ties.
    noise = np.random.default_rng(0).normal(0, 1e-5, log_likelihood.shape)
    groups = {"posterior": posterior.values, "log_likelihood": {"labels": log_likelihood + noise}}
    if posterior.statistics:
        groups["sample_stats"] = posterior.statistics
    return az.from_dict(
        groups,
        dims={**dims, "labels": ["document"]},
        coords={**coords, "document": list(documents)},
        check_conventions=False,
    )


def sampling_problems(trace: DataTree) -> list[str]:
    """Reasons to distrust a NUTS fit; none for the other methods."""
    import arviz as az

    if "sample_stats" not in trace:
        return []
    problems = []
    diverging = trace["sample_stats"]["diverging"]
    if count := int(diverging.sum()):
        problems.append(f"{count:,} of {diverging.size:,} transitions diverged")
    if diverging.sizes["chain"] > 1 and diverging.sizes["draw"] >= 4:
        posterior = trace["posterior"].to_dataset()
        with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
            r_hats = az.rhat(posterior).fillna(np.inf)
        # Some entries never vary, such as the zeros of a Cholesky factor.
        varies = posterior.max(["chain", "draw"]) > posterior.min(["chain", "draw"])
        worst, name = max(
            (float(each.max()), name) for name, each in r_hats.where(varies, 0).items()
        )
        if worst > WORST_R_HAT:
            problems.append(f"R-hat of {name} is {worst:.3f}, above {WORST_R_HAT}; draw more")
    return problems


def parameter_table(trace: DataTree) -> pd.DataFrame:
    """`az.summary`, less the columns that mean nothing for MAP or SVI."""
    import arviz as az

    sampled = "sample_stats" in trace
    # One draw has no spread.
    with warnings.catch_warnings(action="ignore", category=RuntimeWarning):
        table = az.summary(trace, kind="all" if sampled else "stats", round_to="none")
    if trace["posterior"].sizes["draw"] == 1:
        table = table[["mean"]].rename(columns={"mean": "mode"})
    return table.reset_index(names="parameter")


def warn_of_sampling_problems(trace: DataTree) -> None:
    if problems := sampling_problems(trace):
        warn(f"NUTS may not have converged: {'; '.join(problems)}")


def tree_to_arrays(trace: DataTree) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """A JSON description of the tree, and its arrays by `group/variable`."""
    layout, arrays = {}, dict[str, np.ndarray]()
    for group, node in trace.children.items():
        layout[group] = {
            "coords": {
                str(name): values.to_numpy().tolist() for name, values in node.coords.items()
            },
            "dims": {str(name): list(values.dims) for name, values in node.data_vars.items()},
        }
        arrays |= {f"{group}/{name}": each.to_numpy() for name, each in node.data_vars.items()}
    return layout, arrays


def tree_from_arrays(layout: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> DataTree:
    import xarray as xr

    return xr.DataTree.from_dict(
        {
            group: xr.Dataset(
                {
                    name: (dims, arrays[f"{group}/{name}"].copy())
                    for name, dims in node["dims"].items()
                },
                node["coords"],
            )
            for group, node in layout.items()
        }
    )
