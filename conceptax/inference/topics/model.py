"""A fitted topic model, and its file."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse

from conceptax.datasets.corpus import Corpus, Tokens, Unit
from conceptax.datasets.corpus_sources import CorpusLike, as_corpus
from conceptax.datasets.files import PathLike
from conceptax.datasets.names import printable
from conceptax.datasets.ragged import expand, offsets_of, owners
from conceptax.datasets.store import Format
from conceptax.display import html_table
from conceptax.errors import require, warn
from conceptax.inference.topics import summaries
from conceptax.inference.topics.alignment import STABLE
from conceptax.inference.traces import tree_from_arrays

if TYPE_CHECKING:
    import pandas as pd
    from xarray import DataTree

FORMAT = Format("topic model", version=1)


@dataclass(frozen=True, eq=False)
class DocumentTopics:
    """The topics of some documents. Those with no known word have the prior mean."""

    ids: list[str | int | None]
    theta: np.ndarray
    """(document, topic)."""
    sentences: list[np.ndarray]
    """For each document, (sentence, topic); an empty sentence has its document's θ."""

    def to_records(self) -> Iterator[dict[str, Any]]:
        for each, theta, sentences in zip(self.ids, self.theta, self.sentences, strict=True):
            yield {"id": each, "theta": theta.tolist(), "sentences": sentences.tolist()}


