"""A model's function in a stored fit: a built-in one by name, any other as StableHLO."""

from collections.abc import Mapping
from dataclasses import dataclass, is_dataclass, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro import handlers

from conceptax.errors import InputError, warn
from conceptax.inference.relatedness import Relatedness
from conceptax.models.pairs import Pairs, RelatednessModel
from conceptax.models.relatedness import LEARNABLE

_PROGRAM = "model"


@dataclass(frozen=True, eq=False)
class StoredModel:
    """A user's model as `jax.export` wrote it, so that loading it runs none of their Python."""

    name: str
    exported: jax.export.Exported

    def __call__(self, pairs: Pairs) -> Any:
        (sites, features), _ = jax.tree.unflatten(self.exported.in_tree, self.exported.in_avals)
        # The priors are placeholders: a stored model is only ever given its fitted values.
        values = {
            name: jnp.asarray(numpyro.sample(name, dist.Normal().expand(each.shape)), each.dtype)
            for name, each in sites.items()
        }
        return self.exported.call(
            values, {name: pairs[name].astype(each.dtype) for name, each in features.items()}
        )


def describe_model(relatedness: Relatedness) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    model: Any = relatedness.model
    for name, built_in in LEARNABLE.items():
        if model is built_in or (is_dataclass(model) and type(model) is type(built_in)):
            return {"built_in": name, "settings": {} if model is built_in else vars(model)}, {}
    description = {"function": relatedness.name}
    try:
        exported = model.exported if isinstance(model, StoredModel) else _export(relatedness)
    except Exception as error:
        # Anything may go wrong in a user's function, and the draws matter more.
        warn(f"{relatedness.name} cannot be stored ({error}); load this fit with model=")
        return description, {}
    return description, {_PROGRAM: np.frombuffer(exported.serialize(), np.uint8)}


def _export(relatedness: Relatedness) -> jax.export.Exported:
    def program(values: Mapping[str, Any], features: Mapping[str, Any]) -> Any:
        with jax.default_matmul_precision("highest"), handlers.substitute(data=values):
            return relatedness.model(Pairs(**features))

    pairs, rows = jax.export.symbolic_shape("pairs, rows")
    features = {
        name: jax.ShapeDtypeStruct(
            (rows, relatedness.vector_size) if name == "vectors" else (pairs,),
            np.int32 if name in ("target_row", "neighbour_row") else np.float32,
        )
        for name in relatedness.signature.features
    }
    values = {
        name: each[0].astype(np.float32)
        for name, each in relatedness.thinned(1).items()
        if name in relatedness.signature.sites
    }
    with jax.enable_x64(False):  # or the file would need it wherever it is opened
        return jax.export.export(jax.jit(program), platforms=("cpu", "cuda"))(values, features)


def restore_model(
    description: Mapping[str, Any], arrays: Mapping[str, np.ndarray], source: object
) -> RelatednessModel:
    if "built_in" in description:
        model: Any = LEARNABLE[description["built_in"]]
        return replace(model, **description["settings"]) if description["settings"] else model
    name = description["function"]
    try:
        return StoredModel(name, jax.export.deserialize(bytearray(arrays[_PROGRAM])))
    except (KeyError, ValueError, NotImplementedError):
        raise InputError(
            f"{source}: holds no usable copy of the function {name}; load it with "
            f"load_relatedness(path, model={name})"
        ) from None
