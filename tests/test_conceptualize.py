import gzip
import math

import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import conceptax as cx
from conceptax.models.relatedness import SMOOTHING
from tests.oracle import Oracle, normalised, random_facts


def world(seed, **sizes):
    facts = random_facts(seed, **sizes)
    return cx.kb_from_counts(facts), Oracle(facts), np.random.default_rng(seed)


def posterior(result):
    return dict(result.top(None))


RULES = {
    "none": lambda oracle, a, b: 0,
    "cosine": Oracle.cosine,
    "all": lambda oracle, a, b: 1 - SMOOTHING,
    "all:0.25": lambda oracle, a, b: 0.75,
    "threshold:0.3,0.1": lambda oracle, a, b: 0.9 * (oracle.cosine(a, b) >= 0.3),
    "pmi:0.2": lambda oracle, a, b: (1 - SMOOTHING) * (oracle.pmi(a, b) >= 0.2),
}


@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("seed", range(8))
def test_posterior_and_inclusion_match_all_subsets(seed, rule):
    kb, oracle, generator = world(seed)
    terms = generator.choice(list(oracle.rows), generator.integers(1, 8), replace=False).tolist()
    result = cx.conceptualize(terms, kb, rule)
    for target in terms:
        rates = {term: RULES[rule](oracle, target, term) for term in terms if term != target}
        assert posterior(result[target]) == pytest.approx(
            oracle.brute_force(target, rates), abs=1e-5
        )
        table = result.explain(target).set_index("neighbour")
        assert table.relatedness.to_dict() == pytest.approx(rates, abs=1e-5)
        assert table.inclusion.to_dict() == pytest.approx(oracle.inclusion(target, rates), abs=1e-4)


def test_real_documents_match_float64(data, hearst):
    with gzip.open(data / "kb/hearst_counts.txt.gz", "rt", encoding="utf-8") as lines:
        rows = [
            [" ".join(cell.replace("_", " ").split()) for cell in line.split("\t")]
            for line in lines
        ]
    oracle = Oracle([(c, e, int(n)) for e, c, n in rows if c and e])
    documents = cx.read_conll(data / "concepts/conll2003.tar.xz", "testa")
    results = cx.conceptualize_many(documents, hearst, "cosine")
    checked = 0
    for document, result in list(zip(documents, results, strict=True))[::6]:
        known = {term.lower() for term in document.terms} & oracle.rows.keys()
        for target in known:
            rates = {term: oracle.cosine(target, term) for term in known - {target}}
            assert posterior(result[target]) == pytest.approx(
                oracle.factorised(target, rates), abs=1e-4
            )
            checked += 1
    assert checked > 300


@pytest.mark.parametrize("rule", ["cosine", "all:0"])
def test_two_thousand_terms_stay_finite(rule):
    kb, oracle, _ = world(0, concepts=40, terms=2000)
    terms = [f"t{number}" for number in range(2000)]
    result = cx.conceptualize(terms, kb, rule)
    assert result.to_frame().groupby("index").p.sum().to_numpy() == pytest.approx(1, abs=1e-4)
    if rule == "cosine":
        for target in terms[::400]:
            rates = {term: oracle.cosine(target, term) for term in terms if term != target}
            assert posterior(result[target]) == pytest.approx(
                oracle.factorised(target, rates), abs=5e-3
            )


def test_order_repeats_unknown_terms_and_the_batch_change_nothing():
    kb, oracle, generator = world(1, concepts=30, terms=300)
    terms = ["t1", "t2", "t3", "c0", "t5", "t8"]
    alone = cx.conceptualize(terms, kb, "cosine")
    others = [generator.choice(list(oracle.rows), 40).tolist() for _ in range(3000)]
    messy = ["nothing", *reversed(terms), "T1", "t2 ", ""]
    batch = cx.conceptualize_many([*others[:1700], [], messy, *others[1700:]], kb, "cosine")
    assert len(batch[1700]) == 0
    for term in terms:
        assert posterior(batch[1701][term]) == pytest.approx(posterior(alone[term]), abs=1e-6)
        assert batch[1701][term].concepts == alone[term].concepts
    assert [each.term for each in batch[1701]] == messy
    assert [each.known for each in batch[1701]] == [False, *[True] * 8, False]
    for number in (0, 999, -1):
        expected = cx.conceptualize(others[number], kb, "cosine").to_frame()
        assert batch[number].to_frame().p.to_numpy() == pytest.approx(
            expected.p.to_numpy(), abs=1e-6
        )


