"""The bundled ECG model: noise removal, fidelity, several leads and invalid input."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cesn_runner import UserError
from cesn_runner.denoising.ecg import denoiser as denoiser_module
from cesn_runner.denoising.ecg.bands import extract_band
from cesn_runner.denoising.ecg.confidence import compute_repetition_confidence
from cesn_runner.denoising.ecg.noise_limit import limit_removal
from cesn_runner.io import ReadOptions, read
from cesn_runner.persistence.models import BUNDLED_ECG_MODEL
from tests.denoising.ecg.signals import (
    PEAK_TIMES,
    apply_bandpass,
    compute_retention,
    make_ecg,
    make_mixed_noise,
    make_oscillation,
    make_power_law_noise,
)

TIME, ECG = make_ecg(360)
MOTION = ECG.std() * make_power_law_noise(len(TIME))  # at 0 dB


@pytest.mark.parametrize(("rate", "gain"), [(128, 1), (360, -1e-3), (2000, 200)])
def test_error_is_below_a_bandpass_at_any_rate_polarity_and_unit(denoiser, rate, gain):
    time, clean = make_ecg(rate)
    noisy = clean + make_mixed_noise(time)
    estimate = denoiser.predict(gain * (noisy + 5), rate=rate) / gain
    assert np.std(estimate - clean) < 0.8 * np.std(apply_bandpass(noisy, rate) - clean)


def test_model_is_small_and_inserts_no_beat_into_a_pause(denoiser):
    assert BUNDLED_ECG_MODEL.stat().st_size < 2e6
    _, paused = make_ecg(360, missing_beats=[10, 11, 12])
    is_missing_peak = ECG - paused > 0.5
    estimate = denoiser.predict(paused + make_mixed_noise(TIME), rate=360)
    assert np.abs(estimate[is_missing_peak]).max() < 0.1


@pytest.mark.parametrize(("rate", "mains"), [(128, 60), (250, 60), (360, 50), (1000, 50)])
def test_hum_of_any_amplitude_is_removed(denoiser, rate, mains):
    time, clean = make_ecg(rate, 10)
    phase = 2 * np.pi * mains * time + np.sin(time)
    hum = 20 * clean.std() * (1 + 0.2 * np.sin(time)) * (np.sin(phase) + 0.2 * np.sin(3 * phase))
    assert np.std(denoiser.predict(clean + hum, rate=rate) - clean) < 0.015 * hum.std()


def make_feature(name):
    """Return a background signal, and a feature that must be retained when it is added."""
    if name == "ventricular fibrillation":
        return ECG * (TIME < 12), 0.3 * make_oscillation(TIME, 4.5) * (TIME >= 12)
    if name == "atrial fibrillation":
        return ECG, 0.04 * make_oscillation(TIME, 6.5)
    if name == "ventricular beat":
        delays = TIME - PEAK_TIMES[12]
        beat = 0.4 * np.exp(-(((delays - 0.25) / 0.08) ** 2)) - np.exp(-((delays / 0.05) ** 2))
        return make_ecg(360, missing_beats=[12])[1], beat
    delays = TIME[:, None] - PEAK_TIMES[10:15]
    return ECG, apply_bandpass(0.1 * np.exp(-(((delays - 0.14) / 0.07) ** 4)).sum(axis=1), 360)


@pytest.mark.parametrize(
    ("name", "without_noise", "at_6_db"),
    [
        ("ventricular fibrillation", 0.9, 0.8),
        ("atrial fibrillation", 0.85, 0.6),
        ("ventricular beat", 0.85, 0.7),
        ("ST shift", 0.9, 0.8),
    ],
)
def test_abnormal_features_are_retained(denoiser, name, without_noise, at_6_db):
    background, feature = make_feature(name)
    for noise, minimum in (0, without_noise), (MOTION / 2, at_6_db):
        before, after = denoiser.predict(
            [background + noise, background + noise + feature], rate=360
        )
        assert compute_retention(after - before, feature) > minimum


def test_restoring_runs_retains_more_of_a_brief_st_shift(denoiser):
    background, shift = make_feature("ST shift")
    inputs = [(background + MOTION + added)[:, None] for added in (0, shift)]
    retentions = []
    for window_length in 0, denoiser.network.cascade_.run_window_length:
        cascade = replace(denoiser.network.cascade_, run_window_length=window_length)
        before, after = cascade.predict(inputs, 1)
        retentions.append(compute_retention((after - before)[:, 0], shift))
    assert retentions[1] > max(0.45, 1.1 * retentions[0])


@pytest.mark.parametrize(("rate", "width"), [(125, 1), (2000, 2)])
def test_pacing_spikes_are_retained(denoiser, rate, width):
    time, clean = make_ecg(rate, 10)
    spikes = np.zeros(len(time))
    spikes[((PEAK_TIMES[:11, None] - 0.1) * rate).astype(int) + np.arange(width)] = 1
    noisy = clean + spikes + clean.std() / 2 * make_power_law_noise(len(time))
    assert compute_retention(denoiser.predict(noisy, rate=rate) - clean, spikes) > 0.85


@pytest.mark.parametrize("speed", [4, 8])
def test_r_waves_of_a_very_fast_heart_are_retained(denoiser, speed):
    _, clean = make_ecg(1000 // speed, 20)  # played at 1,000 Hz: 300 or 600 beats per minute
    is_peak = clean > 0.7
    assert compute_retention(denoiser.predict(clean, rate=1000)[is_peak], clean[is_peak]) > 0.9


def test_r_waves_of_a_recorded_mouse_are_retained(denoiser, real_data):
    raw = read(real_data / "biosignals" / "mouse_ecg.csv", None, ReadOptions()).samples[:10_000, 0]
    raw = raw - raw.mean()
    is_peak = raw > 0.7 * np.quantile(raw, 0.998)
    assert compute_retention(denoiser.predict(raw, rate=1000)[is_peak], raw[is_peak]) > 0.9


@given(st.floats(2.5, 12), st.sampled_from([100, 360, 1000]))
@settings(max_examples=15)
def test_an_oscillation_without_evidence_of_noise_survives_any_estimate(frequency, rate):
    wave = np.sin(2 * np.pi * frequency * np.arange(10 * rate) / rate)
    output = limit_removal(wave, np.zeros(len(wave)), np.ones(len(wave)), rate)
    assert compute_retention(output, wave) > 0.9


def test_slow_irregular_fibrillation_is_retained_despite_evidence_of_motion(denoiser):
    waves = extract_band(make_power_law_noise(len(TIME), seed=5), 360, 0.9, 6)
    result = denoiser.clean(waves / waves.std() + 0.5 * MOTION / MOTION.std(), rate=360)
    assert compute_retention(result.samples[:, 0], waves / waves.std()) > 0.9
    assert result.confidence.max() < 0.25


def test_a_recorded_episode_of_slow_fibrillation_is_retained(denoiser, real_data):
    recording = read(real_data / "cudb" / "cu04.hea", None, ReadOptions(gaps="interpolate"))
    raw = recording.samples[270 * 250 : 300 * 250, 0]
    assert compute_retention(denoiser.predict(raw, rate=250), apply_bandpass(raw, 250)) > 0.95


@given(st.floats(0.5, 2), st.floats(1e-6, 1e6))
@settings(max_examples=10)
def test_repetition_confidence_is_high_from_40_to_150_bpm_at_any_scale(speed, scale):
    assert np.median(compute_repetition_confidence(scale * ECG, 360 * speed)) > 0.9


def test_repetition_confidence_falls_only_at_a_beat_of_a_new_shape():
    confidence = compute_repetition_confidence(sum(make_feature("ventricular beat")), 360)
    distances = np.abs(TIME - PEAK_TIMES[12])
    assert confidence[distances < 0.1].mean() < 0.3 and confidence[distances > 1.5].min() > 0.9


def test_leads_together_are_cleaner_and_stay_linearly_dependent(denoiser):
    second = make_ecg(360, amplitudes=[0.1, -0.3, 0.4, -0.6, 0.1])[1]
    noises = np.column_stack([make_power_law_noise(len(TIME), seed=seed) for seed in range(4)])
    # The limb leads I, II and III, and two chest leads.
    clean = np.column_stack([ECG, second, second - ECG, ECG + second, ECG - 0.3 * second])
    noisy = clean + ECG.std() * np.insert(noises, 2, noises[:, 1] - noises[:, 0], axis=1)
    together = denoiser.predict(noisy, rate=360)
    separate = np.column_stack(denoiser.predict(list(noisy.T), rate=360))
    assert np.std(together - clean) < 0.9 * np.std(separate - clean)
    assert np.abs(separate @ [1, -1, 1, 0, 0]).max() > 0.02
    assert np.abs(together @ [1, -1, 1, 0, 0]).max() < 1e-4


def test_a_constant_lead_gives_zeros_and_a_frame_keeps_its_labels(denoiser):
    frame = pd.DataFrame({"II": ECG, "off": 0.1}, pd.to_timedelta(TIME, "s"))[:1800]
    cleaned = denoiser.predict(frame)
    assert list(cleaned) == ["II", "off"] and cleaned.index.equals(frame.index)
    assert not cleaned["off"].any()
    assert np.std(cleaned["II"] - frame["II"]) < 0.15 * ECG.std()


def test_strength_scales_the_removal_but_drift_and_hum_always_go(denoiser):
    time, clean = make_ecg(250, 10)
    white = np.random.default_rng(1).normal(0, 0.05, len(time))
    noisy = clean + make_mixed_noise(time)
    none, half, full, double = (
        denoiser.predict(noisy, rate=250, strength=s) for s in (0, 0.5, 1, 2)
    )
    assert np.std(none - clean - white) < 0.5 * white.std()
    np.testing.assert_allclose(half, (none + full) / 2, atol=1e-9)
    assert np.std(double - none) > np.std(full - none)


def test_removed_power_equals_that_measured_with_a_bandpass(denoiser):
    noisy = ECG + 1.5 * MOTION * np.clip(TIME - 10, 0, 1)
    result = denoiser.clean(noisy, rate=360)
    removed, total = (
        np.sum(apply_bandpass(signal, 360).reshape(20, 360) ** 2, axis=1)
        for signal in (noisy - result.samples[:, 0], noisy)
    )
    np.testing.assert_allclose(result.removed_power[:, 0], removed / total, atol=0.07)
    assert result.removed_power[:8].max() < 0.01 and result.removed_power[12:].mean() > 0.1


def test_chunks_join_without_a_discontinuity(denoiser, monkeypatch):
    time, clean = make_ecg(100, 40)
    noisy = clean + 0.5 * np.sin(1.3 * time) + 0.02 * make_power_law_noise(len(time))
    expected = denoiser.predict(noisy, rate=100)
    monkeypatch.setattr(denoiser_module, "_CHUNK_SECONDS", (36, 36))
    increments = []
    chunked = denoiser.clean(noisy, rate=100, advance=increments.append).samples[:, 0]
    assert increments == [2000, 2000]
    assert np.abs(np.diff(chunked - expected)[1900:2200]).max() < 0.005


@pytest.mark.parametrize(
    ("signal", "arguments", "message"),
    [
        (ECG, {}, "rate=500"),
        (ECG, {"mismatch": "ignore"}, "rate=500"),
        (ECG, {"rate": 50}, "100 to 20,000 Hz"),
        (ECG, {"rate": -1}, "rate=-1"),
        (ECG, {"rate": 360, "strength": 11}, "strength=11"),
        (ECG, {"rate": 360, "units": "mmHg"}, "not a voltage"),
        (ECG[:100], {"rate": 360}, "at least one second"),
        (np.array([ECG, ECG]), {"rate": 360}, r"\(2, 7200\)"),
    ],
)
def test_invalid_input_is_rejected(denoiser, signal, arguments, message):
    with pytest.raises(UserError, match=message):
        denoiser.predict(signal, **arguments)
