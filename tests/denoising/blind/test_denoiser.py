"""`denoise` on broadband noise, its report, and its input validation."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import signal as sp

from cesn_runner import UserError, denoise, read
from cesn_runner.denoising.blind import pipeline
from cesn_runner.tasks.waves import generate_waves
from tests.denoising.blind.signals import (
    TIMES,
    TONES,
    compute_rms,
    make_heartbeats,
    make_random_steps,
    make_white_noise,
    run_denoise,
)
from tests.support.trials import make_filter


def make_logistic_series():
    values = [0.3]
    while len(values) < 2000:
        values.append(3.99 * values[-1] * (1 - values[-1]))
    return np.array(values)


NOISES = {
    "white": (0.5 * make_white_noise(1), 0.7),
    "impulses": (np.tanh(make_white_noise(2)) * (make_white_noise(3) > 1.28), 0.02),
    "low-passed": (sp.sosfilt(sp.butter(8, 0.4, output="sos"), 0.5 * make_white_noise(4)), 0.75),
    "coloured": (sp.lfilter([0.43], [1, -0.5], make_white_noise(5)), 0.8),
}


@pytest.mark.parametrize("name", NOISES)
def test_error_is_below_that_of_a_wiener_filter_fitted_to_the_clean_signal(name):
    rng = np.random.default_rng(50)
    noise, bound = NOISES[name]
    signal = generate_waves(rng.uniform(1, 3, 3), 4000, 0.05, rng)[0][:, 0]
    wiener = make_filter("wiener", 0).fit(signal + noise, signal).predict(signal + noise)
    assert compute_rms(run_denoise(signal + noise)[0] - signal) < bound * compute_rms(
        wiener - signal
    )


CLEAN_SIGNALS = {
    "square": np.sign(np.sin(TIMES / 17.3)),
    "bits": np.repeat(np.sign(make_white_noise(6, 1000)), 4),
    "held levels": np.repeat(make_white_noise(7, 1000), 3),
    "sawtooth": sp.sawtooth(TIMES[:2000] / 23),
    "chirp": sp.chirp(TIMES[:2000], 0.001, 2000, 0.2),
    "pulses": 1.0 * (TIMES[:2000] % 90 < 1) + TONES[:2000],
    "impacts": np.exp(-(TIMES % 700) / 30)
    * (np.sin(TIMES % 700 * 2.1) + np.sin(TIMES % 700 * 0.8)),
    "ramp": 1e9 + TIMES[:500],
    "heartbeats at 100 Hz": make_heartbeats(100),
    "chaos": make_logistic_series(),
    "an autoregression": sp.lfilter([1], [1, -0.9], make_white_noise(30)),
    "a resonance": sp.lfilter([1], [1, -1.5, 0.7], make_white_noise(31)),
    "a 1/f series": np.fft.irfft(np.fft.rfft(make_white_noise(32)) / np.sqrt(1 + np.arange(2001))),
    "a band of random signal": sp.lfilter(
        *sp.butter(4, [0.3, 0.6], "bandpass"), make_white_noise(8)
    ),
}


@pytest.mark.parametrize("name", CLEAN_SIGNALS)
def test_clean_signal_is_nearly_unchanged(name):
    cleaned, report = run_denoise(CLEAN_SIGNALS[name])
    assert compute_rms(cleaned - CLEAN_SIGNALS[name]) < 0.01 * CLEAN_SIGNALS[
        name
    ].std() and not len(report.spikes)


@pytest.mark.parametrize(
    ("code", "level"),
    [
        (CLEAN_SIGNALS["bits"], 0.3),
        (np.sign(make_white_noise(27, 1000)), 0.1),
        (np.repeat(make_white_noise(28, 300), 6), 0.03),
    ],
)
def test_random_code_in_noise_is_not_removed(code, level):
    noise = level * make_white_noise(26, len(code))
    assert compute_rms(run_denoise(code + noise)[0] - code) < 1.02 * compute_rms(noise)


def test_white_noise_is_separated_from_an_autoregressive_signal():
    series = sp.lfilter([1], [1, -0.9], make_white_noise(33, 8000))
    cleaned, report = run_denoise(series + 0.8 * make_white_noise(34, 8000))
    assert (
        report.noise_level == pytest.approx(0.8, rel=0.1) and compute_rms(cleaned - series) < 0.62
    )


@pytest.mark.parametrize("seed", range(3))
def test_steps_in_colored_noise_improve_in_every_interval(seed):
    signal = make_random_steps(seed, 5000, 30)
    noise = sp.lfilter([0.2], [1, -0.7], make_white_noise(9 + seed, 5000))
    # A level that lasts two samples is indistinguishable from a spike.
    errors = run_denoise(signal + noise, spikes="keep")[0] - signal
    for error_part, noise_part in zip(np.split(errors, 5), np.split(noise, 5), strict=True):
        assert compute_rms(error_part) < compute_rms(noise_part)


def test_error_is_reported_only_with_a_noise_sample():
    slow_noise = sp.lfilter(
        *sp.butter(4, 0.02), 3 * make_white_noise(36, 8000)
    ) + 0.1 * make_white_noise(37, 8000)
    cleaned, report = run_denoise(TONES + slow_noise[:4000])
    assert report.error_left is None and report.least_error < compute_rms(cleaned - TONES)
    assert "noise=FILE" in str(report)
    cleaned, report = run_denoise(TONES + slow_noise[:4000], noise=slow_noise[4000:])
    assert report.error_left == pytest.approx(compute_rms(cleaned - TONES), rel=0.4)
    assert "noise=FILE" not in str(report)


def test_chunks_are_denoised_separately_and_independently_of_thread_count(monkeypatch):
    monkeypatch.setattr(pipeline, "CHUNK_LENGTH", 3000)
    times = np.arange(9000)
    signal = np.where(abs(times - 4000) < 700, np.sin(0.9 * times), np.sin(times / 9))
    noisy = signal + 0.2 * make_white_noise(10, 9000)
    progress = []
    cleaned = denoise(noisy, n_jobs=2, advance=progress.append)
    assert max(map(compute_rms, np.split(cleaned - signal, 9))) < 0.07
    assert np.array_equal(cleaned, run_denoise(noisy)[0]) and sum(progress) == pytest.approx(9000)


def test_noise_level_is_estimated_locally():
    level = np.select([TIMES < 1500, TIMES < 2800], [0.05, 0.5], 0)
    signal = np.where(level > 0, TONES, 2.0)
    cleaned, report = run_denoise(signal + level * make_white_noise(11))
    assert (
        compute_rms((cleaned - signal)[:1400]) < 0.025
        and compute_rms((cleaned - signal)[1600:2700]) < 0.2
    )
    assert np.all(cleaned[2800:] == 2) and report.noise_range == pytest.approx((0, 0.5), abs=0.06)


def test_strong_colored_noise_is_removed_from_a_signal_of_events():
    beats = make_heartbeats(200)
    noise = sp.lfilter([0.5], [1, -0.7], make_white_noise(47))
    assert compute_rms(run_denoise(beats + noise)[0] - beats) < 0.6 * compute_rms(noise)


@pytest.mark.parametrize("seconds", [(0, 120), (60, 120)])
def test_real_eeg_retains_its_alpha_and_beta_power(real_data, seconds):
    eeg = np.loadtxt(real_data / "biosignals/eeg_eyes_closed.txt")
    intervals = eeg[125 * seconds[0] : 125 * seconds[1]].reshape(-1, 2500)
    frequencies, power = sp.welch(intervals, 125)
    _, retained = sp.welch(run_denoise(intervals.ravel())[0].reshape(-1, 2500), 125)
    for low, high in (8, 13), (13, 30):
        band = (frequencies >= low) & (frequencies < high)
        assert np.all(retained[:, band].sum(axis=1) > 0.9 * power[:, band].sum(axis=1))


def test_real_eeg_with_blinks_and_drift_retains_its_background(real_data):
    eeg = read(real_data / "exports/openbci_eeg.txt", ["EXG Channel 1", "EXG Channel 4"]).samples
    frequencies, power = sp.welch(np.array([eeg.T, run_denoise(eeg, rate=250)[0].T]), 250)
    band = (frequencies >= 8) & (frequencies < 45)
    assert np.all(power[1][:, band] > 0.9 * power[0][:, band])


def test_random_signal_on_a_large_drift_is_kept():
    signal = CLEAN_SIGNALS["an autoregression"]
    _, report = run_denoise(signal + 50 * np.sin(TIMES / 700), rate=250)
    assert report.change < 0.01 * signal.std()


def test_report_of_colored_noise_warns_only_if_the_rate_is_unknown():
    noisy = (TONES + NOISES["coloured"][0])[:2000]
    for rate in None, 250:
        report = run_denoise(noisy, rate=rate)[1]
        assert report.colour == "coloured" and ("without rate=" in str(report)) == (rate is None)


def test_white_noise_on_a_constant_is_removed():
    noise = make_white_noise(12)
    assert compute_rms(run_denoise(1000 + noise)[0] - 1000) < 0.15 * compute_rms(noise)


def test_colored_series_with_no_distinct_signal_is_removed_only_given_a_noise_sample():
    noise, sample = np.split(sp.lfilter(*sp.butter(2, 0.3), make_white_noise(12, 8000)), 2)
    assert run_denoise(1000 + noise)[1].change < 0.01 * compute_rms(noise)
    cleaned, _ = run_denoise(1000 + noise, noise=sample)
    assert compute_rms(cleaned - 1000) < 0.15 * compute_rms(noise)


def test_joint_denoising_lowers_the_error_of_correlated_channels():
    leads = np.outer(make_heartbeats(200, 10), [1, -0.7, 0.5, 1.2])
    noisy = leads + 0.3 * make_white_noise(15, leads.shape)
    together, reports = run_denoise(noisy)
    assert compute_rms(together[:, 2] - leads[:, 2]) < 0.65 * compute_rms(
        run_denoise(noisy[:, 2])[0] - leads[:, 2]
    )
    assert all(report.helped for report in reports)


@pytest.mark.parametrize(("noise_std", "shared_fraction"), [(0.1, 1), (0.3, 0.5), (1, 1)])
def test_shared_noise_is_removed_as_well_as_from_single_channels(noise_std, shared_fraction):
    beats = make_heartbeats(200, 10)
    leads = np.column_stack([beats, 0.6 * beats - 0.4 * np.roll(beats, 3)])
    noise = np.sqrt(shared_fraction) * make_white_noise(40, (2000, 1))
    noise = noise + np.sqrt(1 - shared_fraction) * make_white_noise(41, leads.shape)
    noisy = leads + noise_std * noise
    separate = np.column_stack([run_denoise(lead)[0] for lead in noisy.T])
    assert compute_rms(run_denoise(noisy)[0] - leads) < 1.1 * compute_rms(separate - leads)


def test_silent_channel_and_silent_segment_are_returned_bit_for_bit():
    signal = TONES * (TIMES >= 600)
    noisy = signal + 0.2 * make_white_noise(42) * (TIMES >= 600)
    cleaned, reports = run_denoise(np.column_stack([noisy, np.zeros(4000)]))
    assert compute_rms(cleaned[:, 0] - signal) < 0.06
    assert not cleaned[:, 1].any() and not cleaned[:600, 0].any()
    assert [report.colour for report in reports] == ["white", "none"]


@pytest.mark.parametrize("name", ["square", "held levels", "an autoregression"])
def test_signal_without_noise_is_returned_bit_for_bit(name):
    signal = 0.1 + 3.3 * CLEAN_SIGNALS[name]
    cleaned, report = run_denoise(signal, rate=500)
    assert report.colour == "none" and np.array_equal(cleaned, signal)


@pytest.mark.parametrize(
    "levels",
    [20 * np.sin(TIMES / 300), 40.1 * np.sign(np.sin(TIMES / 150)), 90 * np.exp(-TIMES / 500)],
    ids=["sine", "square", "decay"],
)
def test_noise_below_one_quantization_step_is_removed(levels):
    trace = 0.04 * np.round(levels + 0.25 * make_white_noise(43))
    cleaned, _ = run_denoise(np.where(TIMES == 235, np.nan, trace))
    assert compute_rms(cleaned - 0.04 * levels) < 0.5 * compute_rms(trace - 0.04 * levels)


def test_white_signal_shared_by_channels_is_kept():
    shared = make_white_noise(16, (1200, 3)) @ make_white_noise(17, (3, 8))
    assert (
        compute_rms(run_denoise(shared + 0.05 * make_white_noise(18, shared.shape))[0] - shared)
        < 0.05
    )


def test_noise_sample_allows_removing_narrowband_noise():
    noise = sp.lfilter(*sp.butter(2, [0.1, 0.2], "bandpass"), make_white_noise(22, 8000))
    signal = TONES * (TIMES > 1000)
    noisy = signal + noise[:4000]
    assert compute_rms(run_denoise(noisy)[0] - signal) > 0.25
    assert compute_rms(run_denoise(noisy, noise=noise[4000:])[0] - signal) < 0.06
    assert compute_rms(run_denoise(noisy, noise=10 * noise[4000:])[0] - signal) < 0.08
    assert compute_rms(run_denoise(noisy, rate=100, noise=[0, 10])[0] - signal) < 0.08


def test_report_is_accurate_and_strength_scales_the_change():
    noisy = TONES + 0.3 * make_white_noise(23)
    cleaned, report = run_denoise(noisy)
    assert report.colour == "white" and report.noise_level == pytest.approx(0.3, rel=0.06)
    assert report.change == pytest.approx(compute_rms(cleaned - noisy)) and not report.has_drift
    assert report.least_error == pytest.approx(compute_rms(cleaned - TONES), rel=0.4)
    half, report = run_denoise(noisy, strength=0.5)
    assert half == pytest.approx((noisy + cleaned) / 2)
    assert report.least_error == pytest.approx(compute_rms(half - TONES), rel=0.15)
    assert run_denoise(TONES + NOISES["coloured"][0])[1].colour == "coloured"


def test_output_has_the_type_and_units_of_the_input():
    noisy = TONES[:500] + 0.2 * make_white_noise(0, 500)
    frame = pd.DataFrame({"a": noisy, "b": 1000 * noisy + 7, "flat": 3.0})
    frame.index = pd.to_timedelta(TIMES[:500] / 8, "s")
    cleaned, reports = run_denoise(frame)
    assert cleaned.index.equals(frame.index) and list(cleaned) == list(frame)
    assert (
        compute_rms(cleaned.a - TONES[:500]) < 0.07
        and compute_rms((cleaned.b - 7) / 1000 - TONES[:500]) < 0.07
    )
    assert (cleaned.flat == 3).all() and reports[0].rate == 8
    for scale in 1e-90, 1e90:
        assert denoise(scale * noisy) / scale == pytest.approx(denoise(noisy), abs=1e-3)
    assert denoise(frame.a).name == "a"
    assert [len(part) for part in denoise([noisy, noisy[:100]])] == [500, 100]
    assert frame.a.tolist() == noisy.tolist()


def test_real_ecgs_are_preserved_and_cleaned(real_data):
    for record in "118", "119":
        ecg = read(real_data / "mitdb" / record, 0).samples[:21_600, 0]
        ecg = sp.resample_poly(ecg, 100, 360, padtype="line")
        assert compute_rms(run_denoise(ecg)[0] - ecg) < 0.06 * ecg.std()
    raw, filtered = read(real_data / "ecgiddb/Person_05/rec_1", "all").samples.T
    assert (
        compute_rms(run_denoise(raw, rate=500, remove=["hum", "drift"])[0] - filtered)
        < 0.25 * filtered.std()
    )


@given(
    levels=st.lists(st.floats(-1e6, 1e6), min_size=2, max_size=6),
    run=st.sampled_from([1, 2, 49, 99]),
    samples=st.integers(100, 300),
    jitter=st.sampled_from([0, 1e-9, 1]),
)
def test_degenerate_signals_change_by_less_than_their_range(levels, run, samples, jitter):
    signal = np.resize(np.repeat(levels, run), samples) + jitter * make_white_noise(0, samples)
    assert np.abs(run_denoise(signal, rate=250)[0] - signal).max() <= np.ptp(signal)


@pytest.mark.parametrize(
    ("signal", "parameters", "message"),
    [
        (TONES[:99], {}, "at least 100 samples"),
        (np.array([TONES, TONES]), {}, "transpose"),
        (np.r_[1, 2, 3, np.inf, TONES], {}, "infinity at sample 3"),
        (np.full(200, np.nan), {}, "only 0 values"),
        (["a"] * 200, {}, "real numbers"),
        (TONES, {"remove": "hum"}, "needs the sampling rate"),
        (TONES, {"remove": "hum", "rate": 10}, "100 Hz or more"),
        (TONES, {"remove": ["buzz"]}, "hum, drift"),
        (TONES, {"strength": -1}, "strength=-1"),
        (TONES, {"drift_cutoff": 2}, "below 0.5 cycles per sample"),
        (TONES, {"noise": [30, 50], "rate": 100}, "from 0 to 40 seconds"),
        (TONES, {"noise": [0, 20]}, "noise needs at least 100 samples"),
        (TONES, {"noise": np.ones(200)}, "constant"),
        (TONES, {"noise": make_white_noise(0, (200, 2))}, "2 channels"),
    ],
)
def test_invalid_input_raises_a_descriptive_error(signal, parameters, message):
    with pytest.raises(UserError, match=message):
        denoise(signal, **parameters)
