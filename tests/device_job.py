"""Fits that every arrangement of devices must agree on. Prints the result as JSON.

python -m tests.device_job topics|relatedness [COORDINATOR PROCESS]
"""

import json
import sys
import warnings

import jax

import conceptax as cx


def topics():
    from tests.topic_oracle import planted, recovery_error

    corpus, phi = planted()
    model = cx.fit_topics(corpus, 5, sweeps=60, shards=2)
    return {
        "log_joint": float(model.log_joint[0, -1]),
        "recovery_error": float(recovery_error(model, phi)),
        "tokens_counted": int(model.arrays["by_word"].sum()),
    }


def relatedness():
    from conceptax.inference import training_data

    training_data.CPU_BATCH_LOAD = 1 << 12
    documents, options = (
        cx.simulate_documents(count=200),
        {"steps": 500, "chains": 2, "warmup": 80, "draws": 150},
    )
    mode, nuts = (
        cx.fit_relatedness("calibrated-cosine", documents, method=each, **options)
        for each in ("map", "nuts")
    )
    return {
        "mode": {name: float(each[0]) for name, each in mode.draws.items()},
        "log_likelihood": mode.trace["log_likelihood"]["labels"].to_numpy().ravel().tolist(),
        "mean": {name: float(each.mean()) for name, each in nuts.draws.items()},
        "spread": {name: float(each.std()) for name, each in nuts.draws.items()},
        "posterior": cx.conceptualize_many(documents[:50], top=3).to_frame().p.tolist(),
    }


if __name__ == "__main__":
    job, *cluster = sys.argv[1:]
    if cluster:
        address, process = cluster
        jax.distributed.initialize(address, 2, int(process), coordinator_bind_address=address)
    warnings.simplefilter("ignore")
    result = {"topics": topics, "relatedness": relatedness}[job]()
    print(json.dumps(result | {"devices": jax.device_count()}))
