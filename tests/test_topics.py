import csv
import itertools
import json

import arviz as az
import jax
import numpy as np
import optax
import pytest
from numpyro.infer import MCMC, NUTS, SVI, Predictive, Trace_ELBO, autoguide
from numpyro.infer.util import log_likelihood
from scipy import special

import conceptax as cx
from conceptax.inference.topics import sampler
from conceptax.models import sentence_lda
from tests.topic_oracle import log_joint, planted, recovery_error


@pytest.fixture(scope="module")
def world():
    return planted()


@pytest.fixture(scope="module")
def model(world):
    return cx.fit_topics(world[0], 5, chains=3, sweeps=80)


def test_planted_topics_and_priors_are_recovered(world, model):
    assert recovery_error(model, world[1]) < 0.06
    assert model.alpha == pytest.approx(0.3, abs=0.12)
    assert model.beta == pytest.approx(0.05, abs=0.04)


def test_lda_recovers_planted_topics_over_two_shards():
    corpus, phi = planted(unit="word", documents=300)
    model = cx.fit_topics(corpus, 5, unit="word", shards=2, alpha="scalar", beta="vector")
    assert recovery_error(model, phi) < 0.1
    by_word = np.zeros_like(model.arrays["by_word"])
    np.add.at(by_word, (model.arrays["topics"], corpus.tokens.words), 1)
    assert np.array_equal(by_word, model.arrays["by_word"])


def test_chains_are_aligned_so_that_r_hat_means_something(model):
    assert "found the same 5 topics" in model.verdict
    assert az.rhat(model.trace, var_names=["token_share"])["token_share"].max() < 1.15
    posterior = model.trace["posterior"]
    assert posterior["phi"].shape == (3, 40, 5, 5)
    assert model.trace["sweeps"]["log_joint"].shape == (3, 80)
    word = model.vocabulary.index(model.trace["constant_data"]["word"][2, 0].item())
    assert posterior["phi"][:, -1, 2, 0].to_numpy() == pytest.approx(model.phi[2, word], abs=0.01)


def test_different_modes_are_said_plainly():
    model = cx.fit_topics(planted(topics=12, words=300)[0], 4, chains=4, sweeps=30)
    assert "different modes" in model.verdict


def test_the_same_seed_gives_the_same_result(world, model):
    again, other = (cx.fit_topics(world[0], 5, chains=3, sweeps=80, seed=seed) for seed in (0, 1))
    assert again.trace.identical(model.trace)
    assert list(again.assignments()) == list(model.assignments()) != list(other.assignments())


def test_the_warm_up_finds_topics_that_a_plain_start_misses():
    corpus, phi = planted(documents=400, topics=16, words=600)

    def found(**options):
        fits = (cx.fit_topics(corpus, 16, sweeps=40, chains=1, seed=n, **options) for n in range(6))
        return sum(recovery_error(each, phi) < 0.2 for each in fits)

    assert found() >= 5 > 2 >= found(warmup=0)


def test_a_given_alpha_outlasts_the_warm_up(world):
    alpha = [0.1, 2.0, 0.3]
    model = cx.fit_topics(world[0], 3, sweeps=10, alpha=alpha)
    assert model.alpha == pytest.approx(alpha)
    assert model.arrays["by_word"].sum(1).argmax() == 1


@pytest.mark.parametrize("stop", [7, 21, 54])
def test_a_run_resumes_after_ctrl_c_to_the_same_result(stop, world, model, tmp_path, monkeypatch):
    options = {"chains": 3, "sweeps": 80, "checkpoint": tmp_path / "run"}
    original, calls = sampler.Sampler._sweep, []

    def interrupted(self, *arguments):
        calls.append(None)
        if len(calls) == stop:
            raise KeyboardInterrupt
        return original(self, *arguments)

    monkeypatch.setattr(sampler.Sampler, "_sweep", interrupted)
    with pytest.raises(KeyboardInterrupt):
        cx.fit_topics(world[0], 5, **options)
    with pytest.raises(cx.InputError, match="another seed"):
        cx.fit_topics(world[0], 5, **options, seed=1)
    resumed = cx.fit_topics(world[0], 5, **options)
    assert len(calls) == 81
    assert resumed.trace.identical(model.trace)
    assert np.array_equal(resumed.phi, model.phi)


