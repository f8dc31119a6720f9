from collections import Counter

import arviz as az
import numpy as np
import pytest

import conceptax as cx
from conceptax.datasets.labels import Answers
from conceptax.evaluation.metrics import Predictions, resample_documents, scores, with_interval
from conceptax.evaluation.task import Task
from conceptax.inference.presets import as_relatedness
from tests.oracle import Oracle, random_facts


def test_the_table_agrees_with_scoring_by_hand():
    facts = random_facts(0, concepts=12, terms=80)
    kb, oracle = cx.kb_from_counts(facts), Oracle(facts)
    documents = cx.simulate_documents(kb, 150, least_instances=3)
    documents.append(cx.Document(["t0", "absent"], gold=[["no such concept"], ["c0"]]))
    comparison = cx.compare_relatedness({}, documents, kb)
    rows = []
    for each in documents:
        known = [term for term in each.terms if term in oracle.rows]
        for term, gold in zip(each.terms, each.gold, strict=True):
            if gold and term in known:
                posterior = oracle.factorised(
                    term, {n: oracle.cosine(term, n) for n in known if n != term}
                )
                best = max(posterior, key=posterior.get)
                rows.append(
                    (best == gold[0], -np.log(posterior.get(gold[0], 0) + 1e-4), posterior[best])
                )
    correct, loss, confidence = np.array(rows).T
    bins = np.minimum(confidence * 15, 14).astype(int)
    error = sum(abs((confidence - correct)[bins == each].sum()) for each in range(15)) / len(rows)

    table = comparison.to_frame().set_index("model")
    assert list(table.index) == [
        "no context",
        "Eq. (2)",
        "threshold",
        "cosine",
        "cosine, shuffled context",
    ]
    assert table.loc[
        "cosine", ["accuracy", "log_loss", "confidence", "calibration_error"]
    ].tolist() == pytest.approx([correct.mean(), loss.mean(), confidence.mean(), error], abs=2e-3)
    assert comparison.coverage == (len(rows) + 1, len(rows), len(rows) - 1)
    assert (
        table.accuracy["cosine"]
        > table.accuracy["no context"]
        > table.accuracy["cosine, shuffled context"]
    )
    paired = comparison.gain_over("cosine").set_index("model")
    assert paired.loc["cosine"].tolist() == [0] * 12


def test_the_tuned_baselines_are_the_best_settings_and_can_be_named():
    kb = cx.kb_from_counts(random_facts(1, concepts=12, terms=80))
    tuning, documents = (cx.simulate_documents(kb, 60, least_instances=3, seed=s) for s in (0, 1))
    comparison = cx.compare_relatedness({}, documents, kb, tune_on=tuning)

    def predict(setting, on):
        return Task(on, kb, Answers.of(on, kb, None)).predict(as_relatedness(setting))

    for name, setting in comparison.settings.items():
        expected = predict(setting, documents).right_probability
        assert comparison.predictions[name].right_probability == pytest.approx(expected, abs=1e-4)
    best = predict(comparison.settings["threshold"], tuning).correct.sum()
    rivals = [
        predict(f"threshold:{each}", tuning).correct.sum() for each in ("0.05,0.5", "0.8,0.9")
    ]
    assert best >= max(rivals) > min(rivals)


def test_the_bootstrap_resamples_documents_not_mentions():
    right = np.repeat(np.random.default_rng(0).integers(2, size=400), 25).astype(float)
    predictions = Predictions(np.repeat(np.arange(400), 25), right, right, right)
    interval = with_interval(
        "accuracy", scores(predictions, resample_documents(400, 0))["accuracy"]
    )
    assert interval["accuracy_upper"] - interval["accuracy_lower"] == pytest.approx(
        2 * 1.96 * 0.5 / 20, rel=0.1
    )


def test_simulation_draws_by_the_counts():
    kb = cx.kb_from_counts(
        [("a", "x", 6), ("a", "y", 2), ("b", "x", 1), ("b", "a", 1), ("rare", "z", 9)]
    )
    documents = cx.simulate_documents(
        kb, 8000, concepts=(1, 1), terms=(1, 1), noise=0, least_instances=2
    )
    seen = Counter((each.gold[0][0], each.terms[0]) for each in documents)
    expected = {("a", "x"): 0.6, ("a", "y"): 0.2, ("b", "x"): 0.1, ("b", "a"): 0.1}
    assert {key: count / 8000 for key, count in seen.items()} == pytest.approx(expected, abs=0.02)


def log_losses(documents, kb, labels=None):
    task = Task(documents, kb, Answers.of(documents, kb, labels))
    return {
        name: -np.log(task.predict(as_relatedness(name)).right_probability + 1e-4).mean()
        for name in ("none", "cosine", "learned")
    }


@pytest.mark.parametrize("placed", [True, False])
def test_learned_beats_no_context_on_a_kb_and_texts_it_never_saw(data, hearst, placed):
    train, documents = (
        cx.read_conll(data / "concepts/conll2003.tar.xz", each) for each in ("train", "testa")
    )
    if not placed:
        documents = [cx.Document(each.terms, labels=each.labels) for each in documents]
    losses = log_losses(documents, hearst, cx.fit_class_map(train, hearst))
    assert losses["learned"] < losses["none"] < losses["cosine"]


def test_learned_is_as_decisive_as_cosine_on_short_lists():
    kb = cx.load_kb()
    losses = log_losses(cx.simulate_documents(kb, 500, concepts=(1, 1), noise=0, seed=3), kb)
    assert losses["learned"] < losses["cosine"] + 0.1 * (losses["none"] - losses["cosine"])


def test_semcor_shares_every_concept_among_senses_and_keeps_test_counts_out(data, wordnet):
    semcor = cx.read_semcor(data / "concepts/semcor-nouns.jsonl.gz")
    kb = semcor.kb
    ids = kb.ids(["bank", "plant", "tree"])
    owner, concepts, weights = kb.rows(ids)
    shares = semcor.labels.shares(kb, ids[owner], concepts)
    assert shares.sum(1) == pytest.approx(1)
    seen = Counter(label for each in semcor.splits["counts"] for label in each.labels)
    key = "bank%1:17:01::"
    mass = (weights * (owner == 0)) @ shares[:, [semcor.labels.names.index(key)]].toarray()
    assert mass.item() >= (seen[key] + 1) * 1.75
    assert (
        kb.concepts("bank").set_index("concept")["count"]["financial institution"]
        == seen["bank%1:14:00::"] + 1
    )


@pytest.mark.filterwarnings("ignore")
def test_loo_and_compare_run_on_real_documents(data, hearst):
    documents = cx.read_conll(data / "concepts/conll2003.tar.xz", "testa")[:80]
    traces = {
        name: cx.fit_relatedness(name, documents, hearst, steps=200, draws=150).trace
        for name in ("constant", "calibrated-cosine")
    }
    assert np.isfinite(az.compare(traces).elpd).all()
    assert np.isfinite(az.loo(traces["constant"]).pareto_k).all()
