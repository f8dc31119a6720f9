"""Accuracy of every linker, and the ablation of `joint`.

    uv run python -m benchmarks.linking [pooled] [given] [described] [--split testa|later]

Settings were chosen on AIDA's train and testa, and on the five described sets. `later` fits on the
first third of those two splits and scores the last third, which is about a week later.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator

import pandas as pd

import conceptax as cx
from benchmarks.common import data_path, report
from conceptax.cli.options import keep_compiled_code
from conceptax.datasets.aida import Lists
from conceptax.inference.fitting import Settings
from conceptax.linking.fit_joint import LEARNING_RATE, STEPS, JointTraining

type Documents = list[cx.MentionDocument]

FOLDS = (("kore50",), ("msnbc",), ("aquaint",), ("oke2015", "oke2016"))
ABLATIONS = (("concepts",), ("topics",), ("concepts", "topics"))
PAPERS = (
    ("first paper, Eq. (6)", "micro 81.40, macro 83.57; short documents 83.92, 86.30"),
    ("first paper, threshold", "micro 80.26, macro 83.14"),
    ("second paper, perceptron", "precision 29"),
    ("second paper, with topics", "precision 17"),
    ("Weasel, as the second paper quotes it", "precision 60"),
)
COUNTS = ["mentions", "documents", "short_mentions", "short_documents", "labelled"]


def aida(lists: Lists) -> dict[str, Documents]:
    files = data_path("aida/AIDA-YAGO2-dataset.tsv.gz"), data_path("aida/candidates.tar.xz")
    return cx.read_aida(*files, lists)


def described(names: tuple[str, ...]) -> Documents:
    files = (data_path(f"linking/{name}.jsonl.gz") for name in names)
    return [document for file in files for document in cx.read_mentions(file)]


def linkers(train: Documents, kb: cx.KnowledgeBase) -> Iterator[tuple[str, cx.Linker]]:
    yield "prior", cx.load_linker("prior")
    for relatedness in ("threshold:0.2", "cosine", "learned"):
        yield f"concepts, {relatedness}", cx.load_linker("concepts", kb, relatedness)
    for name in ("perceptron", "perceptron-topics"):
        perceptron = cx.fit_linker(train, kb, name, progress=False)
        yield f"{name}, all entities", perceptron.over("entities")
        yield name, perceptron
    yield "weasel", cx.fit_linker(train, kb, "weasel")
    yield "entity-lda", cx.load_linker("entity-lda")
    yield "joint, shipped", cx.load_linker("joint")
    training = JointTraining(train, kb, Settings("map", STEPS, LEARNING_RATE, 1, 1, 1, 0, False))
    yield "joint", training.fit()
    for groups in ABLATIONS:
        yield f"joint - {' - '.join(groups)}", training.fit(groups)


def compare(title: str, folds: list[tuple[Documents, Documents]], kb: cx.KnowledgeBase) -> None:
    results: defaultdict[str, list[cx.DocumentLinks]] = defaultdict(list)
    for train, test in folds:
        for name, linker in linkers(train, kb):
            results[name] += linker.link(test)
    documents = [document for _, test in folds for document in test]
    table = cx.score_links({"joint": results["joint"], **results}, documents)
    counts = ", ".join(f"{name} {table[name][0]:,}" for name in COUNTS)
    table = table.drop(columns=COUNTS)
    shares = table.select_dtypes(float).columns
    table[shares] *= 100
    report(f"{title}: percent, with gains over joint; {counts}", table)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", choices=["pooled", "given", "described"])
    parser.add_argument("--split", choices=["testa", "later", "testb"], default="testb")
    parser.add_argument("--kb", help="for fitted linkers and `concepts`; WordNet by default")
    options = parser.parse_args()
    keep_compiled_code()
    kb = cx.load_kb(options.kb)
    for part in options.parts or ("pooled", "given", "described"):
        if part == "described":
            sets = [described(names) for names in FOLDS]
            folds = [([d for each in sets if each is not own for d in each], own) for own in sets]
            compare("Five sets, each left out in turn (shipped was fitted on them)", folds, kb)
        else:
            splits = aida(part)
            august = splits["train"] + splits["testa"]
            later = options.split == "later"
            folds = [
                (august[:330], august[760:]) if later else (splits["train"], splits[options.split])
            ]
            compare(f"AIDA {options.split}, {part} lists", folds, kb)
    papers = pd.DataFrame(PAPERS, columns=["system", "AIDA testb"])
    report("The papers' own figures, made with other candidates and knowledge bases", papers)


if __name__ == "__main__":
    main()
