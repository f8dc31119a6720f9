import json

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import conceptax as cx
from conceptax.datasets import documents, spotting
from conceptax.datasets.raw_text import find_terms
from conceptax.datasets.spotting import lexicon_of, spot
from conceptax.display import html_table
from conceptax.inference.features import ConceptVectorizer
from conceptax.models.relatedness import cosine

NAMES = "a|in|who|can|new|new york|new york times|york|apple|goose|leaf|c|c++|.net|東京|the hague"
LEXICON = lexicon_of([*NAMES.split("|"), "vitamin a", "vitamin", "see", "3", "window", "windows"])


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("The New York Times left New\nYork's port.", ["New York Times", "New\nYork"]),
        ("Apples, geese and leaves", ["Apple", "goose", "leaf"]),
        ("A man who can, in a way, saw 3.", []),
        ("The WHO met in The Hague on vitamin A.", ["WHO", "The Hague", "vitamin A"]),
        ("Give the vitamin a try.", ["vitamin"]),
        ("We like C++, .NET and C.", ["C++", ".NET", "C"]),
        ("It is new. York is old.", ["new", "York"]),
        ("Clean the windows, then run Windows.", ["window", "Windows"]),
        ("😀東京に行く", ["東京"]),
        (" ", []),
    ],
)
def test_spotting(text, names):
    assert [each.name for each in spot(text, LEXICON)] == names


def test_longest_match_agrees_with_a_plain_scan(monkeypatch):
    monkeypatch.setattr(spotting, "_WORDS_AT_ONCE", 7)
    generator, vocabulary = np.random.default_rng(0), ["oak", "élm", "fir", "yew"]
    names = {" ".join(generator.choice(vocabulary, generator.integers(1, 5))) for _ in range(25)}
    words, expected, place = generator.choice(vocabulary, 300).tolist(), [], 0
    while place < len(words):
        runs = [
            run for size in range(4, 0, -1) if " ".join(run := words[place : place + size]) in names
        ]
        expected += [(" ".join(run), place) for run in runs[:1]]
        place += len(runs[0]) if runs else 1
    found = spot(" ".join(words), lexicon_of(names))
    assert [(each.name, each.position) for each in found] == expected


def test_offsets_hold_in_any_text():
    generator = np.random.default_rng(0)
    pieces = [
        "apple",
        "York",
        " ",
        " ",
        ". ",
        "\r\n",
        "😀",
        "\ud800",
        "'s",
        "東京",
        "\0",
        "e\u0301",
        "_",
    ]
    found = 0
    for _ in range(300):
        text = "".join(generator.choice(np.array(pieces, object), 12))
        spots = spot(text, LEXICON, plurals=False)
        assert all(text[each.start : each.end] == each.name for each in spots)
        found += len(spots)
    assert found > 100


def test_text_gives_what_its_terms_give(run):
    text = "😀 Mercury is near Venus.\n\nBoth are planets."
    (record,) = run("concepts", "--text", text, "--json").records
    assert [
        [term[key] for key in ("term", "lemma", "start", "end", "sentence", "position")]
        for term in record["terms"]
    ] == [
        ["Mercury", "Mercury", 2, 9, 0, 1],
        ["Venus", "Venus", 18, 23, 0, 4],
        ["planets", "planet", 35, 42, 1, 8],
    ]
    listed = cx.Document(["mercury", "venus", "planet"], None, [1, 4, 8], [0, 0, 1])
    result = cx.conceptualize({"text": text})
    assert result["planets"].top() == result["planet"].top() == cx.conceptualize(listed)[2].top()
    frame = cx.conceptualize_many([["oak"], {"text": text}, {"text": ""}], top=1).to_frame()
    assert frame.term.tolist() == ["oak", "Mercury", "Venus", "planets"]
    assert frame.start.fillna(-1).tolist() == [-1, 2, 18, 35]


