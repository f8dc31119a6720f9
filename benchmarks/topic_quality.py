"""The blocked mode against the exact one, and what the warm-up and learned priors do.

uv run python -m benchmarks.topic_quality
"""

import tarfile

import numpy as np

import conceptax as cx
from benchmarks.common import data_path, report
from benchmarks.synthetic import zipf_corpus


def reuters() -> cx.Corpus:
    """CoNLL-2003's training text, whose tables and datelines repeat nearly word for word."""
    with tarfile.open(data_path("concepts/conll2003.tar.xz")) as archive:
        text = archive.extractfile("eng.train").read().decode()
    return cx.make_corpus(
        [
            [
                [line.split()[0].lower() for line in sentence.splitlines() if line[:1].isalpha()]
                for sentence in document.split("\n\n")[1:]
            ]
            for document in text.split("-DOCSTART-")[1:]
        ]
    )


def against_exact(corpora: dict[str, cx.Corpus]) -> None:
    modes = {
        "exact": {"exact": True},
        "blocks": {"shards": 1},
        "blocks, 2 shards": {"shards": 2},
        "blocks, 8 shards": {"shards": 8},
    }
    rows = [
        {"corpus": name}
        | {
            mode: cx.fit_topics(corpus, 20, sweeps=100, chains=3, alpha=0.1, beta=0.01, **options)
            .log_joint[:, -1]
            .mean()
            for mode, options in modes.items()
        }
        for name, corpus in corpora.items()
    ]
    report(
        "Log joint a token after 100 sweeps: K = 20, α = 0.1, β = 0.01, mean of three chains", rows
    )


def settings(corpora: dict[str, cx.Corpus]) -> None:
    choices = {
        "defaults": {},
        "no warm-up": {"warmup": 0},
        "fixed priors": {"alpha": 0.1, "beta": 0.01},
    }
    rows = []
    for name, corpus in corpora.items():
        number = np.arange(len(corpus))
        train, test = corpus.select(number[number % 5 > 0]), corpus.select(number[::5])
        for choice, options in choices.items():
            model = cx.fit_topics(train, 20, sweeps=100, chains=3, **options)
            table = model.to_frame()
            rows.append(
                {
                    "corpus": name,
                    "settings": choice,
                    "log joint": model.log_joint[:, -1].mean(),
                    "perplexity": model.perplexity(test),
                    "NPMI": table.coherence.mean(),
                    "stability": table.stability.mean(),
                    "largest topic": table.share.max(),
                }
            )
    report("K = 20, 100 sweeps, three chains, a fifth held out", rows)


if __name__ == "__main__":
    reviews = cx.read_corpus(data_path("topics/movie-reviews.jsonl.gz"))
    real = {"Reuters news": reuters(), "movie reviews": reviews}
    settings({"twenty planted topics": zipf_corpus(600_000, 5_000)} | real)
    against_exact({"twenty reviews": reviews.select(range(20))} | real)
