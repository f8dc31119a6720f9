"""Fitting against the same model written the obvious way in NumPyro, on padded dense arrays.

uv run python -m benchmarks.relatedness_speed
"""

import warnings
from collections.abc import Callable
from functools import partial

import arviz as az
import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.infer import MCMC, NUTS
from numpyro.infer.util import potential_energy

import conceptax as cx
from benchmarks.common import hearst_kb, median_seconds, report, timed
from conceptax.inference.density import Density
from conceptax.inference.devices import jit_for_one_core
from conceptax.inference.fit_relatedness import FitProblem
from conceptax.inference.rounds import Rounds
from conceptax.models.relatedness import LEARNABLE


def by_cosine(pairs: cx.Pairs) -> jax.Array:
    bias = numpyro.sample("bias", dist.Normal(0, 2))
    slope = numpyro.sample("slope", dist.Normal(0, 2))
    return jax.nn.sigmoid(bias + slope * pairs.cosine)


def dense_model(cosine: jax.Array, lift: jax.Array, log_prior: jax.Array, gold: jax.Array) -> None:
    """Mentions by neighbours by the mention's own concepts. Padding has a lift of 1."""
    rate = by_cosine(cx.Pairs(cosine=cosine))[..., None]
    logits = log_prior + jnp.log(1 - rate + rate * lift).sum(1)
    numpyro.sample("gold", dist.Categorical(logits=logits), obs=gold)


def dense_arrays(documents: list[cx.Document], kb: cx.KnowledgeBase) -> tuple[jax.Array, ...]:
    mentions = [
        (cx.program_inputs(each.terms, kb, index), gold[0])
        for each in documents
        for index, gold in enumerate(each.gold)
        if gold
    ]
    shape = np.max([inputs.lift.shape for inputs, _ in mentions], axis=0)
    cosine, lift = np.zeros((len(mentions), shape[0])), np.ones((len(mentions), *shape))
    log_prior = np.full((len(mentions), shape[1]), -1e30)
    for row, (inputs, _) in enumerate(mentions):
        neighbours, concepts = inputs.lift.shape
        cosine[row, :neighbours] = inputs.arguments["relatedness"]
        lift[row, :neighbours, :concepts] = inputs.lift
        log_prior[row, :concepts] = np.log(inputs.arguments["prior"])
    gold = np.array([inputs.concepts.index(name) for inputs, name in mentions])
    return tuple(map(jnp.asarray, (cosine, lift, log_prior, gold)))


def compiled_gradient(
    model: object, documents: list[cx.Document], kb: cx.KnowledgeBase
) -> Callable[[], object]:
    problem = FitProblem(cx.Relatedness(LEARNABLE.get(model, model)), documents, kb, "gold", None)
    density = Density(problem.prior, problem.log_likelihood, 0)
    gradient = partial(
        jit_for_one_core(density.value_and_gradient),
        density.start,
        Rounds(None, problem.batches).first,
    )
    jax.block_until_ready(gradient())
    return gradient


def compare(title: str, documents: list[cx.Document], kb: cx.KnowledgeBase) -> None:
    arrays, point = dense_arrays(documents, kb), {"bias": 0.0, "slope": 1.0}
    dense = jax.jit(
        jax.value_and_grad(lambda point, arrays: potential_energy(dense_model, arrays, {}, point))
    )
    dense(point, arrays)
    steps = (
        median_seconds(lambda: dense(point, arrays)),
        median_seconds(compiled_gradient(by_cosine, documents, kb)),
    )

    def theirs() -> dict[str, jax.Array]:
        sampler = MCMC(
            NUTS(dense_model),
            num_warmup=200,
            num_samples=400,
            num_chains=2,
            chain_method="sequential",
            progress_bar=False,
            jit_model_args=True,
        )
        sampler.run(jax.random.key(0), *arrays)
        return sampler.get_samples(group_by_chain=True)

    def ours() -> dict[str, np.ndarray]:
        posterior = cx.fit_relatedness(by_cosine, documents, kb, "nuts", chains=2).trace[
            "posterior"
        ]
        return {name: posterior[name].to_numpy() for name in point}

    rows = []
    for name, step, work in zip(("dense NumPyro", "conceptax"), steps, (theirs, ours), strict=True):
        seconds, draws = timed(work)
        effective = min(float(az.ess(np.asarray(each))) for each in draws.values())
        rows.append(
            {
                "": name,
                "gradient ms": 1e3 * step,
                "NUTS s": seconds,
                "least ESS": effective,
                "ESS a second": effective / seconds,
                "mean slope": float(draws["slope"].mean()),
            }
        )
    report(f"{title}: dense shape {arrays[1].shape}; NUTS includes compilation", rows)
    print(
        f"gradient ratio {steps[0] / steps[1]:.1f}, "
        f"ESS ratio {rows[1]['ESS a second'] / rows[0]['ESS a second']:.1f}"
    )


if __name__ == "__main__":
    warnings.simplefilter("ignore", cx.ConceptaxWarning)
    hearst = hearst_kb()
    compare("100 simulated documents, Hearst KB", cx.simulate_documents(hearst, 100), hearst)
