import dataclasses
import functools
import gzip
import hashlib
import http.server
import os
import threading

import numpy as np
import pytest

import conceptax as cx
from conceptax.datasets import kb as kb_module
from conceptax.datasets import kb_sources
from conceptax.datasets.names import fold, name_keys
from tests.oracle import Oracle, random_facts

COUNTS = "fruit\tapple\t6\ncompany\tapple\t2\nfruit\tpear\t2\nfood\tfruit\t2\n"


@pytest.fixture
def built(tmp_path, run):
    (tmp_path / "counts.tsv").write_text(COUNTS)
    assert run("kb", "build", tmp_path / "counts.tsv", "--out", tmp_path / "kb").status == 0
    return tmp_path / "kb"


@pytest.mark.parametrize("seed", range(4))
def test_probabilities_follow_equation_1(seed, tmp_path):
    facts = random_facts(seed)
    cx.kb_from_counts(facts).save(tmp_path)
    kb, oracle = cx.load_kb(tmp_path), Oracle(facts)
    for term, expected in oracle.rows.items():
        table = kb.concepts(term).set_index("concept")
        assert table.p_concept_given_term.to_dict() == pytest.approx(expected)
        for concept, row in table.iterrows():
            count = sum(n for c, e, n in facts if (c, e) == (concept, term))
            assert row["count"] == count
            assert row.p_concept == pytest.approx(oracle.prior[concept])
            assert row.p_instance_given_concept == pytest.approx(
                count / sum(n for c, _, n in facts if c == concept)
            )


def test_show_and_info(built, run):
    assert run("kb", "show", "Fruit", "--kb", built, "--json").records[0][
        "p_concept_given_term"
    ] == pytest.approx(0.8)
    instances = run("kb", "show", "fruit", "--instances", "--kb", built, "--json").records
    assert [(row["instance"], row["p_instance_given_concept"]) for row in instances] == [
        ("apple", 0.75),
        ("pear", 0.25),
    ]
    (info,) = run("kb", "info", built, "--json").records
    assert [info[key] for key in ("pairs", "concepts", "instances", "total_count")] == [4, 3, 3, 12]
    run("kb", "show", "plum", "--kb", built).assert_refused("lacks 'plum'")


def test_look_up_ignores_case_spacing_and_unicode_form():
    kb = cx.kb_from_counts(
        [("Big_City", "São  Paulo", 3), ("big city", "SÃO_PAULO", 1), ("road", "Straße", 1)]
    )
    assert kb.concepts(" sa\u0303o\u00a0paulo ")[["concept", "count"]].to_numpy().tolist() == [
        ["Big City", 4]
    ]
    assert "ＳＴＲＡＳＳＥ" in kb
    assert "sao paulo" not in kb


def test_keys_in_bulk_are_the_keys_one_by_one():
    generator = np.random.default_rng(0)
    alphabet = list("aA _\t\u0301ßΣς\u00a0İ¨\ud800")
    names = ["".join(generator.choice(alphabet, generator.integers(0, 5))) for _ in range(3000)]
    for batch in (names, [*names, "a\0 b"]):
        assert name_keys(batch).tolist() == [name_keys([name])[0] for name in batch]
    assert len(set(name_keys(names))) == len({fold(name) for name in names})


def test_large_counts_are_kept_exactly():
    kb = cx.kb_from_counts([("a", "b", 2**24), ("a", "b", 1)])
    assert kb.concepts("b")["count"][0] == 2**24 + 1


def test_probase_and_hearst_files_read_as_they_are(data):
    probase = cx.load_kb(data / "kb/concept-graph-sample.tsv")
    assert probase.info.pairs == 40
    with pytest.warns(cx.ConceptaxWarning, match="163 with a blank name") as warned:
        cx.load_kb(data / "kb/hearst_counts.txt.gz", "instance,concept,count")
    assert len(warned) == 1


def test_the_bundled_kb_is_small_licensed_and_made_by_the_script(wordnet):
    kb = cx.load_kb()
    assert (kb_sources.PACKAGE_DATA / "wordnet/kb.arrow").stat().st_size < 10e6
    assert "Princeton University" in kb.info.notice
    assert wordnet.to_kb().info == kb.info


