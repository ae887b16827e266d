"""Ridge regression from a running QR factor, for a β below the rounding error of a Gram matrix.

A Gram matrix squares the condition number; Householder reflections of the samples do not. LAPACK
applies them block by block, in the memory of a Gram matrix and with about twice its arithmetic.
"""

import ctypes
import math

import numpy as np
from numba import extending
from scipy import linalg

from cesn_runner.engine.reservoir import Indices
from cesn_runner.engine.ridge import GramAccumulator, Readout, estimate_means, pack_variables
from cesn_runner.utils.arrays import Array

_EPSILON = np.finfo(np.float64).eps
_PANEL_WIDTH = 16  # columns that LAPACK reflects at a time
# Called through ctypes because SciPy's wrapper holds the GIL.
_dtpqrt = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 12)(
    extending.get_cython_function_address("scipy.linalg.cython_lapack", "dtpqrt")
)


class IncrementalQR:
    """The triangular factor R of the samples so far, with the columns 1, features and targets.

    With the constant first, the remainder of R is the factor of the centered samples. The interface
    is that of `GramAccumulator`, and the samples are likewise relative to a shift near their mean.
    """

    def __init__(self, feature_count: int, target_count: int) -> None:
        size = 1 + feature_count + target_count
        self.feature_count = feature_count
        self.shift = np.zeros(size)
        self.triangle = np.zeros((size, size), order="F")

    @property
    def count(self) -> float:
        """The number of samples, or the sum of their weights."""
        return float(self.triangle[0, 0] ** 2)

    def add(
        self, block: Array, columns: Indices, targets: Array, weights: Array | None = None
    ) -> None:
        """Add the `columns` of `block` (features × samples), each with its row of `targets`."""
        if len(columns) == 0:
            return
        if self.count == 0:
            self.shift = np.append(0.0, estimate_means(block, columns, targets))
        packed = np.empty((len(self.shift), len(columns)))
        packed[0] = 1.0
        pack_variables(block, columns, targets, self.shift[1:], packed[1:])
        if weights is not None:
            packed *= np.sqrt(weights)
        update_qr(self.triangle, packed.T)

    def merge(self, other: IncrementalQR) -> None:
        """Add the samples of `other`."""
        update_qr(self.triangle, other.copy_triangle(self.shift), triangular=True)

    def copy_triangle(self, shift: Array | float) -> Array:
        """Return the factor of the samples relative to another `shift`."""
        triangle = self.triangle.copy(order="F")
        triangle[0] += triangle[0, 0] * (self.shift - shift)
        return triangle

    def scale_weights(self, factor: float) -> None:
        """Multiply the weight of every sample so far by `factor`."""
        self.triangle *= math.sqrt(factor)

    def solve(self, ridge: float, outputs: slice = slice(None)) -> Readout:
        """Regress the targets that `outputs` selects on the features."""
        features = slice(1, 1 + self.feature_count)
        targets = slice(1 + self.feature_count, None)
        triangle = add_ridge_penalty(self.triangle, self.feature_count, ridge)
        system = triangle[features, features]
        right_side = triangle[features, targets][:, outputs]
        if ridge > _EPSILON**2:
            weights = linalg.solve_triangular(system, right_side)
        else:  # drop the directions in which the features differ only by rounding
            left_vectors, singular_values, right_vectors = linalg.svd(system)
            cutoff = 4 * _EPSILON * np.linalg.norm(self.copy_triangle(0.0)[:, features])
            kept = singular_values > cutoff
            coefficients = left_vectors[:, kept].T @ right_side / singular_values[kept, None]
            weights = right_vectors[kept].T @ coefficients
        # Extended precision: a free run accumulates any rounding error of the intercept.
        means = self.shift.astype(np.longdouble) + triangle[0] / triangle[0, 0]
        intercept = means[targets][outputs] - means[features] @ weights
        return Readout(weights, intercept.astype(np.float64))


def compute_feature_triangle(sums: IncrementalQR | GramAccumulator) -> Array:
    """Compute the triangular factor of the constant and the features, without the targets."""
    feature_count = sums.feature_count
    size = 1 + feature_count
    if isinstance(sums, IncrementalQR):
        return sums.copy_triangle(0.0)[:size, :size]
    sums.center()
    # Pivoted Cholesky accepts a scatter matrix that is singular up to rounding.
    scatter = sums.sums[:feature_count, :feature_count]
    factor, pivots, rank, _ = linalg.lapack.dpstrf(scatter, lower=1)
    triangle = np.zeros((size, size), order="F")
    triangle[0] = math.sqrt(sums.count) * np.append(1.0, sums.shift[:feature_count])
    rows = np.zeros((rank, size))
    rows[:, pivots] = np.tril(factor)[:, :rank].T  # LAPACK's 1-based pivots skip the constant
    update_qr(triangle, rows)
    return triangle


def add_ridge_penalty(triangle: Array, feature_count: int, ridge: float) -> Array:
    """Return the factor of `triangle` stacked on the rows √β·I in the feature columns."""
    triangle = triangle.copy(order="F")
    penalty = np.zeros(triangle.shape, order="F")
    np.fill_diagonal(penalty[1 : 1 + feature_count, 1:], math.sqrt(ridge))
    update_qr(triangle, penalty, triangular=True)
    return triangle


def update_qr(triangle: Array, rows: Array, triangular: bool = False) -> None:
    """Replace `triangle` by the factor of itself stacked on `rows`, which may be overwritten."""
    if rows.shape[1] != len(triangle):
        raise ValueError(f"rows must have {len(triangle)} columns, got {rows.shape[1]}")
    if not len(rows):
        return
    rows = np.asfortranarray(rows)
    panel_width = min(_PANEL_WIDTH, len(triangle))
    reflectors, work = np.empty((2, panel_width * len(triangle)))
    triangular_row_count = len(rows) if triangular else 0
    integers = (*rows.shape, triangular_row_count, panel_width, 0)
    m, n, lt, nb, info = (ctypes.byref(ctypes.c_int(value)) for value in integers)
    _dtpqrt(
        m, n, lt, nb, triangle.ctypes, n, rows.ctypes, m, reflectors.ctypes, nb, work.ctypes, info
    )
