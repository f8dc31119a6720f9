"""Features of a mention and a candidate that need no training. A missing field gives 0."""

import re

import numpy as np

from conceptax.linking.bags import (
    bags_of,
    entry_rows,
    keys_of,
    matrix,
    narrowed,
    row_dots,
    stop_words,
    summed,
    unit_rows,
    words_of,
)
from conceptax.linking.table import CandidateTable

type Features = dict[str, np.ndarray]

_NEAR_CHARACTERS = 100
_OPENING_WORDS = 6
_LIFE_DATES = re.compile(r"\bborn\b.{0,30}\d{4}|\d{4}\W{0,3}[–-].{0,30}\d{4}\)")
_SIGNPOST = re.compile(r"\b(may|can) (also )?(refer|mean|be:)|\b(surname|given name)\b|refers to:")


def list_features(table: CandidateTable) -> Features:
    """What raises or lowers all of a mention's candidates against "none of these"."""
    size = table.sizes[table.mention]
    return {
        "listed": np.ones(len(table)),
        "size": np.log(size) / 2,
        "lone": size == 1,
        "repeats": np.log(table.repeats) / 2,
    }


def prior_features(table: CandidateTable) -> Features:
    is_ranked, is_counted = ~np.isnan(table.rank), ~np.isnan(table.popularity)
    # Relative to the list, since one user's popularity is a probability and another's a count.
    popularity = np.nan_to_num(table.popularity)
    relative = popularity / np.maximum(table.peak(popularity), 1e-300)
    # Ties share a place, so that ids do not decide.
    keys = table.mention - relative / 2
    more_popular = np.sort(keys).searchsorted(keys) - table.offsets[table.mention]
    return {
        "ranked": is_ranked,
        "rank": -np.log(table.place),
        "first": is_ranked & (table.place == 1),
        "counted": is_counted,
        "popularity": is_counted * np.log(relative + 1e-4) / 2,
        "share": table.shares(relative),
        "more_popular": np.log1p(more_popular),
        "count": np.log1p(popularity) / 4,
    }


def _trigrams(words: list[str]) -> list[str]:
    text = f" {' '.join(words)} "
    return [text[start : start + 3] for start in range(len(text) - 2)]


def string_features(table: CandidateTable) -> Features:
    mention, profile, stops = table.mention, table.profile, stop_words()
    spelling = keys_of(table.spellings)[mention]
    is_title = keys_of(map(" ".join, table.title_words))[profile] == spelling
    is_head = keys_of(map(" ".join, table.head_words))[profile] == spelling
    initials = keys_of(
        "".join(word[0] for word in words if word not in stops) if len(words) > 1 else "-"
        for words in table.head_words
    )
    last = keys_of(words[-1] if len(words) > 1 else "-" for words in table.head_words)
    surface_size = np.maximum(np.diff(table.surface_bags.indptr), 1)[mention]
    titles = bags_of(table.title_words, content=True)[profile]
    covered = row_dots(titles, table.surface_bags, mention) / surface_size
    openings = bags_of([words[:_OPENING_WORDS] for words in table.description_words], content=True)
    is_dated = np.array([any(map(str.isdigit, words)) for words in table.title_words], bool)
    is_acronym = initials[profile] == keys_of(map("".join, table.surface_words))[mention]
    is_lower = np.array([surface.islower() for surface in table.surfaces], bool)[mention]
    is_phrase = np.array([len(words) > 1 for words in table.surface_words], bool)[mention]
    letters, own_letters = (
        unit_rows(bags_of(list(map(_trigrams, each))))
        for each in (table.head_words, table.surface_words)
    )
    return {
        "title": is_title,
        "title_listed": table.peak(is_title),
        "letters": 2 * row_dots(letters[profile], own_letters, mention),
        "plain": np.diff(table.title_extras.indptr) == 0,
        "phrase_title": is_title & is_phrase,
        "lower_case_title": is_title & is_lower,
        "qualified_title": is_head & ~is_title,
        "acronym": is_acronym,
        "last_word": last[profile] == spelling,
        "covered": covered,
        "unrelated": (covered == 0) & ~is_acronym & ~is_head,
        "same_stems": (covered == 1) & (np.diff(table.title_extras.indptr) == 0),
        "extra_words": np.log1p(np.diff(table.title_extras.indptr)),
        "dated": is_dated[profile],
        "opening": row_dots(openings[profile], table.surface_bags, mention) / surface_size,
    }


