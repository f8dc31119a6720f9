"""Raw text as sentences and words, in any script."""

import unicodedata
from collections.abc import Iterable

import sentencex
import stopwords
from icu4py.breakers import WordBreaker

from conceptax.errors import require


def split_sentences(text: str, language: str) -> list[str]:
    return [stripped for each in sentencex.segment(language, text) if (stripped := each.strip())]


def split_words(sentence: str, language: str) -> Iterable[str]:
    """Words, and the spaces and marks between them. ICU splits unspaced scripts by dictionary."""
    return WordBreaker(sentence, language)


def as_word(segment: str) -> str | None:
    """The segment in lower case and one Unicode form, or None if it is a number or a mark."""
    word = unicodedata.normalize("NFKC", segment).lower().replace("’", "'")
    is_letter = len(word) == 1 and word.islower()  # unlike a character of Chinese
    return word if any(map(str.isalpha, word)) and not is_letter else None


def stop_words_of(language: str) -> frozenset[str]:
    require(
        language in stopwords.LANGUAGE_MAPPING,
        f"there are no stop words for the language {language!r}; give your own or none, or "
        f"choose one of {', '.join(sorted(stopwords.LANGUAGE_MAPPING))}",
    )
    return frozenset(filter(None, map(as_word, stopwords.get_stopwords(language))))
