"""Decide how much of a spectrogram's floor is noise, by three criteria.

1. Noise has no spectral peaks and falls gently with frequency. It is the floor at high frequencies,
   and at lower ones as far as the floor stays gentle and exposed. Below that it is extrapolated.
2. A colored floor is noise only if a distinct signal is present throughout: one that is confined to
   some times or frequencies, and is either much stronger most of the time or has a sharp event in
   most intervals. Occasional events and drift, as in an EEG with blinks, are no such signal.
3. Otherwise the signal is itself a random process, and the noise is the white level toward which
   its spectrum flattens.
"""

import numpy as np
from scipy.ndimage import (
    convolve1d,
    grey_opening,
    maximum_filter1d,
    median_filter,
    uniform_filter1d,
)
from scipy.optimize import nnls

from cesn_runner.denoising.blind.interpolation import NORMAL_MAD
from cesn_runner.denoising.blind.noise_floor import BAND_CENTERS, BAND_WIDTHS, Floor, Spectrograms
from cesn_runner.denoising.blind.noise_model import FREQUENCIES
from cesn_runner.utils.arrays import Array

# Above this band the floor is taken as measured. Below it, a signal may leave no gaps.
FIRST_UPPER_BAND = int(np.searchsorted(BAND_CENTERS, 1 / 8))
# Slopes are exponents of 1/f: 1 for pink noise, 2 for a random walk.
MAX_MEASURED_SLOPE = 1.5
MAX_EXTRAPOLATED_SLOPE = 1.2
MAX_BACKGROUND_SLOPE = 2.0
SLOPE_DECAY = 0.85  # per band in which signal hides the noise; underestimating is the safer error
MAX_EXPOSED_EXCESS = 0.8  # the log of a band's mean power over its floor
MAX_PEAK_WIDTH = 1 / 8  # cycles per sample
MIN_RESOLVED_FREQUENCY = 1 / 32  # cycles per sample; short frames show gaps in time above this
# The evidence for colored noise changes linearly between these limits, so that no small change in
# the signal changes the result abruptly.
COLOR_LIMITS = (0.12, 0.32)  # a slope or a log power ratio, beyond two standard errors
POWER_RATIO_LIMITS = (2.7, 3.5)  # the median short-time power over the background's
EVENT_HEIGHT_LIMITS = (4.5, 5.5)  # robust standard deviations of Haar wavelet details
STATIONARY_FRACTION_LIMITS = (0.25, 0.35)  # of the power above MIN_RESOLVED_FREQUENCY
MAX_TYPICAL_VARIANCE = 4  # relative; stronger noise would hide the signal
SHORT_TIME_LENGTH = 64  # samples
# Events are sought in intervals of one second.
DEFAULT_INTERVAL_LENGTH = 1000  # samples, if the rate is unknown or below MIN_INTERVAL_LENGTH
MIN_INTERVAL_LENGTH = 100
_LOG_CENTERS = np.log(BAND_CENTERS)


def estimate_noise_spectrum(
    signal: Array, rate: float | None, spectrograms: Spectrograms, variance: Array
) -> Array | float:
    """Return the noise power over `variance`: at `FREQUENCIES`, or as a scalar if it is white."""
    floor = spectrograms.measure_floor(variance)
    log_power = extrapolate_floor(floor)
    if not np.ptp(log_power):
        return float(np.exp(log_power[0]))
    rate = rate if rate and rate >= MIN_INTERVAL_LENGTH else None
    if rate:  # Remove drift by a median, which does not spread a large event as a filter would.
        signal = signal - median_filter(signal, min(round(rate), len(signal)))
    is_typical = (variance > 0) & (variance < MAX_TYPICAL_VARIANCE)
    values = signal[is_typical]
    normalized = (values - np.median(values)) / np.sqrt(variance[is_typical])
    evidence = _measure_distinctness(normalized, rate, floor, np.exp(log_power))
    white_power = _fit_white_asymptote(floor)
    if not evidence:
        return white_power
    log_frequencies = np.log(FREQUENCIES.clip(BAND_CENTERS[0]))
    lower = np.exp(np.interp(log_frequencies, _LOG_CENTERS, log_power))
    upper = np.exp(np.interp(log_frequencies, _LOG_CENTERS, maximum_filter1d(log_power, 3)))
    # The bands are too wide for the edge of a low-pass filter, so finer medians locate it.
    medians = np.interp(FREQUENCIES, *spectrograms.compute_median_spectrum(variance))
    colored_power = np.where(upper > 3 * lower, medians.clip(lower, upper), lower)
    # They also miss a peak that fills only part of a band.
    peakless = 1.25 * grey_opening(medians, int(MAX_PEAK_WIDTH / FREQUENCIES[1]))
    np.minimum(colored_power, peakless, out=colored_power, where=FREQUENCIES > MAX_PEAK_WIDTH / 2)
    return evidence * colored_power + (1 - evidence) * white_power