@pytest.mark.parametrize("topics", [1, 500])
def test_awkward_corpora_keep_their_rows_and_sum_to_one(topics):
    long = [f"w{number % 700}" for number in range(5000)]
    corpus = cx.make_corpus([[["w1"], [], long], [], [[]], [["w1", "w2"]] * 3])
    model = cx.fit_topics(corpus, topics, sweeps=6)
    new = model.infer([[["unheard", "of"]], [], [long, ["w2"]]])
    assert [len(each) for each in model.sentence_probabilities() + new.sentences] == [
        3,
        0,
        1,
        3,
        1,
        0,
        2,
    ]
    for rows in (
        model.theta,
        model.phi,
        new.theta,
        *model.sentence_probabilities(),
        *new.sentences,
    ):
        assert rows.sum(1) == pytest.approx(1, abs=1e-5)
    assert new.theta[0] == pytest.approx(model.alpha / model.alpha.sum())
    assert [[topic is None for topic in each["topics"]] for each in model.assignments()][:3] == [
        [False, True, False],
        [],
        [True],
    ]
    assert np.isfinite(model.to_frame()[["share", "stability", "coherence"]].to_numpy()).all()
    assert np.isfinite(model.log_joint).all()


def test_inference_matches_enumeration_and_leaves_the_model_alone(model):
    ambiguous = [
        model.vocabulary[word] for word in np.argsort(model.phi.max(0) / model.phi.sum(0))[:4]
    ]
    document, phi = [[word] for word in ambiguous], model.phi.copy()
    likelihood = phi[:, [model.vocabulary.index(word) for word in ambiguous]]
    states = np.array(list(itertools.product(range(5), repeat=4)))
    counts = np.eye(5)[states].sum(1)
    weights = special.softmax(
        special.gammaln(counts + model.alpha).sum(1) + np.log(likelihood[states, range(4)]).sum(1)
    )
    expected = weights @ (counts + model.alpha) / (4 + model.alpha.sum())
    assert np.mean(
        [model.infer([document], seed).theta[0] for seed in range(40)], 0
    ) == pytest.approx(expected, abs=0.03)
    assert np.array_equal(
        model.infer([document]).theta[0], model.infer([[["w3"]] * 90, document]).theta[1]
    )
    assert np.array_equal(model.phi, phi)


def test_perplexity_and_coherence_by_hand():
    documents = [[["a", "b"], ["a", "c"]], [["a", "b"], ["b"]], [["c"], ["d", "d"]], [["d"], ["a"]]]
    model = cx.fit_topics(documents, 1, beta=0.5, sweeps=2, chains=1)
    phi = dict(zip("abcd", np.array([4.5, 3.5, 2.5, 3.5]) / 14, strict=True))
    assert model.perplexity([[["a"], ["b", "c", "new"]]]) == pytest.approx(
        (phi["b"] * phi["c"]) ** -0.5, rel=1e-5
    )
    assert model.top_words(2) == [["a", "b"]]
    assert model.coherence(2)[0] == pytest.approx(np.log(0.5 / (0.75 * 0.5)) / -np.log(0.5))


def test_a_sweep_over_k_prefers_enough_topics(world):
    table = cx.compare_topic_counts(world[0], [2, 5], sweeps=40, held_out=0.3)
    assert table.perplexity[1] < 0.8 * table.perplexity[0]


def test_models_load_whole(model, world, tmp_path):
    model.save(tmp_path / "model")
    loaded = cx.load_topics(tmp_path / "model")
    assert loaded.trace.identical(model.trace)
    assert loaded.to_frame().equals(model.to_frame())
    assert loaded.typical_sentences(10) == model.typical_sentences(10)
    assert np.array_equal(loaded.infer(world[0]).theta, model.infer(world[0]).theta)


def test_the_numpyro_program_is_the_samplers_model():
    corpus = cx.make_corpus([[["a", "a", "b"], ["b"]], [["c", "a"]]])
    alpha, beta, units = (
        np.array([0.8, 1.5]),
        np.array([1.0, 0.7, 1.2]),
        corpus.tokens.units("sentence"),
    )
    arguments = corpus.program_arguments() | {"num_topics": 2, "alpha": alpha, "beta": beta}
    states = np.array(list(itertools.product(range(2), repeat=3)))
    logs = np.array([log_joint(units, state, 2, alpha, beta) for state in states])

    prior = Predictive(sentence_lda, num_samples=60_000)(
        jax.random.key(0), **arguments | {"words": None}
    )
    words = prior.pop("words")
    assert (words == arguments["words"]).all((1, 2)).mean() == pytest.approx(
        np.exp(logs).sum(), rel=0.4
    )
    likelihoods = np.exp(log_likelihood(sentence_lda, prior, **arguments)["words"].sum(1))
    assert likelihoods.mean() == pytest.approx(np.exp(logs).sum(), rel=0.04)

    expected = special.softmax(logs) @ ((states[:, :2] == 0).sum(1) + alpha[0]) / (2 + alpha.sum())
    nuts = MCMC(NUTS(sentence_lda), num_warmup=300, num_samples=3000, progress_bar=False)
    nuts.run(jax.random.key(0), **arguments)
    assert nuts.get_samples()["theta"][:, 0, 0].mean() == pytest.approx(expected, abs=0.03)
    svi = SVI(sentence_lda, autoguide.AutoNormal(sentence_lda), optax.adam(0.02), Trace_ELBO(8))
    losses = svi.run(jax.random.key(0), 800, progress_bar=False, **arguments).losses
    assert 0 < losses[-200:].mean() + special.logsumexp(logs) < 1


