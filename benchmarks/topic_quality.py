"""The blocked mode against the exact one, and what annealing and learned priors do.

uv run python -m benchmarks.topic_quality
"""

import tarfile

import numpy as np

import conceptax as cx
from benchmarks.common import data_path, report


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


def settings(corpus: cx.Corpus) -> None:
    number = np.arange(len(corpus))
    train, test, rows = corpus.select(number[number % 5 > 0]), corpus.select(number[::5]), []
    for name, priors in {"fixed": {"alpha": 0.1, "beta": 0.01}, "learned": {}}.items():
        for anneal in (0, 10, 25):
            model = cx.fit_topics(train, 20, sweeps=100, anneal=anneal, shards=1, **priors)
            table, log_joint = model.to_frame(), model.log_joint.mean(0)
            rows.append(
                {
                    "priors": name,
                    "anneal": anneal,
                    "log joint at 30": log_joint[29],
                    "at 100": log_joint[-1],
                    "perplexity": model.perplexity(test),
                    "NPMI": table.coherence.mean(),
                    "largest topic": table.share.max(),
                }
            )
    report("Movie reviews, K = 20, a fifth held out", rows)


if __name__ == "__main__":
    reviews = cx.read_corpus(data_path("topics/movie-reviews.jsonl.gz"))
    settings(reviews)
    against_exact(
        {
            "twenty reviews": reviews.select(range(20)),
            "Reuters news": reuters(),
            "movie reviews": reviews,
        }
    )
