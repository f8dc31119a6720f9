"""`kb build`, a first query and conceptualization, on a synthetic file of Probase's shape.

uv run python -m benchmarks.probase FOLDER [--scale 0.1] [--only peer,build,query,conceptualize]

FOLDER keeps the file (about 1 GB) and the built knowledge base between runs.
"""

import argparse
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

ROWS, CONCEPTS, INSTANCES = 33_377_320, 5_376_526, 12_501_527
MOST_CONCEPTS = 20_000
_WORDS = 60_000

# The least that Eq. (1) needs: each instance's concepts, and each concept's total.
DICTIONARIES = """
import os, sys
from collections import defaultdict
concepts_of, totals = defaultdict(dict), defaultdict(int)
with open(sys.argv[1], encoding="utf-8") as lines:
    for line in lines:
        concept, instance, count = line.rstrip("\\n").split("\\t")
        concepts_of[instance][concept] = count = int(count)
        totals[concept] += count
os._exit(0)  # freeing them is no part of loading
"""


def degrees(names: int, rows: int, most: int) -> np.ndarray:
    """How many rows each name has: `most` for the first, then a power law down to 1."""
    ranks = np.arange(names)
    low, high = 1e-3, float(names)
    for _ in range(30):
        shift = (low * high) ** 0.5
        # Bisect on every 16th name of the tail, which is flat.
        curve = [most * (1 + part / shift) ** -0.8 for part in (ranks[:4096], ranks[4096::16])]
        total = (
            np.maximum(curve[0], 1).astype(int).sum()
            + 16 * np.maximum(curve[1], 1).astype(int).sum()
        )
        low, high = (shift, high) if total < rows * 0.999 else (low, shift)
    counts = np.maximum(most * (1 + ranks / low) ** -0.8, 1).astype(np.int64)
    counts[: rows - counts.sum()] += 1
    return counts


