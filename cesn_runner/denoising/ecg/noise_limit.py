"""Limit what is removed from an ECG lead to what independent evidence shows to be noise.

The network takes whatever differs from the recording's usual beat for noise, including
arrhythmias. Its residual is therefore only a proposal. The residual is split into octave bands, and
each band is subtracted with a time-varying gain between 0 and 1; at gain 0 the band passes
unchanged. Only the drift is always subtracted. Four factors set the gain:

1. Evidence. The noise power is bounded by measurements where the heart has almost no power: below
   0.45 Hz for electrode motion, and above 40 Hz between the beats for muscle and white noise.
2. Benefit. If the residual is weak relative to the estimate, subtracting it gains little and can
   erase small waves, so the gain falls in proportion to its amplitude.
3. Confidence. Evidence that noise is present does not show that the network found it. In the ECG
   band the gain is 0 where the estimate does not repeat, and a linear high-pass removes the drift
   there. Above that band it is 0 for a heart that is faster than a human's.
4. A ceiling from 5 to 10 Hz, where atrial fibrillation cannot be told from noise.

The constants were chosen on the design set of ``scripts/score_ecg_model.py``.
"""

import numpy as np
from scipy import fft
from scipy.ndimage import percentile_filter

from cesn_runner.denoising.ecg.bands import (
    DRIFT_CUTOFF,
    ECG_BAND_CUTOFF,
    compute_bandpass_gain,
    compute_lowpass_gain,
    compute_running_power,
)
from cesn_runner.denoising.ecg.confidence import compute_heart_rate_confidence
from cesn_runner.denoising.multiscale.stage import smooth_triangular
from cesn_runner.utils.arrays import Array

_MOTION_CUTOFF = 0.45  # Hz
_HIGHPASS_CUTOFF = 0.5  # Hz

# The bands between the two cutoffs. Noise bounds are relative to the evidence's power.
_LOWER_EDGES = (DRIFT_CUTOFF, 1.25, 2.5, 5.0, 10.0, 20.0)  # Hz
_MOTION_BOUNDS_DB = (28, 22, 13, 6, 10, 3)
_MUSCLE_BOUNDS_DB = (15, 7, 3, 5, 13, 17)
_MAX_GAINS = (1.0, 1.0, 1.0, 0.7, 1.0, 1.0)
_FLOOR_BOUND_DB = 15  # for each band above 40 Hz, relative to its own floor
_FULL_BENEFIT_DB = -10  # the residual's power relative to the estimate's

_MOTION_SECONDS = 3.0
_BENEFIT_SECONDS = 4.0
_FLOOR_SECONDS = 0.3  # at least twice as long as a QRS complex
_FLOOR_BLOCK_SECONDS = 1 / 60
_FLOOR_PERCENTILE = 10
_POWER_CYCLES = 0.5  # the time resolution of the gain, in periods of a band's lower edge


