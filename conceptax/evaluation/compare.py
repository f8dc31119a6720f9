"""Relatedness models side by side, with the baselines that any of them must beat."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import batched, product

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd

from conceptax.datasets.documents import DocumentLike
from conceptax.datasets.kb_sources import KnowledgeBaseLike, load_kb
from conceptax.datasets.labels import Answers, Coverage, LabelMap, fit_class_map
from conceptax.datasets.raw_text import documents_with_terms
from conceptax.datasets.slots import NEAREST
from conceptax.display import html_table
from conceptax.errors import require
from conceptax.evaluation.metrics import (
    Predictions,
    resample_documents,
    scores,
    with_interval,
)
from conceptax.evaluation.task import Task
from conceptax.inference.fit_relatedness import default_objective
from conceptax.inference.presets import RelatednessLike, as_relatedness
from conceptax.inference.relatedness import Relatedness
from conceptax.models.pairs import Pairs
from conceptax.models.relatedness import SMOOTHING, cosine, keep_above, no_context

NO_CONTEXT = "no context"
_SMOOTHINGS = (SMOOTHING, 0.1, 0.5, 0.9, 0.99, 0.999, 0.9999)
_CUTOFFS = (0.02, 0.05, 0.1, 0.2, 0.4, 0.6, 0.8)
_GRIDS = {
    "Eq. (2)": {f"all:{each:g}": (0.0, each) for each in _SMOOTHINGS},
    "threshold": {
        f"threshold:{cutoff:g},{each:g}": (cutoff, each)
        for cutoff, each in product(_CUTOFFS, _SMOOTHINGS)
    },
}
_SETTINGS_AT_ONCE = 13  # each holds every mention's posterior


@dataclass(frozen=True, eq=False)
class Comparison:
    """Scores over the labelled terms that the KB knows; an unreachable answer counts as wrong."""

    coverage: Coverage
    predictions: dict[str, Predictions]
    resampled: dict[str, dict[str, np.ndarray]]
    settings: dict[str, str]
    """What tuning chose for the baselines, as names that `relatedness` takes."""

    def to_frame(self) -> pd.DataFrame:
        """Each model's scores, with 95% bootstrap intervals over documents."""
        table = self._table(None)
        table.insert(1, "coverage", self.coverage.known / self.coverage.labelled)
        return table

    def gain_over(self, baseline: str = NO_CONTEXT) -> pd.DataFrame:
        """Each model's scores less the baseline's, with paired intervals."""
        require(baseline in self.resampled, f"{baseline!r} is none of {', '.join(self.resampled)}")
        return self._table(self.resampled[baseline])

    def _table(self, baseline: dict[str, np.ndarray] | None) -> pd.DataFrame:
        rows = []
        for name, own in self.resampled.items():
            row: dict[str, object] = {"model": name}
            for score, values in own.items():
                row |= with_interval(
                    score, values if baseline is None else values - baseline[score]
                )
            rows.append(row)
        return pd.DataFrame(rows)

    def summary(self, baseline: str = NO_CONTEXT) -> pd.DataFrame:
        """A table to read: scores in per cent, and the paired gains over one baseline."""
        table, gain = self.to_frame(), self.gain_over(baseline)

        def change(score: str, scale: int, digits: int) -> list[str]:
            bounds = gain[[score, f"{score}_lower", f"{score}_upper"]].to_numpy() * scale
            return ["{0:+.{3}f} [{1:+.{3}f}, {2:+.{3}f}]".format(*row, digits) for row in bounds]

        percent = "{:.1f}".format
        return pd.DataFrame(
            {
                "model": table["model"],
                "accuracy": (100 * table["accuracy"]).map(percent),
                f"against {baseline}": change("accuracy", 100, 1),
                "log-loss": table["log_loss"].map("{:.3f}".format),
                "change": change("log_loss", 1, 3),
                "confidence": (100 * table["confidence"]).map(percent),
                "calibration error": (100 * table["calibration_error"]).map(percent),
            }
        )

    def _repr_html_(self) -> str:
        return html_table(self.summary(), str(self.coverage))

    def __repr__(self) -> str:
        return f"{self.summary().to_string(index=False)}\n({self.coverage})"


