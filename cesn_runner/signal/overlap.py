"""Sum overlapping windows, for the inverse short-time Fourier transform and non-local means."""

import numpy as np
from numpy.typing import NDArray

from cesn_runner.engine.compilation import compile_kernel
from cesn_runner.utils.arrays import Array


def sum_overlapping(windows: Array, starts: NDArray[np.int64]) -> Array:
    """Add each window into a signal of zeros, at its start index.

    Parameters
    ----------
    windows : ndarray of shape (..., windows, window_length)
    starts : ndarray of shape (windows,)

    Returns
    -------
    ndarray of shape (..., max(starts) + window_length)
    """
    sums = _accumulate_windows(windows.reshape(-1, len(starts), windows.shape[-1]), starts)
    return sums.reshape(*windows.shape[:-2], -1)


@compile_kernel
def _accumulate_windows(windows: Array, starts: NDArray[np.int64]) -> Array:
    signal_count, _, window_length = windows.shape
    sums = np.zeros((signal_count, starts.max() + window_length))
    for row in range(signal_count):
        for index, start in enumerate(starts):
            window = windows[row, index]
            target = sums[row, start : start + window_length]
            for offset in range(window_length):
                target[offset] += window[offset]
    return sums
