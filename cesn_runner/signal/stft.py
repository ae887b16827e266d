"""The short-time Fourier transform with a periodic Hann window, and its inverse.

SciPy's `stft` is legacy, and `ShortTimeFFT` loops over frames in Python, which takes up to ten
times as long for short frames.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from scipy import fft

from cesn_runner.signal.overlap import sum_overlapping
from cesn_runner.utils.arrays import Array

type Spectra = NDArray[np.complex128]

_OVERLAP_FACTOR = 4  # frames that cover each sample in an invertible transform


def compute_frame_spectra(signal: Array, frame_length: int, step: int) -> Spectra:
    """Transform the frames that lie within the signal, along its last axis.

    The result has shape (..., frames, frequencies). It is scaled so that the mean squared
    magnitude for white noise is the variance of the noise.
    """
    frames = sliding_window_view(signal, frame_length, axis=-1)[..., ::step, :]
    return fft.rfft(frames * _make_window(frame_length))


def compute_stft(signal: Array, frame_length: int) -> Spectra:
    """Transform the mirrored signal in frames centered on multiples of ``frame_length // 4``."""
    step = frame_length // _OVERLAP_FACTOR
    padding = (frame_length // 2, frame_length // 2 + -signal.shape[-1] % step)
    padded = np.pad(signal, [(0, 0)] * (signal.ndim - 1) + [padding], "reflect")
    return compute_frame_spectra(padded, frame_length, step)


def invert_stft(spectra: Spectra, sample_count: int) -> Array:
    """Invert `compute_stft` by weighted overlap-add."""
    frame_length = 2 * (spectra.shape[-1] - 1)
    window = _make_window(frame_length)
    starts = frame_length // _OVERLAP_FACTOR * np.arange(spectra.shape[-2])
    sums = sum_overlapping(fft.irfft(spectra) * window, starts)
    weights = sum_overlapping(np.tile(window**2, (len(starts), 1)), starts)
    inside = slice(frame_length // 2, frame_length // 2 + sample_count)
    return sums[..., inside] / weights[inside]


def _make_window(frame_length: int) -> Array:
    window = np.hanning(frame_length + 1)[:-1]
    return window / np.linalg.norm(window)
