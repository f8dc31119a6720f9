"""Documents drawn from a knowledge base, whose true concepts are therefore known."""

import numpy as np

from conceptax.datasets.documents import Document
from conceptax.datasets.kb import KnowledgeBase
from conceptax.datasets.kb_sources import KnowledgeBaseLike, load_kb
from conceptax.datasets.ragged import owners
from conceptax.errors import require


def simulate_documents(
    kb: KnowledgeBaseLike = None,
    count: int = 1000,
    *,
    concepts: tuple[int, int] = (1, 4),
    terms: tuple[int, int] = (2, 5),
    noise: float = 0.25,
    least_instances: int = 10,
    seed: int = 0,
) -> list[Document]:
    """Draw documents with gold concepts, to fit or test relatedness without labels.

    A document has a number of concepts in the range `concepts`, drawn from P(c) among those with
    `least_instances` or more, and for each a number of draws from P(e|c) in the range `terms`.
    Poisson(`noise` · terms) further terms, drawn by their counts, have no gold. A repeated term
    is kept once.
    """
    require(count >= 1, f"count must be 1 or more, not {count}")
    kb, generator = load_kb(kb), np.random.default_rng(seed)
    instance = owners(np.diff(kb.row_offsets))
    counts = kb.pair_counts(instance, kb.row_concepts, kb.row_weights)
    sizes = np.bincount(kb.row_concepts[counts > 0], minlength=len(kb))
    weights = kb.concept_counts.astype(float) * (sizes >= least_instances)
    require(weights.any(), f"no concept has {least_instances} instances; lower least_instances")

    concept_document = owners(generator.integers(*concepts, count, endpoint=True))
    drawn = generator.choice(len(kb), len(concept_document), p=weights / weights.sum())
    source = owners(generator.integers(*terms, len(drawn), endpoint=True))
    document, concept = concept_document[source], drawn[source]
    related = instance[_draw_entries(kb, counts, concept, generator)]
    noise_document = owners(generator.poisson(noise * np.bincount(document, minlength=count)))
    unrelated = instance[
        generator.choice(len(counts), len(noise_document), p=counts / counts.sum())
    ]

    drafts: list[dict[str, list[str] | None]] = [{} for _ in range(count)]
    for number, term, name in zip(document, kb.names(related), kb.names(concept), strict=True):
        drafts[number].setdefault(term, [name])
    for number, term in zip(noise_document, kb.names(unrelated), strict=True):
        drafts[number].setdefault(term, None)
    return [
        Document(list(draft), f"simulated-{seed}-{number}", gold=list(draft.values()))
        for number, draft in enumerate(drafts)
    ]


def _draw_entries(
    kb: KnowledgeBase, counts: np.ndarray, concepts: np.ndarray, generator: np.random.Generator
) -> np.ndarray:
    """For each concept, one of its entries by P(e|c)."""
    entries = np.flatnonzero(np.isin(kb.row_concepts, concepts) & (counts > 0))
    entries = entries[np.argsort(kb.row_concepts[entries], kind="stable")]
    cumulative = np.cumulative_sum(counts[entries], include_initial=True)
    first, stop = (
        kb.row_concepts[entries].searchsorted(concepts, side) for side in ("left", "right")
    )
    drawn = cumulative.searchsorted(generator.uniform(cumulative[first], cumulative[stop]), "right")
    return entries[np.minimum(drawn, stop) - 1]
