"""conceptax topics"""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

import conceptax as cx
from conceptax.cli.options import Encoding, Json, Seed, Top, keep_compiled_code
from conceptax.cli.output import print_frame, print_table, say, write_json_lines
from conceptax.errors import InputError, require

app = typer.Typer(no_args_is_help=True, help="Fit and use Sentence-LDA and LDA.")

CorpusFile = Annotated[
    str, typer.Argument(metavar="CORPUS", help="JSON Lines, a CSV file or a folder of text files.")
]
ModelFile = Annotated[Path, typer.Argument(metavar="MODEL")]
Column = Annotated[str, typer.Option(metavar="NAME", help="The CSV column that holds the text.")]
Language = Annotated[
    str, typer.Option(metavar="CODE", help="Of raw text, for sentences and stop words.")
]
StopWords = Annotated[
    str | None,
    typer.Option(
        metavar="FILE", help="Your own, one a line in UTF-8, or none.  [default: the language's]"
    ),
]
MinCount = Annotated[
    int, typer.Option(min=1, metavar="N", help="Raw text loses words seen fewer times.")
]
MaxShare = Annotated[
    float,
    typer.Option(min=0, max=1, metavar="SHARE", help="Raw text loses words in more documents."),
]
Unit = Annotated[Literal["sentence", "word"], typer.Option(help="word fits LDA.")]
Sweeps = Annotated[int, typer.Option(min=1, metavar="N")]
Chains = Annotated[int, typer.Option(min=1, metavar="C")]
Prior = Annotated[
    str,
    typer.Option(
        metavar="VALUE", help="Numbers, with commas, are held fixed; scalar or vector is learned."
    ),
]


def _read(path: str, stop_words: str | None, encoding: str, **options: Any) -> "cx.Corpus":
    from conceptax.datasets.files import read_lines

    if stop_words is not None:
        lines = [] if stop_words == "none" else read_lines(stop_words)
        options["stop_words"] = [line.strip() for _, line in lines]
    return cx.read_corpus(path, encoding=encoding, **options)


def _prior(text: str) -> Any:
    if text in ("scalar", "vector"):
        return text
    try:
        numbers = [float(each) for each in text.split(",")]
    except ValueError:
        raise InputError(f"a prior is numbers, scalar or vector, not {text!r}") from None
    return numbers[0] if len(numbers) == 1 else numbers


def _show(
    model: "cx.TopicModel", top: int, relevance: float, sentences: int, as_json: bool
) -> None:
    table = model.to_frame(top, relevance)
    typical = model.typical_sentences(sentences) if sentences else [[]] * model.num_topics
    if as_json:
        print_frame(table.assign(sentences=typical), as_json=True)
    else:
        rows = []
        for (*numbers, words), examples in zip(
            table.to_dict("split")["data"], typical, strict=True
        ):
            rows.append([*numbers, " ".join(words)])
            rows += [[*[""] * len(numbers), f"> {' '.join(each.split())}"] for each in examples]
        print_table(list(table.columns), rows)
    say(model.verdict)


