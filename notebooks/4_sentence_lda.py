# %% [markdown]
# # Sentence-LDA against LDA
#
# LDA gives each word a topic; Sentence-LDA gives one to each sentence. The corpus is the docstrings
# of SciPy's functions, or the movie reviews where `CONCEPTAX_DATA` is set.

# %%
import importlib
import inspect
import os
from pathlib import Path

import arviz as az
import matplotlib.pyplot as plt
import numpy as np

import conceptax as cx
from conceptax import plots


def scipy_prose() -> list[str]:
    """The paragraphs of each function's docstring, less code and parameter lists."""
    packages = "fft integrate interpolate linalg ndimage optimize signal sparse.csgraph stats"
    texts = []
    for package in packages.split():
        module = importlib.import_module(f"scipy.{package}")
        for _, function in inspect.getmembers(module, inspect.isfunction):
            paragraphs = (inspect.getdoc(function) or "").split("\n\n")
            prose = [
                each
                for each in paragraphs
                if each[:1].isalpha()
                and not any(mark in each for mark in (">>>", " : ", "--", "\\", "Array API"))
            ]
            texts.append("\n\n".join(prose))
    return [text for text in texts if len(text) > 300]


if data := os.environ.get("CONCEPTAX_DATA"):
    corpus = cx.read_corpus(Path(data, "topics/movie-reviews.jsonl.gz"))
else:
    corpus = cx.make_corpus(scipy_prose(), max_share=0.3)
number = np.arange(len(corpus))
train, test = corpus.select(number[number % 5 > 0]), corpus.select(number[::5])
corpus

# %% [markdown]
# ## Convergence
#
# The two log joints are not comparable, since LDA has many more topic assignments to pay for.
# Held-out perplexity is. Sentence-LDA starts with extra topics, and its log joint drops at sweep
# 20, where they are merged.

# %%
models = {
    name: cx.fit_topics(train, 10, unit=unit, chains=3, sweeps=300, progress=False)
    for name, unit in (("Sentence-LDA", "sentence"), ("LDA", "word"))
}
_, axes = plt.subplots(1, 2, figsize=(9, 3), layout="constrained")
for ax, (name, model) in zip(axes, models.items(), strict=True):
    for chain, colour in zip(model.log_joint, plots.COLOURS, strict=False):
        ax.plot(np.arange(10, 300), chain[10:], color=colour, linewidth=1)
    ax.set(
        title=f"{name}: perplexity {model.perplexity(test):.0f}",
        xlabel="sweep",
        ylabel="log joint a token",
    )

# %% [markdown]
# ## Which topics are stable?
#
# Chains often settle in different modes. Topics are matched across chains, and R-hat then shows
# any difference between them, even a small one in a stable topic's size. `stability` says whether
# each chain has the topic at all.

# %%
model = models["Sentence-LDA"]
print(model.verdict)
plots.plot_topics(model);
# %%
table = model.to_frame(5, relevance=0.6)
table.insert(3, "r_hat", az.rhat(model.trace, var_names=["token_share"])["token_share"])
table.round(2)

# %% [markdown]
# ## A new document, sentence by sentence

# %%
text = (
    "We first smooth the signal with a low-pass filter at a cutoff frequency of ten hertz. "
    "Then we solve a linear system, using the LU decomposition of the matrix. "
    "A test of the null hypothesis gives a small p-value for the two samples. "
    "Last, a spline interpolates the curve between the knots."
)
plots.plot_document(model, text);
# %% [markdown]
# ## Choosing K

# %%
cx.compare_topic_counts(corpus, [5, 10, 20, 40], progress=False).round(3)
