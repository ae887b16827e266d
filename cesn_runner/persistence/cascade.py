"""The stored schema of a `Cascade`.

The keys in this module are the file format. They do not follow renames of attributes.
"""

import math
from typing import Any

import numpy as np

from cesn_runner.denoising.multiscale.cascade import Cascade
from cesn_runner.denoising.multiscale.format_1 import Adaptation, Format1Cascade
from cesn_runner.denoising.multiscale.normalization import (
    EquivariantNormalization,
    Normalization,
    StandardNormalization,
)
from cesn_runner.denoising.multiscale.settings import MAX_PERIOD, MAX_WINDOW_LENGTH
from cesn_runner.denoising.multiscale.stage import FeatureSpec, Stage
from cesn_runner.persistence.archive import ArchiveNode, Tree
from cesn_runner.persistence.network import (
    deserialize_network,
    deserialize_readout,
    deserialize_scaling,
    serialize_network,
    serialize_readout,
    serialize_scaling,
)
from cesn_runner.registry.validators import (
    BOOLEAN_VALIDATOR,
    STRING_VALIDATOR,
    make_integer_validator,
    make_list_validator,
    make_number_validator,
)
from cesn_runner.utils.arrays import Array

_NON_NEGATIVE_VALIDATOR = make_number_validator(0, math.inf)
_WINDOW_VALIDATOR = make_integer_validator(0, MAX_WINDOW_LENGTH)
_FORMAT_1_NETWORK_DEFAULTS = {"scaling": None, "expansion": None, "delay": 0, "direct_link": True}
_FORMAT_1_SATURATION_WIDTHS = (3.0, 20.0, 100.0)


def serialize_cascade(cascade: Cascade) -> Tree:
    """Convert `cascade` to a tree of arrays and JSON values."""
    if isinstance(cascade, Format1Cascade):
        return cascade.stored_tree
    return _serialize_normalization(cascade.normalization) | {
        "stages": [_serialize_stage(stage) for stage in cascade.stages] or None,
        "run_window": cascade.run_window_length,
        "run_gains": cascade.fits_run_gains,
    }


def deserialize_cascade(node: ArchiveNode, input_count: int, output_count: int) -> Cascade:
    """Read and validate a cascade of format 1 or 2."""
    is_format_1 = node.get("imprint").value is not None
    deserialize = _deserialize_format_1 if is_format_1 else _deserialize_format_2
    cascade = deserialize(node, input_count, output_count)
    direction = "both" if cascade.two_way else "forward"
    node["stages"].require(all(stage.network.direction == direction for stage in cascade.stages))
    return cascade


def _serialize_normalization(normalization: Normalization) -> Tree:
    if isinstance(normalization, StandardNormalization):
        return {
            "standardised": {
                "inputs": serialize_scaling(normalization.input_scaling),
                "targets": serialize_scaling(normalization.target_scaling),
                "observation": serialize_readout(normalization.observation),
            }
        }
    return {
        "equivariant": {
            "gain": normalization.gain,
            "offset": normalization.offset,
            "keeps_level": normalization.keeps_level,
            "target_level": normalization.target_level,
            "wiener": normalization.wiener_response,
            "band": normalization.scale_response,
            "predictor": normalization.predictor,
            "ceiling": normalization.power_ceiling,
        }
    }


def _serialize_stage(stage: Stage) -> Tree:
    return {
        "inputs": {
            "widths": stage.feature_spec.saturation_widths,
            "noise_level": stage.feature_spec.uses_noise_level,
            "window": stage.feature_spec.window_length,
            "period": stage.feature_spec.period,
        },
        "sizes": stage.feature_scales,
        "network": serialize_network(stage.network),
        "input_bounds": stage.input_bounds,
        "output_bounds": stage.output_bounds,
        "design": stage.design,
        "ridge": stage.ridge,
        "error_ratio": stage.error_ratio,
    }


def _deserialize_format_2(node: ArchiveNode, input_count: int, output_count: int) -> Cascade:
    normalization: Normalization
    if node.get("equivariant").value is not None:
        node.require(input_count == output_count)
        normalization = _deserialize_equivariant(node["equivariant"], input_count)
    else:
        stored = node["standardised"]
        normalization = StandardNormalization(
            deserialize_scaling(stored["inputs"], input_count),
            deserialize_scaling(stored["targets"], output_count),
            deserialize_readout(stored["observation"], output_count, input_count),
        )
    items = [] if node["stages"].value is None else node["stages"].get_items()
    return Cascade(
        normalization,
        [_deserialize_stage(item, normalization, input_count) for item in items],
        run_window_length=node.get("run_window", 0).read(_WINDOW_VALIDATOR),
        fits_run_gains=node.get("run_gains", False).read(BOOLEAN_VALIDATOR),
    )


