"""The precision of `kb extract` on FOLDOC, from a labelled random sample of its matches.

uv run python -m benchmarks.extraction [--draw SEED]

FOLDOC is in Debian's dict-foldoc. `--draw` prints a new sample, with sentences, to label. The
sample beside this file is model-labelled, and was drawn after the patterns were fixed.
"""

import argparse
import csv
import gzip
import random
import re
from collections import defaultdict
from pathlib import Path

from scipy.stats import binomtest

from conceptax.datasets.hearst import IsA, find_is_a

LABELS = Path(__file__).with_name("extraction_labels.tsv")
LABELLED_SEED, SAMPLE_SIZE = 4, 200


def foldoc(path: str) -> list[str]:
    """Its paragraphs, less the braces around cross-references and the <subject> tags."""
    with gzip.open(path, "rt", encoding="utf-8") as file:
        return re.sub(r"[{}]|<[\w, -]+>", "", file.read()).split("\n\n")


def precision(facts: list[IsA]) -> None:
    with LABELS.open(encoding="utf-8") as file:
        labels = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    verdicts = defaultdict(list)
    for fact, label in zip(facts, labels, strict=True):
        if (fact.concept, fact.instance) != (label["concept"], label["instance"]):
            raise SystemExit("the patterns or FOLDOC have changed; draw and label a new sample")
        for group in ("all", fact.pattern):
            verdicts[group].append(label["right"] == "1")
    for group, right in verdicts.items():
        low, high = binomtest(sum(right), len(right)).proportion_ci(method="wilson")
        share = sum(right) / len(right)
        print(f"{group:<11}{sum(right):>4} of {len(right):<4}{share:.0%} ({low:.0%} to {high:.0%})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--foldoc", default="/usr/share/dictd/foldoc.dict.dz")
    parser.add_argument("--draw", type=int, metavar="SEED")
    options = parser.parse_args()
    paragraphs = foldoc(options.foldoc)
    facts = [fact for paragraph in paragraphs for fact in find_is_a(paragraph)]
    words = sum(len(paragraph.split()) for paragraph in paragraphs)
    print(f"{len(facts):,} matches in {words:,} words")
    seed = LABELLED_SEED if options.draw is None else options.draw
    sample = random.Random(seed).sample(facts, SAMPLE_SIZE)
    if options.draw is None:
        precision(sample)
    else:
        for fact in sample:
            print(*fact, sep="\t")


if __name__ == "__main__":
    main()