def test_raw_text_is_split_and_cut_but_tokens_are_not():
    texts = [
        "Mr. Smith’s cats sat on 3 mats.\nThe CATS\nslept! 東京に行きました。",
        "A cat, cats; Москва. 東京。",
    ]
    corpus = cx.make_corpus([*texts, [["The", "3"]]], min_count=2)
    assert corpus.vocabulary == ["cats", "東京", "The", "3"]
    assert corpus.tokens.sentence_lengths.tolist() == [1, 1, 1, 1, 1, 2]
    assert {"smith's", "москва", "the"} <= set(
        cx.make_corpus(texts, min_count=1, stop_words=[]).vocabulary
    )
    common = cx.make_corpus([f"always {'odd' if number % 2 else 'even'}" for number in range(20)])
    assert sorted(common.vocabulary) == ["even", "odd"]


TEXTS = [
    "Cats chase mice. Mice fear cats.",
    'Ships sail, "far"\nseas; far. Seas carry ships.',
    "",
] * 4


def test_every_source_gives_the_same_corpus(tmp_path):
    (tmp_path / "folder").mkdir()
    for number, text in enumerate(TEXTS):
        (tmp_path / "folder" / f"{number:02}.txt").write_text(
            text, encoding="utf-8-sig", newline="\r\n"
        )
    (tmp_path / "texts.jsonl").write_text("\n".join(json.dumps({"text": text}) for text in TEXTS))
    for name, delimiter in [("commas.csv", ","), ("semicolons.csv", ";"), ("tabs.tsv", "\t")]:
        with (tmp_path / name).open("w", newline="") as file:
            csv.writer(file, delimiter=delimiter).writerows([("ID", "Review"), *enumerate(TEXTS)])
    expected = cx.make_corpus(TEXTS)
    for source in tmp_path.iterdir():
        corpus = cx.read_corpus(source, column="text" if source.suffix == ".jsonl" else "review")
        assert corpus.vocabulary == expected.vocabulary, source
        assert all(map(np.array_equal, corpus.tokens, expected.tokens)), source


def test_the_commands(tmp_path, run):
    corpus, out, assigned = (
        tmp_path / "texts.jsonl",
        tmp_path / "model",
        tmp_path / "assigned.jsonl",
    )
    corpus.write_text(
        "\n".join(json.dumps({"id": n, "text": text}) for n, text in enumerate(TEXTS))
    )
    fit = ("topics", "fit", corpus, "--topics", 2, "--alpha", 0.1, "--sweeps", 30)
    assert run(*fit, "--out", out, "--assignments", assigned).status == 0
    run(*fit, "--out", tmp_path / "other", "--assignments", out).assert_refused("exists")
    run(*fit, "--out", out, "--assignments", "-").assert_refused("stream")
    assert sorted(tmp_path.iterdir()) == [assigned, out, corpus]
    cats, ships, empty, *_ = map(json.loads, assigned.read_text().splitlines())
    assert cats["topics"] == [1 - ships["topics"][0]] * 2
    assert empty == {"id": 2, "topics": []}
    assert cx.load_topics(out).alpha == pytest.approx(0.1)

    shown = run("topics", "show", out, "--json").records[cats["topics"][0]]
    assert set(shown["words"]) == {"cats", "chase", "mice", "fear"}
    assert shown["sentences"][0] in TEXTS[0]
    (tmp_path / "new.jsonl").write_text('{"id": "x", "text": "Mice."}')
    (inferred,) = run("topics", "infer", out, tmp_path / "new.jsonl").records
    assert inferred["sentences"][0][cats["topics"][0]] > 0.9

    (tmp_path / "all.txt").write_text(TEXTS[0])
    run("topics", "fit", tmp_path / "all.txt", "--out", out).assert_refused("where documents end")
    run(*fit, "--out", corpus).assert_refused("must all differ")
    run(*fit, "--out", assigned).assert_refused("left as it is")
    run("topics", "show", corpus).assert_refused("not a conceptax topic model")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"num_topics": 0}, "topics must be"),
        ({"num_topics": 10**6}, "5,000"),
        ({"alpha": [1, 2, 3]}, "one number or 2"),
        ({"beta": 0}, "beta must be between"),
        ({"alpha": float("nan")}, "alpha must be between"),
        ({"corpus": ["the of and"]}, "no words"),
        ({"corpus": [[["a", 3]]]}, "document 0"),
        ({"corpus": [[["a"] * 100_001]]}, "the limit is 100,000"),
    ],
)
def test_bad_arguments_name_their_cause(arguments, message):
    with pytest.raises(cx.InputError, match=message):
        cx.fit_topics(**{"corpus": [[["a"], ["b"]]], "num_topics": 2} | arguments)
