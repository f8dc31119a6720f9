import json
import math

import arviz as az
import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from scipy import integrate, special, stats

import conceptax as cx
from conceptax.models.relatedness import LEARNABLE, Embedding, Logistic
from tests.oracle import Oracle, random_facts

FACTS = random_facts(0, concepts=12, terms=60)
KB, ORACLE = cx.kb_from_counts(FACTS), Oracle(FACTS)
TERMS = [f"t{number}" for number in range(60)]
TRUTH = {"bias": -1.0, "slope": 2.5}
QUICK = {"steps": 100, "chains": 2, "warmup": 60, "draws": 60}


def nearby(pairs):
    bias = numpyro.sample("bias", dist.Normal(0, 2))
    slope = numpyro.sample("slope", dist.Normal(0, 2))
    return jax.nn.sigmoid(bias + slope * pairs.cosine - jnp.log1p(pairs.distance))


def oracle_posterior(target, terms, bias, slope):
    rates = {
        term: special.expit(bias + slope * ORACLE.cosine(target, term) - math.log(2))
        for term in terms
        if term != target
    }
    return ORACLE.factorised(target, rates)


def labelled(count, seed, truth=TRUTH):
    """Documents whose gold concepts are drawn from `nearby`, by the oracle."""
    generator, documents = np.random.default_rng(seed), []
    for number in range(count):
        terms = generator.choice(TERMS, 6, replace=False).tolist()
        posteriors = [oracle_posterior(term, terms, **truth) for term in terms]
        gold = [[str(generator.choice(list(each), p=list(each.values())))] for each in posteriors]
        documents.append(cx.Document(terms, f"d{number}", gold=gold))
    return documents


@pytest.fixture(scope="module")
def documents():
    return labelled(300, 1)


@pytest.fixture(scope="module")
def fits(documents):
    return {
        method: cx.fit_relatedness(nearby, documents, KB, method)
        for method in ("map", "svi", "nuts")
    }


def test_every_method_finds_the_posterior_that_a_grid_gives(documents, fits):
    grid = np.stack(np.meshgrid(np.linspace(-3, 1, 81), np.linspace(-1, 7, 81)), -1).reshape(-1, 2)
    logs = stats.norm(0, 2).logpdf(grid).sum(1)
    for document in documents:
        for target, (gold,) in zip(document.terms, document.gold, strict=True):
            others, row = [term for term in document.terms if term != target], ORACLE.rows[target]
            cosines = np.array([ORACLE.cosine(target, term) for term in others])
            rates = special.expit(grid[:, :1] + grid[:, 1:] * cosines - math.log(2))[..., None]
            lift = np.array([[ORACLE.lift(term, concept) for concept in row] for term in others])
            weights = (1 - rates + rates * lift).prod(1) * list(row.values())
            logs += np.log(weights[:, list(row).index(gold)] / weights.sum(1))
    weights = special.softmax(logs)
    mean = weights @ grid
    spread = np.sqrt(weights @ (grid - mean) ** 2)
    assert np.all(np.abs(mean - list(TRUTH.values())) < 3 * spread)
    for method, fit in fits.items():
        draws = np.stack([fit.draws["bias"], fit.draws["slope"]], 1)
        assert np.all(np.abs(draws.mean(0) - mean) < 0.25 * spread), method
        if method != "map":
            assert draws.std(0) == pytest.approx(spread, rel=0.15), method


def test_intervals_cover_at_their_stated_rate():
    """Twenty-four groups of documents, each with its own true bias, stand for as many fits."""
    groups = 24
    truths = np.random.default_rng(1).normal(0, 1, groups)
    facts = [(f"{c} g{g}", f"{e} g{g}", n) for g in range(groups) for c, e, n in FACTS]
    documents = [
        cx.Document(
            [f"{term} g{g}" for term in each.terms], gold=[[f"{c} g{g}"] for (c,) in each.gold]
        )
        for g in range(groups)
        for each in labelled(50, g, {"bias": truths[g], "slope": 0})
    ]

    def grouped(pairs):
        bias = numpyro.sample("bias", dist.Normal(0, 1).expand((groups,)))
        # Each concept is `groups` times rarer here than in the oracle, which raises its lift.
        return jax.nn.sigmoid(bias[pairs.group.astype(int)] - math.log(2 * groups))

    features = {"group": lambda targets, _: [int(term.rpartition("g")[2]) for term in targets]}
    for method in ("svi", "nuts"):
        fit = cx.fit_relatedness(
            grouped, documents, cx.kb_from_counts(facts), method, features=features, chains=2
        )
        ranks = (fit.draws["bias"] < truths).mean(0)
        assert 16 <= ((ranks > 0.1) & (ranks < 0.9)).sum() <= 23  # binomial(24, 0.8)
        assert stats.kstest(ranks, "uniform").pvalue > 0.02


