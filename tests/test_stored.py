"""Files that earlier versions wrote must keep their meaning.

When a format's version rises, add a folder and keep the old ones:

    python -m tests.test_stored tests/stored/NAME
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import pytest

import conceptax as cx
from tests.linking_world import invented

FOLDERS = sorted(Path(__file__).with_name("stored").glob("*"))
CORPUS = [[["oak", "elm"], ["elm", "ash", "oak"]], [["tin", "zinc"], ["oak"], ["zinc"]]] * 4
LINKERS = ["joint", "perceptron-topics", "weasel"]
COUNTS = [("fruit", "apple", 6), ("company", "apple", 2), ("fruit", "pear", 2)]


def link_probabilities(file):
    links = cx.link(invented(2, 1), file)
    return [each.p for document in links for link in document.mentions for each in link.candidates]


def resumed_log_joint(file):
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copy(file, scratch)
        model = cx.fit_topics(CORPUS, 2, sweeps=12, warmup=2, shards=1, checkpoint=copy)
    return sorted(model.log_joint[:, :6].ravel().tolist())


def topic_numbers(file):
    model = cx.load_topics(file)
    parts = model.theta, model.phi, model.coherence(), *model.sentence_probabilities([1])
    return [value for part in parts for value in part.ravel().tolist()]


READINGS = {
    "kb": lambda file: cx.conceptualize(["Apple", "pear"], file, "cosine").to_frame().p.tolist(),
    "relatedness": lambda file: (
        cx.conceptualize(["java", "bali"], None, file, 3).to_frame().p.tolist()
    ),
    "topics": topic_numbers,
    "checkpoint": resumed_log_joint,
} | dict.fromkeys(LINKERS, link_probabilities)


@pytest.mark.parametrize("name", READINGS)
@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_stored_file_gives_what_it_gave(folder, name):
    expected = json.loads((folder / "expected.json").read_text())[name]
    assert READINGS[name](folder / name) == pytest.approx(expected, abs=1e-4)


def write(folder):
    folder.mkdir(parents=True)
    cx.kb_from_counts(COUNTS).save(folder / "kb")
    documents = cx.simulate_documents(count=20)
    cx.fit_relatedness("logistic", documents, chains=1, draws=8).save(folder / "relatedness")
    topics = cx.fit_topics(
        CORPUS, 2, sweeps=6, warmup=2, shards=1, checkpoint=folder / "checkpoint"
    )
    topics.save(folder / "topics")
    for name in LINKERS:
        cx.fit_linker(invented(12, 0), None, name, steps=10).save(folder / name)
    expected = {name: read(folder / name) for name, read in READINGS.items()}
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")


if __name__ == "__main__":
    write(Path(sys.argv[1]))