def test_a_failed_write_leaves_the_earlier_kb_whole(built, tmp_path, monkeypatch):
    def interrupt(descriptor):
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", interrupt)
    for folder in (built, tmp_path / "new"):
        with pytest.raises(KeyboardInterrupt):
            cx.kb_from_counts([("a", "b", 1)]).save(folder)
    assert "apple" in cx.load_kb(built)
    assert [file.name for file in built.iterdir()] == ["kb.arrow"]
    assert not (tmp_path / "new").exists()


def test_an_open_kb_survives_being_rebuilt(built):
    before = cx.load_kb(built)
    cx.kb_from_counts([("a", "b", 1)]).save(built)
    assert before.concepts("apple").concept.tolist() == ["fruit", "company"]
    assert "apple" not in cx.load_kb(built)


def test_out_never_touches_what_is_not_ours(built, tmp_path, run):
    counts = tmp_path / "counts.tsv"
    run("kb", "build", counts, "--out", tmp_path).assert_refused("holds other files")
    run("kb", "build", counts, "--out", counts).assert_refused("is a file")
    (built / "kb.arrow").write_text("someone else's")
    run("kb", "build", counts, "--out", built).assert_refused("left as it is")
    assert counts.read_text() == COUNTS


def test_truncated_and_newer_files_are_refused_by_name(built, run, monkeypatch):
    file = built / "kb.arrow"
    whole = file.read_bytes()
    for size in (0, 10, len(whole) // 2, len(whole) - 1):
        file.write_bytes(whole[:size])
        run("kb", "info", built).assert_refused(file, "cut short")
    file.unlink()
    with monkeypatch.context() as patch:
        patch.setattr(kb_module, "FORMAT", dataclasses.replace(kb_module.FORMAT, version=99))
        cx.kb_from_counts([("a", "b", 1)]).save(built)
    run("kb", "info", built).assert_refused(file, "version 99", "upgrade")


@pytest.fixture
def server(tmp_path, monkeypatch):
    """Serves a small stand-in for the Hearst counts on loopback."""
    served = tmp_path / "served"
    served.mkdir()
    content = gzip.compress(b"red_apple\tfruit\t3\npear\tfruit\t1\n")
    (served / "hearst_counts.txt.gz").write_bytes(content)

    class Quiet(http.server.SimpleHTTPRequestHandler):
        def log_message(self, *arguments):
            pass

    with http.server.HTTPServer(
        ("127.0.0.1", 0), functools.partial(Quiet, directory=served)
    ) as host:
        threading.Thread(target=host.serve_forever, args=(0.01,), daemon=True).start()
        download = dataclasses.replace(
            kb_sources.DOWNLOADS["hearst"],
            url=f"http://127.0.0.1:{host.server_port}/hearst_counts.txt.gz",
            sha256=hashlib.sha256(content).hexdigest(),
        )
        monkeypatch.setitem(kb_sources.DOWNLOADS, "hearst", download)
        monkeypatch.setenv("CONCEPTAX_CACHE", str(tmp_path / "cache"))
        yield served / "hearst_counts.txt.gz"
        host.shutdown()


def test_get_downloads_once_and_shows_the_licence(server, run):
    run("concepts", "pear", "--kb", "hearst").assert_refused("conceptax kb get hearst")
    assert "non-commercial" in run("kb", "get", "hearst").err
    server.unlink()
    assert run("kb", "get", "hearst").status == 0
    assert "fruit" in run("concepts", "red apple", "--kb", "hearst").out


def test_get_refuses_other_bytes_and_missing_files(server, run):
    server.write_bytes(gzip.compress(b"pear\tvegetable\t1\n"))
    run("kb", "get", "hearst").assert_refused("SHA256")
    server.unlink()
    run("kb", "get", "hearst").assert_refused("404")
    run("concepts", "pear", "--kb", "hearst").assert_refused("conceptax kb get hearst")


def test_a_saved_kb_is_mapped_not_copied(built):
    kb = cx.load_kb(built)
    file = built / "kb.arrow"
    with file.open("r+b") as stream:
        stream.seek(file.read_bytes().index(kb.name_bytes.tobytes()))
        stream.write(b"#")
    assert kb.name_bytes[0] == ord("#")
