"""Every public function and command, on a small input and a large one.

    uv run python -m benchmarks.surface [WORD...]

Only the cases whose names hold a WORD are run, if any is given. Each function is timed in a process
of its own: its first call, with imports and compilation; a later one; one on an input of another
size, whose compilations are counted; and one on the large input. Each command is timed with an
empty cache of compiled code, then a filled one, and then on the large input.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import conceptax as cx
from benchmarks.surface_inputs import SIZES, Inputs

QUIET: dict[str, Any] = {"progress": False}

# Each case prepares its arguments, and returns the call to be timed.
FUNCTIONS: dict[str, Callable[[Inputs], Callable[[], object]]] = {
    "read_documents": lambda i: partial(cx.read_documents, i.file("terms.jsonl")),
    "conceptualize, in a loop": lambda i: partial(list, map(cx.conceptualize, i.terms[::10])),
    "conceptualize_set, in a loop": lambda i: partial(
        list, map(cx.conceptualize_set, i.terms[::10])
    ),
    "expand_set, in a loop": lambda i: partial(list, map(cx.expand_set, i.terms[::100])),
    "conceptualize_many, to_frame": lambda i: (
        lambda terms=i.terms: cx.conceptualize_many(terms, top=5).to_frame()
    ),
    "conceptualize_many, interval": lambda i: partial(
        cx.conceptualize_many, i.terms[::100], top=5, interval=0.9
    ),
    "conceptualize_many, raw text": lambda i: partial(
        cx.conceptualize_many, [{"text": each} for each in i.texts], top=5
    ),
    "ConceptVectorizer": lambda i: partial(cx.ConceptVectorizer().fit_transform, i.terms),
    "build_kb": lambda i: partial(cx.build_kb, i.file("counts.tsv")),
    "extract_counts": lambda i: partial(cx.extract_counts, i.texts),
    "simulate_documents": lambda i: partial(cx.simulate_documents, count=len(i.terms)),
    "fit_relatedness": lambda i: partial(cx.fit_relatedness, "logistic", i.terms, **QUIET),
    "compare_relatedness": lambda i: partial(cx.compare_relatedness, {"r": "learned"}, i.terms),
    "read_corpus": lambda i: partial(cx.read_corpus, i.file("texts.jsonl")),
    "fit_topics": lambda i: partial(cx.fit_topics, i.corpus, **QUIET),
    "TopicModel.infer": lambda i: partial(cx.load_topics(i.topics).infer, i.corpus),
    "TopicModel.perplexity": lambda i: partial(cx.load_topics(i.topics).perplexity, i.corpus),
    "TopicModel.to_frame": lambda i: cx.load_topics(i.topics).to_frame,
    "TopicModel.sentence_probabilities": lambda i: cx.load_topics(i.topics).sentence_probabilities,
    "read_mentions": lambda i: partial(cx.read_mentions, i.file("mentions.jsonl")),
    "link": lambda i: partial(cx.link, i.mentions),
    "link, raw text": lambda i: partial(cx.link, i.texts, entities=i.file("entities.jsonl")),
    "fit_linker": lambda i: partial(cx.fit_linker, i.mentions, **QUIET),
    "evaluate_linkers": lambda i: partial(cx.evaluate_linkers, ["prior"], i.mentions),
}
COMMANDS = [
    "concepts --input terms.jsonl",
    "concepts --input texts.jsonl",
    "kb build counts.tsv --out kb",
    "kb show apple --kb kb",
    "kb extract texts.jsonl --out extracted",
    "relatedness fit terms.jsonl --out fit",
    "relatedness compare terms.jsonl fit",
    "topics fit texts.jsonl --out model",
    "topics show model",
    "topics infer model texts.jsonl",
    "link fit mentions.jsonl --out linker",
    "link predict mentions.jsonl --linker linker",
    "link evaluate mentions.jsonl",
]


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def time_function(name: str, root: Path) -> dict[str, object]:
    warnings.simplefilter("ignore")

    def on(size: str) -> float:
        inputs = Inputs(root, size)
        return seconds(FUNCTIONS[name](inputs))

    row: dict[str, object] = {"function": name, "first": on("small"), "later": on("small")}
    import jax

    events: list[str] = []
    jax.monitoring.register_event_duration_secs_listener(
        lambda event, _, **__: events.append(event)
    )
    row["another size"] = on("other")
    row["compiled"] = events.count("/jax/core/compile/backend_compile_duration")
    return row | {"large": on("large")}


def time_command(command: str, root: Path) -> dict[str, object]:
    with tempfile.TemporaryDirectory() as cache:
        run = partial(
            subprocess.run,
            [sys.executable, "-m", "conceptax", *command.split()],
            env=os.environ | {"CONCEPTAX_CACHE": cache},
            check=True,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        sizes = {"first": "small", "later": "small", "large": "large"}
        times = {name: seconds(partial(run, cwd=root / size)) for name, size in sizes.items()}
    return {"command": command, **times}


def main() -> None:
    from benchmarks.common import report

    def is_wanted(name: str) -> bool:
        return not sys.argv[1:] or any(word in name for word in sys.argv[1:])

    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        for size in SIZES:
            print(size, Inputs(root, size).write())
        fresh = multiprocessing.get_context("spawn")
        with ProcessPoolExecutor(1, fresh, max_tasks_per_child=1) as pool:
            names = filter(is_wanted, FUNCTIONS)
            report("Seconds", list(pool.map(partial(time_function, root=root), names)))
        report("Seconds", [time_command(each, root) for each in filter(is_wanted, COMMANDS)])


if __name__ == "__main__":
    main()
