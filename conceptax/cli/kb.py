"""conceptax kb"""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

import conceptax as cx
from conceptax.cli.options import Encoding, Json, Kb, Top
from conceptax.cli.output import print_frame, print_table, say, write_json_lines

app = typer.Typer(no_args_is_help=True, help="Build, download and look into knowledge bases.")


@app.command()
def build(
    file: Annotated[Path, typer.Argument(help="A table of is-a counts, which may be compressed.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write.")],
    columns: Annotated[
        str, typer.Option(metavar="NAMES", help="The order of columns in a file with no header.")
    ] = "concept,instance,count",
    encoding: Encoding = "utf-8",
) -> None:
    """Build a knowledge base from counts.

    Example: conceptax kb build data-concept.zip --out probase
    """
    from conceptax.datasets.kb import check_kb_destination

    check_kb_destination(out)
    built = cx.build_kb(file, columns, encoding=encoding, progress=True)
    built.save(out)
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
    term: str,
    kb: Kb = None,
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
    base = cx.load_kb(kb)
    print_frame(base.instances(term, top) if instances else base.concepts(term, top), as_json)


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
