"""All of the joint linker's features for one table, in named groups."""

from collections.abc import Collection, Mapping

import numpy as np

from conceptax.datasets.kb import KnowledgeBase
from conceptax.inference.choices import choice_probabilities
from conceptax.linking import features as general
from conceptax.linking.bags import unit_rows
from conceptax.linking.coherence import Coherence
from conceptax.linking.concepts import ConceptEvidence
from conceptax.linking.cues import Cues
from conceptax.linking.features import Features
from conceptax.linking.layout import layout_features
from conceptax.linking.memory import Cue
from conceptax.linking.table import CandidateTable
from conceptax.linking.topics import Topics
from conceptax.models.linker import Choices

GROUPS = (
    "prior",
    "string",
    "layout",
    "coreference",
    "context",
    "concepts",
    "topics",
    "coherence",
    "memory",
)
UNIT_BOUND = ("prior.count", "coherence.obscure_links", "coherence.obscure_links_in")
"""These depend on what popularity counts, which differs from one user to the next."""
_GENERAL = (
    ("list", general.list_features),
    ("prior", general.prior_features),
    ("string", general.string_features),
    ("string", general.form_features),
    ("layout", layout_features),
    ("coreference", general.coreference_features),
    ("context", general.context_features),
)
_TITLE_ODDS = 8


def group_of(feature: str) -> str:
    return feature.partition(".")[0]


def _grouped(group: str, features: Features) -> Features:
    return {f"{group}.{name}": values for name, values in features.items()}


class Evidence:
    """A table's features: its own, then those from gold links, then those from a first pass.

    Most groups are left out unless `groups` has them.
    """

    def __init__(
        self,
        table: CandidateTable,
        groups: Collection[str],
        kb: KnowledgeBase,
        topics: Topics | None,
    ) -> None:
        self.table, self.groups = table, groups
        self.concepts = ConceptEvidence(table, kb) if "concepts" in groups else None
        self.shares = topics.infer(table) if topics else None
        self.features: Features = {}
        for group, compute in _GENERAL:
            if group in (*groups, "list", "string"):  # `first_guess` reads the string
                self.features |= _grouped(group, compute(table))
        if self.concepts:
            self.features |= _grouped("concepts", self.concepts.features())
        if topics and self.shares:
            self.features |= _grouped("topics", topics.features(table, self.shares))

    @property
    def first_guess(self) -> np.ndarray:
        """A fixed rule's probabilities, against which counts of gold links are measured."""
        is_title = self.features["string.title"]
        return self.table.shares(self.table.prior * np.where(is_title, _TITLE_ODDS, 1))

    def cues(self) -> dict[str, Cue]:
        cues = Cues(self.table)
        found = cues.of_words() if "memory" in self.groups else {}
        if self.shares:
            found |= cues.of_topics(self.shares)
        if self.concepts:
            found |= cues.of_concepts(self.concepts.of_mentions)
        return found

    def remember(self, recalled: Features) -> None:
        self.features |= recalled
        if (seen := recalled.get("memory.seen")) is not None:
            document = self.table.row_document
            share = self.table.shares(np.ones(len(seen)))
            known, total = (np.bincount(document, each) for each in (share * (seen > 0), share))
            self.features["memory.names_seen"] = 2 * known[document] / total[document]

    def believe(self, names: Collection[str], weights: np.ndarray) -> np.ndarray:
        """Run the first pass, and add the coherence with its probabilities."""
        table, rows = self.table, design(self.features, names, len(self.table))
        beliefs = choice_probabilities(weights[None], rows, np.zeros(len(table)), table.mention)
        self.features = self.features | self._coherence().features(beliefs)
        return beliefs

    def _coherence(self) -> Coherence:
        table = self.table
        likenesses = {
            "coherence.titles": unit_rows(table.title_extras),
            "coherence.types": unit_rows(table.type_bags),
            "coherence.descriptions": table.distinctive(table.description_extras),
        }
        if self.concepts:
            likenesses["concepts.neighbours"] = self.concepts.of_candidates
        return Coherence(table, likenesses)


def design(features: Mapping[str, np.ndarray], names: Collection[str], size: int) -> np.ndarray:
    """(row, feature). A feature for which the table lacks the fields is 0."""
    columns = np.zeros((len(names), size), np.float32)
    for column, name in zip(columns, names, strict=True):
        column[:] = features.get(name, 0)
    return columns.T


def choices_of(
    table: CandidateTable, features: np.ndarray, offset: np.ndarray | None = None
) -> Choices:
    """The rows of the mentions that have `gold`."""
    rows = table.is_labelled[table.mention]
    power = table.is_labelled / np.sqrt(np.bincount(table.name)[table.name])
    fixed = np.zeros(rows.sum(), np.float32) if offset is None else offset[rows]
    return Choices(
        features[rows], fixed, table.mention[rows], table.is_gold[rows], power, table.document
    )
