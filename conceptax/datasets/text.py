"""Raw text as sentences and words, in any script."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from itertools import chain, compress
from typing import NamedTuple

import numpy as np
import sentencex
import stopwords
import stopwordsiso
from icu4py.breakers import WordBreaker

from conceptax.datasets.ragged import offsets_of, run_starts
from conceptax.errors import require

_POSSESSIVE = ("'s", "’s", "'S", "’S")
_INNER_DOT = re.compile(r"\.\w")  # as in .NET
_ELISION = re.compile(r"^(\w|un|\w*ll|\w*qu)'")  # l'eau, dell'acqua, jusqu'ici
# The lemmatiser knows no parts of speech, so it is asked only about what looks like a plural.
_PLURAL = re.compile(r"(..[^s']s|men|children|oxen|feet|teeth|geese|[ml]ice|..(a|i|ae))$")
_NOUNS_READ_AS_VERBS = {"leaves": "leaf", "lives": "life", "halves": "half", "shelves": "shelf"}


def _encodable(text: str) -> str:
    """A lone surrogate becomes one "?"."""
    return text.encode(errors="replace").decode()


def split_sentences(text: str, language: str) -> list[str]:
    sentences = sentencex.segment(language, _encodable(text))
    return [stripped for each in sentences if (stripped := each.strip())]


def split_words(sentence: str, language: str) -> Iterable[str]:
    """Words, and the spaces and marks between them. ICU splits unspaced scripts by dictionary."""
    return WordBreaker(sentence, language)


def as_word(segment: str, language: str = "en") -> str | None:
    """The segment in lower case and one Unicode form, or None if it is a number or a mark."""
    word = unicodedata.normalize("NFKC", segment).replace("’", "'")
    if language in ("tr", "az"):
        word = word.replace("I", "ı").replace("İ", "i")
    word = _ELISION.sub("", word.lower()) if language in ("fr", "it", "ca") else word.lower()
    is_letter = len(word) == 1 and word.islower()  # unlike a character of Chinese
    return word if any(map(str.isalpha, word)) and not is_letter else None


def function_words_of(language: str) -> frozenset[str]:
    """A short list, without nouns. It is empty if the language has none."""
    listed = stopwords.get_stopwords(language) if language in stopwords.LANGUAGE_MAPPING else ()
    return frozenset(filter(None, (as_word(each, language) for each in listed)))


def stop_words_of(language: str) -> frozenset[str]:
    """Most of the short lists have gaps, but the long one for English has words that matter."""
    require(
        stopwordsiso.has_lang(language),
        f"there are no stop words for the language {language!r}; give your own or none, or "
        f"choose one of {', '.join(sorted(stopwordsiso.langs()))}",
    )
    longer = () if language == "en" else stopwordsiso.stopwords(language)
    return function_words_of(language).union(filter(None, (as_word(w, language) for w in longer)))


def language_code(language: str) -> str:
    """`en` for `en-US`."""
    code = language.lower().replace("_", "-").partition("-")[0]
    require(re.fullmatch("[a-z]{2,3}", code), f"{language!r} is not a language code such as en")
    return code


class Words(NamedTuple):
    """A text's words and marks, with their character offsets and sentence numbers."""

    strings: list[str]
    starts: np.ndarray
    ends: np.ndarray
    sentences: np.ndarray


@lru_cache(maxsize=1 << 17)
def _apart_from_possessive(piece: str) -> tuple[str, ...]:
    return (piece[:-2], piece[-2:]) if piece.endswith(_POSSESSIVE) else (piece,)


def locate_words(text: str, language: str = "en") -> Words:
    """Split a whole text. A possessive 's is a word of its own, and white space is none."""
    text = _encodable(text)
    pieces = list(split_words(text, language))
    if any(each in text for each in _POSSESSIVE):
        pieces = list(chain.from_iterable(map(_apart_from_possessive, pieces)))
    bounds = offsets_of(np.fromiter(map(len, pieces), np.int64))
    strings = list(map(str.strip, pieces))
    kept = np.flatnonzero(np.fromiter(map(bool, strings), bool))
    breaks = [each["start_index"] for each in sentencex.get_sentence_boundaries(language, text)]
    breaks = [place for place in breaks if not _INNER_DOT.match(text, max(place - 1, 0))]
    sentences = np.cumsum(run_starts(np.searchsorted(breaks, bounds[kept], "right"))) - 1
    return Words(list(compress(pieces, strings)), bounds[kept], bounds[kept + 1], sentences)


@lru_cache(maxsize=1 << 16)
def singular(word: str, language: str = "en") -> str:
    """The singular of a plural noun. Other words, verbs and adjectives too, stay as they are."""
    import simplemma

    lower = word.lower()
    if language == "en":
        if word.endswith("s") and word[:-1].isupper() and len(word) > 2:
            return word[:-1]
        if not _PLURAL.search(lower) or word.isupper():
            return word
    try:
        lemma = _NOUNS_READ_AS_VERBS.get(lower) or simplemma.lemmatize(lower, language)
    except ValueError:  # a language that it has no dictionary for
        return word
    if lemma.lower() == lower:
        return word
    return lemma.capitalize() if word.istitle() else lemma
