"""Fitting a relatedness model."""

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import compress
from operator import itemgetter
from typing import Any, Literal

import jax
import numpy as np
from numpyro import handlers

from conceptax.datasets.documents import Document, DocumentLike
from conceptax.datasets.kb import UNKNOWN, KnowledgeBase
from conceptax.datasets.kb_sources import KnowledgeBaseLike, load_kb
from conceptax.datasets.labels import Answers, ClassMap, Coverage, LabelMap, fit_class_map
from conceptax.datasets.ragged import offsets_of, run_starts
from conceptax.datasets.raw_text import documents_with_terms
from conceptax.datasets.slots import NEAREST, Slots
from conceptax.datasets.user_features import Feature, Vectors
from conceptax.errors import require, warn
from conceptax.inference import objectives
from conceptax.inference.fitting import Method, Settings, fit_posterior
from conceptax.inference.posterior import apply_model, faults, pairs_of, refuse_faults
from conceptax.inference.predictor import Predictor
from conceptax.inference.relatedness import Relatedness
from conceptax.inference.relatedness_fit import FitInfo, RelatednessFit
from conceptax.inference.stored_model import StoredModel
from conceptax.inference.traces import (
    plate_dimensions,
    posterior_trace,
    tree_to_arrays,
    warn_of_sampling_problems,
)
from conceptax.inference.training_data import Observations, make_batches
from conceptax.models.pairs import RelatednessModel
from conceptax.models.relatedness import LEARNABLE

type ObjectiveName = Literal["gold", "labels", "marginal"]

_FOLDS = 5


def fit_relatedness(
    model: str | RelatednessModel,
    documents: Iterable[DocumentLike],
    kb: KnowledgeBaseLike = None,
    method: Method = "svi",
    *,
    objective: ObjectiveName | None = None,
    labels: LabelMap | None = None,
    features: Mapping[str, Feature] | None = None,
    vectors: Vectors | None = None,
    nearest: int | None = NEAREST,
    steps: int = 1000,
    learning_rate: float = 0.1,
    chains: int = 4,
    warmup: int = 200,
    draws: int = 400,
    seed: int = 0,
    progress: bool = True,
) -> RelatednessFit:
    """Fit a relatedness model through Eq. (6).

    Args:
        model: a function of `Pairs` that samples its parameters, or a built-in model's name.
        documents: with gold concepts or labels; `simulate_documents` makes some from the KB.
        method: "map", "svi" or "nuts".
        objective: the likelihood of "gold" concepts or of "labels", by default whichever the
            documents have; or "marginal", that of the other terms given each document's first.
        labels: the map from concepts to labels. By default a `ClassMap` is fitted too.
        features, vectors, nearest: as in `Relatedness`.
        steps, learning_rate: for Adam, which finds the mode and fits SVI.
        chains, warmup, draws: for NUTS. SVI keeps `chains * draws` draws, as one chain.
    """
    settings = Settings(method, steps, learning_rate, chains, warmup, draws, seed, progress)
    if isinstance(model, str):
        require(model in LEARNABLE, f"unknown model {model!r}: choose {', '.join(LEARNABLE)}")
        model = LEARNABLE[model]
    require(not isinstance(model, StoredModel), "a loaded model has no priors; pass its function")
    relatedness = Relatedness(model, features or {}, vectors, nearest)
    signature = relatedness.signature
    require(
        signature.sites, f"the model {relatedness.name} samples nothing, so there is nothing to fit"
    )
    kb = load_kb(kb)
    listed = documents_with_terms(documents, kb)
    objective = objective or default_objective(listed, labels)
    require(objective in ("gold", "labels", "marginal"), f"unknown objective {objective!r}")

    problem = FitProblem(relatedness, listed, kb, objective, labels)
    posterior = fit_posterior(
        problem.prior,
        problem.log_likelihood,
        problem.vectors,
        problem.batches,
        settings,
        problem.check,
    )
    if objective == "labels" and labels is None:
        labels = fit_class_map(listed, kb)
    class_map = labels if isinstance(labels, ClassMap) else None
    pointwise = posterior.log_likelihood.reshape(*posterior.log_likelihood.shape[:2], -1)[
        ..., problem.places
    ]
    ids = [
        str(number if listed[number].id is None else listed[number].id)
        for number in problem.documents
    ]
    trace = posterior_trace(
        posterior, pointwise, ids, plate_dimensions(problem.prior), getattr(model, "coords", {})
    )
    warn_of_sampling_problems(trace)
    layout, arrays = tree_to_arrays(trace)
    arrays["losses"] = posterior.losses
    if class_map is not None:
        arrays |= {"class_keys": class_map.keys, "class_table": class_map.table}
    info = FitInfo(
        method,
        objective,
        kb.info.name,
        kb.info.fingerprint,
        problem.coverage._asdict() if problem.coverage else {},
        list(class_map.names) if class_map else [],
    )
    return RelatednessFit(
        model, relatedness.features, vectors, nearest, info=info, layout=layout, arrays=arrays
    )