def phrases(count: int, generator: np.random.Generator) -> pa.Array:
    """Distinct names: single words, then phrases of two or three. A few are not ASCII."""
    letters = generator.integers(ord("a"), ord("z") + 1, (2 * _WORDS, 10), np.uint8)
    letters[np.arange(10) >= generator.integers(4, 11, (len(letters), 1))] = 0
    distinct = generator.permutation(np.unique(letters.view("S10")))[:_WORDS].astype(str)
    words = pa.array([word + "é" * (n % 500 == 499) for n, word in enumerate(distinct)])
    number = np.arange(count)
    second = (number // _WORDS + number % _WORDS * 7919) % _WORDS
    third = generator.integers(_WORDS, size=count)
    return pc.binary_join_element_wise(
        words.take(pa.array(third, mask=(number < _WORDS) | (third % 3 > 0))),
        words.take(pa.array(second, mask=number < _WORDS)),
        words.take(number % _WORDS),
        " ",
        null_handling="skip",
    )


def write_synthetic(file: Path, scale: float) -> None:
    """Distinct pairs with heavy tails on both sides, sorted by count as Probase's are."""
    generator = np.random.default_rng(0)
    rows, concepts, instances = (round(scale * size) for size in (ROWS, CONCEPTS, INSTANCES))
    # Frequent names meet more than once, so draw a few rows too many.
    drawn = round(rows * 1.03)
    of_instance = degrees(instances, drawn, min(round(MOST_CONCEPTS * 1.4), concepts // 4))
    of_concept = degrees(concepts, drawn, instances // 40)
    instance = np.repeat(np.arange(instances), of_instance)
    concept = generator.permutation(np.repeat(np.arange(concepts, dtype=np.int32), of_concept))
    pairs = np.sort(instance << 32 | concept)
    pairs = pairs[np.append(True, pairs[1:] != pairs[:-1])]
    instance, concept = (pairs >> 32).astype(np.int32), pairs.astype(np.int32)
    spare = np.flatnonzero((of_instance[instance] > 20) & (of_concept[concept] > 20))
    dropped = generator.choice(spare, np.clip(len(pairs) - rows, 0, len(spare)), replace=False)
    instance, concept = np.delete(instance, dropped), np.delete(concept, dropped)

    scales = (of_instance[instance] * of_concept[concept]).astype(np.float32) ** 0.1 / 2
    counts = np.minimum(1 + generator.pareto(1.6, len(scales)) * scales, 35_000).astype(np.uint16)
    order = generator.permutation(len(counts))
    order = order[np.argsort(~counts[order], kind="stable")]
    # Every fifth concept is an instance too.
    number = np.arange(concepts)
    concept_name = np.where(number % 5, instances + number, 2 * number)
    names = phrases(instances + concepts, generator)
    schema = pa.schema({"concept": pa.string(), "instance": pa.string(), "count": pa.uint16()})
    options = pa.csv.WriteOptions(include_header=False, delimiter="\t", quoting_style="none")
    partial = file.with_suffix(".partial")
    with pa.csv.CSVWriter(partial, schema, write_options=options) as writer:
        for part in np.array_split(order, 32):
            columns = [names.take(concept_name[concept[part]]), names.take(instance[part])]
            writer.write(pa.record_batch([*columns, counts[part]], schema))
    partial.replace(file)


def measured(*arguments: object) -> dict[str, float]:
    """Wall time and peak memory of a new Python process."""
    start = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        sys.exit(f"{command} failed with status {process.returncode}")
    peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {"s": time.perf_counter() - start, "peak GB": peak / 1e9}


def frequent_terms(folder: Path, documents: int) -> list[list[str]]:
    """Documents of 15 terms, each drawn as often as it has concepts."""
    import conceptax as cx

    kb, generator = cx.load_kb(folder), np.random.default_rng(0)
    entries = generator.integers(len(kb.row_concepts), size=(documents, 15), dtype=np.int32)
    ids = kb.row_offsets.searchsorted(entries, "right") - 1
    lengths = kb.row_lengths(ids)
    print(f"concepts a term: mean {lengths.mean():,.0f}, most {lengths.max():,}")
    return [kb.names(row) for row in ids]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--scale", type=float, default=1.0, help="a share of Probase's size")
    parser.add_argument("--only", default="peer,build,query,conceptualize", help="or just: file")
    parser.add_argument("--documents", type=int, default=200)
    options = parser.parse_args()
    steps = options.only.split(",")
    options.folder.mkdir(parents=True, exist_ok=True)
    file = options.folder / f"synthetic-{options.scale:g}.txt"
    built = options.folder / f"kb-{options.scale:g}"
    if steps == ["file"]:
        write_synthetic(file, options.scale)
        return
    # A child's peak memory starts from its parent's, so this process stays small until the end.
    if not file.exists():
        measured("-m", __spec__.name, options.folder, "--scale", options.scale, "--only", "file")

    builds, queries = {}, {}
    if "peer" in steps:
        builds["Python dictionaries"] = measured("-c", DICTIONARIES, file)
    if "build" in steps or not built.exists():
        builds["kb build"] = measured("-m", "conceptax", "kb", "build", file, "--out", built)
    if "query" in steps:
        with file.open(encoding="utf-8") as lines:
            terms = [next(lines).split("\t")[1] for _ in range(3)]
        for name, query in {
            "bundled": ["mercury", "venus", "mars"],
            "synthetic": [*terms, "--kb", built],
        }.items():
            runs = [measured("-m", "conceptax", "concepts", *query) for _ in range(4)][1:]
            queries[name] = {key: statistics.median(run[key] for run in runs) for key in runs[0]}

    import conceptax as cx
    from benchmarks.common import report
    from benchmarks.concepts import throughput

    kb = cx.load_kb(built)
    print(f"{kb}; {file.stat().st_size / 1e9:.2f} GB of text")
    print(f"most concepts of a term: {np.diff(kb.row_offsets).max():,}")
    for title, results in [("Reading the file", builds), ("A query in a new process", queries)]:
        rows = [{"": name, **result} for name, result in results.items()]
        if rows:
            report(
                title,
                [row | {"share of the first's time": row["s"] / rows[0]["s"]} for row in rows],
            )
    if "conceptualize" in steps:
        throughput("Frequent terms, synthetic KB", frequent_terms(built, options.documents), kb)


if __name__ == "__main__":
    main()
