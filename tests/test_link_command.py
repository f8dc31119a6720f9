import json

import pytest

import conceptax as cx
from tests.test_linking import TEST, TRAIN

ENTITIES = """id,aliases,description,popularity,links
Q1,Mercury,The planet nearest the Sun in orbit,50,Q3
Q2,Mercury|quicksilver,A toxic liquid metal in thermometers,60,
Q3,Venus|Morning Star,The second planet from the Sun,70,Q1
"""


def write(path, records):
    path.write_text("".join(json.dumps(each) + "\n" for each in records))
    return path


def test_raw_text_and_an_entity_table(run, tmp_path):
    (tmp_path / "e.csv").write_text(ENTITIES)
    texts = ["Mercury and the Morning Star orbit the Sun.", "Mercury is a toxic metal.", "None."]
    file = write(tmp_path / "t.jsonl", [{"text": text} for text in texts])
    records = run("link", "predict", file, "--entities", tmp_path / "e.csv").records
    found = [[(m["start"], m["end"], m["entity"]) for m in each["mentions"]] for each in records]
    assert found == [[(0, 7, "Q1"), (16, 28, "Q3")], [(0, 7, "Q2")], []]
    run("link", "predict", file).assert_refused("Mercury and", "has no mentions")


@pytest.mark.parametrize(
    ("row", "problem"),
    [
        ("Q4,,,many,", "line 5: popularity 'many'"),
        ("Q4,,,nan,", "line 5: rank and popularity"),
        (",Mars,,,", "line 5: the id is empty"),
        ("Q1,,,,", "'Q1' is listed twice"),
    ],
)
def test_bad_entity_tables(tmp_path, row, problem):
    (tmp_path / "e.csv").write_text(ENTITIES + row)
    with pytest.raises(cx.InputError, match=problem):
        cx.read_entities(tmp_path / "e.csv")


def test_the_tables_encoding_is_not_applied_to_the_texts(run, tmp_path):
    (tmp_path / "e.csv").write_text("id,name\n1,Köln\n", "cp1252")
    (tmp_path / "t.jsonl").write_text('{"text": "Ich mag Köln."}', "utf-8")
    options = "--entities", tmp_path / "e.csv", "--encoding", "cp1252"
    [record] = run("link", "predict", tmp_path / "t.jsonl", *options).records
    assert [each["entity"] for each in record["mentions"]] == ["1"]


def test_aliases_do_not_spoil_an_exact_match():
    def p(**fields):
        entities = cx.EntityTable([{"description": "A country."} | fields])
        return (
            cx.link(["He left the United States."], entities=entities)[0]
            .mentions[0]
            .candidates[0]
            .p
        )

    alone = p(id="United States")
    assert p(id="United States", aliases=["USA", "America"]) == alone
    assert p(id="Q30", aliases=["USA", "United States"]) == alone


def test_marks_apostrophes_and_long_names():
    title = "The Cook, the Thief, His Wife and Her Lover"
    languages = [{"id": each, "aliases": ["C", "C++", "C#"]} for each in ("C", "C++", "C#")]
    entities = cx.EntityTable([{"id": "O'Neill"}, {"id": title}, *languages])
    [result] = cx.link(
        [f"O’Neill saw {title}, and wrote C++ daily."], entities=entities, abstain=False
    )
    assert [each.entity for each in result.mentions] == ["O'Neill", title, "C++"]


def test_a_useless_validation_file_is_refused_before_the_fit(run, tmp_path, monkeypatch):
    monkeypatch.setattr(cx, "fit_linker", None)
    bare = write(tmp_path / "bare", [{"text": "abc", "mentions": [{"start": 0, "end": 1}]}])
    fit = "link", "fit", write(tmp_path / "train", TRAIN), "--out", tmp_path / "model"
    run(*fit, "--validation", bare).assert_refused("bare: no mention has its gold")


