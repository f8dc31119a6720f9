"""Tables for notebooks, in which users' text stays text."""

import html
from typing import TYPE_CHECKING, Any

from conceptax.datasets.names import printable

if TYPE_CHECKING:
    import pandas as pd

_ROWS_SHOWN = 60
# MathJax 2 and 3 skip these classes, and by default every version skips <code>.
_NO_MATH = "tex2jax_ignore mathjax_ignore"


def html_table(frame: "pd.DataFrame", caption: str = "", rows: int = _ROWS_SHOWN) -> str:
    """The frame's first rows, less its index, as HTML in which no markup or TeX takes effect."""
    shown = frame.head(rows)
    if len(frame) > rows:
        caption = f"{caption} (the first {rows:,} of {len(frame):,} rows)".strip()
    head = "".join(f"<th>{_text(name)}</th>" for name in frame.columns)
    cells = shown.astype(object).where(shown.notna(), "").itertuples(index=False, name=None)
    body = "".join(f"<tr>{''.join(map(_cell, row))}</tr>" for row in cells)
    title = f"<caption>{_text(caption)}</caption>" if caption else ""
    return (
        f'<table class="dataframe {_NO_MATH}">{title}'
        f"<thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>"
    )


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"<td>{value:,.0f}</td>" if abs(value) >= 1000 else f"<td>{value:.3g}</td>"
    return f"<td>{_text(value)}</td>"


def _text(value: Any) -> str:
    text = html.escape(printable(str(value)))
    return f"<code>{text}</code>" if "$" in text or "\\" in text else text
