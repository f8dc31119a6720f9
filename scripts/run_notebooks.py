"""Run the notebooks from their `.py` sources.

    uv run --group notebooks python scripts/run_notebooks.py [--write | --data] [NAME...]

`--write` stores each `.ipynb` with its outputs. `--data` lets them use `CONCEPTAX_DATA`.
"""

import argparse
import os
from pathlib import Path

import jupytext
import nbclient
import nbformat

FOLDER = Path(__file__).parents[1] / "notebooks"


def run(source: Path, write: bool) -> None:
    notebook = jupytext.read(source)
    notebook.metadata = {
        "kernelspec": {"name": "python3", "display_name": "Python 3", "language": "python"}
    }
    nbclient.NotebookClient(notebook, timeout=600, record_timing=False).execute()
    for number, cell in enumerate(notebook.cells):
        cell.id = f"cell-{number}"
        if "outputs" in cell:
            # Warnings and download bars hold the paths of whoever ran the notebook.
            cell.outputs = [each for each in cell.outputs if each.get("name") != "stderr"]
    if write:
        nbformat.write(notebook, source.with_suffix(".ipynb"))
        return
    stored = nbformat.read(source.with_suffix(".ipynb"), nbformat.NO_CONVERT)
    if [cell.source for cell in stored.cells] != [cell.source for cell in notebook.cells]:
        raise SystemExit(f"{source.stem}.ipynb is out of date; run this script with --write")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    # Stored outputs must show no text of the research data sets.
    either = parser.add_mutually_exclusive_group()
    either.add_argument("--write", action="store_true")
    either.add_argument("--data", action="store_true")
    parser.add_argument("names", nargs="*", default=[""])
    options = parser.parse_args()
    if not options.data:
        os.environ.pop("CONCEPTAX_DATA", None)
    for name in options.names:
        for source in sorted(FOLDER.glob(f"{name}*.py")):
            print(source.name, flush=True)
            run(source, options.write)
