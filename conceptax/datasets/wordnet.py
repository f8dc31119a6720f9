"""Is-a counts from the nouns of WordNet 3.0's database files."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from conceptax.datasets.files import PathLike, read_lines
from conceptax.datasets.kb import KnowledgeBase
from conceptax.datasets.kb_build import kb_from_counts
from conceptax.datasets.kb_sources import PACKAGE_DATA

DEBIAN_FOLDER = "/usr/share/wordnet"
DEPTH = 3


class Fact(NamedTuple):
    """What one sense of an instance adds to the count of one of its ancestors."""

    concept: str
    instance: str
    weight: float
    sense: str
    ancestor: int


class Sense(NamedTuple):
    synset: int
    tagged: int


@dataclass(frozen=True)
class WordNet:
    names: dict[int, str]
    """One name a synset, its first: all its names would split the mass."""
    hypernyms: dict[int, list[int]]
    senses: dict[str, Sense]

    def facts(self, sense_counts: Mapping[str, int] | None = None) -> Iterator[Fact]:
        """Each ancestor within `DEPTH` steps weighs (sense count + 1) · 0.5^(steps − 1)."""
        for key, sense in self.senses.items():
            count = sense.tagged if sense_counts is None else sense_counts.get(key, 0)
            level, seen = {sense.synset}, {sense.synset}
            for step in range(DEPTH):
                level = {parent for child in level for parent in self.hypernyms[child]} - seen
                seen |= level
                for ancestor in sorted(level):
                    weight = (count + 1) * 0.5**step
                    yield Fact(self.names[ancestor], key.partition("%")[0], weight, key, ancestor)

    def to_kb(
        self, sense_counts: Mapping[str, int] | None = None, name: str = "wordnet"
    ) -> KnowledgeBase:
        notice = (PACKAGE_DATA / "WORDNET-LICENSE").read_text(encoding="utf-8")
        return kb_from_counts((fact[:3] for fact in self.facts(sense_counts)), name, notice)


def read_wordnet(folder: PathLike = DEBIAN_FOLDER) -> WordNet:
    """Read `data.noun` and `index.sense`. Glosses are left behind."""
    names, hypernyms, senses = {}, {}, {}
    for _, line in read_lines(Path(folder, "data.noun")):
        if line.startswith(" "):  # the licence
            continue
        cells = line.partition("|")[0].split()
        pointers = cells[5 + 2 * int(cells[3], 16) :]
        names[int(cells[0])] = cells[4]
        hypernyms[int(cells[0])] = [
            int(target)
            for symbol, target in zip(pointers[::4], pointers[1::4], strict=True)
            if symbol in ("@", "@i")
        ]
    for _, line in read_lines(Path(folder, "index.sense")):
        key, synset, _rank, tagged = line.split()
        if "%1:" in key:
            senses[key] = Sense(int(synset), int(tagged))
    return WordNet(names, hypernyms, senses)
