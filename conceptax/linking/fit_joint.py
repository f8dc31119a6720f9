"""Fitting the joint linker."""

from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import numpy as np
from msgspec import structs

from conceptax.datasets.corpus_sources import make_corpus
from conceptax.datasets.kb import KnowledgeBase
from conceptax.datasets.mentions import Mention, MentionDocument
from conceptax.datasets.ragged import offsets_of, pack, padded
from conceptax.errors import require
from conceptax.inference.fitting import Posterior, Settings, Values, fit_posterior
from conceptax.inference.traces import (
    posterior_trace,
    tree_to_arrays,
    warn_of_sampling_problems,
)
from conceptax.linking.evidence import GROUPS, Evidence, design, group_of
from conceptax.linking.joint import JointLinker, choice_probabilities
from conceptax.linking.linker import Arrays, nested
from conceptax.linking.memory import memorise
from conceptax.linking.table import CandidateTable
from conceptax.linking.topics import Topics
from conceptax.models.linker import Choices, choice_log_likelihood, linker_weights
from conceptax.models.segments import segment_sum

PASSES = 3
STEPS, LEARNING_RATE = 1000, 0.1
TOPICS, TOPIC_CHAINS, TOPIC_BETA = 40, 3, 0.01
DECOY_SHARE, MOST_DECOYS = 0.03, 80
_BATCH_ROWS = 1 << 15
_MOST_DESCRIPTIONS = 20_000


class JointTraining:
    """The features of labelled documents, from which linkers with any of the groups are fitted.

    With `general`, nothing is learned about any one word or entity: no counts and no topics.
    """

    def __init__(
        self,
        documents: Sequence[MentionDocument],
        kb: KnowledgeBase,
        settings: Settings,
        without: Collection[str] = (),
        general: bool = False,
    ) -> None:
        self.kb, self.settings = kb, settings
        self.groups = _less(GROUPS, [*without, *(("memory", "topics") if general else ())])
        self.table = table = CandidateTable(_with_decoys(documents, settings.seed))
        self.topics = _fit_topics(table, settings) if "topics" in self.groups else None
        self.evidence = Evidence(table, self.groups, kb, self.topics)
        self.counts: Arrays = {}
        self.features = self.evidence.features
        if not general:
            self.counts, recalled = memorise(table, self.evidence.cues(), self.evidence.first_guess)
            self.features |= recalled

    def fit(self, without: Collection[str] = ()) -> JointLinker:
        table, groups, features = self.table, _less(self.groups, without), dict(self.features)
        batches = _Batches(table)
        passes: list[list[str]] = []
        arrays: dict[str, np.ndarray] = {}
        for number in range(PASSES):
            # A feature that the data never shows would keep its prior, and add noise later.
            names = [
                name
                for name, values in features.items()
                if group_of(name) in (*groups, "list") and values[batches.rows].any()
            ]
            passes.append(names)
            rows = design(features, names, len(table))
            if number < PASSES - 1:
                mode = batches.fit(rows, replace(self.settings, method="map")).values["weights"][0]
                arrays[f"pass/{number}"] = mode
                beliefs = choice_probabilities(table, rows, mode)
                features |= self.evidence.coherence.features(beliefs)

        posterior = batches.fit(rows, self.settings)
        pointwise = posterior.log_likelihood[:, :, *batches.places]
        ids = [table.documents[each].id or each for each in batches.documents.tolist()]
        trace = posterior_trace(
            posterior, pointwise, list(map(str, ids)), {"weights": ["feature"]}, {"feature": names}
        )
        warn_of_sampling_problems(trace)
        layout, traced = tree_to_arrays(trace)
        counts = {name: each for name, each in self.counts.items() if group_of(name) in groups}
        settings = {
            "groups": groups,
            "passes": passes,
            "layout": layout,
            "method": self.settings.method,
            "kb": self.kb.info.name,
            "kb_fingerprint": self.kb.info.fingerprint,
        }
        arrays |= nested("trace", traced) | nested("counts", counts)
        return JointLinker(self.kb, self.topics if "topics" in groups else None, settings, arrays)


