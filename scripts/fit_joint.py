"""Make the shipped `joint` weights: general coefficients, with no word or entity of the data.

    CONCEPTAX_DATA=... uv run python -m scripts.fit_joint

The data is AIDA's train split and the five described sets. Copies with some of the candidates'
fields hidden teach the one set of weights to do without them, and copies with short lists that
may lack the answer teach it to abstain. Layout is left out: it is that of a few news sources.
"""

from collections.abc import Callable, Iterator

import numpy as np
from msgspec.structs import replace

import conceptax as cx
from benchmarks.linking import FOLDS, Documents, aida, described
from conceptax.linking.linkers import SHIPPED_FILE

AIDA_STEP = 3
"""One document in this many, so that AIDA does not drown the other sets."""


def hiding(documents: Documents, *fields: str) -> Documents:
    hidden = dict.fromkeys(fields)
    return [
        replace(
            document,
            mentions=[
                replace(each, candidates=[replace(c, **hidden) for c in each.candidates or ()])
                for each in document.mentions or ()
            ],
        )
        for document in documents
    ]


def relisted(
    documents: Documents, relist: Callable[[cx.Mention], list[cx.Candidate] | None]
) -> Documents:
    """A document's mentions of one entity share the list that `relist` makes, if it makes one."""

    def of_document(document: cx.MentionDocument) -> Iterator[cx.Mention]:
        lists: dict[object, list[cx.Candidate] | None] = {}
        for mention in document.mentions or ():
            key = mention.gold or mention.start
            if key not in lists:
                lists[key] = relist(mention)
            yield replace(mention, candidates=lists[key] or mention.candidates)

    return [replace(each, mentions=list(of_document(each))) for each in documents]


def shortened(documents: Documents, generator: np.random.Generator) -> Documents:
    """Lists of one to three, as a small entity table gives; a fifth lose their answer."""

    def shorten(mention: cx.Mention) -> list[cx.Candidate]:
        listed = sorted(mention.candidates or (), key=lambda each: each.id)
        right = [each for each in listed if each.id == mention.gold and generator.random() < 0.8]
        wrong = [each for each in listed if each.id != mention.gold]
        shuffled = [wrong[place] for place in generator.permutation(len(wrong))]
        return [*right, *shuffled][: generator.integers(1, 4)]

    return relisted(documents, shorten)


def mismatched(documents: Documents, generator: np.random.Generator) -> Documents:
    """A fifth of the entities get, in place of their list, the answer to another mention."""
    mentions = [each for document in documents for each in document.mentions or ()]
    answers = [c for each in mentions for c in each.candidates or () if c.id == each.gold]

    def swap(mention: cx.Mention) -> list[cx.Candidate] | None:
        return [answers[generator.integers(len(answers))]] if generator.random() < 0.2 else None

    return relisted(documents, swap)


def main() -> None:
    train = aida("pooled")["train"]
    ranked = [document for names in FOLDS for document in described(names)]
    generator = np.random.default_rng(0)
    documents = [
        *train[::AIDA_STEP],
        *hiding(train[1 :: 3 * AIDA_STEP], "links", "types"),
        *ranked,
        *hiding(ranked[::2], "rank"),
        *hiding(ranked[1::4], "description"),
        *shortened(hiding(ranked[1::2], "rank"), generator),
        *mismatched(ranked[2::4], generator),
    ]
    linker = cx.fit_linker(
        [replace(each, id=None) for each in documents], general=True, without=["layout"]
    )
    linker.save(SHIPPED_FILE)
    print(linker.summary().to_string(index=False))


if __name__ == "__main__":
    main()
