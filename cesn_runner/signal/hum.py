"""Detect mains hum, and estimate its waveform so that it can be subtracted.

A notch filter rings after a sharp peak, because the peak has power at the notch frequency. Here
each harmonic is demodulated, and its complex amplitude is averaged with weights that are small
where the signal has power in that band.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import fft
from scipy import signal as sp
from scipy.ndimage import uniform_filter1d

from cesn_runner.signal.runs import find_analog_samples
from cesn_runner.utils.arrays import Array

MAINS_FREQUENCIES = (50, 60)  # Hz
MIN_HUM_SAMPLING_RATE = 100  # Hz
MAX_HARMONIC_COUNT = 40
FREQUENCY_TOLERANCE = 0.02  # relative to the nominal frequency
AVERAGING_TIMES = 0.08 * 2.0 ** np.arange(7)  # seconds
_DEMODULATION_TIME = 0.016  # seconds; averaging over this time separates adjacent harmonics
_MIN_ALIAS_FREQUENCY = 25  # Hz; a harmonic that aliases below this overlaps the signal
_MIN_LINE_SPACING = 3  # Hz

type ComplexArray = NDArray[np.complex128]


@dataclass(frozen=True)
class Hum:
    """Mains hum: its mean fundamental frequency in Hz, and its value at each sample."""

    frequency: float
    waveform: Array


def find_hum(signal: Array, rate: float) -> Hum | None:
    """Estimate the mains hum in one channel.

    Parameters
    ----------
    signal : ndarray of shape (samples,)
    rate : float
        The sampling rate in Hz.

    Returns
    -------
    Hum or None
        None if there is no hum, less than 0.5 s of signal, or ``rate < MIN_HUM_SAMPLING_RATE``.
    """
    line = find_strongest_line(signal, rate)
    if line is None:
        return None
    is_analog = find_analog_samples(signal)
    if not is_analog.any():
        return None
    fundamental, strongest_harmonic = line
    line_frequency = strongest_harmonic * fundamental
    demodulator = _Demodulator(signal, rate)
    phase = 2 * np.pi * fundamental / rate * np.arange(len(signal))
    if not _is_at_nyquist(line_frequency, rate):
        for _ in range(2):
            carrier = np.exp(1j * strongest_harmonic * phase)
            amplitude, _ = demodulator.estimate_amplitude(carrier, line_frequency)
            phase += np.unwrap(np.angle(amplitude)) / strongest_harmonic

    # Subtract the strongest line first: it would mask a weak one that is aliased close to it.
    carrier = np.exp(1j * strongest_harmonic * phase)
    amplitude, _ = demodulator.estimate_amplitude(carrier, line_frequency)
    waveform = (amplitude * carrier).real
    demodulator = _Demodulator(signal - waveform, rate)
    fundamental_carrier = np.exp(1j * phase)
    carrier = np.ones(len(signal), complex)
    used_aliases = [compute_alias_frequency(line_frequency, rate)]
    for harmonic in range(1, _count_harmonics(fundamental, rate) + 1):
        carrier *= fundamental_carrier
        alias = compute_alias_frequency(harmonic * fundamental, rate)
        spacing = min(abs(alias - other) for other in used_aliases)
        if alias > _MIN_ALIAS_FREQUENCY and spacing > _MIN_LINE_SPACING:
            amplitude, is_present = demodulator.estimate_amplitude(carrier, harmonic * fundamental)
            if is_present:
                waveform += (amplitude * carrier).real
            used_aliases.append(alias)
    mean_frequency = (phase[-1] - phase[0]) / (len(signal) - 1) * rate / (2 * np.pi)
    return Hum(mean_frequency, waveform * is_analog)


class _Demodulator:
    """Demodulates one signal at any carrier."""

    def __init__(self, signal: Array, rate: float) -> None:
        self.rate = rate
        self.kernel = _make_gaussian_kernel(_DEMODULATION_TIME * rate)
        padded = np.pad(signal, len(self.kernel) // 2, "reflect", reflect_type="odd")
        high_passed = signal - sp.oaconvolve(padded, self.kernel, "valid")
        # The analytic signal lacks a line's negative-frequency image, which could lie close to it.
        self.analytic = sp.hilbert(high_passed, fft.next_fast_len(len(signal)))[: len(signal)]

    def estimate_amplitude(
        self, carrier: ComplexArray, frequency: float
    ) -> tuple[ComplexArray, bool]:
        """Return the complex amplitude at each sample, and whether the line is significant."""
        signal = self.analytic if frequency % self.rate < self.rate / 2 else self.analytic.conj()
        if _is_at_nyquist(frequency, self.rate):
            signal = signal.real
        decimation = max(int(self.rate / 150), 1)
        baseband = sp.upfirdn(self.kernel, signal * carrier.conj(), 1, decimation)
        centers = decimation * np.arange(len(baseband)) - len(self.kernel) // 2
        is_inside = (centers >= 0) & (centers < len(signal))
        amplitude, is_present = _smooth_baseband(baseband[is_inside], self.rate / decimation)
        return np.interp(np.arange(len(signal)), centers[is_inside], amplitude), is_present


def find_strongest_line(signal: Array, rate: float) -> tuple[float, int] | None:
    """Return the mains frequency and the most prominent of its first three harmonics, if any."""
    if rate < MIN_HUM_SAMPLING_RATE or len(signal) < rate / 2:
        return None
    frame_length = min(len(signal), round(2 * rate))
    frequencies, power = sp.welch(signal, rate, nperseg=frame_length, nfft=2 * frame_length)
    min_prominence = 2 + 8 * frame_length / len(signal)
    line = None
    for mains_frequency in MAINS_FREQUENCIES:
        for harmonic in (1, 2, 3):
            nominal = harmonic * mains_frequency
            if harmonic > 1 and nominal >= rate / 2:
                break
            offsets = frequencies - compute_alias_frequency(nominal, rate)
            tolerance = FREQUENCY_TOLERANCE * nominal + frequencies[1] / 2
            peak = np.argmax(power * (np.abs(offsets) <= tolerance))
            # Compare with the peaks within 16 Hz on each side, to reject one line of a comb.
            side_offset = tolerance + 3 * frequencies[1] + 8
            sides = [power[np.abs(offsets - sign * side_offset) < 8] for sign in (-1, 1)]
            background = min(side.max() for side in sides if len(side))
            background += 1e-12 * power.max() + 1e-100
            prominence = power[peak] / background / harmonic**2  # a harmonic is weaker evidence
            if prominence > min_prominence:
                frequency = frequencies[peak] if nominal <= rate / 2 else rate - frequencies[peak]
                min_prominence = prominence
                line = (frequency / harmonic, harmonic)
    return line


def compute_alias_frequency(frequency: float, rate: float) -> float:
    """Return the frequency at which `frequency` appears when sampled at `rate`."""
    return abs(frequency - rate * round(frequency / rate))


def _count_harmonics(fundamental: float, rate: float) -> int:
    """Count the harmonics below Nyquist, and at least three, which often appear as aliases."""
    return int(np.clip(rate / 2 / fundamental + 0.05, 3, MAX_HARMONIC_COUNT))


def _is_at_nyquist(frequency: float, rate: float) -> bool:
    return rate / 2 - compute_alias_frequency(frequency, rate) < 0.6


def _smooth_baseband(baseband: ComplexArray, rate: float) -> tuple[ComplexArray, bool]:
    """Return the cross-validated running mean, and whether it predicts better than zero."""
    edge_weights = np.ones(len(baseband))
    edge_length = int(2.5 * _DEMODULATION_TIME * rate)
    edge_weights[:edge_length] = edge_weights[-edge_length:] = 1e-6

    def compute_mean(weights: Array, seconds: float, excluded_seconds: float = -1) -> ComplexArray:
        kernel = _make_gaussian_kernel(seconds * rate)
        kernel[np.abs(np.arange(len(kernel)) - len(kernel) // 2) <= excluded_seconds * rate] = 0
        total_weights = np.abs(sp.fftconvolve(weights, kernel, "same")) + 1e-12 * weights.max()
        return sp.fftconvolve(weights * baseband, kernel, "same") / total_weights

    weights = edge_weights
    for _ in range(3):
        residuals = baseband - compute_mean(weights, 0.25)
        local_power = uniform_filter1d(np.abs(residuals) ** 2, int(0.06 * rate) | 1)
        weights = edge_weights / np.maximum(local_power, 2 * np.quantile(local_power, 0.3) + 1e-30)
    errors = [
        weights @ np.abs(baseband - compute_mean(weights, seconds, 3 * _DEMODULATION_TIME)) ** 2
        for seconds in AVERAGING_TIMES
    ]
    is_present = min(errors) < 0.9 * weights @ np.abs(baseband) ** 2
    return compute_mean(weights, AVERAGING_TIMES[np.argmin(errors)]), bool(is_present)


def _make_gaussian_kernel(standard_deviation: float) -> Array:
    kernel = sp.windows.gaussian(2 * round(4 * standard_deviation) + 1, standard_deviation)
    return kernel / kernel.sum()
