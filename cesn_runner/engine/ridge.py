"""Ridge regression from running sums: W = (δX·δXᵀ + βI)⁻¹·δX·δSᵀ, with an unpenalized intercept."""

import ctypes
from dataclasses import dataclass

import numpy as np
from numba import extending
from scipy import linalg

from cesn_runner.engine.compilation import compile_kernel
from cesn_runner.engine.reservoir import Indices
from cesn_runner.utils.arrays import Array

_EPSILON = np.finfo(np.float64).eps
# Called through ctypes because SciPy's wrapper holds the GIL, and NumPy's cannot accumulate.
_dsyrk = ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * 10)(
    extending.get_cython_function_address("scipy.linalg.cython_blas", "dsyrk")
)


@dataclass(frozen=True, eq=False)
class Readout:
    """A linear map from features to outputs."""

    weights: Array  # features × outputs
    intercept: Array  # per output


class GramAccumulator:
    """Sums of products of variables (features, then targets) over the samples so far.

    The variables are relative to a `shift` near their mean, which avoids cancellation in centering.
    A last variable that is always 1 yields their sums and the count. `sums` is lower triangular.
    """

    def __init__(self, feature_count: int, target_count: int) -> None:
        variable_count = feature_count + target_count
        self.feature_count = feature_count
        self.shift = np.zeros(variable_count)
        self.sums = np.zeros((variable_count + 1, variable_count + 1), order="F")

    @property
    def count(self) -> float:
        """The number of samples, or the sum of their weights."""
        return float(self.sums[-1, -1])

    def add(
        self, block: Array, columns: Indices, targets: Array, weights: Array | None = None
    ) -> None:
        """Add the `columns` of `block` (features × samples), each with its row of `targets`."""
        if len(columns) == 0:
            return
        if self.count == 0:
            self.shift = estimate_means(block, columns, targets)
        packed = np.empty((len(self.sums), len(columns)))
        pack_variables(block, columns, targets, self.shift, packed[:-1])
        packed[-1] = 1.0
        if weights is not None:
            packed *= np.sqrt(weights)
        size, depth = (ctypes.byref(ctypes.c_int(length)) for length in packed.shape)
        one = ctypes.byref(ctypes.c_double(1.0))
        _dsyrk(b"L", b"T", size, depth, one, packed.ctypes, depth, one, self.sums.ctypes, size)

    def merge(self, other: GramAccumulator) -> None:
        """Add the samples of `other`."""
        if self.count == 0:
            self.shift = other.shift
        other._set_shift(self.shift)
        self.sums += other.sums

    def scale_weights(self, factor: float) -> None:
        """Multiply the weight of every sample so far by `factor`."""
        self.sums *= factor

    def center(self) -> None:
        """Move the shift to the mean, which makes `sums` a scatter matrix."""
        self._set_shift(self.shift + self.sums[-1, :-1] / self.count)

    def solve(self, ridge: float, outputs: slice = slice(None)) -> Readout:
        """Regress the targets that `outputs` selects on the features."""
        self.center()
        size = self.feature_count
        cross_products = self.sums[size:-1, :size][outputs].T
        weights = solve_ridge(self.sums[:size, :size], cross_products, ridge)
        return Readout(weights, self.shift[size:][outputs] - self.shift[:size] @ weights)

    def solve_with_extra_rows(
        self, ridge: float, outputs: slice, features: Array, targets: Array, row_counts: Indices
    ) -> Readout:
        """Solve as if output i had also seen the first row_counts[i] rows of these samples.

        The rows enter by the Woodbury identity, so one factorization serves every count.
        """
        self.center()
        size = self.feature_count
        rows = features - self.shift[:size]
        target_mean = self.shift[size:][outputs]
        right_side = np.vstack([self.sums[size:-1, :size][outputs], rows]).T
        solution = solve_ridge(self.sums[:size, :size], right_side, ridge)
        weights, gains = np.hsplit(solution, [len(row_counts)])
        # The Cholesky factor for the first rows alone is a leading block of this one.
        factor = linalg.cholesky(np.eye(len(rows)) + rows @ gains + 1 / self.count, lower=True)
        residuals = targets - target_mean - rows @ weights
        innovations = linalg.solve_triangular(factor, residuals, lower=True)
        innovations[np.arange(len(rows))[:, None] >= row_counts] = 0.0
        dual_weights = linalg.solve_triangular(factor, innovations, lower=True, trans="T")
        weights = weights + gains @ dual_weights
        intercept = target_mean + dual_weights.sum(0) / self.count - self.shift[:size] @ weights
        return Readout(weights, intercept)

    def _set_shift(self, shift: Array) -> None:
        change = np.append(self.shift - shift, 0.0)
        totals = self.sums[-1] + self.count / 2 * change
        linalg.blas.dsyr2(1.0, change, totals, lower=1, a=self.sums, overwrite_a=1)
        self.shift = shift


def solve_ridge(scatter: Array, cross_products: Array, ridge: float) -> Array:
    """Solve (scatter + ridge·I)·W = cross_products, reading the lower triangle of `scatter`.

    Use Cholesky if `ridge` exceeds the rounding error of `scatter`, and otherwise a pseudoinverse.
    """
    if ridge > _EPSILON * np.trace(scatter):
        system = scatter.copy(order="F")
        system[np.diag_indices_from(system)] += ridge
        factor, error_code = linalg.lapack.dpotrf(system, lower=1, overwrite_a=1, clean=0)
        if not error_code:
            return linalg.lapack.dpotrs(factor, cross_products, lower=1)[0]
    eigenvalues, vectors = linalg.eigh(scatter, lower=True, driver="evd", check_finite=False)
    eigenvalues = np.maximum(eigenvalues, 0.0) + ridge
    kept = eigenvalues > 4 * _EPSILON * eigenvalues[-1]
    return vectors[:, kept] @ (vectors[:, kept].T @ cross_products / eigenvalues[kept, None])


def estimate_means(block: Array, columns: Indices, targets: Array) -> Array:
    """Estimate the mean of each feature and target from at most 100 samples."""
    subset = slice(None, None, 1 + len(columns) // 100)
    return np.append(block[:, columns[subset]].mean(axis=1), targets[subset].mean(axis=0))


def pack_variables(
    block: Array, columns: Indices, targets: Array, shift: Array, packed: Array
) -> None:
    """Fill `packed` (variables × samples) with the features and then the targets, minus `shift`."""
    variable_count = len(block) + targets.shape[1]
    if variable_count != len(packed):
        raise ValueError(f"expected {len(packed)} features and targets, got {variable_count}")
    _fill_packed(np.ascontiguousarray(block), columns, np.ascontiguousarray(targets), shift, packed)


@compile_kernel
def _fill_packed(
    block: Array, columns: Indices, targets: Array, shift: Array, packed: Array
) -> None:
    has_all_columns = len(columns) == block.shape[1]
    for row in range(len(block)):
        source = block[row]
        destination = packed[row]
        row_shift = shift[row]
        if has_all_columns:
            for i in range(len(columns)):
                destination[i] = source[i] - row_shift
        else:
            for i in range(len(columns)):
                destination[i] = source[np.uint64(columns[i])] - row_shift
    for output in range(targets.shape[1]):
        for i in range(len(columns)):
            packed[len(block) + output, i] = targets[i, output] - shift[len(block) + output]
