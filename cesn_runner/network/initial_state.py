"""Select how a causal network initializes its state for a recording without history."""

from dataclasses import replace

import numpy as np

from cesn_runner.engine.reservoir import Lanes, PackedSequences
from cesn_runner.engine.threads import limit_blas_threads
from cesn_runner.engine.vector_intrinsics import WIDTH
from cesn_runner.network.network import Network
from cesn_runner.signal.sequences import SequenceDataset
from cesn_runner.utils.arrays import Array

_SEGMENT_COUNT = 12  # with two initializations each, they fill three batches of lanes
_SEGMENT_LENGTH = 50
_MAX_ERROR_RATIO = 0.85  # of squared errors; so few segments cannot resolve a smaller gain
_MAX_SETTLED_ERROR = 0.25  # relative to the span of the target
_TRANSIENT_MARGIN = 2  # other initial conditions than the segments' can take longer to decay


def select_initial_state(network: Network, dataset: SequenceDataset) -> Network:
    """Set `from_rest` and `transient_length` from restarts on segments of the training signal.

    Padding with the first sample usually beats the zero state, except under a strong input. Only
    the estimates that a restart can corrupt are clipped, since a new signal may exceed the range.
    """
    longest = np.argmax([len(signal) for signal in dataset.inputs])
    signal = dataset.inputs[longest]
    target = dataset.targets[longest]
    if not network.padding or len(signal) < 2 * _SEGMENT_LENGTH:
        return network
    starts = np.linspace(0, len(signal) - _SEGMENT_LENGTH, _SEGMENT_COUNT).astype(int)
    indices = starts[:, None] + np.arange(_SEGMENT_LENGTH)
    padding = min(network.padding, 2 * _SEGMENT_LENGTH)
    with limit_blas_threads(1):
        estimates = _predict_segments(network, signal[indices], padding)[:, :, network.delay :]
    expected = target[indices[:, : estimates.shape[2]]]
    target_span = np.ptp(target, axis=0)
    scale = np.where(target_span > 0, target_span, 1.0)
    is_corrupt = np.abs(estimates - expected) > _MAX_SETTLED_ERROR * scale
    if network.target_range is not None:
        transient = estimates[:, :, : max(padding - network.delay, 0)]
        np.clip(transient, *network.target_range, out=transient)
    padded_error, zero_state_error = np.sum(((estimates - expected) / scale) ** 2, axis=(1, 2, 3))
    from_rest = bool(zero_state_error < _MAX_ERROR_RATIO * padded_error)
    corrupt_indices = np.flatnonzero(is_corrupt[int(from_rest)].any(axis=(0, 2)))
    length = _TRANSIENT_MARGIN * (int(corrupt_indices.max(initial=-1)) + 1)
    is_measured = length < estimates.shape[2]
    return replace(network, from_rest=from_rest, transient_length=length if is_measured else None)


def _predict_segments(network: Network, segments: Array, padding: int) -> Array:
    """Return the estimates as (padded, from zero) × segment × sample × output."""
    segment_count = len(segments)
    indices = np.maximum(np.arange(-padding, _SEGMENT_LENGTH), 0)
    inputs = network.scale_inputs(segments[:, indices].reshape(-1, network.channel_count))
    sequences = PackedSequences.from_continuation(inputs)
    # The lanes that start from zero come last, so that their batches can skip the padding.
    starts = np.tile(np.arange(segment_count) * len(indices) + padding, 2)
    estimates = []
    for first_lane in range(0, len(starts), WIDTH):
        lanes = Lanes(network.inference_reservoir, WIDTH)
        batch_starts = starts[first_lane : first_lane + WIDTH]
        if first_lane < segment_count:
            lanes.run_steps(sequences, batch_starts - padding, padding)
            lanes.state[:, segment_count - first_lane :] = 0.0
        states = np.empty((len(lanes.state), _SEGMENT_LENGTH * WIDTH))
        lanes.run_steps(sequences, batch_starts, _SEGMENT_LENGTH, states)
        positions = (np.arange(_SEGMENT_LENGTH)[:, None] + batch_starts).ravel()
        batch_estimates = network.compute_estimates(
            states[: network.reservoir.node_count], inputs[positions].T
        )
        estimates.append(batch_estimates.reshape(-1, _SEGMENT_LENGTH, WIDTH).T)
    return np.concatenate(estimates).reshape(2, segment_count, _SEGMENT_LENGTH, -1)
