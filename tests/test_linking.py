import copy
import itertools
import math

import arviz as az
import jax
import numpy as np
import pytest
from numpyro.infer.util import log_density
from scipy import optimize, sparse

import conceptax as cx
from conceptax.datasets.mentions import as_mention_documents
from conceptax.inference.choices import (
    choice_probabilities,
    fit_interactions,
    fit_weights,
    interaction_offsets,
)
from conceptax.inference.fitting import Settings
from conceptax.linking.coherence import Coherence
from conceptax.linking.cues import alias_cue
from conceptax.linking.entity_lda import Options, sample_assignments
from conceptax.linking.memory import memorise, recall
from conceptax.linking.perceptron import averaged_perceptron
from conceptax.linking.table import CandidateTable
from conceptax.models.linker import WEIGHT_SCALE, Choices
from tests.linking_world import invented

TRAIN, TEST = invented(60, 0), invented(20, 1)
FITTED = ["joint", "perceptron", "perceptron-topics", "weasel"]
ALL = [*FITTED, "shipped", "prior", "concepts", "entity-lda"]


@pytest.fixture(scope="module")
def linkers():
    made = {name: cx.fit_linker(TRAIN, None, name, steps=200, progress=False) for name in FITTED}
    ready = {name: cx.load_linker(name) for name in ("prior", "concepts", "entity-lda")}
    return made | ready | {"shipped": cx.load_linker()}


def assert_same(first, second):
    for one, other in zip(first, second, strict=True):
        for a, b in zip(one.mentions, other.mentions, strict=True):
            assert a.entity == b.entity
            expected = pytest.approx({c.id: c.p for c in b.candidates}, abs=1e-4)
            assert {c.id: c.p for c in a.candidates} == expected


@pytest.mark.parametrize("name", [*FITTED, "shipped"])
def test_context_beats_rank(linkers, name):
    scores = cx.evaluate_linkers({"prior": "prior", name: linkers[name]}, TEST)
    assert scores.gain[1] > 0.3


def test_entity_lda_follows_the_words_where_ranks_say_nothing(linkers):
    unranked = copy.deepcopy(TEST)
    for mention in (each for document in unranked for each in document["mentions"]):
        mention["candidates"] = [each | {"rank": None} for each in mention["candidates"]]
    assert cx.evaluate_linkers(["entity-lda"], unranked).micro[0] > 0.9


@pytest.mark.parametrize("name", ALL)
def test_order_gold_and_other_documents_change_nothing(linkers, name):
    changed = copy.deepcopy(TEST)
    for mention in (each for document in changed for each in document["mentions"]):
        mention["candidates"].reverse()
        del mention["gold"]
    expected = linkers[name].link(TEST)
    assert linkers[name].link(changed) == expected
    assert_same(linkers[name].link(TEST[7:9]), expected[7:9])


@pytest.mark.parametrize("name", ALL)
def test_awkward_documents(linkers, name):
    twice = [{"id": "York"}, {"id": "York"}, {"id": ""}]
    spans = [{"start": 0, "end": 8}, {"start": 4, "end": 8, "candidates": twice}]
    documents = [
        {"text": "", "mentions": []},
        {"text": "New York", "mentions": spans},
        {"text": " ", "mentions": [{"start": 0, "end": 1, "candidates": [{"id": "?"}]}]},
    ]
    results = [linkers[name].link([each])[0] for each in documents]
    assert_same(results, linkers[name].link(documents))
    assert results[0].mentions == []
    bare, overlapping = results[1].mentions
    assert (bare.entity, bare.candidates) == (None, [])
    assert sorted(each.id for each in overlapping.candidates) == ["", "York"]


@pytest.mark.parametrize("name", FITTED)
def test_saved_linker_gives_the_same_links(linkers, name, tmp_path):
    linkers[name].save(tmp_path / "model")
    assert_same(cx.link(TEST, tmp_path / "model"), linkers[name].link(TEST))


def test_perceptron_over_all_entities_needs_no_candidates(linkers):
    document = {"text": "Vega album guitar tour", "mentions": [{"start": 0, "end": 4}]}
    [result] = linkers["perceptron"].over("entities").link([document])
    assert result.mentions[0].entity == "Vega (band)"


@pytest.mark.parametrize("name", ["joint", "shipped"])
def test_a_lone_wrong_candidate_is_doubted(linkers, name):
    wrong = {"id": "Trombone", "rank": 1, "description": "A trombone is a brass instrument."}
    document = copy.deepcopy(TEST[0])
    document["mentions"][0]["candidates"] = [wrong]
    link = linkers[name].link([document])[0].mentions[0]
    assert link.entity is None
    assert linkers[name].link([document], abstain=False)[0].mentions[0].entity == "Trombone"


