"""Estimate the noise's spectrum and its level at each time, from the noisy signal itself.

Noise is what fills the gaps in a spectrogram (`noise_floor`), as far as its spectrum is plausible
(`noise_spectrum`). Two bounds hold for any signal: rounding adds noise of a known variance, and
noise cannot be more scattered than the noisy signal.
"""

from dataclasses import replace
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.random import Generator
from scipy import fft
from scipy.ndimage import convolve1d, median_filter, minimum_filter1d
from scipy.signal import welch
from scipy.spatial import KDTree

from cesn_runner.denoising.blind.interpolation import NORMAL_MAD
from cesn_runner.denoising.blind.noise_floor import Floor, Spectrograms
from cesn_runner.denoising.blind.noise_model import FREQUENCIES, NoiseModel
from cesn_runner.denoising.blind.noise_spectrum import (
    FIRST_UPPER_BAND,
    estimate_noise_spectrum,
    extrapolate_floor,
)
from cesn_runner.denoising.blind.segmentation import find_segment_boundaries
from cesn_runner.signal.runs import MIN_FLAT_LENGTH, Mask, find_analog_samples
from cesn_runner.signal.stft import compute_frame_spectra
from cesn_runner.utils.arrays import Array

LEVEL_STEP = 32  # samples; the noise level can change at multiples of this
MIN_SEGMENT_STEPS = 8
MIN_NOISE_VARIANCE = 1e-8  # of the normalized signal; less counts as no noise
MIN_TOGGLE_FRACTION = 0.01  # of the samples, for a signal to count as quantized
QUANTIZED_FLAT_LENGTH = 512  # samples; weak noise often leaves a quantized value unchanged
_EMBEDDING_DIMENSION = 3
_MAX_VECTOR_COUNT = 2000
_HAAR_SCALES = 2 ** np.arange(1, 7)  # samples
_MIN_DETAIL_COUNT = 50  # independent details at a scale


def estimate_noise(
    signal: Array, is_gap: Mask, rate: float | None, noise_sample: Array | None, rng: Generator
) -> NoiseModel:
    """Estimate the noise outside `is_gap`; `noise_sample` is a recording of the noise alone."""
    step = find_quantization_step(signal)
    is_noisy = find_analog_samples(signal, QUANTIZED_FLAT_LENGTH if step else MIN_FLAT_LENGTH)
    is_noisy &= ~is_gap
    # Dither makes the rounding error independent of the signal, so that it leaves no gaps.
    dithered = signal + step * rng.uniform(-0.5, 0.5, len(signal))
    spectrograms = Spectrograms(dithered)
    floor = spectrograms.measure_floor(is_noisy.astype(float))
    if not np.isfinite(floor.fit_level().log_level):
        return NoiseModel.from_power(0.0, np.zeros(len(signal)))

    segments = _find_steady_segments(dithered)
    floors = [spectrograms.measure_floor(is_noisy.astype(float), segment) for segment in segments]
    lengths = [segment.stop - segment.start for segment in segments]
    if noise_sample is None:
        levels = _compare_segments(floors, extrapolate_floor(floor), lengths)
    else:
        levels = _compare_with_sample(floors, noise_sample)
    # Take the lower level at a boundary: overestimating the noise removes signal.
    variance = is_noisy * minimum_filter1d(np.repeat(levels, lengths), LEVEL_STEP + 1)
    if noise_sample is not None:
        max_power = 1.5 * _compute_smooth_spectrum(signal) / variance.mean()
        power = np.minimum(_compute_smooth_spectrum(noise_sample), max_power)
        return NoiseModel.from_power(power, variance)

    power = estimate_noise_spectrum(signal, rate, spectrograms, variance)
    rounding_variance = step**2 / 12
    power = np.maximum(power - rounding_variance, rounding_variance)
    if isinstance(power, np.ndarray):
        power = _limit_by_octave(power, variance, dithered)
    noise = _limit_by_scatter(NoiseModel.from_power(power, variance), dithered, rng)
    return noise if np.mean(noise.std**2) > MIN_NOISE_VARIANCE else noise.scale(0)


def find_quantization_step(signal: Array) -> float:
    """Return the step by which noise toggles the least significant bit, or 0 if it does not."""
    differences = np.abs(np.diff(signal))
    is_toggle = (signal[2:] == signal[:-2]) & (differences[1:] > 0)
    if not is_toggle.any():
        return 0.0
    # Use a quantile, since interpolated samples lie between the quantization levels.
    step = np.quantile(differences[1:][is_toggle], 0.1, method="lower")
    is_toggle &= np.abs(differences[1:] - step) < 0.1 * step
    return float(step) if is_toggle.mean() > MIN_TOGGLE_FRACTION else 0.0


