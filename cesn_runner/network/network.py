"""The fitted network: scaling, padding, reservoir, features and readout, in that order.

Every model builds one or more of these. Prediction, training, streaming, free running, inspection
and persistence all operate on it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Literal

import numpy as np

from cesn_runner.engine.echo_state import has_echo_state_property
from cesn_runner.engine.reservoir import Indices, PackedSequences, Reservoir
from cesn_runner.engine.ridge import Readout
from cesn_runner.engine.scan import scan_states
from cesn_runner.network.feedback import Feedback
from cesn_runner.network.padding import PaddedSequences
from cesn_runner.network.products import Products
from cesn_runner.signal.scaling import Scaling
from cesn_runner.utils.arrays import Array, Recordings

# Maps states (nodes × samples) and scaled inputs (channels × samples) to rows × samples.
StateMap = Callable[[Array, Array], Array]


@dataclass(frozen=True, eq=False)
class Network:
    """An immutable reservoir and readout. Training adds the readout with `dataclasses.replace`.

    `direction` selects the states that the readout uses at a sample: the state after that sample
    ("forward"), that and the state of a backward run ("both"), or the states of both runs just
    before the sample ("neighbours"). Backward states are stacked under the forward ones.
    """

    reservoir: Reservoir
    scaling: Scaling | None = None
    padding: int = 0  # samples before each recording, and after it if there is a backward run
    mirror_start: bool = False  # if False, the leading padding repeats the first sample
    from_rest: bool = False  # a recording starts from the zero state, without leading padding
    direction: Literal["forward", "both", "neighbours"] = "forward"
    delay: int = 0  # the estimate of sample t is read at t + delay
    expansion: StateMap | None = None  # computes features that replace the states
    direct_link: bool = False  # the scaled input is appended to the features
    increment: bool = False  # the readout estimates the target minus the input's first channels
    readout: Readout | None = None
    target_range: Array | None = None  # 2 × outputs: the minimum and maximum in training
    transient_length: int | None = None  # of the estimates that are clipped; None is `padding`
    feedback: Feedback | None = None  # only for a forward network with no expansion
    state_noise: float = 0.0  # in training only
    input_noise: float = 0.0  # in training only, on the scaled input
    noise_seed: int = 0
    initial_state: Array | None = None  # of `inference_reservoir`, before a single recording

    @property
    def channel_count(self) -> int:
        return self.reservoir.input_weights.shape[1]

    @property
    def padding_before(self) -> int:
        return 0 if self.from_rest else self.padding

    @property
    def trained_readout(self) -> Readout:
        if self.readout is None:
            raise ValueError("this network has no readout yet")
        return self.readout

    @cached_property
    def inference_reservoir(self) -> Reservoir:
        """The reservoir outside training. With feedback, output units follow its nodes."""
        if self.feedback is None:
            return self.reservoir
        node_count, channel_count = self.reservoir.input_weights.shape
        state_weights = self.trained_readout.weights[:node_count].T
        intercept = self.compute_estimates(np.zeros((node_count, 1)), np.zeros((channel_count, 1)))
        unit_responses = self.compute_estimates(
            np.zeros((node_count, channel_count)), np.eye(channel_count)
        )
        return self.feedback.close_loop(
            self.reservoir, state_weights, unit_responses - intercept, intercept[:, 0]
        )

    def with_initial_state(self, state: Array) -> Network:
        """Return a copy whose recordings continue from `state`, without padding."""
        return replace(self, initial_state=state, padding=0)

    def predict(self, inputs: Recordings, jobs: int = 1) -> Recordings:
        """Estimate the outputs of each recording, as samples × outputs."""
        return predict_with_shared_states([self], inputs, jobs)[0]

    def map_states(
        self, function: StateMap, inputs: Recordings, jobs: int = 1, delay: int = 0
    ) -> Recordings:
        """Evaluate `function` at every sample, or `delay` samples later, as samples × rows."""
        padded = self.pad_sequences(inputs, delay)
        return padded.split_aligned(self._map_packed(function, padded.packed, jobs), delay)

    def compute_features(self, states: Array, inputs: Array) -> Array:
        """Compute the readout's features, as features × samples."""
        rows = states if self.expansion is None else self.expansion(states, inputs)
        return np.vstack([rows, inputs]) if self.direct_link else rows

    def compute_estimates(
        self, states: Array, inputs: Array, readout: Readout | None = None
    ) -> Array:
        """Apply `readout`, by default the network's, and return outputs × samples."""
        readout = readout or self.trained_readout
        row_count = len(readout.weights) - (len(inputs) if self.direct_link else 0)
        weights = readout.weights[:row_count]
        if isinstance(self.expansion, Products):
            estimates = self.expansion.compute_weighted_sums(states, inputs, weights)
        else:
            rows = states if self.expansion is None else self.expansion(states, inputs)
            estimates = weights.T @ rows
        if self.direct_link:  # without stacking, which would copy every state
            estimates += readout.weights[row_count:].T @ inputs
        estimates += readout.intercept[:, None]
        if self.increment:  # a joint readout repeats the outputs for each of its networks
            output_count = len((self.readout or readout).intercept)
            baseline = self.unscale_inputs(inputs.T).T[:output_count]
            estimates += np.tile(baseline, (len(estimates) // output_count, 1))
        return estimates

    def clip_transient(self, estimates: Array, start_index: int = 0) -> Array:
        """Clip a recording's first `transient_length` estimates to `target_range`, in place.

        The readout is not trained on the initial transient, and can amplify it a hundredfold.
        `start_index` is the index of the first of these estimates in the recording.
        """
        length = self.padding
        if self.transient_length is not None:
            length = min(length, self.transient_length)
        if self.target_range is not None and start_index < length:
            transient = estimates[: length - start_index]
            np.clip(transient, self.target_range[0], self.target_range[1], out=transient)
        return estimates

    def count_feature_rows(self, function: StateMap) -> int:
        """Count the rows that `function`, such as `compute_features`, returns."""
        state_count = self.reservoir.node_count * (1 if self.direction == "forward" else 2)
        return len(function(np.zeros((state_count, 1)), np.zeros((self.channel_count, 1))))

    def has_echo_state_property(self, step_count: int, signal: Array) -> bool:
        """Return whether distant initial states converge within `step_count` steps of `signal`."""
        reservoir = self.inference_reservoir if self.readout else self.reservoir
        inputs = self.scale_inputs(signal[:step_count])
        return has_echo_state_property(reservoir, inputs, step_count)

    def scale_inputs(self, samples: Array) -> Array:
        return samples if self.scaling is None else self.scaling.apply(samples)

    def unscale_inputs(self, samples: Array) -> Array:
        scaling = self.scaling
        return samples if scaling is None else samples * scaling.deviation + scaling.mean

    def pad_sequences(self, inputs: Recordings, delay: int = 0) -> PaddedSequences:
        """Scale and pad `inputs`, with enough padding to read estimates `delay` samples later."""
        after = delay if self.direction == "forward" else max(self.padding, delay)
        padded = PaddedSequences(inputs, self.padding_before, after, self.mirror_start)
        if self.scaling is not None:
            self.scaling.apply(padded.packed.inputs, in_place=True)
        return padded

    def get_directional_inputs(
        self, packed: PackedSequences
    ) -> tuple[PackedSequences, PackedSequences | None]:
        """Return the inputs of the forward run, and those of the backward run if there is one."""
        if self.direction != "neighbours":
            return packed, packed if self.direction == "both" else None
        boundaries = packed.boundaries
        previous = np.roll(packed.inputs, 1, axis=0)
        previous[boundaries[:-1]] = 0.0
        following = np.roll(packed.inputs, -1, axis=0)
        following[boundaries[1:]] = 0.0
        return PackedSequences(previous, boundaries), PackedSequences(following, boundaries)

    def _map_packed(self, function: StateMap, packed: PackedSequences, jobs: int) -> Array:
        reservoir = self.inference_reservoir
        # An extra last row receives the idle columns, whose position is −1.
        out = np.empty((len(packed) + 1, self.count_feature_rows(function)))
        sink = _MappingSink(function, packed.inputs, out, reservoir.output_unit_count)
        forward, backward = self.get_directional_inputs(packed)
        forward = replace(forward, initial_state=self.initial_state)
        scan_states(reservoir, forward, lambda: sink, backward, jobs)
        return out[:-1]


def predict_with_shared_states(
    networks: Sequence[Network], inputs: Recordings, jobs: int = 1
) -> list[Recordings]:
    """Predict with networks that differ only in readout and delay, from one reservoir run."""
    first = networks[0]
    if first.feedback and len(networks) > 1:  # the states then depend on the readout
        return [network.predict(inputs, jobs) for network in networks]
    readouts = [network.trained_readout for network in networks]
    joint_readout = Readout(
        np.vstack([readout.weights.T for readout in readouts]).T,
        np.concatenate([readout.intercept for readout in readouts]),
    )
    padded = first.pad_sequences(inputs, max(network.delay for network in networks))
    joint_estimates = first._map_packed(
        partial(first.compute_estimates, readout=joint_readout), padded.packed, jobs
    )
    predictions = []
    for network, columns in zip(networks, np.hsplit(joint_estimates, len(networks)), strict=True):
        recordings = padded.split_aligned(columns, network.delay)
        predictions.append([network.clip_transient(estimates) for estimates in recordings])
    return predictions


def select_states(states: Array, _: Array) -> Array:
    """Return the states unchanged; the identity `StateMap`."""
    return states


@dataclass
class _MappingSink:
    function: StateMap
    inputs: Array
    out: Array
    output_unit_count: int

    def add(self, states: Array, positions: Indices) -> None:
        states = states[: len(states) - self.output_unit_count]
        self.out[positions] = self.function(states, self.inputs.take(positions, axis=0).T).T
