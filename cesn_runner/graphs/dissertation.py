"""The reservoir graphs of Oliveira Junior (2020). Section numbers are the dissertation's."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Annotated, Literal

lazy import numpy as np
lazy from numpy.random import Generator

from cesn_runner import register
from cesn_runner.graphs.edges import (
    Edges,
    Integers,
    compute_group_sizes,
    compute_group_starts,
    sample_uniform_edges,
)
from cesn_runner.graphs.graph import BYTES_PER_EDGE, UNCLUSTERED, Graph
from cesn_runner.registry.components import SearchSpace
from cesn_runner.registry.parameters import (
    NonNegativeFloat,
    ParameterValues,
    PositiveInt,
    TaskSuggested,
    UnitInterval,
)
from cesn_runner.utils.errors import UserError
lazy from cesn_runner.graphs.attachment import sample_preferential_edges

type EdgeSampler = Callable[[Integers, int, Generator], Edges]

# D, the number of edges per node.
Degree = Annotated[NonNegativeFloat, TaskSuggested()]
# C.
ClusterCount = Annotated[PositiveInt, TaskSuggested()]
# P_in, the fraction of the edges that lie within clusters.
InternalFraction = Annotated[UnitInterval, TaskSuggested()]
# L, or the size of each layer.
Layers = Annotated[PositiveInt | tuple[PositiveInt, ...], TaskSuggested()]

_MAX_SEARCHED_LAYERS = 6


def get_search_space(parameters: ParameterValues) -> SearchSpace:
    """Return the ranges that `tune` searches for the parameters that the graph has.

    The layers divide the nodes and the degree, so the ranges hold for the most layers searched.
    Every candidate is clustered: the modularity P_in − 1/C is at least 0.2.
    """
    nodes = parameters["nodes"]
    layer_sizes = _get_minimum_layer_sizes(parameters)
    max_layers = max(len(layer_sizes), _MAX_SEARCHED_LAYERS) if "layers" in parameters else 1
    min_degree = 1.0 + 2 * max_layers
    max_degree = max(min(40.0, nodes / 2), min_degree)
    max_clusters = min(50, min(nodes // max_layers, *layer_sizes) // 4)
    space: SearchSpace = {
        "degree": (min_degree, max_degree, "log"),
        "clusters": (2, max(max_clusters, 2), "log"),
        "p_in": (0.7, 1.0),
        "layers": (2, _MAX_SEARCHED_LAYERS),
    }
    if has_group_list(parameters):
        del space["layers" if "layers" in parameters else "clusters"]
    return {name: bounds for name, bounds in space.items() if name in parameters}


def has_group_list(parameters: ParameterValues) -> bool:
    """Return whether a list with one value per layer or cluster fixes their number."""
    names = ("layers", "leak_rate", "spectral_radius")
    return any(isinstance(parameters.get(name), list | tuple) for name in names)


def estimate_edge_memory(parameters: ParameterValues) -> float:
    """Return the bytes that the edges of a graph with `nodes` and `degree` need."""
    return BYTES_PER_EDGE * parameters["nodes"] * min(parameters["degree"], parameters["nodes"])


def _get_minimum_layer_sizes(parameters: ParameterValues) -> list[int]:
    """Return the layer sizes, rounded down for an even split, without importing NumPy."""
    layers = parameters.get("layers", 1)
    return [parameters["nodes"] // layers] * layers if isinstance(layers, int) else list(layers)


def check_sizes(parameters: ParameterValues, prefix: str) -> None:
    def require_upper_bound(name: str, limit: int, reason: str) -> None:
        if parameters.get(name, 1) > limit:
            raise UserError(
                f"{prefix}{name}={parameters[name]} is not allowed: "
                f"it must be from 1 to {limit}, {reason}"
            )

    nodes = parameters["nodes"]
    layers = parameters.get("layers", 1)
    if isinstance(layers, int):
        require_upper_bound("layers", nodes, "the number of nodes")
    elif sum(layers) != nodes:
        raise UserError(
            f"{prefix}layers={list(layers)} holds {sum(layers)} nodes, "
            f"but must sum to {prefix}nodes={nodes}"
        )
    layer_sizes = _get_minimum_layer_sizes(parameters)
    layer_size = min(layer_sizes)
    scope = " in a layer" if len(layer_sizes) > 1 else ""
    require_upper_bound("clusters", layer_size, f"the number of nodes{scope}")
    if parameters.get("cluster_graph") == "er":
        require_upper_bound("initial_nodes", 1, "since only scale-free clusters have initial nodes")
    elif "initial_nodes" in parameters:
        cluster_size = layer_size // parameters["clusters"]
        layer_edge_count = layer_size * parameters["degree"] / len(layer_sizes)
        edge_count = round(layer_edge_count * parameters["p_in"]) // parameters["clusters"]
        # A complete graph of n nodes has n(n − 1) edges.
        limit = min(cluster_size, int((1 + (1 + 4 * edge_count) ** 0.5) / 2))
        require_upper_bound(
            "initial_nodes",
            limit,
            f"the largest complete graph in a cluster of {cluster_size} nodes "
            f"and {edge_count} edges",
        )


_register_graph = partial(
    register.graph, search=get_search_space, check=check_sizes, memory=estimate_edge_memory
)


@_register_graph("random", traits=UNCLUSTERED)
def build_random_graph(nodes: int, rng: Generator, *, degree: Degree = 20.0) -> Graph:
    """One random graph.

    Section 2.2.1: N·D uniformly sampled edges.

    Parameters
    ----------
    degree : float
        D, the mean number of edges per node.
    """
    edge_count = round(nodes * degree)
    edges = sample_uniform_edges(np.ones(nodes, np.int64), edge_count, rng)
    return Graph.from_edges(nodes, edges, edge_count - edges.shape[1]).connect_components(rng)


@_register_graph("er_cesn")
def build_er_cesn_graph(
    nodes: int,
    rng: Generator,
    *,
    degree: Degree = 20.0,
    clusters: ClusterCount = 16,
    p_in: InternalFraction = 0.9,
) -> Graph:
    """Random (Erdős-Rényi) clusters.

    Section 3.2: uniformly sampled edges within and between clusters.

    Parameters
    ----------
    clusters : int
        C, the number of clusters; in a deep graph, of each layer.
    p_in : float
        P_in, the fraction of the edges that lie within clusters.
    """
    sizes = compute_group_sizes(nodes, clusters)
    return _build_clusters(sizes, degree, p_in, rng, sample_uniform_edges, sample_uniform_edges)


@_register_graph("ba_cesn", version=2)
def build_ba_cesn_graph(
    nodes: int,
    rng: Generator,
    *,
    degree: Degree = 20.0,
    clusters: ClusterCount = 16,
    p_in: InternalFraction = 0.9,
    initial_nodes: PositiveInt = 1,
) -> Graph:
    """Scale-free (Barabási-Albert) clusters.

    Section 3.3: preferential attachment within and between clusters. All clusters are added
    before the remaining edges between them are sampled (step 5).

    Parameters
    ----------
    initial_nodes : int
        The size of the complete graph that a scale-free cluster grows from.
    """
    sizes = compute_group_sizes(nodes, clusters)
    sample_within = partial(sample_preferential_edges, initial_count=initial_nodes)
    sample_between = partial(sample_preferential_edges, add_groups_first=True)
    return _build_clusters(sizes, degree, p_in, rng, sample_within, sample_between)


@_register_graph("deep")
def build_deep_graph(
    nodes: int, rng: Generator, *, degree: Degree = 20.0, layers: Layers = 3
) -> Graph:
    """A chain of random layers.

    Section 2.2.2: the layers divide the nodes and the degree, and the input reaches the first.

    Parameters
    ----------
    layers : int or list of int
        L, or a list of sizes that add up to `nodes`. The input reaches the first layer, and the
        readout sees all.
    """
    return _build_layers(nodes, layers, degree, rng, build_random_graph)


@_register_graph("deep_cesn", version=2)
def build_deep_cesn_graph(
    nodes: int,
    rng: Generator,
    *,
    degree: Degree = 20.0,
    layers: Layers = 3,
    p_in: InternalFraction = 0.9,
    clusters: Annotated[PositiveInt, TaskSuggested("clusters_per_layer")] = 16,
    cluster_graph: Literal["ba", "er"] = "ba",
    initial_nodes: PositiveInt = 1,
) -> Graph:
    """A chain of clustered layers.

    Section 3.4: `deep`, with `clusters` clusters in each layer.

    Parameters
    ----------
    cluster_graph : {"ba", "er"}
        The clusters of a layer: `ba` as in `ba_cesn`, or `er` as in `er_cesn`.
    """
    build_layer = partial(build_er_cesn_graph, clusters=clusters, p_in=p_in)
    if cluster_graph == "ba":
        build_layer = partial(
            build_ba_cesn_graph, clusters=clusters, p_in=p_in, initial_nodes=initial_nodes
        )
    return _build_layers(nodes, layers, degree, rng, build_layer)


def _build_clusters(
    sizes: Integers,
    degree: float,
    p_in: float,
    rng: Generator,
    sample_within: EdgeSampler,
    sample_between: EdgeSampler,
) -> Graph:
    nodes = int(sizes.sum())
    edge_count = round(nodes * degree)
    internal_count = round(nodes * degree * p_in)
    counts = compute_group_sizes(internal_count, len(sizes))
    edge_blocks = [
        start + sample_within(np.ones(size, np.int64), count, rng)
        for start, size, count in zip(compute_group_starts(sizes), sizes, counts, strict=True)
    ]
    edges = np.hstack([*edge_blocks, sample_between(sizes, edge_count - internal_count, rng)])
    cluster = np.repeat(np.arange(len(sizes)), sizes)
    dropped_edge_count = edge_count - edges.shape[1]
    graph = Graph(edges, cluster, np.zeros_like(cluster), dropped_edge_count, clustered=True)
    return graph.connect_components(rng)


def _build_layers(
    nodes: int,
    layers: int | tuple[int, ...],
    degree: float,
    rng: Generator,
    build_layer: Callable[..., Graph],
) -> Graph:
    sizes = compute_group_sizes(nodes, layers) if isinstance(layers, int) else np.array(layers)
    starts = compute_group_starts(sizes)
    graphs = [build_layer(int(size), rng, degree=degree / len(sizes)) for size in sizes]
    edge_blocks = [start + graph.edges for start, graph in zip(starts, graphs, strict=True)]
    for index in range(len(sizes) - 1):
        # One edge per node of the next layer. Sizes that differ only by rounding count as equal.
        edge_count = sizes[index + 1] if np.ptp(sizes) > 1 else sizes.min()
        pairs = rng.choice(sizes[index] * sizes[index + 1], edge_count, replace=False)
        edge_blocks.append(starts[index : index + 2, None] + np.divmod(pairs, sizes[index + 1]))
    layer = np.repeat(np.arange(len(sizes)), sizes)
    clusters_per_layer = graphs[0].cluster.max() + 1
    cluster = layer * clusters_per_layer + np.concatenate([graph.cluster for graph in graphs])
    dropped_edge_count = sum(graph.dropped_edge_count for graph in graphs)
    edges = np.hstack(edge_blocks)
    return Graph(edges, cluster, layer, dropped_edge_count, clustered=graphs[0].clustered)