def by_distance(pairs):
    return (0.4 + 0.5 * pairs.same_sentence) / pairs.distance, 3 / (2 + pairs.context_size)


@pytest.mark.parametrize(("length", "nearest"), [(30, None), (30, 1), (60, 7), (9000, 12)])
def test_context_is_the_nearest_mentions_with_each_term_once(length, nearest):
    kb, oracle, generator = world(2)
    terms = generator.choice([*oracle.rows, "unknown"], length).tolist()
    positions = np.cumsum(generator.integers(1, 4, length)).tolist()
    sentences = [position // 9 for position in positions]
    document = cx.Document(terms, positions=positions, sentences=sentences)
    result = cx.conceptualize(document, kb, cx.Relatedness(by_distance, nearest=nearest))
    known = [index for index in range(length) if terms[index] != "unknown"]
    for index in known[:: 1 + length // 150]:
        ordered = sorted(known, key=lambda other: (abs(positions[other] - positions[index]), other))
        rates = {}
        for other in ordered[1:][:nearest]:
            if terms[other] != terms[index]:
                rate = 0.4 + 0.5 * (sentences[other] == sentences[index])
                rate /= abs(positions[other] - positions[index])
                distance = -abs(positions[other] - positions[index])
                rates[terms[other]] = max(rates.get(terms[other], (-math.inf,)), (distance, rate))
        rates = {term: rate for term, (_, rate) in rates.items()}
        expected = oracle.factorised(terms[index], rates, 3 / (2 + len(rates)))
        assert posterior(result[index]) == pytest.approx(expected, abs=1e-5)


def test_top_cuts_the_whole_posterior_without_renormalising():
    kb, oracle, _ = world(3)
    terms = list(oracle.rows)
    whole, cut = (cx.conceptualize(terms, kb, "cosine", top) for top in (0, 2))
    for term in terms:
        assert cut[term].top(None) == whole[term].top(2)
        assert np.all(np.diff(whole[term].probabilities) <= 0)


@pytest.mark.parametrize("seed", range(5))
def test_a_set_has_the_concepts_of_equation_2(seed):
    kb, oracle, _ = world(seed)
    terms = ["t1", "t4", "t7"]
    expected = normalised(
        {
            concept: oracle.prior[concept]
            * math.prod(0.05 + 0.95 * oracle.lift(term, concept) for term in terms)
            for term in terms
            for concept in oracle.rows[term]
        }
    )
    result = cx.conceptualize_set([*terms, "t1", "unknown"], kb, smoothing=0.05)
    assert posterior(result) == pytest.approx(expected, abs=1e-5)
    assert not cx.conceptualize_set(["unknown"], kb).known


def test_intervals_are_the_dirichlet_marginals_and_narrow_with_counts():
    kb = cx.kb_from_counts(
        [("a", "rare", 1), ("b", "rare", 1), ("a", "common", 5e3), ("b", "common", 5e3)]
    )
    table = cx.conceptualize(["rare", "common"], kb, "none", interval=0.8).to_frame()
    for row in table.itertuples():
        count, tolerance = (1, 0.05) if row.term == "rare" else (5e3, 0.002)
        assert (row.lower, row.upper) == pytest.approx(
            stats.beta(count, count).interval(0.8), abs=tolerance
        )


@pytest.mark.parametrize("relatedness", ["cosine", "learned"])
class TestExamples:
    @pytest.mark.parametrize(
        ("terms", "concept"),
        [("mercury venus mars", "planet"), ("mercury zinc copper", "metallic element")],
    )
    def test_bundled(self, terms, concept, relatedness):
        assert concept in cx.conceptualize(terms.split(), relatedness=relatedness)[0].concepts[0]

    @pytest.mark.parametrize(
        ("terms", "concept"),
        [
            ("apple microsoft", "company"),
            ("apple pear", "fruit"),
            ("python java", "programming language"),
            ("python cobra", "snake"),
        ],
    )
    def test_hearst(self, hearst, terms, concept, relatedness):
        assert cx.conceptualize(terms.split(), hearst, relatedness)[0].concepts[0] == concept


def test_other_terms_compile_nothing(compilations):
    def fresh(pairs):
        return pairs.cosine

    with compilations() as first:
        cx.conceptualize(["apple", "pear"], relatedness=fresh)
    with compilations() as later:
        cx.conceptualize(["oak"], relatedness=fresh)
        cx.conceptualize(["dog", "cat", "horse", "bank", "river", "lead"], relatedness=fresh, top=3)
        cx.conceptualize_many([["java", "sumatra"], [], ["java", "tea"]] * 5, relatedness=fresh)
    assert len(first) == 1
    assert not later


def test_empty_input_gives_empty_results():
    assert cx.conceptualize([]).to_frame().empty
    assert len(cx.conceptualize_many([])) == 0
    assert cx.conceptualize_many([]).to_frame().empty
    assert cx.conceptualize(["qqqq"]).explain(0).empty
    assert cx.conceptualize(["oak"]).explain(0).empty


def test_frame_and_repr_show_every_term():
    results = cx.conceptualize_many([{"id": "d", "terms": ["Oak", "qqqq"]}, ["elm"]], top=2)
    table = results.to_frame()
    assert table[["document", "index", "term", "known", "rank"]].to_numpy().tolist() == [
        ["d", 0, "Oak", True, 1],
        ["d", 0, "Oak", True, 2],
        ["d", 1, "qqqq", False, 1],
        [1, 0, "elm", True, 1],
        [1, 0, "elm", True, 2],
    ]
    assert table.concept.dropna().tolist() == results[0][0].concepts + results[1][0].concepts
    assert repr(results[0]).splitlines()[1] == "qqqq: unknown"


@pytest.mark.parametrize(
    "call",
    [
        lambda: cx.conceptualize("apple"),
        lambda: cx.conceptualize_set("apple"),
        lambda: cx.conceptualize_many("apple"),
        lambda: cx.conceptualize_many(["apple", "pear"]),
    ],
)
def test_a_bare_string_is_refused(call):
    with pytest.raises(TypeError, match="got the string 'apple'"):
        call()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"terms": ["oak", 7]}, r"terms\[1\]"),
        ({"terms": ["oak", {"term": "elm", "position": 3}]}, "only some terms have a position"),
        ({"top": -1}, "top must be"),
        ({"interval": 95}, "interval must be"),
        ({"relatedness": "cosin"}, "unknown relatedness"),
        ({"relatedness": "threshold"}, "threshold:CUTOFF"),
        ({"relatedness": "threshold:nan"}, "must be a number"),
        ({"relatedness": "all:2"}, "smoothing must be"),
        ({"relatedness": lambda pairs: pairs.cosine + 1}, r"outside \[0, 1\]"),
        ({"relatedness": lambda pairs: pairs.cosine * jnp.nan}, "NaN"),
        ({"relatedness": lambda pairs: (pairs.cosine, -1.0)}, "negative"),
        ({"relatedness": lambda pairs: pairs.cosine[:, None]}, "shape"),
        ({"relatedness": lambda pairs: None}, "must return r"),
        ({"relatedness": lambda pairs: pairs.cosin}, "reads pairs.cosin"),
        ({"relatedness": lambda pairs: pairs.vector_cosine}, "needs vectors="),
    ],
)
def test_bad_arguments_name_their_cause(arguments, message):
    with pytest.raises(cx.InputError, match=message):
        cx.conceptualize(**{"terms": ["oak", "elm"], **arguments})


def test_too_large_a_context_is_refused():
    kb = cx.load_kb()
    with pytest.raises(cx.InputError, match="the limit is 20,000"):
        cx.conceptualize(kb.names(np.arange(20_001)), kb)
