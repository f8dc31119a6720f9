"""How work is put on the devices at hand."""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

# For long loops of small steps. Handing each step to a pool of threads costs more than the step,
# so each call stays on one core, and callers run several calls side by side.
_ONE_CORE = {
    "xla_disable_hlo_passes": "cpu-parallel-task-assigner",
    "xla_cpu_experimental_ynn_fusion_type": "",
    "xla_cpu_scheduler_type": "CPU_SCHEDULER_TYPE_MEMORY_OPTIMIZED",
    "xla_cpu_prefer_vector_width": 512,
    "xla_cpu_enable_fast_min_max": True,
}


def on_cpu() -> bool:
    return jax.default_backend() == "cpu"


def room_for_data() -> float:
    """The bytes of a device that a fit's data may keep. The rest is for its work."""
    memory = jax.local_devices()[0].memory_stats() or {}
    return memory.get("bytes_limit", math.inf) / 2


def jit_for_one_core(function: Callable[..., Any], **options: Any) -> Any:
    return jax.jit(function, compiler_options=_ONE_CORE if on_cpu() else None, **options)


@cache
def kernel(function: Callable[..., Any]) -> Any:
    """A module's function, whose first argument is static. A decorator would start the back end."""
    return jit_for_one_core(function, static_argnums=0)


def jit_for_one_call(function: Callable[..., Any]) -> Any:
    """For work so slight that optimising it would take longer."""
    return jax.jit(function, compiler_options={"xla_backend_optimization_level": 0})


def map_first_axis(function: Callable[..., Any], has_axis: Sequence[bool]) -> Callable[..., Any]:
    """`vmap`, skipped for an axis of length 1, since it slows loops and scatters."""

    def mapped(*arguments: Any) -> Any:
        pairs = list(zip(arguments, has_axis, strict=True))
        if len(jax.tree.leaves([each for each, batched in pairs if batched])[0]) > 1:
            return jax.vmap(function, [0 if batched else None for batched in has_axis])(*arguments)
        lone = [jax.tree.map(lambda x: x[0], each) if batched else each for each, batched in pairs]
        return jax.tree.map(lambda x: x[None], function(*lone))

    return mapped


def chain_groups(chains: int, teams: int) -> list[np.ndarray]:
    """A CPU gives each chain a thread; each team of accelerators takes its chains as one batch."""
    return np.array_split(np.arange(chains), chains if on_cpu() else min(chains, teams))


def replicated(array: jax.Array) -> jax.Array:
    """Inside a kernel: whole on every device, so that every process can read it."""
    return jax.lax.with_sharding_constraint(array, sharding(jax.devices()))


def sharding(devices: Sequence[jax.Device], *axes: str | None) -> NamedSharding:
    """Split along the axis named "device", if there is one, and copy along the rest."""
    return NamedSharding(Mesh(np.array(devices), ("device",)), PartitionSpec(*axes))


def local_copy(tree: Any, device: jax.Device) -> Any:
    """One device's copy of arrays that are the same on several."""
    return jax.tree.map(
        lambda array: next(part.data for part in array.addressable_shards if part.device == device),
        tree,
    )
