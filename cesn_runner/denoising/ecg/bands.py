"""Zero-phase frequency bands. Adjacent bands sum to their union, so a split is lossless."""

import math

import numpy as np

from cesn_runner.denoising.multiscale.stage import smooth_triangular
from cesn_runner.signal.zero_phase import filter_zero_phase
from cesn_runner.utils.arrays import Array

# The conventional ECG band, in Hz.
DRIFT_CUTOFF = 0.67
ECG_BAND_CUTOFF = 40.0
_MIN_POWER = 1e-30


def compute_lowpass_gain(frequencies: Array, cutoff: float, exponent: int = 6) -> Array:
    """Return the gain of a Butterworth filter of order `exponent` / 2, run in both directions."""
    return 1 / (1 + (frequencies / cutoff) ** exponent)


def compute_bandpass_gain(
    frequencies: Array, lower: float, upper: float = math.inf, exponent: int = 6
) -> Array:
    """Return the difference of the low-pass gains with the cutoffs `upper` and `lower`."""
    upper_gain = compute_lowpass_gain(frequencies, upper, exponent)
    return upper_gain - compute_lowpass_gain(frequencies, lower, exponent)


def extract_band(
    signal: Array,
    rate: float,
    lower: float = DRIFT_CUTOFF,
    upper: float = ECG_BAND_CUTOFF,
    exponent: int = 6,
) -> Array:
    """Band-pass filter each channel of `signal`, by default to the ECG band."""
    return filter_zero_phase(
        signal, lambda cycles: compute_bandpass_gain(cycles * rate, lower, upper, exponent)
    )


def compute_running_power(signal: Array, rate: float, seconds: float) -> Array:
    """Return the mean square of `signal` within about `seconds` of each sample, always positive."""
    return np.maximum(smooth_triangular(signal**2, int(seconds * rate) | 1), _MIN_POWER)
