"""The steps of non-local means: find similar windows, average them, and overlap-add the averages.

Callers choose the features by which windows are compared, and the weights of the matches.
"""

import numpy as np
from numpy.typing import NDArray

from cesn_runner.engine.compilation import compile_kernel
from cesn_runner.signal.overlap import sum_overlapping
from cesn_runner.utils.arrays import Array

NO_MATCH_DISTANCE = 1e30  # the distance of the entries for which no match was found

type IndexArray = NDArray[np.int64]


def make_window_starts(sample_count: int, window_length: int, step: int) -> IndexArray:
    """Return the start indices of windows that are `step` apart and cover every sample."""
    last_start = sample_count - window_length
    return np.r_[0:last_start:step, last_start]


def make_taper(window_length: int) -> Array:
    """Return a Hann window without its zero end points."""
    return np.hanning(window_length + 2)[1:-1]


def compute_window_means(signal: Array, window_length: int) -> Array:
    """Return the mean of the window at each start index."""
    sums = np.cumsum(np.r_[0.0, signal])
    return (sums[window_length:] - sums[:-window_length]) / window_length


def find_matches(
    features: NDArray[np.float32],
    starts: IndexArray,
    match_count: int,
    min_offset: int = 1,
    max_offset: int | None = None,
    cell_length: int = 1,
    batch_size: int | None = None,
) -> tuple[IndexArray, Array]:
    """Find the windows that are nearest to each query window.

    Only local minima of the distance count, or a match would be repeated at each small shift.

    Parameters
    ----------
    features : ndarray of shape (windows, features)
        A row for the window at each start index.
    starts : ndarray of shape (queries,)
        The start indices of the query windows.
    match_count : int
        The number of matches for each query.
    min_offset, max_offset : int
        The range of the distance in samples between a query and its matches.
    cell_length : int, default 1
        At most one match is taken from each cell of this many start indices.
    batch_size : int, optional
        The number of queries whose distances are held at once; by default all. It affects the
        rounding of the distances, and so the choice among matches that are nearly tied.

    Returns
    -------
    indices, distances : ndarray of shape (queries, match_count)
        The start indices of the matches and their squared distances, the nearest first. Where
        there are too few matches, the index is 0 and the distance is `NO_MATCH_DISTANCE`.
    """
    norms = np.einsum("ij,ij->i", features, features)
    indices = np.zeros((len(starts), match_count), np.int64)
    distances = np.full(indices.shape, NO_MATCH_DISTANCE)
    limits = (min_offset, max_offset or len(features), cell_length)
    batch_size = batch_size or len(starts)
    for first in range(0, len(starts), batch_size):
        batch = slice(first, first + batch_size)
        products = (-2 * features[starts[batch]]) @ features.T
        _select_minima(products, norms, starts[batch], limits, indices[batch], distances[batch])
    return indices, np.maximum(distances, 0)


@compile_kernel
def _select_minima(
    products: NDArray[np.floating],
    norms: NDArray[np.floating],
    starts: IndexArray,
    limits: tuple[int, int, int],
    indices: IndexArray,
    distances: Array,
) -> None:
    """Fill each query's row of `indices` and `distances` by insertion sort."""
    min_offset, max_offset, cell_length = limits
    for query, start in enumerate(starts):
        row = products[query]
        query_norm = norms[start]
        for index in range(len(row)):
            row[index] = row[index] + norms[index] + query_norm
        last_rank = indices.shape[1] - 1
        limit = distances[query, last_rank]
        previous = -1  # the index that was inserted last
        for index in range(max(start - max_offset, 1), min(start + max_offset, len(row) - 1)):
            distance = row[np.uint64(index)]
            if distance >= limit or not row[index - 1] >= distance <= row[index + 1]:
                continue
            if abs(index - start) < min_offset:
                continue
            rank = last_rank
            if previous >= 0 and previous // cell_length == index // cell_length:
                if distance >= row[previous]:
                    continue
                rank = np.argmax(indices[query] == previous)  # replace the match of the same cell
            while rank > 0 and distances[query, rank - 1] > distance:
                indices[query, rank] = indices[query, rank - 1]
                distances[query, rank] = distances[query, rank - 1]
                rank -= 1
            indices[query, rank] = previous = index
            distances[query, rank] = distance
            limit = distances[query, last_rank]


@compile_kernel
def average_matches(
    signal: Array, levels: Array, indices: IndexArray, weights: Array, squared: bool = False
) -> Array:
    """Compute the weighted sum of each query's matches, each minus its level.

    Parameters
    ----------
    signal : ndarray of shape (samples,)
    levels : ndarray of shape (samples - window_length + 1,)
        The value to subtract from the window at each start index.
    indices, weights : ndarray of shape (queries, matches)
    squared : bool, default False
        Whether to sum the squares, which gives the second moment.

    Returns
    -------
    ndarray of shape (queries, window_length)
    """
    window_length = len(signal) - len(levels) + 1
    averages = np.zeros((len(indices), window_length))
    for query, average in enumerate(averages):
        for rank, index in enumerate(indices[query]):
            window = signal[index : index + window_length]
            level = levels[index]
            weight = weights[query, rank]
            for offset in range(window_length):
                value = window[offset] - level
                average[offset] += weight * (value * value if squared else value)
    return averages


def overlap_add(windows: Array, starts: IndexArray, weights: Array) -> tuple[Array, Array]:
    """Compute the weighted mean of overlapping windows at each sample.

    Parameters
    ----------
    windows : ndarray of shape (queries, window_length)
    starts : ndarray of shape (queries,)
        From `make_window_starts`.
    weights : ndarray
        Broadcast to the shape of `windows`; usually a taper.

    Returns
    -------
    means, total_weights : ndarray of shape (samples,)
    """
    total_weights = sum_overlapping(np.ones_like(windows) * weights, starts)
    return sum_overlapping(windows * weights, starts) / total_weights, total_weights
