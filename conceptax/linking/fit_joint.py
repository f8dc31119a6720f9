"""Fitting the joint linker."""

from collections.abc import Collection, Sequence
from copy import copy
from dataclasses import replace

import numpy as np
from msgspec import structs

from conceptax.datasets.corpus_sources import make_corpus
from conceptax.datasets.kb import KnowledgeBase
from conceptax.datasets.mentions import Candidate, Mention, MentionDocument
from conceptax.errors import require
from conceptax.inference.choices import fit_interactions, fit_weights, interaction_offsets
from conceptax.inference.fitting import Settings
from conceptax.inference.traces import posterior_trace, tree_to_arrays, warn_of_sampling_problems
from conceptax.linking.evidence import GROUPS, UNIT_BOUND, Evidence, choices_of, design, group_of
from conceptax.linking.joint import JointLinker
from conceptax.linking.linker import Arrays, nested
from conceptax.linking.memory import memorise
from conceptax.linking.table import CandidateTable
from conceptax.linking.topics import Topics
from conceptax.models.linker import Interactions

STEPS, LEARNING_RATE = 1000, 0.1
TOPICS, TOPIC_CHAINS, TOPIC_BETA = 40, 3, 0.01
DECOY_SHARE, MOST_DECOYS = 0.1, 60
SHARPNESS = 0.9
"""Held-out news, whether later or on other stories, was predicted best about here."""
_PLAUSIBLE = 1e-3
_MOST_DESCRIPTIONS = 20_000


class JointTraining:
    """The features of labelled documents, from which linkers with any of the groups are fitted.

    With `general`, only coefficients are learned, which carry over best to other kinds of text:
    no counts, topics or interactions, and nothing in popularity's unit.
    """

    def __init__(
        self,
        documents: Sequence[MentionDocument],
        kb: KnowledgeBase,
        settings: Settings,
        without: Collection[str] = (),
        general: bool = False,
    ) -> None:
        self.kb, self.settings, self.general = kb, settings, general
        self.groups = _less(GROUPS, [*without, *(("memory", "topics") if general else ())])
        self.table = table = CandidateTable(_with_decoys(documents, settings.seed))
        self.is_labelled = table.is_labelled[table.mention]
        self.topics = _fit_topics(table, settings) if "topics" in self.groups else None
        self.evidence = Evidence(table, self.groups, kb, self.topics)
        self.counts: Arrays = {}
        if not general:
            self.counts, recalled = memorise(table, self.evidence.cues(), self.evidence.first_guess)
            self.evidence.remember(recalled)

    def _design(self, evidence: Evidence, groups: list[str]) -> tuple[list[str], np.ndarray]:
        # A feature that the data never shows would keep its prior, and add noise later.
        names = [
            name
            for name, values in evidence.features.items()
            if group_of(name) in (*groups, "list")
            and not (self.general and name in UNIT_BOUND)
            and values[self.is_labelled].any()
        ]
        return names, design(evidence.features, names, len(self.table))

    def fit(self, without: Collection[str] = ()) -> JointLinker:
        table, groups, evidence = self.table, _less(self.groups, without), copy(self.evidence)
        first_names, rows = self._design(evidence, groups)
        first = fit_weights(choices_of(table, rows), replace(self.settings, method="map"))
        first_weights = first.values["weights"][0, 0]
        beliefs = evidence.believe(first_names, first_weights)[self.is_labelled]

        names, rows = self._design(evidence, groups)
        network = Interactions.none(len(names))
        if not self.general:
            plausible = beliefs >= min(_PLAUSIBLE, beliefs.max())
            posterior, network = fit_interactions(choices_of(table, rows), plausible, self.settings)
        if self.general or self.settings.method != "map":
            given = choices_of(table, rows, interaction_offsets(network, rows))
            posterior = fit_weights(given, self.settings)

        numbers = np.unique(table.row_document[self.is_labelled]).tolist()
        ids = [str(table.documents[each].id or each) for each in numbers]
        trace = posterior_trace(
            posterior, posterior.log_likelihood, ids, {"weights": ["feature"]}, {"feature": names}
        )
        warn_of_sampling_problems(trace)
        layout, traced = tree_to_arrays(trace)
        counts = {name: each for name, each in self.counts.items() if group_of(name) in groups}
        settings = {
            "groups": groups,
            "passes": [first_names, names],
            "sharpness": SHARPNESS,
            "layout": layout,
            "method": self.settings.method,
            "kb": self.kb.info.name,
            "kb_fingerprint": self.kb.info.fingerprint,
        }
        arrays = {"first_weights": first_weights} | nested("interactions", network._asdict())
        arrays |= nested("trace", traced) | nested("counts", counts)
        return JointLinker(self.kb, self.topics if "topics" in groups else None, settings, arrays)


def _less(groups: Collection[str], without: Collection[str]) -> list[str]:
    for group in without:
        require(group in GROUPS, f"unknown feature group {group!r}: choose {', '.join(GROUPS)}")
    return [group for group in groups if group not in without]


def _with_decoys(documents: Sequence[MentionDocument], seed: int) -> list[MentionDocument]:
    """Leave a few entities one wrong candidate, or data without such lists would teach trust.

    All of a document's mentions of the entity get it, as they do when a table lacks the entity.
    It is from a mention's own list, or as often from any.
    """
    generator = np.random.default_rng(seed)
    lenders = [mention for each in documents for mention in each.mentions or ()]
    entities = {
        (number, mention.gold): mention
        for number, each in enumerate(documents)
        for mention in each.mentions or ()
        if isinstance(mention.gold, str)
    }
    count, keys = min(int(DECOY_SHARE * len(entities)), MOST_DECOYS), list(entities)
    decoys: dict[tuple[int, object], list[Candidate]] = {}
    for key in map(keys.__getitem__, generator.permutation(len(keys))):
        if len(decoys) == count:
            break
        stranger = lenders[generator.integers(len(lenders))]
        lender = entities[key] if generator.random() < 0.5 else stranger
        if wrong := {each.id: each for each in lender.candidates or () if each.id != key[1]}:
            decoys[key] = [wrong[sorted(wrong)[generator.integers(len(wrong))]]]

    def decoyed(number: int, mention: Mention) -> Mention:
        listed = decoys.get((number, mention.gold), mention.candidates)
        return structs.replace(mention, candidates=listed)

    return [
        structs.replace(each, mentions=[decoyed(number, m) for m in each.mentions or ()])
        for number, each in enumerate(documents)
    ]


def _fit_topics(table: CandidateTable, settings: Settings) -> Topics | None:
    descriptions = sorted({description for _, description, _ in table.profiles if description})
    step = len(descriptions) // _MOST_DESCRIPTIONS + 1
    corpus = make_corpus([each.text for each in table.documents] + descriptions[::step])
    if len(corpus.vocabulary) < TOPICS:
        return None
    return Topics.fit(corpus, TOPICS, TOPIC_CHAINS, TOPIC_BETA, settings.seed, settings.progress)
