# %% [markdown]
# # Entity linking
#
# Both source papers exist to link mentions to entities. We run their methods beside the joint
# model. The examples below are few, and model-labelled, so they show how things work and measure
# nothing. Where `CONCEPTAX_DATA` is set, the documents are MSNBC and AQUAINT.

# %%
import os
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

import conceptax as cx
from conceptax import plots

# Each name's entities, the most popular first: a description, and two sentences that mean it.
SENSES = {
    "Mercury": {
        "planet": (
            "is the planet nearest the Sun.",
            "The probe left Venus to orbit Mercury, close to the Sun.",
            "Mercury is a small, rocky planet.",
        ),
        "element": (
            "is a toxic liquid metal and chemical element.",
            "Mercury and lead are toxic metals.",
            "The thermometer leaked liquid Mercury.",
        ),
    },
    "Java": {
        "language": (
            "is a programming language for a virtual machine.",
            "We rewrote the compiler in Java and Python.",
            "Java is the first language that they program in.",
        ),
        "island": (
            "is an island of Indonesia, between Sumatra and Bali.",
            "The ferry runs from Sumatra to Java.",
            "A volcano erupted on the island of Java.",
        ),
    },
    "Jaguar": {
        "cars": (
            "is a British maker of luxury cars.",
            "Jaguar sold fewer cars this year.",
            "She drove her Jaguar to the garage.",
        ),
        "animal": (
            "is a large wild cat of the rain forest.",
            "A Jaguar hunts in the forest at night.",
            "The Jaguar is a bigger cat than the leopard.",
        ),
    },
    "Python": {
        "language": (
            "is a programming language for scripts and data.",
            "The scripts are written in Python.",
            "Python and Java lead the programming charts.",
        ),
        "snake": (
            "is a large snake that squeezes its prey.",
            "The Python swallowed its prey whole.",
            "The zoo keeps a cobra and a Python.",
        ),
    },
    "Amazon": {
        "company": (
            "is a company that sells goods online.",
            "Shares of the company Amazon rose.",
            "He bought the goods online from Amazon.",
        ),
        "river": (
            "is a river that flows through Brazil.",
            "The Nile and the Amazon are long rivers.",
            "Boats sail up the Amazon in Brazil.",
        ),
    },
    "Phoenix": {
        "city": (
            "is a city, the capital of Arizona.",
            "Phoenix is the hottest city in Arizona.",
            "They flew from Denver to Phoenix.",
        ),
        "myth": (
            "is a mythical bird that rises from its ashes.",
            "Like the Phoenix, it rose from the ashes.",
            "The dragon and the Phoenix are mythical beasts.",
        ),
    },
}


def examples(name: str) -> list[cx.MentionDocument]:
    candidates = [
        cx.Candidate(f"{name} ({sense})", rank=rank, description=f"{name} {description}")
        for rank, (sense, (description, *_)) in enumerate(SENSES[name].items(), 1)
    ]
    return [
        cx.MentionDocument(
            text,
            [
                cx.Mention(
                    text.index(name),
                    text.index(name) + len(name),
                    gold=f"{name} ({sense})",
                    candidates=candidates,
                )
            ],
        )
        for sense, (_, *texts) in SENSES[name].items()
        for text in texts
    ]


if data := os.environ.get("CONCEPTAX_DATA"):
    train, test = (
        list(cx.read_mentions(Path(data, f"linking/{name}.jsonl.gz")))
        for name in ("aquaint", "msnbc")
    )
else:
    documents = [each for name in SENSES for each in examples(name)]
    train, test = documents[::2], documents[1::2]

# %% [markdown]
# ## The two papers, and the joint model
#
# The first paper keeps the candidates that match the mention's concepts. The second trains a
# perceptron on nearby words, with and without Sentence-LDA topics. `joint` weighs all such evidence
# together; here it has its shipped weights, which were fitted on the public linking sets, MSNBC
# among them.

# %%
joint = cx.load_linker()
linkers = {name: cx.load_linker(name) for name in ("prior", "concepts")}
for name in ("perceptron", "perceptron-topics"):
    linkers[name] = cx.fit_linker(train, None, name, progress=False)
scores = cx.evaluate_linkers(linkers | {"joint": joint}, test)
scores[["linker", "micro", "micro_lower", "micro_upper", "mentions", "precision"]].round(2)

# %% [markdown]
# ## Its coefficients
#
# The largest, of the second of its two passes.

# %%
weights = pd.Series(joint.trace["posterior"]["weights"].mean(["chain", "draw"]), joint.features)
largest = weights[weights.abs().nlargest(14).index].sort_values()
_, ax = plt.subplots(figsize=(6.5, 4.2), layout="constrained")
ax.barh(largest.index, largest, color=plots.COLOURS[0])
ax.set_xlabel("log odds for each unit of the feature");
# %% [markdown]
# ## Its errors
#
# The mentions to whose right entity it gave least, and what weighed most on the worst of them.

# %%
rows = [
    {
        "document": number,
        "mention": place,
        "gold": given.gold,
        "linked": link.entity,
        "p of gold": sum(each.p for each in link.candidates if each.id == given.gold),
    }
    for number, (document, links) in enumerate(zip(test, joint.link(test), strict=True))
    for place, (given, link) in enumerate(zip(document.mentions, links.mentions, strict=True))
    if given.gold and given.candidates
]
worst = pd.DataFrame(rows).nsmallest(5, "p of gold")
worst.round(2)

# %%
document, mention = worst[["document", "mention"]].iloc[0]
print(test[document].text[:200])
joint.explain(test[document], mention).groupby("candidate", sort=False).head(4).round(2)
