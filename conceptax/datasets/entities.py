"""A user's own entities, which give mentions their candidates by alias."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from conceptax.datasets.files import PathLike, format_suffix, read_json_lines
from conceptax.datasets.frames import SEPARATOR, Frame, read_frame
from conceptax.datasets.mentions import (
    Candidate,
    Mention,
    MentionDocument,
    MentionDocumentLike,
    as_mention_documents,
)
from conceptax.datasets.names import fold
from conceptax.datasets.spotting import lexicon_of, spot
from conceptax.datasets.tables import Rows, read_table
from conceptax.errors import InputError, require, warn

MOST_CANDIDATES = 50
LONGEST_ALIAS = 24
"""In words and marks."""
_WORD_OR_MARK = re.compile(r"[a-z0-9]+|\S")
_TITLES = {
    "id": {"id", "entity", "entity id"},
    "name": {"name", "title", "label"},
    "aliases": {"aliases", "alias"},
    "description": {"description"},
    "popularity": {"popularity"},
    "types": {"types", "type"},
    "links": {"links"},
}


class Entity(Candidate, frozen=True):
    aliases: tuple[str, ...] = ()


class EntityTable:
    """Entities by alias. Letter case, spacing, `_` and Unicode form do not matter.

    Each entity is a dictionary of `id` and any of `name`, `aliases`, `description`, `popularity`,
    `types` and `links`. Its id and its name are aliases too. `read_entities` takes a table.
    """

    def __init__(self, entities: Iterable[Entity | Mapping[str, Any]]) -> None:
        if isinstance(entities, str | os.PathLike) or hasattr(entities, "columns"):
            raise TypeError(
                "expected a list of entities; read_entities takes a file or a data frame"
            )
        by_alias: defaultdict[str, list[Candidate]] = defaultdict(list)
        ids: set[str] = set()
        linked: set[str] = set()
        for entity in map(_as_entity, entities):
            require(entity.id.strip(), "an entity has an empty id")
            require(entity.id not in ids, f"the entity {entity.id!r} is listed twice")
            ids.add(entity.id)
            linked.update(entity.links or ())
            for alias, candidate in _by_own_aliases(entity).items():
                by_alias[alias].append(candidate)
        require(ids, "the entity table has no entities")
        if unknown := linked - ids:
            warn(f"{len(unknown):,} links name no entity of the table, such as {min(unknown)!r}")
        self._size = len(ids)
        self._by_alias = {
            alias: sorted(listed, key=lambda each: (-(each.popularity or 0), each.id))
            for alias, listed in by_alias.items()
        }
        curled = (alias.replace("'", "’") for alias in by_alias if "'" in alias)
        self._lexicon = lexicon_of([*by_alias, *curled])
        self._longest = min(max(map(len, map(_WORD_OR_MARK.findall, by_alias))), LONGEST_ALIAS)

    def __len__(self) -> int:
        return self._size

    def __repr__(self) -> str:
        return f"EntityTable({len(self):,} entities, {len(self._by_alias):,} aliases)"

    def candidates(self, alias: str) -> list[Candidate]:
        """The most popular entities that go by this name, up to 50."""
        return self._by_alias.get(_key(alias), [])[:MOST_CANDIDATES]

    def annotate(self, documents: Iterable[MentionDocumentLike]) -> Iterator[MentionDocument]:
        """Find the mentions of texts that give none, and the candidates of mentions without."""
        for document in as_mention_documents(documents):
            text, mentions = document.text, document.mentions
            if mentions is None:
                spots = spot(text, self._lexicon, plurals=False, longest=self._longest)
                mentions = [Mention(each.start, each.end) for each in spots]
            filled = [
                replace(each, candidates=self.candidates(text[each.start : each.end]))
                if each.candidates is None
                else each
                for each in mentions
            ]
            yield replace(document, mentions=filled)


def _as_entity(entity: Entity | Mapping[str, Any]) -> Entity:
    try:
        return entity if isinstance(entity, Entity) else msgspec.convert(entity, Entity)
    except msgspec.ValidationError as error:
        raise InputError(f"not an entity: {error}") from None


def _key(alias: str) -> str:
    return fold(alias).replace("’", "'")


def _by_own_aliases(entity: Entity) -> dict[str, Candidate]:
    candidate = Candidate(**{name: getattr(entity, name) for name in Candidate.__struct_fields__})
    own_key, aliases = _key(entity.id), {_key(alias): alias for alias in entity.aliases}
    # An id such as Q90 says nothing that a mention could match, so the alias stands in for it.
    is_named = entity.name or any(key in own_key for key in aliases if key)
    found = {
        key: candidate if is_named else replace(candidate, name=alias)
        for key, alias in aliases.items()
    }
    found |= dict.fromkeys((own_key, _key(entity.name or "")), candidate)
    return {key: each for key, each in found.items() if key}


def read_entities(source: PathLike | Frame, encoding: str = "utf-8") -> EntityTable:
    """Read JSON Lines, or a table or data frame in which `|` separates aliases, types and links."""
    label = str(source) if isinstance(source, str | os.PathLike) else "the data frame"
    if not isinstance(source, str | os.PathLike) or format_suffix(source) == ".parquet":
        entities = _from_table(read_frame(source, label, _TITLES, ["id"], None))
    elif format_suffix(source) in (".jsonl", ".json", ".ndjson"):
        entities = list(read_json_lines(source, Entity, lambda entity: entity, encoding))
    else:
        entities = _from_table(read_table(source, _TITLES, ["id"], None, encoding))
    try:
        return EntityTable(entities)
    except InputError as error:
        raise InputError(f"{label}: {error}") from None


def _from_table(table: Iterable[Rows]) -> list[Entity]:
    entities: list[Entity] = []
    for rows in table:
        if rows.unread and not entities:
            warn(f"{rows.path}: ignored {', '.join(rows.unread)}; columns are {', '.join(_TITLES)}")
        columns = [[cell.strip() for cell in each.to_pylist()] for each in rows.columns.values()]
        for line, cells in zip(rows.lines, zip(*columns, strict=True), strict=True):
            try:
                entities.append(_from_cells(list(rows.columns), cells))
            except InputError as error:
                raise InputError(f"{rows.path}, {rows.unit} {line}: {error}") from None
    return entities


def _from_cells(names: Sequence[str], cells: Sequence[str]) -> Entity:
    fields: dict[str, Any] = {name: cell for name, cell in zip(names, cells, strict=True) if cell}
    require("id" in fields, "the id is empty")
    for name in fields.keys() & {"aliases", "types", "links"}:
        fields[name] = tuple(filter(None, map(str.strip, fields[name].split(SEPARATOR))))
    if written := fields.get("popularity"):
        try:
            fields["popularity"] = float(written)
        except ValueError:
            raise InputError(f"popularity {written!r} must be a number such as 1234.5") from None
    return Entity(**fields)