def compare_relatedness(
    models: Mapping[str, RelatednessLike],
    documents: Iterable[DocumentLike],
    kb: KnowledgeBaseLike = None,
    *,
    tune_on: Iterable[DocumentLike] | None = None,
    labels: LabelMap | None = None,
    nearest: int | None = NEAREST,
    seed: int = 0,
) -> Comparison:
    """Score models on held-out documents, beside no context, Eq. (2), a threshold and cosine.

    One more row gives the last model a shuffled context: each document's terms keep their labels
    but take their neighbours from another document. A real gain vanishes there.

    Args:
        models: by the name to show; each is anything that `relatedness` takes.
        tune_on: other labelled documents, on which the threshold and the smoothing are chosen
            for accuracy. Without them, each half of `documents` is tuned on the other half.
        labels: the map from concepts to labels. By default it is a fit's own class map, or else
            one fitted on `tune_on`. All rows share it.
        nearest: the baselines' context in documents with positions.
    """
    require(isinstance(models, Mapping), 'models must be a dictionary, such as {"mine": fit}')
    taken = ", ".join(models.keys() & {NO_CONTEXT, *_GRIDS, "cosine"})
    require(not taken, f"the name {taken} belongs to a baseline, which is always there")
    kb = load_kb(kb)
    listed = documents_with_terms(documents, kb)
    tuning = None if tune_on is None else documents_with_terms(tune_on, kb)
    systems = {name: as_relatedness(model) for name, model in models.items()}
    if labels is None and default_objective(listed, None) == "labels":
        maps = (getattr(each, "class_map", None) for each in systems.values())
        labels = next(filter(None, maps), None) or (fit_class_map(tuning, kb) if tuning else None)
        require(labels, "labels need a class map: give a fit to labels, or documents to tune on")
    task = Task(listed, kb, Answers.of(listed, kb, labels))
    tuning_task = None if tuning is None else Task(tuning, kb, Answers.of(tuning, kb, labels))

    predictions, settings = {NO_CONTEXT: task.predict(Relatedness(no_context))}, {}
    for name, grid in _GRIDS.items():
        predictions[name], settings[name] = _tuned(grid, nearest, task, tuning_task)
    systems = {"cosine": Relatedness(cosine, nearest=nearest)} | systems
    predictions |= {name: task.predict(each) for name, each in systems.items()}
    last = list(systems)[-1]
    predictions[f"{last}, shuffled context"] = task.predict_shuffled(systems[last], seed)

    weights = resample_documents(len(np.unique(task.answers.document)), seed)
    resampled = {name: scores(each, weights) for name, each in predictions.items()}
    return Comparison(task.answers.coverage, predictions, resampled, settings)


def _any_threshold(pairs: Pairs) -> jax.Array:
    """The threshold rule with its settings as parameters, so that a grid compiles once."""
    cutoff, smoothing = jnp.asarray(numpyro.sample("setting", dist.Uniform().expand((2,))))
    return keep_above(pairs.cosine, cutoff, smoothing)


def _tuned(
    grid: dict[str, tuple[float, float]], nearest: int | None, task: Task, tuning: Task | None
) -> tuple[Predictions, str]:
    def predict(on: Task, names: Iterable[str]) -> list[Predictions]:
        draws = {"setting": np.array([grid[name] for name in names], np.float32)}
        return on.predict_by_draw(Relatedness(_any_threshold, nearest=nearest, draws=draws))

    tried: dict[str, Predictions] = {}
    for names in batched(grid, _SETTINGS_AT_ONCE):
        tried.update(zip(names, predict(tuning or task, names), strict=True))

    def best(among: np.ndarray | slice) -> str:
        return max(tried, key=lambda name: tried[name].correct[among].sum())

    if tuning is not None:
        chosen = best(slice(None))
        return predict(task, [chosen])[0], chosen
    even = np.unique(task.answers.document, return_inverse=True)[1] % 2 == 0
    for_even, for_odd = best(~even), best(even)
    columns = zip(tried[for_even], tried[for_odd], strict=True)
    return Predictions(*(np.where(even, *both) for both in columns)), f"{for_even} and {for_odd}"
