"""The `apply` command with the bundled ECG model, and its check of the sampling rate."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cesn_runner import MultiscaleESN, save
from cesn_runner.io import Recording
from cesn_runner.report.before_after import draw_before_after
from cesn_runner.workflows.recordings.batch import make_cleaned_recording
from tests.denoising.ecg.signals import make_ecg, make_mixed_noise, make_power_law_noise


def test_a_model_with_a_rate_requires_the_rate_of_the_file(cesn):
    _, clean = make_ecg(250, 3)
    np.save("raw.npy", clean)
    save(MultiscaleESN(stages=1, nodes=20, n_jobs=1).fit(clean, clean, rate=250), "model.npz")
    command = "apply input=raw.npy output=clean.npy plots=false overwrite=true"
    for model, example in ("ecg", "rate=500"), ("model.npz", "rate=250"):
        assert example in cesn(command, f"load={model}", status=2).err
        assert "250 Hz" in cesn(command, f"load={model} rate=250").out
    assert "needs load=ecg" in cesn(command, "load=model.npz strength=0.5", status=2).err


def test_each_lead_gets_a_quality_column_and_a_summary(cesn):
    time, clean = make_ecg(250, 10)
    burst = np.random.default_rng(2).normal(0, 0.2, len(time)) * ((time >= 4) & (time < 7))
    noise = make_mixed_noise(time)
    leads = {"time": time, "I (uV)": 1000 * (clean + noise), "II (uV)": -500 * clean}
    pd.DataFrame(leads | {"V1 (mV)": clean + burst}).to_csv("raw.csv", index=False)
    output = cesn("apply load=ecg input=raw.csv column=all output=clean.csv plots=false").out
    table = pd.read_csv("clean.csv")
    assert np.std(table["I_cleaned (uV)"] / 1000 - clean) < 0.04
    removed = [float(part.split(",")[0]) for part in output.split("standard deviation ")[1:]]
    assert removed[0] == pytest.approx(1000 * noise.std(), rel=0.1) and removed[1] < 10
    assert table["II_removed_power"].max() < 0.01
    assert list(table["V1_removed_power"] > 0.1) == list(burst != 0)
    assert "in 3 of 10 seconds: 4 to 7 s" in output


def test_a_channel_that_is_not_an_ecg_is_rejected_and_nothing_is_written(cesn):
    time, clean = make_ecg(250, 3)
    pd.DataFrame({"time": time, "ABP (mmHg)": clean + 90}).to_csv("raw.csv", index=False)
    error = cesn("apply load=ecg input=raw.csv output=clean.csv", status=2).err
    assert "ABP" in error and "not an ECG" in error
    assert not Path("clean.csv").exists()


def test_the_plot_shades_heavily_altered_intervals():
    before = Recording(Path("a"), make_ecg(100, 5)[1][:, None], ["II"], [""], rate=100)
    columns = {"II_removed_power": np.repeat([0, 0.5, 0.2, 0.05, 0.9], 100)}
    after = make_cleaned_recording(before, before.samples / 2, extra_columns=columns)
    shading = draw_before_after("a", before, after).axes[0].collections[0]
    intervals = [tuple(path.get_extents().intervalx) for path in shading.get_paths()]
    assert intervals == [(1, 3), (4, 5)]


def test_the_summary_lists_the_intervals_without_repeating_beats(cesn):
    time, clean = make_ecg(250, 16)
    np.save("raw.npy", np.where(time < 10, clean, 0.3 * make_power_law_noise(len(time))))
    output = cesn("apply load=ecg input=raw.npy rate=250 output=clean.npy plots=false").out
    assert "no repeating beats" in output and "10 to 16 s" in output


def test_the_plot_shifts_an_input_whose_offset_was_removed():
    ecg = make_ecg(100, 5)[1][:, None]
    before = Recording(Path("a"), ecg + 1000, ["II"], [""], rate=100)
    figure = draw_before_after("a", before, make_cleaned_recording(before, ecg))
    assert figure.axes[0].get_ylim()[1] < 2
    assert figure.legends[0].get_texts()[0].get_text() == "input, shifted"
