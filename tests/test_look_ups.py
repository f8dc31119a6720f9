from collections import Counter

import numpy as np
import pytest

import conceptax as cx
from conceptax.inference.term_sets import expand_set
from tests.oracle import random_facts


def tallies(seed):
    facts = random_facts(seed)
    counts, totals = Counter(), Counter()
    for concept, instance, count in facts:
        counts[concept, instance] += count
        totals[concept] += count
    return cx.kb_from_counts(facts), counts, totals


@pytest.mark.parametrize("seed", range(3))
def test_scores_follow_their_definitions(seed):
    kb, counts, totals = tallies(seed)
    instances = {instance for _, instance in counts}
    for term in sorted(instances)[:8]:
        own = {concept: n for (concept, instance), n in counts.items() if instance == term}
        seen = sum(own.values())
        for by, score in {
            "probability": lambda c, n, seen: n / seen,
            "typicality": lambda c, n, seen: n / totals[c],
            "basic": lambda c, n, seen: n / seen * (n + 0.5) / (totals[c] + 0.5 * len(instances)),
        }.items():
            table = kb.rank_concepts(term, by, smoothing=0.5)
            assert table.score.is_monotonic_decreasing
            assert dict(zip(table.concept, table.score, strict=True)) == pytest.approx(
                {concept: score(concept, n, seen) for concept, n in own.items()}
            )


def test_the_basic_level_is_neither_the_commonest_nor_the_narrowest(tmp_path, run):
    facts = [
        ("company", "microsoft", 60),
        ("company", "others", 5000),
        ("os giant", "microsoft", 1),
    ]
    facts += [("software company", "microsoft", 30), ("software company", "others", 60)]
    cx.kb_from_counts(facts).save(tmp_path)
    assert [
        run("kb", "show", "microsoft", "--by", by, "--kb", tmp_path, "--json").records[0]["concept"]
        for by in ("probability", "typicality", "basic")
    ] == ["company", "os giant", "software company"]


@pytest.mark.parametrize("seed", range(3))
def test_expansion_sums_over_the_concepts_of_the_set(seed):
    kb, counts, totals = tallies(seed)
    seeds = sorted({instance for _, instance in counts})[:2]
    posterior, expected = dict(cx.conceptualize_set(seeds, kb).top(0)), Counter()
    for (concept, instance), count in counts.items():
        if instance not in seeds and posterior.get(concept):
            expected[instance] += posterior[concept] * count / totals[concept]
    table = expand_set(seeds, kb, top=0)
    assert dict(zip(table.instance, table.p, strict=True)) == pytest.approx(expected)
    assert (np.diff(table.p) <= 0).all()


def test_more_things_like_these(run):
    outcome = run("kb", "show", "zinc", "copper", "qqqq", "--similar", "--json")
    assert "lacks 'qqqq'" in outcome.err
    assert "iron" in [row["instance"] for row in outcome.records]
    assert outcome.records[0]["concept"] == "metallic element"


def test_wrong_use_is_refused(run):
    run("kb", "show", "qqqq", "--similar").assert_refused("lacks 'qqqq'")
    run("kb", "show", "new", "york").assert_refused("one term")
    run("kb", "show", "oak", "--by", "size").assert_refused("typicality")
    run("kb", "show", "oak", "--by", "basic", "--instances").assert_refused("combined")
