"""The mistakes that people make in a first hour get an error or a warning, not a wrong answer."""

import numpy as np
import pandas as pd
import pytest

import conceptax as cx
from tests.linking_world import invented

FRAME = pd.DataFrame({"id": [1, 2], "text": ["Oaks and elms.", "Tin and zinc."]})
TAKERS = {
    "conceptualize_many": cx.conceptualize_many,
    "make_corpus": cx.make_corpus,
    "fit_topics": cx.fit_topics,
    "link": cx.link,
    "extract_counts": cx.extract_counts,
    "vectorizer": cx.ConceptVectorizer().fit,
}


@pytest.mark.parametrize("name", TAKERS)
@pytest.mark.parametrize(
    ("given", "problem"),
    [(FRAME, "a data frame"), ({"text": "Oaks."}, "one dict"), ("Oaks.", "the string")],
    ids=["frame", "dict", "string"],
)
def test_one_thing_in_place_of_a_list(name, given, problem):
    with pytest.raises(TypeError, match=problem):
        TAKERS[name](given)


def test_a_missing_text_is_named():
    with pytest.raises(cx.InputError, match="document 1 is nan"):
        cx.make_corpus(pd.Series(["Oaks.", None]))
    with pytest.raises(cx.InputError, match="document 1: not a document"):
        cx.conceptualize_many([{"text": "Oaks."}, {"text": float("nan")}])


def test_topics_of_sentences_as_tokens_or_of_unknown_words():
    with pytest.warns(cx.ConceptaxWarning, match="look like sentences"):
        cx.make_corpus([["The cat sat.", "The cat ran."]])
    model = cx.fit_topics([[["cat"], ["dog"]]], 2, sweeps=2)
    with pytest.warns(cx.ConceptaxWarning, match="knows none of these words"):
        model.infer([["Cat", "Dog"]])


def test_entities_from_a_data_frame_with_a_misspelled_heading():
    frame = pd.DataFrame({"id": [7], "aliases": ["Hg|quicksilver"], "desc": ["A metal."]})
    with pytest.warns(cx.ConceptaxWarning, match="ignored desc; columns are id, name"):
        table = cx.read_entities(frame)
    assert [each.id for each in table.candidates("Quicksilver")] == ["7"]
    with pytest.raises(TypeError, match="read_entities takes"):
        cx.EntityTable(frame)


def test_entities_with_lists_in_cells(tmp_path):
    frame = pd.DataFrame({"id": ["a"], "aliases": [["Hg", "quicksilver"]]})
    frame.to_parquet(tmp_path / "e.parquet")
    for source in (frame, tmp_path / "e.parquet"):
        assert [each.id for each in cx.read_entities(source).candidates("hg")] == ["a"]


def test_mentions_without_candidates():
    with pytest.warns(cx.ConceptaxWarning, match="no candidates"):
        cx.link([{"text": "abc", "mentions": [{"start": 0, "end": 1}]}])


def test_a_mask_selects_the_documents_that_it_marks():
    corpus = cx.make_corpus([{"id": each, "text": ""} for each in "abcd"])
    assert corpus.select(pd.Series([False, False, True, True])).ids == ["c", "d"]
    assert corpus.select([]).ids == []


def test_numpy_integers_and_an_empty_file_as_the_checkpoint(tmp_path):
    (tmp_path / "state").touch()
    for _ in range(2):
        model = cx.fit_topics(
            [[["cat"], ["dog"]]],
            np.int64(2),
            sweeps=2,
            seed=np.int64(1),
            checkpoint=tmp_path / "state",
        )
    assert model.num_topics == 2
    with pytest.raises(cx.InputError, match="whole number"):
        cx.fit_topics([[["cat"], ["dog"]]], 2.0)


def test_gold_ids_that_match_no_candidate():
    documents = invented(2, 0)
    for mention in (each for document in documents for each in document["mentions"]):
        mention["gold"] = "Q1"
    with pytest.raises(cx.InputError, match="check that the ids agree"):
        cx.load_linker().calibrated(documents)
    with pytest.warns(cx.ConceptaxWarning, match="check that the ids agree"):
        cx.evaluate_linkers(["prior"], documents)


def test_the_command_points_to_raw_text(run, tmp_path):
    assert "--text" in run("concepts", "Oaks and elms.").err
    (tmp_path / "texts.txt").write_text("Oaks and elms.")
    run("concepts", "--input", tmp_path / "texts.txt").assert_refused("expected JSON Lines")
