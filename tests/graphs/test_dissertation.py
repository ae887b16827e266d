"""The dissertation's graphs."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from cesn_runner import ESN, UserError
from cesn_runner.graphs.attachment import sample_preferential_edges
from cesn_runner.graphs.building import build_graph
from cesn_runner.graphs.edges import sample_uniform_edges
from cesn_runner.graphs.spectrum import compute_spectral_radius
from cesn_runner.registry.components import get_component
from tests.support.trials import select_graph_parameters

KINDS = ["random", "er_cesn", "ba_cesn", "deep", "deep_cesn"]
SEEDS = st.integers(0, 2**32)


def make_graph(kind, seed=0, **parameters):
    return build_graph({"graph": kind, **parameters}, np.random.default_rng(seed))


def count_components(edges, nodes):
    adjacency = sparse.coo_array((np.ones(edges.shape[1]), tuple(edges)), shape=(nodes, nodes))
    return connected_components(adjacency, directed=False)[0]


@given(
    st.sampled_from(KINDS),
    st.integers(24, 120),
    st.floats(0, 30),
    st.integers(1, 8),
    st.floats(0, 1),
    SEEDS,
)
def test_graphs_are_simple_and_connected(kind, nodes, degree, clusters, p_in, seed):
    graph = make_graph(kind, seed, nodes=nodes, degree=degree, clusters=clusters, p_in=p_in)
    assert (graph.edges[0] != graph.edges[1]).all()
    assert np.unique(graph.edges, axis=1).shape == graph.edges.shape
    assert count_components(graph.edges, nodes) == 1
    assert np.ptp(np.bincount(graph.layer)) <= 1


@given(
    st.sampled_from(["er_cesn", "ba_cesn"]),
    st.integers(150, 200),
    st.integers(2, 7),
    st.floats(0.5, 0.9),
    SEEDS,
)
def test_edge_counts_within_and_between_clusters_follow_p_in(kind, nodes, clusters, p_in, seed):
    graph = make_graph(kind, seed, nodes=nodes, degree=12, clusters=clusters, p_in=p_in)
    source, target = graph.cluster[graph.edges]
    inside = np.bincount(source[source == target])
    assert np.abs(inside - nodes * 12 * p_in / clusters).max() <= 1.5
    assert abs((source != target).sum() - nodes * 12 * (1 - p_in)) <= 1.5
    assert np.ptp(np.bincount(graph.cluster)) <= 1
    assert graph.dropped_edge_count == 0


@pytest.mark.parametrize("kind", ["er_cesn", "ba_cesn"])
def test_saturated_clusters_are_complete_and_excess_edges_are_dropped(kind):
    graph = make_graph(kind, nodes=512, degree=20, clusters=128, p_in=0.75)
    assert graph.edges.shape[1] == 128 * 12 + 2560
    assert graph.dropped_edge_count == 7680 - 128 * 12
    assert graph.p_in == pytest.approx(1536 / 4096)
    assert make_graph(kind, nodes=100, degree=20, clusters=1, p_in=0.75).mean_degree == 15


@given(st.sampled_from(["deep", "deep_cesn"]), st.integers(2, 5), SEEDS)
def test_each_layer_connects_only_to_the_next(kind, layers, seed):
    network = ESN(
        graph=kind,
        nodes=300,
        layers=layers,
        **select_graph_parameters(kind, clusters=3),
        random_state=seed,
    )
    network.build(np.arange(9.0))
    layer, (targets, sources) = network.graph_.layer, network.weights_.nonzero()
    steps = layer[targets] - layer[sources]
    assert set(steps) == {0, 1}
    assert (np.bincount(layer[sources[steps == 1]]) == 300 // layers).all()
    assert (steps == 0).sum() / 300 == pytest.approx(20 / layers, rel=0.02)
    assert (network.input_weights_.any(axis=1) == (layer == 0)).all()


def test_preferential_attachment_has_the_theoretical_tail_exponent():
    nodes, rng = 6000, np.random.default_rng(0)
    group_sizes = np.ones(nodes, np.int64)
    degree = np.sort(np.bincount(sample_preferential_edges(group_sizes, 2 * nodes, rng)[1]))[::-1]
    exponent = 1 + 1 / np.log(degree[:150] / degree[150]).mean()  # Hill's estimator
    # Bollobás et al.: 1 + (1 + δ(α + γ)) / (α + β) with α = γ = 1/4, β = 1/2, δ = 1.
    assert exponent == pytest.approx(3, abs=0.5)
    assert degree[0] > 6 * np.bincount(sample_uniform_edges(group_sizes, 2 * nodes, rng)[1]).max()


@pytest.mark.parametrize(("clusters", "max_fraction"), [(16, 0.04), (30, 0.015)])
def test_edges_between_scale_free_clusters_span_many_pairs(clusters, max_fraction):
    fractions = []
    for seed in range(10):
        graph = make_graph("ba_cesn", seed, nodes=512, degree=20, clusters=clusters, p_in=0.9)
        source, target = graph.cluster[graph.edges]
        pairs = (np.minimum(source, target) * clusters + np.maximum(source, target))[
            source != target
        ]
        fractions.append(np.bincount(pairs).max() / len(pairs))
    assert 0.5 * max_fraction < np.mean(fractions) < 2 * max_fraction


def test_edges_between_scale_free_clusters_nearly_always_form_cycles():
    # Preferential attachment gives an acyclic graph here in about 1 of 200 draws.
    acyclic_count = 0
    for seed in range(200):
        graph = make_graph("ba_cesn", seed, nodes=140, degree=10, clusters=7, p_in=0)
        matrix = graph.to_matrix(np.ones(graph.edges.shape[1]))
        acyclic_count += compute_spectral_radius(matrix) < 1
    assert acyclic_count <= 4


def test_cluster_grows_from_a_complete_initial_graph():
    graph = make_graph("ba_cesn", nodes=100, degree=3, clusters=1, p_in=1, initial_nodes=6)
    assert (graph.edges < 6).all(axis=0).sum() == 30
    with pytest.raises(UserError, match="initial_nodes=9"):
        ESN(graph="ba_cesn", nodes=64, clusters=8, initial_nodes=9).build(np.arange(9.0))


@given(st.sampled_from(["er_cesn", "ba_cesn", "deep_cesn"]), st.integers(16, 2000))
def test_search_space_contains_only_clustered_graphs(kind, nodes):
    component = get_component("graph", kind)
    defaults = {name: spec.default for name, spec in component.parameters.items()}
    space = component.get_search_space(defaults | {"nodes": nodes})
    min_clusters, max_clusters, _ = space["clusters"]
    assert 2 <= min_clusters <= max_clusters <= nodes // space.get("layers", (1, 1))[1]
    assert space["p_in"][0] - 1 / min_clusters > 0.19
