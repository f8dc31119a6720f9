"""The inputs of `benchmarks.surface`: simulated terms, and news that no speed was tuned on."""

import os
from dataclasses import dataclass
from itertools import cycle, islice
from pathlib import Path

import msgspec
import numpy as np

import conceptax as cx

SIZES = {"small": 10, "other": 17, "large": 1000}
"""Articles. There are 10 lists of terms, and 1,000 rows of counts, for each."""


@dataclass(frozen=True)
class Inputs:
    root: Path
    size: str

    def file(self, name: str) -> Path:
        return self.root / self.size / name

    @property
    def terms(self) -> "list[cx.Document]":
        return cx.read_documents(self.file("terms.jsonl"))

    @property
    def mentions(self) -> "list[cx.MentionDocument]":
        return cx.read_mentions(self.file("mentions.jsonl"))

    @property
    def texts(self) -> list[str]:
        return list(cx.read_texts(self.file("texts.jsonl")))

    @property
    def corpus(self) -> "cx.Corpus":
        return cx.make_corpus(self.texts)

    @property
    def topics(self) -> Path:
        return self.file("topics")

    def write(self) -> str:
        count, encode = SIZES[self.size], msgspec.json.Encoder().encode_lines
        (self.root / self.size).mkdir()
        data = Path(os.environ["CONCEPTAX_DATA"], "linking")
        news = [
            *cx.read_mentions(data / "aquaint.jsonl.gz"),
            *cx.read_mentions(data / "msnbc.jsonl.gz"),
        ]
        articles = list(islice(cycle(news), count))
        listed = {c.id: c for d in news for m in d.mentions or () for c in m.candidates or ()}
        lists = cx.simulate_documents(count=10 * count, seed=count)
        lines = {
            "mentions.jsonl": articles,
            "texts.jsonl": [{"text": each.text} for each in articles],
            "entities.jsonl": [{"id": c.id, "description": c.description} for c in listed.values()],
            "terms.jsonl": [
                {"terms": [{"term": t, "gold": g} for t, g in zip(d.terms, d.gold, strict=True)]}
                for d in lists
            ],
        }
        for name, records in lines.items():
            self.file(name).write_bytes(encode(records))
        numbers = np.random.default_rng(0).integers(
            1, [50 * count, 300 * count, 9], (1000 * count, 3)
        )
        rows = (f"kind {kind}\tthing {thing}\t{times}\n" for kind, thing, times in numbers.tolist())
        self.file("counts.tsv").write_text("fruit\tapple\t1\n" + "".join(rows))
        cx.fit_topics(self.corpus, sweeps=20, progress=False).save(self.topics)
        return (
            f"{count:,} articles, {sum(len(each.text) for each in articles):,} characters, "
            f"{sum(len(each.mentions or ()) for each in articles):,} mentions; "
            f"{sum(len(each.terms) for each in lists):,} terms in {len(lists):,} lists"
        )
