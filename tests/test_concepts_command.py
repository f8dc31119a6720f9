import gzip
import json
import subprocess
import sys

import pytest

import conceptax as cx


def test_the_readme_commands_in_a_new_process():
    for terms, concept in [
        ("mercury venus mars", "planet"),
        ("mercury zinc copper", "metallic element"),
    ]:
        command = [sys.executable, "-m", "conceptax", "concepts", *terms.split()]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        assert concept in done.stdout.splitlines()[1]


@pytest.mark.parametrize(
    ("arguments", "absent"), [("--help", "jax"), ("kb info", "jax"), ("concepts oak elm", "pandas")]
)
def test_commands_import_only_what_they_need(arguments, absent):
    command = [sys.executable, "-X", "importtime", "-m", "conceptax", *arguments.split()]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert absent not in imported


def test_input_gives_one_line_a_document_in_order(tmp_path, run):
    documents = [
        {"id": "a", "terms": ["Mercury", {"term": "zinc", "colour": "grey"}, "qqqq"], "extra": 1},
        {"id": 2, "terms": []},
        {"terms": ["oak"]},
    ]
    file = tmp_path / "documents.jsonl.gz"
    file.write_bytes(
        gzip.compress(("\ufeff" + "\r\n\r\n".join(map(json.dumps, documents))).encode())
    )
    first, second, third = run("concepts", "--input", file, "--top", 0).records
    assert [first["id"], second, third["id"]] == ["a", {"id": 2, "terms": []}, None]
    assert first["terms"][2] == {"term": "qqqq", "known": False, "concepts": []}
    assert first["terms"][0] == cx.conceptualize(["Mercury", "zinc"])[0].to_record()
    assert sum(each["p"] for each in first["terms"][0]["concepts"]) == pytest.approx(1, abs=1e-5)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ('{"terms": "oak"}', "Expected `array"),
        ('{"terms": ["oak"', "truncated"),
        ('{"words": []}', "terms"),
        ('{"terms": [{"term": "oak", "position": -1}]}', "position"),
        ('{"terms": [{"term": "oak", "gold": "tree"}]}', "gold"),
    ],
)
def test_a_bad_line_is_named(line, cause, tmp_path, run):
    file = tmp_path / "documents.jsonl"
    file.write_text(f'{{"terms": ["oak"]}}\n{line}')
    run("concepts", "--input", file).assert_refused(file, "line 2", cause)


def test_explain_together_and_intervals(run):
    neighbours = run("concepts", "mercury", "oak", "zinc", "--explain", "mercury", "--json").records
    assert [(row["neighbour"], row["inclusion"] > 0.5) for row in neighbours] == [
        ("zinc", True),
        ("oak", False),
    ]
    assert (
        "metallic element" in run("concepts", "mercury", "zinc", "--together").out.splitlines()[1]
    )
    (record,) = run("concepts", "mercury", "--interval", 0.9, "--json").records
    assert all(each["lower"] < each["p"] < each["upper"] for each in record["terms"][0]["concepts"])


def test_terms_stay_text(run):
    out = run("concepts", "[bold]x[/bold]", "\x1b[2Jy", ":smile:").out
    assert "[bold]x[/bold]" in out
    assert ":smile:" in out
    assert "\x1b" not in out


def test_wrong_use_is_refused(run):
    run("concepts").assert_refused("give terms")
    run("concepts", "oak", "--kb", "nowhere").assert_refused("nowhere")
    run("concepts", "oak", "--explain", "elm").assert_refused("not among")


def test_conll_reader_joins_tokens_and_counts_places(tmp_path):
    (tmp_path / "eng").write_text(
        "-DOCSTART- -X- O O\n\nNew X I-LOC\nYork X I-LOC\nOslo X B-LOC\nand X O\nAl X I-PER\n\n"
        "Bo X I-PER\n\n-DOCSTART- -X- O O\n\nnothing X O\n"
    )
    first, second = cx.read_conll(tmp_path / "eng")
    assert first.terms == ["New York", "Oslo", "Al", "Bo"]
    assert (first.positions, first.sentences) == ([0, 2, 4, 5], [0, 0, 0, 1])
    assert first.labels == ["LOC", "LOC", "PER", "PER"]
    assert second.terms == []
