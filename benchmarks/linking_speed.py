"""Each linker's training time on AIDA, and its documents a second on testb, features included.

uv run python -m benchmarks.linking_speed
"""

import tracemalloc
from collections import deque
from functools import partial
from itertools import cycle, islice

import conceptax as cx
from benchmarks.common import median_seconds, report, timed
from benchmarks.linking import Documents, aida
from conceptax.linking.linkers import FITTED, READY


def stream(linker: cx.Linker, documents: Documents, count: int) -> None:
    deque(linker.stream(islice(cycle(documents), count)), maxlen=0)


def main() -> None:
    splits = aida("pooled")
    train, test = splits["train"], splits["testb"]
    makers = {f"{name}, no training": partial(cx.load_linker, name) for name in READY}
    makers |= {name: partial(cx.fit_linker, train, None, name, progress=False) for name in FITTED}
    rows: list[dict[str, object]] = []
    linkers = {}
    for name, make in makers.items():
        training, linkers[name] = timed(make)
        predict = partial(stream, linkers[name], test, len(test))
        first, warm = timed(predict)[0], median_seconds(predict, 3)
        rows.append(
            {
                "linker": name,
                "training s": training,
                "first run s": first,
                "testb s": warm,
                "documents/s": len(test) / warm,
            }
        )
    report("AIDA, pooled lists", rows)

    rows = []
    for count in (250, 1000, 4000):
        predict = partial(stream, linkers["joint"], test, count)
        seconds = timed(predict)[0]
        tracemalloc.start()
        predict()
        peak = tracemalloc.get_traced_memory()[1] / 2**20
        tracemalloc.stop()
        rows.append({"documents": count, "documents/s": count / seconds, "peak host MiB": peak})
    report("joint on a stream", rows)


if __name__ == "__main__":
    main()
