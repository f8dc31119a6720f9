"""Nothing crosses to the host inside a loop.

JAX's transfer guard lets everything pass on a CPU. So each loop is also run on abstract values,
which fails wherever one is read.
"""

import jax
import numpy as np
import pytest

import conceptax as cx
from conceptax.inference import devices, optimise
from conceptax.inference.topics import sampler
from tests.topic_oracle import planted


@pytest.fixture
def guard(monkeypatch):
    """Guard a method, whose state is its argument at this place. Returns the list of its calls."""

    def install(owner, name, place):
        original, calls = getattr(owner, name), []

        def guarded(*arguments):
            def on(state):
                return original(*arguments[:place], state, *arguments[place + 1 :])

            calls.append(jax.eval_shape(on, arguments[place]))
            with jax.transfer_guard_device_to_host("disallow_explicit"):
                return on(arguments[place])

        monkeypatch.setattr(owner, name, guarded)
        return calls

    devices.kernel.cache_clear()
    monkeypatch.setattr(devices, "_ONE_CORE", None)  # options cannot be traced through
    yield install
    devices.kernel.cache_clear()


@pytest.mark.parametrize("unit", ["sentence", "word"])
def test_a_sweep(guard, unit):
    calls = guard(sampler.Sampler, "_sweep", 2)
    model = cx.fit_topics(planted(documents=20)[0], 3, unit=unit, sweeps=3, chains=1)
    assert np.isfinite(model.log_joint).all()
    assert len(calls) == 3


def test_the_steps_of_map_and_svi(guard):
    calls = guard(optimise.Optimiser, "_advance", 2)
    fit = cx.fit_relatedness("constant", cx.simulate_documents(count=20), steps=5, draws=5)
    assert np.isfinite(fit.losses).all()
    assert len(calls) == 2


def test_the_guard_catches_a_read(guard, monkeypatch):
    update = optimise._update
    monkeypatch.setattr(optimise, "_update", lambda *a: jax.tree.map(np.asarray, update(*a)))
    guard(optimise.Optimiser, "_advance", 2)
    with pytest.raises(jax.errors.TracerArrayConversionError):
        cx.fit_relatedness("constant", cx.simulate_documents(count=20), steps=5)
