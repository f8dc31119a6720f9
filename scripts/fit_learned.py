"""Make the shipped `learned` relatedness from openly licensed data: WordNet, SemCor, simulation.

    uv run python scripts/fit_learned.py SEMCOR_NOUNS [WORDNET_FOLDER]

Only SemCor's `fit` split is used. Passages of all lengths, with and without positions, teach
caution; simulated lists teach that closely related terms decide.
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse

import conceptax as cx
from conceptax.datasets.semcor import SemCor, SenseMap
from conceptax.inference.presets import LEARNED_FILE
from conceptax.models.relatedness import TemperedCosine

PASSAGE_LENGTHS = (4, 12, 40, 150, 1000)
SIMULATED = 3000


@dataclass(frozen=True)
class SensesAndConcepts:
    """Lets one fit learn from labelled senses and from simulated concepts."""

    senses: SenseMap
    names: Sequence[str]

    def shares(
        self, kb: cx.KnowledgeBase, terms: np.ndarray, concepts: np.ndarray
    ) -> sparse.csr_array:
        own = sparse.eye_array(len(kb), format="csr")[concepts]
        return sparse.hstack([self.senses.shares(kb, terms, concepts), own], format="csr")


def passages(documents: list[cx.Document], length: int, placed: bool) -> list[cx.Document]:
    return [
        cx.Document(
            each.terms[part],
            f"{each.id}:{part.start}",
            each.positions[part] if placed else None,
            each.sentences[part] if placed else None,
            labels=each.labels[part],
        )
        for each in documents
        for part in (slice(start, start + length) for start in range(0, len(each.terms), length))
    ]


def fit_learned(semcor: SemCor) -> cx.RelatednessFit:
    kb, documents = semcor.kb, semcor.splits["fit"]
    training = [
        cx.Document(each.terms, each.id, labels=[gold and gold[0] for gold in each.gold])
        for each in cx.simulate_documents(
            kb, SIMULATED, concepts=(1, 1), terms=(2, 4), noise=0.1, seed=0
        )
    ]
    for turn, length in enumerate(PASSAGE_LENGTHS):
        training += passages(documents[turn % 2 :: 2], length, placed=True)
        training += passages(documents[1 - turn % 2 :: 2], length, placed=False)
    labels = SensesAndConcepts(semcor.labels, [*semcor.labels.names, *kb.names(np.arange(len(kb)))])
    return cx.fit_relatedness(
        TemperedCosine(), training, kb, "map", labels=labels, steps=3000, seed=0
    )


if __name__ == "__main__":
    fit = fit_learned(cx.read_semcor(*sys.argv[1:]))
    # Each training passage's log-likelihood is of no use to those who only predict.
    kept = {name: each for name, each in fit.arrays.items() if name.startswith("posterior/")}
    layout = {"posterior": fit.layout["posterior"]}
    replace(fit, layout=layout, arrays=kept | {"losses": fit.losses}).save(LEARNED_FILE)
