"""fit, apply, denoise and task=file, through the command line."""

import os
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import soundfile

from cesn_runner import load, read
from cesn_runner.cli.main import run_command
from cesn_runner.io import Recording
from cesn_runner.report.before_after import draw_before_after

FAST_FIT_ARGUMENTS = ["model=random", "model.nodes=40", "compare=[wiener]", "plots=false", "jobs=1"]


def make_frame(seed, sample_count=1500, rate=500):
    clean = np.sin(np.arange(sample_count) * 50 / rate + seed)
    noisy = clean + np.random.default_rng(seed).normal(0, 0.3, sample_count)
    return pd.DataFrame({"time": np.arange(sample_count) / rate, "U (mV)": noisy, "clean": clean})


def compute_rmse(path, frame, gain=1):
    return np.sqrt(np.mean((read(path, "all").samples[:, -1] / gain - frame.clean) ** 2))


@pytest.fixture
def cesn(tmp_path, monkeypatch, capsys):
    """Return a function that runs a command beside train.csv and new.csv."""
    monkeypatch.chdir(tmp_path)
    make_frame(0).to_csv("train.csv", index=False)
    make_frame(1).to_csv("new.csv", index=False)

    def run_and_check(*arguments, error=None):
        before = {path: path.read_bytes() for path in tmp_path.glob("*.*")}
        status = run_command(list(arguments))
        printed = capsys.readouterr()
        assert bool(status) == bool(error), printed.err
        if error:
            (error_line,) = [line for line in printed.err.splitlines() if "error:" in line]
            assert error in error_line
            assert before == {path: path.read_bytes() for path in tmp_path.glob("*.*")}
        return printed.out + printed.err

    return run_and_check


@pytest.fixture
def apply(cesn):
    cesn(
        "fit", "input=train.csv", "column=U", "target=clean", "save=filter.npz", *FAST_FIT_ARGUMENTS
    )
    return lambda *arguments, **expectations: cesn(
        "apply", "load=filter.npz", "plots=false", *arguments, **expectations
    )


def test_fit_then_apply_with_the_defaults(cesn):
    output = cesn("fit", "input=train.csv", "target=clean", "save=filter.npz", "model.nodes=100")
    assert "column U (mV), 1,500 samples, 500 Hz" in output
    assert "multiscale_cesn" in output and "(the best classical filter)" in output
    cesn("apply", "load=filter.npz", "input=new.csv", "output=cleaned.csv")
    cleaned, new = pd.read_csv("cleaned.csv"), make_frame(1)
    assert list(cleaned) == [*new, "U_cleaned (mV)"] and cleaned.time.equals(new.time)
    assert cleaned.iloc[:, -1].tolist() == pytest.approx(load("filter.npz").predict(new["U (mV)"]))
    assert compute_rmse("cleaned.csv", new) < 0.1
    for plot in "filter.png", "cleaned.png":
        assert Path(plot).read_bytes().startswith(b"\x89PNG")


def test_fit_mixes_clean_examples_with_a_recording_of_the_noise(cesn):
    noise = np.random.default_rng(3).normal(0, 0.01, 1000)
    soundfile.write("fan.wav", noise, 500, "FLOAT")
    soundfile.write("fast.wav", noise, 8000, "FLOAT")
    arguments = (
        "fit",
        "input=train.csv",
        "column=clean",
        "compare=[savgol]",
        "plots=false",
        "jobs=1",
    )
    cesn(*arguments, "save=f.npz", "noise=fast.wav", error="fast.wav is sampled at 8000 Hz")
    cesn(*arguments, "save=f.npz", "noise=fan.wav", "target=clean", error="omit target")
    cesn(*arguments, "save=f.npz", "snr_db=3", error="add noise=FILE")
    cesn(*arguments, "save=fan.wav", "noise=fan.wav", "overwrite=true", error="is an input")
    for model in "multiscale_cesn", "random":
        settings = f"model={model}", "model.nodes=40", "noise=fan.wav", "snr_db=[5,10]"
        output = cesn(*arguments, *settings, f"save={model}.npz")
        assert 0.3 < float(output.split("the input as it is")[0].split()[-1]) < 0.6
        cesn(
            "apply",
            f"load={model}.npz",
            "input=new.csv",
            "column=U",
            f"output={model}.csv",
            "plots=false",
        )
        assert compute_rmse(f"{model}.csv", make_frame(1)) < 0.15


