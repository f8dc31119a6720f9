"""Labelled documents, ready to score any relatedness model on."""

from dataclasses import dataclass
from itertools import chain

import numpy as np

from conceptax.datasets.documents import Document
from conceptax.datasets.kb import UNKNOWN, KnowledgeBase
from conceptax.datasets.labels import Answers
from conceptax.datasets.ragged import expand, offsets_of, owners
from conceptax.evaluation.metrics import Predictions, judge
from conceptax.inference.predictor import Predictor
from conceptax.inference.relatedness import Relatedness

_KEPT_ONE_IN = 20


@dataclass(frozen=True, eq=False)
class Task:
    documents: list[Document]
    kb: KnowledgeBase
    answers: Answers

    def predict(self, relatedness: Relatedness) -> Predictions:
        return self._judge(self._posteriors(relatedness, self.documents, self.answers.mention))

    def predict_by_draw(self, relatedness: Relatedness) -> list[Predictions]:
        """As `predict` with each draw alone, but the documents are joined once."""
        predictor, wanted, entries = self._arrange(
            relatedness, self.documents, self.answers.mention
        )
        return [self._judge(each[entries]) for each in predictor.posteriors_by_draw(wanted)]

    def predict_shuffled(self, relatedness: Relatedness, seed: int) -> Predictions:
        """Predict each term with known terms from all documents shuffled into the places around it.

        A few scored terms at a time stay where they are, so nearly all their context is foreign.
        """
        generator = np.random.default_rng(seed)
        terms = np.array(list(chain.from_iterable(each.terms for each in self.documents)), object)
        known = np.flatnonzero(self.kb.ids(terms.tolist()) != UNKNOWN)
        bounds = offsets_of([len(each.terms) for each in self.documents])
        mention, lengths = self.answers.mention, np.diff(self.answers.entry_offsets)
        turn = np.arange(len(mention)) % _KEPT_ONE_IN
        posteriors = np.empty(lengths.sum())
        for number in np.unique(turn):
            shuffled, kept = terms.copy(), mention[turn == number]
            shuffled[known] = terms[generator.permutation(known)]
            shuffled[kept] = terms[kept]
            documents = [
                Document(part.tolist(), None, each.positions, each.sentences)
                for each, part in zip(self.documents, np.split(shuffled, bounds[1:-1]), strict=True)
            ]
            posteriors[turn[owners(lengths)] == number] = self._posteriors(
                relatedness, documents, kept
            )
        return self._judge(posteriors)

    def _posteriors(
        self, relatedness: Relatedness, documents: list[Document], mentions: np.ndarray
    ) -> np.ndarray:
        """The mentions' posteriors, end to end, each in the knowledge base's order."""
        predictor, wanted, entries = self._arrange(relatedness, documents, mentions)
        return np.concatenate(predictor.map_posteriors(lambda _, each: each, wanted))[entries]

    def _arrange(
        self, relatedness: Relatedness, documents: list[Document], mentions: np.ndarray
    ) -> tuple[Predictor, np.ndarray, np.ndarray]:
        """A predictor, which of its slots are wanted, and the mentions' entries among theirs."""
        slots = relatedness.arrange(documents, self.kb)
        slot = slots.of_mention[mentions]
        wanted = np.bincount(slot, minlength=len(slots)) > 0
        lengths = self.kb.row_lengths(slots.term) * wanted
        entries = expand(offsets_of(lengths)[slot], lengths[slot])[1]
        return Predictor(self.kb, relatedness, slots), wanted, entries

    def _judge(self, posteriors: np.ndarray) -> Predictions:
        answers = self.answers
        outcomes = answers.outcomes_of_entries @ posteriors
        return judge(outcomes, answers.is_right, answers.outcome_offsets, answers.document)
