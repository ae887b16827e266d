import os
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pytest
from hypothesis import settings

from cesn_runner.cli.main import run_command
from cesn_runner.io import ReadOptions, read
from cesn_runner.registry import components

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=40)
settings.load_profile("seeded")

REAL_DATA_DIRECTORY = os.environ.get("CESN_DATA_DIR")


@pytest.fixture(autouse=True)
def disable_downloads(monkeypatch, tmp_path_factory):
    """Name an empty data directory: an explicit one is never filled from the network."""
    monkeypatch.setenv("CESN_DATA_DIR", str(tmp_path_factory.getbasetemp() / "no-data"))


@pytest.fixture(autouse=True)
def unregister_plugin_components():
    """Unregister plugins after each test. A test may call the result to imitate a new process."""

    def unregister_components():
        for component in components.get_plugin_components():
            del components._components[component.kind][component.name]

    yield unregister_components
    unregister_components()


@pytest.fixture
def real_data():
    if not REAL_DATA_DIRECTORY or not Path(REAL_DATA_DIRECTORY, "ecgiddb").is_dir():
        pytest.skip("set CESN_DATA_DIR to test on real recordings")
    return Path(REAL_DATA_DIRECTORY).resolve()


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    """Return a function that writes content to a file, and reads it as a recording."""
    directory = tmp_path_factory.mktemp("files")

    def write_and_read(content, column=None, name="signal.csv", **options):
        (directory / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return read(directory / name, column, ReadOptions(**options))

    return write_and_read


@pytest.fixture
def cesn(tmp_path, monkeypatch, capsys):
    """Return a function that runs a command line in this process, in an empty directory."""
    monkeypatch.chdir(tmp_path)

    def run_cesn(*items, status=0):
        arguments = [argument for item in items for argument in _split_arguments(item)]
        actual_status = run_command(arguments)
        out, err = capsys.readouterr()
        assert actual_status == status, err
        return CommandOutput(out, err)

    return run_cesn


def _split_arguments(item):
    return item.split() if isinstance(item, str) else [str(item)]


class CommandOutput(NamedTuple):
    out: str
    err: str

    @property
    def run_directory(self):
        """The path on the last line of the output."""
        return Path(self.out.splitlines()[-1])

    @property
    def results(self):
        return pd.read_csv(self.run_directory / "results.csv")
