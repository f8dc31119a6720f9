"""A fitted relatedness model, and its file."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from conceptax.datasets.files import PathLike
from conceptax.datasets.store import Format
from conceptax.datasets.user_features import Feature, Vectors
from conceptax.display import html_table
from conceptax.errors import require
from conceptax.inference.relatedness import Relatedness
from conceptax.inference.stored_model import describe_model, restore_model
from conceptax.inference.traces import parameter_table, sampling_problems, tree_from_arrays
from conceptax.models.pairs import RelatednessModel

if TYPE_CHECKING:
    import pandas as pd
    from xarray import DataTree

    from conceptax.datasets.labels import ClassMap

FORMAT = Format("relatedness model", version=1)


@dataclass(frozen=True)
class FitInfo:
    method: str
    objective: str
    kb_name: str
    kb_fingerprint: str
    coverage: dict[str, int]
    """How many terms were labelled, how many of those known, and how many of those reachable."""
    class_names: list[str]


@dataclass(frozen=True, eq=False, kw_only=True, repr=False)
class RelatednessFit(Relatedness):
    """Use it wherever `relatedness` is asked for. Prediction averages over its draws."""

    info: FitInfo
    layout: Mapping[str, Any]
    arrays: Mapping[str, np.ndarray]
    draws: Mapping[str, np.ndarray] = field(init=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        by_chain = {
            name: self.arrays[f"posterior/{name}"] for name in self.layout["posterior"]["dims"]
        }
        draws = {name: each.reshape(-1, *each.shape[2:]) for name, each in by_chain.items()}
        object.__setattr__(self, "draws", draws)

    @cached_property
    def trace(self) -> DataTree:
        """For ArviZ: `posterior`, `log_likelihood` by document and, from NUTS, `sample_stats`."""
        return tree_from_arrays(self.layout, self.arrays)

    @property
    def problems(self) -> list[str]:
        """Divergences and a bad R-hat, in words."""
        return sampling_problems(self.trace)

    def summary(self) -> pd.DataFrame:
        """A row for each parameter, with the diagnostics that the method has."""
        return parameter_table(self.trace)

    @property
    def losses(self) -> np.ndarray:
        """The optimiser's loss at each step: the negative ELBO for SVI."""
        return self.arrays["losses"]

    @property
    def class_map(self) -> ClassMap | None:
        """P(class | concept), if the fit was to coarse labels."""
        from conceptax.datasets.labels import ClassMap

        names = self.info.class_names
        return (
            ClassMap(names, self.arrays["class_keys"], self.arrays["class_table"])
            if names
            else None
        )

    def save(self, path: PathLike) -> None:
        description, program = describe_model(self)
        metadata = {
            "info": vars(self.info),
            "model": description,
            "nearest": self.nearest,
            "trace": self.layout,
        }
        FORMAT.save(path, metadata, {**self.arrays, **program})

    def _repr_html_(self) -> str:
        return html_table(self.summary(), repr(self))

    def __repr__(self) -> str:
        info = self.info
        return (
            f"RelatednessFit({self.name}, by {info.method} on the {info.objective} objective, "
            f"KB {info.kb_name!r} {info.kb_fingerprint})"
        )


def load_relatedness(
    path: PathLike,
    model: RelatednessModel | None = None,
    *,
    features: Mapping[str, Feature] | None = None,
    vectors: Vectors | None = None,
) -> RelatednessFit:
    """Open a saved fit. Your own `features` and `vectors` are not in the file, so pass them again.

    `model` replaces the stored copy of the function, which a much later JAX may no longer read.
    """
    metadata, arrays = FORMAT.load(path)
    fit = RelatednessFit(
        model or restore_model(metadata["model"], arrays, path),
        features or {},
        vectors,
        metadata["nearest"],
        info=FitInfo(**metadata["info"]),
        layout=metadata["trace"],
        arrays=arrays,
    )
    if model is not None:
        missing = ", ".join(sorted(set(fit.signature.sites) - fit.draws.keys()))
        require(not missing, f"{path}: was fitted with another model, and has no {missing}")
    return fit