def test_arviz_works_on_documents_as_observations(documents, fits):
    constant = cx.fit_relatedness("constant", documents, KB)
    assert list(az.summary(fits["nuts"].trace).index) == ["bias", "slope"]
    assert fits["nuts"].trace["log_likelihood"]["labels"].dims == ("chain", "draw", "document")
    assert az.loo(fits["nuts"].trace).n_data_points == len(documents)
    table = az.compare(
        {"nuts": fits["nuts"].trace, "svi": fits["svi"].trace, "constant": constant.trace}
    )
    assert table.index[-1] == "constant"

    first, mode = documents[7], {name: float(each[0]) for name, each in fits["map"].draws.items()}
    expected = sum(
        math.log(oracle_posterior(term, first.terms, **mode)[gold])
        for term, (gold,) in zip(first.terms, first.gold, strict=True)
    )
    assert fits["map"].trace["log_likelihood"]["labels"].sel(document="d7").item() == pytest.approx(
        expected, abs=1e-3
    )


def test_a_documents_own_rate_is_integrated_out(documents):
    fit = cx.fit_relatedness("hierarchical", documents[:30], KB, "map", steps=100)
    mean, spread, first = fit.draws["mean"][0], fit.draws["spread"][0], documents[0]

    def likelihood(effect):
        bias = mean + spread * effect + math.log(2)
        return stats.norm.pdf(effect) * math.prod(
            oracle_posterior(term, first.terms, bias, 0)[gold]
            for term, (gold,) in zip(first.terms, first.gold, strict=True)
        )

    expected = math.log(integrate.quad(likelihood, -6, 6)[0])
    assert fit.trace["log_likelihood"]["labels"][0, 0, 0] == pytest.approx(expected, abs=2e-3)


def test_prediction_averages_over_the_posterior(fits):
    terms, draws = TERMS[:6], fits["nuts"].draws
    each = [
        oracle_posterior("t0", terms, *draw)
        for draw in zip(draws["bias"], draws["slope"], strict=True)
    ]
    result = cx.conceptualize(terms, KB, fits["nuts"], interval=0.8, uncertainty="relatedness")
    for row in result[0].to_frame().itertuples():
        values = np.array([posterior[row.concept] for posterior in each])
        assert row.p == pytest.approx(values.mean(), abs=0.6 * values.std() + 1e-5)
        assert (row.lower, row.upper) == pytest.approx(
            np.quantile(values, [0.1, 0.9]), abs=0.3 * values.std() + 1e-5
        )


def test_the_same_seed_gives_the_same_fit_and_short_chains_are_reported(documents):
    def fit(seed):
        with pytest.warns(cx.ConceptaxWarning, match="R-hat"):
            return cx.fit_relatedness(
                nearby, documents[:20], KB, "nuts", **QUICK | {"draws": 6, "warmup": 2}, seed=seed
            )

    first, again, other = fit(1), fit(1), fit(2)
    assert np.array_equal(first.draws["slope"], again.draws["slope"])
    assert not np.array_equal(first.draws["slope"], other.draws["slope"])
    first.trace["sample_stats"]["diverging"][...] = True
    assert "12 of 12 transitions diverged" in first.problems


def test_a_users_model_loads_without_its_code(fits, tmp_path, run):
    fits["nuts"].save(tmp_path / "nearby.fit")
    loaded = cx.load_relatedness(tmp_path / "nearby.fit")
    assert loaded.info.kb_fingerprint == KB.info.fingerprint
    assert loaded.trace.identical(fits["nuts"].trace)
    expected = cx.conceptualize(TERMS, KB, fits["nuts"]).to_frame()
    for each in (loaded, cx.load_relatedness(tmp_path / "nearby.fit", nearby)):
        assert cx.conceptualize(TERMS, KB, each).to_frame().equals(expected)
    assert run("concepts", "oak", "elm", "--relatedness", tmp_path / "nearby.fit").status == 0


