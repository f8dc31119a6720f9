"""conceptax concepts"""

from collections.abc import Iterable, Iterator
from itertools import batched
from typing import Annotated, Any

import typer

import conceptax as cx
from conceptax.cli.options import Encoding, Json, Kb, Top, keep_compiled_code
from conceptax.cli.output import print_frame, print_table, say, write_json_lines
from conceptax.errors import require

_DOCUMENTS_AT_ONCE = 1024


def concepts(
    terms: Annotated[list[str] | None, typer.Argument(metavar="[TERM]...")] = None,
    input_file: Annotated[
        str | None,
        typer.Option(
            "--input", metavar="FILE", help="JSON Lines of documents; - reads standard input."
        ),
    ] = None,
    text: Annotated[
        str | None,
        typer.Option(
            "--text", metavar="TEXT", help="Raw text to find terms in; - reads standard input."
        ),
    ] = None,
    kb: Kb = None,
    relatedness: Annotated[
        str,
        typer.Option(
            metavar="R", help="none, all, threshold:0.2, pmi:2, cosine, learned, or a saved model."
        ),
    ] = "learned",
    top: Top = 5,
    interval: Annotated[
        float | None, typer.Option(metavar="MASS", help="Add credible intervals, such as 0.9.")
    ] = None,
    explain: Annotated[
        str | None, typer.Option(metavar="TERM", help="Show which neighbours decided this term.")
    ] = None,
    together: Annotated[
        bool, typer.Option("--together", help="The concept of the whole set of terms (Eq. 2).")
    ] = False,
    as_json: Json = False,
    language: Annotated[str, typer.Option(metavar="CODE", help="The language of raw text.")] = "en",
    encoding: Encoding = "utf-8",
) -> None:
    """Infer each term's concepts, with the other terms as its context.

    Example: conceptax concepts mercury zinc copper
    """
    require(
        bool(terms) + (input_file is not None) + (text is not None) == 1,
        "give terms, --text TEXT or --input FILE, but only one of them",
    )
    require(
        bool(together) + (explain is not None) + (interval is not None) < 2,
        "--together, --explain and --interval cannot be combined",
    )
    require(explain is None or input_file is None, "--explain needs terms or --text, not --input")
    require(not together or relatedness == "learned", "--together uses no --relatedness")
    keep_compiled_code()
    from conceptax.inference.presets import as_relatedness

    base, model = cx.load_kb(kb), as_relatedness(relatedness)
    documents = _documents(terms, text, input_file, encoding, language)
    as_json = as_json or input_file is not None
    if terms and not any(term in base for term in terms):
        say("the knowledge base has none of these; --text finds terms and plurals in a sentence")

    if explain is not None:
        result = cx.conceptualize(next(iter(documents)), base, model, top)
        require(explain in result, f"--explain {explain!r} is not among the terms")
        require(result[explain].known, f"the knowledge base lacks {explain!r}")
        say(repr(result[explain]))
        print_frame(result.explain(explain), as_json)
        return
    records: Iterable[dict[str, Any]]
    if together:
        records = (
            {"id": each.id, "terms": [cx.conceptualize_set(each, base, top).to_record()]}
            for each in documents
        )
    else:
        records = (
            record
            for batch in batched(documents, _DOCUMENTS_AT_ONCE)
            for record in cx.conceptualize_many(
                batch, base, model, top, interval=interval
            ).to_records()
        )
    if as_json:
        write_json_lines(records)
    else:
        columns = ["concept", "p", *(["lower", "upper"] if interval else [])]
        print_table(["term", *columns], _rows(records, columns))


def _documents(
    terms: list[str] | None, text: str | None, input_file: str | None, encoding: str, language: str
) -> Iterable["cx.Document"]:
    from conceptax.datasets.documents import MAX_TEXT, stream_documents
    from conceptax.datasets.files import open_text

    if input_file is not None:
        return stream_documents(input_file, encoding, language)
    if text == "-":
        with open_text(text, encoding, newline="") as opened:  # offsets count \r too
            text = opened.read(MAX_TEXT + 1)
        require(len(text) <= MAX_TEXT, f"the text is over the limit of {MAX_TEXT:,} characters")
    return [cx.Document(terms or [], text=text, language=language)]


def _rows(records: Iterable[dict[str, Any]], columns: list[str]) -> Iterator[list[Any]]:
    for record in records:
        for term in record["terms"]:
            for rank, concept in enumerate(term["concepts"] or [{"concept": "(unknown)"}]):
                yield ["" if rank else term["term"], *(concept.get(name, "") for name in columns)]