def test_wrong_guesses_under_two_names_do_not_make_each_other_certain():
    wrong = [{"id": "Ada Quill", "description": "Ada Quill (born 4 May 1950) is an attorney."}]
    text = "Tom Quill spoke. Senator Quill left."
    mentions = [{"start": a, "end": b, "candidates": wrong} for a, b in [(0, 9), (17, 30)]]
    document = {"text": text, "mentions": mentions}
    assert all(each.candidates[0].p < 0.7 for each in cx.link([document])[0].mentions)
    assert "coherence" not in set(
        cx.load_linker().explain(document, 0).query("abs(log_odds) > 0.01").group
    )


def test_likeness_to_the_other_mentions_matches_a_loop():
    generator = np.random.default_rng(0)

    def document():
        lists = (generator.choice(list("abcdef"), 2, replace=False) for _ in range(6))
        mentions = [
            cx.Mention(2 * place, 2 * place + 1, [cx.Candidate(str(each)) for each in listed])
            for place, listed in enumerate(lists)
        ]
        return cx.MentionDocument(" ".join(generator.choice(list("WXYZ"), 6)), mentions)

    table = CandidateTable([document(), document()])
    vectors, beliefs = generator.random((len(table), 3)), generator.uniform(0.1, 0.5, len(table))
    found = Coherence(table, {"like": sparse.csr_array(vectors)}).features(beliefs)["like"]
    for row, mention in enumerate(table.mention):
        own = {each.id for each in table.mentions[mention].candidates}
        votes = [
            beliefs[other] / table.repeats[other]
            if table.document[them] == table.document[mention]
            and table.surfaces[them] != table.surfaces[mention]
            and table.candidates[other].id not in own
            else 0
            for other, them in enumerate(table.mention)
        ]
        mean = votes @ vectors @ vectors[row] / (sum(votes) + 1)
        assert found[row] == pytest.approx(2 * np.sqrt(mean + 0.01) - 0.2, abs=1e-4)


def test_the_order_of_an_ids_two_records_means_nothing():
    listed = [{"id": "a", "description": "An island."}, {"id": "a"}, {"id": "b"}]
    first, second = (
        {"text": "Java is an island", "mentions": [{"start": 0, "end": 4, "candidates": each}]}
        for each in (listed, listed[::-1])
    )
    assert cx.link([first]) == cx.link([second])


@pytest.mark.parametrize("name", ["joint", "weasel"])
@pytest.mark.parametrize("gold", ["aB", "Ab"])
def test_ids_that_differ_in_case_are_remembered_apart(name, gold):
    candidates = [{"id": each, "name": "X"} for each in ("aB", "Ab")]
    mention = {"start": 0, "end": 1, "gold": gold, "candidates": candidates}
    documents = [{"text": "X", "mentions": [mention]}] * 20
    linker = cx.fit_linker(documents, None, name, steps=100)
    assert linker.link(documents)[0].mentions[0].entity == gold


def test_a_surname_follows_the_full_name():
    people = [{"id": "Ada Quill", "rank": 3}, {"id": "Tom Quill", "rank": 2}]
    people = [each | {"description": "A writer, born 4 May 1950."} for each in people]
    mentions = [
        {"start": 0, "end": 9, "candidates": people[:1]},
        {"start": 17, "end": 22, "candidates": people},
    ]
    [result] = cx.link([{"text": "Ada Quill spoke. Quill left.", "mentions": mentions}])
    assert result.mentions[1].entity == "Ada Quill"


def test_concept_rule_overrides_rank_only_where_a_concept_is_named():
    kb = cx.kb_from_counts(
        [("planet", "mercury", 5), ("metal", "mercury", 9), ("planet", "venus", 9)]
    )
    candidates = [
        {"id": "A", "rank": 1, "description": "A singer. He liked every planet."},
        {"id": "B", "rank": 2, "description": "A metal."},
        {"id": "C", "rank": 3, "description": "A planet."},
    ]
    mentions = [{"start": 0, "end": 7, "candidates": candidates}, {"start": 8, "end": 13}]

    def chosen(text, relatedness):
        linker = cx.load_linker("concepts", kb, relatedness)
        return linker.link([{"text": text, "mentions": mentions}])[0].mentions[0].entity

    assert chosen("Mercury Venus", "none") == "B"
    assert chosen("Mercury Venus", "threshold:0.2") == "C"
    assert chosen("Unknown Venus", "cosine") == "A"


@pytest.mark.parametrize("name", ["joint", "shipped"])
def test_explanation_adds_up_to_the_log_odds(linkers, name):
    link = linkers[name].link(TEST[:1])[0].mentions[1]
    odds = linkers[name].explain(TEST[0], 1).groupby("candidate").log_odds.sum().map(math.exp)
    expected = {each.id: each.p for each in link.candidates}
    assert (odds / (1 + odds.sum())).to_dict() == pytest.approx(expected, abs=1e-5)


