"""Sample directed edges uniformly, without self-loops or duplicates.

Edges connect distinct groups of consecutive nodes. Each group is a single node in a plain graph,
and a cluster when the edges between clusters are sampled.
"""

from __future__ import annotations

lazy import numpy as np
lazy from numpy.random import Generator

type Integers = np.typing.NDArray[np.int64]
type Edges = Integers  # shape (2, edge_count): sources, targets


def compute_group_sizes(total: int, group_count: int) -> Integers:
    """Return `group_count` sizes that sum to `total` and differ by at most one."""
    return total // group_count + (np.arange(group_count) < total % group_count)


def compute_group_starts(group_sizes: Integers) -> Integers:
    """Return the index of the first node of each group."""
    return np.cumsum(group_sizes) - group_sizes


def sample_uniform_edges(group_sizes: Integers, edge_count: int, rng: Generator) -> Edges:
    """Sample edges between distinct groups with equal probability (Erdős and Rényi, 1961).

    If `edge_count` exceeds the number of possible edges, all possible edges are returned.
    """
    size_by_node = np.repeat(group_sizes, group_sizes)
    start_by_node = np.repeat(compute_group_starts(group_sizes), group_sizes)
    target_counts = group_sizes.sum() - size_by_node
    # The possible edges are numbered consecutively, by source.
    ends = np.cumsum(target_counts)
    indices = rng.choice(ends[-1], min(edge_count, ends[-1]), replace=False, shuffle=False)
    indices.sort()
    sources = np.searchsorted(ends, indices, side="right")
    targets = indices - (ends - target_counts)[sources]
    targets += size_by_node[sources] * (targets >= start_by_node[sources])  # skip the source group
    return np.array([sources, targets])