VECTORS = {term: np.random.default_rng(number).normal(size=5) for number, term in enumerate(TERMS)}


@pytest.mark.parametrize("name", LEARNABLE)
def test_built_in_models_learn_and_load_to_identical_predictions(name, documents, tmp_path):
    vectors = VECTORS if name == "embedding" else None
    fit = cx.fit_relatedness(name, documents[:100], KB, "map", vectors=vectors, steps=200)
    no_context = sum(
        math.log(ORACLE.rows[term][gold])
        for each in documents[:100]
        for term, (gold,) in zip(each.terms, each.gold, strict=True)
    )
    assert fit.trace["log_likelihood"]["labels"].sum() > no_context + 10
    fit.save(tmp_path / "model.fit")
    loaded = cx.load_relatedness(tmp_path / "model.fit", vectors=vectors)
    before, after = (cx.conceptualize(TERMS[:9], KB, each).to_frame() for each in (fit, loaded))
    assert before.equals(after)
    if isinstance(LEARNABLE[name], Logistic):
        assert "relatedness_weight[log_distance]" in set(loaded.summary().parameter)
    if isinstance(LEARNABLE[name], Embedding):
        with pytest.raises(cx.InputError, match="needs vectors"):
            cx.conceptualize(TERMS, KB, tmp_path / "model.fit")


def test_features_match_their_definitions():
    terms, target = TERMS[:7], "t0"
    p = ORACLE.rows[target]

    def divergence(term):
        q = ORACLE.rows[term]
        both = [[each.get(concept, 0) for concept in ORACLE.prior] for each in (p, q)]
        return stats.entropy(np.mean(both, 0), base=2) - stats.entropy(both, base=2, axis=1).mean()

    def unit(term):
        return VECTORS[term] / np.linalg.norm(VECTORS[term])

    expected = {
        "pmi": lambda term: ORACLE.pmi(target, term),
        "jensen_shannon": divergence,
        "target_overlap": lambda term: sum(p[concept] for concept in p.keys() & ORACLE.rows[term]),
        "neighbour_overlap": lambda term: sum(ORACLE.rows[term].get(concept, 0) for concept in p),
        "context_cosine": lambda _: sum(ORACLE.cosine(target, term) for term in terms[1:]),
        "target_entropy": lambda _: stats.entropy(list(p.values())),
        "neighbour_entropy": lambda term: stats.entropy(list(ORACLE.rows[term].values())),
        "target_count": lambda _: ORACLE.counts[target].total(),
        "neighbour_count": lambda term: ORACLE.counts[term].total(),
        "vector_cosine": lambda term: unit(target) @ unit(term),
        "digits": lambda term: int(term[1:]),
    }
    own = {"digits": lambda _, neighbours: [int(term[1:]) for term in neighbours]}
    for name, oracle in expected.items():
        model = cx.Relatedness(lambda pairs, name=name: (0.5, pairs[name] + 20), own, VECTORS)
        table = cx.conceptualize(terms, KB, model).explain(target)
        assert (table.power - 20).tolist() == pytest.approx(
            list(map(oracle, table.neighbour)), abs=1e-4
        ), name


def test_marginal_likelihood_recovers_a_rate_without_labels():
    generator, names = np.random.default_rng(0), list(ORACLE.rows)
    background = np.array([ORACLE.counts[term].total() for term in names], float)
    documents = []
    while len(documents) < 1500:
        target = generator.choice(TERMS)
        concept = generator.choice(list(ORACLE.rows[target]), p=list(ORACLE.rows[target].values()))
        related = np.array([ORACLE.counts[term][concept] for term in names], float)
        mixture = 0.3 * related / related.sum() + 0.7 * background / background.sum()
        if (neighbour := generator.choice(names, p=mixture)) != target:
            documents.append([str(target), str(neighbour)])
    fit = cx.fit_relatedness("constant", documents, KB, objective="marginal")
    assert fit.draws["rate"].mean() == pytest.approx(0.3, abs=3 * float(fit.draws["rate"].std()))
    assert fit.draws["rate"].std() < 0.03


