import itertools

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import pytest
from numpyro import handlers
from numpyro.contrib import funsor
from numpyro.infer import MCMC, NUTS, Predictive
from numpyro.infer.util import log_density

import conceptax as cx
from conceptax.models import (
    ConceptPosterior,
    NeighbourLikelihood,
    concept_prior,
    latent_subset,
    latent_subset_marginal,
)
from tests.oracle import Oracle, random_facts

TERMS = ["c0", "t1", "t2", "t3", "t4"]


def inputs_for(seed):
    return cx.program_inputs(TERMS, cx.kb_from_counts(random_facts(seed)))


def enumerated(program, arguments, concept):
    fixed = handlers.condition(program, {"concept": jnp.array(concept)})
    model = funsor.enum(fixed, first_available_dim=-2)
    return funsor.log_density(model, (), arguments, {})[0]


@pytest.mark.parametrize("seed", range(5))
def test_enumeration_the_marginal_program_and_the_kernel_agree(seed):
    facts = random_facts(seed)
    kb, oracle = cx.kb_from_counts(facts), Oracle(facts)
    inputs = cx.program_inputs(TERMS, kb)
    concepts = range(len(inputs.concepts))
    explicit = np.array([enumerated(latent_subset, inputs.arguments, c) for c in concepts])
    marginal = [
        log_density(latent_subset_marginal, (), inputs.arguments, {"concept": jnp.array(c)})[0]
        for c in concepts
    ]
    assert np.array(marginal) == pytest.approx(explicit, abs=1e-4)

    expected = oracle.brute_force("c0", {term: oracle.cosine("c0", term) for term in TERMS[1:]})
    prior, rates = inputs.arguments["prior"], inputs.arguments["relatedness"]
    for probabilities in (
        jax.nn.softmax(explicit),
        ConceptPosterior(prior, rates, inputs.lift).probs,
    ):
        assert dict(zip(inputs.concepts, probabilities.tolist(), strict=True)) == pytest.approx(
            expected, abs=1e-5
        )


@pytest.mark.parametrize("program", [latent_subset, latent_subset_marginal])
def test_predictive_draws_the_mixture(program):
    arguments = inputs_for(1).arguments | {"neighbours": None}
    draws = Predictive(program, num_samples=20_000)(jax.random.key(0), **arguments)["neighbours"]
    related = arguments["prior"] @ arguments["term_given_concept"]
    for column, rate in zip(draws.T, arguments["relatedness"], strict=True):
        expected = rate * related + (1 - rate) * arguments["term_prior"]
        assert np.bincount(column, minlength=5) / 20_000 == pytest.approx(expected, abs=0.015)


@pytest.mark.parametrize("program", [latent_subset, latent_subset_marginal])
def test_a_term_alone_has_its_prior(program):
    arguments = cx.program_inputs(["mercury"]).arguments
    density, _ = log_density(program, (), arguments, {"concept": jnp.array(0)})
    assert density == pytest.approx(np.log(arguments["prior"][0]), abs=1e-5)


def test_the_programs_nest_in_a_larger_model():
    inputs = inputs_for(2)

    def larger():
        rate = numpyro.sample("rate", numpyro.distributions.Beta(2, 2))
        own = {"prior": concept_prior(inputs.counts), "relatedness": jnp.full(4, rate)}
        latent_subset_marginal(**inputs.arguments | own)

    sampler = MCMC(NUTS(larger), num_warmup=200, num_samples=400, progress_bar=False)
    sampler.run(jax.random.key(0))
    mean = sampler.get_samples()["concept_probabilities"].mean(0)
    assert np.asarray(mean) == pytest.approx(inputs.arguments["prior"], abs=0.02)


def batched_distributions():
    generator = np.random.default_rng(0)
    rates = generator.uniform(size=(2, 3))
    neighbours = NeighbourLikelihood(
        rates, generator.dirichlet(np.ones(4), 2), generator.dirichlet(np.ones(4))
    )
    concepts = ConceptPosterior([0.2, 0.0, 0.8], rates, generator.gamma(1, size=(2, 3, 3)), 0.7)
    return [(neighbours, list(itertools.product(range(4), repeat=3))), (concepts, range(3))]


@pytest.mark.parametrize(("distribution", "support"), batched_distributions())
def test_distributions_sum_to_one_and_sample_what_they_score(distribution, support):
    values = jnp.array(support)[:, None]
    score = jax.jit(lambda distribution: distribution.log_prob(values))
    probabilities = np.exp(score(distribution))
    assert probabilities.shape == (len(values), 2)
    assert probabilities.sum(0) == pytest.approx(1, abs=1e-5)

    draws = distribution.sample(jax.random.key(0), (20_000,))
    assert draws.shape == (20_000, 2, *distribution.event_shape)
    assert distribution.support(draws).all()
    assert distribution.log_prob(draws).shape == (20_000, 2)
    equal = (draws[:, None] == values).reshape(20_000, len(values), 2, -1).all(-1)
    assert np.asarray(equal.mean(0)) == pytest.approx(probabilities, abs=0.015)


@pytest.mark.parametrize("rate", [0.0, 1e-30, 1e-7, 1 - 1e-7, 1.0])
def test_gradients_are_finite_at_the_edges(rate):
    lift = jnp.array([[0.0, 1e6], [3.0, 0.0]])

    def both(rates):
        likelihood = NeighbourLikelihood(rates, jnp.array([1.0, 0.0]), jnp.array([0.1, 0.9]))
        posterior = ConceptPosterior(jnp.array([0.5, 0.5]), rates, lift)
        return likelihood.log_prob(jnp.array([0, 1])) + posterior.log_prob(0)

    value, gradient = jax.value_and_grad(both)(jnp.full(2, rate))
    assert np.isfinite(value)
    assert np.isfinite(gradient).all()
