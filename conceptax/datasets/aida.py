"""AIDA-CoNLL with the PPRforNED candidates, less what in those files gives the answers away."""

import re
import tarfile
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple
from urllib.parse import unquote

from msgspec.structs import replace

from conceptax.datasets.files import PathLike, read_lines
from conceptax.datasets.mentions import Candidate, Mention, MentionDocument
from conceptax.errors import InputError, require

type Lists = Literal["pooled", "given"]

SPLITS = ("train", "testa", "testb")
_START = re.compile(r"-DOCSTART- \((\d+)(testa|testb)?\b")


@dataclass
class _Span:
    start: int
    end: int
    name: str
    gold: str | None


@dataclass
class _Article:
    number: int
    split: str
    text: str = ""
    spans: list[_Span] = field(default_factory=list)


class _Query(NamedTuple):
    name: str
    gold: str | None
    titles: set[str]


def read_aida(
    tsv: PathLike, candidates: PathLike, lists: Lists = "pooled"
) -> dict[str, list[MentionDocument]]:
    """The splits train, testa and testb. `candidates` is PPRforNED's folder, or a tar of it.

    The files list the gold candidate first, add it to lists that lacked it, and keep links only
    among a document's own candidates. So lists are sorted, links are united over all documents,
    and with "pooled" so are the lists of all mentions that are written alike.
    """
    require(lists in ("pooled", "given"), f"lists must be pooled or given, not {lists!r}")
    articles = _read_articles(tsv)
    queries, entities = _read_candidates(candidates)
    pooled: defaultdict[str, set[str]] = defaultdict(set)
    if lists == "pooled":
        for query in (query for each in queries.values() for query in each):
            pooled[query.name] |= query.titles

    splits: dict[str, list[MentionDocument]] = {split: [] for split in SPLITS}
    for article in articles:
        require(article.number in queries, f"{candidates}: has no file {article.number}")
        answers = [
            (query.gold, query.titles | pooled[span.name])
            if query
            else (span.gold, set() if span.gold else pooled[span.name])
            for span, query in _aligned(article, queries[article.number])
        ]
        present = set().union(*(titles for _, titles in answers))
        local = {
            title: replace(each, links=tuple(sorted(present.intersection(each.links or ()))))
            for title in present
            for each in [entities[title]]
        }
        mentions = [
            Mention(span.start, span.end, [local[title] for title in sorted(titles)], gold)
            for span, (gold, titles) in zip(article.spans, answers, strict=True)
        ]
        splits[article.split].append(MentionDocument(article.text, mentions, str(article.number)))
    return splits


def _title(url: str) -> str:
    return unquote(url.partition("/wiki/")[2] or url).replace("_", " ")


def _read_articles(path: PathLike) -> list[_Article]:
    articles: list[_Article] = []
    separator = ""
    for number, line in read_lines(path):
        cells = line.rstrip("\n").split("\t")
        if start := _START.match(line):
            articles.append(_Article(int(start[1]), start[2] or "train"))
            separator = ""
        elif not line.strip():
            separator = separator and "\n"
        else:
            where = f"{path}, line {number}"
            require(articles, f"{where}: expected -DOCSTART- and a document's number")
            require(len(cells) in (1, 4, 6, 7), f"{where}: expected 1, 4, 6 or 7 columns")
            article = articles[-1]
            article.text += separator + cells[0]
            separator, end = " ", len(article.text)
            if cells[1:2] == ["B"]:
                gold = _title(cells[4]) if len(cells) > 4 else None
                article.spans.append(_Span(end - len(cells[0]), end, cells[2], gold))
            elif len(cells) > 1:
                require(article.spans, f"{where}: continues a mention that never began")
                article.spans[-1].end = end
    require(articles, f"{path}: holds no documents")
    return articles


def _candidate_files(source: PathLike) -> Iterator[tuple[int, bytes]]:
    try:
        if Path(source).is_dir():
            for file in Path(source).rglob("*"):
                if file.name.isdecimal() and file.is_file():
                    yield int(file.name), file.read_bytes()
            return
        with tarfile.open(source, "r|*") as archive:
            for member in archive:
                name = Path(member.name).name
                if name.isdecimal() and member.isfile() and (opened := archive.extractfile(member)):
                    yield int(name), opened.read()
    except (OSError, EOFError, tarfile.TarError) as error:
        raise InputError(f"{source}: {getattr(error, 'strerror', None) or error}") from None


def _read_candidates(source: PathLike) -> tuple[dict[int, list[_Query]], dict[str, Candidate]]:
    """Each document's lists, and each entity with all that any document says of it."""
    queries: dict[int, list[_Query]] = {}
    titles: dict[str, str] = {}
    popularity: defaultdict[str, float] = defaultdict(float)
    links: defaultdict[str, set[str]] = defaultdict(set)
    types: defaultdict[str, set[str]] = defaultdict(set)
    for document, content in _candidate_files(source):
        own = queries[document] = []
        for number, line in enumerate(content.decode(errors="replace").split("\n"), 1):
            kind, *cells = line.strip().split("\t")
            try:
                values = dict(cell.split(":", 1) for cell in cells)
                if kind == "ENTITY":
                    gold = None if values["url"] == "NIL" else _title(values["url"])
                    own.append(_Query(values["origText"], gold, set()))
                elif kind:
                    title = titles[values["id"]] = _title(values["url"])
                    own[-1].titles.add(title)
                    popularity[title] = max(popularity[title], float(values["inCount"]))
                    links[title].update(values["links"].split(";"))
                    types[title].add(values["predictedType"])
            except (KeyError, IndexError, ValueError):
                raise InputError(
                    f"{source}, file {document}, line {number}: is not a line of PPRforNED"
                ) from None
    entities = {
        title: Candidate(
            title,
            popularity=count,
            types=tuple(sorted(types[title] - {"UNK", "UKN"})) or None,
            links=tuple(titles[each] for each in links[title] if each in titles),
        )
        for title, count in popularity.items()
    }
    return queries, entities


def _aligned(article: _Article, queries: list[_Query]) -> list[tuple[_Span, _Query | None]]:
    """The candidate files have no offsets, but list a subsequence of the mentions."""
    waiting, pairs = queries[::-1], []
    for span in article.spans:
        fits = waiting and (waiting[-1].name, not waiting[-1].gold) == (span.name, not span.gold)
        pairs.append((span, waiting.pop() if fits else None))
    if waiting:
        raise InputError(f"document {article.number} lacks the mention {waiting[-1].name!r}")
    return pairs
