"""Estimate drift: whatever changes much more slowly than the signal's own rhythm."""

import numpy as np
from scipy import fft

from cesn_runner.signal.zero_phase import filter_zero_phase
from cesn_runner.utils.arrays import Array

MAX_CUTOFF = 0.5  # Hz, the usual limit for an ECG
FILTER_ORDER = 4


def select_drift_cutoff(signal: Array, rate: float | None) -> float:
    """Return a cutoff in cycles per sample, below the signal's oscillations and their repetition.

    Both are measured on the first difference, to which drift contributes little.
    """
    differences = np.diff(signal)
    envelope = np.abs(differences)
    envelope = envelope.clip(0, np.quantile(envelope, 0.99))
    cutoff = min(
        _find_spectral_quantile(differences, 0.5) / 3, _find_spectral_quantile(envelope, 0.15) / 2
    )
    if rate:
        cutoff = min(cutoff, max(MAX_CUTOFF / rate, 1 / 2000))
    return max(cutoff, 1 / len(signal))


def estimate_drift(signal: Array, cutoff: float) -> Array:
    """Apply a zero-phase Butterworth low-pass filter; `cutoff` is in cycles per sample."""
    # Subtract the linear trend, which the filter's mirrored ends would bend.
    times = np.linspace(-1, 1, len(signal))
    trend = times * (times @ signal) / (times @ times)
    return trend + filter_zero_phase(
        signal - trend, lambda frequencies: 1 / (1 + (frequencies / cutoff) ** (2 * FILTER_ORDER))
    )


def _find_spectral_quantile(signal: Array, fraction: float) -> float:
    """Return the frequency below which `fraction` of the variance lies."""
    power = np.cumsum(np.abs(fft.rfft(signal - signal.mean())) ** 2)
    return float(np.searchsorted(power, fraction * power[-1]) / len(signal))