def test_own_spans(tmp_path, run):
    text = "Qqq sells apples. Pears too."
    spans = [(10, 16), (0, 3), (18, 23)]
    document = find_terms(text, spans=spans)
    assert (document.terms, document.sentences) == (["apple", "Qqq", "Pear"], [0, 0, 1])
    objects = [{"start": start, "end": end} for start, end in spans]
    lines = [{"spans": spans}, {"spans": objects}, {"terms": objects}, {"spans": []}]
    file = tmp_path / "documents.jsonl"
    file.write_text("\n".join(json.dumps({"text": text} | line) for line in lines))
    first, second, third, fourth = run("concepts", "--input", file).records
    assert first == second == third
    assert [term["known"] for term in first["terms"]] == [True, False, True]
    assert fourth["terms"] == []
    for span in ([3, 4], [5, 99], [5, 2]):
        file.write_text(json.dumps({"text": text, "spans": [span]}))
        run("concepts", "--input", file).assert_refused("line 1", "span")


def test_long_texts_take_the_nearest_terms_and_lists_take_all():
    text = "mercury " + "oak " * 120 + "zinc"
    listed = cx.Document(text.split(), positions=range(122))
    of_text, of_list = cx.conceptualize_many([{"text": text}, listed], relatedness="cosine")
    assert of_text.explain("mercury").neighbour.tolist() == ["oak"]
    assert set(of_list.explain("mercury").neighbour) == {"oak", "zinc"}
    alone = cx.conceptualize(listed, relatedness="cosine")
    assert of_list[0].probabilities == pytest.approx(alone[0].probabilities, abs=1e-6)
    wide = cx.conceptualize({"text": text}, relatedness=cx.Relatedness(cosine, nearest=200))
    assert "zinc" in wide.explain("mercury").neighbour.tolist()


def test_other_languages(run):
    kb = cx.kb_from_counts([("Obst", "Apfel", 1), ("Wort", "und", 1)])
    assert find_terms("Äpfel und Birnen", kb, language="de-AT").terms == ["Apfel"]
    assert "no list of function words" in run("concepts", "--text", "oak", "--language", "zz").err
    run("concepts", "--text", "oak", "--language", "english").assert_refused("language code")


def test_a_text_past_the_limit_is_refused(monkeypatch, run):
    monkeypatch.setattr(documents, "MAX_TEXT", 10)
    run("concepts", "--text", "oak " * 3).assert_refused("limit")


def test_the_matrix_sums_each_mention():
    results = cx.conceptualize_many([["oak", "elm", "oak", "qqqq"], [], {"text": "Zinc"}], top=3)
    matrix, names = results.to_matrix()
    expected = results.to_frame().groupby(["document", "concept"]).p.sum()
    assert matrix.shape == (3, len(names))
    assert {
        (row, names[column]): value for (row, column), value in matrix.todok().items()
    } == pytest.approx(expected.to_dict())


def test_concepts_carry_a_classifier_to_unseen_words():
    texts = ["Oaks and elms.", "A birch and a maple.", "Zinc and copper.", "Tin and nickel."]
    pipeline = make_pipeline(ConceptVectorizer(), LogisticRegression())
    pipeline.fit(texts, ["tree", "tree", "metal", "metal"])
    assert pipeline.predict(["Cobalt or tungsten?", "Willows and beeches."]).tolist() == [
        "metal",
        "tree",
    ]
    assert "metallic element" in pipeline[0].get_feature_names_out()


def test_terms_stay_text_in_a_notebook():
    kb = cx.kb_from_counts([("<b>kind</b>", "$x^2$", 1)])
    many = cx.conceptualize_many([["$x^2$", "<img src=x>"]], kb)
    for result in (many, many[0], many[0][0]):
        html = result._repr_html_()
        assert "&lt;b&gt;kind" in html
        assert "<b>" not in html
        assert "<img" not in html
        assert "<code>$x^2$</code>" in html
    assert "<i>" not in html_table(pd.DataFrame({"<i>": range(99)}), "<i>")
    assert "0 terms" in cx.conceptualize([])._repr_html_()
    assert "0 documents" in cx.conceptualize_many([])._repr_html_()
