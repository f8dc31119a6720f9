"""When two names are the same name."""

import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from itertools import count

import numpy as np
from xxhash import xxh3_64_intdigest


def spaced(name: str) -> str:
    """The name with single spaces for `_` and for any run of white space."""
    return " ".join(name.replace("_", " ").split())


def fold(name: str) -> str:
    """The name less its letter case, spacing and Unicode form."""
    if name.isascii():
        return spaced(name.lower())
    return spaced(unicodedata.normalize("NFKC", unicodedata.normalize("NFKC", name).casefold()))


def in_bulk(tidy: Callable[[str], str], names: Collection[str]) -> list[bytes]:
    """`spaced` or `fold` of many names, in UTF-8. One call on them all is several times faster."""
    text = "\0".join(names)
    if text.count("\0") != len(names) - 1:
        return [tidy(name).encode(errors="surrogatepass") for name in names]
    tidied = tidy(text).encode(errors="surrogatepass")
    return tidied.replace(b" \0", b"\0").replace(b"\0 ", b"\0").split(b"\0")


def name_keys(names: Collection[str]) -> np.ndarray:
    """A 64-bit key for each folded name. Stored knowledge bases depend on this function."""
    return byte_keys(in_bulk(fold, names))


def byte_keys(names: Collection[bytes]) -> np.ndarray:
    return np.fromiter(map(xxh3_64_intdigest, names), np.uint64, len(names))


def number_names(names: Iterable[str]) -> tuple[list[str], np.ndarray]:
    """The distinct names in order of appearance, and each name's place among them."""
    places: defaultdict[str, int] = defaultdict(count().__next__)
    codes = np.fromiter(map(places.__getitem__, names), np.intp)
    return list(places), codes


def printable(text: str) -> str:
    """The text with control characters spelled out, so that a terminal shows them as text."""
    return "".join(
        repr(character)[1:-1] if unicodedata.category(character) in ("Cc", "Cs") else character
        for character in text
    )
