"""Hearst (1992) patterns: the is-a pairs that an English sentence states.

Each word becomes one letter for its part of speech, so the patterns are regular expressions.
"""

import re
from collections.abc import Iterator
from typing import NamedTuple

from conceptax.datasets.names import fold
from conceptax.datasets.text import singular, split_sentences

_LONGEST_SENTENCE, _LONGEST_PHRASE = 120, 5
_CUE = re.compile(r"\b(such|including|especially|(and|or)\s+other|(is|was)\s+an?)\b", re.I)
_TOKEN = re.compile(r"['’]s\b|(?:\w\.){2,}|\w+(?:(?:[-./&]|['’](?!s\b))\w+)*[+#]*|\S")

_EMPTY_ADJECTIVES = (
    "many several various certain different numerous few more most additional similar specific "
    "particular popular common important typical famous well-known good great new major possible "
    "so-called same own"
)
_EMPTY_NOUNS = (
    "thing one other example instance case way part member lot number bit matter result term name "
    "word version set pair series item stuff detail issue aspect need improvement revision "
    "reference attempt ability support"
)

# N singular noun, S plural, P proper, J adjective, G participle, # number, D determiner,
# V verb, R adverb, I preposition, o "of", & "and" or "or", ? a word that says nothing of a kind,
# k the kind in "a kind of", x anything else. The patterns' own words have letters below.
_BY_TAG = {
    **{"NN": "N", "FW": "N", "NNS": "S", "NNP": "P", "NNPS": "P", "JJ": "J", "JJR": "?"},
    **{"JJS": "?", "VBG": "G", "VBN": "G", "CD": "#", "DT": "D", "PRP$": "D", "RB": "R"},
    **{"IN": "I", "TO": "I", "VB": "V", "VBZ": "V", "VBP": "V", "VBD": "V", "MD": "V"},
}
_BY_WORD = {
    **{"such": "u", "as": "a", "including": "i", "especially": "e", "other": "t", "of": "o"},
    **{"is": "b", "was": "b", "a": "A", "an": "A", "and": "&", "or": "&", "and/or": "&"},
    **{
        "etc": "c",
        "'s": "'",
        "’s": "'",
        ",": ",",
        "(": "(",
        ")": ")",
        ".": ".",
        ";": ".",
        ":": ".",
    },
    **dict.fromkeys(_EMPTY_ADJECTIVES.split(), "?"),
}
_CLOSED_CLASSES = frozenset({"IN", "RB", "EX", "PRP", "WDT", "TO", "MD"})
_KINDS = frozenset({"kind", "type", "form", "sort", "variety", "class"})
_VAGUE = _KINDS.union(_EMPTY_NOUNS.split())

_NAME = r"(?:[DA]?P++oD?P++(?![NS])|[DA]?[?]*(?>[JGNPS]*[NPS]#?))"
_KIND = r"(?P<kind>(?>[JGNPS]*[NPS]))"
_ENDED = r"(?![o'JG#]?[NPS']|o)"
# Without "and" or "etc", a comma may end the list instead of dividing it.
_LIST = rf"(?P<list>{_NAME}(?:(?:,{_NAME})*(?:,?&{_NAME}{_ENDED}|(?=,?&|,?c|[.)]))|{_ENDED}))"
_PATTERNS = {
    "such as": rf"{_KIND}[,(]?ua{_LIST}",
    "such X as": rf"u[?]*{_KIND}a{_LIST}",
    "including": rf"{_KIND}(?<=S)[,(]?i{_LIST}",
    "especially": rf"{_KIND}(?<=S)[,(]e{_LIST}",
    "and other": rf"(?P<list>{_NAME}(?:,{_NAME})*),?&[?D]?t[?u]*{_KIND}(?<=S)(?!o)",
    "is a": rf"(?:^|(?<=\.))(?P<list>{_NAME})(?:\([^()]*\))?bA(?:R?[?])*(?:ko)?{_KIND}(?![o'])",
}
_COMPILED = {name: re.compile(pattern) for name, pattern in _PATTERNS.items()}
_ITEM = re.compile(r"[^,&]+")


