"""The stored schema of a network. The keys are the file format, independent of attribute names."""

import math
from dataclasses import replace

import numpy as np
from scipy import sparse

from cesn_runner.engine.reservoir import ACTIVATIONS, Reservoir
from cesn_runner.engine.ridge import Readout
from cesn_runner.network.features import Expansion
from cesn_runner.network.feedback import Feedback
from cesn_runner.network.network import Network, StateMap, select_states
from cesn_runner.network.products import Products
from cesn_runner.persistence.archive import ArchiveNode, Tree
from cesn_runner.registry.validators import (
    BOOLEAN_VALIDATOR,
    MAX_BOUNDARY_SAMPLES,
    make_choice_validator,
    make_integer_validator,
)
from cesn_runner.signal.scaling import Scaling
from cesn_runner.utils.errors import UserError

_SAMPLE_COUNT_VALIDATOR = make_integer_validator(0, MAX_BOUNDARY_SAMPLES)


def serialize_network(network: Network) -> Tree:
    """Return the stored form of a trained network."""
    feedback = network.feedback
    return {
        "scaling": network.scaling and serialize_scaling(network.scaling),
        "reservoir": serialize_reservoir(network.reservoir),
        "feedback": feedback
        and {"weights": feedback.weights, "scaling": serialize_scaling(feedback.scaling)},
        "expansion": network.expansion and _serialize_expansion(network.expansion),
        "readout": serialize_readout(network.trained_readout),
        "direct_link": bool(network.direct_link),
        "increment": bool(network.increment),
        "padding": network.padding,
        "mirror_start": bool(network.mirror_start),
        "from_rest": network.from_rest,
        "direction": network.direction,
        "delay": network.delay,
        "target_range": network.target_range,
        "transient_length": network.transient_length,
    }


def deserialize_network(node: ArchiveNode, input_count: int, output_count: int) -> Network:
    """Read a trained network with the given numbers of input and output channels."""
    # Format 1 always mirrored the start, and stored the direction as `two_way`.
    is_two_way = node.get("two_way", False).read(BOOLEAN_VALIDATOR)
    node = node.with_defaults(mirror_start=True, direction="both" if is_two_way else "forward")
    has_scaling = node["scaling"].value is not None
    transient = node.get("transient_length")
    network = Network(
        deserialize_reservoir(node["reservoir"], input_count),
        deserialize_scaling(node["scaling"], input_count) if has_scaling else None,
        padding=node["padding"].read(_SAMPLE_COUNT_VALIDATOR),
        mirror_start=node["mirror_start"].read(BOOLEAN_VALIDATOR),
        from_rest=node.get("from_rest", False).read(BOOLEAN_VALIDATOR),
        direction=node["direction"].read(make_choice_validator("forward", "both", "neighbours")),
        delay=node["delay"].read(_SAMPLE_COUNT_VALIDATOR),
        direct_link=node["direct_link"].read(BOOLEAN_VALIDATOR),
        increment=node.get("increment", False).read(BOOLEAN_VALIDATOR),
        target_range=node.get("target_range").read_optional_array(2, output_count),
        transient_length=None
        if transient.value is None
        else transient.read(_SAMPLE_COUNT_VALIDATOR),
    )
    node.require(not network.increment or (output_count <= input_count and not network.delay))
    state_count = network.count_feature_rows(select_states)
    expansion, feature_count = _deserialize_expansion(node["expansion"], state_count, input_count)
    feedback = None
    if (feedback_node := node.get("feedback")).value is not None:
        feedback_node.require(expansion is None and network.direction == "forward")
        feedback = Feedback(
            feedback_node["weights"].read_array(state_count, output_count),
            deserialize_scaling(feedback_node["scaling"], output_count),
        )
    if network.direct_link:
        feature_count += input_count
    readout = deserialize_readout(node["readout"], feature_count, output_count)
    return replace(network, expansion=expansion, feedback=feedback, readout=readout)


def serialize_scaling(scaling: Scaling) -> Tree:
    """Return the stored form of a scaling."""
    return {"mean": scaling.mean, "deviation": scaling.deviation}


def deserialize_scaling(node: ArchiveNode, channel_count: int) -> Scaling:
    """Read a scaling."""
    standard_deviation = node["deviation"].read_array(channel_count)
    node.require(bool((standard_deviation > 0).all()))
    return Scaling(node["mean"].read_array(channel_count), standard_deviation)


def serialize_readout(readout: Readout) -> Tree:
    """Return the stored form of a readout."""
    return {"weights": readout.weights, "intercept": readout.intercept}


def deserialize_readout(node: ArchiveNode, feature_count: int, output_count: int) -> Readout:
    """Read a readout."""
    return Readout(
        node["weights"].read_array(feature_count, output_count),
        node["intercept"].read_array(output_count),
    )


def serialize_reservoir(reservoir: Reservoir) -> Tree:
    """Return the stored form of a reservoir, whose matrix becomes an edge list."""
    if callable(reservoir.activation):
        raise UserError("an activation given as a function is code, which a model file cannot hold")
    edges = reservoir.weights.tocoo()
    return {
        "edge_targets": edges.row,
        "edge_sources": edges.col,
        "edge_weights": edges.data,
        "input_weights": reservoir.input_weights,
        "bias": reservoir.bias,
        "leak_rate": reservoir.leak,
        "activation": reservoir.activation,
    }


def deserialize_reservoir(node: ArchiveNode, channel_count: int) -> Reservoir:
    """Read a reservoir."""
    leak_rates = node["leak_rate"].read_array(None)
    node_count = len(leak_rates)
    node.require(node_count > 0 and bool(((leak_rates > 0) & (leak_rates <= 1)).all()))
    weights = node["edge_weights"].read_array(None)
    targets = node["edge_targets"].read_array(len(weights), dtype=np.int64)
    sources = node["edge_sources"].read_array(len(weights), dtype=np.int64)
    # SciPy rejects an index outside the matrix.
    matrix = sparse.coo_array((weights, (targets, sources)), shape=(node_count, node_count))
    return Reservoir(
        matrix.tocsr(),
        node["input_weights"].read_array(node_count, channel_count),
        node["bias"].read_array(node_count),
        leak_rates,
        node.get("activation", "tanh").read(make_choice_validator(*ACTIVATIONS)),
    )


def _serialize_expansion(expansion: StateMap) -> Tree:
    if isinstance(expansion, Products):
        return {"pairs": expansion.pairs, "kind": "products"}
    if isinstance(expansion, Expansion):
        return {
            "kind": expansion.kind,
            "weights": expansion.weights,
            "offset": expansion.offset,
            "order": expansion.order,
        }
    raise UserError("a readout from a plugin is code, which a model file cannot hold")


def _deserialize_expansion(
    node: ArchiveNode, state_count: int, input_count: int
) -> tuple[StateMap | None, int]:
    """Return the expansion and its number of features."""
    if node.value is None:
        return None, state_count
    kind = node["kind"].read(make_choice_validator("products", "volterra", "elm"))
    if kind == "products":
        pairs = node["pairs"].read_array(None, 2, dtype=np.int64)
        node.require(bool(np.all((pairs >= 0) & (pairs < state_count + input_count))))
        return Products(pairs.astype(np.int64, copy=False)), state_count + len(pairs)
    order = node["order"].read(make_integer_validator(1, 9))
    weights = node["weights"].read_array(None, state_count)
    size = len(weights)
    feature_count = size if kind == "elm" else math.comb(size + order, order) - 1
    return Expansion(kind, weights, node["offset"].read_array(size), order), feature_count