@app.command()
def fit(
    corpus: CorpusFile,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The model file to write.")],
    topics: Annotated[int, typer.Option(metavar="K")] = 20,
    unit: Unit = "sentence",
    sweeps: Sweeps = 200,
    chains: Chains = 2,
    alpha: Prior = "vector",
    beta: Prior = "scalar",
    exact: Annotated[
        bool, typer.Option("--exact", help="Sample one unit at a time: slow.")
    ] = False,
    warmup: Annotated[
        int | None, typer.Option(metavar="N", help="First sweeps with extra topics.  [default: 20]")
    ] = None,
    shards: Annotated[
        int | None, typer.Option(metavar="N", help="Runs of documents sampled side by side.")
    ] = None,
    assignments: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Write the first chain's last sweep as JSON Lines."),
    ] = None,
    checkpoint: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Where to resume from.  [default: OUT.checkpoint, removed at the end]",
        ),
    ] = None,
    column: Column = "text",
    language: Language = "en",
    stop_words: StopWords = None,
    min_count: MinCount = 3,
    max_share: MaxShare = 0.9,
    seed: Seed = 0,
    encoding: Encoding = "utf-8",
) -> None:
    """Fit a topic model. After Ctrl-C, the same command goes on from where it stopped.

    Example: conceptax topics fit reviews.jsonl --topics 10 --out reviews.topics
    """
    keep_compiled_code()
    from conceptax.datasets.files import check_writable, has_content, replacing
    from conceptax.inference.topics.model import FORMAT

    resume_from = checkpoint or Path(f"{out}.checkpoint")
    files = [Path(each).resolve() for each in (corpus, out, resume_from, assignments) if each]
    require(len(set(files)) == len(files), "the corpus and the files to write must all differ")
    FORMAT.check_destination(out)
    if assignments:
        check_writable(assignments)
        require(
            assignments.suffix == ".jsonl" or not has_content(assignments),
            f"{assignments}: exists, and only a .jsonl file is replaced; write elsewhere",
        )
    documents = _read(
        corpus,
        stop_words,
        encoding,
        column=column,
        language=language,
        min_count=min_count,
        max_share=max_share,
    )
    say(f"{documents}{f', resuming from {resume_from}' if has_content(resume_from) else ''}")
    model = cx.fit_topics(
        documents,
        topics,
        unit=unit,
        sweeps=sweeps,
        chains=chains,
        alpha=_prior(alpha),
        beta=_prior(beta),
        exact=exact,
        warmup=warmup,
        shards=shards,
        checkpoint=resume_from,
        seed=seed,
    )
    model.save(out)
    if assignments:
        import msgspec

        with replacing(assignments) as sink:
            sink.write(msgspec.json.Encoder().encode_lines(model.assignments()))
    if checkpoint is None:
        resume_from.unlink()
    _show(model, 8, 0.6, 0, as_json=False)


@app.command()
def show(
    model: ModelFile,
    top: Top = 10,
    relevance: Annotated[
        float,
        typer.Option(
            min=0, max=1, help="1 ranks words by φ; less favours those special to a topic."
        ),
    ] = 0.6,
    sentences: Annotated[
        int, typer.Option(min=0, max=10, metavar="N", help="Typical sentences to show.")
    ] = 1,
    as_json: Json = False,
) -> None:
    """Show each topic's share, stability, coherence, words and typical sentences.

    Example: conceptax topics show reviews.topics
    """
    _show(cx.load_topics(model), top, relevance, sentences, as_json)


@app.command()
def infer(
    model: ModelFile,
    corpus: CorpusFile,
    perplexity: Annotated[
        bool, typer.Option("--perplexity", help="Write the held-out perplexity instead.")
    ] = False,
    column: Column = "text",
    seed: Seed = 0,
    encoding: Encoding = "utf-8",
) -> None:
    """Write the topics of new documents and their sentences, as JSON Lines.

    Example: conceptax topics infer reviews.topics reviews.jsonl
    """
    keep_compiled_code()
    fitted = cx.load_topics(model)
    documents = _read(corpus, "none", encoding, column=column, language=fitted.language)
    if perplexity:
        write_json_lines([{"perplexity": fitted.perplexity(documents, seed)}])
    else:
        write_json_lines(fitted.infer(documents, seed).to_records())


@app.command()
def sweep(
    corpus: CorpusFile,
    topics: Annotated[list[int], typer.Argument(metavar="K...")],
    unit: Unit = "sentence",
    sweeps: Sweeps = 200,
    chains: Chains = 2,
    column: Column = "text",
    language: Language = "en",
    stop_words: StopWords = None,
    min_count: MinCount = 3,
    max_share: MaxShare = 0.9,
    seed: Seed = 0,
    as_json: Json = False,
    encoding: Encoding = "utf-8",
) -> None:
    """Score several numbers of topics on a held-out tenth of the documents.

    Example: conceptax topics sweep reviews.jsonl 5 10 20
    """
    keep_compiled_code()
    documents = _read(
        corpus,
        stop_words,
        encoding,
        column=column,
        language=language,
        min_count=min_count,
        max_share=max_share,
    )
    print_frame(
        cx.compare_topic_counts(
            documents, topics, unit=unit, sweeps=sweeps, chains=chains, seed=seed
        ),
        as_json,
    )