def test_fit_rejects_a_target_that_is_the_inputs_future(cesn):
    frame = make_frame(0)
    frame.assign(clean=frame["U (mV)"].shift(-3)).dropna().to_csv("ahead.csv", index=False)
    cesn("fit", "input=ahead.csv", "target=clean", "save=f.npz", error="task=predict")


def test_validation_error_is_measured_on_held_out_samples(cesn):
    frame = make_frame(0, 400).assign(clean=np.random.default_rng(5).normal(size=400))
    frame.to_csv("unrelated.csv", index=False)
    arguments = (
        "input=unrelated.csv",
        "target=clean",
        "save=a.npz",
        "model.ridge=0",
        "model.nodes=200",
    )
    output = cesn("fit", *FAST_FIT_ARGUMENTS, *arguments)
    assert float(output.splitlines()[2].split()[0]) > 1 and "no better than" in output


@pytest.mark.parametrize(
    ("frame", "gain", "cause"),
    [
        (make_frame(1, rate=250), 1, "250 Hz, and the model's 500 Hz"),
        (make_frame(1).rename(columns={"U (mV)": "U (V)"}), 1e-3, "are V, and the model's mV"),
        (make_frame(1).rename(columns={"U (mV)": "U"}), 1e-3, "other units"),
    ],
    ids=["rate", "stated units", "unstated units"],
)
def test_apply_rejects_a_mismatch_or_rescales(apply, frame, gain, cause):
    (frame.iloc[:, :2] * [1, gain]).to_csv("other.csv", index=False)
    apply("input=other.csv", "output=out.csv", error=cause)
    apply("input=other.csv", "output=out.csv", "mismatch=rescale")
    assert compute_rmse("out.csv", frame, gain) < 0.15


def test_outputs_need_overwrite_and_inputs_are_never_replaced(apply, cesn):
    Path("out.csv").write_text("mine")
    Path("out.png").write_text("mine too")
    apply("input=new.csv", "output=out.csv", error="exists")
    apply("input=new.csv", "output=./new.csv", "overwrite=true", error="is an input")
    arguments = "input=train.csv", "target=clean", *FAST_FIT_ARGUMENTS
    cesn("fit", *arguments, "save=filter.npz", error="exists")
    cesn("fit", *arguments, "save=train.csv", "overwrite=true", error="is an input")
    apply("input=new.csv", "output=out.npy", "plots=true")
    assert Path("out.png").read_text() == "mine too" and Path("out-2.png").exists()
    apply("input=new.csv", "output=out.csv", "overwrite=true")
    assert compute_rmse("out.csv", make_frame(1)) < 0.12


def test_model_from_wav_pairs_cleans_a_stereo_file(cesn):
    for name, samples in ("noisy", make_frame(0)["U (mV)"]), ("clean", make_frame(0).clean):
        soundfile.write(f"{name}.wav", samples / 4, 8000, "PCM_16")
    stereo = np.c_[make_frame(1)["U (mV)"], make_frame(2)["U (mV)"]] / 4
    soundfile.write("stereo.wav", stereo, 8000, "PCM_16")
    cesn("fit", "input=noisy.wav", "target_input=clean.wav", "save=f.npz", *FAST_FIT_ARGUMENTS)
    cesn("apply", "load=f.npz", "input=stereo.wav", "column=all", "output=out.wav", "plots=false")
    info = soundfile.info("out.wav")
    assert (info.channels, info.samplerate, info.subtype) == (2, 8000, "PCM_16")
    assert compute_rmse("out.wav", make_frame(2), 1 / 4) < 0.12


def test_regression_output_has_the_name_and_units_of_the_target(cesn):
    frame = make_frame(0).assign(**{"P (kPa)": lambda frame: 100 + frame.clean**2})
    frame.to_csv("both.csv", index=False)
    arguments = "input=both.csv", "column=[U,clean]", "target=P", "save=f.npz", "readout=volterra"
    cesn("fit", *arguments, *FAST_FIT_ARGUMENTS, "model.components=4")
    arguments = "apply", "load=f.npz", "input=new.csv", "output=out.csv", "plots=false"
    cesn(*arguments, "column=U", error="trained on 2 (U (mV), clean)")
    cesn(*arguments)
    estimate = pd.read_csv("out.csv")["P_estimate (kPa)"]
    assert np.median(np.abs(estimate - 100 - make_frame(1).clean ** 2)) < 0.05


