"""conceptax relatedness"""

import runpy
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

import conceptax as cx
from conceptax.cli.options import Encoding, Json, Kb, Seed, keep_compiled_code
from conceptax.cli.output import print_frame, say
from conceptax.errors import require

if TYPE_CHECKING:
    from conceptax.datasets.labels import LabelMap

app = typer.Typer(no_args_is_help=True, help="Fit and compare relatedness models.")

Format = Annotated[
    Literal["jsonl", "conll", "semcor"],
    typer.Option("--format", help="semcor brings its own KB, built from WordNet's files."),
]
WordNet = Annotated[Path, typer.Option(metavar="DIR", help="WordNet 3.0, for --format semcor.")]
Split = Annotated[
    str | None, typer.Option(metavar="NAME", help="A split of a CoNLL archive or of SemCor.")
]
Nearest = Annotated[
    int, typer.Option(min=0, metavar="N", help="Mentions in a context; 0 takes all.")
]
Vectors = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A .npz of `terms` and `vectors`.")
]


class _Source:
    """Labelled documents in one format, with the KB and label map that go with them."""

    def __init__(
        self, file: str | None, form: str, kb: str | None, wordnet: Path, encoding: str
    ) -> None:
        self.form, self.encoding = form, encoding
        self.labels: LabelMap | None = None
        if form == "semcor":
            require(file and kb is None, "--format semcor needs a file, and takes no --kb")
            self.semcor = cx.read_semcor(str(file), wordnet)
            self.kb, self.labels = self.semcor.kb, self.semcor.labels
        else:
            self.kb = cx.load_kb(kb)

    def read(self, file: str, split: str | None) -> "list[cx.Document]":
        if self.form == "semcor":
            splits = self.semcor.splits
            require(split in splits, f"choose a split of SemCor: {', '.join(splits)}")
            return splits[str(split)]
        if self.form == "conll":
            return cx.read_conll(file, split, self.encoding)
        require(split is None, "a split needs --format conll or semcor")
        return cx.read_documents(file, self.encoding)


def _model(name: str) -> Any:
    file, separator, function = name.rpartition(".py:")
    if not separator:
        return name
    require(Path(f"{file}.py").is_file(), f"{file}.py: no such file")
    defined = runpy.run_path(f"{file}.py")
    require(function in defined, f"{file}.py: defines no {function!r}")
    return defined[function]


@app.command()
def fit(
    out: Annotated[Path, typer.Option(metavar="FILE", help="The model file to write.")],
    file: Annotated[str | None, typer.Argument(help="Labelled documents.")] = None,
    model: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="constant, hierarchical, calibrated-cosine, tempered-cosine, logistic, network, "
            "embedding, or your own as FILE.py:FUNCTION.",
        ),
    ] = "logistic",
    kb: Kb = None,
    method: Literal["map", "svi", "nuts"] = "svi",
    objective: Annotated[
        Literal["gold", "labels", "marginal"] | None,
        typer.Option(help="By default gold concepts or labels, whichever the documents have."),
    ] = None,
    simulate: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Fit to N documents drawn from the KB.")
    ] = None,
    form: Format = "jsonl",
    split: Split = None,
    wordnet: WordNet = Path("/usr/share/wordnet"),
    vectors: Vectors = None,
    nearest: Nearest = 100,
    steps: Annotated[int, typer.Option(min=1, help="Of the optimiser.")] = 1000,
    chains: Annotated[int, typer.Option(min=1)] = 4,
    warmup: Annotated[int, typer.Option(min=1)] = 200,
    draws: Annotated[int, typer.Option(min=1, help="For each chain.")] = 400,
    seed: Seed = 0,
    encoding: Encoding = "utf-8",
) -> None:
    """Fit a relatedness model through Eq. (6).

    Example: conceptax relatedness fit --simulate 1000 --out simulated.fit
    """
    require((file is None) != (simulate is None), "give a file or --simulate N, but not both")
    keep_compiled_code()
    from conceptax.inference.relatedness_fit import FORMAT

    FORMAT.check_destination(out)
    source = _Source(file, form, kb, wordnet, encoding)
    documents = (
        cx.simulate_documents(source.kb, simulate, seed=seed)
        if simulate
        else source.read(str(file), split)
    )
    fitted = cx.fit_relatedness(
        _model(model),
        documents,
        source.kb,
        method,
        objective=objective,
        labels=source.labels,
        vectors=cx.read_vectors(vectors) if vectors else None,
        nearest=nearest or None,
        steps=steps,
        chains=chains,
        warmup=warmup,
        draws=draws,
        seed=seed,
    )
    fitted.save(out)
    print_frame(fitted.summary())
    say(f"wrote {out}: {fitted}")


@app.command()
def compare(
    file: Annotated[str, typer.Argument(help="Labelled documents that no model was fitted on.")],
    models: Annotated[
        list[str] | None,
        typer.Argument(metavar="[R]...", help="Saved models or names.  [default: learned]"),
    ] = None,
    kb: Kb = None,
    form: Format = "jsonl",
    split: Split = None,
    tune_on: Annotated[
        str | None, typer.Option(metavar="FILE", help="Other documents, to tune the baselines on.")
    ] = None,
    tune_split: Split = None,
    against: Annotated[
        str, typer.Option(metavar="NAME", help="The row that gains are paired with.")
    ] = "no context",
    wordnet: WordNet = Path("/usr/share/wordnet"),
    vectors: Vectors = None,
    nearest: Nearest = 100,
    seed: Seed = 0,
    as_json: Json = False,
    encoding: Encoding = "utf-8",
) -> None:
    """Put models side by side with the baselines, with bootstrap intervals over documents.

    Example: conceptax relatedness compare labelled.jsonl simulated.fit learned
    """
    keep_compiled_code()
    from conceptax.inference.presets import as_relatedness

    source = _Source(file, form, kb, wordnet, encoding)
    table = cx.read_vectors(vectors) if vectors else None
    comparison = cx.compare_relatedness(
        {name: as_relatedness(name, table) for name in models or ["learned"]},
        source.read(file, split),
        source.kb,
        tune_on=source.read(tune_on or file, tune_split) if tune_on or tune_split else None,
        labels=source.labels,
        nearest=nearest or None,
        seed=seed,
    )
    if as_json:
        gains = comparison.gain_over(against).drop(columns="model").add_prefix("gain_")
        print_frame(comparison.to_frame().join(gains), as_json=True)
    else:
        print_frame(comparison.summary(against))
    say(f"coverage: {comparison.coverage}")
    say(f"tuned: {'; '.join(comparison.settings.values())}")
