"""A null model for any graph: the same degrees, with random neighbors."""

from __future__ import annotations

from collections.abc import Callable
from typing import Annotated, Any

lazy from numpy.random import Generator

from cesn_runner import register
from cesn_runner.graphs.graph import Graph
from cesn_runner.registry.parameters import SelectsComponent
lazy from cesn_runner.graphs.building import build_graph
lazy from cesn_runner.graphs.rewiring import rewire_graph


@register.graph("rewired")
def build_rewired_graph(
    nodes: int | None,
    rng: Generator,
    sample_inputs: Callable,
    *,
    base: Annotated[str | Callable, SelectsComponent("graph")] = "er_cesn",
    **base_parameters: Any,
) -> Graph:
    """A null model: the graph model.base, rewired with its degrees preserved.

    Maslov and Sneppen (2002).

    Parameters
    ----------
    base : str
        The graph to rewire. Its own parameters apply too.
    """
    graph = build_graph(base_parameters | {"graph": base, "nodes": nodes}, rng, sample_inputs)
    return rewire_graph(graph, rng)
