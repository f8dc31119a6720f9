"""Models as users write them: badly scaled, hierarchical, or with a flaw."""

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest

import conceptax as cx
from conceptax.inference.fitting import Settings, fit_posterior

DOCUMENTS = cx.simulate_documents(count=30)


def fit_arrays(prior, log_likelihood, data, method):
    settings = Settings(method, 1000, 0.1, 1, 1, 1000, 0, False)
    return fit_posterior(
        prior, log_likelihood, None, data[None].astype(np.float32), settings
    ).values


@pytest.mark.parametrize("unit", [1e-4, 1e4])
def test_a_parameter_of_any_scale_gets_its_exact_posterior(unit):
    data = np.random.default_rng(0).normal(3, 1, 24)
    draws = fit_arrays(
        lambda: numpyro.sample("mean", dist.Normal(0, unit)),
        lambda values, _, batch: dist.Normal(values["mean"] / unit).log_prob(batch),
        data,
        "svi",
    )["mean"]
    assert (draws.mean() / unit, draws.std() / unit) == pytest.approx(
        (data.sum() / 25, 0.2), abs=0.04
    )


def test_a_centred_hierarchy_does_not_collapse():
    def prior():
        spread = numpyro.sample("spread", dist.HalfNormal(1))
        numpyro.sample("effects", dist.Normal(1, spread).expand([10]))

    def log_likelihood(values, _, batch):
        return dist.Normal(values["effects"]).log_prob(batch)

    data = 1 + np.linspace(-2.2, 2.2, 10)
    grid = np.linspace(0, 5, 500)
    marginal = dist.Normal(1, np.hypot(grid, 1)[:, None]).log_prob(data).sum(1) - grid**2 / 2
    spread = fit_arrays(prior, log_likelihood, data, "svi")["spread"]
    assert spread.mean() == pytest.approx(float(grid @ jax.nn.softmax(marginal)), abs=0.3)
    with pytest.warns(cx.ConceptaxWarning, match="no mode"):
        fit_arrays(prior, log_likelihood, data, "map")


def test_one_batch_without_a_gradient_is_not_dropped():
    batches = np.array([[1], [2], [0], [3]], np.float32)
    with pytest.raises(cx.InputError, match="not finite"):
        fit_posterior(
            lambda: numpyro.sample("slope", dist.Normal()),
            lambda values, _, batch: jax.nn.sigmoid(values["slope"] * jnp.log(batch)),
            None,
            batches,
            Settings("map", 100, 0.1, 1, 1, 1, 0, False),
        )


def test_a_deterministic_site_for_each_pair_changes_nothing():
    def model(record):
        def relate(pairs):
            slope = record("twice", 2 * numpyro.sample("slope", dist.Normal()))
            return jax.nn.sigmoid(record("effect", slope * pairs.cosine))

        return cx.fit_relatedness(relate, DOCUMENTS, method="map", steps=100)

    recorded, plain = model(numpyro.deterministic), model(lambda _, value: value)
    assert set(recorded.trace["posterior"]) == {"slope", "twice"}
    assert recorded.draws["slope"] == pytest.approx(plain.draws["slope"], abs=1e-4)


@pytest.mark.parametrize(
    ("name", "prior", "problem"),
    [("z", dist.Bernoulli(0.5), "discrete"), ("draw", dist.Uniform(), "rename")],
)
def test_a_site_that_cannot_be_fitted_is_named(name, prior, problem):
    with pytest.raises(cx.InputError, match=problem):
        cx.fit_relatedness(lambda pairs: numpyro.sample(name, prior) * pairs.cosine, DOCUMENTS)


def test_a_fit_saved_in_double_precision_opens_in_single(tmp_path):
    def relate(pairs):
        return numpyro.sample("rate", dist.Uniform()) * pairs.cosine

    with jax.enable_x64(True):
        fit = cx.fit_relatedness(relate, DOCUMENTS, method="map", steps=20)
        fit.save(tmp_path / "fit")
    stored, own = (
        cx.conceptualize(["java", "bali"], None, each) for each in (tmp_path / "fit", fit)
    )
    assert stored.to_frame().p.tolist() == pytest.approx(own.to_frame().p.tolist(), abs=1e-5)
