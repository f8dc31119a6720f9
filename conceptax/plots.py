"""Pictures of results. Each function draws on the axes given, or on new ones, and returns them."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from conceptax.datasets.corpus_sources import make_corpus
from conceptax.datasets.names import fold
from conceptax.errors import require
from conceptax.evaluation.metrics import BINS, Predictions, confidence_bins
from conceptax.inference.conceptualize import conceptualize
from conceptax.inference.topics.alignment import STABLE

if TYPE_CHECKING:
    from conceptax.evaluation.compare import Comparison
    from conceptax.inference.results import DocumentConcepts
    from conceptax.inference.topics.model import TopicModel

# Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00", "#F0E442")
_GREY = "#999999"
_AS_TEXT: dict[str, Any] = {"parse_math": False}
_MOST_IN_MATRIX = 30
_LONGEST_LABEL = 90


def _axes(ax: Axes | None, width: float, height: float) -> Axes:
    ax = ax or plt.subplots(figsize=(width, height), layout="constrained")[1]
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def _label_rows(ax: Axes, labels: Sequence[str]) -> None:
    short = [
        each if len(each) <= _LONGEST_LABEL else f"{each[:60]}…{each[-20:]}" for each in labels
    ]
    ax.set_yticks(range(len(labels)), short, **_AS_TEXT)
    ax.set_ylim(len(labels) - 0.5, -0.5)


def plot_concepts(
    result: DocumentConcepts,
    term: int | str = 0,
    top: int = 5,
    interval: float = 0.9,
    ax: Axes | None = None,
) -> Axes:
    """A term's concepts alone and in context, with credible intervals."""
    require(hasattr(result, "batch"), "give the whole result and the term: (result, 'mercury')")
    require(result[term].known, f"the knowledge base lacks {result[term].term!r}")
    require(interval, "interval must be a probability, such as 0.9")
    predictor = result.batch.predictor
    tables = {
        label: conceptualize(result.document, predictor.kb, rule, interval=interval)[term]
        .to_frame()
        .set_index("concept")
        for label, rule in (("alone", "none"), ("in context", predictor.relatedness))
    }
    best = tables["in context"].index[: top or None]
    shown = list(dict.fromkeys([*best, *tables["alone"].index[:2]]))
    ax = _axes(ax, 6, 1.2 + 0.45 * len(shown))
    for (label, table), shift, colour in zip(
        tables.items(), (-0.19, 0.19), (_GREY, COLOURS[0]), strict=True
    ):
        rows, own = np.arange(len(shown)) + shift, table.loc[shown]
        ax.barh(rows, own["p"], 0.36, color=colour, label=label)
        ax.hlines(rows, own["lower"], own["upper"], color="black", linewidth=1)
    _label_rows(ax, shown)
    ax.set_xlabel(f"probability, with {interval:.0%} interval")
    ax.set_title(result[term].term, loc="left", **_AS_TEXT)
    ax.legend(frameon=False, loc="lower right", bbox_to_anchor=(1, 1), ncols=2, fontsize="small")
    return ax


def plot_neighbours(
    result: DocumentConcepts, value: str = "inclusion", ax: Axes | None = None
) -> Axes:
    """A matrix of targets by neighbours, of their "inclusion", "relatedness" or "power"."""
    require(value in ("inclusion", "relatedness", "power"), f"cannot plot {value!r}")
    first: dict[str, tuple[int, str]] = {}
    for index, concepts in enumerate(result):
        if concepts.known:
            first.setdefault(fold(concepts.term), (index, concepts.term))
    require(1 < len(first) <= _MOST_IN_MATRIX, f"a matrix needs 2 to {_MOST_IN_MATRIX} known terms")
    places, names = (
        {key: place for place, key in enumerate(first)},
        [term for _, term in first.values()],
    )
    matrix = np.full((len(first), len(first)), np.nan)
    for row, (index, _) in zip(matrix, first.values(), strict=True):
        table = result.explain(index)
        row[[places[fold(term)] for term in table["neighbour"]]] = table[value]

    side = 2 + 0.45 * len(first)
    ax = _axes(ax, side, side)
    ax.imshow(matrix, cmap=plt.colormaps["Blues"].with_extremes(bad="#dddddd"), vmin=0, vmax=1)
    for row, column in np.argwhere(np.isfinite(matrix)):
        cell = matrix[row, column]
        ax.text(
            column,
            row,
            f"{cell:.2f}",
            ha="center",
            va="center",
            size=8,
            color="white" if cell > 0.6 else "black",
        )
    _label_rows(ax, names)
    ax.set_xticks(
        range(len(names)), names, rotation=45, ha="right", rotation_mode="anchor", **_AS_TEXT
    )
    ax.set(xlabel="neighbour", ylabel="target", title=value)
    return ax


