"""Interrupted and outdated runs resume without losing or mixing trials."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

from cesn_runner.registry.components import get_component
from tests.support.paths import FIXTURE_DIRECTORY

SWEEP = (
    "-m task=denoise_impulse model=random model.nodes=100 model.leak_rate=0.5,0.9 task.delay=0,2 "
    "task.train_steps=8000 task.test_steps=500 repeats=30 compare=[] plots=false"
)
SWEEP_TRIAL_COUNT = 120
SHORT_TRIALS = (
    "task=denoise_impulse model=random model.nodes=10 model.degree=3 task.train_steps=100 "
    "task.test_steps=100 compare=[] plots=false jobs=2"
)


def restore_sigint_handler():
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@contextmanager
def start_run(arguments, preexec_fn=restore_sigint_handler):
    command = [sys.executable, "-m", "cesn_runner", *arguments.split(), "output_dir=interrupted"]
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        command, preexec_fn=preexec_fn, start_new_session=True, **options
    ) as process:
        try:
            yield process
        finally:
            process.kill()


def wait_until(process, get_value):
    while process.poll() is None:
        if value := get_value():
            return value
        time.sleep(0.005)
    raise AssertionError("the run ended too early")


def find_run_directory(min_trial_count):
    for journal in Path("interrupted").glob("*/trials.jsonl"):
        if journal.read_bytes().count(b"\n") >= min_trial_count:
            return journal.parent
    return None


def assert_resumes_to_full_results(cesn, directory):
    lines = (directory / "trials.jsonl").read_text().split("\n")
    finished_count = sum(line.endswith("}]]") for line in lines)
    assert 0 < finished_count < SWEEP_TRIAL_COUNT
    results = cesn("resume", directory).results
    log = (directory / "run.log").read_text()
    assert f"running {SWEEP_TRIAL_COUNT - finished_count} trials" in log
    pd.testing.assert_frame_equal(results, cesn(SWEEP).results, rtol=1e-6)


def set_stored_version(directory, entry, version):
    plan = json.loads((directory / "plan.json").read_text())
    plan["numerics"][entry] = version
    (directory / "plan.json").write_text(json.dumps(plan))


@pytest.mark.parametrize("signal_number", [signal.SIGINT, signal.SIGKILL])
def test_run_resumes_after_signal(cesn, signal_number):
    with start_run(SWEEP) as process:
        directory = wait_until(process, lambda: find_run_directory(6))
        process.send_signal(signal_number)
        error = process.communicate()[1]
    if signal_number == signal.SIGINT:
        assert error == f"error: interrupted; finished trials are kept: cesn resume {directory}\n"
    assert_resumes_to_full_results(cesn, directory)


def test_run_resumes_after_full_disk(cesn):
    import resource

    cesn(SWEEP, "repeats=1")  # caches the kernels before the file size is limited
    with start_run(
        SWEEP, lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (12_000, 12_000))
    ) as process:
        error = process.communicate()[1]
    assert process.returncode == 1
    assert error.count("\n") == 1
    assert "cesn resume" in error
    assert_resumes_to_full_results(cesn, next(Path("interrupted").iterdir()))


def test_trials_of_other_library_version_are_plotted_but_recomputed_on_resume(cesn):
    complete = cesn(SWEEP, "repeats=2")
    directory, expected = complete.run_directory, complete.results
    set_stored_version(directory, "numpy", "1.0")
    journal = directory / "trials.jsonl"
    truncated = journal.read_text()[:-20]
    journal.write_text(truncated)
    assert len(cesn("plot", directory).results) == 7

    resumed = cesn("resume", directory)
    assert "computed: numpy." in resumed.err
    assert (directory / "run.log").read_text().count("running 8 trials") == 2
    assert (directory / "trials.outdated-1.jsonl").read_text() == truncated
    pd.testing.assert_frame_equal(resumed.results, expected)
    assert not cesn("resume", directory).err


def test_only_trials_of_changed_component_are_recomputed(cesn, monkeypatch):
    directory = cesn(SHORT_TRIALS, "repeats=3 compare=[ring]").run_directory
    monkeypatch.setitem(vars(get_component("graph", "er_cesn")), "version", 99)
    assert not cesn("resume", directory).err
    monkeypatch.setitem(vars(get_component("graph", "ring")), "version", 99)
    resumed = cesn("resume", directory)
    assert "the graph ring" in resumed.err
    assert "running 3 trials" in (directory / "run.log").read_text()
    assert len(resumed.results) == 6


@pytest.mark.parametrize("is_outdated", [False, True])
@pytest.mark.parametrize("changed_file", ["pairs.csv", "matrix.npy"])
def test_changed_data_is_rejected_and_journal_is_kept(cesn, changed_file, is_outdated):
    def write_file(name, seed):
        values = np.random.default_rng(seed).normal(size=(600, 2))
        if name == "matrix.npy":
            np.save(name, values[:50].reshape(10, 10))
        else:
            pd.DataFrame(values, columns=["x", "y"]).to_csv(name, index=False)

    write_file("pairs.csv", 0)
    write_file("matrix.npy", 0)
    arguments = "task=file input=pairs.csv column=x target=y model=custom matrix=matrix.npy"
    directory = cesn(arguments, "repeats=2 compare=[] plots=false").run_directory
    journal = directory / "trials.jsonl"
    truncated = journal.read_text()[:-20]
    journal.write_text(truncated)
    if is_outdated:
        set_stored_version(directory, "numpy", "1.0")
    write_file(changed_file, 1)
    assert "changed since" in cesn("resume", directory, status=2).err
    assert journal.read_text() == truncated


@pytest.mark.parametrize("command", ["run", "figures", "tune"])
def test_format_1_directory_is_plotted(cesn, command):
    shutil.copytree(FIXTURE_DIRECTORY / "format_1" / "runs" / command, "old")
    expected = pd.read_csv("old/results.csv")
    Path("old/results.csv").unlink()
    pd.testing.assert_frame_equal(cesn("plot old").results, expected)


@pytest.mark.parametrize("victim", ["group", "parent", "worker"])
def test_no_worker_process_outlives_a_stopped_run(cesn, victim):
    def find_workers():
        children = psutil.Process(process.pid).children()
        workers = [child for child in children if "LokyProcess" in " ".join(child.cmdline())]
        initialized = [worker for worker in workers if worker.num_threads() > 1]
        return initialized if len(initialized) == 2 else None

    with start_run(f"{SHORT_TRIALS} repeats=20000") as process:
        directory = wait_until(process, lambda: find_run_directory(50))
        workers = wait_until(process, find_workers)
        if victim == "group":  # as Ctrl-C does
            os.killpg(process.pid, signal.SIGINT)
        else:
            (process if victim == "parent" else workers[0]).kill()
        error = process.communicate(timeout=60)[1]  # waits for every process that holds the pipe
    if victim != "parent":
        assert error.count("\n") == 1, error
        assert error.endswith(f"; finished trials are kept: cesn resume {directory}\n")
