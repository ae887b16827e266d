"""Ridge regression by preconditioned conjugate gradients, without the full Gram matrix.

The samples are summed, with random signs, into a few rows per feature. The Gram matrix of that
sketch approximates the full one, so its Cholesky factor is a good preconditioner: each pass over
the stored states about halves the distance to the exact readout.
"""

from functools import reduce
from operator import iadd

import numpy as np
from scipy import linalg

from cesn_runner.engine.ridge import Readout
from cesn_runner.engine.stored_states import StoredStates
from cesn_runner.engine.threads import limit_blas_threads, map_on_threads
from cesn_runner.utils.arrays import Array

# The distance of the fitted values from the exact ones, relative to the training error. The test
# error changes by about as much on a signal unlike the training signal, and otherwise by far less.
_TOLERANCE = 2e-5
_MAX_ITERATIONS = 40
_SKETCH_ROWS_PER_FEATURE = 4
_MAX_PARTIAL_GRAM_COUNT = 4  # bounds their memory
# In columns of the Gram product: storing and sketching the states, and all passes for one output.
_FIXED_COST = 100
_COST_PER_OUTPUT = 170


def should_use_cg_solver(sample_count: int, feature_count: int, output_count: int) -> bool:
    """Return whether the states fit in memory and iterating is faster than the Gram product."""
    sketch_fraction = _SKETCH_ROWS_PER_FEATURE * feature_count / max(sample_count, 1)
    cost = _FIXED_COST + _COST_PER_OUTPUT * output_count
    is_faster = cost < feature_count * (1 - sketch_fraction)
    return is_faster and StoredStates.can_store(sample_count, feature_count)


def solve_ridge_cg(states: StoredStates, targets: Array, ridge: float) -> Readout | None:
    """Regress `targets` (samples × outputs) on `states`. Return None without convergence."""
    feature_count = states.feature_count
    target_mean = targets.mean(axis=0)
    targets = targets - target_mean
    penalty = np.where(np.arange(states.row_width) == feature_count, 0.0, ridge)
    sketch, sketched_targets = states.compute_sketch(
        _SKETCH_ROWS_PER_FEATURE * feature_count, targets
    )
    thread_count = min(states.jobs, _MAX_PARTIAL_GRAM_COUNT)
    # BLAS's own threads keep spinning after a call, which slows the passes on a small machine.
    with limit_blas_threads(states.jobs // thread_count):
        partitions = np.array_split(sketch, thread_count)
        gram = reduce(iadd, map_on_threads(thread_count, lambda rows: rows.T @ rows, partitions))
        cross_products = sketched_targets.T @ sketch
        gram[np.diag_indices_from(gram)] += penalty
        factor, error_code = linalg.lapack.dpotrf(gram.T, lower=1, overwrite_a=1, clean=0)
    if error_code:
        return None
    weights = np.empty(cross_products.shape)
    for output, cross_product in enumerate(cross_products):
        solution = _solve_output(states, targets[:, output].copy(), penalty, factor, cross_product)
        if solution is None:
            return None
        weights[output] = solution
    return Readout(weights[:, :feature_count].T, weights[:, feature_count] + target_mean)


def _solve_output(
    states: StoredStates, target: Array, penalty: Array, factor: Array, cross_product: Array
) -> Array | None:
    """Iterate for one output, starting from the solution of the sketched problem."""

    def apply_preconditioner(vector: Array) -> Array:
        intermediate = linalg.blas.dtrsv(factor, vector, lower=1)
        return linalg.blas.dtrsv(factor, intermediate, lower=1, trans=1)

    def compute_gradient_and_loss(weights: Array, target: Array) -> tuple[Array, float]:
        gradient, loss = states.compute_gradient_and_loss(weights, target)
        return gradient + penalty * weights, loss + float(penalty @ weights**2)

    weights = apply_preconditioner(cross_product)
    gradient, loss = compute_gradient_and_loss(weights, target)
    zero_target = np.zeros(len(target))
    direction = np.zeros(len(weights))
    previous_excess_loss = np.inf
    for _ in range(_MAX_ITERATIONS):
        descent = -apply_preconditioner(gradient)
        excess_loss = -float(gradient @ descent)  # estimates the loss minus its minimum
        if not np.isfinite(excess_loss):
            break
        if excess_loss <= _TOLERANCE**2 * loss:
            return weights
        direction = descent + excess_loss / previous_excess_loss * direction
        gradient_change, curvature = compute_gradient_and_loss(direction, zero_target)
        step_size = excess_loss / curvature
        weights = weights + step_size * direction
        gradient = gradient + step_size * gradient_change
        loss -= step_size * excess_loss
        previous_excess_loss = excess_loss
    return None
