"""The user's own reservoir: a matrix, an edge list or a graph, in memory or in a file."""

from __future__ import annotations

from dataclasses import fields, replace
from typing import Any, Literal

lazy import numpy as np
lazy from numpy.random import Generator

from cesn_runner import register
from cesn_runner.graphs.graph import Graph
from cesn_runner.registry.parameters import ParameterValues
from cesn_runner.registry.traits import Traits
from cesn_runner.utils.errors import UserError
lazy from cesn_runner.graphs.files.graph_data import GraphData, GraphReadOptions, detect_communities
lazy from cesn_runner.graphs.files.reading import load_graph_data


def _load_matrix_file(parameters: ParameterValues) -> ParameterValues:
    """Replace the path by the content, and reset the reading options that were applied."""
    names = parameters.keys() & {field.name for field in fields(GraphReadOptions)}
    options = GraphReadOptions(**{name: parameters[name] for name in names})
    data = load_graph_data(parameters["matrix"], options)
    # Without clusters, the bare matrix keeps the digests in stored run directories valid.
    has_clusters = parameters.get("cluster_attribute") or parameters.get("detect_clusters")
    loaded = {"matrix": data if has_clusters else data.matrix, "matrix_layout": "weights"}
    return parameters | dict.fromkeys(names) | loaded


def _check_cluster_source(parameters: ParameterValues, prefix: str) -> None:
    if parameters["cluster_attribute"] and parameters["detect_clusters"]:
        raise UserError(
            f"{prefix}cluster_attribute={parameters['cluster_attribute']} cannot be combined with "
            f"{prefix}detect_clusters=true"
        )


@register.graph("custom", check=_check_cluster_source, traits=Traits(load_files=_load_matrix_file))
def build_custom_graph(
    rng: Generator,
    *,
    matrix: Any = None,
    matrix_layout: Literal["auto", "weights", "adjacency", "edges"] = "auto",
    undirected: bool = False,
    random_weights: bool = False,
    matrix_name: str | None = None,
    weight_attribute: str | None = None,
    cluster_attribute: str | None = None,
    detect_clusters: bool = False,
) -> Graph:
    """Your own matrix, edge list or graph file, as matrix=FILE.

    Parameters
    ----------
    matrix : path, array or NetworkX graph
        The file. In Python, also an array, a sparse matrix or a NetworkX graph.
    matrix_layout : {"auto", "weights", "adjacency", "edges"}
        `weights` if entry [i, j] is the edge from j to i, as in A; `adjacency` if it is from i to
        j, as in NetworkX and most connectomes; or `edges`. `auto` reads a square table as
        `weights`.
    undirected : bool
        Whether to add the reverse of each edge.
    random_weights : bool
        Whether to keep only the edges, and sample new weights in each repeat.
    matrix_name : str, optional
        The MAT variable or the sheet, if there are several.
    weight_attribute : str, optional
        The edge attribute or column that holds the weights. By default the one named `weight`,
        `strength`, `synapses`, `count` or `value`, or else the only one.
    cluster_attribute : str, optional
        The node attribute or MAT vector that holds each node's cluster. Clusters are numbered in
        the sorted order of their labels.
    detect_clusters : bool
        Whether to find clusters by the Louvain method, on the absolute, symmetrized weights and
        with a fixed seed.
    """
    data = load_graph_data(matrix, GraphReadOptions(matrix_layout, matrix_name, weight_attribute))
    weights = data.matrix
    if undirected:
        weights = weights + (weights.T - weights.T.multiply(weights != 0))
    graph = Graph.from_matrix(weights)
    if detect_clusters:
        graph = graph.with_clusters(detect_communities(data))
    elif cluster_attribute:
        graph = graph.with_clusters(_get_node_labels(data, cluster_attribute))
    return replace(graph, weights=None) if random_weights else graph


def _get_node_labels(data: GraphData, attribute: str) -> np.ndarray:
    if attribute not in data.node_attributes:
        names = ", ".join(sorted(map(str, data.node_attributes))) or "none"
        raise UserError(
            f"cluster_attribute={attribute} is not among the graph's node attributes ({names}): "
            "choose one, or set detect_clusters=true"
        )
    labels = data.node_attributes[attribute]
    if missing_count := sum(label is None or np.ndim(label) > 0 for label in labels):
        raise UserError(
            f"cluster_attribute={attribute} must be one label per node, "
            f"but {missing_count} of {len(labels)} nodes lack one"
        )
    return np.array(labels)
