"""Is-a counts from a corpus of the user's own, streamed, on all cores."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import batched
from pathlib import Path
from typing import TYPE_CHECKING

import joblib
import msgspec

from conceptax.datasets.files import PathLike, files_in, format_suffix, read_json_lines, read_lines
from conceptax.datasets.hearst import find_is_a
from conceptax.datasets.names import fold
from conceptax.datasets.tables import read_text_column, require_text_key
from conceptax.errors import require, require_list
from conceptax.progress import progress_bar
from conceptax.threads import core_count

if TYPE_CHECKING:
    import pandas as pd

_CHARACTERS_A_TASK = 1 << 18
_TASKS_A_WORKER = 8
_SENTENCE_ENDS = (".", "!", "?", '."', ".”", ".)")


class _Record(msgspec.Struct):
    text: str


def read_texts(path: PathLike, column: str = "text", encoding: str = "utf-8") -> Iterator[str]:
    """Stream JSON Lines' `text`, a table's `column`, a text file's paragraphs, or a folder's."""
    if Path(path).is_dir():
        for file in files_in(path, (".txt", ".md", ".jsonl", ".ndjson", ".csv", ".tsv")):
            yield from read_texts(file, column, encoding)
    elif format_suffix(path) in (".jsonl", ".ndjson", ".json"):
        require_text_key(path, column)
        yield from read_json_lines(path, _Record, lambda record: record.text, encoding)
    elif format_suffix(path) in (".csv", ".tsv"):
        yield from (text for _, text in read_text_column(path, column, encoding))
    else:
        yield from _paragraphs(path, encoding)


def _paragraphs(path: PathLike, encoding: str) -> Iterator[str]:
    """Lines may be wrapped, so a paragraph runs to a blank line or, if long, to a full stop."""
    lines: list[str] = []
    size = 0
    for _, line in read_lines(path, encoding):
        lines.append(line)
        size += len(line)
        is_long = size > 4096 and line.rstrip().endswith(_SENTENCE_ENDS)
        if line.isspace() or is_long or size > _CHARACTERS_A_TASK:
            yield "".join(lines)
            lines, size = [], 0
    yield "".join(lines)


def extract_counts(
    texts: Iterable[str], *, min_count: int = 1, jobs: int | None = None, progress: bool = False
) -> pd.DataFrame:
    """Count the is-a pairs that English texts state. `build_kb` takes the result.

    Args:
        texts: any iterable of strings, such as `read_texts(path)`. It is read once.
        min_count: leave out the pairs that fewer sentences state.
        jobs: how many processes to use; by default, one for each core.
    """
    import pandas as pd

    require_list(texts, "a list of texts", "put a text in a list; read_texts reads a file")
    require(jobs is None or jobs >= 1, f"jobs must be 1 or more, not {jobs}")
    workers = jobs or core_count()
    counts: Counter[tuple[str, str]] = Counter()
    with progress_bar("Reading texts", None, progress) as advance:
        for tasks in batched(_tasks(texts), workers * _TASKS_A_WORKER):
            # joblib keeps its processes between calls, and starts none for a single task.
            parallel = joblib.Parallel(workers if len(tasks) > 1 else 1)
            for found in parallel(joblib.delayed(_count)(task) for task in tasks):
                counts.update(found)
            advance(sum(map(len, tasks)))

    # Spellings of one pair count together, under the commonest.
    merged: dict[tuple[str, str], list] = {}
    for (concept, instance), count in counts.most_common():
        merged.setdefault((fold(concept), fold(instance)), [concept, instance, 0])[2] += count
    table = pd.DataFrame(merged.values(), columns=["concept", "instance", "count"])
    return table[table["count"] >= min_count].sort_values(
        ["count", "concept", "instance"], ascending=[False, True, True], ignore_index=True
    )


def _tasks(texts: Iterable[str]) -> Iterator[list[str]]:
    task: list[str] = []
    size = 0
    for number, text in enumerate(texts):
        require(isinstance(text, str), f"text {number} is a {type(text).__name__}, not a string")
        task.append(text)
        size += len(text)
        if size >= _CHARACTERS_A_TASK:
            yield task
            task, size = [], 0
    if task:
        yield task


def _count(texts: list[str]) -> Counter[tuple[str, str]]:
    return Counter((fact.concept, fact.instance) for text in texts for fact in find_is_a(text))
