"""Corpora from Python lists, JSON Lines, a table's column or a folder of text files."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, count
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from conceptax.datasets import text
from conceptax.datasets.corpus import Corpus, Tokens
from conceptax.datasets.files import PathLike, files_in, format_suffix, open_text, read_json_lines
from conceptax.datasets.tables import read_text_column, require_text_key
from conceptax.errors import InputError, require, require_list, warn

_TEXT_FILES = (".txt", ".md")
_FEWEST_FOR_SHARE = 20
"""In fewer documents than this, being in most of them does not make a word empty."""


class _Record(msgspec.Struct):
    id: str | int | None = None
    sentences: list[list[str]] | None = None
    text: str | None = None

    def __post_init__(self) -> None:
        require(
            self.sentences is not None or self.text is not None,
            "a document needs sentences or text",
        )


type CorpusLike = Corpus | Iterable[Any]


def as_corpus(documents: CorpusLike, **options: Any) -> Corpus:
    """A corpus as it is, or one made from lists."""
    return documents if isinstance(documents, Corpus) else make_corpus(documents, **options)


def _as_record(number: int, document: Any) -> _Record:
    if isinstance(document, _Record):
        return document
    if isinstance(document, str):
        return _Record(text=document)
    require(
        isinstance(document, Iterable),
        f"document {number} is {document!r}, not text or words; fill missing texts with ''",
    )
    try:
        if not isinstance(document, Mapping):
            parts = list(document)
            is_flat = bool(parts) and isinstance(parts[0], str)
            document = {"sentences": [parts] if is_flat else parts}
        return msgspec.convert(document, _Record)
    except (msgspec.ValidationError, TypeError) as error:
        raise InputError(f"document {number} is neither text nor lists of words: {error}") from None


def make_corpus(
    documents: Iterable[Any],
    *,
    language: str = "en",
    stop_words: Iterable[str] | None = None,
    min_count: int = 3,
    max_share: float = 0.9,
) -> Corpus:
    """Each document is raw text, a list of sentences of tokens, or a JSON Lines dictionary.

    A flat list of tokens is one sentence. Tokens are used as they are. Raw text is split and put
    in lower case, and loses numbers, single letters, `stop_words` (by default the language's),
    words seen under `min_count` times, and words in over `max_share` of 20 or more documents.
    """
    require_list(documents, "a list of documents", "put a text in a list; read_corpus reads a file")
    require(not isinstance(stop_words, str), "stop_words must be a list of words")
    numbers: defaultdict[str, int] = defaultdict(count().__next__)
    language = text.language_code(language)
    segments = _Segments(numbers, language)
    ids, sizes, words, is_raw = [], [], [np.empty(0, np.int32)], []
    lengths: list[int] = []
    texts: list[str | None] = []
    for number, document in enumerate(documents):
        record = _as_record(number, document)
        sentences: Sequence[Sequence[str]] | None = record.sentences
        if sentences is None:
            written = text.split_sentences(record.text or "", language)
            sentences = [list(text.split_words(each, language)) for each in written]
            texts += written
        else:
            texts += [None] * len(sentences)
        look_up = segments if record.sentences is None else numbers
        words.append(
            np.fromiter(map(look_up.__getitem__, chain.from_iterable(sentences)), np.int32)
        )
        ids.append(record.id)
        is_raw.append(record.sentences is None)
        sizes.append(len(sentences))
        lengths += map(len, sentences)

    tokens = Tokens(np.concatenate(words), np.array(lengths, np.int32), np.array(sizes, np.int32))
    tokens = tokens.keeping(tokens.words >= 0)
    if sum(word.count(" ") > 1 for word in numbers) > len(numbers) / 2:
        warn("most tokens look like sentences; give each document as one text, to have it split")
    is_kept = np.ones(len(numbers), bool)
    if any(is_raw):
        stops = (
            text.stop_words_of(language)
            if stop_words is None
            else {text.as_word(each, language) for each in stop_words}
        )
        is_kept = _after_cuts(
            tokens,
            np.array(is_raw),
            np.array([word in stops for word in numbers], bool),
            min_count,
            max_share,
        )
    return Corpus(ids, list(numbers), tokens, is_kept, texts if any(is_raw) else None, language)


class _Segments(dict[str, int]):
    """The word number of each segment of raw text, or -1, worked out once a spelling."""

    def __init__(self, numbers: dict[str, int], language: str) -> None:
        self._numbers, self._language = numbers, language

    def __missing__(self, segment: str) -> int:
        word = text.as_word(segment, self._language)
        return self.setdefault(segment, -1 if word is None else self._numbers[word])


def _after_cuts(
    tokens: Tokens, is_raw: np.ndarray, is_stop: np.ndarray, min_count: int, max_share: float
) -> np.ndarray:
    words, _, document = tokens.units("word")
    kept = ~is_stop & (np.bincount(words, minlength=len(is_stop)) >= min_count)
    if len(is_raw) >= _FEWEST_FOR_SHARE:
        once_a_document = (
            np.unique(document.astype(np.int64) << 32 | words, sorted=True) & 0xFFFFFFFF
        )
        kept &= np.bincount(once_a_document, minlength=len(kept)) <= max_share * len(is_raw)
    kept[words[~is_raw[document]]] = True
    return kept


def read_corpus(
    path: PathLike, *, column: str = "text", encoding: str = "utf-8", **options: Any
) -> Corpus:
    """Read JSON Lines, the `column` of a CSV or TSV file, or a folder's `.txt` and `.md` files.

    `options` are those of `make_corpus`.
    """
    if Path(path).is_dir():
        records = _from_folder(Path(path), encoding)
    elif format_suffix(path) in (".csv", ".tsv"):
        records = (
            _Record(each, text=cell) for each, cell in read_text_column(path, column, encoding)
        )
    else:
        require(
            format_suffix(path) not in _TEXT_FILES,
            f"{path}: plain text does not say where documents end; give a folder with a file for "
            "each, a CSV file or JSON Lines",
        )
        require_text_key(path, column)
        records = read_json_lines(path, _Record, lambda record: record, encoding)
    corpus = make_corpus(records, **options)
    require(len(corpus), f"{path}: holds no documents")
    return corpus


def _from_folder(folder: Path, encoding: str) -> Iterator[_Record]:
    for file in files_in(folder, _TEXT_FILES):
        with open_text(file, encoding) as opened:
            yield _Record(file.relative_to(folder).as_posix(), text=opened.read())
