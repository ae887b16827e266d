"""All the states of a training run, stored for a solver that makes many passes over them.

A pass is limited by memory bandwidth, so the states are 32-bit fixed-point numbers. Between −1 and
1 their error is 5e-10, against 3e-8 in single precision. All sums are in double precision.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cesn_runner.engine.compilation import (
    compile_inline_function,
    compile_kernel,
    compile_reassociating_kernel,
)
from cesn_runner.engine.reservoir import Indices, allocate_aligned_zeros
from cesn_runner.engine.scratch_buffers import get_scratch_buffer
from cesn_runner.engine.threads import map_on_threads
from cesn_runner.engine.vector_intrinsics import WIDTH, store_transposed
from cesn_runner.utils.arrays import Array
from cesn_runner.utils.memory import MAX_STORED_STATE_BYTES

FixedPointRows = NDArray[np.int32]

_FIXED_POINT_ONE = 2**31 - 2**8  # with headroom for a state that was rounded past 1
_CACHE_LINE_LENGTH = 16  # in integers
_PARTITION_COUNT = 8  # fixed, so that the sums do not depend on the number of threads


class StoredStates:
    """One row per sample: its features in [−1, 1], a constant 1, and zeros up to `row_width`."""

    def __init__(self, sample_count: int, feature_count: int, jobs: int = 1) -> None:
        self.feature_count = feature_count
        self.row_width = _compute_row_width(feature_count)
        self.jobs = jobs
        # An extra last row receives the columns that are skipped.
        buffer = get_scratch_buffer("stored states", (sample_count + 1) * self.row_width // 2)
        self._rows = buffer.view(np.int32).reshape(sample_count + 1, self.row_width)

    @staticmethod
    def can_store(sample_count: int, feature_count: int) -> bool:
        """Return whether that many states are within the memory limit of a trial."""
        return 4 * sample_count * _compute_row_width(feature_count) <= MAX_STORED_STATE_BYTES

    def store_block(self, block: Array, rows: Indices) -> None:
        """Store column k of `block` (features × samples) in rows[k]; −1 skips the column."""
        expected = (self.feature_count, len(rows))
        if block.shape != expected:
            raise ValueError(f"block must have shape {expected}, got {block.shape}")
        _store_columns(np.ascontiguousarray(block), rows % len(self._rows), self._rows)

    def compute_sketch(self, row_count: int, targets: Array) -> tuple[Array, Array]:
        """Sum the rows, and likewise their `targets`, into `row_count` rows with random signs."""
        sample_count = len(targets)
        rng = np.random.default_rng(0)
        # Each chunk of `row_count` samples is rotated by a random offset, so reads stay sequential.
        chunk_starts = np.arange(0, sample_count, row_count)
        offsets = np.arange(row_count)[:, None] + rng.integers(row_count, size=len(chunk_starts))
        members = chunk_starts + offsets % row_count
        signs = rng.choice([-1.0, 1.0], members.shape) * (members < sample_count)
        members %= sample_count
        sketch = get_scratch_buffer("sketch", row_count * self.row_width).reshape(row_count, -1)
        self._map_partitions(partial(_sum_signed_rows, self._rows), members, signs, sketch)
        return sketch, np.einsum("rm,rmo->ro", signs, targets[members])

    def compute_gradient_and_loss(self, weights: Array, target: Array) -> tuple[Array, float]:
        """Compute Xᵀ·e and eᵀ·e for the errors e = X·weights − target, in one pass."""
        scaled_weights = allocate_aligned_zeros(self.row_width)
        scaled_weights[:] = weights / _FIXED_POINT_ONE
        gradients = allocate_aligned_zeros(_PARTITION_COUNT * self.row_width)
        kernel = partial(_accumulate_gradient, scaled_weights)
        losses = self._map_partitions(kernel, self._rows[:-1], target, gradients)
        return gradients.reshape(_PARTITION_COUNT, -1).sum(axis=0) / _FIXED_POINT_ONE, sum(losses)

    def _map_partitions(self, kernel: Callable[..., Any], *arrays: NDArray) -> list[Any]:
        partitions = (np.array_split(array, _PARTITION_COUNT) for array in arrays)
        return map_on_threads(self.jobs, kernel, *partitions)


def _compute_row_width(feature_count: int) -> int:
    return (feature_count // _CACHE_LINE_LENGTH + 1) * _CACHE_LINE_LENGTH


@compile_kernel
def _store_columns(block: Array, row_indices: Indices, rows: FixedPointRows) -> None:
    feature_count, column_count = block.shape
    row_width = rows.shape[1]
    tiled_features = feature_count - feature_count % WIDTH
    tiled_columns = column_count - column_count % WIDTH
    scale = _FIXED_POINT_ONE
    for column in range(column_count):
        if column < tiled_columns and column % WIDTH == 0:
            for feature in range(0, tiled_features, WIDTH):
                store_transposed(
                    rows, row_width, row_indices, block, column_count, feature, column, scale
                )
        row = rows[row_indices[column]]
        for feature in range(tiled_features if column < tiled_columns else 0, feature_count):
            row[feature] = block[feature, column] * scale
        row[feature_count:] = 0
        row[feature_count] = scale


@compile_reassociating_kernel
def _sum_signed_rows(rows: FixedPointRows, members: Indices, signs: Array, sketch: Array) -> None:
    for index in range(len(sketch)):
        total = sketch[index]
        total[:] = 0.0
        for member in range(members.shape[1]):
            row = rows[members[index, member]]
            sign = signs[index, member] / _FIXED_POINT_ONE
            for i in range(len(row)):
                total[i] += sign * row[i]


@compile_reassociating_kernel
def _accumulate_gradient(
    weights: Array, rows: FixedPointRows, target: Array, gradient: Array
) -> float:
    """Add Xᵀ·e to `gradient` and return eᵀ·e, using each row twice while it is in the cache.

    It reads four distant rows at a time: one stream of reads uses half of the memory's bandwidth.
    """
    loss = 0.0
    sample_count = len(rows)
    stride = -(-sample_count // 4)
    for start in range(stride):
        row_0 = rows[start]
        row_1 = rows[(start + stride) % sample_count]
        row_2 = rows[(start + 2 * stride) % sample_count]
        row_3 = rows[(start + 3 * stride) % sample_count]
        estimate_0 = estimate_1 = estimate_2 = estimate_3 = 0.0
        for i in range(len(weights)):
            estimate_0 += row_0[i] * weights[i]
            estimate_1 += row_1[i] * weights[i]
            estimate_2 += row_2[i] * weights[i]
            estimate_3 += row_3[i] * weights[i]
        error_0 = _compute_error(estimate_0, target, start)
        error_1 = _compute_error(estimate_1, target, start + stride)
        error_2 = _compute_error(estimate_2, target, start + 2 * stride)
        error_3 = _compute_error(estimate_3, target, start + 3 * stride)
        loss += error_0**2 + error_1**2 + error_2**2 + error_3**2
        for i in range(len(weights)):
            first_half = row_0[i] * error_0 + row_1[i] * error_1
            gradient[i] += first_half + row_2[i] * error_2 + row_3[i] * error_3
    return loss


@compile_inline_function
def _compute_error(estimate: float, target: Array, sample: int) -> float:
    """Return the error at `sample`, or 0 past the last sample."""
    return estimate - target[sample] if sample < len(target) else 0.0
