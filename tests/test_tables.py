import bz2
import csv
import gzip
import io
import lzma
import subprocess
import sys
import warnings
import zipfile

import numpy as np
import pytest

import conceptax as cx
from conceptax.datasets import tables

ROWS = [
    ("thing", name, count)
    for count, name in enumerate(
        ["na", "null", "nan", "007", "c++", '12" single', "東京", "a, b", "x; y", '"weird al" y'], 1
    )
]
HEADER = ("concept", "instance", "count")


def saved(rows, delimiter="\t", quoting=csv.QUOTE_MINIMAL, end="\n"):
    text = io.StringIO()
    csv.writer(text, delimiter=delimiter, quoting=quoting, lineterminator=end).writerows(rows)
    return text.getvalue()


def zipped(content):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        writer.writestr("data-concept/relations.txt", content)
        writer.writestr("data-concept/README.txt", "About these counts")
    return archive.getvalue()


RAW = "".join(f"{c}\t{e}\t{n}\n" for c, e, n in ROWS)
FORMS = {
    "raw.txt": RAW,
    "no-last-newline.txt": RAW.rstrip(),
    "spreadsheet.tsv": saved(ROWS),
    "commas.csv": saved(ROWS, ","),
    "semicolons.csv": saved([HEADER, *ROWS], ";"),
    "all-quoted.csv": saved([HEADER, *ROWS], ",", csv.QUOTE_ALL),
    "all-quoted.tsv": saved([HEADER, *ROWS], "\t", csv.QUOTE_ALL),
    "crlf-bom.csv": "\ufeff" + saved([HEADER, *ROWS], ",", end="\r\n"),
    "reordered.csv": saved([(" COUNT", "Instance", "Concept"), *(row[::-1] for row in ROWS)], ","),
    "other-columns.csv": saved(
        [("id", "class", "instance", "frequency", "p2"), *((7, *row, 0) for row in ROWS)], ","
    ),
    "title.csv": "Counts, as of May, 2026\n\n" + saved([HEADER, *ROWS], ","),
    "padded-title.csv": "Counts;;\n;;\n" + saved([HEADER, *ROWS], ";") + ";;\n",
    "blank-rows.txt": "\n" + RAW.replace("\n", "\n\n \n\t\t\n"),
    "trailing-tab.txt": RAW.replace("\n", "\t\n"),
    "repeats.txt": saved([(c, e, n / 2) for c, e, n in ROWS] * 2),
    "raw.txt.gz": gzip.compress(RAW.encode()),
    "raw.txt.bz2": bz2.compress(RAW.encode()),
    "raw.txt.xz": lzma.compress(RAW.encode()),
    "raw.zip": zipped(RAW),
}


def write(folder, name, content):
    (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder / name


@pytest.mark.parametrize("name", FORMS)
def test_files_as_people_save_them_give_the_clean_result(name, tmp_path):
    with warnings.catch_warnings(action="error"):
        kb = cx.build_kb(write(tmp_path, name, FORMS[name]))
    assert sorted(kb.instances("thing")[["instance", "count"]].to_numpy().tolist()) == sorted(
        [instance, count] for _, instance, count in ROWS
    )
    assert kb.info.pairs == len(ROWS)


def test_an_unclosed_quote_in_probase_swallows_nothing(tmp_path):
    kb = cx.build_kb(write(tmp_path, "kb.txt", 'song\t"help\t2\nsong\tgirl\t1\nsize\t12"\t1\n'))
    assert kb.instances("song").instance.tolist() == ['"help', "girl"]


def test_rows_that_look_like_a_header_are_data(tmp_path):
    kb = cx.build_kb(write(tmp_path, "kb.txt", "class\tentity\t2\nclass\tterm\t1\n"))
    assert kb.instances("class").instance.tolist() == ["entity", "term"]


def test_columns_and_encoding_settle_the_rest(tmp_path):
    file = write(tmp_path, "kb.csv", "1,café,drink\n2,tea,drink\n".encode("latin-1"))
    kb = cx.build_kb(file, "_,instance,concept", encoding="latin-1")
    assert kb.instances("drink").instance.tolist() == ["café", "tea"]


@pytest.mark.parametrize(
    ("content", "phrases"),
    [
        ("a\tb\t1\n\n \na\tc\tmany\n", ["line 4", "'many'"]),
        ("a\tb\t1\na\tc\t-2\n", ["line 2", "negative"]),
        ("a\tb\tinf\n", ["line 1", "'inf'"]),
        ("a\tb\t1\na\tc\tnan\n", ["line 2", "'nan'"]),
        ("a\tb\t1e999\n", ["line 1", "between"]),
        ("a\tb\t1\na\tc\t\n", ["line 2", "count ''"]),
        ("a\tb\t1\na\tc\t1,234\n", ["line 2", "'1,234'"]),
        ("a;b;1\na;c;1.234\n", ["line 2", "thousands", "--decimal"]),
        ("a\tb\t1\na\tc\t1.200\n", ["line 2", "--decimal"]),
        ('a,b,1\na,b,2\na,c,"1\n', ["line 3", "never closes"]),
        ('concept,instance,count,note\na,b,1,"x\ny"\na,c\n', ["line 4", "found 2"]),
        ("concept,instance,seen\na,b,3\n", ["'seen'", "count=HEADING"]),
        ("kind,animal,seen\na,b,3\n", ["line 1", "concept=HEADING"]),
        (f"a\tb\t1\na\t{'x' * 10_001}\t1\n", ["line 2", "10,000 bytes"]),
        ("T\nconcept,instance,count\na,b,1\n\na,c\n", ["line 5", "expected 3", "found 2"]),
        ("a\tb\t1\na\tc\t1\tx\n", ["line 2", "found 4"]),
        ("a\tb\n", ["line 1", "--columns"]),
        ("1\ta\tb\n", ["line 1", "--columns"]),
        ('a,"b,1\na,c",1\n', ["line 1"]),
        ('a,b,1\na,"b,1\na,c",1\n', ["line 2", "quote"]),
        ("concept,class,instance,count\na,b,c,1\n", ["line 1", "two columns"]),
        (b"a\tcaf\xe9\t1\n", ["--encoding"]),
        ("", ["empty"]),
        ("concept,instance,count\n", ["no rows"]),
        ("a\t_\t1\n", ["no rows"]),
    ],
)
def test_a_bad_file_gets_one_line_and_leaves_nothing(content, phrases, tmp_path, run):
    file = write(tmp_path, "bad.txt", content)
    run("kb", "build", file, "--out", tmp_path / "kb").assert_refused(file, *phrases)
    assert not (tmp_path / "kb").exists()


def test_missing_and_truncated_files(tmp_path, run):
    cut = write(tmp_path, "cut.gz", gzip.compress(RAW.encode() * 900)[:-30])
    for file in (tmp_path / "absent.tsv", tmp_path, cut):
        run("kb", "build", file, "--out", tmp_path / "kb").assert_refused(file)


def test_line_numbers_hold_across_batches(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "MAX_ROW", 256)
    for last in ("a\tb\tx\n", "a\tb\n"):
        with pytest.raises(cx.InputError, match="line 901:"):
            cx.build_kb(write(tmp_path, "long.txt", "a\tb\t1\n \n\n" * 300 + last))


@pytest.mark.parametrize("seed", range(3))
def test_blocks_hold_the_rows_that_the_csv_module_reads(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "MAX_ROW", 256)
    generator = np.random.default_rng(seed)
    cells = ["x", '12" single', '"a,b"', '"a\nb"', '"""q"" z"', '"a\n""\n,"', '""', "é"]
    text = "a,b,c\n" + "".join(f"k,{','.join(generator.choice(cells, 2))}\n" for _ in range(400))
    reader, expected, line = csv.reader(io.StringIO(text)), [], 1
    for row in reader:
        expected.append((line, *row[1:]))
        line = reader.line_num + 1
    batches = list(
        tables.read_table(write(tmp_path, "t.csv", text), {"b": {"b"}, "c": {"c"}}, ["b"], None)
    )
    assert len(batches) > 50
    assert expected[1:] == [
        row
        for rows in batches
        for row in zip(rows.lines, *(rows.columns[name].to_pylist() for name in "bc"), strict=True)
    ]


def test_an_endless_line_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "MAX_ROW", 256)
    with pytest.raises(cx.InputError, match="line 61: is over 256"):
        cx.build_kb(write(tmp_path, "long.txt", "a\tb\t1\n" * 60 + "x" * 1000))


