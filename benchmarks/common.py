"""What the benchmarks share: the data folder, timing and reporting."""

import os
import platform
import statistics
import sys
import time
import warnings
from collections.abc import Callable
from pathlib import Path

import jax
import pandas as pd

import conceptax as cx
from conceptax.threads import core_count


def data_path(name: str) -> Path:
    if "CONCEPTAX_DATA" not in os.environ:
        sys.exit("set CONCEPTAX_DATA to the folder of data sets that docs/data.md describes")
    return Path(os.environ["CONCEPTAX_DATA"], name)


def hearst_kb() -> cx.KnowledgeBase:
    with warnings.catch_warnings(action="ignore", category=cx.ConceptaxWarning):
        return cx.build_kb(data_path("kb/hearst_counts.txt.gz"), "instance,concept,count")


def conll(split: str) -> list[cx.Document]:
    return cx.read_conll(data_path("concepts/conll2003.tar.xz"), split)


def timed[Result](work: Callable[[], Result]) -> tuple[float, Result]:
    start = time.perf_counter()
    result = jax.block_until_ready(work())
    return time.perf_counter() - start, result


def median_seconds(work: Callable[[], object], repeats: int = 7) -> float:
    return statistics.median(timed(work)[0] for _ in range(repeats))


def report(title: str, table: pd.DataFrame | list[dict[str, object]]) -> None:
    device = f"{jax.devices()[0].device_kind}, {core_count()} cores, {platform.machine()}"
    print(f"\n{title}\n({device}, JAX {jax.__version__})")
    print(pd.DataFrame(table).to_string(index=False, float_format="{:,.3f}".format), flush=True)
