"""Invented documents for the linkers."""

import random

THEMES = {
    "planet": "orbit telescope astronomer crater comet moon",
    "company": "shares profit investor merger market dividend",
    "band": "album guitar concert singer drummer tour",
}
NAMES = ["Mercury", "Saturn", "Titan", "Orion", "Vega"]
FILLER = [f"{a}{b}ium" for a in "bcdfgh" for b in "aeiou"]


def invented(count, seed):
    """Texts whose words tell the theme. Ranks are random, so only context can find the gold."""
    generator, documents = random.Random(seed), []
    for number in range(count):
        theme, text, mentions = generator.choice(list(THEMES)), "", []
        for name in generator.sample(NAMES, 3):
            candidates = [
                {
                    "id": f"{name} ({kind})",
                    "rank": rank,
                    "description": f"{name} is a {kind}. Think of {THEMES[kind]}.",
                    "links": [f"{other} ({kind})" for other in NAMES],
                }
                for rank, kind in enumerate(generator.sample(list(THEMES), 3), 1)
            ]
            span = {"start": len(text), "end": len(text) + len(name)}
            mentions.append(span | {"gold": f"{name} ({theme})", "candidates": candidates})
            words = generator.sample(THEMES[theme].split(), 3) + generator.sample(FILLER, 3)
            text += f"{name} {' '.join(words)}. "
        documents.append({"id": f"d{number}", "text": text, "mentions": mentions})
    return documents
