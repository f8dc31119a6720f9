"""Corpora for topic models: documents of sentences of words, as flat arrays."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple, Self

import numpy as np

from conceptax.datasets.ragged import expand, offsets_of, owners

type Unit = Literal["sentence", "word"]


class Units(NamedTuple):
    """What has one topic each: the sentences that are not empty, or for LDA the words."""

    words: np.ndarray
    lengths: np.ndarray
    document: np.ndarray


class Tokens(NamedTuple):
    """Word numbers, with the length of each sentence and the sentences in each document."""

    words: np.ndarray
    sentence_lengths: np.ndarray
    document_sizes: np.ndarray

    def units(self, unit: Unit) -> Units:
        document = owners(self.document_sizes).astype(np.int32)
        if unit == "word":
            return Units(
                self.words, np.ones_like(self.words), np.repeat(document, self.sentence_lengths)
            )
        filled = self.sentence_lengths > 0
        return Units(self.words, self.sentence_lengths[filled], document[filled])

    def renumbered(self, numbers: np.ndarray) -> "Tokens":
        """With `numbers[word]` for each word, less those for which that is -1."""
        words = numbers.astype(np.int32)[self.words]
        return self._replace(words=words).keeping(words >= 0)

    def keeping(self, kept: np.ndarray) -> "Tokens":
        """With only the marked tokens. Sentences and documents keep their rows."""
        if kept.all():
            return self
        lengths = np.diff(offsets_of(kept)[offsets_of(self.sentence_lengths)]).astype(np.int32)
        return Tokens(self.words[kept], lengths, self.document_sizes)

    def select(self, documents: np.ndarray) -> tuple["Tokens", np.ndarray]:
        """Some documents, and the places that their sentences had."""
        sizes = self.document_sizes[documents]
        _, sentences = expand(offsets_of(self.document_sizes)[documents], sizes)
        lengths = self.sentence_lengths[sentences]
        _, tokens = expand(offsets_of(self.sentence_lengths)[sentences], lengths)
        return Tokens(self.words[tokens], lengths, sizes), sentences


@dataclass(frozen=True, eq=False)
class Corpus:
    """Make one with `read_corpus` or `make_corpus`.

    It holds every word, and marks those that stop words and frequency cuts leave. A fit uses the
    marked words; inference on new documents uses the fitted model's vocabulary instead.
    """

    ids: list[str | int | None]
    all_words: list[str]
    all_tokens: Tokens
    is_kept: np.ndarray
    sentence_texts: list[str | None] | None = None
    """The sentences of raw text, as they were written."""
    language: str = "en"

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def _kept(self) -> np.ndarray:
        """The kept words that occur, the commonest first, which keeps their rows in cache."""
        counts = np.bincount(self.all_tokens.words, minlength=len(self.all_words)) * self.is_kept
        return np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]

    @cached_property
    def vocabulary(self) -> list[str]:
        return [self.all_words[number] for number in self._kept]

    @cached_property
    def tokens(self) -> Tokens:
        """Numbered by `vocabulary`."""
        return self.tokens_in(self.vocabulary)

    def tokens_in(self, vocabulary: Sequence[str]) -> Tokens:
        numbers = {word: number for number, word in enumerate(vocabulary)}
        return self.all_tokens.renumbered(
            np.array([numbers.get(word, -1) for word in self.all_words])
        )

    def select(self, documents: Sequence[int] | np.ndarray) -> Self:
        """The documents at these places, or that a mask marks, as for a train and test split."""
        chosen = np.arange(len(self))[list(documents)]
        tokens, sentences = self.all_tokens.select(chosen)
        texts = self.sentence_texts and [self.sentence_texts[each] for each in sentences]
        ids = [self.ids[each] for each in chosen]
        return type(self)(ids, self.all_words, tokens, self.is_kept, texts, self.language)

    def program_arguments(self, unit: Unit = "sentence") -> dict[str, Any]:
        """Keyword arguments of `models.sentence_lda`: dense arrays, for small corpora."""
        units = self.tokens.units(unit)
        is_word = np.arange(units.lengths.max(initial=0)) < units.lengths[:, None]
        words = np.full(is_word.shape, -1, np.int32)
        words[is_word] = units.words
        sizes = {"num_documents": len(self), "num_words": len(self.vocabulary)}
        return {"document": units.document, "is_word": is_word, "words": words, **sizes}

    def __repr__(self) -> str:
        tokens = self.tokens
        return (
            f"Corpus({len(self):,} documents, {len(tokens.sentence_lengths):,} sentences, "
            f"{len(tokens.words):,} tokens of {len(self.vocabulary):,} words)"
        )
