"""The code that only accelerators take, run on whatever is here, and lowered for CUDA."""

import jax
import numpy as np
import pytest

import conceptax as cx
from conceptax.inference import choices, devices, fitting, nuts, optimise, predictor
from conceptax.inference.topics import fold_in
from tests.linking_world import invented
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
                jax.export.export(self.kernel, platforms=["cuda"])(*arguments)
                names.append(self.name)
            return self.kernel

    def jit(function, **options):
        return Exporting(jax.jit(function, **options), getattr(function, "func", function).__name__)

    def forget():
        jax.clear_caches()
        devices.kernel.cache_clear()

    forget()
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    for module in (devices, fitting, nuts):
        monkeypatch.setattr(module, "jit_for_one_core", jit)
    for module, kernel, name in [
        (predictor, "mean_posterior", "posterior"),
        (fold_in, "_sample", "fold_in"),
        (optimise, "_update", "update"),
        (choices, "_interactions", "interactions"),
        (choices, "_mean_probabilities", "choices"),
    ]:
        monkeypatch.setattr(module, kernel, Exporting(getattr(module, kernel), name))
    assert not devices.on_cpu()
    yield names
    forget()


def test_topics_with_chains_as_one_batch(lowered):
    corpus, phi = planted()
    model = cx.fit_topics(corpus, 5, chains=3, sweeps=60)
    assert recovery_error(model, phi) < 0.06
    assert np.abs(model.infer(corpus).theta - model.theta).mean() < 0.01
    assert lowered == ["_sample", "_merge", "fold_in"]


def test_lda_with_chains_as_one_batch(lowered):
    corpus, phi = planted(unit="word", documents=300)
    assert recovery_error(cx.fit_topics(corpus, 5, unit="word", sweeps=100), phi) < 0.1
    assert lowered == ["_sample", "_merge"]


def test_the_linker(lowered):
    linker = cx.fit_linker(invented(30, 0), without=["topics", "concepts"], steps=100)
    assert cx.evaluate_linkers({"joint": linker}, invented(10, 1)).micro[0] > 0.9
    assert lowered == ["value_and_gradient", "update", "describe", "choices", "interactions"]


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
    assert lowered == ["value_and_gradient", "update", "mapped", "describe", "posterior"]