def plot_reliability(
    predictions: Comparison | Mapping[str, Predictions], least: int = 20, ax: Axes | None = None
) -> Axes:
    """Accuracy against confidence: of a comparison's last models, or some of its `predictions`.

    Bins with fewer than `least` mentions are left out.
    """
    if not isinstance(predictions, Mapping):
        predictions = dict(list(predictions.predictions.items())[-len(COLOURS) :])
    require(len(predictions) <= len(COLOURS), f"choose at most {len(COLOURS)} models to plot")
    ax = _axes(ax, 4.5, 4.5)
    ax.plot([0, 1], [0, 1], color=_GREY, linestyle=":")
    for (name, own), colour, marker in zip(predictions.items(), COLOURS, "os^Dv<>", strict=False):
        bins = confidence_bins(own.confidence)
        sizes = np.bincount(bins, minlength=BINS)
        full = sizes >= least
        confidence, accuracy = (
            np.bincount(bins, each, BINS)[full] / sizes[full]
            for each in (own.confidence, own.correct)
        )
        ax.plot(confidence, accuracy, marker=marker, markersize=4, color=colour, label=name)
    ax.set(xlabel="confidence", ylabel="accuracy", xlim=(0, 1.02), ylim=(0, 1.02), aspect="equal")
    plt.setp(ax.legend(frameon=False, loc="upper left").get_texts(), **_AS_TEXT)
    return ax


def plot_comparison(
    comparison: Comparison,
    score: str = "accuracy",
    baseline: str = "no context",
    ax: Axes | None = None,
) -> Axes:
    """Each model's difference from the baseline, with its paired 95% interval."""
    table, scores = comparison.gain_over(baseline), ", ".join(comparison.resampled[baseline])
    require(f"{score}_lower" in table, f"cannot plot {score!r}: choose {scores}")
    table = table[table["model"] != baseline]
    scale, unit = (1, "nats") if score == "log_loss" else (100, "points")
    rows = np.arange(len(table))
    ax = _axes(ax, 6.5, 1 + 0.32 * len(table))
    ax.axvline(0, color=_GREY, linestyle=":")
    ax.hlines(
        rows, scale * table[f"{score}_lower"], scale * table[f"{score}_upper"], color=COLOURS[0]
    )
    ax.plot(scale * table[score], rows, "o", color=COLOURS[0], markersize=4)
    _label_rows(ax, list(table["model"]))
    ax.set_xlabel(f"{score.replace('_', ' ')} against {baseline}, in {unit}", **_AS_TEXT)
    return ax


def plot_topics(
    model: TopicModel,
    words: int = 7,
    topics: int = 20,
    relevance: float = 0.6,
    ax: Axes | None = None,
) -> Axes:
    """The largest topics' shares of the tokens and their words. Stable topics are blue."""
    table = model.to_frame(words, relevance).nlargest(topics, "share")
    labels = [
        f"{' '.join(own)}  [{topic}]"
        for topic, own in zip(table["topic"], table["words"], strict=True)
    ]
    ax = _axes(ax, 3.5 + 0.085 * max(map(len, labels)), 1 + 0.3 * len(table))
    stable = (table["stability"] >= STABLE).to_numpy()
    for chosen, colour, label in (
        (stable, COLOURS[0], "in every chain"),
        (~stable, _GREY, "not shown stable"),
    ):
        if chosen.any():
            ax.barh(np.flatnonzero(chosen), 100 * table["share"][chosen], color=colour, label=label)
    _label_rows(ax, labels)
    ax.xaxis.set_major_locator(MaxNLocator(5))
    ax.set_xlabel("per cent of tokens")
    ax.legend(frameon=False, loc="lower left", bbox_to_anchor=(0, 1), ncols=2, fontsize="small")
    return ax


def plot_document(
    model: TopicModel, text: str, most: int = 25, width: int = 90, ax: Axes | None = None
) -> Axes:
    """Raw text, with each of its first `most` sentences coloured and labelled by its topic."""
    corpus = make_corpus([text], language=model.language, stop_words=[])
    require(corpus.sentence_texts, "the text has no sentences")
    shares = model.infer(corpus).sentences[0][:most]
    has_words = corpus.tokens_in(model.vocabulary).sentence_lengths[:most] > 0
    topics = shares.argmax(1)
    by_use = np.argsort(-np.bincount(topics[has_words], minlength=1), kind="stable")
    colours = dict(zip(by_use.tolist(), COLOURS, strict=False))
    lines = [textwrap.wrap(each or "", width) for each in (corpus.sentence_texts or [])[:most]]
    tops = np.cumulative_sum([len(each) + 0.35 for each in lines], include_initial=True)

    ax = _axes(ax, 1.5 + 0.078 * width, 0.3 + 0.2 * tops[-1])
    style = {"va": "center", "size": 9, **_AS_TEXT}
    for own, top, topic, row, known in zip(lines, tops, topics, shares, has_words, strict=False):
        if known:
            colour = colours.get(topic, _GREY)
            ax.axhspan(top, top + len(own) + 0.2, color=colour, alpha=0.3, linewidth=0)
            ax.text(0.005, top + 0.6, f"topic {topic}: {row[topic]:.2f}", weight="bold", **style)
        for number, line in enumerate(own):
            ax.text(0.15, top + number + 0.6, line, **style)
    ax.set(xlim=(0, 1), ylim=(tops[-1], 0))
    ax.set_axis_off()
    return ax
