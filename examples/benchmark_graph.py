"""Benchmark a graph of your own against a random one, with both tuned equally on eight tasks."""

import sys
from typing import Annotated

import numpy as np

import cesn_runner
from cesn_runner import Range, register


# `search` lets the tuner select `rings` too, beside the leak rate, spectral radius and the rest.
@register.graph("linked_rings", search={"rings": (1, 10)})
def build_linked_rings(nodes, rng, *, rings: Annotated[int, Range(1)] = 4):
    """Rings of nodes, each with one edge into the next ring."""
    cluster = np.arange(nodes) * rings // nodes
    members = [np.flatnonzero(cluster == index) for index in range(rings)]
    adjacency = np.zeros((nodes, nodes), dtype=bool)  # [i, j] is the edge from j to i
    for index, ring in enumerate(members):
        adjacency[np.roll(ring, -1), ring] = True
        adjacency[rng.choice(ring), rng.choice(members[index - 1])] = True
    return adjacency, cluster


def benchmark_graph(*overrides: str) -> None:
    run = cesn_runner.run("benchmark", "model=linked_rings", *overrides)

    # A ratio below 1 favors the graph. It is significant if its 95% interval excludes 1.
    ratios = run.table("benchmark").set_index("task")
    print("\nBetter than random:", ", ".join(ratios.query("ratio_high < 1").index) or "none")
    print("Worse than random:", ", ".join(ratios.query("ratio_low > 1").index) or "none")
    print(f"The plot: {run.folder / 'benchmark.png'}")


if __name__ == "__main__":
    benchmark_graph(*sys.argv[1:])
