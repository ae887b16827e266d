"""Statistics over the similar windows of one channel, by non-local means.

A repetitive signal such as a heartbeat contains each waveform many times, with independent noise.
Their average gives a network the waveforms of this recording, on which it was not trained.
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import butter, sosfiltfilt

from cesn_runner.signal.nonlocal_means import (
    average_matches,
    compute_window_means,
    find_matches,
    make_taper,
    make_window_starts,
    overlap_add,
)
from cesn_runner.utils.arrays import Array

_MATCH_COUNT = 12
_MIN_WINDOW_LENGTH = 8
_MAX_COMPARED_SAMPLES = 128  # per window; the estimate is smooth, so more would add little
_RUN_LENGTH = 5  # repetitions
_RUN_SEARCH_RADIUS = 2.1  # windows
_RUN_BAND = np.array([0.9, 10])  # cycles per window; below is drift, and above mostly noise
_UNFITTED_RUN_BAND = np.array([1.25, 16])
_MAX_RUN_GAIN = 2
_RUN_COHERENCE_RANGE = (0.1, 0.4)  # independent noise has about 1 / _RUN_LENGTH


class _Matches(NamedTuple):
    starts: np.ndarray  # of the query windows
    indices: np.ndarray  # queries × matches, the nearest first
    distances: Array  # mean squared differences, shaped like `indices`
    variances: Array  # of the window that starts at each sample


def compute_match_statistics(signal: Array, estimate: Array, window_length: int) -> Array:
    """Compute statistics over the windows whose estimate is similar, regardless of level.

    Returns
    -------
    ndarray of shape (3, samples)
        The mean signal minus `estimate`, the mean estimate minus `estimate`, and the standard
        deviation of the estimate. A window is never matched with itself.
    """
    window_length = min(window_length, len(signal) // 3)
    if window_length < _MIN_WINDOW_LENGTH:  # a large standard deviation signals "no matches"
        return np.outer([0.0, 0.0, 1.0], np.ones(len(signal)))
    starts, indices, distances, _ = _match_windows(estimate, window_length)
    # Poor matches get low weights, so that a rare waveform is not averaged with the common one.
    weights = 1 / (distances + distances[:, :1] + 1e-6) ** 2
    weights /= weights.sum(axis=1, keepdims=True)
    signal = np.ascontiguousarray(signal)
    estimate = np.ascontiguousarray(estimate)
    levels = compute_window_means(estimate, window_length)
    signal_levels = compute_window_means(signal, window_length)
    signal_means = average_matches(signal, signal_levels, indices, weights)
    estimate_means = average_matches(estimate, levels, indices, weights)
    variances = average_matches(estimate, levels, indices, weights, True) - estimate_means**2

    def join_windows(windows: Array) -> Array:
        return overlap_add(windows, starts, make_taper(window_length))[0]

    return np.array(
        [
            join_windows(signal_means + levels[starts, None]) - estimate,
            join_windows(estimate_means + levels[starts, None]) - estimate,
            np.sqrt(np.maximum(join_windows(variances), 0)),
        ]
    )


def extract_run_content(
    residual: Array, estimate: Array, window_length: int, fit_gains: bool = True
) -> Array:
    """Return the part of `residual` that consecutive repetitions of `estimate` have in common.

    Noise is rarely synchronous with the signal, so this is mostly a change of waveform that lasted
    for a run of repetitions. With `fit_gains`, each run's mean is scaled to its window, as far as
    the run is coherent.
    """
    if not _MIN_WINDOW_LENGTH <= window_length <= len(residual) // 3:
        return np.zeros(len(residual))
    radius = round(_RUN_SEARCH_RADIUS * window_length)
    starts, indices, distances, variances = _match_windows(estimate, window_length, radius)
    total_variances = variances[starts, None] + variances[indices] + 1e-30
    similarities = np.clip(1 - distances / total_variances, 0, 1) ** 4
    # The query window is the last member of its run, with the weight of its best match.
    indices[:, _RUN_LENGTH - 1] = starts
    similarities[:, _RUN_LENGTH - 1] = similarities[:, 0]
    similarities[:, _RUN_LENGTH:] = 0
    band = _RUN_BAND if fit_gains else _UNFITTED_RUN_BAND
    sections = butter(2, np.minimum(2 * band / window_length, 0.9), "bandpass", output="sos")
    filtered = np.ascontiguousarray(sosfiltfilt(sections, residual))
    levels = compute_window_means(filtered, window_length)
    weights = similarities / _RUN_LENGTH
    means = average_matches(filtered, levels, indices, weights)
    taper = make_taper(window_length)
    if not fit_gains:
        return overlap_add(means, starts, taper)[0]
    energies = average_matches(filtered, levels, indices, weights, True).sum(axis=1)
    coherences = np.sum(means**2, axis=1) / (energies * weights.sum(axis=1) + 1e-30)
    # Fit each mean to its query window: at the ends of a run, it includes windows outside the run.
    queries = sliding_window_view(filtered, window_length)[starts]
    max_gains = np.interp(coherences, _RUN_COHERENCE_RANGE, (0, _MAX_RUN_GAIN))
    gains = np.clip((queries * means) @ taper / (means**2 @ taper + 1e-30), 0, max_gains)
    return overlap_add(gains[:, None] * means, starts, taper)[0]


def _match_windows(estimate: Array, window_length: int, radius: int | None = None) -> _Matches:
    starts = make_window_starts(len(estimate), window_length, window_length // 2)
    stride = -(-window_length // _MAX_COMPARED_SAMPLES)
    windows = sliding_window_view(estimate.astype(np.float32), window_length)[:, ::stride].copy()
    windows -= windows.mean(axis=1, keepdims=True)
    indices, distances = find_matches(
        windows, starts, _MATCH_COUNT, window_length // 2 + 1, radius, window_length // 4
    )
    variances = np.einsum("ij,ij->i", windows, windows) / windows.shape[1]
    return _Matches(starts, indices, distances / windows.shape[1], variances)
