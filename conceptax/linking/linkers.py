"""Linkers by name: fitting, loading and using them."""

import os
from collections.abc import Collection, Iterable
from pathlib import Path

from conceptax.datasets.entities import EntityTable, read_entities
from conceptax.datasets.files import PathLike
from conceptax.datasets.frames import Frame
from conceptax.datasets.kb_sources import PACKAGE_DATA, KnowledgeBaseLike, load_kb
from conceptax.datasets.mentions import MentionDocumentLike, require_gold, require_listed_gold
from conceptax.errors import InputError, require, require_list
from conceptax.inference.fitting import Method, Settings
from conceptax.inference.presets import DEFAULT, RelatednessLike
from conceptax.linking.concepts import ConceptLinker
from conceptax.linking.entity_lda import EntityLdaLinker
from conceptax.linking.fit_joint import LEARNING_RATE, STEPS, JointTraining
from conceptax.linking.joint import JointLinker
from conceptax.linking.linker import FORMAT, DocumentLinks, Linker, PriorLinker, with_mentions
from conceptax.linking.perceptron import PerceptronLinker, Scope
from conceptax.linking.weasel import WeaselLinker

type LinkerLike = Linker | PathLike

SHIPPED_FILE = PACKAGE_DATA / "joint.arrow"
READY = ("joint", "prior", "concepts", "entity-lda")
FITTED = ("joint", "perceptron", "perceptron-topics", "weasel")


def fit_linker(
    documents: Iterable[MentionDocumentLike],
    kb: KnowledgeBaseLike = None,
    linker: str = "joint",
    *,
    validation: Iterable[MentionDocumentLike] | None = None,
    method: Method = "map",
    without: Collection[str] = (),
    general: bool = False,
    scope: Scope = "candidates",
    steps: int = STEPS,
    chains: int = 4,
    warmup: int = 200,
    draws: int = 400,
    seed: int = 0,
    progress: bool = True,
) -> Linker:
    """Fit a linker to mentions that have `gold`. The others serve as context.

    Args:
        linker: "joint", "perceptron", "perceptron-topics" or "weasel".
        validation: other labelled documents, on which "joint" is calibrated.
        method, steps, chains, warmup, draws: for "joint", as in `fit_relatedness`.
        without: for "joint", groups of features to leave out, such as ["topics"].
        general: for "joint", learn coefficients alone, and nothing of any one word or entity.
        scope: whether a perceptron chooses among a mention's "candidates" or all "entities".
    """
    settings = Settings(method, steps, LEARNING_RATE, chains, warmup, draws, seed, progress)
    require(linker in FITTED, f"cannot fit {linker!r}: choose {', '.join(FITTED)}")
    require_list(without, "a list of feature groups", 'write without=["topics"]')
    require(
        linker == "joint" or not (without or general or method != "map" or validation is not None),
        "method, without, general and validation are for the joint linker",
    )
    is_perceptron = linker.startswith("perceptron")
    require(is_perceptron or scope == "candidates", "scope is for the perceptrons")
    listed = list(with_mentions(documents))
    require_gold(listed, "learn from")
    if scope == "candidates":
        require_listed_gold(listed, "the training documents")
    if is_perceptron:
        return PerceptronLinker.fit(listed, linker == "perceptron-topics", scope, seed, progress)
    if linker == "weasel":
        return WeaselLinker.fit(listed, seed)
    if validation is not None:
        validation = held_out = list(with_mentions(validation))
        require_listed_gold(held_out, "validation")
    joint = JointTraining(listed, load_kb(kb), settings, without, general).fit()
    return joint if validation is None else joint.calibrated(validation)


def load_linker(
    source: LinkerLike = "joint",
    kb: KnowledgeBaseLike = None,
    relatedness: RelatednessLike | None = None,
) -> Linker:
    """A saved linker, or by name one that needs no training. `relatedness` is for "concepts"."""
    require(relatedness is None or source == "concepts", "relatedness is for the concepts linker")
    if isinstance(source, Linker):
        return source
    require(isinstance(source, str | os.PathLike), f"{source!r} is not a Linker, a name or a path")
    if source == "prior":
        return PriorLinker()
    if source == "concepts":
        return ConceptLinker(kb, DEFAULT if relatedness is None else relatedness)
    if source == "entity-lda":
        return EntityLdaLinker()
    path = SHIPPED_FILE if source == "joint" else Path(source)
    if not path.exists():
        require(source not in FITTED, f"{source} must be fitted first: conceptax link fit")
        raise InputError(
            f"unknown linker {str(source)!r}: choose {', '.join(READY)}, or name a saved model"
        )
    metadata, arrays = FORMAT.load(path)
    try:
        if metadata["linker"] == "joint":
            return JointLinker.restore(metadata["settings"], arrays, load_kb(kb))
        if metadata["linker"] == "weasel":
            return WeaselLinker(arrays)
        return PerceptronLinker.restore(metadata["settings"], arrays)
    except (KeyError, TypeError):
        raise InputError(f"{path}: is damaged, or holds a linker that is not built in") from None


def link(
    documents: Iterable[MentionDocumentLike],
    linker: LinkerLike = "joint",
    kb: KnowledgeBaseLike = None,
    *,
    entities: EntityTable | PathLike | Frame | None = None,
    abstain: bool = True,
) -> list[DocumentLinks]:
    """Link each document's mentions. With `entities`, a document may be raw text."""
    if entities is not None:
        table = entities if isinstance(entities, EntityTable) else read_entities(entities)
        documents = table.annotate(documents)
    return load_linker(linker, kb).link(documents, abstain=abstain)