def test_validation_documents_set_the_sharpness(linkers):
    misleading = copy.deepcopy(TEST)
    for mention in (each for document in misleading[:5] for each in document["mentions"]):
        mention["gold"] = mention["candidates"][0]["id"]
    joint = linkers["joint"]
    calibrated = joint.calibrated(misleading)
    assert calibrated.sharpness < joint.sharpness < joint.calibrated(TEST).sharpness
    before, after = (each.link(TEST)[0].mentions[0].candidates[0] for each in (joint, calibrated))
    assert after.id == before.id
    assert after.p < before.p


def test_the_network_learns_what_no_weights_can():
    """The first candidate is right where two features agree, and the second where they differ."""
    generator, count = np.random.default_rng(0), 2000
    signs = generator.choice([-1.0, 1.0], (count, 2))
    features = np.column_stack([np.repeat(signs[:, 0], 2), np.outer(signs[:, 1], [1, -1]).ravel()])
    is_gold, mention = features.prod(1) > 0, np.arange(2 * count) // 2
    choices = Choices(
        features, np.zeros(2 * count), mention, is_gold, np.ones(count), np.arange(count) // 7
    )
    settings = Settings("map", 300, 0.1, 1, 1, 1, 0, False)
    assert fit_weights(choices, settings).log_likelihood.sum() / count < -0.69
    mode, network = fit_interactions(choices, np.ones(2 * count, bool), settings)
    offset = interaction_offsets(network, features)
    p = choice_probabilities(mode.values["weights"][0], features, offset, mention)[is_gold]
    assert p.min() > 0.8
    by_document = np.bincount(choices.document, np.log(p))
    assert mode.log_likelihood[0, 0] == pytest.approx(by_document, abs=1e-3)


def table_of(documents):
    return cx.CandidateTable(list(as_mention_documents(documents)))


def test_counts_leave_the_document_itself_out():
    def document(name):
        mention = {"start": 0, "end": 1, "gold": "B", "candidates": [{"id": "A"}, {"id": "B"}]}
        return {"text": name, "mentions": [mention]}

    table = table_of(map(document, "xxy"))
    cues = {"alias": alias_cue(table)}
    counts, features = memorise(table, cues, table.prior)
    # One other document: B won once and A never, where each was expected half a time.
    assert features["alias"] == pytest.approx(np.log([0.5, 1.5, 0.5, 1.5, 1, 1]))
    assert recall(table, cues, counts)["alias"][4:] == pytest.approx(np.log([0.5, 1.5]))
    by_text = {"alias": cues["alias"]._replace(contexts=table.text_bags)}
    assert not memorise(table, by_text, table.prior)[1]["alias"][4:].any()


def loop_log_density(weights, choices):
    total = -(weights @ weights) / 2 / WEIGHT_SCALE**2
    for mention in np.unique(choices.mention):
        own = choices.mention == mention
        utility = choices.features[own] @ weights + choices.offset[own]
        log_p = utility[choices.is_gold[own]].sum() - np.log1p(np.exp(utility).sum())
        total += choices.power[mention] * log_p
    return total


def test_program_and_prediction_agree_with_a_loop(linkers):
    documents = copy.deepcopy(TEST[:5])
    documents[0]["mentions"][0]["gold"] = None
    choices = linkers["shipped"].choices(documents)
    weights = np.random.default_rng(0).normal(0, 0.3, choices.features.shape[1])
    expected = loop_log_density(weights, choices)
    constant = len(weights) * math.log(2 * math.pi * WEIGHT_SCALE**2) / 2
    density = jax.jit(lambda w: log_density(cx.models.linker, (choices,), {}, {"weights": w})[0])
    assert density(weights) + constant == pytest.approx(expected, rel=1e-4)
    p = choice_probabilities(weights[None], choices.features, choices.offset, choices.mention)
    by_table = np.log(p[choices.is_gold]).sum() + np.log(1 - p[:3].sum())
    assert by_table - weights @ weights / 2 / WEIGHT_SCALE**2 == pytest.approx(expected, rel=1e-4)


@pytest.mark.filterwarnings("ignore::conceptax.ConceptaxWarning")
@pytest.mark.parametrize("method", ["svi", "nuts"])
def test_posterior_sits_at_the_mode_that_scipy_finds(method, monkeypatch):
    monkeypatch.setattr("conceptax.linking.fit_joint.DECOY_SHARE", 0)
    options = {"general": True, "without": ["concepts", "context", "coreference"]}
    linker = cx.fit_linker(TRAIN, method=method, chains=2, draws=150, progress=False, **options)
    choices = linker.choices(TRAIN)
    start = np.zeros(len(linker.features))
    mode = optimize.minimize(lambda w: -loop_log_density(w, choices), start).x
    summary = az.summary(linker.trace, kind="stats", round_to="none")
    assert (np.abs(summary["mean"] - mode) < 0.5 * summary["sd"]).all()
    assert linker.trace["log_likelihood"].sizes["document"] == len(TRAIN)


