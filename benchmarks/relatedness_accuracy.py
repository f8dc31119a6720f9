"""Fitted and shipped relatedness on three tasks, beside the baselines.

    uv run python -m benchmarks.relatedness_accuracy [simulated] [conll] [semcor] [lengths]

Each task's model was chosen by cross-validation on its fitting split, and is listed last.
"""

import sys
import warnings

import numpy as np

import conceptax as cx
from benchmarks.common import conll, data_path, hearst_kb, report
from conceptax.datasets.labels import Answers, LabelMap
from conceptax.evaluation.metrics import LOG_LOSS_FLOOR
from conceptax.evaluation.task import Task
from conceptax.inference.presets import as_relatedness
from scripts.fit_learned import passages

MODELS = ("constant", "hierarchical", "calibrated-cosine", "tempered-cosine", "logistic", "network")


def table(
    title: str,
    chosen: str,
    fit: list[cx.Document],
    test: list[cx.Document],
    kb: cx.KnowledgeBase,
    labels: LabelMap | None = None,
) -> None:
    fits = {
        name: cx.fit_relatedness(
            name,
            fit,
            kb,
            "map" if name in MODELS[:2] else "svi",
            labels=labels,
            draws=50,
            steps=200 if name in MODELS[:2] else 1000,
        )
        for name in sorted(MODELS, key=chosen.__eq__)
    }
    comparison = cx.compare_relatedness(
        {"learned": "learned", **fits}, test, kb, tune_on=fit, labels=labels
    )
    summary = comparison.summary()
    summary.insert(3, "against cosine", comparison.summary("cosine")["against cosine"])
    report(f"{title} ({comparison.coverage}; tuned {comparison.settings})", summary)


def by_length(sets: dict[str, tuple[list[cx.Document], cx.KnowledgeBase, LabelMap | None]]) -> None:
    def row(
        name: str, documents: list[cx.Document], kb: cx.KnowledgeBase, labels: LabelMap | None
    ) -> dict[str, object]:
        task, scores = Task(documents, kb, Answers.of(documents, kb, labels)), {"documents": name}
        for rule in ("none", "cosine", "learned"):
            right = task.predict(as_relatedness(rule)).right_probability
            scores[rule] = -np.log(right + LOG_LOSS_FLOOR).mean()
        return scores

    rows = [
        row(
            f"{name}, up to {length} terms, {'with' if placed else 'no'} positions",
            passages(documents, length, placed),
            kb,
            labels,
        )
        for name, (documents, kb, labels) in sets.items()
        for length in (2, 4, 20, 9999)
        for placed in (True, False)
    ]
    for kb in (cx.load_kb(), sets["CoNLL testb"][1]):
        lists = cx.simulate_documents(kb, 2000, concepts=(1, 1), terms=(2, 4), noise=0, seed=7)
        rows.append(row(f"simulated short lists, {kb.info.name}", lists, kb, None))
    report("Log-loss of the shipped weights, by length", rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore", cx.ConceptaxWarning)
    parts = sys.argv[1:] or ["simulated", "conll", "semcor", "lengths"]
    hearst = hearst_kb()
    classes = cx.fit_class_map(conll("train"), hearst)
    semcor = cx.read_semcor(data_path("concepts/semcor-nouns.jsonl.gz"))
    if "simulated" in parts:
        fit, test = (cx.simulate_documents(hearst, 1000, seed=seed) for seed in (1, 100))
        table("Simulated documents", "network", fit, test, hearst)
    if "conll" in parts:
        table(
            "CoNLL classes, testb",
            "tempered-cosine",
            conll("testa"),
            conll("testb"),
            hearst,
            classes,
        )
    if "semcor" in parts:
        table(
            "SemCor senses, test",
            "network",
            semcor.splits["fit"],
            semcor.splits["test"],
            semcor.kb,
            semcor.labels,
        )
    if "lengths" in parts:
        by_length(
            {
                "CoNLL testb": (conll("testb"), hearst, classes),
                "SemCor test": (semcor.splits["test"], semcor.kb, semcor.labels),
            }
        )
