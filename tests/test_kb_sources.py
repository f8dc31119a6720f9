from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import conceptax as cx
from conceptax.datasets import distinct
from conceptax.datasets.names import fold, spaced

FACTS = [("fruit", "apple", 6), ("company", "apple", 2), ("fruit", "null", 2), ("food", "fruit", 1)]
FRAME = pd.DataFrame(FACTS, columns=["concept", "instance", "count"])


def pairs(kb):
    terms, concepts, counts = kb.members(np.arange(len(kb)))
    return dict(zip(zip(kb.names(concepts), kb.names(terms), strict=True), counts, strict=True))


def expected(factor=1):
    return {(concept, instance): count * factor for concept, instance, count in FACTS}


@pytest.mark.parametrize("seed", range(3))
def test_building_agrees_with_dictionaries(seed, monkeypatch):
    monkeypatch.setattr(distinct, "_PER_TASK", 100)
    monkeypatch.setattr(distinct, "_IN_CACHE", 64)
    generator = np.random.default_rng(seed)
    pieces = ["a", "A", " ", "_", "ß", "ss", "\t", "\x1f", "\0", "ﬁ", "longer than eight"]
    names = ["".join(generator.choice(pieces, generator.integers(0, 4))) for _ in range(4000)]
    facts = list(zip(names[::2], names[1::2], generator.integers(0, 9, 2000), strict=True))
    sums, spellings = Counter(), Counter()
    for concept, instance, count in facts:
        if fold(concept) and fold(instance) and count:
            sums[fold(concept), fold(instance)] += count
            spellings[concept] += count
    with pytest.warns(cx.ConceptaxWarning, match="blank name"):
        kb = cx.kb_from_counts(facts)
    assert {(fold(c), fold(e)): count for (c, e), count in pairs(kb).items()} == sums
    for name in {fold(each) for each in spellings}:
        rivals = {each: count for each, count in spellings.items() if fold(each) == name}
        best = {spaced(each) for each, count in rivals.items() if count == max(rivals.values())}
        assert kb.names(kb.ids([name]))[0] in best
        assert (np.diff(kb.rows(kb.ids([name]))[2]) <= 0).all()


def test_hashes_that_differ_only_in_low_bits_are_sorted():
    generator = np.random.default_rng(0)
    high, low = generator.integers(0, 40, (2, 3000), np.uint64)
    hashes = high << np.uint64(58) | low
    order, ordered = distinct.sort_hashes(hashes)
    assert order.tolist() == np.argsort(hashes, kind="stable").tolist()
    assert ordered.tolist() == sorted(hashes.tolist())


def test_frames_and_parquet(tmp_path, run):
    frame = FRAME.assign(id=7).rename(columns={"concept": "Class", "count": "frequency"})
    frame = frame.astype({"Class": "category"}).iloc[::-1, ::-1]
    frame.to_parquet(tmp_path / "kb.parquet")
    for source in (frame, pa.table(frame), tmp_path / "kb.parquet"):
        assert pairs(cx.build_kb(source)) == expected()
    assert pairs(cx.build_kb(pd.DataFrame(FACTS), "concept,instance,count")) == expected()
    assert set(pairs(cx.build_kb(FRAME.iloc[[2, 0, 1], :2])).values()) == {1}
    (tmp_path / "cut.parquet").write_bytes((tmp_path / "kb.parquet").read_bytes()[:-9])
    run("kb", "build", tmp_path / "cut.parquet", "--out", tmp_path / "kb").assert_refused(
        "cut.parq"
    )


@pytest.mark.parametrize(
    ("frame", "phrase"),
    [
        (FRAME.assign(count=[1, -1, 1, 1]), "row 2: count '-1' is negative"),
        (FRAME.assign(count=[1, 1, np.nan, 1]), "row 3"),
        (FRAME.assign(count=[1, 1, 1, np.inf]), "row 4"),
        (FRAME.rename(columns={"count": "seen"}), "'seen'"),
        (FRAME.set_axis(["a", "b", "c"], axis=1), "--columns"),
        (FRAME[:0], "no rows"),
    ],
)
def test_a_bad_frame_is_refused(frame, phrase):
    with pytest.raises(cx.InputError, match=phrase):
        cx.build_kb(frame)


def test_missing_names_in_a_frame_are_counted():
    with pytest.warns(cx.ConceptaxWarning, match="1 with a blank name"):
        assert cx.build_kb(FRAME.assign(instance=["a", None, "b", "c"])).info.pairs == 3


def test_other_headings_other_columns_and_no_counts(tmp_path):
    file = tmp_path / "kb.csv"
    FRAME.set_axis(["Kind", "Name", "Seen"], axis=1).to_csv(file, index=False)
    assert pairs(cx.build_kb(file, "instance=name,concept=kind,count=seen")) == expected()
    assert set(pairs(cx.build_kb(file, {"concept": "kind", "instance": "name"})).values()) == {1}
    file.write_text("Instance,Concept\noak,tree\noak,tree\n")
    assert pairs(cx.build_kb(file)) == {("tree", "oak"): 2}
    file.write_text('7,oak,tree,5,2,"[{""a"": 1, ""b"": 2}]"\n')
    assert pairs(cx.build_kb(file, "_,instance,concept,count,...")) == {("tree", "oak"): 5}


def test_several_sources_are_summed_with_their_weights(tmp_path):
    FRAME.to_csv(tmp_path / "kb.csv", index=False)
    kb = cx.build_kb(FRAME, notice="Mine.")
    kb.save(tmp_path / "kb")
    merged = cx.build_kb([FRAME, tmp_path / "kb.csv", kb, tmp_path / "kb"], weights=[1, 2, 4, 0.5])
    assert pairs(merged) == expected(7.5)
    assert merged.info.notice == "Mine."
    with pytest.raises(cx.InputError, match="each of the 2 sources"):
        cx.build_kb([FRAME, kb], weights=[1])


def test_the_bundled_kb_as_a_source(tmp_path, run):
    assert cx.build_kb("wordnet").info.fingerprint == cx.load_kb().info.fingerprint
    (tmp_path / "own.tsv").write_text("company\tapple\t5\n")
    out = tmp_path / "kb"
    assert run("kb", "build", tmp_path / "own.tsv", "wordnet", "--out", out).status == 0
    assert {"company", "edible fruit"} <= set(cx.load_kb(out).concepts("apple").concept)
    assert "Princeton" in cx.load_kb(out).info.notice
