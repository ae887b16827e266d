"""Measure where the network's estimate of an ECG lead can be trusted.

The network separates signal from noise by comparing each beat with similar ones, and it was trained
on human heart rates. Each function tests one of these preconditions on the estimate, and returns a
value from 0 (violated) to 1 (satisfied) for each sample.
"""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import resample

from cesn_runner.denoising.ecg.bands import compute_running_power, extract_band
from cesn_runner.denoising.multiscale.stage import smooth_triangular
from cesn_runner.signal.nonlocal_means import find_matches, make_window_starts
from cesn_runner.utils.arrays import Array

_QRS_CUTOFF = 8.0  # Hz; below it, any two smooth waves are similar
_SEARCH_RATE = 120  # Hz
_WINDOW_LENGTH = 60  # samples; a window with several beats would need an equal rhythm to match
_POOLED_WINDOW_COUNT = 3
_MATCH_COUNT = 3
_SEARCH_SECONDS = 15
_SIMILARITY_RANGE = (0.85, 0.95)  # sinus rhythm at 0 dB is mostly above, and fibrillation below

_SLOW_BAND = (2.5, 7.0)  # Hz
_SLOW_FRACTION_RANGE = (0.05, 0.15)
_SLOW_FRACTION_SECONDS = 2.0
_EPSILON = 1e-30


def compute_repetition_confidence(estimate: Array, rate: float, strength: float = 1.0) -> Array:
    """Return 1 where the waveform of `estimate` has close matches nearby, and 0 where it has none.

    Fibrillation, a beat of a new shape and a pause have none. A `strength` above 1 divides the
    distances to the matches.
    """
    sample_count = round(len(estimate) * _SEARCH_RATE / rate)
    band = resample(extract_band(estimate, rate, _QRS_CUTOFF), sample_count)
    windows = np.array(sliding_window_view(band, _WINDOW_LENGTH), np.float32)
    starts = make_window_starts(sample_count, _WINDOW_LENGTH, _WINDOW_LENGTH // 2)
    indices, distances = find_matches(
        windows,
        starts,
        _MATCH_COUNT,
        min_offset=_WINDOW_LENGTH // 2,
        max_offset=_SEARCH_SECONDS * _SEARCH_RATE,
        cell_length=_WINDOW_LENGTH // 4,
        batch_size=64,
    )
    energies = np.einsum("ij,ij->i", windows, windows)
    pair_energies = energies[starts, None] + energies[indices]
    # Pool adjacent windows by energy, so that those between two slow beats do not count.
    distance, energy = (
        smooth_triangular(values.sum(axis=1, dtype=float), _POOLED_WINDOW_COUNT)
        for values in (np.minimum(distances, pair_energies), pair_energies)
    )
    similarity = (energy - distance / max(strength, 1)) / np.maximum(energy, _EPSILON)
    centers = (starts + _WINDOW_LENGTH / 2) * len(estimate) / sample_count
    confidence = np.interp(similarity, _SIMILARITY_RANGE, (0, 1))
    return np.interp(np.arange(len(estimate)), centers, confidence)


def compute_heart_rate_confidence(estimate: Array, rate: float) -> Array:
    """Return 0 where the heart is as fast as a mouse's, and 1 at a human's heart rates.

    Such a heart has almost no power below 7 Hz. Its power above 40 Hz does not vanish between the
    beats, and would be taken for noise.
    """
    slow_power, total_power = (
        compute_running_power(
            extract_band(estimate, rate, _SLOW_BAND[0], upper), rate, _SLOW_FRACTION_SECONDS
        )
        for upper in (_SLOW_BAND[1], math.inf)
    )
    return np.interp(slow_power / total_power, _SLOW_FRACTION_RANGE, (0, 1))
