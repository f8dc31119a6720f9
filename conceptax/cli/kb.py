"""conceptax kb"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import conceptax as cx
from conceptax.cli.options import Encoding, Json, Kb, Top, keep_compiled_code
from conceptax.cli.output import print_frame, print_table, say, write_json_lines
from conceptax.errors import require

Out = Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")]

app = typer.Typer(no_args_is_help=True, help="Build, download and look into knowledge bases.")


@app.command()
def build(
    sources: Annotated[
        list[str],
        typer.Argument(
            metavar="SOURCE...",
            help="Tables of is-a counts (text, compressed or Parquet), or knowledge bases by name "
            "or folder.",
        ),
    ],
    out: Out,
    columns: Annotated[
        str | None,
        typer.Option(
            metavar="NAMES",
            help="The order of columns in a file with no header, with _ for one to ignore; or "
            "headings, as in concept=kind,instance=animal.  [default: concept,instance,count]",
        ),
    ] = None,
    weight: Annotated[
        list[float] | None,
        typer.Option(metavar="W", help="A factor on a source's counts; give one for each."),
    ] = None,
    decimal: Annotated[
        str | None, typer.Option(metavar="MARK", help=". or , for counts like 1,200 or 2,5.")
    ] = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Build a knowledge base from one source of counts or several.

    Example: conceptax kb build data-concept.zip --out probase
    """
    from conceptax.datasets.kb import check_kb_destination

    check_kb_destination(out)
    built = cx.build_kb(
        sources, columns, weights=weight or None, encoding=encoding, decimal=decimal, progress=True
    )
    built.save(out)
    say(f"wrote {out}: {built}")


@app.command()
def extract(
    corpus: Annotated[
        list[str],
        typer.Argument(metavar="CORPUS...", help="Text files, JSON Lines, tables or folders."),
    ],
    out: Out,
    counts: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also write the pairs to a new TSV file.")
    ] = None,
    min_count: Annotated[
        int, typer.Option(min=1, metavar="N", help="Keep pairs that this many sentences state.")
    ] = 1,
    column: Annotated[str, typer.Option(metavar="NAME", help="A table's column of text.")] = "text",
    jobs: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="Processes.  [default: all cores]")
    ] = None,
    encoding: Encoding = "utf-8",
) -> None:
    """Build a knowledge base from English text, by patterns like "metals such as zinc".

    Example: conceptax kb extract articles/ --out my-kb
    """
    from conceptax.datasets.files import check_writable, replacing
    from conceptax.datasets.kb import check_kb_destination

    check_kb_destination(out)
    if counts is not None:
        check_writable(counts)
        require(not counts.exists(), f"{counts}: exists, and is left as it is; choose a new name")
        require(counts.resolve() != out.resolve(), "--counts and --out must differ")
    for path in corpus:
        require(path == "-" or Path(path).exists(), f"{path}: no such file or folder")
    texts = (text for path in corpus for text in cx.read_texts(path, column, encoding))
    pairs = cx.extract_counts(texts, min_count=min_count, jobs=jobs, progress=True)
    times = f" {min_count} times or more" if min_count > 1 else ""
    require(len(pairs), f"{', '.join(corpus)}: states no is-a pair{times} in a known pattern")
    built = cx.build_kb(pairs, name=" + ".join(Path(path).resolve().name for path in corpus))
    built.save(out)
    if counts is not None:
        with replacing(counts) as sink:  # names begin with a letter or digit, so none is a formula
            pairs.to_csv(sink, sep="\t", index=False)
    say(f"wrote {out}: {built}")


@app.command()
def info(
    source: Annotated[str | None, typer.Argument(metavar="[KB]")] = None,
    kb: Kb = None,
    as_json: Json = False,
) -> None:
    """Show a knowledge base's size, fingerprint and licence.

    Example: conceptax kb info hearst
    """
    from conceptax.datasets.kb import FORMAT

    facts = asdict(cx.load_kb(source or kb).info) | {"format_version": FORMAT.version}
    if as_json:
        write_json_lines([facts])
        return
    notice = str(facts.pop("notice"))
    print_table(["property", "value"], facts.items())
    for line in notice.splitlines():
        say(line)


@app.command()
def show(
    terms: Annotated[list[str], typer.Argument(metavar="TERM...")],
    kb: Kb = None,
    by: Annotated[
        str | None,
        typer.Option(
            metavar="SCORE",
            help="probability, P(c|e); typicality, P(e|c); or basic, their smoothed product.",
        ),
    ] = None,
    smoothing: Annotated[
        float | None, typer.Option(metavar="E", help="For --by basic.  [default: 0.0001]")
    ] = None,
    similar: Annotated[
        bool, typer.Option("--similar", help="List more things like these terms.")
    ] = False,
    instances: Annotated[
        bool,
        typer.Option("--instances", help="Take the term as a concept, and list its instances."),
    ] = False,
    top: Top = 10,
    as_json: Json = False,
) -> None:
    """Show a term's counts and probabilities, with no context.

    Example: conceptax kb show mercury
    """
    from conceptax.datasets.kb import TYPICALITY_SMOOTHING

    require(
        (by is not None) + similar + instances < 2,
        "--by, --similar and --instances cannot be combined",
    )
    require(smoothing is None or by == "basic", "--smoothing needs --by basic")
    require(similar or len(terms) == 1, "give one term, in quotes if it has spaces, or --similar")
    base, term = cx.load_kb(kb), terms[0]
    if similar:
        keep_compiled_code()
        table = cx.expand_set(terms, base, top)
    elif by is not None:
        smoothing = TYPICALITY_SMOOTHING if smoothing is None else smoothing
        table = base.rank_concepts(term, by, top, smoothing)
    else:
        table = base.instances(term, top) if instances else base.concepts(term, top)
    print_frame(table, as_json)


@app.command()
def get(
    name: Annotated[str, typer.Argument(help="hearst")],
    url: Annotated[str | None, typer.Option(help="A mirror that serves the same file.")] = None,
) -> None:
    """Download a knowledge base, after which --kb NAME finds it.

    Example: conceptax kb get hearst
    """
    downloaded = cx.get_kb(name, url)
    say(downloaded.info.notice)
    say(f"ready as --kb {name}: {downloaded}")
