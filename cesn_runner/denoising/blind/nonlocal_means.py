"""Non-local means: average each window of the signal with the windows that are most similar."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from cesn_runner.denoising.blind.noise_model import NoiseModel
from cesn_runner.signal.chunking import split_into_equal_chunks
from cesn_runner.signal.nonlocal_means import (
    average_matches,
    find_matches,
    make_taper,
    make_window_starts,
    overlap_add,
)
from cesn_runner.utils.arrays import Array

MATCH_COUNT = 39  # besides the window itself
SEARCH_LENGTH = 10_000  # samples
FEATURE_COUNT = 16  # the principal components by which windows are compared
PILOT_WEIGHT = 24.0  # in matches
_QUERY_BATCH_SIZE = 32  # so that the distances fit in the cache


def average_similar_windows(
    copies: Array, noise: NoiseModel, window_length: int, pilot: Array
) -> Array:
    """Denoise copies × samples, matching windows on `pilot`, an earlier estimate."""
    estimates = np.empty_like(copies)
    for chunk in split_into_equal_chunks(copies.shape[1], SEARCH_LENGTH):
        for index, signal in enumerate(copies):
            estimates[index, chunk.core] = _average_chunk(
                signal[chunk.core], pilot[index, chunk.core], noise.std[chunk.core], window_length
            )
    return estimates


def _average_chunk(signal: Array, pilot: Array, noise_std: Array, window_length: int) -> Array:
    taper = make_taper(window_length)
    starts = make_window_starts(len(signal), window_length, window_length // 4)
    # Each window is taken relative to its mean, so that drift does not hide a match.
    levels = np.correlate(pilot, taper / taper.sum())
    windows = np.ascontiguousarray(sliding_window_view(pilot, window_length))
    queries = (windows[starts] - levels[starts, None]) * np.sqrt(taper)
    axes = np.linalg.eigh(queries.T @ queries)[1][:, -FEATURE_COUNT:] * np.sqrt(taper)[:, None]
    features = windows @ axes - np.outer(levels, axes.sum(axis=0))
    scale = np.abs(features).max() + 1e-30
    indices, distances = find_matches(
        (features / scale).astype(np.float32), starts, MATCH_COUNT, batch_size=_QUERY_BATCH_SIZE
    )
    indices = np.column_stack([starts, indices])
    bandwidths = 3 * np.sqrt(window_length) * (noise_std[starts + window_length // 2] / scale) ** 2
    weights = np.exp(-np.pad(distances, ((0, 0), (1, 0))) / (bandwidths[:, None] + 1e-30))
    weights /= weights.sum(axis=1, keepdims=True)
    averages = average_matches(signal, levels, indices, weights) + levels[starts, None]
    effective_counts = 1 / np.sum(weights**2, axis=1, keepdims=True)
    means, counts = overlap_add(averages, starts, effective_counts * taper)
    # Where there are few matches, as for a rare beat, the pilot is the better estimate.
    return (counts * means + PILOT_WEIGHT * pilot) / (counts + PILOT_WEIGHT)
