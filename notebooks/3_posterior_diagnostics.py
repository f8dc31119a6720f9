# %% [markdown]
# # Checking a posterior
#
# Every fit has an ArviZ trace. We check one model before and after fitting, then watch a fit go
# wrong. The documents are simulated from the bundled knowledge base, or from the Hearst counts
# where `CONCEPTAX_DATA` is set.

# %%
import os
import warnings
from pathlib import Path

import arviz as az
import jax
import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np
import numpyro
import numpyro.distributions as dist
from numpyro.infer import Predictive

import conceptax as cx
from conceptax import plots

plt.rc("axes", prop_cycle=plt.cycler(color=plots.COLOURS))

if data := os.environ.get("CONCEPTAX_DATA"):
    kb = cx.load_kb(Path(data, "kb/hearst_counts.txt.gz"), "instance,concept,count")
else:
    kb = cx.load_kb()
train, test = cx.simulate_documents(kb, 150), cx.simulate_documents(kb, 600, seed=1)


def curve(pairs: cx.Pairs) -> jax.Array:
    bias = numpyro.sample("bias", dist.Normal(0, 2))
    slope = numpyro.sample("slope", dist.Normal(0, 2))
    return jax.nn.sigmoid(bias + slope * pairs.cosine)


nuts = cx.fit_relatedness(curve, train, kb, "nuts", progress=False)
svi = cx.fit_relatedness(curve, train, kb, "svi", progress=False)

# %% [markdown]
# ## Prior and posterior predictive checks
#
# A model is a NumPyro program, so `Predictive` runs it. First, the curves that it allows.

# %%
grid = cx.Pairs(cosine=jnp.linspace(0, 1, 50))


def recorded() -> None:
    numpyro.deterministic("r", curve(grid))


prior = Predictive(recorded, num_samples=40)(jax.random.key(0))
posterior = Predictive(recorded, nuts.thinned(40))(jax.random.key(0))
_, ax = plt.subplots(figsize=(5, 3.5), layout="constrained")
for draws, colour, label in (
    (prior, "#bbbbbb", "prior"),
    (posterior, plots.COLOURS[0], "posterior"),
):
    ax.plot(grid.cosine, draws["r"].T, color=colour, linewidth=0.7)[0].set_label(label)
ax.set(xlabel="cosine", ylabel="relatedness")
ax.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2, frameon=False);
# %% [markdown]
# Then the data. For each draw we redraw every gold concept from the model, and count how often it
# is the concept that the term would have had alone. The observed share is lower than in any
# replicate, and the check has found a real misfit: Eq. (1) lets a term name its own concept, which
# the simulation never does. That also explains the collapse of "no context" in the calibration
# plot below.

# %%
alone = cx.conceptualize_many(train, kb, "none", top=1).to_frame()
alone["gold"] = [gold and gold[0] for each in train for gold in each.gold]
alone = alone.dropna(subset="gold")
generator = np.random.default_rng(0)


def replicated_shares(draws: dict[str, np.ndarray]) -> list[float]:
    shares = []
    for number in range(40):
        one = cx.Relatedness(
            curve, draws={name: draws[name][number : number + 1] for name in ("bias", "slope")}
        )
        chance = (
            alone[["document", "index", "concept"]]
            .merge(cx.conceptualize_many(train, kb, one).to_frame())
            .p
        )
        shares.append((generator.random(len(chance)) < chance).mean())
    return shares


_, ax = plt.subplots(figsize=(5, 3), layout="constrained")
ax.hist(replicated_shares(prior), 15, color="#bbbbbb", label="prior")
ax.hist(
    replicated_shares(nuts.thinned(40)), 5, color=plots.COLOURS[0], alpha=0.8, label="posterior"
)
ax.axvline((alone.concept == alone.gold).mean(), color="black", label="observed")
ax.set(xlabel="share of terms whose concept is the one they have alone", ylabel="draws")
ax.legend();
# %% [markdown]
# ## R-hat, ESS, trace and rank plots

# %%
az.summary(nuts.trace)

# %%
az.plot_trace(nuts.trace, figure_kwargs={"figsize": (9, 2.6), "layout": "constrained"});
# %%
az.plot_rank(nuts.trace, figure_kwargs={"figsize": (9, 2.6), "layout": "constrained"});
# %% [markdown]
# ## SVI against NUTS

# %%
_, ax = plt.subplots(figsize=(4.5, 4), layout="constrained")
for fit, colour, marker in ((nuts, plots.COLOURS[0], "o"), (svi, plots.COLOURS[1], "x")):
    ax.scatter(
        fit.draws["bias"][::4],
        fit.draws["slope"][::4],
        12,
        colour,
        marker=marker,
        alpha=0.6,
        label=fit.info.method,
    )
ax.set(xlabel="bias", ylabel="slope")
ax.legend();
# %% [markdown]
# ## Calibration on held-out documents

# %%
comparison = cx.compare_relatedness({"curve": nuts}, test, kb, tune_on=train)
plots.plot_reliability(
    {name: comparison.predictions[name] for name in ("no context", "cosine", "curve")}
);

# %% [markdown]
# ## A fit that goes wrong
#
# Here the data can tell only the product of two parameters, so the posterior is a thin, curved
# ridge. The fit warns, `problems` says why, and the divergences mark where NUTS lost its way.


# %%
def unidentified(pairs: cx.Pairs) -> jax.Array:
    first = numpyro.sample("first", dist.Normal(0, 10))
    second = numpyro.sample("second", dist.Normal(0, 10))
    return jax.nn.sigmoid(first * second + 0 * pairs.cosine)


with warnings.catch_warnings(action="ignore"):
    bad = cx.fit_relatedness(
        unidentified, train[:40], kb, "nuts", warmup=100, draws=200, progress=False
    )
bad.problems

# %%
diverged = bad.trace["sample_stats"]["diverging"].to_numpy().ravel()
_, ax = plt.subplots(figsize=(4.5, 4), layout="constrained")
for chosen, marker, label in ((~diverged, ".", "draws"), (diverged, "x", "divergences")):
    ax.scatter(bad.draws["first"][chosen], bad.draws["second"][chosen], marker=marker, label=label)
ax.set(xlabel="first", ylabel="second")
ax.legend();
