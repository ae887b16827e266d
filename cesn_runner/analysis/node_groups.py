"""The groups of nodes that ``inspect`` compares: clusters, layers or blocks."""

from typing import Literal, NamedTuple

import numpy as np

from cesn_runner.graphs.edges import Integers, compute_group_sizes
from cesn_runner.graphs.graph import Graph
from cesn_runner.utils.arrays import Array
from cesn_runner.utils.errors import UserError

MAX_NODE_COUNT = 5000  # computing all eigenvalues takes about a minute at this size
MAX_GROUP_COUNT = 256
DEFAULT_BLOCK_COUNT = 8


class NodeGroups(NamedTuple):
    """A partition of a reservoir's nodes."""

    labels: Integers  # the group of each node, numbered from 0
    kind: Literal["cluster", "layer", "block"]


def group_nodes(graph: Graph, groups: int | str) -> NodeGroups:
    """Partition the nodes of `graph`.

    Parameters
    ----------
    graph : Graph
        The graph, with its clusters and layers.
    groups : "auto", "layers" or int
        "auto" selects the clusters, or else the layers, or else 8 blocks of consecutive nodes.
        An integer is a number of such blocks.
    """
    if not 2 <= graph.nodes <= MAX_NODE_COUNT:
        raise UserError(f"inspect accepts 2 to {MAX_NODE_COUNT:,} nodes, got {graph.nodes:,}")
    if groups == "layers" and not graph.layer.any():
        raise UserError("groups=layers requires a model with several layers, and this one has 1")
    has_only_layers = graph.layer.any() and (graph.cluster == graph.layer).all()
    if groups == "layers" or (groups == "auto" and has_only_layers):
        result = NodeGroups(graph.layer, "layer")
    elif groups == "auto" and graph.cluster.any():
        result = NodeGroups(graph.cluster, "cluster")
    else:
        count = min(DEFAULT_BLOCK_COUNT if groups == "auto" else int(groups), graph.nodes)
        result = NodeGroups(
            np.repeat(np.arange(count), compute_group_sizes(graph.nodes, count)), "block"
        )
    if result.labels.max() >= MAX_GROUP_COUNT:
        raise UserError(
            f"groups={groups} gives {result.labels.max() + 1:,} groups, and inspect accepts at "
            f"most {MAX_GROUP_COUNT}: pass a number of blocks, such as groups=32"
        )
    return result


def make_membership_matrix(labels: Integers) -> Array:
    """Return a groups × nodes matrix that is 1 where the node belongs to the group."""
    return np.equal.outer(np.arange(labels.max() + 1), labels).astype(float)
