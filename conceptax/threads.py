"""Host work on several cores. NumPy and Arrow release the interpreter's lock in their loops."""

import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

# Past this many, threads mostly wait for the lock.
_MOST_THREADS = 4


def thread_map[Item, Result](work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
    workers = min(len(items), os.cpu_count() or 1, _MOST_THREADS)
    if workers < 2:
        return [work(item) for item in items]
    with ThreadPoolExecutor(workers) as pool:
        return list(pool.map(work, items))
