"""conceptax link"""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

import conceptax as cx
from conceptax.cli.options import Json, Kb, Seed, keep_compiled_code
from conceptax.cli.output import print_frame, print_table, say, write_json_lines
from conceptax.errors import require

if TYPE_CHECKING:
    import pandas as pd

app = typer.Typer(no_args_is_help=True, help="Link mentions to entities.")

Entities = Annotated[
    Path | None,
    typer.Option(
        metavar="TABLE", help="Your entities, to find the mentions and candidates that are missing."
    ),
]
Encoding = Annotated[
    str,
    typer.Option(metavar="NAME", help="Of the entity table, or without one of the JSON Lines."),
]
Relatedness = Annotated[
    str | None, typer.Option(metavar="R", help="For the concepts linker.  [default: learned]")
]
_LINKERS = "joint, prior, concepts, entity-lda, or a saved model."


def _documents(
    files: list[str], entities: Path | None, encoding: str
) -> "Iterator[cx.MentionDocument]":
    from conceptax.datasets.mentions import stream_mentions

    # A spreadsheet's encoding would read UTF-8 without complaint, and wrongly.
    own_encoding = "utf-8" if entities else encoding
    documents = chain.from_iterable(stream_mentions(file, own_encoding) for file in files)
    return cx.read_entities(entities, encoding).annotate(documents) if entities else documents


def _print_scores(scores: "pd.DataFrame") -> None:
    """A column for each linker, since there are more scores than a terminal is wide."""
    rows = [[name, *scores[name].tolist()] for name in scores.columns[1:]]
    print_table(["score", *scores["linker"]], rows)


@app.command("import-aida")
def import_aida(
    tsv: Annotated[Path, typer.Argument(help="AIDA-YAGO2-dataset.tsv.")],
    candidates: Annotated[
        Path, typer.Option(metavar="DIR", help="PPRforNED's AIDA_candidates, or a tar of it.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Gets train, testa and testb.jsonl.")],
    lists: Annotated[
        Literal["pooled", "given"],
        typer.Option(help="pooled unites the lists of all mentions that are written alike."),
    ] = "pooled",
) -> None:
    """Convert AIDA-CoNLL and its candidates to JSON Lines.

    Example: conceptax link import-aida AIDA.tsv --candidates AIDA_candidates --out aida
    """
    require(out.is_dir() or not out.exists(), f"{out}: is a file; give a folder")
    splits = cx.read_aida(tsv, candidates, lists)
    out.mkdir(parents=True, exist_ok=True)
    for split, documents in splits.items():
        cx.write_mentions(out / f"{split}.jsonl", documents)
        say(f"wrote {out / split}.jsonl: {len(documents):,} documents")


@app.command()
def fit(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Mentions with gold.")],
    out: Annotated[Path, typer.Option(metavar="MODEL", help="The model file to write.")],
    linker: Annotated[
        str, typer.Option(metavar="NAME", help="joint, perceptron, perceptron-topics or weasel.")
    ] = "joint",
    kb: Kb = None,
    validation: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Other documents, to calibrate joint and score the fit."),
    ] = None,
    entities: Entities = None,
    method: Literal["map", "svi", "nuts"] = "map",
    without: Annotated[
        list[str] | None,
        typer.Option(metavar="GROUP", help="A group of joint's features to leave out."),
    ] = None,
    scope: Annotated[
        Literal["candidates", "entities"], typer.Option(help="What a perceptron chooses among.")
    ] = "candidates",
    seed: Seed = 0,
    encoding: Encoding = "utf-8",
) -> None:
    """Fit a linker.

    Example: conceptax link fit aida/train.jsonl --validation aida/testa.jsonl --out aida.linker
    """
    keep_compiled_code()
    from conceptax.datasets.mentions import require_listed_gold
    from conceptax.linking.linker import FORMAT

    FORMAT.check_destination(out)
    held_out = list(_documents([validation], entities, encoding)) if validation else None
    if held_out is not None:
        require_listed_gold(held_out, str(validation))
    documents = _documents(files, entities, encoding)
    fitted = cx.fit_linker(
        documents,
        kb,
        linker,
        validation=held_out if linker == "joint" else None,
        method=method,
        without=without or (),
        scope=scope,
        seed=seed,
    )
    fitted.save(out)
    say(f"wrote {out}")
    if held_out is not None:
        scores = cx.evaluate_linkers({"prior": "prior", "fitted": fitted}, held_out, seed=seed)
        # Calibration on the documents that set it would flatter.
        _print_scores(scores.drop(columns=["calibration_error", "calibration_in_kb"]))


@app.command()
def predict(
    file: Annotated[str, typer.Argument(help="JSON Lines of texts and mentions; - reads stdin.")],
    linker: Annotated[str, typer.Option(metavar="NAME|MODEL", help=_LINKERS)] = "joint",
    kb: Kb = None,
    entities: Entities = None,
    relatedness: Relatedness = None,
    abstain: Annotated[
        bool, typer.Option(help='Give a null entity where "none of these" is likeliest.')
    ] = True,
    encoding: Encoding = "utf-8",
) -> None:
    """Write each document's links as JSON Lines.

    Example: conceptax link predict texts.jsonl --entities entities.csv
    """
    keep_compiled_code()
    loaded = cx.load_linker(linker, kb, relatedness)
    write_json_lines(loaded.stream(_documents([file], entities, encoding), abstain=abstain))


@app.command()
def evaluate(
    files: Annotated[list[str], typer.Argument(metavar="FILE...", help="Mentions with gold.")],
    linker: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME|MODEL",
            help=f"{_LINKERS} Repeat it; gains are over the first.  [default: prior, joint]",
        ),
    ] = None,
    kb: Kb = None,
    entities: Entities = None,
    relatedness: Relatedness = None,
    seed: Seed = 0,
    as_json: Json = False,
    encoding: Encoding = "utf-8",
) -> None:
    """Score linkers side by side, with bootstrap intervals over documents.

    Example: conceptax link evaluate aida/testa.jsonl --linker prior --linker aida.linker
    """
    require(
        not relatedness or "concepts" in (linker or ()), "--relatedness needs --linker concepts"
    )
    keep_compiled_code()
    linkers = {
        name: cx.load_linker(name, kb, relatedness if name == "concepts" else None)
        for name in linker or ["prior", "joint"]
    }
    scores = cx.evaluate_linkers(linkers, _documents(files, entities, encoding), seed=seed)
    if as_json:
        print_frame(scores, as_json=True)
    else:
        _print_scores(scores)
