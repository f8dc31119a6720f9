"""The named entities of CoNLL-2003, as documents labelled PER, ORG, LOC and MISC."""

import tarfile
from collections.abc import Iterable
from pathlib import Path

from conceptax.datasets.documents import Document
from conceptax.datasets.files import PathLike, read_lines
from conceptax.errors import InputError, require


def read_conll(path: PathLike, split: str | None = None, encoding: str = "utf-8") -> list[Document]:
    """Read a file of IOB1 or IOB2 tags, or a `split` such as "testb" of a tar archive of them."""
    if split is None:
        return _parse(read_lines(path, encoding), str(path))
    try:
        with tarfile.open(path) as archive:
            for member in archive:
                if member.name.endswith(split) and (file := archive.extractfile(member)):
                    lines = file.read().decode(encoding).split("\n")
                    return _parse(enumerate(lines, 1), f"{path}/{member.name}")
    except (OSError, EOFError, tarfile.TarError, UnicodeError) as error:
        raise InputError(
            f"{path}: is not a readable tar archive ({type(error).__name__})"
        ) from None
    raise InputError(f"{path}: holds no file whose name ends in {split!r}")


def _parse(lines: Iterable[tuple[int, str]], source: str) -> list[Document]:
    documents: list[list[tuple[list[str], int, int, str]]] = []
    position = sentence = 0
    previous = None  # the class of the token before, "O" outside an entity, None between sentences
    for number, line in lines:
        cells = line.split()
        if not cells:
            sentence += previous is not None
            previous = None
            continue
        if cells[0] == "-DOCSTART-" or not documents:
            documents.append([])
            position, sentence, previous = 0, 0, None
            if cells[0] == "-DOCSTART-":
                continue
        prefix, _, label = cells[-1].partition("-")
        require(
            len(cells) > 1 and (cells[-1] == "O" or (prefix in ("B", "I") and label)),
            f"{source}, line {number}: expected a word and, last, a tag such as O or I-PER",
        )
        if prefix == "I" and label == previous:
            documents[-1][-1][0].append(cells[0])
        elif label:
            documents[-1].append(([cells[0]], position, sentence, label))
        previous = label or "O"
        position += 1
    return [
        Document(
            terms=[" ".join(entity[0]) for entity in entities],
            id=f"{Path(source).name}:{number}",
            positions=[entity[1] for entity in entities],
            sentences=[entity[2] for entity in entities],
            labels=[entity[3] for entity in entities],
        )
        for number, entities in enumerate(documents, 1)
    ]
