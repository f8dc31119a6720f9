"""Conceptualization against NumPy/SciPy, and a shell query against importing JAX and NumPyro.

uv run python -m benchmarks.concepts
"""

import os
import subprocess
import sys
import tempfile
from functools import partial

import numpy as np

import conceptax as cx
from benchmarks.common import conll, hearst_kb, median_seconds, report, timed
from benchmarks.scipy_concepts import ScipyConceptualizer


def throughput(title: str, documents: list[list[str]], kb: cx.KnowledgeBase) -> None:
    """Strings in, and each term's five best concepts out, by name."""
    terms = sum(map(len, documents))
    peer = ScipyConceptualizer(kb)

    def ours(relatedness: str) -> object:
        return cx.conceptualize_many(documents, kb, relatedness, top=5).to_frame()

    def theirs() -> list[list[list[tuple[str, float]]]]:
        return [peer(document) for document in documents]

    rows = []
    for name, work in [
        ("NumPy/SciPy", theirs),
        *((each, partial(ours, each)) for each in ("cosine", "learned")),
    ]:
        first, _ = timed(work)
        rows.append({"": name, "first call s": first, "later s": median_seconds(work)})
    for row in rows:
        row["terms a second"] = round(terms / row["later s"])
        row["ratio"] = rows[0]["later s"] / row["later s"]
    report(f"{title}: {len(documents):,} documents, {terms:,} terms", rows)

    expected = [p for document in theirs() for term in document for _, p in term]
    print(
        f"largest difference from float64: {np.abs(ours('cosine').p.dropna() - expected).max():.1e}"
    )


def shell() -> None:
    def run(*arguments: str) -> None:
        subprocess.run([sys.executable, *arguments], check=True, capture_output=True)

    query = partial(run, "-m", "conceptax", "concepts")
    with tempfile.TemporaryDirectory() as cache:
        os.environ["CONCEPTAX_CACHE"] = cache
        seconds = {
            "import jax, numpyro": median_seconds(lambda: run("-c", "import jax, numpyro")),
            "first query ever": timed(lambda: query("mercury", "venus", "mars"))[0],
            "later queries": median_seconds(lambda: query("apple", "pear", "plum", "oak")),
            "--help": median_seconds(lambda: query("--help")),
        }
    floor = seconds["import jax, numpyro"]
    report(
        "From the shell", [{"": name, "s": s, "ratio": s / floor} for name, s in seconds.items()]
    )


if __name__ == "__main__":
    entities = [list(each.terms) for split in ("train", "testa", "testb") for each in conll(split)]
    throughput("CoNLL-2003 entities, Hearst KB", entities, hearst_kb())
    shell()
