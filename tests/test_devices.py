import json
import os
import socket
import subprocess
import sys
from functools import partial

import jax
import numpy as np
import pytest

import conceptax as cx
from conceptax.inference import devices, training_data
from conceptax.inference.topics import sampler
from tests.topic_oracle import planted, recovery_error


def launch(*arguments, platform="cpu", devices=1):
    environment = os.environ | {
        "JAX_PLATFORMS": platform,
        "JAX_NUM_CPU_DEVICES": str(devices),
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
    }
    command = [sys.executable, "-m", "tests.device_job", *arguments]
    return subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)


def finish(*processes):
    try:
        return [json.loads(each.communicate(timeout=150)[0].splitlines()[-1]) for each in processes]
    finally:
        for each in processes:
            each.kill()


@pytest.fixture(scope="module", params=["topics", "relatedness"])
def job(request):
    return request.param


@pytest.fixture(scope="module")
def one_cpu(job):
    return finish(launch(job))[0]


def assert_agree(job, result, expected):
    if job == "topics":
        assert result["recovery_error"] < 0.06
        assert result["log_joint"] == pytest.approx(expected["log_joint"], abs=0.01)
        assert result["tokens_counted"] == expected["tokens_counted"]
        return
    assert result["posterior"] == pytest.approx(expected["posterior"], abs=1e-5)
    assert result["log_likelihood"] == pytest.approx(expected["log_likelihood"], abs=0.1)
    for name, spread in expected["spread"].items():
        assert result["mode"][name] == pytest.approx(expected["mode"][name], abs=0.2 * spread)
        assert result["mean"][name] == pytest.approx(expected["mean"][name], abs=0.4 * spread)
        assert result["spread"][name] == pytest.approx(spread, rel=0.3)


def test_two_devices_get_the_one_device_result(job, one_cpu):
    (result,) = finish(launch(job, devices=2))
    assert result["devices"] == 2
    assert_agree(job, result, one_cpu)


def two_processes(job):
    with socket.socket() as spare:
        spare.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{spare.getsockname()[1]}"
    return finish(launch(job, address, "0"), launch(job, address, "1"))


def test_two_processes_get_the_one_device_result(job, one_cpu):
    first, second = two_processes(job)
    assert first["devices"] == 2
    assert first == second
    assert_agree(job, first, one_cpu)


@pytest.mark.gpu
@pytest.mark.skipif(jax.default_backend() != "gpu", reason="there is no GPU")
def test_a_gpu_gets_the_cpus_result_and_repeats_it_bit_for_bit(job, one_cpu):
    first, second = finish(launch(job, platform="cuda"), launch(job, platform="cuda"))
    assert_agree(job, first, one_cpu)
    assert first == second


def test_other_sweeps_priors_and_seeds_compile_nothing(compilations):
    corpus = planted(documents=21)[0]
    cx.fit_topics(corpus, 3, sweeps=2, alpha=0.1, beta=0.1)
    with compilations() as later:
        cx.fit_topics(corpus, 3, sweeps=30, alpha=0.5, beta=0.01, seed=1)
    assert not later


def test_the_library_changes_no_jax_setting():
    before = dict(jax.config.values)
    cx.conceptualize(["oak", "elm"])
    cx.fit_topics([[["a"], ["b"]]], 2, sweeps=2)
    assert jax.config.values == before


def test_a_corpus_larger_than_the_device_goes_in_shards(monkeypatch):
    corpus, phi = planted()
    resident = cx.fit_topics(corpus, 5, sweeps=60, shards=3)
    monkeypatch.setattr(sampler, "room_for_data", lambda: 100_000)
    original, kinds = sampler.Sampler._sweep, set()

    def watched(self, *arguments):
        groups, records = original(self, *arguments)
        kinds.update(map(type, jax.tree.leaves((self.layouts[0, jax.devices()[0]], groups[0].own))))
        return groups, records

    monkeypatch.setattr(sampler.Sampler, "_sweep", watched)
    in_turn = cx.fit_topics(corpus, 5, sweeps=60)
    assert kinds == {np.ndarray}
    assert in_turn.trace.identical(resident.trace)
    assert recovery_error(in_turn, phi) < 0.06


def test_documents_larger_than_the_device_go_a_batch_at_a_time(monkeypatch):
    monkeypatch.setattr(training_data, "CPU_BATCH_LOAD", 1 << 11)
    fit = partial(
        cx.fit_relatedness, "constant", cx.simulate_documents(count=60), draws=5, steps=90
    )
    resident = fit()
    monkeypatch.setattr(devices, "room_for_data", lambda: 1000)
    in_turn = fit()
    for group, name in [("posterior", "rate"), ("log_likelihood", "labels")]:
        np.testing.assert_allclose(
            in_turn.trace[group][name], resident.trace[group][name], atol=1e-3
        )
    with pytest.raises(cx.InputError, match="exceed the device's memory"):
        fit(method="nuts")