def test_coarse_labels_fit_a_class_map(documents, tmp_path):
    def classed(each):
        return cx.Document(
            each.terms, labels=["EVEN" if int(c[1:]) % 2 == 0 else "ODD" for (c,) in each.gold]
        )

    cx.fit_relatedness(nearby, map(classed, documents), KB, "map").save(tmp_path / "fit")
    fit = cx.load_relatedness(tmp_path / "fit")
    concepts = KB.ids([f"c{number}" for number in range(12)])
    best = fit.class_map.shares(KB, concepts, concepts).toarray().argmax(1)
    assert [fit.class_map.names[each] for each in best] == ["EVEN", "ODD"] * 6
    gain = cx.compare_relatedness({"mine": fit}, map(classed, labelled(300, 9)), KB).gain_over()
    assert gain.set_index("model").log_loss_upper["mine"] < 0


def test_unreachable_gold_is_counted(documents):
    odd = cx.Document(["t0", "t1", "absent"], gold=[["no such concept"], None, ["c0"]])
    with pytest.warns(cx.ConceptaxWarning, match="of 62 labelled terms.* lacks 1, and for 1 more"):
        fit = cx.fit_relatedness(nearby, [*documents[:10], odd], KB, "map", steps=50)
    assert fit.info.coverage == {"labelled": 62, "known": 61, "reachable": 60}


def sampled(pairs):
    return numpyro.sample("rate", dist.Beta(2, 2)) + 0 * pairs.cosine


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"model": lambda pairs: sampled(pairs) + 1}, r"outside \[0, 1\]"),
        ({"model": lambda pairs: sampled(pairs)[:3]}, r"shape \(3,\)"),
        ({"model": lambda pairs: numpyro.param("rate", 0.5)}, "give it a prior"),
        ({"model": lambda pairs: numpyro.sample("r", dist.Beta(1 + pairs.cosine, 1))}, "each pair"),
        ({"model": lambda pairs: pairs.cosine}, "samples nothing"),
        ({"model": "logit"}, "unknown model"),
        ({"method": "mcmc"}, "method must be"),
        ({"objective": "marginal"}, "not valid for a model that reads cosine, distance"),
        (
            {"objective": "marginal", "model": lambda pairs: (LEARNABLE["constant"](pairs), 0.5)},
            "power",
        ),
        ({"documents": [["t0", "t1"]]}, "simulate_documents"),
        ({"documents": [cx.Document(["t0"], gold=[list(ORACLE.rows["t0"])])]}, "shares a concept"),
    ],
)
def test_what_cannot_be_fitted_says_why(arguments, message, documents):
    with pytest.raises(cx.InputError, match=message):
        cx.fit_relatedness(**{"model": nearby, "documents": documents[:5], "kb": KB} | arguments)


def test_an_unfitted_model_cannot_predict():
    with pytest.raises(cx.InputError, match="samples bias, slope; fit it"):
        cx.conceptualize(TERMS, KB, nearby)


def test_the_commands_fit_a_users_function_and_compare_it(documents, tmp_path, run):
    KB.save(tmp_path / "kb")
    file, model = tmp_path / "labelled.jsonl", tmp_path / "mine.py"
    lines = (
        {"terms": [{"term": t, "gold": g} for t, g in zip(each.terms, each.gold, strict=True)]}
        for each in documents
    )
    file.write_text("\n".join(map(json.dumps, lines)))
    model.write_text(
        "import numpyro, numpyro.distributions as dist\n"
        "def scaled(pairs):\n    return pairs.cosine * numpyro.sample('scale', dist.Beta(1, 1))\n"
    )
    kb, out = ("--kb", tmp_path / "kb"), tmp_path / "mine.fit"
    assert (
        "scale"
        in run(
            "relatedness",
            "fit",
            file,
            *kb,
            "--model",
            f"{model}:scaled",
            "--method",
            "map",
            "--out",
            out,
        ).out
    )
    rows = {
        row["model"]: row for row in run("relatedness", "compare", file, out, *kb, "--json").records
    }
    assert (
        rows[str(out)]["gain_log_loss_upper"]
        < 0
        < rows[f"{out}, shuffled context"]["gain_log_loss_lower"]
    )
    run("relatedness", "fit", file, *kb, "--out", file).assert_refused("left as it is")
