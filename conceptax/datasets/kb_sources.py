"""Finding a knowledge base: the bundled one, a downloaded one, a folder or a counts file."""

import os
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import platformdirs

from conceptax.datasets.files import PathLike
from conceptax.datasets.kb import FILE_NAME, KnowledgeBase
from conceptax.errors import InputError, require

BUNDLED = "wordnet"
PACKAGE_DATA = Path(__file__).parents[1] / "data"

type KnowledgeBaseLike = KnowledgeBase | PathLike | None


@dataclass(frozen=True)
class Download:
    url: str
    sha256: str
    columns: str
    notice: str


DOWNLOADS = {
    "hearst": Download(
        url="https://raw.githubusercontent.com/facebookresearch/hypernymysuite/"
        "6891e0eb14edc1abcaa613cadd44a41f5811fae4/hearst_counts.txt.gz",
        sha256="b94b2bbae5e5d0a3441cc31a7475c16cb5f7d6fb81eb315ee11a348e663e77f9",
        columns="instance,concept,count",
        notice="Hearst-pattern counts by Roller, Kiela and Nickel (2018). Licence: CC BY-NC 4.0, "
        "for non-commercial use only (https://creativecommons.org/licenses/by-nc/4.0/).",
    )
}


def cache_folder() -> Path:
    """Where downloads and compiled code are kept: `CONCEPTAX_CACHE`, or the user's cache."""
    return Path(os.environ.get("CONCEPTAX_CACHE") or platformdirs.user_cache_dir("conceptax"))


@cache
def _bundled() -> KnowledgeBase:
    return KnowledgeBase.open(PACKAGE_DATA / BUNDLED)


def load_kb(
    source: KnowledgeBaseLike = None,
    columns: str | Sequence[str] | None = None,
    *,
    encoding: str = "utf-8",
) -> KnowledgeBase:
    """Open the bundled knowledge base, or one given by name, built folder or counts file.

    `columns` and `encoding` describe a counts file, as in `build_kb`. A name wins over a folder
    of that name; write `./hearst` for the folder.
    """
    if isinstance(source, KnowledgeBase):
        return source
    if source is None:
        return _bundled()
    if built := open_built(source):
        return built
    require(
        Path(source).exists(),
        f"{source}: no such file or folder, and not one of {', '.join([BUNDLED, *DOWNLOADS])}",
    )
    from conceptax.datasets.kb_build import build_kb

    return build_kb(source, columns, encoding=encoding)


def open_built(source: PathLike) -> KnowledgeBase | None:
    """The knowledge base of this name or in this folder; None for anything else."""
    if source == BUNDLED:
        return _bundled()
    if isinstance(source, str) and source in DOWNLOADS:
        downloaded = cache_folder() / "kb" / source
        if (downloaded / FILE_NAME).exists():
            return KnowledgeBase.open(downloaded)
        require(Path(source).exists(), f"download {source} first: conceptax kb get {source}")
    path = Path(source)
    if path.is_dir() or (path.suffix == Path(FILE_NAME).suffix and path.exists()):
        return KnowledgeBase.open(path)
    return None


def get_kb(name: str, url: str | None = None) -> KnowledgeBase:
    """Download a knowledge base once, check it, and keep it built in the cache.

    `url` names a mirror, which must serve the same bytes.
    """
    import pooch

    from conceptax.datasets.kb_build import build_kb

    require(name in DOWNLOADS, f"cannot download {name!r}; choose from {', '.join(DOWNLOADS)}")
    download, folder = DOWNLOADS[name], cache_folder() / "kb" / name
    if not (folder / FILE_NAME).exists():
        url = url or download.url
        pooch.get_logger().setLevel("WARNING")
        with tempfile.TemporaryDirectory() as scratch:
            file_name = download.url.rpartition("/")[2]
            try:
                counts = pooch.retrieve(url, f"sha256:{download.sha256}", file_name, scratch)
            except (OSError, ValueError) as error:
                raise InputError(f"could not download {url}: {error}") from None
            build_kb(counts, download.columns, name=name, notice=download.notice).save(folder)
    return KnowledgeBase.open(folder)
