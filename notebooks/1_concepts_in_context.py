# %% [markdown]
# # Concepts in context
#
# What a term is depends on its company. This notebook uses the bundled knowledge base, which is
# made from WordNet, or the Hearst counts where `CONCEPTAX_DATA` names the folder of data sets.

# %%
import os
from pathlib import Path

import matplotlib.pyplot as plt

import conceptax as cx
from conceptax import plots

if data := os.environ.get("CONCEPTAX_DATA"):
    kb = cx.load_kb(Path(data, "kb/hearst_counts.txt.gz"), "instance,concept,count")
else:
    kb = cx.load_kb()
kb

# %% [markdown]
# ## China and India, then Brazil
#
# Alone, *china* may be a country or crockery. `conceptualize_set` asks what a whole set of terms
# is, by plain naive Bayes (Eq. 2).

# %%
kb.concepts("china", top=6)

# %%
for terms in (["china", "india"], ["china", "india", "brazil"], ["china", "porcelain"]):
    print(cx.conceptualize_set(terms, kb))

# %% [markdown]
# ## Which neighbours decided?
#
# A document mixes concepts, so only some neighbours share a term's. `conceptualize` sums over
# every subset of them (Eq. 6). This is the paper's rule, `cosine`; the default, `learned`, is more
# cautious.

# %%
result = cx.conceptualize(["mercury", "zinc", "copper", "mars", "oak", "maple"], kb, "cosine")
result

# %% [markdown]
# *Relatedness* is the prior chance that a neighbour shares the term's concept. *Inclusion* is the
# posterior chance: *mars* could have been related to *mercury*, but the metals explain it away.

# %%
result.explain("mercury")

# %%
_, (left, right) = plt.subplots(1, 2, figsize=(9, 4.4), layout="constrained")
plots.plot_neighbours(result, "relatedness", ax=left)
plots.plot_neighbours(result, "inclusion", ax=right);
# %% [markdown]
# ## How sure are the counts?
#
# A term's concept probabilities have a Dirichlet over its counts. WordNet's weights are no sample,
# so its intervals show only how little is known of a term.

# %%
plots.plot_concepts(cx.conceptualize(["mercury", "venus", "mars"], kb), "mercury");
# %% [markdown]
# With real counts, a term seen four times is far less certain than one seen 4,000 times.

# %%
counted = cx.kb_from_counts(
    [
        ("fruit", "rare", 3),
        ("colour", "rare", 1),
        ("fruit", "common", 3000),
        ("colour", "common", 1000),
    ]
)
cx.conceptualize(["rare", "common"], counted, "none", interval=0.9).to_frame().round(3)
