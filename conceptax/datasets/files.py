"""Opening users' files, and writing files so that a failure leaves the earlier one whole."""

import bz2
import codecs
import gzip
import io
import lzma
import os
import re
import sys
import uuid
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import msgspec

from conceptax.errors import InputError, require, warn

type PathLike = str | os.PathLike[str]

MAX_LINE = 1 << 26
_PACKAGING = re.compile(r"__MACOSX/|(^|/)(\.|read_?me|licen[cs]e|notice|copying)[^/]*$", re.I)


def _open_zip(path: Path) -> IO[bytes]:
    archive = zipfile.ZipFile(path)
    files = [name for name in archive.namelist() if not name.endswith("/")]
    members = [name for name in files if not _PACKAGING.search(name)] or files
    require(len(members) == 1, f"{path}: holds {len(members)} files; unzip the one to read")
    try:
        return archive.open(members[0])
    except RuntimeError as error:  # a password, or a compression method that Python lacks
        raise InputError(f"{path}: {error}; unzip it first") from None


_DECOMPRESSORS: dict[str, Callable[[Path], Any]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
    ".zip": _open_zip,
}


def format_suffix(path: PathLike) -> str:
    """The extension that names the format: `.csv` for `reviews.CSV.gz`."""
    name = Path(Path(path).name.lower())
    return Path(name.stem).suffix if name.suffix in _DECOMPRESSORS else name.suffix


def files_in(folder: PathLike, suffixes: tuple[str, ...]) -> list[Path]:
    """The visible files below a folder that have one of these formats, or no extension."""
    files = sorted(
        file
        for file in Path(folder).rglob("*")
        if file.is_file() and not any(part[0] == "." for part in file.relative_to(folder).parts)
    )
    if others := [file for file in files if format_suffix(file) not in (*suffixes, "")]:
        kinds = ", ".join(suffixes)
        warn(f"{folder}: skipped {len(others):,} files, such as {others[0].name}: none of {kinds}")
    return [file for file in files if format_suffix(file) in (*suffixes, "")]


@contextmanager
def open_text(
    path: PathLike, encoding: str = "utf-8", newline: str | None = None
) -> Iterator[IO[str]]:
    """Open a file that may be compressed, or standard input for `-`. Failures name the file."""
    file = Path(path)
    try:
        if str(path) == "-":
            raw = sys.stdin.buffer
        elif decompress := _DECOMPRESSORS.get(file.suffix.lower()):
            raw = decompress(file)
        else:
            raw = file.open("rb")
        with raw:
            try:
                codec = "utf-8-sig" if codecs.lookup(encoding).name == "utf-8" else encoding
                text = io.TextIOWrapper(raw, codec, newline=newline)
            except LookupError:
                raise InputError(f"unknown encoding {encoding!r}") from None
            yield text
    except UnicodeError as error:
        reason = getattr(error, "reason", error)  # its position counts from a buffer, not the file
        raise InputError(
            f"{path}: is not {encoding} text ({reason}); save it as UTF-8, or use --encoding"
        ) from None
    except (OSError, EOFError, zipfile.BadZipFile, lzma.LZMAError, zlib.error) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from None


def read_lines(path: PathLike, encoding: str = "utf-8") -> Iterator[tuple[int, str]]:
    """Each line with its number."""
    with open_text(path, encoding) as text:
        for number, line in enumerate(iter(lambda: text.readline(MAX_LINE + 1), ""), 1):
            if len(line) > MAX_LINE:
                raise InputError(f"{path}, line {number}: is over {MAX_LINE:,} characters long")
            yield number, line


def read_json_lines[Record, Result](
    path: PathLike, schema: type[Record], convert: Callable[[Record], Result], encoding: str
) -> Iterator[Result]:
    """Check each line against `schema` and convert it. Errors name the line."""
    decoder = msgspec.json.Decoder(schema)
    for number, line in read_lines(path, encoding):
        if line.isspace():
            continue
        try:
            yield convert(decoder.decode(line))
        except (msgspec.DecodeError, InputError, RecursionError) as error:
            is_object = line.lstrip().startswith("{")
            problem = error if is_object else 'expected JSON Lines, such as {"text": "..."}'
            raise InputError(f"{path}, line {number}: {problem}") from None


def has_content(path: PathLike) -> bool:
    return Path(path).exists() and Path(path).stat().st_size > 0


def check_writable(path: PathLike) -> None:
    """Refuse a hopeless destination before the work that would fill it."""
    file = Path(path)
    require(not file.is_dir(), f"{path}: is a folder; give a file name")
    is_stream = str(path) == "-" or (file.exists() and not file.is_file())
    require(not is_stream, f"{path}: cannot write to a stream or a device; give a file name")
    require(file.parent.is_dir(), f"{path}: the folder {file.parent} does not exist")
    require(os.access(file.parent, os.W_OK), f"{path}: the folder {file.parent} is not writable")


@contextmanager
def replacing(path: PathLike) -> Iterator[IO[bytes]]:
    """Write beside `path`, and take its place only once the whole file is on disk."""
    check_writable(path)
    file = Path(path).resolve()
    partial = file.with_name(f".{file.name}.{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as sink:
            yield sink
            sink.flush()
            os.fsync(sink.fileno())
        partial.replace(file)
    finally:
        partial.unlink(missing_ok=True)
