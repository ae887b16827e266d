"""Properties of `denoise` on generated signals: what it retains, and stability under extension."""

import numpy as np
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.signal import welch

from tests.denoising.blind.signals import (
    compute_rms,
    make_heartbeats,
    make_random_steps,
    make_shaped_noise,
    make_white_noise,
    run_denoise,
)

INTERVAL_LENGTH = 2048
SEEDS = st.integers(0, 2**31)


def compute_band_power(signal, low, high):
    """Return the mean spectral density from `low` to `high` in each interval."""
    frequencies, power = welch(signal.reshape(-1, INTERVAL_LENGTH), nperseg=256)
    return power[:, (frequencies >= low) & (frequencies <= high)].mean(axis=1)


def make_noise(seed, sample_count, exponent):
    noise = make_shaped_noise(seed, sample_count, lambda f: (f + 0.002) ** (-exponent / 2))
    return noise / noise.std()


@settings(max_examples=12)
@given(
    seed=SEEDS,
    center=st.floats(0.07, 0.44),
    width=st.floats(0.015, 0.06),
    exponent=st.floats(0, 1),
    carrier_amplitude=st.sampled_from([5, 0]),
    is_intermittent=st.booleans(),
)
@example(
    seed=450, center=0.151, width=0.059, exponent=1, carrier_amplitude=5, is_intermittent=False
)
def test_peak_6_db_above_the_floor_retains_80_percent_of_its_power_in_every_interval(
    seed, center, width, exponent, carrier_amplitude, is_intermittent
):
    times = np.arange(3 * INTERVAL_LENGTH)
    band = (center - width / 2, center + width / 2)
    noise = make_noise(seed, len(times), exponent)
    peak = make_shaped_noise(seed + 1, len(times), lambda f: abs(f - center) < width / 2)
    # In each active interval, the peak and the noise together have 4 times the noise's power.
    is_active = np.array([not is_intermittent, True, not is_intermittent])
    other_noise = np.concatenate([make_noise(k, len(times), exponent) for k in range(10)])
    floor = compute_band_power(other_noise, *band).mean()
    peak *= np.repeat(np.sqrt(floor / compute_band_power(peak, *band)), INTERVAL_LENGTH)
    gains = np.ones(3)
    for _ in range(20):
        noisy_power = compute_band_power(np.repeat(gains, INTERVAL_LENGTH) * peak + noise, *band)
        gains *= np.sqrt(4 * floor / noisy_power)
    peak *= np.repeat(gains * is_active, INTERVAL_LENGTH)
    cleaned, _ = run_denoise(carrier_amplitude * np.sin(times / 20) + peak + noise)
    retained_power = compute_band_power(cleaned, *band)[is_active]
    assert np.all(retained_power > 0.8 * compute_band_power(peak, *band)[is_active])


SIGNAL_FACTORIES = {
    "heartbeats": lambda seed: make_heartbeats(200, 45, seed),
    "steps": lambda seed: make_random_steps(seed, 9000, 100),
    "tones": lambda seed: np.sin(np.arange(9000) / 9) + np.sin(np.arange(9000) / 23 + seed),
    "random process": lambda seed: make_noise(seed, 9000, 1.3),
}


@settings(max_examples=6)
@given(
    seed=SEEDS,
    kind=st.sampled_from(list(SIGNAL_FACTORIES)),
    exponent=st.floats(0, 1),
    extension=st.sampled_from(["louder noise", "artifact", "same"]),
    # Most changes are under 0.4, but a longer recording can correct the slope of pink noise.
    max_change=st.just(0.65),
)
@example(seed=1, kind="heartbeats", exponent=1, extension="artifact", max_change=0.4)
@example(seed=2, kind="steps", exponent=1, extension="louder noise", max_change=0.4)
@example(seed=3, kind="tones", exponent=1, extension="same", max_change=0.4)
@example(seed=4, kind="random process", exponent=0, extension="louder noise", max_change=0.4)
def test_result_changes_little_when_the_recording_is_extended(
    seed, kind, exponent, extension, max_change
):
    signal = SIGNAL_FACTORIES[kind](seed)
    noise = 0.2 * signal.std() * make_noise(seed + 1, len(signal), exponent)
    noisy = signal + noise
    if extension == "louder noise":
        noisy[6000:] += 4 * noise[6000:]
    elif extension == "artifact":
        noisy[7000:7500] += 10 * signal.std() * make_white_noise(seed + 2, 500)
    original, _ = run_denoise(noisy[:4000])
    extended, _ = run_denoise(noisy)
    assert compute_rms(extended[:4000] - original) < max_change * compute_rms(noise)


@settings(max_examples=15)
@given(
    seed=SEEDS,
    rate=st.sampled_from([250, 128, 500, 1000]),
    exponent=st.floats(1, 2),
    event_height=st.floats(4, 20),
    event_spacing=st.floats(2.5, 8),
    drift_height=st.floats(0, 50),
)
def test_random_background_is_kept_behind_occasional_events_and_drift(
    seed, rate, exponent, event_height, event_spacing, drift_height
):
    times = np.arange(12 * rate) / rate
    background = make_shaped_noise(
        seed, len(times), lambda f: np.hypot(f * rate, 1) ** (-exponent / 2)
    )
    background /= background.std()
    blinks = event_height * np.exp(-(((times % event_spacing - 1) / 0.08) ** 2) / 2)
    burst = 5 * make_white_noise(seed + 1, len(times)) * (np.abs(times - 7) < 0.2)
    signal = background + blinks + burst + drift_height * np.sin(times / 3)
    removed = signal - run_denoise(signal, rate=rate)[0]
    assert compute_rms(removed[np.abs(times - 7) > 1]) < 0.1
