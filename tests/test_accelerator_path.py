"""The code that only accelerators take, run on whatever is here, and lowered for CUDA."""

import jax
import numpy as np
import pytest

import conceptax as cx
from conceptax.inference import devices, fitting, nuts, predictor
from conceptax.inference.topics import fold_in, sampler
from tests.topic_oracle import planted, recovery_error


@pytest.fixture
def lowered(monkeypatch):
    """Take the accelerator's branches, and lower each kernel for CUDA when it is first called."""
    names = []

    class Exporting:
        def __init__(self, kernel, name):
            self.kernel, self.name = kernel, name

        def __call__(self, *arguments):
            return self._exported(arguments)(*arguments)

        def lower(self, *arguments):
            return self._exported(arguments).lower(*arguments)

        def _exported(self, arguments):
            if self.name not in names:
                self.kernel.trace(*arguments).lower(lowering_platforms=("cuda",))
                names.append(self.name)
            return self.kernel

    def jit(function, **options):
        return Exporting(jax.jit(function, **options), function.__name__)

    def forget():
        jax.clear_caches()
        sampler._compiled_sample.cache_clear()
        sampler._compiled_merge.cache_clear()

    forget()
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    for module in (fitting, nuts, sampler):
        monkeypatch.setattr(module, "jit_for_one_core", jit)
    monkeypatch.setattr(
        predictor, "mean_posterior", Exporting(predictor.mean_posterior, "posterior")
    )
    monkeypatch.setattr(fold_in, "_sample", Exporting(fold_in._sample, "fold_in"))
    assert not devices.on_cpu()
    yield names
    forget()


def test_topics_with_chains_as_one_batch(lowered):
    corpus, phi = planted()
    model = cx.fit_topics(corpus, 5, chains=3, sweeps=60)
    assert recovery_error(model, phi) < 0.06
    assert np.abs(model.infer(corpus).theta - model.theta).mean() < 0.01
    assert lowered == ["_sample", "_merge", "fold_in"]


DOCUMENTS = cx.simulate_documents(count=60)


def fit_and_predict():
    fit = cx.fit_relatedness(
        "calibrated-cosine", DOCUMENTS, method="nuts", steps=300, chains=2, warmup=100, draws=200
    )
    return fit.draws, cx.conceptualize_many(DOCUMENTS, top=1).to_frame().p.to_numpy()


@pytest.fixture(scope="module")
def usual():
    return fit_and_predict()


@pytest.mark.filterwarnings("ignore::conceptax.ConceptaxWarning")
def test_relatedness_with_sums_in_fixed_point(usual, lowered):
    draws, posterior = fit_and_predict()
    assert posterior == pytest.approx(usual[1], abs=1e-5)
    for name, expected in usual[0].items():
        assert abs(draws[name].mean() - expected.mean()) < 0.4 * expected.std()
    assert lowered == ["advance", "value_and_gradient", "mapped", "describe", "posterior"]
