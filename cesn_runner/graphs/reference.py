"""Standard reservoir topologies from the literature, as references for the clustered graphs."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from typing import Annotated

lazy import numpy as np
lazy from numpy.random import Generator
lazy from scipy.sparse import csr_array

from cesn_runner import register
from cesn_runner.graphs.dissertation import (
    ClusterCount,
    Degree,
    InternalFraction,
    check_sizes,
    estimate_edge_memory,
    get_search_space,
    has_group_list,
)
from cesn_runner.graphs.edges import compute_group_sizes, compute_group_starts, sample_uniform_edges
from cesn_runner.graphs.graph import BYTES_PER_EDGE, UNCLUSTERED, Graph
from cesn_runner.registry.components import SearchSpace
from cesn_runner.registry.parameters import ParameterValues, PositiveFloat, Range, UnitInterval
from cesn_runner.utils.errors import UserError
lazy from cesn_runner.graphs.attachment import sample_preferential_edges

_register_unclustered = partial(register.graph, traits=UNCLUSTERED)


@_register_unclustered("ring")
def build_ring_graph(nodes: int, rng: Generator) -> Graph:
    """One simple cycle.

    Rodan and Tiňo (2011): each node feeds the next, and all weights are equal.
    """
    sources = np.arange(nodes)
    edges = np.array([sources, np.roll(sources, -1)])
    return Graph.from_edges(nodes, edges, weights=np.ones(nodes))


@_register_unclustered(
    "small_world",
    search=lambda parameters: get_search_space(parameters) | {"rewiring": (0.0, 1.0)},
    memory=estimate_edge_memory,
)
def build_small_world_graph(
    nodes: int, rng: Generator, *, degree: Degree = 20.0, rewiring: UnitInterval = 0.1
) -> Graph:
    """A ring of nearest neighbors, partly rewired.

    Watts and Strogatz (1998).

    Parameters
    ----------
    rewiring : float
        The probability that an edge gets a random target.
    """
    requested_count = round(nodes * degree)
    edge_count = min(requested_count, nodes * (nodes - 1))
    rank, sources = np.divmod(np.arange(edge_count), nodes)
    targets = (sources + (rank // 2 + 1) * (-1) ** rank) % nodes  # offsets +1, −1, +2, −2, …
    is_rewired = rng.random(edge_count) < rewiring
    for source in np.unique(sources[is_rewired]):
        neighbors = targets[source::nodes]
        selected = is_rewired[source::nodes]
        is_free = np.ones(nodes, bool)
        is_free[source] = is_free[neighbors[~selected]] = False
        neighbors[selected] = rng.choice(np.flatnonzero(is_free), selected.sum(), replace=False)
    graph = Graph.from_edges(nodes, np.array([sources, targets]), requested_count - edge_count)
    return graph.connect_components(rng)


def _get_jump_search_space(parameters: ParameterValues) -> SearchSpace:
    return {
        "jump_size": (2, max(parameters["nodes"] // 2, 2), "log"),
        "jump_weight": (0.01, 10.0, "log"),
    }


def _check_jump_size(parameters: ParameterValues, prefix: str) -> None:
    if parameters["jump_size"] >= parameters["nodes"]:
        raise UserError(
            f"{prefix}jump_size={parameters['jump_size']} is not allowed: "
            f"it must be less than {prefix}nodes={parameters['nodes']}"
        )


@_register_unclustered("cycle_jumps", search=_get_jump_search_space, check=_check_jump_size)
def build_cycle_jumps_graph(
    nodes: int,
    rng: Generator,
    *,
    jump_size: Annotated[int, Range(2)] = 5,
    jump_weight: PositiveFloat = 0.5,
) -> Graph:
    """A cycle with regular jumps.

    Rodan and Tiňo (2012).

    Parameters
    ----------
    jump_size, jump_weight : int, float
        Edges in both directions join every `jump_size`-th node of the ring, with `jump_weight`
        times the ring's weight.
    """
    starts = np.arange(0, nodes - jump_size + 1, jump_size)
    ends = (starts + jump_size) % nodes
    jumps = np.unique([np.r_[starts, ends], np.r_[ends, starts]], axis=1)
    edges = np.hstack([build_ring_graph(nodes, rng).edges, jumps])
    weights = np.r_[np.ones(nodes), np.full(jumps.shape[1], jump_weight)]
    # A jump can coincide with an edge of the ring; the matrix adds their weights.
    return Graph.from_matrix(Graph.from_edges(nodes, edges).to_matrix(weights))


@_register_unclustered("delay_line", search={"backward_weight": (0.0, 0.5)})
def build_delay_line_graph(
    nodes: int, rng: Generator, *, backward_weight: UnitInterval = 0.0
) -> Graph:
    """A delay line, optionally with backward edges.

    Rodan and Tiňo (2011). The sum of the two weights bounds the matrix norm.

    Parameters
    ----------
    backward_weight : float
        The weight to the previous node, relative to that to the next. A line's eigenvalues do not
        measure its gain, so `spectral_radius` sets the sum of the two weights.
    """
    sources = np.arange(nodes - 1)
    edges = np.array([np.r_[sources, sources + 1], np.r_[sources + 1, sources]])
    weights = np.repeat([1.0, backward_weight], nodes - 1)
    graph = Graph.from_matrix(Graph.from_edges(nodes, edges).to_matrix(weights))
    return replace(graph, nominal_radius=1.0 + backward_weight)


@_register_unclustered(
    "orthogonal", memory=lambda parameters: BYTES_PER_EDGE * parameters["nodes"] ** 2
)
def build_orthogonal_graph(nodes: int, rng: Generator) -> Graph:
    """A dense random orthogonal matrix.

    White, Lee and Sompolinsky (2004). The matrix is uniform on the orthogonal group.
    """
    orthogonal, triangular = np.linalg.qr(rng.standard_normal((nodes, nodes)))
    matrix = csr_array(orthogonal * np.sign(triangular.diagonal()))
    return replace(Graph.from_matrix(matrix), nominal_radius=1.0)


@_register_unclustered("scale_free", search=get_search_space, memory=estimate_edge_memory)
def build_scale_free_graph(nodes: int, rng: Generator, *, degree: Degree = 20.0) -> Graph:
    """One scale-free graph.

    Bollobás et al. (2003): directed preferential attachment, as in one cluster of `ba_cesn`.
    """
    edge_count = round(nodes * degree)
    edges = sample_preferential_edges(np.ones(nodes, np.int64), edge_count, rng)
    return Graph.from_edges(nodes, edges, edge_count - edges.shape[1]).connect_components(rng)


def _get_hierarchy_search_space(parameters: ParameterValues) -> SearchSpace:
    max_levels = max((parameters["nodes"] // 4).bit_length() - 1, 1)
    space = get_search_space(parameters) | {"level_ratio": (0.05, 0.5, "log")}
    if not has_group_list(parameters):
        space["levels"] = (min(2, max_levels), max_levels)
    return space


def _check_levels(parameters: ParameterValues, prefix: str) -> None:
    if 2 ** parameters["levels"] > parameters["nodes"]:
        raise UserError(
            f"{prefix}levels={parameters['levels']} is not allowed: it gives "
            f"{2 ** parameters['levels']} clusters, more than {prefix}nodes={parameters['nodes']}"
        )


@register.graph(
    "hierarchical",
    search=_get_hierarchy_search_space,
    check=_check_levels,
    memory=estimate_edge_memory,
)
def build_hierarchical_graph(
    nodes: int,
    rng: Generator,
    *,
    degree: Degree = 20.0,
    levels: Annotated[int, Range(1, 16)] = 3,
    level_ratio: UnitInterval = 0.3,
) -> Graph:
    """Clusters nested in larger clusters.

    After Moretti and Muñoz (2013).

    Parameters
    ----------
    levels, level_ratio : int, float
        2^`levels` random clusters are merged in pairs, level by level. Each level has `level_ratio`
        times as many edges as the level below.
    """
    fractions = level_ratio ** np.arange(levels + 1)
    edge_count = round(nodes * degree)
    cumulative_counts = np.round(edge_count * fractions.cumsum() / fractions.sum()).astype(int)
    cluster_sizes = compute_group_sizes(nodes, 2**levels)
    # A module is the sizes of the groups that its edges connect: nodes, or two smaller modules.
    modules = [np.ones(size, np.int64) for size in cluster_sizes]
    edge_blocks = []
    for level_count in np.diff(cumulative_counts, prepend=0):
        sizes = np.array([module.sum() for module in modules])
        counts = compute_group_sizes(level_count, len(modules))
        for start, module, count in zip(compute_group_starts(sizes), modules, counts, strict=True):
            edge_blocks.append(start + sample_uniform_edges(module, count, rng))
        modules = [sizes[index : index + 2] for index in range(0, len(sizes), 2)]
    edges = np.hstack(edge_blocks)
    graph = Graph.from_edges(nodes, edges, edge_count - edges.shape[1])
    labels = np.repeat(np.arange(len(cluster_sizes)), cluster_sizes)
    return graph.with_clusters(labels).connect_components(rng)


@register.graph(
    "regular_cesn", search=get_search_space, check=check_sizes, memory=estimate_edge_memory
)
def build_regular_cesn_graph(
    nodes: int,
    rng: Generator,
    *,
    degree: Degree = 20.0,
    clusters: ClusterCount = 16,
    p_in: InternalFraction = 0.9,
) -> Graph:
    """Clusters in which every node has the same in-degree.

    As in the scripts of Rodriguez, Izquierdo and Ahn (2019), whose benchmark graphs have equal mean
    and maximum degree. A node's fractional edge counts are rounded at random.
    """
    sizes = compute_group_sizes(nodes, clusters)
    cluster = np.repeat(np.arange(clusters), sizes)
    offsets = rng.random(nodes)
    total_counts = (degree + offsets).astype(int)
    internal_counts = (degree * p_in + offsets).astype(int)
    sources = []
    for node in range(nodes):
        is_internal = cluster == cluster[node]
        external_nodes = np.flatnonzero(~is_internal)
        is_internal[node] = False
        internal = rng.permutation(np.flatnonzero(is_internal))[: internal_counts[node]]
        external = rng.permutation(external_nodes)[: total_counts[node] - internal_counts[node]]
        sources.append(np.concatenate([internal, external]))
    targets = np.repeat(np.arange(nodes), list(map(len, sources)))
    edges = np.array([np.concatenate(sources), targets])
    graph = Graph.from_edges(nodes, edges, int(total_counts.sum()) - len(targets))
    return replace(graph, cluster=cluster, clustered=True).connect_components(rng)
