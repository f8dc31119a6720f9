"""SemCor's nouns, with a knowledge base that has not seen the documents it is tested on."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import msgspec
import numpy as np
from scipy import sparse

from conceptax.datasets.documents import Document
from conceptax.datasets.files import PathLike, read_json_lines
from conceptax.datasets.kb import KnowledgeBase
from conceptax.datasets.names import number_names
from conceptax.datasets.wordnet import DEBIAN_FOLDER, WordNet, read_wordnet
from conceptax.errors import require


class _Noun(msgspec.Struct):
    term: str
    sentence: int
    position: int
    sense: str


class _Record(msgspec.Struct):
    id: str
    split: str
    terms: list[_Noun]


@dataclass(frozen=True, eq=False)
class SenseMap:
    """Shares a concept's probability among a term's senses, by what each gave to its count."""

    names: Sequence[str]
    fingerprint: str
    keys: np.ndarray
    table: sparse.csr_array

    @classmethod
    def of(cls, wordnet: WordNet, sense_counts: Mapping[str, int], kb: KnowledgeBase) -> Self:
        concepts, instances, weights, senses, ancestors = zip(
            *wordnet.facts(sense_counts), strict=True
        )
        concept, term = kb.ids(concepts), kb.ids(instances)
        # Eq. (1)'s second term, the concept's own name, belongs to the sense that is that concept.
        named = {
            (sense.synset, key.partition("%")[0]): key for key, sense in wordnet.senses.items()
        }
        own = [named[synset, wordnet.names[synset].lower()] for synset in ancestors]
        names, column = number_names([*senses, *own])
        keys, row = np.unique(
            np.append(term << 32 | concept, concept << 32 | concept), return_inverse=True
        )
        amounts = np.tile(weights, 2)
        table = sparse.csr_array((amounts / np.bincount(row, amounts)[row], (row, column)))
        return cls(names, kb.info.fingerprint, keys, table)

    def shares(
        self, kb: KnowledgeBase, terms: np.ndarray, concepts: np.ndarray
    ) -> sparse.csr_array:
        require(kb.info.fingerprint == self.fingerprint, "senses need the KB that came with them")
        return self.table[self.keys.searchsorted(terms << 32 | concepts)]


@dataclass(frozen=True, eq=False)
class SemCor:
    """Only nouns with several senses are labelled; the others are context."""

    kb: KnowledgeBase
    """WordNet, with sense counts from the split `counts` alone: its own come from all SemCor."""
    labels: SenseMap
    splits: dict[str, list[Document]]


def read_semcor(path: PathLike, wordnet: PathLike = DEBIAN_FOLDER) -> SemCor:
    """Read JSON Lines of `id`, `split` and `terms`, each with its place and `sense` key."""
    records = list(read_json_lines(path, _Record, lambda record: record, "utf-8"))
    lexicon = read_wordnet(wordnet)
    counts = Counter(
        noun.sense for each in records if each.split == "counts" for noun in each.terms
    )
    senses = Counter(key.partition("%")[0].replace("_", " ") for key in lexicon.senses)
    splits = defaultdict(list)
    for record in records:
        nouns = record.terms
        splits[record.split].append(
            Document(
                [noun.term for noun in nouns],
                record.id,
                [noun.position for noun in nouns],
                [noun.sentence for noun in nouns],
                labels=[noun.sense if senses[noun.term] > 1 else None for noun in nouns],
            )
        )
    kb = lexicon.to_kb(counts, "wordnet-semcor")
    return SemCor(kb, SenseMap.of(lexicon, counts, kb), dict(splits))
