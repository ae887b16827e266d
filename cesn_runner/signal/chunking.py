"""Split a long recording into overlapping chunks, to process it in constant memory."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from cesn_runner.utils.arrays import Array

CHUNK_VALUE_COUNT = 500_000  # samples × channels that `predict_in_chunks` predicts at once
INITIAL_MARGIN = 5000  # samples
COMPARED_SAMPLE_COUNT = 200  # samples after a boundary on which adjacent chunks must agree
BOUNDARY_TOLERANCE = 1e-6  # relative to the standard deviation of the predictions


@dataclass(frozen=True)
class Chunk:
    """A segment of a recording, with a margin on each side.

    Attributes
    ----------
    core : slice
        The samples that the chunk produces. The cores of a split partition the recording.
    extent : slice
        The samples that it reads: the core and its margins, clipped to the recording.
    """

    core: slice
    extent: slice

    @property
    def core_in_extent(self) -> slice:
        """The core, indexed from the start of the extent."""
        return slice(self.core.start - self.extent.start, self.core.stop - self.extent.start)

    @property
    def core_length(self) -> int:
        """The number of samples in the core."""
        return self.core.stop - self.core.start


def split_into_equal_chunks(sample_count: int, max_length: int, margin: int = 0) -> list[Chunk]:
    """Split a recording into the fewest chunks whose extents have equal length.

    Parameters
    ----------
    sample_count : int
        The length of the recording.
    max_length : int
        The maximum length of an extent; greater than ``2 * margin``.
    margin : int, default 0
        Adjacent extents overlap by ``2 * margin`` samples.

    Returns
    -------
    list of Chunk
    """
    interior_length = sample_count - 2 * margin
    chunk_count = max(-(-interior_length // (max_length - 2 * margin)), 1)
    boundaries = [margin + interior_length * k // chunk_count for k in range(1, chunk_count)]
    return _make_chunks([0, *boundaries, sample_count], margin)


def split_by_length(sample_count: int, core_length: int, margin: int = 0) -> list[Chunk]:
    """Split a recording at the multiples of `core_length`, so the last chunk may be shorter.

    Parameters
    ----------
    sample_count : int
        The length of the recording.
    core_length : int
        The length of every core but the last.
    margin : int, default 0
        The number of samples that a chunk reads on each side of its core.

    Returns
    -------
    list of Chunk
    """
    return _make_chunks([*range(0, sample_count, core_length), sample_count], margin)


def _make_chunks(boundaries: list[int], margin: int) -> list[Chunk]:
    return [
        Chunk(slice(start, stop), slice(max(start - margin, 0), min(stop + margin, boundaries[-1])))
        for start, stop in pairwise(boundaries)
    ]


def predict_in_chunks(
    predict: Callable[[Array], Array], samples: Array, advance: Callable[[float], None]
) -> Array:
    """Compute ``predict(samples)`` by chunks, widening the margin until adjacent chunks agree.

    Parameters
    ----------
    predict : callable
        Maps samples × channels to samples × outputs.
    samples : ndarray of shape (samples, channels)
    advance : callable
        Receives each increment in the number of completed samples, negative after a restart.

    Returns
    -------
    ndarray of shape (samples, outputs)
    """
    core_length = max(CHUNK_VALUE_COUNT // samples.shape[1], 10 * INITIAL_MARGIN)
    margin = INITIAL_MARGIN
    while core_length + 2 * margin < len(samples):
        chunks = split_by_length(len(samples), core_length, margin)
        predictions = _try_chunks(predict, samples, chunks, advance)
        if predictions is not None:
            return predictions
        margin *= 4
        core_length = max(core_length, 2 * margin)
    # The recording is short, or the model has no fading memory.
    predictions = predict(samples)
    advance(len(samples))
    return predictions


def _try_chunks(
    predict: Callable[[Array], Array],
    samples: Array,
    chunks: list[Chunk],
    advance: Callable[[float], None],
) -> Array | None:
    """Return the joined predictions, or None if two chunks disagree at their boundary."""
    predictions = expected = tolerance = np.empty(0)
    for chunk in chunks:
        inputs = samples[chunk.extent.start : chunk.extent.stop + COMPARED_SAMPLE_COUNT]
        outputs = predict(inputs)[chunk.core_in_extent.start :]
        if chunk.core.start == 0:
            predictions = np.empty((len(samples), outputs.shape[1]))
        elif np.any(np.abs(outputs[: len(expected)] - expected) > tolerance):
            advance(-chunk.core.start)
            return None
        predictions[chunk.core] = outputs[: chunk.core_length]
        expected = outputs[chunk.core_length :][:COMPARED_SAMPLE_COUNT]
        tolerance = BOUNDARY_TOLERANCE * predictions[chunk.core].std(axis=0)
        advance(chunk.core_length)
    return predictions