@dataclass(frozen=True, eq=False, repr=False)
class TopicModel:
    """The last sweep of the first chain, which is the chain with the highest log joint."""

    unit: Unit
    language: str
    vocabulary: list[str]
    ids: list[str | int | None]
    layout: Mapping[str, Any]
    arrays: Mapping[str, np.ndarray]
    sentence_texts: Mapping[int, str | None] | Sequence[str | None] | None

    @property
    def num_topics(self) -> int:
        return len(self.alpha)

    @property
    def alpha(self) -> np.ndarray:
        return self.arrays["alpha"]

    @property
    def beta(self) -> np.ndarray:
        return self.arrays["beta"]

    @property
    def tokens(self) -> Tokens:
        return Tokens(*(self.arrays[name] for name in Tokens._fields))

    @cached_property
    def theta(self) -> np.ndarray:
        """(document, topic), in proportion to n_dk + α."""
        return _normalised(self.arrays["by_document"] + self.alpha.astype(float))

    @cached_property
    def phi(self) -> np.ndarray:
        """(topic, word), in proportion to n_kw + β."""
        return _normalised(self.arrays["by_word"] + self.beta.astype(float))

    @property
    def log_joint(self) -> np.ndarray:
        """log p(words, topics) for each token, as (chain, sweep)."""
        return self.arrays["sweeps/log_joint"] / len(self.tokens.words)

    @cached_property
    def trace(self) -> DataTree:
        """For ArviZ: `posterior`, with topics aligned across chains, and `sweeps`."""
        return tree_from_arrays(self.layout, self.arrays)

    @property
    def stability(self) -> np.ndarray:
        """Each topic's least similarity to its match in another chain; NaN with one chain."""
        others = self.arrays["similarity"][1:]
        return others.min(0) if len(others) else np.full(self.num_topics, np.nan)

    @property
    def verdict(self) -> str:
        """Whether the chains found the same topics, in words."""
        if len(self.log_joint) == 1:
            return "One chain cannot show which topics are stable; run two or more."
        used = self.arrays["by_word"].any(1)
        stable = np.flatnonzero(used & (self.stability >= STABLE))
        if len(stable) == used.sum():
            return f"All {len(self.log_joint)} chains found the same {used.sum()} topics."
        which = f" ({', '.join(map(str, stable))})" if 0 < len(stable) <= 30 else ""
        return (
            f"The chains sit in different modes: {len(stable)} of {used.sum()} topics{which} are "
            "in every chain. The others depend on the seed, and R-hat will be high."
        )

    def top_words(self, count: int = 10, relevance: float = 1.0) -> list[list[str]]:
        """Each topic's words by φ, or with `relevance` below 1 also by their lift."""
        tops = summaries.top_words(self.arrays["by_word"], self.phi, count, relevance)
        return [[self.vocabulary[word] for word in row] for row in tops]

    @cached_property
    def _typical(self) -> np.ndarray:
        if "typical" in self.arrays:
            return self.arrays["typical"]
        topic = np.repeat(self.arrays["topics"], self.tokens.units(self.unit).lengths)
        return summaries.typical_sentences(self.tokens, topic, self.arrays["by_word"], self.phi)

    def typical_sentences(self, count: int = 3) -> list[list[str]]:
        """Up to 10 for each topic, as written where the corpus was raw text."""
        tokens, starts = self.tokens, offsets_of(self.tokens.sentence_lengths)

        def text(sentence: int) -> str:
            words = tokens.words[starts[sentence] : starts[sentence + 1]]
            written = self.sentence_texts[sentence] if self.sentence_texts else None
            return written or " ".join(self.vocabulary[word] for word in words)

        return [[text(each) for each in row[:count] if each >= 0] for row in self._typical.tolist()]

    def coherence(self, count: int = 10) -> np.ndarray:
        """Each topic's mean NPMI over pairs of its top words, by co-occurrence in documents.

        A topic with fewer than two words scores 0.
        """
        tops = summaries.top_words(self.arrays["by_word"], self.phi, count)
        return summaries.coherence(self.tokens, len(self.vocabulary), tops)

    def to_frame(self, words: int = 10, relevance: float = 1.0) -> pd.DataFrame:
        """A row for each topic: its share of the tokens, stability, coherence and top words."""
        import pandas as pd

        return pd.DataFrame(
            {
                "topic": np.arange(self.num_topics),
                "share": _normalised(self.arrays["by_word"].sum(1)),
                "stability": self.stability,
                "coherence": self.coherence(),
                "words": self.top_words(words, relevance),
            }
        )

    def assignments(self) -> Iterator[dict[str, Any]]:
        """For each document, each sentence's topic, or for LDA its words'; None if it is empty."""
        topics, lengths = (
            iter(self.arrays["topics"].tolist()),
            iter(self.tokens.sentence_lengths.tolist()),
        )

        def of_sentence(length: int) -> Any:
            if not length:
                return None
            return list(islice(topics, length)) if self.unit == "word" else next(topics)

        for each, size in zip(self.ids, self.tokens.document_sizes.tolist(), strict=True):
            yield {"id": each, "topics": [of_sentence(length) for length in islice(lengths, size)]}

    def sentence_probabilities(self, documents: Sequence[int] | None = None) -> list[np.ndarray]:
        """For all fitted documents or some, (sentence, topic), given every other sentence's topic.

        For LDA a sentence's row is the mean over its words.
        """
        from conceptax.inference.topics.conditional import conditional

        chosen = np.arange(len(self.ids))[slice(None) if documents is None else list(documents)]
        tokens, sentences = self.tokens.select(chosen)
        per_sentence = _units_in_sentences(self.tokens, self.unit)
        _, unit = expand(offsets_of(per_sentence)[sentences], per_sentence[sentences])
        sums = np.zeros((len(sentences), self.num_topics), np.float32)
        if len(unit):
            counts = self.arrays["by_document"][chosen], self.arrays["by_word"]
            shares = conditional(
                tokens.units(self.unit), self.arrays["topics"][unit], *counts, self.alpha, self.beta
            )
            np.add.at(sums, owners(per_sentence[sentences]), shares)
        return _by_document(sums, tokens, self.theta[chosen])

    def _corpus_of(self, documents: CorpusLike) -> Corpus:
        # The model's vocabulary decides which words count.
        return as_corpus(documents, language=self.language, stop_words=())

    def infer(self, documents: CorpusLike, seed: int = 0) -> DocumentTopics:
        """Topics of new documents. The model stays as it is, and words it lacks are left out."""
        corpus = self._corpus_of(documents)
        tokens = corpus.tokens_in(self.vocabulary)
        if len(corpus.all_tokens.words) and not len(tokens.words):
            warn("the model knows none of these words, so each document has the prior's topics")
        theta, sums = self._fold_in(tokens, seed)
        return DocumentTopics(corpus.ids, theta, _by_document(sums, tokens, theta))

    @cached_property
    def _log_phi_by_word(self) -> np.ndarray:
        return np.ascontiguousarray(np.log(self.phi.T))

    def _fold_in(self, tokens: Tokens, seed: int) -> tuple[np.ndarray, np.ndarray]:
        from conceptax.inference.topics.fold_in import fold_in

        documents, sentences = len(tokens.document_sizes), len(tokens.sentence_lengths)
        sentence = owners(_units_in_sentences(tokens, self.unit))
        sums = fold_in(
            tokens.units(self.unit),
            documents,
            self._log_phi_by_word,
            self.alpha,
            sentence,
            sentences,
            seed,
        )
        membership = sparse.csr_array(
            (np.ones(sentences), np.arange(sentences), offsets_of(tokens.document_sizes)),
            (documents, sentences),
        )
        return _normalised(membership @ sums + self.alpha), sums

    def perplexity(self, documents: CorpusLike, seed: int = 0) -> float:
        """By document completion: θ from every other sentence, and the score from the rest.

        A document of one sentence is split by alternate words. Words the model lacks are left out.
        """
        from conceptax.inference.topics.fold_in import alternate_parts, log_likelihood

        tokens = self._corpus_of(documents).tokens_in(self.vocabulary)
        is_scored = alternate_parts(tokens)
        require(
            is_scored.any(), "perplexity needs a document with two or more of the model's words"
        )
        log_theta = np.log(self._fold_in(tokens.keeping(~is_scored), seed)[0])
        scored = tokens.keeping(is_scored).units(self.unit)
        total = log_likelihood(scored, self._log_phi_by_word, log_theta)
        return float(np.exp(-total / len(scored.words)))

    def save(self, path: PathLike) -> None:
        """The file holds the corpus as word numbers, and the text of the typical sentences."""
        typical, texts = self._typical, self.sentence_texts
        metadata = {
            name: getattr(self, name)
            for name in ("unit", "language", "vocabulary", "ids", "layout")
        }
        metadata["sentence_texts"] = (
            [[each, texts[each]] for each in typical[typical >= 0].tolist()] if texts else []
        )
        FORMAT.save(path, metadata, {**self.arrays, "typical": typical})

    def _repr_html_(self) -> str:
        table = self.to_frame(8, relevance=0.6)
        return html_table(table.assign(words=table["words"].map(" ".join)), self.verdict)

    def __repr__(self) -> str:
        name = "LDA" if self.unit == "word" else "Sentence-LDA"
        lines = [
            f"{name} with {self.num_topics} topics on {len(self.ids):,} documents. {self.verdict}"
        ]
        lines += [
            f"{topic:3}  {' '.join(words)}"
            for topic, words in enumerate(self.top_words(8, 0.6)[:30])
        ]
        return "\n".join(map(printable, lines))


def load_topics(path: PathLike) -> TopicModel:
    metadata, arrays = FORMAT.load(path)
    return TopicModel(
        **metadata | {"sentence_texts": dict(metadata["sentence_texts"])}, arrays=arrays
    )


def _normalised(weights: np.ndarray) -> np.ndarray:
    return weights / weights.sum(-1, keepdims=True)


def _units_in_sentences(tokens: Tokens, unit: Unit) -> np.ndarray:
    return tokens.sentence_lengths if unit == "word" else np.minimum(tokens.sentence_lengths, 1)


def _by_document(sums: np.ndarray, tokens: Tokens, theta: np.ndarray) -> list[np.ndarray]:
    empty = tokens.sentence_lengths == 0
    sums[empty] = theta[owners(tokens.document_sizes)[empty]]
    return np.split(_normalised(sums), offsets_of(tokens.document_sizes)[1:])[:-1]
