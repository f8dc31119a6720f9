"""Eq. (6) concepts of mentions, held against what is written about their candidates."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import islice, pairwise

import numpy as np

from conceptax.datasets.documents import Document
from conceptax.datasets.kb import UNKNOWN, KnowledgeBase
from conceptax.datasets.kb_sources import KnowledgeBaseLike, load_kb
from conceptax.datasets.ragged import expand
from conceptax.inference.conceptualize import conceptualize_many
from conceptax.inference.presets import DEFAULT, RelatednessLike, as_relatedness
from conceptax.linking.bags import (
    Bags,
    flatten,
    matrix,
    row_dots,
    stop_words,
    unit_rows,
    with_values,
    without,
    words_of,
)
from conceptax.linking.features import Features
from conceptax.linking.linker import Linker
from conceptax.linking.table import CandidateTable

TOP_CONCEPTS = 10
_CONCEPTS_A_TERM = 5
_CHARACTERS_A_TOKEN = 6
_SENTENCE_END = re.compile(r"(?<=[a-z)]{2})\.\s+(?=[A-Z])")


def _terms(lists: Sequence[Sequence[str]], kb: KnowledgeBase) -> Bags:
    """(list, term): the words that the knowledge base has, as written or less a plural's s."""
    owner, distinct, codes = flatten(lists)
    ids, stops = kb.ids(distinct), stop_words()
    unknown = np.flatnonzero(ids == UNKNOWN)
    ids[unknown] = kb.ids([distinct[each].removesuffix("s") for each in unknown])
    ids[np.array([word in stops or len(word) < 3 for word in distinct], bool)] = UNKNOWN
    known = ids[codes] != UNKNOWN
    return matrix(owner[known], ids[codes][known], (len(lists), len(kb))).sign()


def _concepts_of(terms: Bags, kb: KnowledgeBase) -> Bags:
    """The sum of the terms' likeliest concepts, with the vaguest weighing least."""
    used = np.unique(terms.indices)
    owner, entries = expand(
        kb.row_offsets[used], np.minimum(kb.row_lengths(used), _CONCEPTS_A_TERM)
    )
    rows = matrix(used[owner], kb.row_concepts[entries], (len(kb),) * 2, kb.row_weights[entries])
    rows = unit_rows(rows, 1)
    rarity = -np.log(np.clip(kb.concept_probabilities(rows.indices), 1e-9, 0.99))
    return unit_rows(terms @ with_values(rows, rows.data * rarity))


class ConceptEvidence:
    """The concepts of one table's mentions and candidates."""

    def __init__(
        self, table: CandidateTable, kb: KnowledgeBase, relatedness: RelatednessLike = DEFAULT
    ) -> None:
        self.table, self.kb, self.relatedness = table, kb, relatedness

    @cached_property
    def of_mentions(self) -> Bags:
        """(mention, concept) by Eq. (6), with the document's other mentions as the context."""
        surfaces, documents = iter(self.table.surfaces), []
        for each in self.table.documents:
            places = [mention.start // _CHARACTERS_A_TOKEN for mention in each.mentions or ()]
            ends = [found.end() for found in re.finditer(r"[.!?]\s|\n", each.text)]
            sentences = np.searchsorted(ends, [m.start for m in each.mentions or ()], "right")
            terms = list(islice(surfaces, len(places)))
            documents.append(Document(terms, None, places, sentences.tolist()))
        result = conceptualize_many(documents, self.kb, self.relatedness, TOP_CONCEPTS)
        slot, ranking = result.slots.of_mention, result.ranking
        known = np.flatnonzero(slot != UNKNOWN)
        owner, held = expand(result.offsets[slot[known]], ranking.lengths[slot[known]])
        shape = len(slot), len(self.kb)
        return matrix(known[owner], ranking.concept[held], shape, ranking.columns["p"][held])

    @cached_property
    def named(self) -> Bags:
        """(row, term): those in the candidate's title, types and first sentence."""
        table, lists = self.table, []
        texts = zip(table.profiles, table.title_words, table.type_names, strict=True)
        for (_, description, _), title, kinds in texts:
            words = words_of(_SENTENCE_END.split(description, 1)[0]) if description else []
            lists.append([*title, *kinds, *words, *map(" ".join, pairwise(words))])
        own = _terms(table.surface_words, self.kb)
        return without(_terms(lists, self.kb)[table.profile], own, table.mention)

    @cached_property
    def of_candidates(self) -> Bags:
        """(row, concept): the candidate's own text, conceptualized."""
        return _concepts_of(self.named, self.kb)

    def features(self) -> Features:
        table, mentions = self.table, self.of_mentions
        of_text = _concepts_of(_terms(table.text_words, self.kb), self.kb)
        in_text = row_dots(self.of_candidates, of_text, table.row_document)
        return {
            "named": np.sqrt(row_dots(self.named, mentions, table.mention)),
            "mention": row_dots(self.of_candidates, unit_rows(mentions), table.mention),
            "text": 3 * in_text,
        }


class ConceptLinker(Linker):
    """The first paper's rule: the best-ranked candidate whose text names the mention's concept.

    The mention's concepts are tried from the likeliest down. If none is named, rank decides.
    """

    name = "concepts"

    def __init__(
        self, kb: KnowledgeBaseLike = None, relatedness: RelatednessLike = DEFAULT
    ) -> None:
        self.kb, self.relatedness = load_kb(kb), as_relatedness(relatedness)

    def probabilities(self, table: CandidateTable) -> np.ndarray:
        evidence = ConceptEvidence(table, self.kb, self.relatedness)
        matches = evidence.named.multiply(evidence.of_mentions[table.mention])
        return table.winners(matches.max(axis=1).toarray())
