"""Tables of texts as programs write them, and raw text in other languages."""

import pandas as pd
import pytest

import conceptax as cx


@pytest.mark.parametrize("separator", [",", ";", "\t"])
def test_one_column_keeps_its_empty_texts_and_its_marks(tmp_path, separator):
    texts = ["Cats purr.", "", "Ships sail; boats float.", 'Dogs, "too",\nbark.', "", "A\ttab."]
    pd.DataFrame({"text": texts}).to_csv(tmp_path / "t.csv", sep=separator, index=False)
    with (tmp_path / "t.csv").open("a") as file:
        file.write("\n\n")
    assert list(cx.read_texts(tmp_path / "t.csv")) == texts


def test_quotes_that_nothing_escaped_stay_in_the_text(tmp_path):
    texts = ['"Hello" is a song', 'A 12" single', '"One", "two"']
    (tmp_path / "t.tsv").write_text("id\ttext\n" + "".join(f"1\t{each}\n" for each in texts))
    assert list(cx.read_texts(tmp_path / "t.tsv")) == texts


@pytest.mark.parametrize(
    ("name", "content", "problem"),
    [
        ("t.tsv", 'id\ttext\na\t"Great film.\nb\tShips.\nc\tA 12" record.\n', "line 2: a quote"),
        ("t.csv", "id,kind,body\n1,image,Cats.\n2,text,Ships.\n3,text,Dogs.\n", "no header"),
        ("t.csv", '"text"\n"1","good film"\n"2","bad film"\n', "line 2: expected 1"),
    ],
)
def test_rows_are_never_swallowed(tmp_path, name, content, problem):
    (tmp_path / name).write_text(content)
    with pytest.raises(cx.InputError, match=problem):
        cx.read_corpus(tmp_path / name)


@pytest.mark.parametrize("header", ["id,text", "year,text,stars"])
def test_a_title_with_a_comma_and_a_cell_with_bare_quotes(tmp_path, header):
    text, stars = '"Good, she said "twice" at least"', ",5" * ("stars" in header)
    (tmp_path / "t.csv").write_text(f"Reviews, May 2024\n{header}\n1,{text}{stars}\n")
    assert list(cx.read_texts(tmp_path / "t.csv")) == [text]


def test_a_column_is_not_looked_for_in_json_lines(tmp_path):
    (tmp_path / "t.jsonl").write_text('{"text": "Title", "body": "Ships sail."}')
    with pytest.raises(cx.InputError, match="column is for tables"):
        cx.read_corpus(tmp_path / "t.jsonl", column="body")


@pytest.mark.parametrize(
    ("language", "text", "words"),
    [
        ("en-US", "The cat \ud83d of the house.", ["cat", "house"]),
        ("es", "El gato de la casa que no se mueve.", ["gato", "casa", "mueve"]),
        (
            "pt-BR",
            "O gato da vizinha que se esconde no jardim.",
            ["gato", "vizinha", "esconde", "jardim"],
        ),
        ("fr", "C'est l'eau qu'il boit, une eau de source.", ["eau", "boit", "source"]),
        ("el", "Η γάτα και το σπίτι της.", ["γάτα", "σπίτι"]),
        ("tr", "İstanbul ve istanbul, şu IRMAK.", ["istanbul", "ırmak"]),
    ],
)
def test_default_stop_words(language, text, words):
    assert cx.make_corpus([text], language=language, min_count=1).vocabulary == words


def test_a_language_without_stop_words_can_be_inferred():
    texts = ["Kočka lovi miš. Brod plovi morem."] * 5
    model = cx.fit_topics(cx.make_corpus(texts, language="sr", stop_words=[]), 2, sweeps=4)
    assert model.infer(texts).theta.shape == (5, 2)
