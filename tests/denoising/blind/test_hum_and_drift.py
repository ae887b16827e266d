"""`denoise` on mains hum and drift."""

import numpy as np
import pytest

from cesn_runner.signal.hum import find_hum
from tests.denoising.blind.signals import (
    TIMES,
    compute_rms,
    make_heartbeats,
    make_white_noise,
    run_denoise,
)


@pytest.mark.parametrize(("rate", "mains"), [(500, 50), (360, 60), (128, 60)])
def test_hum_is_reported_and_on_request_removed_without_ringing(rate, mains):
    signal = make_heartbeats(rate, 10)
    times = np.arange(len(signal)) / rate
    phase = 2 * np.pi * np.cumsum(mains + 0.2 * np.sin(times)) / rate
    hum = (1 + 0.02 * times) * np.sin(phase) + 0.3 * np.sin(3 * phase + 1) * (rate > 6 * mains)
    kept, report = run_denoise(signal + hum, rate=rate)
    assert compute_rms(kept - signal - hum) < 0.02 and "remove=[hum]" in str(report)
    assert (report.hum_frequency, report.hum_level) == pytest.approx(
        (mains, compute_rms(hum)), abs=0.05
    )
    errors = run_denoise(signal + hum, rate=rate, remove="hum")[0] - signal
    assert (
        compute_rms(errors) < 10 ** (-25 / 20) * compute_rms(hum)
        and np.abs(errors[rate:-rate]).max() < 0.06
    )


@pytest.mark.parametrize("period", [100, 40])
def test_no_hum_is_found_in_a_comb_of_harmonics(period):
    pulses = 1.0 * (TIMES % period < 3) + 0.01 * make_white_noise(19)
    assert find_hum(pulses, 500) is None


def test_drift_is_reported_and_on_request_removed():
    beats = make_heartbeats(200)
    drift = 3 + 2 * np.sin(TIMES / 200) + TIMES / 1000
    noisy = beats + drift + 0.05 * make_white_noise(20)
    kept, report = run_denoise(noisy, rate=200)
    assert compute_rms(kept - beats - drift) < 0.05 and "remove=[drift]" in str(report)
    assert (
        compute_rms(run_denoise(noisy, rate=200, remove=["drift"])[0] - beats + beats.mean()) < 0.15
    )
    cleaned, report = run_denoise(noisy, rate=200, remove="drift", drift_cutoff=0.05)
    assert report.drift_cutoff == 0.05 and cleaned.std() > 1.4


def test_slow_rhythm_is_not_removed_as_drift():
    breathing = np.sin(2 * np.pi * 0.25 * TIMES / 50)
    cleaned, _ = run_denoise(
        breathing + TIMES / 1000 + 0.05 * make_white_noise(21), rate=50, remove="drift"
    )
    assert compute_rms((cleaned - breathing)[400:-400]) < 0.05
