"""Each linker's training time on AIDA, and its documents a second on testb, features included.

uv run python -m benchmarks.linking_speed
"""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import conceptax as cx
from benchmarks.common import median_seconds, report, timed
from benchmarks.linking import aida
from conceptax.linking.linkers import FITTED, READY


def from_the_shell(folder: Path, times: int) -> dict[str, object]:
    """Measured by GNU time, since a child's own peak would start from this process's."""
    predict = f"{sys.executable} -m conceptax link predict - --linker linker"
    script = f"cat {'testb ' * times} | env time -f '%e %M' {predict} > /dev/null"
    done = subprocess.run(script, shell=True, cwd=folder, check=True, capture_output=True)
    seconds, kilobytes = map(float, done.stderr.split()[-2:])
    return {"times": times, "seconds": seconds, "peak GB": kilobytes / 1e6}


def main() -> None:
    splits = aida("pooled")
    train, test = splits["train"], splits["testb"]
    makers = {f"{name}, no training": partial(cx.load_linker, name) for name in READY}
    makers |= {name: partial(cx.fit_linker, train, None, name, progress=False) for name in FITTED}
    rows: list[dict[str, object]] = []
    linkers = {}
    for name, make in makers.items():
        training, linkers[name] = timed(make)
        predict = partial(linkers[name].link, test)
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

    with tempfile.TemporaryDirectory() as folder:
        linkers["joint"].save(Path(folder, "linker"))
        cx.write_mentions(Path(folder, "testb"), test)
        rows = [from_the_shell(Path(folder), times) for times in (1, 1, 4, 16)][1:]
    report("link predict on testb, repeated, through a pipe", rows)


if __name__ == "__main__":
    main()
