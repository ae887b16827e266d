"""`denoise` on spikes and missing values."""

import numpy as np
import pandas as pd
import pytest
import pywt
from scipy.signal import find_peaks, resample_poly

from cesn_runner import read
from cesn_runner.denoising.blind.spikes import find_spikes
from tests.denoising.blind.signals import (
    TIMES,
    TONES,
    compute_rms,
    make_heartbeats,
    make_random_steps,
    make_white_noise,
    run_denoise,
)


def test_sharp_peaks_in_noise_are_not_spikes():
    signal = make_heartbeats(100, 40)
    cleaned, report = run_denoise(signal + 0.3 * make_white_noise(9))
    assert compute_rms(cleaned - signal) < 0.16 and not len(report.spikes)


def find_spike_indices(signal):
    return np.flatnonzero(find_spikes(signal, np.zeros(len(signal), bool))[0])


def test_adjacent_steps_are_rarely_detected_as_spikes():
    signals = [
        make_random_steps(seed, 2000, 30) + 0.05 * make_white_noise(99, 2000) for seed in range(20)
    ]
    assert sum(len(find_spike_indices(signal)) > 0 for signal in signals) <= 5
    assert 1234 in find_spike_indices(signals[0] + 9 * (TIMES[:2000] == 1234))


def test_short_signal_keeps_narrow_peaks_but_not_isolated_spikes():
    beats = make_heartbeats(100, 40) + 0.1 * make_white_noise(35)
    for length in 120, 250:
        assert not any(
            len(find_spike_indices(beats[start : start + length])) for start in range(0, 3700, 37)
        )
    noisy = TONES[:200] + 0.05 * make_white_noise(38, 200)
    noisy[[0, 60, 130, 131]] += -999, 2, -999, -999
    assert find_spike_indices(noisy).tolist() == [0, 60, 130, 131]


def test_real_ecg_of_four_beats_keeps_its_r_and_s_waves(real_data):
    lead = resample_poly(read(real_data / "qtdb/sel123", 0).samples[:20_000, 0], 100, 250)
    for start in range(100, 7500, 100):
        assert not len(find_spike_indices(lead[start : start + 500]))


def test_spikes_are_detected_in_a_signal_with_oscillating_transients():
    delays = TIMES % 700
    noisy = np.exp(-delays / 30) * (
        np.sin(2.1 * delays) + np.sin(0.8 * delays)
    ) + 0.02 * make_white_noise(39)
    indices = [400, 1100, 1900, 2450, 3300]
    noisy[indices] += 0.6, -0.7, 0.5, 0.8, -0.6
    assert find_spike_indices(noisy).tolist() == indices


def test_tip_of_a_peak_is_rarely_detected_as_a_spike():
    bumps = pywt.data.demo_signal("Bumps", 2000)
    assert (
        sum(
            len(find_spike_indices(bumps + 0.2 * make_white_noise(seed, 2000))) > 0
            for seed in range(20)
        )
        <= 1
    )


def test_spikes_are_replaced_and_reported_unless_kept():
    noisy = TONES + 0.1 * make_white_noise(13)
    indices = [0, 500, 501, 1234, 2000, 2001, 3100]
    noisy[indices] += [-999, -999, -999, 1e9, 2, 2, -1.5]
    cleaned, report = run_denoise(noisy)
    assert report.spikes.tolist() == indices and compute_rms(cleaned - TONES) < 0.03
    noisy[1234] = 10
    kept, report = run_denoise(noisy, spikes="keep")
    assert np.array_equal(kept[indices], noisy[indices]) and not len(report.spikes)


def test_periodic_spikes_and_event_markers_are_kept():
    paced = TONES + 3 * (TIMES % 312.5 < 1)
    markers = np.zeros(4000)
    markers[[77, 900, 1003, 2500, 3890]] = 1, 3, 2, 1, 4
    cleaned, reports = run_denoise(np.c_[paced + 0.05 * make_white_noise(14), markers])
    assert np.abs(cleaned[:, 0] - paced).max() < 0.3 and np.array_equal(cleaned[:, 1], markers)
    assert [len(report.spikes) for report in reports] == [0, 0]


@pytest.mark.parametrize("delay", [0.05, 0.16])
def test_pacing_spikes_locked_to_an_irregular_rhythm_are_kept(delay):
    beats = make_heartbeats(2000, 12)
    noisy = beats + 0.03 * make_white_noise(44, len(beats))
    pacing_indices = find_peaks(beats, 4)[0] - round(2000 * delay)
    noisy[pacing_indices] += 4
    noisy[pacing_indices + 1] += 3
    glitch_index = pacing_indices[3] + 1100
    noisy[glitch_index] += 4
    assert find_spike_indices(noisy).tolist() == [glitch_index]


def test_outlier_on_several_channels_is_kept():
    noisy = np.column_stack([TONES, np.roll(TONES, 20), 0 * TONES + 1])[:2000]
    noisy += 0.05 * make_white_noise(45, noisy.shape)
    noisy[700:702, :2] += [[3, -2], [1.5, -1]]
    noisy[1500, 1] += 3
    cleaned, reports = run_denoise(noisy)
    assert cleaned[700:702, :2] == pytest.approx(noisy[700:702, :2], abs=0.21)
    assert [report.spikes.tolist() for report in reports] == [[], [1500], []]


def test_long_gap_stays_nan():
    noisy = TONES + 0.3 * make_white_noise(46)
    is_gap = (TIMES >= 1000) & (TIMES < 2000)
    cleaned, report = run_denoise(np.where(is_gap | (TIMES == 3000), np.nan, noisy))
    assert np.array_equal(np.isnan(cleaned), is_gap)
    assert compute_rms((cleaned - TONES)[~is_gap]) < 0.08
    assert report.noise_range == pytest.approx((0.3, 0.3), rel=0.1)
    assert "filled 1 sample" in str(report) and "1,000 samples in long gaps" in str(report)


def test_missing_values_are_filled():
    noisy = TONES + 0.3 * make_white_noise(24)
    missing = (make_white_noise(25) > 1) | (abs(TIMES - 2000) < 10)
    cleaned, report = run_denoise(np.where(missing, np.nan, noisy))
    assert compute_rms((cleaned - TONES)[missing]) < 0.1 and report.noise_level == pytest.approx(
        0.3, 0.1
    )
    assert np.array_equal(report.missing, np.flatnonzero(missing))
    for other in np.ma.array(noisy, mask=missing), pd.Series(noisy, dtype="Float64").mask(missing):
        assert np.array_equal(run_denoise(other)[0], cleaned)