def test_many_files_go_to_a_directory_and_one_failure_spares_the_rest(apply):
    for person in "ab":
        Path("in", person).mkdir(parents=True)
        make_frame(3).to_csv(f"in/{person}/rec.csv", index=False)
    Path("in/a/bad.csv").write_text("U\n1\nx\n2\n")
    apply("input=in/*/*.csv", "output=out.csv", error="give a directory")
    apply("input=in/*/*.csv", "output=out", error="bad.csv: line 3")
    assert sorted(map(str, Path("out").glob("*/*"))) == ["out/a/rec.csv", "out/b/rec.csv"]


def test_denoise_reports_the_noise_and_marks_replaced_samples(cesn):
    name, frame = "run [1], é=$2$.csv", make_frame(1)
    frame.loc[[300, 900], "U (mV)"] = -998, np.nan
    frame.to_csv(name, index=False, sep=";", decimal=",")
    settings = "column=[U, clean]", "output=out.tsv", "plot=a.pdf", "gaps=interpolate"
    output = cesn("denoise", f"input={name}", *settings)
    assert float(output.split("U (mV): found white noise of ")[1][:4]) == pytest.approx(
        0.3, abs=0.02
    )
    assert "replaced 1 sample as" in output and "filled 1 sample" in output
    assert "clean: found no noise" in output
    cleaned, replaced = read("out.tsv", ["U_cleaned", "U_replaced"]).samples.T
    assert np.std(cleaned - frame.clean) < 0.03 and np.flatnonzero(replaced).tolist() == [300]
    assert Path("a.pdf").read_bytes().startswith(b"%PDF")


def test_denoise_takes_noise_from_a_file_or_an_interval_and_removes_hum(cesn):
    frame, settings = make_frame(1), ["input=hum.csv", "column=U", "overwrite=true", "plots=false"]
    frame["time"] += 100
    frame["clean"] *= frame.time > 101
    noise = np.convolve(np.random.default_rng(2).normal(0, 0.1, 3011), np.ones(12), "valid")
    frame["U (mV)"] = frame.clean + noise[:1500] + np.sin(2 * np.pi * 60 * frame.time)
    frame.to_csv("hum.csv", index=False)
    soundfile.write("2024_01.wav", noise[1500:], 500, "FLOAT")
    soundfile.write("fast.wav", noise, 8000, "FLOAT")
    assert "remove=[hum] removes it" in cesn("denoise", *settings, "output=o.csv")
    for noise_argument in "2024_01.wav", "[100,101]":
        output = cesn("denoise", *settings, "output=o.csv", "remove=hum", f"noise={noise_argument}")
        assert "removed hum of 0.7" in output and compute_rmse("o.csv", frame) < 0.2
    cesn("denoise", *settings, "output=o.csv", "noise=fast.wav", error="sampled at 8000 Hz")
    cesn("denoise", *settings, "output=o.csv", "noise=[1]", error="as in noise=[0,2.5]")
    cesn("denoise", *settings, "output=2024_01.wav", "noise=2024_01.wav", error="2024_01.wav")


def test_plot_shows_the_largest_change_and_names_omitted_channels():
    samples = np.sin(np.outer(np.arange(5000), np.arange(1, 6)) / 20)
    before = Recording(Path("a"), samples.copy(), list("abcde"), [""] * 5)
    before.samples[4200, [1, 3, 4]] += 3
    figure = draw_before_after("a", before, replace(before, samples=samples))
    assert figure.get_suptitle().endswith("3 of 5 channels that changed most. Not shown: a, c")
    _, removed, close_up, _ = figure.axes[:4]
    assert removed.lines[0].get_ydata().max() == pytest.approx(3)
    assert np.mean(close_up.get_xlim()) == pytest.approx(4200, abs=1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("denoise output=o.csv", "input is missing"),
        ("denoise input=new.csv column=U", "output is missing"),
        ("denoise input=new.csv output=o.csv", "choose a column"),
        ("denoise input=new.csv colum=U output=o.csv", "did you mean column"),
        ("denoise input=new.csv column=U output=o.xlsx", "end its name in"),
        ("denoise input=new.csv column=U time=none output=o.wav", "needs a sampling rate"),
        ("denoise input=new.csv column=U output=o.csv plot=o.csv", "must differ from the output"),
        ("denoise input=none.csv output=o.csv", "no signal file"),
        ("apply load=new.csv input=new.csv output=o.csv", "not a cesn_runner model"),
        ("fit input=train.csv column=U save=f.npz", "target=NAME"),
        ("fit input=train.csv target=clean save=f.npz model.nodes=0", "model.nodes=0"),
        ("task=file", "input=FILE"),
        ("task=file input=train.csv target=clean task.split=file", "at least two files"),
        ("task=file input=*.csv test_input=new.csv target=clean", "in both"),
    ],
)
def test_invalid_arguments_give_one_error_line_and_change_no_file(cesn, arguments, message):
    cesn(*arguments.split(), error=message)