class FitProblem:
    """The prior, the likelihood and the batches that `fit_posterior` takes."""

    def __init__(
        self,
        relatedness: Relatedness,
        documents: list[Document],
        kb: KnowledgeBase,
        objective: ObjectiveName,
        labels: LabelMap | None,
    ) -> None:
        self.relatedness, signature = relatedness, relatedness.signature
        predictor = Predictor(kb, relatedness, relatedness.arrange(documents, kb))
        self.vectors, self.coverage = predictor.vectors, None
        if is_marginal := objective == "marginal":
            objectives.require_valid_marginal(signature)
            observations = _first_terms(predictor.slots, kb)
        else:
            answers = _answers(documents, kb, objective, labels)
            observations, self.coverage = _observations(answers, predictor.slots)
        self.batches, self.documents, self.places = make_batches(
            predictor, observations, is_marginal
        )
        require(
            self.batches.problem.is_pair.any(), "no labelled term shares a concept with a neighbour"
        )
        likelihood = objectives.of_neighbours if is_marginal else objectives.of_labels
        self.log_likelihood = partial(objectives.document_log_likelihood, signature, likelihood)

    def prior(self) -> None:
        """Run on one pair, the model is a program that samples its parameters and no more."""
        first = jax.tree.map(lambda stacked: stacked[0, :1], self.batches.problem)
        by_pair = self.relatedness.signature.pair_sites
        with handlers.block(hide_fn=lambda site: site.get("name") in by_pair):
            self.relatedness.model(pairs_of({}, self.vectors, first))

    def check(self, values: Mapping[str, Any]) -> None:
        find = jax.jit(lambda *given: faults(*apply_model(self.relatedness.model, *given)))
        for number in range(len(self.batches.is_document)):
            problem = jax.tree.map(itemgetter(number), self.batches.problem)
            refuse_faults(find(values, self.vectors, problem), self.relatedness.name)


def default_objective(documents: Sequence[Document], labels: LabelMap | None) -> ObjectiveName:
    if labels is None and any(each.gold for each in documents):
        return "gold"
    require(
        any(each.labels for each in documents),
        "no term has gold concepts or a label; without them, fit to simulate_documents(kb), or "
        "use the marginal objective",
    )
    return "labels"


def _answers(
    documents: list[Document], kb: KnowledgeBase, objective: str, labels: LabelMap | None
) -> list[Answers]:
    if objective == "gold" or labels is not None:
        return [Answers.of(documents, kb, None if objective == "gold" else labels)]
    # A map that had seen a document's own labels would make its context look useless, so each
    # fold of documents is credited by a map fitted on the others.
    ids = [kb.ids(each.terms) for each in documents]
    usable = [
        number
        for number, each in enumerate(documents)
        if any(label is not None for label in compress(each.labels or (), ids[number] != UNKNOWN))
    ]
    require(
        len(usable) > 1, "fitting a class map needs labelled, known terms in two documents or more"
    )
    fold_of = {number: rank % _FOLDS for rank, number in enumerate(usable)}
    answers = []
    for fold in sorted(set(fold_of.values())):
        others = [documents[number] for number in usable if fold_of[number] != fold]
        own = [
            each if fold_of.get(number, 0) == fold else Document(each.terms)
            for number, each in enumerate(documents)
        ]
        answers.append(Answers.of(own, kb, fit_class_map(others, kb)))
    return answers


def _observations(parts: list[Answers], slots: Slots) -> tuple[Observations, Coverage]:
    coverage = Coverage(*map(sum, zip(*(each.coverage for each in parts), strict=True)))
    require(coverage.reachable, f"nothing can be learned: {coverage}")
    if coverage.reachable < coverage.labelled:
        warn(f"{coverage}; these are left out of the fit")
    credit = np.concatenate([each.credit for each in parts])
    starts = offsets_of(np.concatenate([np.diff(each.entry_offsets) for each in parts]))[:-1]
    slot = slots.of_mention[np.concatenate([each.mention for each in parts])]
    reachable = np.flatnonzero(np.add.reduceat(credit, starts) > 0)
    order = reachable[np.argsort(slot[reachable], kind="stable")]
    return Observations(slot[order], starts[order], credit), coverage


def _first_terms(slots: Slots, kb: KnowledgeBase) -> Observations:
    """One target a document: all of them would count each pair twice, and narrow the intervals."""
    known = slots.of_mention[slots.of_mention != UNKNOWN]
    require(len(known), "the knowledge base has none of the terms")
    first = known[run_starts(slots.document[known])]
    return Observations(
        first, np.zeros_like(first), np.ones(kb.row_lengths(slots.term[first]).max())
    )