def test_a_large_refused_file_ends_the_process_cleanly(tmp_path):
    file = write(
        tmp_path, "big.txt.gz", gzip.compress(b"a\tb\t1\na\tb\n" + b"a\tb\t1\n" * 2**24, 1)
    )
    command = [sys.executable, "-m", "conceptax", "kb", "build", file, "--out", tmp_path / "kb"]
    done = subprocess.run(command, capture_output=True, text=True, timeout=60)
    assert (done.returncode, len(done.stderr.splitlines())) == (2, 1), done.stderr


@pytest.mark.parametrize(
    ("decimal", "cells"),
    [(",", ["1.200", "2,5", "1\u00a0000,5"]), (".", ["1,200", "2.500", "1 000.5"])],
)
def test_the_decimal_mark_settles_numbers(decimal, cells, tmp_path):
    file = write(tmp_path, "kb.csv", "".join(f"a;{n};{cell}\n" for n, cell in enumerate(cells)))
    assert cx.build_kb(file, decimal=decimal).instances("a")["count"].tolist() == [
        1200,
        1000.5,
        2.5,
    ]
    with pytest.raises(cx.InputError, match="line 2"):
        other_mark = "." if decimal == "," else ","
        cx.build_kb(write(tmp_path, "kb.csv", f"a;b;1\na;c;2{other_mark}5\n"), decimal=decimal)


def test_a_title_above_a_table_with_no_header_is_skipped_aloud(tmp_path):
    with pytest.warns(cx.ConceptaxWarning, match="above line 3"):
        assert cx.build_kb(write(tmp_path, "kb.txt", "Counts\n\n" + RAW)).info.pairs == len(ROWS)


def test_skipped_rows_are_counted_in_one_warning(tmp_path, run):
    file = write(tmp_path, "kb.txt", "a\tb\t1\n_\tb\t1\na\t \t4\na\tc\t0\n")
    outcome = run("kb", "build", file, "--out", tmp_path / "kb")
    assert outcome.err.count("warning") == 1
    assert "2 with a blank name and 1 with a count of 0" in outcome.err


@pytest.mark.filterwarnings("ignore::conceptax.ConceptaxWarning")
def test_damaged_files_are_read_or_refused_but_never_crash(tmp_path):
    generator = np.random.default_rng(0)
    samples = [content for content in FORMS.values() if isinstance(content, str)]
    outcomes = []
    for _ in range(400):
        text = list(samples[generator.integers(len(samples))])
        for place in generator.integers(len(text), size=generator.integers(1, 4)):
            text[place] = ["", "\t", ",", ";", '"', "\n", "\r", "\0", "-", "²"][
                generator.integers(10)
            ]
        try:
            outcomes.append(cx.build_kb(write(tmp_path, "fuzz.txt", "".join(text))).info.pairs > 0)
        except cx.InputError as error:
            assert "fuzz.txt" in str(error)
            outcomes.append(False)
    assert 20 < sum(outcomes) < 380
