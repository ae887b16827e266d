"""Compute the spectral radius of a sparse matrix, to the accuracy of a dense solver."""

from functools import partial

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import ArpackError, LinearOperator, eigs

from cesn_runner.engine.compilation import compile_kernel
from cesn_runner.engine.sliced_matrix import build_sliced_matrix, sum_rows
from cesn_runner.utils.arrays import Array
from cesn_runner.utils.errors import UserError

_MAX_DENSE_SIZE = 64
# Relative to the largest weight: the rounding error in the radius of a nilpotent matrix.
_ZERO_TOLERANCE = 1e-6
# The outermost eigenvalues of a random matrix have nearly equal moduli, so ARPACK can converge to
# the wrong one. A power of the matrix separates them, and needs far fewer Arnoldi steps.
_POWER = 16


def scale_to_spectral_radius(
    matrix: sparse.csr_array, radius: float, nominal_radius: float | None = None
) -> sparse.csr_array:
    """Scale `matrix` to the spectral radius `radius`, from `nominal_radius` if that is given."""
    if radius == 0:
        return sparse.csr_array(matrix.shape)
    current_radius = nominal_radius or compute_spectral_radius(matrix)
    if current_radius <= _ZERO_TOLERANCE * np.abs(matrix.data).max(initial=0.0):
        raise UserError(
            "the graph's spectral radius is zero (it has no cycle), so it cannot be scaled: "
            "add edges, or disable scaling with spectral_radius=null (None in Python)"
        )
    return matrix * (radius / current_radius)


def compute_spectral_radius(matrix: sparse.csr_array) -> float:
    """Return the largest eigenvalue modulus, over the strongly connected components."""
    count, labels = connected_components(matrix, connection="strong")
    if count == 1:
        return _compute_block_radius(matrix)
    sizes = np.bincount(labels)
    radius = np.abs(matrix.diagonal()[sizes[labels] == 1]).max(initial=0.0)
    for label in np.flatnonzero(sizes > 1):
        members = np.flatnonzero(labels == label)
        radius = max(radius, _compute_block_radius(matrix[members][:, members]))
    return float(radius)


def _compute_block_radius(block: sparse.csr_array) -> float:
    size = block.shape[0]
    if block.nnz == size:  # a single cycle, whose eigenvalues have equal moduli
        return float(np.exp(np.log(np.abs(block.data)).mean()))
    if size > _MAX_DENSE_SIZE and (radius := _compute_arnoldi_radius(block)):
        return radius
    return float(np.abs(compute_eigenvalues(block)).max())


def compute_eigenvalues(matrix: sparse.csr_array) -> np.ndarray:
    """Return all eigenvalues, from a dense solver."""
    dense = matrix.toarray()
    return np.linalg.eigvalsh(dense) if (dense == dense.T).all() else np.linalg.eigvals(dense)


def _compute_arnoldi_radius(block: sparse.csr_array) -> float | None:
    """Return the spectral radius from ARPACK, or None if the iteration fails."""
    rows, bounds, sources, weights = build_sliced_matrix(
        np.empty((block.shape[0], 0)), block, block.shape[0]
    )
    multiply = partial(_multiply_by_power, rows, bounds, sources)
    start = np.random.default_rng(0).standard_normal(block.shape[0])
    # ARPACK's tolerance has an absolute floor, so the radius is first scaled to about 1.
    scale = np.abs(block.data).max()
    for _ in range(2):
        product = multiply(weights / scale, start / linalg.norm(start))
        if not product.any():
            return None
        scale *= linalg.norm(product) ** (1 / _POWER)
        start = product
    power = LinearOperator(block.shape, partial(multiply, weights / scale), dtype=float)
    try:
        values = eigs(power, 3, ncv=24, v0=start, tol=1e-11, maxiter=60, return_eigenvectors=False)
    except ArpackError:
        return None
    return float(scale * np.abs(values).max() ** (1 / _POWER))


@compile_kernel
def _multiply_by_power(
    rows: np.ndarray, bounds: np.ndarray, sources: np.ndarray, weights: Array, vector: Array
) -> Array:
    vector = vector.copy()
    product = np.empty_like(vector)
    for _ in range(_POWER):
        sum_rows(product, rows, bounds, sources, weights, vector, 1, 0, len(vector))
        vector, product = product, vector
    return vector