class IsA(NamedTuple):
    concept: str
    instance: str
    pattern: str
    sentence: str


def find_is_a(text: str) -> Iterator[IsA]:
    """Each pair that the text states, in the singular, once for each sentence that states it."""
    if not _CUE.search(text):
        return
    for sentence in split_sentences(" ".join(text.split()), "en"):
        words = [word for word in _TOKEN.findall(sentence) if word not in '"“”']
        if _CUE.search(sentence) and 3 <= len(words) <= _LONGEST_SENTENCE:
            seen = set()
            for concept, instance, pattern in _pairs(words):
                pair = fold(concept), fold(instance)
                if pair[0] != pair[1] and pair not in seen:
                    seen.add(pair)
                    yield IsA(concept, instance, pattern, sentence)


def _letters(words: list[str]) -> str:
    from textblob.en import lexicon, parser

    # The lexicon lists many a plural, such as Metals, as a name. "Windows is" does hold one.
    is_subject = words[1].lower() in ("is", "was") or words[1][0].isupper()
    if lexicon.get(words[0].lower()) == "NNS" and words[0].istitle() and not is_subject:
        words = [words[0].lower(), *words[1:]]
    alone = parser.find_tags(words)
    letters: list[str] = []
    for place, (word, tag) in enumerate(lexicon.context.apply(alone)):
        # The context rules are too keen on nouns: they would make one of "aspirin reduces".
        usual, previous = alone[place][1], letters[-1] if letters else "."
        is_sure = usual in _CLOSED_CLASSES or (usual in ("VB", "VBP", "VBZ") and previous in "NSP")
        letter = _BY_TAG.get(usual if is_sure else tag, "x")
        is_name = word != word.lower() and (previous != "." or word[1:] != word[1:].lower())
        if not word[0].isalnum():
            joins_names = word == "&" and previous == "P"
            letter = "P" if joins_names else _BY_WORD.get(word, "x")
        elif is_name and letter != "J" and word not in ("I", "A", "The"):
            letter = "S" if word[:-1].isupper() and word[-1] == "s" and len(word) > 2 else "P"
        elif word in _KINDS and previous == "A" and words[place + 1 : place + 2] == ["of"]:
            letter = "k"
        else:
            letter = _BY_WORD.get(word.lower(), letter)
        letters.append(letter)
    return "".join(letters)


def _pairs(words: list[str]) -> Iterator[tuple[str, str, str]]:
    letters = _letters(words)

    def phrase(start: int, end: int) -> str | None:
        # A participle before an adjective is a verb: "for sending urgent messages".
        while letters[start] in "DA?" or letters.startswith("GJ", start):
            start += 1
        *modifiers, head = words[start:end]
        head = singular(head) if letters[end - 1] == "S" else head
        if end - start > _LONGEST_PHRASE or (head.lower() in _VAGUE and letters[end - 1] != "P"):
            return None
        name = " ".join([*modifiers, head])
        return name[0].lower() + name[1:] if not start and letters[0] != "P" else name

    for pattern, compiled in _COMPILED.items():
        for match in compiled.finditer(letters):
            before = letters[: match.start()]
            # In "languages for the web such as", the nearest noun is not the kind.
            if (
                pattern == "such as"
                and match["kind"][-1] != "S"
                and re.search("[IoS][DA?]*$", before)
            ):
                continue
            # "The processor was a Z80" speaks of one processor, not of the kind.
            if pattern == "is a" and re.fullmatch("D[^P]*", match["list"]):
                continue
            if concept := phrase(*match.span("kind")):
                for item in _ITEM.finditer(letters, *match.span("list")):
                    if instance := phrase(*item.span()):
                        yield concept, instance, pattern
