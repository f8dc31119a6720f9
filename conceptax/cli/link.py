"""conceptax link"""

import typer

app = typer.Typer(no_args_is_help=True, help="Link mentions to entities.")
