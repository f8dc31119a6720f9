"""Documents as flat arrays, with a row for each mention and candidate."""

import re
from collections.abc import Sequence
from functools import cached_property
from itertools import chain, repeat

import numpy as np
from msgspec import UNSET, json

from conceptax.datasets.mentions import Candidate, MentionDocument
from conceptax.datasets.names import byte_keys, number_names
from conceptax.datasets.ragged import offsets_of, owners, run_starts
from conceptax.linking.bags import (
    Bags,
    bags_of,
    cells,
    entry_rows,
    matrix,
    row_dots,
    unit_rows,
    with_values,
    without,
    words_of,
)

_QUALIFIER = re.compile(r"[\s_]\(|,[\s_]")
_TOKEN = re.compile(r"\w+|[^\w\s]|\n")
_RANK_POWER = 2.0
_TYPE_NAMES = {"PER": "person", "ORG": "organization", "GPE": "location", "LOC": "location"}


class CandidateTable:
    """What a linker sees. A mention's rows are in order of id, whatever order they came in.

    Attributes:
        candidates, mention: for each row, its `Candidate` and its mention's number.
        mentions, surfaces, document: for each mention, its record, text and document's number.
        offsets: where each mention's rows start, followed by the total.
    """

    def __init__(self, documents: Sequence[MentionDocument]) -> None:
        self.documents = documents
        self.mentions = [mention for each in documents for mention in each.mentions or ()]
        self.surfaces = [
            each.text[mention.start : mention.end]
            for each in documents
            for mention in each.mentions or ()
        ]
        self.document = owners(np.array([len(each.mentions or ()) for each in documents], int))

        lists = [mention.candidates or () for mention in self.mentions]
        given: list[Candidate] = list(chain.from_iterable(lists))
        mention = owners(np.fromiter(map(len, lists), np.int64, len(lists)))
        self.ids = sorted({each.id for each in given})
        self._numbers = {name: number for number, name in enumerate(self.ids)}
        entity = np.array([self._numbers[each.id] for each in given], np.int64)
        rank = np.array([each.rank for each in given], float)
        popularity = np.array([each.popularity for each in given], float)
        order = np.lexsort((entity, mention))
        is_first = run_starts(mention[order], entity[order])
        # A repeated id counts once: its best rank, or else the record that says most.
        is_repeated = ~is_first | ~np.roll(is_first, -1)
        rows = order[is_repeated]
        written = [json.encode(given[row]) for row in rows.tolist()]
        fullness = np.fromiter(map(len, written), int)
        keys = byte_keys(written), -fullness, -popularity[rows], rank[rows]
        order[is_repeated] = rows[np.lexsort((*keys, entity[rows], mention[rows]))]
        order = order[is_first]
        self.candidates = [given[row] for row in order.tolist()]
        self.mention, self.entity = mention[order], entity[order]
        self.rank, self.popularity = rank[order], popularity[order]
        self.sizes = np.bincount(self.mention, minlength=len(lists))
        self.offsets = offsets_of(self.sizes)
        self.row_document = self.document[self.mention]

    def __len__(self) -> int:
        return len(self.mention)

    def total(self, values: np.ndarray) -> np.ndarray:
        """For each mention, the sum over its rows."""
        return np.bincount(self.mention, values, len(self.mentions))

    def peak(self, values: np.ndarray) -> np.ndarray:
        """For each row, the greatest value in its list."""
        filled = self.sizes > 0
        return np.repeat(np.maximum.reduceat(values, self.offsets[:-1][filled]), self.sizes[filled])

    def shares(self, weights: np.ndarray) -> np.ndarray:
        return weights / np.maximum(self.total(weights), 1e-300)[self.mention]

    def winners(self, scores: np.ndarray) -> np.ndarray:
        """1 for each list's highest score. Ties go to the prior, and then to the first id."""
        order = np.lexsort((-self.prior, -scores, self.mention))
        chosen = np.zeros(len(self))
        chosen[order[run_starts(self.mention[order])]] = 1
        return chosen

    @cached_property
    def place(self) -> np.ndarray:
        """Rank, counted from each list's best as 1. The unranked follow the ranked."""
        rank = self.rank + self.peak(np.nan_to_num(-self.rank, nan=-np.inf)) + 1
        return np.where(np.isnan(rank), self.peak(np.nan_to_num(rank)) + 1, rank)

    @cached_property
    def prior(self) -> np.ndarray:
        """Each candidate's share by rank, or in a list without ranks by popularity."""
        is_ranked = self.total(~np.isnan(self.rank))[self.mention] > 0
        popularity = 1 + np.nan_to_num(self.popularity)
        relative = popularity / self.peak(popularity)
        return self.shares(np.where(is_ranked, self.place**-_RANK_POWER, relative))

    @cached_property
    def entity_keys(self) -> np.ndarray:
        """For each row, a hash of its id exactly as written, which is the same in any table."""
        return byte_keys([each.encode(errors="surrogatepass") for each in self.ids])[self.entity]

    @cached_property
    def is_labelled(self) -> np.ndarray:
        return np.array([each.gold is not UNSET for each in self.mentions], bool)

    @cached_property
    def is_gold(self) -> np.ndarray:
        """For each row. Only fitting and evaluation may read it."""
        gold = [self._numbers.get(each.gold, -1) for each in self.mentions]  # type: ignore[arg-type]
        return np.array(gold, np.int64)[self.mention] == self.entity

    @cached_property
    def surface_words(self) -> list[list[str]]:
        return [words_of(surface) for surface in self.surfaces]

    @cached_property
    def spellings(self) -> list[str]:
        return [" ".join(words) for words in self.surface_words]

    @cached_property
    def name(self) -> np.ndarray:
        """For each mention, a number shared by those spelled alike in its document."""
        codes = number_names(self.spellings)[1]
        return np.unique(self.document * len(codes) + codes, return_inverse=True)[1]

    @cached_property
    def repeats(self) -> np.ndarray:
        """For each row, how often its document has its mention's spelling."""
        return np.bincount(self.name)[self.name][self.mention]

    @cached_property
    def longer_names(self) -> Bags:
        """(name, name): the second has all the words of the first, and more."""
        first = np.unique(self.name, return_index=True)[1]
        words = bags_of(self.surface_words)[first]
        rows, size = entry_rows(words), np.diff(words.indptr)
        local = self.document[first][rows] * words.shape[1] + words.indices
        columns = np.unique(local, return_inverse=True)[1]
        holds = matrix(rows, columns, (len(first), len(columns)))
        shared = (holds @ holds.T).tocsr()
        own = size[entry_rows(shared)]
        return with_values(shared, (shared.data == own) & (size[shared.indices] > own))

    @cached_property
    def _nodes(self) -> tuple[np.ndarray, np.ndarray]:
        return np.unique(self.row_document * len(self.ids) + self.entity, return_inverse=True)

    @property
    def node(self) -> np.ndarray:
        """For each row, a number shared by its document's rows of that entity."""
        return self._nodes[1]

    @cached_property
    def row_nodes(self) -> Bags:
        return matrix(np.arange(len(self)), self.node, (len(self), len(self._nodes[0])))

    @cached_property
    def links(self) -> Bags:
        """(node, node), less the links between rivals for one mention, which support neither."""
        keys, size = self._nodes[0], len(self._nodes[0])
        lists = [each.links or () for each in self.candidates]
        lengths = np.fromiter(map(len, lists), np.int64, len(lists))
        order = np.lexsort((-lengths, self.node))
        fullest = order[run_starts(self.node[order])]
        names = chain.from_iterable(lists[row] for row in fullest.tolist())
        entity = np.fromiter(map(self._numbers.get, names, repeat(-1)), np.int64)
        source = owners(lengths[fullest])
        wanted = self.row_document[fullest][source] * len(self.ids) + entity
        target = np.minimum(keys.searchsorted(wanted), size - 1)
        found = (entity >= 0) & (keys[target] == wanted)
        source, target = source[found], target[found]
        named = matrix(self.node, self.name[self.mention], (size, len(self.mentions)))
        is_apart = row_dots(named[source], named, target) == 0
        return matrix(source[is_apart], target[is_apart], (size, size)).sign()

    @cached_property
    def _profiles(self) -> tuple[list[tuple[str, str, tuple[str, ...]]], np.ndarray]:
        fields = (
            (each.name or each.id, each.description or "", tuple(each.types or ()))
            for each in self.candidates
        )
        return number_names(fields)  # type: ignore[arg-type, return-value]

    @property
    def profiles(self) -> list[tuple[str, str, tuple[str, ...]]]:
        """The distinct (title, description, types), so that each text is read once."""
        return self._profiles[0]

    @property
    def profile(self) -> np.ndarray:
        return self._profiles[1]

    @cached_property
    def type_names(self) -> list[list[str]]:
        return [[_TYPE_NAMES.get(each, each) for each in types] for _, _, types in self.profiles]

    @cached_property
    def title_words(self) -> list[list[str]]:
        return [words_of(title) for title, _, _ in self.profiles]

    @cached_property
    def head_words(self) -> list[list[str]]:
        """Each title up to its qualifier: "Paris" of "Paris, Texas" or "Paris (film)"."""
        return [
            words_of(title[: found.start()]) if (found := _QUALIFIER.search(title)) else words
            for (title, _, _), words in zip(self.profiles, self.title_words, strict=True)
        ]

    @cached_property
    def description_words(self) -> list[list[str]]:
        return [words_of(description) for _, description, _ in self.profiles]

    @cached_property
    def text_words(self) -> list[list[str]]:
        return [words_of(each.text) for each in self.documents]

    @cached_property
    def text_bags(self) -> Bags:
        return bags_of(self.text_words, content=True)

    @cached_property
    def surface_bags(self) -> Bags:
        return bags_of(self.surface_words, content=True)

    @cached_property
    def title_extras(self) -> Bags:
        """For each row, the title's words that the mention lacks."""
        titles = bags_of(self.title_words, content=True)[self.profile]
        return without(titles, self.surface_bags, self.mention)

    @cached_property
    def description_extras(self) -> Bags:
        """For each row, the description's words that the mention lacks."""
        descriptions = bags_of(self.description_words, content=True)[self.profile]
        return without(descriptions, self.surface_bags, self.mention)

    @cached_property
    def type_bags(self) -> Bags:
        return bags_of([types for _, _, types in self.profiles])[self.profile]

    def distinctive(self, bags: Bags) -> Bags:
        """Rows of length 1, in which a word weighs less the more rivals share it."""
        mention = self.mention[entry_rows(bags)]
        counts = matrix(mention, bags.indices, (len(self.mentions), bags.shape[1]))
        return unit_rows(with_values(bags, cells(counts, mention, bags.indices) ** -0.5))

    def surroundings(self, characters: int) -> list[tuple[str, str]]:
        """The text before and after each mention."""
        return [
            (
                each.text[max(mention.start - characters, 0) : mention.start],
                each.text[mention.end : mention.end + characters],
            )
            for each in self.documents
            for mention in each.mentions or ()
        ]

    @cached_property
    def neighbouring_tokens(self) -> list[tuple[list[str], list[str]]]:
        """Two words or marks on each side of each mention, nearest first; line ends fill gaps."""
        return [
            (_TOKEN.findall(f"\n\n{before}")[:-3:-1], _TOKEN.findall(f"{after}\n\n")[:2])
            for before, after in self.surroundings(40)
        ]
