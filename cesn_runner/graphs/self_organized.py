"""Reservoirs after Boccato, Attux and Von Zuben (2014), which cluster activity instead of edges."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Annotated

lazy import numpy as np
lazy from numpy.random import Generator

from cesn_runner import register
from cesn_runner.graphs.graph import BYTES_PER_EDGE, UNCLUSTERED, Graph
from cesn_runner.graphs.lattice import (
    compute_lattice_positions,
    compute_lattice_width,
    compute_mexican_hat,
)
from cesn_runner.registry.parameters import ParameterValues, Range
from cesn_runner.utils.arrays import Array
from cesn_runner.utils.errors import UserError
lazy from cesn_runner.graphs.prototypes import train_gas, train_map

# Samples input vectors from the scaled training data, in shape (count, channels).
type InputSampler = Callable[[int, Generator], Array]

Dimensions = Annotated[int, Range(1, 2)]
HatRadius = Annotated[float, Range(1, 1000, above=True)]

TRAINING_STEPS_PER_NODE = 20


def _estimate_lattice_memory(parameters: ParameterValues) -> float:
    degree = 20 * parameters["hat_radius"] ** parameters["lattice_dims"]
    return BYTES_PER_EDGE * parameters["nodes"] * min(degree, parameters["nodes"])


_register_lattice = partial(
    register.graph,
    search={"lattice_dims": [1, 2], "hat_radius": (1.5, 6.0, "log")},
    memory=_estimate_lattice_memory,
    traits=UNCLUSTERED,
)


@_register_lattice("lateral")
def build_lateral_graph(
    nodes: int, rng: Generator, *, lattice_dims: Dimensions = 2, hat_radius: HatRadius = 2.0
) -> Graph:
    """A lattice with short-range excitation and long-range inhibition.

    Parameters
    ----------
    lattice_dims : int
        1 for a line, or 2 for a square grid.
    hat_radius : float
        The distance within which nodes excite each other.
    """
    edges, weights = compute_mexican_hat(nodes, lattice_dims, hat_radius)
    graph = Graph.from_edges(nodes, edges, weights=weights)
    return replace(graph, lattice_positions=compute_lattice_positions(nodes, lattice_dims))


@_register_lattice("som")
def build_som_graph(
    nodes: int,
    rng: Generator,
    sample_inputs: InputSampler,
    *,
    lattice_dims: Dimensions = 2,
    hat_radius: HatRadius = 2.0,
) -> Graph:
    """lateral, with a self-organizing map as input weights."""
    prototypes = sample_inputs(nodes, rng)
    samples = sample_inputs(TRAINING_STEPS_PER_NODE * nodes, rng)
    train_map(prototypes, samples, compute_lattice_width(nodes, lattice_dims))
    graph = build_lateral_graph(nodes, rng, lattice_dims=lattice_dims, hat_radius=hat_radius)
    return replace(graph, prototypes=prototypes)


def _check_gas_size(parameters: ParameterValues, prefix: str) -> None:
    if parameters["nodes"] < 2:
        raise UserError(f"{prefix}nodes=1 is not allowed: a neural gas needs at least 2")


@register.graph("neural_gas", check=_check_gas_size, traits=UNCLUSTERED)
def build_neural_gas_graph(nodes: int, rng: Generator, sample_inputs: InputSampler) -> Graph:
    """The edges and prototypes of a neural gas."""
    prototypes = sample_inputs(nodes, rng)
    adjacency = train_gas(prototypes, sample_inputs(TRAINING_STEPS_PER_NODE * nodes, rng))
    # Sort by the first channel, so that consecutive nodes are similar, as on a lattice.
    order = np.argsort(prototypes[:, 0])
    edges = np.argsort(order)[np.argwhere(adjacency).T]
    graph = Graph.from_edges(nodes, edges, weights=np.ones(edges.shape[1]))
    return replace(graph, prototypes=prototypes[order])