def extrapolate_floor(floor: Floor) -> Array:
    """Return the log power in each band that criterion 1 allows; constant if that is white."""
    white_level = floor.fit_level().log_level
    if not np.isfinite(floor.log_power[FIRST_UPPER_BAND - 2 :]).all():
        return np.full(len(BAND_CENTERS), white_level)  # too short to resolve a color
    log_power = _remove_peaks(floor)
    errors = floor.standard_error

    def compute_slope(band: int) -> float:
        rise = log_power[band] - log_power[band + 2]
        return rise / (_LOG_CENTERS[band + 2] - _LOG_CENTERS[band])

    first = FIRST_UPPER_BAND
    while (
        floor.log_mean_power[first - 1] < log_power[first - 1] + MAX_EXPOSED_EXCESS
        and compute_slope(first - 1) < MAX_MEASURED_SLOPE + errors[first - 1]
        and BAND_CENTERS[first - 1] > MIN_RESOLVED_FREQUENCY
    ):
        first -= 1
    upper = slice(FIRST_UPPER_BAND + 1, None)
    (tilt, _), covariance = np.polyfit(
        _LOG_CENTERS[upper], log_power[upper], 1, w=1 / errors[upper], cov="unscaled"
    )
    # The floor is colored if it is significantly tilted, or two exposed bands differ from white.
    deviations = (np.abs(log_power - white_level) - 2 * errors)[max(first, FIRST_UPPER_BAND - 3) :]
    color = max(abs(tilt) - 2 * np.sqrt(covariance[0, 0]), np.sort(deviations)[-2])
    slope = min(compute_slope(FIRST_UPPER_BAND), -tilt, MAX_EXTRAPOLATED_SLOPE)
    for band in range(first - 1, -1, -1):
        step = _LOG_CENTERS[band + 1] - _LOG_CENTERS[band]
        max_rise = log_power[band] + errors[band] - log_power[band + 1]
        slope = max(min(slope, max_rise / step), 0)
        log_power[band] = log_power[band + 1] + min(slope * step, max_rise + errors[band])
        if max_rise > MAX_MEASURED_SLOPE * step + 3 * errors[band]:
            slope *= SLOPE_DECAY
    return white_level + np.interp(color, COLOR_LIMITS, (0, 1)) * (log_power - white_level)


def _remove_peaks(floor: Floor) -> Array:
    """Lower each band that exceeds twice the lowest floor on both of its sides."""
    bounds = floor.log_power + 2 * floor.standard_error
    bounds[BAND_CENTERS < 0.02] = np.inf
    sides = np.maximum(np.minimum.accumulate(bounds), np.minimum.accumulate(bounds[::-1])[::-1])
    is_peak = floor.log_power > sides + np.log(2)
    return np.where(is_peak, sides - 2 * floor.standard_error, floor.log_power)


def _measure_distinctness(
    signal: Array, rate: float | None, floor: Floor, noise_power: Array
) -> float:
    """Return the evidence from 0 to 1 that criterion 2 holds for `noise_power` in each band."""
    typical_power = np.median(uniform_filter1d(signal**2, SHORT_TIME_LENGTH))
    # Where the floor keeps rising gently, it is the same random process, not a distinct signal.
    background = noise_power.copy()
    for band in np.flatnonzero(np.isfinite(floor.log_power[:FIRST_UPPER_BAND]))[::-1]:
        max_ratio = (BAND_CENTERS[band + 1] / BAND_CENTERS[band]) ** MAX_BACKGROUND_SLOPE
        continuation = min(np.exp(floor.log_power[band]), max_ratio * background[band + 1])
        background[band] = max(background[band], continuation)
    bands = (BAND_CENTERS > MIN_RESOLVED_FREQUENCY) & np.isfinite(floor.log_power)
    stationary_power = np.exp(floor.log_power - floor.standard_error / 2) - noise_power
    resolved_power = BAND_WIDTHS[bands] @ np.exp(floor.log_mean_power[bands])
    stationary_fraction = BAND_WIDTHS[bands] @ stationary_power[bands] / resolved_power
    is_strong = np.interp(typical_power / (BAND_WIDTHS @ background), POWER_RATIO_LIMITS, (0, 1))
    has_events = np.interp(_measure_event_height(signal, rate), EVENT_HEIGHT_LIMITS, (0, 1))
    is_confined = np.interp(stationary_fraction, STATIONARY_FRACTION_LIMITS, (1, 0))
    return float(min(is_confined, max(is_strong, has_events)))


def _measure_event_height(signal: Array, rate: float | None) -> float:
    """Return the height that an edge of 1 or 4 samples or 1/64 s reaches in 2 of 3 intervals."""
    scales = {1, 4}
    interval_length = DEFAULT_INTERVAL_LENGTH
    if rate:
        interval_length = min(round(rate), len(signal))
        scales.add(int(np.clip(rate // 64, 1, 64)))
    heights = np.zeros(len(signal))
    for scale in scales:
        details = np.abs(convolve1d(signal, np.repeat([1.0, -1.0], scale)))
        heights = np.maximum(heights, details * NORMAL_MAD / (np.median(details) + 1e-30))
    return float(np.quantile(maximum_filter1d(heights, interval_length), 1 / 3))


def _fit_white_asymptote(floor: Floor) -> float:
    """Fit a power law plus a constant to the upper four octaves; return a significant constant."""
    bands = np.isfinite(floor.log_power) & (BAND_CENTERS > MIN_RESOLVED_FREQUENCY)
    weights = 1 / floor.standard_error[bands]
    row_scales = weights / np.exp(floor.log_power[bands])
    # A sampled process has a power law in sin(πf), which is level at the Nyquist frequency.
    sines = np.sin(np.pi * BAND_CENTERS[bands])
    laws = [row_scales * sines**-exponent for exponent in np.geomspace(0.8, 16, 40)]
    misfit_without = min(nnls(law[:, None], weights)[1] for law in laws)
    fits = [nnls(np.column_stack([row_scales, law]), weights) for law in laws]
    (white_power, _), misfit = min(fits, key=lambda fit: fit[1])
    significance = np.interp(misfit_without**2 - misfit**2, (4, 9), (0, 1))
    return float(significance * min(white_power, np.exp(floor.fit_level().log_level)))
