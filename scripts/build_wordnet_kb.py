"""Make the bundled knowledge base from WordNet 3.0.

    uv run python scripts/build_wordnet_kb.py [FOLDER]

FOLDER holds `data.noun` and `index.sense` (Debian: wordnet-base and wordnet-sense-index).
"""

import sys

from conceptax.datasets.kb_sources import BUNDLED, PACKAGE_DATA
from conceptax.datasets.wordnet import read_wordnet

if __name__ == "__main__":
    kb = read_wordnet(*sys.argv[1:]).to_kb()
    kb.save(PACKAGE_DATA / BUNDLED)
    print(kb)
