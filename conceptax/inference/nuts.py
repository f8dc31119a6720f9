"""NUTS in whitened coordinates, with chains spread over cores or devices."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np
from numpyro.infer.hmc import hmc

from conceptax.inference.density import Density, Whitening
from conceptax.inference.devices import chain_groups, jit_for_one_core, map_first_axis
from conceptax.inference.rounds import Data
from conceptax.progress import progress_bar
from conceptax.threads import thread_map

_STEPS_AT_ONCE = 20


def sample_nuts(
    density: Density,
    data: Data,
    whitening: Whitening,
    keys: np.ndarray,
    warmup: int,
    draws: int,
    progress: bool,
) -> dict[str, np.ndarray]:
    """`flat` and the sampler's statistics, as (chain, draw, ...). `keys` has a row a chain."""

    def potential_of(data: Data) -> Callable[[jax.Array], jax.Array]:
        return lambda offset: -density(whitening(offset), data)

    initialise, transition = hmc(potential_fn_gen=potential_of, algo="NUTS")

    def start(key_data: jax.Array, data: Data) -> Any:
        place_key, key = jax.random.split(jax.random.wrap_key_data(key_data, impl="threefry2x32"))
        # Starts are wider than the posterior, as R-hat needs them to be.
        spread = 1.5 if whitening.scale.ndim == 2 else 0.3
        offset = spread * jax.random.normal(place_key, whitening.origin.shape)
        return initialise(offset, warmup, step_size=0.5, model_args=(data,), rng_key=key)

    def step(state: Any, data: Data) -> tuple[Any, dict[str, jax.Array]]:
        state = transition(state, (data,))
        return state, {
            "flat": whitening(state.z),
            "diverging": state.diverging,
            "energy": state.energy,
            "lp": -state.potential_energy,
            "n_steps": state.num_steps,
            "acceptance_rate": state.accept_prob,
            "step_size": state.adapt_state.step_size,
        }

    # Split data needs every device for each step. Otherwise each device has a copy, and chains.
    copies = (
        [data]
        if data.is_split
        else [jax.device_put(data, each) for each in jax.devices()[: len(keys)]]
    )
    groups = [np.arange(len(keys))] if data.is_split else chain_groups(len(keys), len(copies))
    begin = jit_for_one_core(map_first_axis(start, [True, False]))
    advance = jit_for_one_core(map_first_axis(step, [True, False]))
    own_data = [copies[number % len(copies)] for number in range(len(groups))]
    states = [begin(keys[chains], own) for chains, own in zip(groups, own_data, strict=True)]
    # Compiled here, since tracing a NumPyro program is not safe on several threads.
    compiled = [advance.lower(*each).compile() for each in zip(states, own_data, strict=True)]
    histories: list[list[Any]] = [[] for _ in groups]

    def run(group: int, steps: int) -> None:
        records = []
        for _ in range(steps):
            states[group], record = compiled[group](states[group], own_data[group])
            records.append(record)
        histories[group] += jax.device_get(records)

    with progress_bar("NUTS", warmup + draws, progress) as tick:
        for done in range(0, warmup + draws, _STEPS_AT_ONCE):
            steps = min(_STEPS_AT_ONCE, warmup + draws - done)
            thread_map(partial(run, steps=steps), range(len(groups)))
            tick(steps)
    return {
        name: np.concatenate(
            [np.stack([record[name] for record in each[warmup:]], axis=1) for each in histories]
        )
        for name in histories[0][0]
    }
