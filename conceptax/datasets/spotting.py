"""Finding known names in raw text, by longest match."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, lru_cache
from itertools import repeat
from typing import Any, NamedTuple

import numpy as np

from conceptax.datasets.names import name_keys
from conceptax.datasets.ragged import expand, run_starts
from conceptax.datasets.text import Words, function_words_of, language_code, locate_words, singular
from conceptax.errors import warn

LONGEST = 8
"""The most words and marks in a name that can be found."""
_WORDS_AT_ONCE = 1 << 15
# Function words that the stop list lacks. With a capital, inside a sentence, they are names: May.
_ALSO_FUNCTION_WORDS = {
    "en": "can could may might must shall will us also although though however thus yet still "
    "just even ever never now well like unlike despite via per plus within without upon among "
    "across along around behind beside beyond toward towards since unless whether either "
    "neither every another many much several one 's"
}

type Lexicon = Callable[[Sequence[str]], np.ndarray]
"""Gives each name a weight, such as its count: 0 or False where the name is unknown."""


class Spot(NamedTuple):
    name: str
    """What the lexicon knew: `text[start:end]`, or its singular."""
    start: int
    end: int
    position: int
    """The number of its first word or mark, counted through the whole text."""
    sentence: int


def lexicon_of(names: Iterable[str]) -> Lexicon:
    """A lexicon of any names. Letter case, spacing, `_` and Unicode form do not matter."""
    keys = set(name_keys(list(names)).tolist())
    return lambda asked: np.fromiter(map(keys.__contains__, name_keys(asked).tolist()), bool)


def spot(
    text: str,
    lexicon: Lexicon,
    language: str = "en",
    *,
    plurals: bool = True,
    longest: int = LONGEST,
) -> list[Spot]:
    """The lexicon's names in the text, from left to right, each as long as it can be.

    A name holds a word that is neither a number nor a function word, and lies in one sentence.
    Acronyms such as WHO are no function words. A function word opens or closes a name only with
    a capital: The Hague, vitamin A. With `plurals`, "apples" finds apple.
    """
    language = language_code(language)
    words = locate_words(text, language)
    spots: list[Spot] = []
    for firsts, lasts in _candidates(words, language, longest):
        starts, ends = words.starts[firsts].tolist(), words.ends[lasts].tolist()
        names = [text[start:end] for start, end in zip(starts, ends, strict=True)]
        if plurals:
            names, weights = choose_forms(names, lasts, words, lexicon, language)
        else:
            weights = lexicon(names)
        known = np.flatnonzero(weights)
        places = known, firsts[known], words.sentences[firsts[known]]
        for each, first, sentence in np.column_stack(places).tolist():
            if not spots or starts[each] >= spots[-1].end:
                spots.append(Spot(names[each], starts[each], ends[each], first, sentence))
    return spots


def choose_forms(
    written: Sequence[str],
    lasts: np.ndarray,
    words: Words,
    lexicon: Lexicon,
    language: str,
) -> tuple[list[str], np.ndarray]:
    """Each run of words as written or with its last word singular, and that form's weight.

    The heavier form wins, but a known name with a capital inside a sentence stays: Windows.
    """
    names, weights = list(written), np.array(lexicon(written), float)
    distinct, which = np.unique(lasts, return_inverse=True)
    heads = [words.strings[last] for last in distinct.tolist()]
    singulars = [singular(head, language) for head in heads]
    is_plural = np.array([a != b for a, b in zip(heads, singulars, strict=True)], bool)
    forms = {}
    plural = np.flatnonzero(is_plural[which])
    is_known_inside = (weights > 0) & ~run_starts(words.sentences)[lasts]
    cases = np.column_stack([plural, which[plural], is_known_inside[plural]])
    for each, head, may_be_name in cases.tolist():
        if names[each].endswith(heads[head]) and not (may_be_name and heads[head].istitle()):
            forms[each] = names[each].removesuffix(heads[head]) + singulars[head]
    for (each, form), weight in zip(forms.items(), lexicon([*forms.values()]), strict=True):
        if weight and weight >= weights[each]:
            names[each], weights[each] = form, weight
    return names, weights


@cache
def _function_words(language: str) -> tuple[frozenset[str], frozenset[str]]:
    if not (listed := function_words_of(language)):
        warn(f"there is no list of function words for {language!r}, so any word may be a term")
        return frozenset(), frozenset()
    letters = {"a", "i"} if language == "en" else set()
    return listed | letters, frozenset(_ALSO_FUNCTION_WORDS.get(language, "").split())


class _Shape(NamedTuple):
    has_capital: Any
    has_lower_case: Any
    has_letter: Any
    is_word: Any
    is_acronym: Any
    is_function: Any
    is_function_or_name: Any


@lru_cache(maxsize=1 << 17)
def _shape(word: str, language: str) -> bytes:
    (always, unless_capital), lower = _function_words(language), word.lower().replace("’", "'")
    return bytes(
        _Shape(
            has_capital=word[0].isupper(),
            has_lower_case=word != word.upper(),
            has_letter=any(map(str.isalpha, word)),
            is_word=any(map(str.isalnum, word)),
            is_acronym=len(word) > 1 and word.isupper(),
            is_function=lower in always or (len(word) == 1 and word.islower()),
            is_function_or_name=lower in unless_capital,
        )
    )


def _shapes(words: list[str], language: str) -> _Shape:
    """Each field has a value for every word."""
    flags = np.frombuffer(b"".join(map(_shape, words, repeat(language))), bool)
    return _Shape(*flags.reshape(len(words), len(_Shape._fields)).T)


def _candidates(
    words: Words, language: str, longest: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """The first and last word of each run that may be a name, the longest first at each start."""

    shape = _shapes(words.strings, language)
    inside = ~run_starts(words.sentences)
    capital, is_word = shape.has_capital, shape.is_word
    in_mixed_case = np.bincount(words.sentences, shape.has_lower_case) > 0
    acronym = shape.is_acronym & in_mixed_case[words.sentences]
    function = (shape.is_function | shape.is_function_or_name & ~(capital & inside)) & ~acronym
    content = shape.has_letter & ~function
    content_before = np.cumulative_sum(content, include_initial=True)
    # A mark belongs to a name only if it touches it: C++, .NET.
    touches = words.starts[1:] == words.ends[:-1]
    joined_after, joined_before = np.append(touches, False), np.append(False, touches)
    opens = np.where(is_word, ~function, joined_after & ~joined_before)
    opens |= function & (joined_after | capital & (inside | np.append(capital[1:], False)))
    closes = is_word & (~function | capital) | joined_before
    sentence_ends = words.sentences.searchsorted(words.sentences, "right")

    for begin in range(0, len(words.strings), _WORDS_AT_ONCE):
        firsts = begin + np.flatnonzero(opens[begin : begin + _WORDS_AT_ONCE])
        lengths = np.minimum(sentence_ends[firsts] - firsts, longest)
        owner, steps = expand(np.zeros(len(firsts), np.int64), lengths)
        firsts, lasts = firsts[owner], (firsts + lengths - 1)[owner] - steps
        is_title = (lasts > firsts) & capital[firsts] & capital[lasts]  # The Who
        kept = closes[lasts] & (is_title | (content_before[lasts + 1] > content_before[firsts]))
        yield firsts[kept], lasts[kept]