def test_incompatible_or_constant_training_files_are_rejected(cesn):
    arguments = (
        "fit",
        "input=[train.csv,other.csv]",
        "target=clean",
        "save=f.npz",
        *FAST_FIT_ARGUMENTS,
    )
    for frame, message in [
        (make_frame(1, rate=360), "other.csv is sampled at 360 Hz"),
        (make_frame(1).rename(columns={"U (mV)": "U (V)"}), "agree in channels and units"),
        (make_frame(1).assign(clean=1.0), "channel clean is constant"),
    ]:
        frame.to_csv("other.csv", index=False)
        cesn(*arguments, error=message)


@pytest.mark.parametrize(
    ("arguments", "split"),
    [
        ("input=train.csv", "1,200 samples, testing on 300 samples"),
        ("input=[train.csv,new.csv]", "1,500 samples, testing on 1,500 samples"),
        ("input=*.csv task.split=time", "2,400 samples in 2 recordings, testing on 600"),
        ("input=new.csv test_input=train.csv", "1,500 samples, testing on 1,500 samples"),
        ("input=new.csv task.test_share=0.9", "150 samples, testing on 1,350"),
    ],
)
def test_file_task_splits_its_input_as_configured(cesn, arguments, split):
    output = cesn(
        "task=file",
        "target=clean",
        "model=ba_cesn",
        "repeats=1",
        "plots=false",
        "jobs=1",
        *arguments.split(),
    )
    assert f"training on {split}" in output
    results = pd.read_csv(next(Path("outputs").glob("*/results.csv")))
    assert set(results.method) == {"ba_cesn", "fir"} and results.nrmse.max() < 0.3


def test_read_only_directory_is_rejected_before_any_work(
    apply, cesn, tmp_path, tmp_path_factory, monkeypatch
):
    writable_directory, access = tmp_path_factory.mktemp("writable"), os.access
    if os.geteuid() == 0:  # Permissions do not apply to root.
        monkeypatch.setattr(os, "access", lambda p, mode: Path(p) != tmp_path and access(p, mode))
    tmp_path.chmod(0o555)
    try:
        apply("input=new.csv", "output=out.csv", error="not a writable directory")
        cesn(
            "fit", "input=train.csv", "target=clean", "save=f.npz", error="not a writable directory"
        )
        cesn(
            "denoise", "input=new.csv", "column=U", "output=o.csv", error="not a writable directory"
        )
        apply("input=new.csv", f"output={writable_directory}/out.csv")
    finally:
        tmp_path.chmod(0o755)
    assert compute_rmse(writable_directory / "out.csv", make_frame(1)) < 0.12


KILL_ON_FSYNC_SCRIPT = """
import os, signal, sys
from cesn_runner.cli.main import run_command
os.fsync = lambda descriptor: os.kill(os.getpid(), signal.SIGKILL)
run_command(sys.argv[1:])
"""


@pytest.mark.parametrize(
    "arguments",
    [
        ["apply", "load=filter.npz", "input=new.csv", "output=old.csv"],
        ["fit", "input=new.csv", "target=clean", "save=filter.npz", *FAST_FIT_ARGUMENTS],
    ],
    ids=["apply", "fit"],
)
def test_a_kill_while_writing_leaves_the_old_file(apply, arguments):
    Path("old.csv").write_text("old")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    killed = subprocess.run(
        [sys.executable, "-c", KILL_ON_FSYNC_SCRIPT, *arguments, "overwrite=true"], check=False
    )
    assert killed.returncode == -signal.SIGKILL
    assert before == {path: path.read_bytes() for path in Path().glob("[!.]*")}
    assert len(list(Path().glob(".*.part"))) == 1
    apply("input=new.csv", "output=out.csv")
