"""Options and set-up that several commands share."""

from typing import Annotated

import typer

Kb = Annotated[
    str | None,
    typer.Option(
        "--kb",
        metavar="KB",
        help="A name (wordnet, hearst), a built folder or a counts file.  [default: wordnet]",
    ),
]
Json = Annotated[bool, typer.Option("--json", help="Write JSON Lines instead of a table.")]
Top = Annotated[int, typer.Option(min=0, metavar="N", help="How many to show; 0 shows all.")]
Encoding = Annotated[str, typer.Option(metavar="NAME", help="The input's text encoding.")]
Seed = Annotated[
    int,
    typer.Option(min=0, max=2**32 - 1, metavar="S", help="The same seed gives the same result."),
]


def keep_compiled_code() -> None:
    """Let later commands reuse this one's compilations. The library leaves JAX's settings alone."""
    import jax

    from conceptax.datasets.kb_sources import cache_folder

    if jax.config.jax_compilation_cache_dir is None:
        folder = cache_folder() / "compiled"
        try:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        except OSError:
            return  # without a writable cache, commands only start more slowly
        jax.config.update("jax_compilation_cache_dir", str(folder))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
