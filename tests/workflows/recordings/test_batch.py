"""Batches: the summary, failures, and reruns."""

import os
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cesn_runner.cli.recording_commands import report_batch
from cesn_runner.utils.errors import UserError
from cesn_runner.workflows.recordings import batch
from cesn_runner.workflows.recordings.settings import OutputSettings
from tests.io.doubling import double_samples, run_doubling_batch

SETTINGS = OutputSettings(input="in", output="out", plots=False)


@pytest.fixture(autouse=True)
def input_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    for name, amplitude in ("a", 1), ("b", 2), ("c", 3):
        Path(f"in/{name}.csv").write_text("v\n" + f"{amplitude}.5\n-{amplitude}.5\n" * 10)


def get_statuses(result):
    return [file.status for file in result.files]


def test_any_failure_spares_other_files_and_is_counted_last(capsys):
    def fail_on_first(recording):
        if recording.path.name == "a.csv":
            raise ZeroDivisionError("unexpected")
        return double_samples(recording)

    result = batch.process_files(SETTINGS, fail_on_first)
    assert get_statuses(result) == ["failed", "written", "written"]
    assert result.files[0].error == "in/a.csv: ZeroDivisionError: unexpected"
    assert report_batch(result).status == 2
    printed = capsys.readouterr()
    assert "in/b.csv written 20 100.0% out/b.csv" in " ".join(printed.out.split())
    assert printed.err.splitlines()[-1] == "1 of 3 files failed"
    rerun = batch.process_files(SETTINGS, double_samples)
    assert get_statuses(rerun) == ["written", "skipped", "skipped"]
    assert rerun.files[1].removed_fraction == 1


def test_file_name_that_is_not_utf8_is_processed(capsys):
    Path("in/a.csv").rename(os.fsdecode(b"in/a\xe9.csv"))
    Path("in/b.csv").unlink()
    result = run_doubling_batch(input="in", output="out", plots=True)
    assert report_batch(result).status == 0
    assert "a\ufffd.csv" in capsys.readouterr().out
    assert {b"a\xe9.csv", b"a\xe9.png", b"c.csv"} <= set(os.listdir(b"out"))


@pytest.mark.parametrize("changed_file", ["in/b.csv", "out/b.csv", "model.npz", None])
def test_rerun_never_skips_or_replaces_a_different_output(changed_file):
    dependency = Path("model.npz")
    dependency.write_text("model")
    batch.process_files(SETTINGS, double_samples, [dependency])
    settings = SETTINGS
    if changed_file:
        Path(changed_file).write_text("v\n7.5\n8.5\n")
    else:
        settings = OutputSettings(input="in", output="out", plots=False, rate=10)
    content = Path("out/b.csv").read_text()
    with pytest.raises(UserError, match="exists"):
        batch.process_files(settings, double_samples, [dependency])
    assert Path("out/b.csv").read_text() == content


def test_unrelated_file_with_an_output_name_stops_the_batch_before_any_work():
    Path("out").mkdir()
    Path("out/c.csv").write_text("unrelated")
    with pytest.raises(UserError, match=r"c\.csv exists"):
        run_doubling_batch(input="in", output="out")
    assert os.listdir("out") == ["c.csv"]
    for _ in range(2):
        result = run_doubling_batch(input="in", output="out", overwrite=True)
        assert get_statuses(result) == ["written"] * 3


def test_rerun_finishes_a_file_that_was_interrupted_before_its_plot(monkeypatch):
    def raise_interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(batch, "write_before_after", raise_interrupt)
    with pytest.raises(KeyboardInterrupt):
        run_doubling_batch(input="in", output="out", plots=True)
    monkeypatch.setattr(batch, "write_before_after", lambda path, *arguments: path.touch())
    assert get_statuses(run_doubling_batch(input="in", output="out", plots=True)) == ["written"] * 3
    assert Path("out/a.png").exists()


def test_extra_columns_precede_the_estimates():
    def add_quality(recording):
        quality = {"quality": np.arange(20) / 4}
        return batch.make_cleaned_recording(recording, recording.samples, extra_columns=quality)

    batch.process_files(SETTINGS, add_quality)
    output = pd.read_csv("out/a.csv")
    assert list(output) == ["v", "quality", "v_cleaned"] and output.quality[3] == 0.75


def test_failed_group_spares_other_groups_and_has_empty_estimates(caplog):
    def reject_short_groups(recording):
        if len(recording.samples) < 3:
            raise UserError("too short")
        return double_samples(recording)

    Path("long.csv").write_text("id,v\na,1.5\nb,2.5\na,3.5\nb,4.5\nb,5.5\n")
    settings = OutputSettings(input="long.csv", output="out/", group="id", plots=False)
    for _ in range(2):  # The output is not complete, so a rerun does not skip it.
        result = batch.process_files(settings, reject_short_groups)
        assert report_batch(result).status == 2
    assert "long.csv [a]: too short" in caplog.text
    lines = Path("out/long.csv").read_text().splitlines()
    assert lines[1:] == ["a,1.5,", "b,2.5,5", "a,3.5,", "b,4.5,9", "b,5.5,11"]

    Path("long.csv").write_text("id,v\na,1.5\nb,2.5\na,3.5\nb,4.5\n")
    with pytest.raises(UserError, match=r"\[a\]: too short"):
        batch.process_files(replace(settings, output="other.csv"), reject_short_groups)
    assert not Path("other.csv").exists()