def _less(groups: Collection[str], without: Collection[str]) -> list[str]:
    for group in without:
        require(group in GROUPS, f"unknown feature group {group!r}: choose {', '.join(GROUPS)}")
    return [group for group in groups if group not in without]


def _with_decoys(documents: Sequence[MentionDocument], seed: int) -> list[MentionDocument]:
    """Leave a few mentions one wrong candidate, or data without such lists would teach trust."""
    generator = np.random.default_rng(seed)
    share = min(DECOY_SHARE, MOST_DECOYS / sum(len(each.mentions or ()) for each in documents))

    def decoyed(mention: Mention) -> Mention:
        if generator.random() >= share or not isinstance(mention.gold, str):
            return mention
        wrong = {each.id: each for each in mention.candidates or () if each.id != mention.gold}
        if not wrong:
            return mention
        chosen = sorted(wrong)[generator.integers(len(wrong))]
        return structs.replace(mention, candidates=[wrong[chosen]])

    return [
        structs.replace(each, mentions=list(map(decoyed, each.mentions or ())))
        for each in documents
    ]


def _fit_topics(table: CandidateTable, settings: Settings) -> Topics | None:
    descriptions = sorted({description for _, description, _ in table.profiles if description})
    step = len(descriptions) // _MOST_DESCRIPTIONS + 1
    corpus = make_corpus([each.text for each in table.documents] + descriptions[::step])
    if len(corpus.vocabulary) < TOPICS:
        return None
    return Topics.fit(corpus, TOPICS, TOPIC_CHAINS, TOPIC_BETA, settings.seed, settings.progress)


def _document_log_likelihood(count: int, values: Values, shared: Any, batch: Choices) -> jax.Array:
    by_mention = choice_log_likelihood(values["weights"], batch)
    return segment_sum(by_mention, jax.numpy.asarray(batch.document), count)


class _Batches:
    """The labelled rows, as whole documents in a random order, cut into batches of one shape."""

    def __init__(self, table: CandidateTable) -> None:
        rows = np.flatnonzero(table.is_labelled[table.mention])
        self.documents = np.random.default_rng(0).permutation(np.unique(table.row_document[rows]))
        turn = np.zeros(len(table.documents), np.int64)
        turn[self.documents] = np.arange(len(self.documents))
        self.rows = rows[np.argsort(turn[table.row_document[rows]], kind="stable")]
        sizes = np.bincount(turn[table.row_document[rows]])
        bounds = offsets_of(sizes)
        even = -(-len(rows) // -(-len(rows) // _BATCH_ROWS)) + int(sizes.max())
        runs = list(pack([sizes], [even]))
        self._rows = [self.rows[bounds[run.start] : bounds[run.stop]] for run in runs]
        self._most_documents = max(run.stop - run.start for run in runs)
        self.places = np.array(
            [
                (number, each)
                for number, run in enumerate(runs)
                for each in range(run.stop - run.start)
            ]
        ).T
        self._table, self._slot = table, self.places[1][turn]

    def fit(self, features: np.ndarray, settings: Settings) -> Posterior:
        table, size = self._table, max(map(len, self._rows))
        numbered = [np.unique(table.mention[rows], return_inverse=True) for rows in self._rows]
        count = max(len(mentions) for mentions, _ in numbered)
        batches = [
            Choices(
                padded(features[rows], size, 0, np.float32),
                padded(mention, size, count, np.int32),
                padded(table.is_gold[rows], size, False, bool),
                padded(self._slot[table.document[mentions]], count, self._most_documents, np.int32),
            )
            for rows, (mentions, mention) in zip(self._rows, numbered, strict=True)
        ]
        return fit_posterior(
            partial(linker_weights, features.shape[1]),
            partial(_document_log_likelihood, self._most_documents),
            None,
            jax.tree.map(lambda *parts: np.stack(parts), *batches),
            settings,
        )
