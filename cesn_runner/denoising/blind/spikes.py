"""Decide which outliers are spikes, that is, errors that are independent of the signal.

1. A spike is isolated: it is one or two samples wide, and once it is replaced nothing unusual
   remains around it. An edge or the tip of a wider peak fails this.
2. Its timing is random: it is not significantly associated with a period, with a waveform, or with
   outliers in other channels.
3. It is unlike the signal's own events: its peaks, and its steps in quick succession. If only
   noise would remain, one-sided outliers are themselves the signal.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import maximum_filter1d, median_filter, rank_filter, uniform_filter1d
from scipy.special import bdtrc, pdtrc

from cesn_runner.denoising.blind.interpolation import (
    compute_prediction_errors,
    fit_error_filter,
    interpolate_by_prediction,
)
from cesn_runner.denoising.blind.outliers import estimate_local_std, find_outliers
from cesn_runner.signal.chunking import split_into_equal_chunks
from cesn_runner.signal.nonlocal_means import NO_MATCH_DISTANCE, IndexArray, find_matches
from cesn_runner.signal.runs import Mask, find_runs
from cesn_runner.utils.arrays import Array

MAX_WIDTH = 2  # samples
NEGLIGIBLE_FRACTION = 0.2  # of an outlier's height
SIGNIFICANCE_LEVEL = 0.005
MIN_TESTABLE_LENGTH = 500  # samples; a shorter signal has too few events for criteria 2 and 3
DENSE_FRACTION = 0.02  # of the samples; so many spikes are often adjacent
CONTEXT_RADIUS = 32  # samples, after decimation
CONTEXT_DECIMATIONS = (1, 4, 16)
SEARCH_LENGTH = 10_000  # samples, after decimation
COMPARISON_RADIUS = 1000  # samples within which an outlier is compared with the signal's events


def find_spikes(signal: Array, is_missing: Mask) -> tuple[Mask, Mask]:
    """Return the spikes of one channel, and all of its outliers."""
    is_outlier, repaired = find_outliers(signal, is_missing)
    if not is_outlier.any():
        return is_outlier, is_outlier
    is_spike = _select_spikes(signal, repaired, is_outlier, is_missing)
    if len(find_runs(is_spike)[0]) > max(DENSE_FRACTION * len(signal), 3):
        is_outlier, _ = find_outliers(signal, is_missing, is_dense=True)
        # The signal's own peaks and edges would make more runs of three than chance does.
        triple_count = np.sum(is_outlier[2:] & is_outlier[1:-1] & is_outlier[:-2])
        if triple_count < 2 * len(signal) * is_outlier.mean() ** 3 + 5:
            is_spike = is_outlier
    return is_spike, is_outlier


def find_coincidences(is_outlier: Mask) -> Mask:
    """Mark, in channels × samples, where more other channels have outliers than chance explains."""
    is_near = maximum_filter1d(is_outlier, 3, axis=1)
    rates = is_near.mean(axis=1, keepdims=True)
    min_counts = 1 + np.sum(pdtrc(np.arange(len(rates)), rates.sum() - rates) > 0.02, axis=1)
    return is_near.sum(axis=0) - is_near >= min_counts[:, None]


def _select_spikes(signal: Array, repaired: Array, is_outlier: Mask, is_missing: Mask) -> Mask:
    # A large outlier's neighbors are often flagged with it.
    magnitudes = np.abs(signal - repaired) * is_outlier
    is_outlier = magnitudes > NEGLIGIBLE_FRACTION * maximum_filter1d(magnitudes, 5)
    repaired = np.where(is_outlier | is_missing, repaired, signal)
    taps = fit_error_filter(repaired)
    repaired = interpolate_by_prediction(repaired, is_outlier | is_missing, taps)
    starts, stops = find_runs(is_outlier)
    peaks = np.where(magnitudes[starts] > magnitudes[stops - 1], starts, stops - 1)

    is_spike = _is_isolated(signal, repaired, taps, peaks, starts, stops)
    is_spike[is_spike] = ~_is_periodic(peaks[is_spike], len(signal))
    events = _measure_events(signal, peaks)
    for decimation in CONTEXT_DECIMATIONS:
        is_spike[is_spike] = ~_is_locked_to_waveform(events, repaired, peaks[is_spike], decimation)
    is_spike[is_spike] = ~_is_like_signal_events(signal, events, peaks[is_spike])
    is_spike &= not _is_only_content(signal, repaired, peaks[is_spike])
    is_outlier[is_outlier] = np.repeat(is_spike, stops - starts)
    return is_outlier


def _is_isolated(
    signal: Array,
    repaired: Array,
    taps: Array,
    peaks: IndexArray,
    starts: IndexArray,
    stops: IndexArray,
) -> Mask:
    """Test criterion 1, strictly if the signal is too short for the other criteria."""
    heights = np.abs(signal - repaired)[peaks]
    widths = stops - starts
    errors = compute_prediction_errors(repaired, taps)
    std = estimate_local_std(errors, repaired)[peaks]
    remaining_errors = maximum_filter1d(errors, 7)[peaks]
    # Unlike a sample of an edge, it is far from what each side extrapolates to.
    padded = np.pad(repaired, 2, "reflect")
    is_extremum = np.ones(len(peaks), bool)
    for ends, direction in (starts, -1), (stops - 1, 1):
        end_heights = (signal - repaired)[ends]
        extrapolated = 2 * padded[ends + 2 + direction] - padded[ends + 2 + 2 * direction]
        is_extremum &= (signal[ends] - extrapolated) * end_heights > end_heights**2 / 2
    max_errors = np.maximum(3 * std, NEGLIGIBLE_FRACTION * heights)
    is_isolated = (widths <= MAX_WIDTH) & is_extremum & (remaining_errors < max_errors)
    # Rounding alone makes outliers of a quantization step or two.
    is_isolated &= heights > 2.5 * np.diff(np.unique(signal)).min(initial=np.inf)

    if len(signal) >= MIN_TESTABLE_LENGTH:
        excursions = maximum_filter1d(np.abs(repaired - median_filter(repaired, 17)), 11)[peaks]
        # It must far exceed the waveform around it, or what linear prediction leaves of that.
        is_prominent = heights > np.minimum(3 * (excursions - std), 4 * std + 2 * remaining_errors)
    else:
        local_changes = maximum_filter1d(np.abs(np.diff(repaired, append=repaired[-1])), 17)
        is_prominent = (widths == 1) & (heights > 4 * local_changes[peaks])
    is_prominent &= (starts > 0) & (stops < len(signal))  # an end may cut a peak
    # An outlier right beside a rejected one is part of the same waveform, as an S wave is.
    is_adjacent = starts[1:] - stops[:-1] <= MAX_WIDTH
    is_candidate = is_isolated & is_prominent
    is_prominent[1:] &= is_candidate[:-1] | ~is_adjacent
    is_prominent[:-1] &= is_candidate[1:] | ~is_adjacent
    return is_isolated & (is_prominent | (heights > 10 * np.ptp(repaired)))


def _is_periodic(peaks: IndexArray, sample_count: int) -> Mask:
    """Mark the peaks that are one to three periods from another, if an interval is significant."""
    intervals = np.concatenate([peaks[lag:] - peaks[:-lag] for lag in (1, 2, 3)])
    counts = np.convolve(np.bincount(intervals, minlength=3), np.ones(3), "same")
    # Each interval is a test, and any one interval matches itself.
    p_value = pdtrc(max(counts.max() - 2, 0), 3 * len(peaks) ** 2 / sample_count) * len(intervals)
    if counts.max() < 3 or p_value > SIGNIFICANCE_LEVEL / 5:
        return np.zeros(len(peaks), bool)
    period = intervals[np.abs(intervals - np.argmax(counts >= 0.8 * counts.max())) <= 2].mean()
    offsets = np.round(np.outer([-3, -2, -1, 1, 2, 3], period) + np.arange(-2, 3)).ravel()
    return np.isin(peaks[:, None] + offsets, peaks).any(axis=1)


def _measure_events(signal: Array, peaks: IndexArray) -> Array:
    """Return the signed height of `peaks` and other narrow peaks, and 0 at all other samples."""
    heights = signal - median_filter(signal, 5, mode="mirror")
    # The crests of an oscillation are not events: many of their neighbors are as high.
    is_event = np.abs(heights) > 3 * rank_filter(np.abs(heights), -7, 17)
    is_event[peaks] = True
    return heights * is_event


def _is_locked_to_waveform(
    events: Array, repaired: Array, peaks: IndexArray, decimation: int
) -> Mask:
    """Mark the peaks whose five most similar contexts contain such a peak significantly often."""
    is_locked = np.zeros(len(peaks), bool)
    if not len(peaks) or len(events) < 3 * CONTEXT_RADIUS * decimation:
        return is_locked
    nearby_heights = {
        sign: maximum_filter1d(sign * events, 5 * decimation)[::decimation] for sign in (-1, 1)
    }
    decimated = np.pad(uniform_filter1d(repaired, decimation)[::decimation], CONTEXT_RADIUS, "edge")
    windows = sliding_window_view(decimated, 2 * CONTEXT_RADIUS + 1)
    taper = np.sqrt(np.hanning(2 * CONTEXT_RADIUS + 1))
    taper[CONTEXT_RADIUS - 1 : CONTEXT_RADIUS + 2] = 0
    for chunk in split_into_equal_chunks(len(windows), SEARCH_LENGTH):
        centers = peaks // decimation - chunk.core.start
        queries = np.flatnonzero((centers >= 0) & (centers < chunk.core_length))
        if not len(queries):
            continue
        contexts = windows[chunk.core]
        features = (contexts - contexts.mean(axis=1, keepdims=True)) * taper
        features = (features / (np.abs(features).max() + 1e-30)).astype(np.float32)
        matches, distances = find_matches(
            features,
            centers[queries],
            5,
            min_offset=CONTEXT_RADIUS,
            cell_length=CONTEXT_RADIUS,
            batch_size=32,
        )
        for query, row, row_distances in zip(queries, matches, distances, strict=True):
            indices = row[row_distances < NO_MATCH_DISTANCE]
            height = events[peaks[query]]
            has_peak = nearby_heights[1 if height > 0 else -1][chunk.core] > 0.4 * abs(height)
            hit_count = has_peak[indices].sum()
            p_value = bdtrc(hit_count - 1, len(indices), has_peak.mean())
            # Require a majority, unless the signal is too short to repeat so often.
            is_frequent = hit_count >= min(3, len(events) // 300)
            is_locked[query] = is_frequent and p_value < SIGNIFICANCE_LEVEL
    return is_locked


def _is_like_signal_events(signal: Array, events: Array, peaks: IndexArray) -> Mask:
    """Mark the peaks that the signal's own peaks outnumber, or that pairs of steps can explain."""
    jumps = np.abs(np.diff(median_filter(signal, 5, mode="mirror"), prepend=signal[0]))
    steps = jumps - np.maximum(np.roll(jumps, 1), np.roll(jumps, -1))
    is_candidate = np.zeros(len(signal), bool)
    is_candidate[peaks] = True
    other_events = events * ~maximum_filter1d(is_candidate, 3)
    is_alike = np.zeros(len(peaks), bool)
    for index, peak in enumerate(peaks):
        near = slice(max(peak - COMPARISON_RADIUS, 0), peak + COMPARISON_RADIUS)
        height = events[peak]
        candidate_count = np.sum(is_candidate[near] & (np.abs(events[near]) >= abs(height) / 2))
        event_count = np.sum(other_events[near] * height >= 0.6 * height**2)
        # Two steps in quick succession resemble a spike if they nearly cancel.
        step_count = np.sum(steps[near] > 0.6 * abs(height))
        pair_count = 0.7 * step_count**2 / len(steps[near])
        is_chance = pdtrc(candidate_count - 1, pair_count) > SIGNIFICANCE_LEVEL
        is_alike[index] = is_chance or event_count > candidate_count + 1
    return is_alike


def _is_only_content(signal: Array, repaired: Array, peaks: IndexArray) -> bool:
    """Test for markers on a constant baseline, or a line spectrum on a baseline of noise."""
    spread = np.median(np.abs(repaired - np.median(repaired)))
    if spread < 1e-9:
        return True
    signs = np.sign(signal - repaired)[peaks]
    is_line_like = len(np.unique(signal[peaks])) >= 3 and abs(signs.mean()) > 0.9
    return bool(is_line_like and spread < 1.5 * np.median(np.abs(np.diff(repaired))))