def test_fit_then_evaluate(run, tmp_path):
    train, test = write(tmp_path / "train", TRAIN), write(tmp_path / "test", TEST)
    model = tmp_path / "model"
    fitted = run("link", "fit", train, "--linker", "weasel", "--out", model, "--validation", test)
    assert "candidate_recall" in fitted.out
    prior, weasel = run(
        "link", "evaluate", test, "--linker", "prior", "--linker", model, "--json"
    ).records
    assert weasel["gain"] == pytest.approx(weasel["micro"] - prior["micro"])
    assert weasel["gain_lower"] > 0
    run("link", "fit", train, "--out", test).assert_refused("left as it is")


def test_refusals(run, tmp_path):
    late = {"id": "late", "text": "abc", "mentions": [{"start": 1, "end": 9}]}
    run("link", "predict", write(tmp_path / "a", [late])).assert_refused("line 1", "'late'")
    file = write(tmp_path / "b", [{"text": "abc", "mentions": [{"start": 0, "end": 1}]}])
    run("link", "predict", file, "--linker", "weasel").assert_refused("fitted first")
    run("link", "predict", file, "--linker", file).assert_refused("is not a conceptax linker")
    run("link", "fit", file, "--out", tmp_path / "m").assert_refused("no mention has a gold")
    run("link", "evaluate", file).assert_refused("nothing to score")


def test_import_hides_the_three_leaks(run, tmp_path):
    url = "http://en.wikipedia.org/wiki/"

    def entity(name, gold):
        return f"ENTITY\ttext:x\torigText:{name}\turl:{url}{gold}\n"

    def candidate(number, title, links=""):
        fields = f"id:{number}\tinCount:5\tlinks:{links}\turl:{url}{title}\tpredictedType:UKN"
        return f"CANDIDATE\t{fields}\t\n"

    (tmp_path / "aida.tsv").write_text(
        f"-DOCSTART- (1 A)\nOz\tB\tOz\tOld\t{url}Old\t1\nwon\n\nNo\tB\tNo One\t--NME--\n"
        f"One\tI\tNo One\t--NME--\n\n-DOCSTART- (2testb B)\nOz\tB\tOz\tOz\t{url}Oz\t1\n"
    )
    (tmp_path / "1").write_text(
        entity("Oz", "Oz_team") + candidate(2, "Oz_team", "1") + candidate(1, "Oz")
    )
    (tmp_path / "2").write_text(entity("Oz", "Oz") + candidate(1, "Oz"))
    arguments = "link", "import-aida", tmp_path / "aida.tsv", "--candidates", tmp_path
    assert run(*arguments, "--out", tmp_path / "out").status == 0
    [train], [test] = (cx.read_mentions(tmp_path / f"out/{n}.jsonl") for n in ("train", "testb"))
    assert train.text == "Oz won\nNo One"
    assert [(m.start, m.end, m.gold) for m in train.mentions] == [(0, 2, "Oz team"), (7, 13, None)]
    assert test.mentions[0].candidates == train.mentions[0].candidates
    assert [(c.id, c.links) for c in test.mentions[0].candidates] == [
        ("Oz", ()),
        ("Oz team", ("Oz",)),
    ]
    given = cx.read_aida(tmp_path / "aida.tsv", tmp_path, "given")["testb"][0]
    assert [each.id for each in given.mentions[0].candidates] == ["Oz"]
    (tmp_path / "2").write_text(entity("Other", "Oz"))
    run(*arguments, "--out", tmp_path / "out").assert_refused("document 2", "'Other'")


def test_aida_has_its_published_counts(data):
    splits = cx.read_aida(data / "aida/AIDA-YAGO2-dataset.tsv.gz", data / "aida/candidates.tar.xz")
    counts = [
        (len(split), sum(m.gold is not None for each in split for m in each.mentions))
        for split in splits.values()
    ]
    assert counts == [(946, 18541), (216, 4791), (231, 4485)]