def _find_steady_segments(signal: Array) -> list[slice]:
    """Split the signal where its median log power over frequencies changes."""
    padded = np.pad(signal, LEVEL_STEP // 2, "reflect")
    spectra = compute_frame_spectra(padded, 2 * LEVEL_STEP, LEVEL_STEP)[:, 2:-1]
    log_power = np.log(np.abs(spectra) ** 2 + 1e-30)
    medians = np.median(log_power, axis=0)
    # A filter's stop band contains only leakage from the signal.
    is_passed = medians > medians[: LEVEL_STEP // 3].min() - 5
    levels = np.median((log_power - medians)[:, is_passed], axis=1)
    levels = median_filter(levels, min(2 * MIN_SEGMENT_STEPS - 1, len(levels)))
    starts = [0]
    for boundary in find_segment_boundaries(levels, np.ones(len(levels)), 2.0)[1:-1]:
        if min(boundary - starts[-1], len(levels) - boundary) >= MIN_SEGMENT_STEPS:
            starts.append(boundary)
    return [slice(*ends) for ends in pairwise([*(LEVEL_STEP * np.array(starts)), len(signal)])]


def _fit_levels(floors: list[Floor], log_shape: Array) -> Array:
    """Return rows of log levels, standard errors and coverages, ignoring the noise's stop band."""
    is_passed = np.isfinite(log_shape) & (log_shape > log_shape[FIRST_UPPER_BAND] - 3.5)
    log_shape = np.where(is_passed, log_shape, -np.inf)
    return np.transpose([floor.fit_level(log_shape) for floor in floors])


def _compare_segments(floors: list[Floor], log_shape: Array, lengths: list[int]) -> Array:
    """Return each segment's variance relative to the typical one; 1 unless significant."""
    levels, errors, coverages = _fit_levels(floors, log_shape)
    is_known = np.isfinite(levels)
    if not is_known.any():
        return np.ones(len(floors))
    weights = np.array(lengths)[is_known]
    levels -= np.quantile(levels[is_known], 0.3, weights=weights, method="inverted_cdf")
    # A strong signal raises the floor slightly too, but not equally in every band.
    margins = np.where((levels < 0) | (coverages > 0.9), 0.15, 0.7)
    differs = (np.abs(levels) > margins + 3 * errors) & ((levels < 0) | (coverages > 0.25))
    return np.exp(np.where(differs, levels, 0))


def _compare_with_sample(floors: list[Floor], noise_sample: Array) -> Array:
    """Return each segment's variance relative to the sample's; 1 unless significant."""
    reference = Spectrograms(noise_sample).measure_floor(np.ones(len(noise_sample)))
    floors = [
        replace(floor, standard_error=np.hypot(floor.standard_error, reference.standard_error))
        for floor in floors
    ]
    levels, errors, coverages = _fit_levels(floors, reference.log_power)
    # Most bands must agree, unless the recording has far less noise than the sample.
    differs = (np.abs(levels) > 0.7 + 3 * errors) & ((coverages > 0.7) | (levels < -1.5))
    return np.exp(np.where(differs, levels, 0))


def _compute_smooth_spectrum(signal: Array) -> Array:
    """Return Welch's estimate at `FREQUENCIES`, smoothed more at high frequencies."""
    frame_length = int(np.clip(2 ** int(np.log2(len(signal) / 6)), 16, 4096))
    frequencies, power = welch(signal - signal.mean(), nperseg=frame_length, detrend=False)
    power[1:-1] /= 2
    bins = np.arange(len(power))
    radii = (bins // 16).clip(0, 30 * frame_length // len(signal))
    starts = (bins - radii).clip(0)
    stops = (bins + radii + 1).clip(0, len(power))
    tail_sums = np.r_[np.cumsum(power[::-1])[::-1], 0]
    smoothed = (tail_sums[starts] - tail_sums[stops]) / (stops - starts)
    return 1e-30 + np.interp(FREQUENCIES, frequencies, smoothed)


def _limit_by_octave(power: Array, variance: Array, signal: Array) -> Array:
    """Lower a colored spectrum from the octave at which it exceeds the median wavelet detail.

    Frequent steps or peaks fill the spectrogram's gaps at low frequencies, but Haar wavelets are
    short enough to fit between them.
    """
    is_noisy = variance > 0
    for scale in _HAAR_SCALES[is_noisy.sum() >= _MIN_DETAIL_COUNT * _HAAR_SCALES]:
        taps = np.repeat([1.0, -1.0], scale)
        details = convolve1d(signal, taps)[is_noisy] / np.sqrt(variance[is_noisy])
        bound = (np.median(np.abs(details)) / NORMAL_MAD) ** 2
        bound *= 1 + 4 * np.sqrt(scale / len(details))  # the sampling error of the median
        expected = power * np.abs(fft.rfft(taps, 2 * len(FREQUENCIES) - 2)) ** 2
        taper = np.clip(2 - 2 * scale * FREQUENCIES, 0, 1)
        excess = (expected.mean() - bound) / np.mean(expected * taper)
        if excess > 0:
            power = power * (1 - min(excess, 0.75) * taper)
            # The signal fills the lower octaves even more, so their slope is not the noise's.
            power = np.minimum(power, np.interp(1 / (8 * scale), FREQUENCIES, power))
    return power


def _limit_by_scatter(noise: NoiseModel, signal: Array, rng: Generator) -> NoiseModel:
    """Lower the noise if the signal is less scattered than the noise alone would be.

    Adding a signal to noise can only spread its delay vectors and wavelet details. Less scatter
    shows structure that a spectrum does not, as in a binary code, a chaotic map or frequent steps.
    """
    starts = np.flatnonzero(noise.std[: 1 - _EMBEDDING_DIMENSION])
    starts = rng.permutation(starts)[:_MAX_VECTOR_COUNT]
    if len(starts) < 50:
        return noise

    def measure_scatter(values: Array) -> Array:
        vectors = sliding_window_view(values, _EMBEDDING_DIMENSION)[starts]
        distance = np.median(KDTree(vectors).query(vectors, [5])[0])
        details = np.abs(np.convolve(values, [1, 1, -1, -1], "same"))[noise.std > 0]
        return np.array([distance, np.quantile(details, 0.4)])

    distance_ratio, detail_ratio = measure_scatter(signal) / measure_scatter(noise.draw_noise(rng))
    # Around a curve in three dimensions, distances grow as the 2/3 power of the noise.
    distance_bound = (distance_ratio / 0.85) ** 1.5
    detail_bound = detail_ratio * (1 + 2 / np.sqrt(np.count_nonzero(noise.std)))
    return noise.scale(min(distance_bound, detail_bound, 1))
