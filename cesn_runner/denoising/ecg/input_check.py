"""Detect input that is not an ECG.

An arrhythmia or a very noisy ECG can look like almost anything, so the absence of heartbeats is no
reason to reject a lead. It is rejected only if most of it matches another kind of signal.
"""

import math
import re
from typing import NamedTuple

import numpy as np
from scipy.signal import correlate, welch
from scipy.stats import skew

from cesn_runner.denoising.ecg.bands import DRIFT_CUTOFF, ECG_BAND_CUTOFF, extract_band
from cesn_runner.io.units import parse_unit
from cesn_runner.utils.arrays import Array

_WINDOW_SECONDS = 10
_MAX_WINDOW_COUNT = 12
_QUANTILE = 0.75  # of each feature over the windows, so that a quarter of them can accept a lead
_CLINICAL_UNITS = ("mmhg", "cmh2o", "%", "bpm")  # which `parse_unit` does not know
_OTHER_SIGNAL_LABELS = frozenset(
    {"EEG", "EOG", "EMG", "ABP", "ART", "PAP", "CVP", "PLETH", "PPG", "RESP", "SPO"}
)
_EPSILON = 1e-30


class _Features(NamedTuple):
    """Features of one window. Each is high for some kind of ECG."""

    is_not_pressure: float  # 0 for the shape of arterial pressure, otherwise 1
    band_ratio: float  # the power from 0.67 to 40 Hz, relative to that above 200 Hz
    sharpness: float  # the power from 25 to 45 Hz, relative to that from 0.67 to 40 Hz
    flutter_fraction: float  # the same for 2 to 8 Hz; 0 unless the wave is symmetric
    flatness: float  # the power density from 30 to 45 Hz, relative to that from 10 to 20 Hz
    kurtosis: float  # the excess kurtosis from 5 to 20 Hz, which beats and noise bursts raise
    periodicity: float  # the peak autocorrelation of the instantaneous power in that band
    power_law_fit: float  # the least ratio of a fitted power law to the spectrum, 9 to 30 Hz


def find_rejection_reason(lead: Array, rate: float, unit: str, name: str = "") -> str | None:
    """Return why `lead` is not an ECG, or None if it may be one."""
    parsed_unit = parse_unit(unit)
    if (parsed_unit and parsed_unit[1] != "V") or unit.lower() in _CLINICAL_UNITS:
        return f"its unit is {unit}, not a voltage"
    words = set(re.findall("[A-Z]+", name.upper()))
    if words & _OTHER_SIGNAL_LABELS and not words & {"ECG", "EKG"}:
        return "its name is that of another signal"
    window_length = min(round(_WINDOW_SECONDS * rate), len(lead))
    window_count = min(len(lead) // window_length, _MAX_WINDOW_COUNT)
    starts = np.linspace(0, len(lead) - window_length, window_count).astype(int)
    windows = [lead[start : start + window_length] for start in starts]
    rows = [_compute_features(window, rate) for window in windows if np.ptp(window)]
    if not rows:  # a disconnected lead
        return None
    features = _Features(*np.quantile(rows, _QUANTILE, axis=0))
    if features.band_ratio < 0.001:
        return "it has almost no power from 0.67 to 40 Hz"
    if not features.is_not_pressure:
        return "it has the level and the pulse shape of blood pressure"
    if features.flutter_fraction > 0.45:
        return None
    if features.sharpness < 1.5e-5:  # ten seconds of recorded fibrillation reach 4e-5
        return "it is as smooth as blood pressure, a pulse wave or respiration"
    is_gaussian = features.kurtosis < 0.8 and features.periodicity < 0.3
    has_falling_spectrum = features.flatness < 0.3 and features.sharpness > 0.01
    if is_gaussian and has_falling_spectrum and features.power_law_fit < 0.5:
        return "it is broadband activity with a rhythm but without beats, like an EEG"
    return None


def _compute_features(window: Array, rate: float) -> _Features:
    signal = (window - window.mean()) / np.ptp(window)

    def extract_steep_band(lower: float, upper: float) -> Array:
        return extract_band(signal, rate, lower, upper, exponent=12)

    def compute_power(lower: float, upper: float) -> float:
        return float(extract_steep_band(lower, upper).var()) + _EPSILON

    band_power = compute_power(DRIFT_CUTOFF, ECG_BAND_CUTOFF)
    skewness = skew(extract_steep_band(DRIFT_CUTOFF, ECG_BAND_CUTOFF))
    # Positive pulses that rise quickly and fall slowly. Quantization noise hardly affects them.
    is_pressure = (
        window.min() > 0
        and min(skewness, skew(np.diff(extract_steep_band(DRIFT_CUTOFF, 15)))) > 0.7
        and compute_power(10, 25) < 0.005 * band_power
    )
    qrs_power = extract_steep_band(5, 20) ** 2
    fluctuation = qrs_power - qrs_power.mean()
    autocovariance = correlate(fluctuation, fluctuation)[len(fluctuation) - 1 :]
    beat_lags = slice(round(0.2 * rate), round(2 * rate))
    return _Features(
        is_not_pressure=float(not is_pressure),
        band_ratio=band_power / compute_power(200, math.inf),
        sharpness=compute_power(25, 45) / band_power,
        flutter_fraction=compute_power(2, 8) / band_power if abs(skewness) < 0.6 else 0.0,
        flatness=(compute_power(30, 45) / 15) / (compute_power(10, 20) / 10),
        kurtosis=np.mean(qrs_power**2) / (qrs_power.mean() ** 2 + _EPSILON) - 3,
        periodicity=autocovariance[beat_lags].max() / (autocovariance[0] + _EPSILON),
        power_law_fit=_compute_power_law_fit(signal, rate),
    )


def _compute_power_law_fit(signal: Array, rate: float) -> float:
    """Return about 1 for colored noise, and less if the spectrum has an alpha or beta peak."""
    frequencies, density = welch(signal, rate, nperseg=round(rate))
    log_frequencies = np.log(frequencies[4:31])
    log_density = np.log(density[4:31] + _EPSILON)
    power_law = np.polynomial.Polynomial.fit(log_frequencies, log_density, 1)(log_frequencies)
    return float(np.exp(np.min((power_law - log_density)[log_frequencies > np.log(8.5)])))
