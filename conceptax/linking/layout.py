"""How a mention sits in its text: a dateline, a row of scores or a sentence.

These are the same for all of its candidates, and tell the network which kind to expect.
"""

from collections.abc import Callable

import numpy as np

from conceptax.linking.features import Features
from conceptax.linking.table import CandidateTable

_TOKEN_KINDS: dict[str, Callable[[str], bool]] = {
    "number": str.isdigit,
    "line_end": "\n".__eq__,
    "word": str.islower,
    "name": str.isupper,
    "comma": ",".__eq__,
    "bracket": "(".__eq__,
}


def layout_features(table: CandidateTable) -> Features:
    features = {}
    for side, name in enumerate(("before", "after")):
        initials = [each[side][0][0] for each in table.neighbouring_tokens]
        for kind, test in _TOKEN_KINDS.items():
            features[f"{kind}_{name}"] = np.fromiter(map(test, initials), bool)
    words = np.fromiter(map(len, table.text_words), int)[table.document] + 1
    features |= {
        "capitals": np.fromiter(map(str.isupper, table.surfaces), bool),
        "words": np.log(np.fromiter(map(len, table.surface_words), int).clip(1)),
        "early": 100 / (100 + np.array([each.start for each in table.mentions])),
        "crowded": np.minimum(3 * np.bincount(table.document)[table.document] / words, 2),
    }
    return {name: values[table.mention] for name, values in features.items()}