def test_averaged_perceptron_matches_the_textbook_loop():
    generator = np.random.default_rng(0)
    features, labels = generator.integers(2, size=(30, 8)), generator.integers(4, size=30)
    order = generator.integers(30, size=90)
    weights, history = np.zeros((8, 4)), []
    for each in order:
        guess = (features[each] @ weights).argmax()
        weights[:, labels[each]] += features[each]
        weights[:, guess] -= features[each]
        history.append(weights.copy())
    found = averaged_perceptron(sparse.csr_array(features), labels, 4, list(order[:, None]))
    np.testing.assert_allclose(found.toarray(), np.mean(history, 0), atol=1e-5)


def test_entity_gibbs_matches_enumeration():
    token, topic = np.array([0, 0, 1, 1, 2, 2]), np.array([0, 1, 1, 2, 0, 1])
    emission, alpha = np.array([0.7, 0.3, 0.6, 0.4, 0.1, 0.5]), np.array([0.3, 0.3, 0.8])
    exact = np.zeros(6)
    for picks in map(list, itertools.product((0, 1), (2, 3), (4, 5))):
        counts = np.bincount(topic[picks], minlength=3)
        exact[picks] += emission[picks].prod() * math.prod(map(math.gamma, counts + alpha))
    copies = np.arange(400)[:, None] * 3
    options = Options((token + copies).ravel(), (topic + copies).ravel(), np.tile(emission, 400))
    uniforms = np.random.default_rng(0).random((100, 1200))
    found = sample_assignments(options, np.arange(1200) // 3, np.tile(alpha, 400), uniforms)
    np.testing.assert_allclose(found.reshape(-1, 6).mean(0), exact / exact[:2].sum(), atol=0.015)


class ByPopularity(cx.Linker):
    def probabilities(self, table):
        return table.popularity


def test_scores_of_a_worked_example():
    def mention(gold, **p):
        candidates = [{"id": name, "popularity": value} for name, value in p.items()]
        return {"start": 0, "end": 1, "gold": gold, "candidates": candidates}

    unlabelled = {"start": 0, "end": 1, "candidates": [{"id": "A", "popularity": 1}]}
    first = [mention("A", A=0.9), mention("B", A=0.7, B=0.2), mention(None, A=0.7), unlabelled]
    documents = [
        {"text": "x", "mentions": [*first, mention("C")]},
        {"text": "y", "mentions": [mention("A", A=0.25)]},
    ]
    scores = cx.evaluate_linkers({"own": ByPopularity()}, documents).iloc[0]
    expected = {
        "micro": 2 / 4,
        "macro": (1 / 3 + 1) / 2,
        "precision": 1 / 3,
        "with_nil": 1 / 5,
        "candidate_recall": 3 / 4,
        "calibration_error": (0.1 + 1.4 + 0.75) / 4,
        "micro_lower": 1 / 3,
        "micro_upper": 1,
    }
    assert scores[list(expected)].to_dict() == pytest.approx(expected)
    assert (scores.mentions, scores.assigned, scores.labelled) == (4, 3, 5)
    with pytest.raises(cx.InputError, match="adding up to at most 1"):
        ByPopularity().link([{"text": "x", "mentions": [mention("A", A=0.7, B=0.7)]}])


def test_a_stream_is_read_lazily():
    assert next(cx.load_linker("prior").stream(itertools.cycle(TEST))).id == "d0"


def test_shipped_weights_hold_nothing_of_the_data():
    shipped = cx.load_linker()
    assert shipped.topics is None
    parts = {name.partition("/")[0] for name in shipped.arrays}
    assert parts == {"first_weights", "interactions", "trace"}


def test_shipped_weights_do_not_mind_popularitys_unit():
    def linked(unit):
        documents = copy.deepcopy(TEST[:3])
        for mention in (each for document in documents for each in document["mentions"]):
            for each in mention["candidates"]:
                each["popularity"] = unit / each.pop("rank")
        return cx.link(documents)

    assert_same(linked(1), linked(1e6))


def test_streams_of_any_size_compile_a_few_programs(compilations):
    linker, documents = cx.load_linker(), invented(100, 2)
    linker.link(documents)
    with compilations() as later:
        for count in (1, 7, 40):
            linker.link(documents[:count])
    assert not later


@pytest.mark.parametrize("name", FITTED)
def test_one_document_is_enough_to_fit(name):
    linker = cx.fit_linker(TRAIN[:1], None, name, steps=50, progress=False)
    links = linker.link(TRAIN[:1], abstain=False)[0].mentions
    assert [each.entity for each in links] == [each["gold"] for each in TRAIN[0]["mentions"]]
