import gzip
import json

import numpy as np
import pytest

import conceptax as cx
from conceptax.datasets import extraction
from conceptax.datasets.hearst import find_is_a


@pytest.mark.parametrize(
    ("text", "concept", "instances"),
    [
        ("Metals such as zinc, tin and copper are mined.", "metal", "zinc|tin|copper"),
        ("We use programming languages (such as C++ or Ada).", "programming language", "C++|Ada"),
        ("He read such authors as Herrick and Goldsmith.", "author", "Herrick|Goldsmith"),
        ("Many countries, including\nNew Zealand and Peru, agreed.", "country", "New Zealand|Peru"),
        ("They keep birds, especially geese.", "bird", "goose"),
        ("Apples, cherries and other fruits are sweet.", "fruit", "apple|cherry"),
        ("A sparrow is a kind of bird.", "bird", "sparrow"),
        ("Emacs is a popular text editor.", "text editor", "Emacs"),
        ("In cities such as Oslo, the winter is long.", "city", "Oslo"),
        ("Oslo is not a village. It is a city.", "", ""),
        ("Drugs such as aspirin reduce pain.", "drug", "aspirin"),
        ("There is an open door.", "", ""),
        ("A wheel is a part of a car.", "", ""),
        ("The capital of Norway is a port.", "", ""),
    ],
)
def test_patterns(text, concept, instances):
    assert [(fact.concept, fact.instance) for fact in find_is_a(text)] == [
        (concept, instance) for instance in instances.split("|") if instance
    ]


def test_any_words_give_clean_names_or_none():
    generator = np.random.default_rng(0)
    words = (
        "such as including and other or is a , , ( ) . of the 's & dogs cat Rome 7 =x _ 東京 kind"
    )
    texts = [" ".join(generator.choice(words.split(), 9)) for _ in range(2000)]
    texts += ["dogs such as " + text for text in texts[:500]] + ["cats , " * 50 + "such"]
    names = [name for text in texts for fact in find_is_a(text) for name in fact[:2]]
    assert len(names) > 50
    assert not any(name[0] in "=+-@ " for name in names)


def test_processes_count_what_one_does(monkeypatch):
    monkeypatch.setattr(extraction, "_CHARACTERS_A_TASK", 100)
    texts = [
        "Metals such as zinc are mined.",
        "Zinc and other metals rust.",
        "Oslo is a city.",
    ] * 30
    table = extraction.extract_counts(iter(texts), jobs=2)
    assert table.equals(extraction.extract_counts(texts, jobs=1))
    assert table["count"].tolist() == [60, 30]
    assert len(extraction.extract_counts(texts, min_count=31, jobs=1)) == 1


def test_the_command_reads_a_folder_of_any_texts(tmp_path, run):
    corpus, out, counts = tmp_path / "corpus", tmp_path / "kb", tmp_path / "pairs.tsv"
    corpus.mkdir()
    (corpus / "a.txt.gz").write_bytes(gzip.compress(b"Metals such\r\nas zinc.\r\n\r\nNo more."))
    (corpus / "b.jsonl").write_text(json.dumps({"text": "We sell metals, including zinc."}))
    (corpus / "c.csv").write_text('id,Text\n1,"Tin, zinc and other metals."\n')
    (corpus / "d.png").write_bytes(b"\x89PNG")
    outcome = run("kb", "extract", corpus, "--out", out, "--counts", counts)
    assert outcome.status == 0
    assert "d.png" in outcome.err
    kb = cx.load_kb(out)
    assert kb.concepts("zinc")[["concept", "count"]].to_numpy().tolist() == [["metal", 3]]
    assert cx.load_kb(counts).info.fingerprint == kb.info.fingerprint
    run("kb", "extract", corpus, "--out", out, "--counts", counts).assert_refused("left as it is")
    run("kb", "extract", corpus / "d.png", "--out", out).assert_refused("--encoding")
    run("kb", "extract", corpus / "b.jsonl", "--out", out, "--min-count", 2).assert_refused(
        "no is-a"
    )