def _is_person(table: CandidateTable) -> np.ndarray:
    found = [
        "person" in types or bool(_LIFE_DATES.search(description[:200]))
        for (_, description, _), types in zip(table.profiles, table.type_names, strict=True)
    ]
    return np.array(found, bool)[table.profile]


def form_features(table: CandidateTable) -> Features:
    """Whether the mention is written as a name or as a common noun, and which the entity is."""
    mention, profile = table.mention, table.profile
    is_lower = np.array([surface.islower() for surface in table.surfaces], bool)[mention]
    is_upper = np.array([surface.isupper() for surface in table.surfaces], bool)[mention]
    is_word = np.array([len(words) == 1 for words in table.surface_words], bool)[mention]
    is_proper, is_common, is_signpost = np.array(
        [
            (
                not title.partition("(")[0][1:].islower(),
                (bool(head) and f" {head[-1]} " in description[:60]) or description[:2] == "A ",
                bool(_SIGNPOST.search(description[:200])),
            )
            for (title, description, _), head in zip(table.profiles, table.head_words, strict=True)
        ],
        bool,
    )[profile].T
    is_described = np.array([bool(words) for words in table.description_words], bool)[profile]
    is_typed = {
        kind: np.array([kind in types for types in table.type_names], bool)[profile]
        for kind in ("organization", "location")
    }
    return is_typed | {
        "person": _is_person(table),
        "name_for_noun": is_lower & is_proper,
        "noun_for_name": ~is_lower & is_common,
        "signpost": is_signpost | (~is_described & (table.peak(is_described))),
        "person_for_word": _is_person(table) & is_word & ~is_lower,
        "rank_for_word": -np.log(table.place) * (is_word & ~is_lower & ~is_upper),
    }


def coreference_features(table: CandidateTable) -> Features:
    """A short name often stands for a longer one in the same document."""
    name, names = table.name[table.mention], table.longer_names.shape[0]
    has_longer = np.diff(table.longer_names.indptr)[name] > 0
    surfaces, extras = narrowed(table.surface_bags, unit_rows(table.title_extras, 1))
    longer_words = table.longer_names @ summed(table.name, names, surfaces)
    completed = row_dots(extras, longer_words.sign(), name)
    # A title's first and last words, side by side in the text or with a middle name between.
    pairs = bags_of(
        [
            [" ".join(pair) for gap in (1, 2) for pair in zip(words, words[gap:], strict=False)]
            for words in table.text_words
        ]
    )
    ends = bags_of([[f"{words[0]} {words[-1]}"] if words else [] for words in table.head_words])
    is_longer = (
        np.array(list(map(len, table.head_words)))[table.profile]
        > np.array(list(map(len, table.surface_words)))[table.mention]
    )
    titles = bags_of(table.head_words)[table.profile]
    is_longer &= row_dots(titles, bags_of(table.surface_words), table.mention) > 0
    is_written = is_longer & (row_dots(ends[table.profile], pairs, table.row_document) > 0)
    is_person = _is_person(table)
    return {
        "has_longer": has_longer,
        "longer_words": completed,
        "full_name": is_written,
        "full_name_of_person": is_written & is_person,
        "longer_words_of_person": completed * is_person,
    }


def context_features(table: CandidateTable) -> Features:
    """The title and the description against the words of the document, and those nearby."""
    near = bags_of(
        [words_of(" ".join(sides)) for sides in table.surroundings(_NEAR_CHARACTERS)], content=True
    )
    title, description = unit_rows(table.title_extras, 1), table.description_extras
    description = table.distinctive(description)
    surfaces = table.surface_bags
    named = matrix(table.document[entry_rows(surfaces)], surfaces.indices, table.text_bags.shape)
    named = named.sign()
    in_text = row_dots(description, table.text_bags, table.row_document)
    return {
        "title_in_text": row_dots(title, table.text_bags, table.row_document),
        "title_nearby": row_dots(title, near, table.mention),
        "description_in_text": in_text - table.peak(in_text),
        "description_cosine": 10
        * row_dots(description, unit_rows(table.text_bags), table.row_document),
        "description_names": row_dots(description, named, table.row_document),
        "title_names": row_dots(title, named, table.row_document),
        "description_nearby": row_dots(description, near, table.mention),
    }