def _deserialize_equivariant(node: ArchiveNode, channel_count: int) -> EquivariantNormalization:
    def read_spectrum(key: str) -> Array:
        spectrum = node[key].read_array(None, channel_count)
        node.require(len(spectrum) > 1)
        return spectrum

    normalization = EquivariantNormalization(
        gain=node["gain"].read_array(channel_count),
        offset=node["offset"].read_array(channel_count),
        keeps_level=node["keeps_level"].read(BOOLEAN_VALIDATOR),
        target_level=node["target_level"].read_array(channel_count),
        wiener_response=read_spectrum("wiener"),
        scale_response=read_spectrum("band"),
        predictor=node["predictor"].read_array(None, channel_count),
        power_ceiling=read_spectrum("ceiling"),
    )
    node.require(bool(normalization.gain.all() and normalization.power_ceiling.min() > 0))
    return normalization


def _deserialize_stage(node: ArchiveNode, normalization: Normalization, input_count: int) -> Stage:
    stored = node["inputs"]
    widths = stored["widths"].read(make_list_validator(make_number_validator(1e-3, 1e6)))
    spec = FeatureSpec(
        saturation_widths=tuple(widths),
        uses_noise_level=stored["noise_level"].read(BOOLEAN_VALIDATOR),
        window_length=stored["window"].read(_WINDOW_VALIDATOR),
        period=stored["period"].read(make_integer_validator(0, MAX_PERIOD)),
    )
    # The features of one sample give the shapes that the stored arrays must have.
    chunk = normalization.create_chunk(np.zeros((1, input_count)))
    features = spec.compute_features(chunk, normalization)
    scales = _read_positive_array(node["sizes"], len(features.saturating), input_count)
    feature_count = spec.stack_features(features, scales).shape[1]
    output_count = chunk.estimate.shape[1]
    return Stage(
        feature_spec=spec,
        feature_scales=scales,
        network=deserialize_network(node["network"], feature_count, output_count),
        input_bounds=node["input_bounds"].read_array(2, feature_count),
        output_bounds=node["output_bounds"].read_array(2, output_count),
        design=node["design"].read(STRING_VALIDATOR),
        ridge=node["ridge"].read(_NON_NEGATIVE_VALIDATOR),
        error_ratio=node["error_ratio"].read(_NON_NEGATIVE_VALIDATOR),
    )


def _deserialize_format_1(node: ArchiveNode, input_count: int, output_count: int) -> Cascade:
    def deserialize_stage(item: ArchiveNode, is_first: bool) -> Stage:
        widths = () if is_first else _FORMAT_1_SATURATION_WIDTHS
        feature_count = input_count if is_first else output_count + len(widths) * input_count
        scales = _read_positive_array(item["residual_scale"], 0 if is_first else input_count)
        stored_network = item.with_defaults(**_FORMAT_1_NETWORK_DEFAULTS)
        return Stage(
            feature_spec=FeatureSpec(widths),
            feature_scales=scales[None],
            network=deserialize_network(stored_network, feature_count, output_count),
            input_bounds=None,
            output_bounds=None,
            design=item["cluster_graph"].read(STRING_VALIDATOR),
            ridge=item["ridge"].read(_NON_NEGATIVE_VALIDATOR),
            error_ratio=item["error_ratio"].read(_NON_NEGATIVE_VALIDATOR),
        )

    adaptation = None
    stored = node["adaptation"]
    if stored.value is not None:
        coherence_weights = stored["emphasis"].read_array(None, input_count)
        stored.require(input_count == output_count and 2 < len(coherence_weights) <= 2**16)
        linear_network = deserialize_stage(stored["linear"], is_first=True).network
        training_coherence = stored["familiar"].read_array(input_count)
        adaptation = Adaptation(linear_network, coherence_weights, training_coherence)
    normalization = StandardNormalization(
        deserialize_scaling(node["scaling"], input_count),
        deserialize_scaling(node["target_scaling"], output_count),
        deserialize_readout(node["imprint"], output_count, input_count),
    )
    items = node["stages"].get_items()
    stages = [deserialize_stage(item, index == 0) for index, item in enumerate(items)]
    predictor = node["end_predictor"].read_array(None, input_count)
    return Format1Cascade(normalization, stages, predictor, adaptation, _read_tree(node))


def _read_positive_array(node: ArchiveNode, *shape: int) -> Array:
    values = node.read_array(*shape)
    node.require(bool((values > 0).all()))
    return values


def _read_tree(node: ArchiveNode) -> Any:
    """Read `node` and all its descendants, without validating them."""
    if isinstance(node.value, list):
        return [_read_tree(item) for item in node.get_items()]
    if not isinstance(node.value, dict):
        return node.value
    if "array" in node.value:
        return node.read_raw_array()
    return {key: _read_tree(node[key]) for key in node.value}
