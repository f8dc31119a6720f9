# %% [markdown]
# # Your own relatedness model
#
# The source paper uses raw cosine as the probability that a neighbour is related, and asks for
# something better. Here we write a model, fit it, and put it beside the others.
#
# The documents are simulated from the bundled knowledge base. Where `CONCEPTAX_DATA` is set they
# are CoNLL-2003's named entities, with the Hearst counts.

# %%
import functools
import os
from pathlib import Path

import arviz as az
import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist

import conceptax as cx
from conceptax import plots

if data := os.environ.get("CONCEPTAX_DATA"):
    kb = cx.load_kb(Path(data, "kb/hearst_counts.txt.gz"), "instance,concept,count")
    archive = Path(data, "concepts/conll2003.tar.xz")
    labels = cx.fit_class_map(cx.read_conll(archive, "train"), kb)
    documents = cx.read_conll(archive, "testa")
else:
    kb, labels = cx.load_kb(), None
    documents = cx.simulate_documents(kb, 600)
train, test = documents[::2], documents[1::2]

# %% [markdown]
# ## Ten lines
#
# A model is a function of the pairs' features. It returns r, and if it likes a power on the
# evidence, which keeps long documents from becoming too sure.


# %%
def overlap(pairs: cx.Pairs) -> tuple[jax.Array, jax.Array]:
    bias = numpyro.sample("bias", dist.Normal(0, 2))
    slope = numpyro.sample("slope", dist.Normal(0, 2))
    power = numpyro.sample("power", dist.Beta(2, 2))
    logit = bias + slope * pairs.neighbour_overlap - jnp.log1p(pairs.distance)
    return jax.nn.sigmoid(logit), power


fits = {"overlap": cx.fit_relatedness(overlap, train, kb, labels=labels, progress=False)}
fits["overlap"].summary().round(2)

# %% [markdown]
# ## One over sentence embeddings
#
# `vectors` takes any function from terms to vectors. This one runs all-MiniLM-L6-v2, which it
# downloads from Hugging Face (90 MB); `SentenceTransformer(name).encode` would do as well.

# %%
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

repository = "Xenova/all-MiniLM-L6-v2"
tokenizer = Tokenizer.from_file(hf_hub_download(repository, "tokenizer.json"))
tokenizer.no_padding()
encoder = onnxruntime.InferenceSession(hf_hub_download(repository, "onnx/model.onnx"))


@functools.cache
def embed_one(term: str) -> np.ndarray:
    ids = np.array([tokenizer.encode(term).ids])
    inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": 0 * ids}
    return encoder.run(None, inputs)[0][0].mean(0)


def by_meaning(pairs: cx.Pairs) -> tuple[jax.Array, jax.Array]:
    relatedness, power = overlap(pairs)
    weight = numpyro.sample("meaning", dist.Normal(0, 5))
    logit = jax.scipy.special.logit(relatedness) + weight * (pairs.vector_cosine - 0.3)
    return jax.nn.sigmoid(logit), power


fits["with embeddings"] = cx.fit_relatedness(
    by_meaning,
    train,
    kb,
    labels=labels,
    vectors=lambda terms: [*map(embed_one, terms)],
    progress=False,
)
fits["with embeddings"].summary().round(2)

# %% [markdown]
# ## By leave-one-out, with documents as the observations

# %%
for name in ("constant", "logistic"):
    fits[name] = cx.fit_relatedness(name, train, kb, labels=labels, progress=False)
az.compare({name: fit.trace for name, fit in fits.items()})

# %% [markdown]
# ## On held-out documents
#
# The baselines come for free. The last row shuffles the context, which should undo a real gain.

# %%
comparison = cx.compare_relatedness(fits, test, kb, tune_on=train, labels=labels)
comparison.summary("cosine")

# %%
plots.plot_comparison(comparison, "log_loss", baseline="cosine");
# %% [markdown]
# A fit goes wherever `relatedness` is asked for.

# %%
cx.conceptualize(["java", "sumatra"], kb, relatedness=fits["overlap"])
