"""The report of a run directory that is unfinished or damaged."""

import json

import numpy as np
import pandas as pd
import pytest

from cesn_runner.experiment.run_directory import RunDirectory

RUN = (
    "model=ring model.nodes=30 task.train_steps=600 task.test_steps=300 "
    "repeats=1 compare=[fir] plots=false"
)


def test_plot_of_an_unfinished_run_counts_the_missing_trials(cesn):
    printed = cesn(RUN)
    assert "missing" not in printed.out
    journal = printed.run_directory / "trials.jsonl"
    journal.write_text(journal.read_text().rpartition("\n")[0])
    assert "1 of 2 trials are missing" in cesn("plot", printed.run_directory).out
    assert "1 of 2 trials are missing" in (printed.run_directory / "summary.md").read_text()


def test_damaged_trace_is_reported_and_recomputed(cesn):
    directory = cesn(RUN).run_directory
    path = min(directory.glob("traces/*.npz"))
    content = path.read_bytes()
    expected = RunDirectory(directory).load_trace(path.stem)
    corrupted = content[:500] + b"x" + content[501:]
    for damaged in (b"", b"text", bytes(len(content)), corrupted, content[:900]):
        path.write_bytes(damaged)
        assert RunDirectory(directory).has_damaged_trace(path.stem)
    (warning,) = cesn("plot", directory).err.splitlines()
    assert warning.startswith(f"traces/{path.name} is damaged")
    assert (directory / "traces.png").exists()
    assert not cesn(warning.partition(": cesn ")[2]).err
    np.testing.assert_equal(RunDirectory(directory).load_trace(path.stem), expected)


@pytest.mark.parametrize("line", [b"7", b'["a", 3]', b"[[], []]", b'["KEY", [{}]]', b"\0\xff"])
def test_damaged_journal_line_is_recomputed(cesn, line):
    printed = cesn(RUN)
    expected = printed.results
    journal = printed.run_directory / "trials.jsonl"
    *intact_lines, last_line = journal.read_bytes().split(b"\n")
    damaged_line = line.replace(b"KEY", json.loads(last_line)[0].encode())
    journal.write_bytes(b"\n".join([*intact_lines, damaged_line]))
    pd.testing.assert_frame_equal(cesn("resume", printed.run_directory).results, expected)


def test_damaged_plan_is_reported_in_one_line(cesn):
    directory = cesn(RUN).run_directory
    plan = (directory / "plan.json").read_text()
    keys = ["experiment", "numerics", "directory", "points", "swept", "method", "kind", "label"]
    renamed = [plan.replace(f'"{key}"', '"other"') for key in keys]
    for damaged in ["", "[]", plan[:200], *renamed]:
        (directory / "plan.json").write_text(damaged)
        for command in ("plot", "resume"):
            (error,) = cesn(command, directory, status=2).err.splitlines()
            assert "plan.json" in error
