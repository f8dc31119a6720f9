import json
import os
import sys
import warnings
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import jax
import pytest

import conceptax as cx
from conceptax.cli import main


@pytest.fixture(autouse=True, scope="session")
def private_cache(tmp_path_factory):
    os.environ["CONCEPTAX_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="session")
def data():
    if "CONCEPTAX_DATA" not in os.environ:
        pytest.skip("CONCEPTAX_DATA is not set")
    return Path(os.environ["CONCEPTAX_DATA"])


@pytest.fixture(scope="session")
def hearst(data):
    with warnings.catch_warnings(action="ignore"):
        return cx.load_kb(data / "kb/hearst_counts.txt.gz", "instance,concept,count")


@pytest.fixture(scope="session")
def wordnet():
    from conceptax.datasets.wordnet import DEBIAN_FOLDER, read_wordnet

    if not Path(DEBIAN_FOLDER, "index.sense").exists():
        pytest.skip("WordNet's files are not installed")
    return read_wordnet()


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def records(self):
        assert self.status == 0, self.err
        return [json.loads(line) for line in self.out.splitlines()]

    def assert_refused(self, *phrases):
        assert self.status == 2
        assert len(self.err.splitlines()) == 1, self.err
        for phrase in phrases:
            assert str(phrase) in self.err


@pytest.fixture
def run(capsys):
    """Run the command in this process."""

    def command(*arguments):
        with pytest.raises(SystemExit) as stopped:
            main([str(argument) for argument in arguments])
        sys.stdout.flush()
        return Outcome(stopped.value.code, *capsys.readouterr())

    return command


@pytest.fixture
def compilations():
    """A context manager whose list gains an entry for each program that XLA is given."""

    @contextmanager
    def count():
        events = []

        def listen(event, duration, **details):
            if event == "/jax/core/compile/backend_compile_duration":
                events.append(details)

        jax.monitoring.register_event_duration_secs_listener(listen)
        try:
            yield events
        finally:
            jax.monitoring.unregister_event_duration_listener(listen)

    return count
