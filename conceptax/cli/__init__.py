"""The `conceptax` command. Commands import what they need when they run, so --help is quick."""

import sys
import warnings
from typing import Annotated, Any

import typer

from conceptax.cli import concepts, kb, link, relatedness, topics
from conceptax.cli.output import say
from conceptax.errors import ConceptaxWarning, InputError

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(concepts.concepts)
app.add_typer(kb.app, name="kb")
app.add_typer(relatedness.app, name="relatedness")
app.add_typer(topics.app, name="topics")
app.add_typer(link.app, name="link")


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"conceptax {version('conceptax')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    """Infer what each term is in its context.

    Example: conceptax concepts mercury venus mars
    """


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    say(f"warning: {message}")


def main(arguments: list[str] | None = None) -> None:
    with warnings.catch_warnings():
        warnings.simplefilter("always", ConceptaxWarning)
        warnings.showwarning = _show_warning
        try:
            app(arguments, prog_name="conceptax")
        except (InputError, OSError) as error:
            say(f"error: {error}")
            sys.exit(2 if isinstance(error, InputError) else 1)
