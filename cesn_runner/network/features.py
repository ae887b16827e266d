"""The readout components: the features that the ridge solver computes from the states."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated

lazy import numpy as np
lazy from numpy.random import Generator
lazy from scipy.linalg import eigh

from cesn_runner import register
from cesn_runner.registry.parameters import ParameterValues, PositiveInt, Range
from cesn_runner.utils.arrays import Array
from cesn_runner.utils.memory import estimate_solver_memory, require_memory

# Runs the reservoir over the training data, and returns the mean and covariance of its states.
type Statistics = Callable[[], tuple[Array, Array]]

_MIN_RELATIVE_VARIANCE = 1e-13  # of the first component's; anything less is rounding error
_ELM_DRIVE_STD = 0.5  # the typical standard deviation of a hidden unit's input


@dataclass(frozen=True, eq=False)
class Expansion:
    """With z = weights·x + offset: z's monomials up to `order` (volterra), or tanh(z) (elm)."""

    kind: str
    weights: Array
    offset: Array
    order: int

    def __call__(self, states: Array, _: Array) -> Array:
        projected = self.weights @ states
        projected += self.offset[:, None]
        if self.kind == "volterra":
            return compute_monomials(projected, self.order)
        return np.tanh(projected, out=projected)


@register.readout("linear")
def make_linear_features(rng: Generator, statistics: Statistics) -> None:
    """The states themselves."""


def _estimate_volterra_memory(parameters: ParameterValues) -> float:
    component_count = min(parameters["components"], parameters.get("nodes", math.inf))
    order = parameters["order"]
    return estimate_solver_memory(math.comb(component_count + order, order))


def _check_volterra(parameters: ParameterValues, prefix: str) -> None:
    cause = (
        f"{prefix}components={parameters['components']} with {prefix}order={parameters['order']}"
    )
    require_memory(_estimate_volterra_memory(parameters), cause)


@register.readout("volterra", memory=_estimate_volterra_memory, check=_check_volterra)
def make_volterra_features(
    rng: Generator,
    statistics: Statistics,
    *,
    components: Annotated[int, Range(1, 10_000)] = 12,
    order: Annotated[int, Range(1, 9)] = 3,
) -> Expansion:
    """Products of the states' first principal components, each scaled to unit variance.

    Parameters
    ----------
    components, order : int
        The number of principal components, and the highest degree of a product.
    """
    mean, covariance = statistics()
    first_index = max(len(mean) - components, 0)
    variances, axes = eigh(covariance, subset_by_index=(first_index, len(mean) - 1))
    # Saturated states have no variance at all.
    is_varying = variances > max(_MIN_RELATIVE_VARIANCE * variances[-1], np.finfo(float).tiny)
    weights = (axes / np.sqrt(np.where(is_varying, variances, np.inf))).T[::-1].copy()
    return Expansion("volterra", weights, -weights @ mean, order)


def _estimate_elm_memory(parameters: ParameterValues) -> float:
    return estimate_solver_memory(parameters["hidden"])


def _check_elm(parameters: ParameterValues, prefix: str) -> None:
    require_memory(_estimate_elm_memory(parameters), f"{prefix}hidden={parameters['hidden']}")


@register.readout("elm", memory=_estimate_elm_memory, check=_check_elm)
def make_elm_features(
    rng: Generator, statistics: Statistics, *, hidden: PositiveInt = 500
) -> Expansion:
    """An extreme learning machine: a fixed random layer of tanh units.

    Parameters
    ----------
    hidden : int
        The size of the random layer.
    """
    mean, covariance = statistics()
    variance = np.trace(covariance)
    scale = _ELM_DRIVE_STD / math.sqrt(variance) if variance > np.finfo(float).tiny else 0
    weights = scale * rng.standard_normal((hidden, len(mean)))
    return Expansion("elm", weights, rng.uniform(-1, 1, hidden) - weights @ mean, 1)


def compute_monomials(variables: Array, order: int) -> Array:
    """Compute every distinct product of 1 to `order` rows of `variables`."""
    variable_count = len(variables)
    monomials = np.empty((math.comb(variable_count + order, order) - 1, variables.shape[1]))
    monomials[:variable_count] = variables
    # The previous degree's products whose lowest variable is i or later are at starts[i]:stop.
    starts = list(range(variable_count))
    stop = variable_count
    for _ in range(order - 1):
        row = stop
        for i, start in enumerate(starts):
            next_row = row + stop - start
            np.multiply(variables[i], monomials[start:stop], out=monomials[row:next_row])
            starts[i] = row
            row = next_row
        stop = row
    return monomials