def limit_removal(
    signal: Array, estimate: Array, repetition_confidence: Array, rate: float, strength: float = 1.0
) -> Array:
    """Subtract from `signal` the part of its difference from `estimate` that is evidently noise.

    Parameters
    ----------
    signal, estimate : ndarray of shape (samples,)
        One lead, and the network's estimate of it, both of the order of 1.
    repetition_confidence : ndarray of shape (samples,)
        From `compute_repetition_confidence`.
    rate : float
        The sampling rate in Hz, at least 100.
    strength : float, default 1
        Below 1, a factor on every gain. Above 1, a factor on the estimated noise amplitude.
    """
    noise_factor = max(strength, 1)
    frequencies = np.arange(len(signal)) * rate / (2 * len(signal))
    signal_spectrum = fft.dct(signal - signal.mean())
    residual_spectrum = signal_spectrum - fft.dct(estimate)
    residual_spectrum[0] = 0
    edges = [*_LOWER_EDGES, ECG_BAND_CUTOFF]
    while 4.5 * edges[-1] < rate:
        edges.append(2 * edges[-1])

    def compute_power(samples: Array, seconds: float) -> Array:
        return compute_running_power(samples, rate, seconds)

    def compute_band_response(index: int) -> Array:
        upper = compute_lowpass_gain(frequencies, edges[index + 1]) if index + 1 < len(edges) else 1
        return upper - compute_lowpass_gain(frequencies, edges[index])

    # The second-order high-pass discounts the slowest drift, which says nothing about motion.
    motion_response = (1 - compute_lowpass_gain(frequencies, 0.5, 2)) * compute_lowpass_gain(
        frequencies, _MOTION_CUTOFF, 16
    )
    motion_power = compute_power(fft.idct(signal_spectrum * motion_response), _MOTION_SECONDS)
    muscle_band = fft.idct(signal_spectrum * compute_band_response(len(_LOWER_EDGES)))
    # The Nyquist frequency may cut this octave short.
    octave_fraction = min(rate / 2 / ECG_BAND_CUTOFF - 1, 1)
    muscle_power = _estimate_power_floor(muscle_band, rate) / octave_fraction

    ecg_response = compute_bandpass_gain(frequencies, DRIFT_CUTOFF, ECG_BAND_CUTOFF)
    residual_power = compute_power(fft.idct(residual_spectrum * ecg_response), _BENEFIT_SECONDS)
    estimate_band = fft.idct((signal_spectrum - residual_spectrum) * ecg_response)
    benefit_power = _from_decibels(_FULL_BENEFIT_DB) * compute_power(
        estimate_band, _BENEFIT_SECONDS
    )
    benefit = noise_factor * np.sqrt(residual_power / benefit_power)

    heart_rate_confidence = compute_heart_rate_confidence(estimate, rate)

    network_drift = fft.idct(residual_spectrum * compute_lowpass_gain(frequencies, DRIFT_CUTOFF))
    linear_drift = fft.idct(signal_spectrum * compute_lowpass_gain(frequencies, _HIGHPASS_CUTOFF))
    result = fft.idct(signal_spectrum) - linear_drift
    result -= repetition_confidence * (network_drift - linear_drift)
    for index, lower_edge in enumerate(edges):
        response = compute_band_response(index)
        signal_band = fft.idct(signal_spectrum * response)
        residual_band = fft.idct(residual_spectrum * response)
        if lower_edge < ECG_BAND_CUTOFF:
            noise_power = _from_decibels(_MOTION_BOUNDS_DB[index]) * motion_power
            noise_power += _from_decibels(_MUSCLE_BOUNDS_DB[index]) * muscle_power
            max_gain = np.minimum(benefit, 1) * min(noise_factor * _MAX_GAINS[index], 1)
            max_gain *= repetition_confidence
        else:
            noise_power = _from_decibels(_FLOOR_BOUND_DB) * _estimate_power_floor(signal_band, rate)
            max_gain = heart_rate_confidence
        # A Wiener gain. It also falls where the input is far above the noise, as in a large beat.
        band_power = compute_power(residual_band, _POWER_CYCLES / lower_edge)
        signal_power = compute_power(signal_band, _POWER_CYCLES / lower_edge)
        band_power = np.maximum(band_power, np.sqrt(band_power * signal_power))
        gain = max_gain * np.minimum(noise_factor**2 * noise_power / band_power, 1)
        result -= min(strength, 1) * gain * residual_band
    return result


def _estimate_power_floor(band: Array, rate: float) -> Array:
    """Estimate the power between the beats, as a running low percentile of short blocks."""
    block_length = min(round(_FLOOR_BLOCK_SECONDS * rate), len(band))
    block_count = len(band) // block_length
    blocks = band[: block_count * block_length].reshape(block_count, block_length)
    window_length = round(_FLOOR_SECONDS * rate / block_length) | 1
    floor = percentile_filter(np.mean(blocks**2, axis=1), _FLOOR_PERCENTILE, window_length)
    floor = np.maximum(smooth_triangular(floor, window_length // 3 | 1), 0)
    return np.interp(np.arange(len(band)), (np.arange(block_count) + 0.5) * block_length, floor)


def _from_decibels(level: float) -> float:
    return 10 ** (level / 10)
