"""Tables for people and JSON Lines for programs. Users' text is never read as markup."""

import io
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import pandas as pd


def say(message: str) -> None:
    """One line on standard error."""
    from conceptax.datasets.names import printable

    print(printable(message), file=sys.stderr)


def write_json_lines(records: Iterable[Any]) -> None:
    import msgspec

    encoder = msgspec.json.Encoder()
    for record in records:
        sys.stdout.buffer.write(encoder.encode(record) + b"\n")
    sys.stdout.buffer.flush()


def _cell(value: Any) -> str:
    if isinstance(value, float):
        if value != value:
            return ""
        if abs(value) >= 1000:
            return f"{value:,.0f}"
        return f"{value:.3f}" if abs(value) >= 0.001 or value == 0 else f"{value:.1e}"
    return f"{value:,}" if type(value) is int else str(value)


def print_table(headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    from conceptax.datasets.names import printable

    listed = list(rows)
    table = Table(box=None, pad_edge=False)
    for place, heading in enumerate(headings):
        numeric = any(type(row[place]) in (int, float) for row in listed)
        table.add_column(Text(heading), justify="right" if numeric else "left", overflow="fold")
    for row in listed:
        table.add_row(*(Text(printable(_cell(value))) for value in row))
    if isinstance(sys.stdout, io.TextIOWrapper):  # whose encoding may lack a term's letters
        sys.stdout.reconfigure(errors="backslashreplace")
    # In a pipe, a row stays on one line.
    Console(width=None if sys.stdout.isatty() else 10_000).print(table)


def print_frame(frame: "pd.DataFrame", as_json: bool = False) -> None:
    if as_json:
        write_json_lines(frame.to_dict("records"))
    else:
        print_table([str(name) for name in frame.columns], frame.to_dict("split")["data"])
