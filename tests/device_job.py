"""Fits that every arrangement of devices must agree on. Prints their results as JSON.

python -m tests.device_job [COORDINATOR PROCESS]
"""

import json
import sys
import warnings

import jax


def results(shards=None):
    import conceptax as cx
    from conceptax.inference import training_data
    from tests.topic_oracle import planted, recovery_error

    warnings.simplefilter("ignore")
    corpus, phi = planted()
    model = cx.fit_topics(corpus, 5, sweeps=60, shards=shards)
    training_data.CPU_BATCH_LOAD = 1 << 12
    documents = cx.simulate_documents(count=200)
    fits = {
        method: cx.fit_relatedness(
            "calibrated-cosine", documents, method=method, chains=2, steps=500, warmup=80, draws=150
        )
        for method in ("map", "nuts")
    }
    return {
        "devices": jax.device_count(),
        "log_joint": float(model.log_joint[0, -1]),
        "recovery_error": float(recovery_error(model, phi)),
        "tokens_counted": int(model.arrays["by_word"].sum()),
        "mode": {name: float(each[0]) for name, each in fits["map"].draws.items()},
        "log_likelihood": fits["map"].trace["log_likelihood"]["labels"].to_numpy().ravel().tolist(),
        "mean": {name: float(each.mean()) for name, each in fits["nuts"].draws.items()},
        "spread": {name: float(each.std()) for name, each in fits["nuts"].draws.items()},
        "posterior": cx.conceptualize_many(documents[:50], top=3).to_frame().p.tolist(),
    }


if __name__ == "__main__":
    if sys.argv[1:]:
        jax.distributed.initialize(
            sys.argv[1], 2, int(sys.argv[2]), coordinator_bind_address=sys.argv[1]
        )
    print(json.dumps(results(shards=2)))
