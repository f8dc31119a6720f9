"""Host work on several cores. NumPy and Arrow release the interpreter's lock in their loops."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache

# Past this many, threads mostly wait for the lock.
_MOST_THREADS = 4


@cache
def core_count() -> int:
    """Those that this process may use, which in a container or a cluster's job are not all."""
    import joblib

    return joblib.cpu_count()


def thread_map[Item, Result](work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    if len(items) < 2 or core_count() < 2:
        return [work(item) for item in items]
    with ThreadPoolExecutor(min(core_count(), _MOST_THREADS)) as pool:
        return list(pool.map(work, items))
