"""The fitted denoiser: a normalization, and stages that each correct the current estimate."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from cesn_runner.denoising.multiscale.normalization import (
    EquivariantNormalization,
    Normalization,
    NormalizedChunk,
)
from cesn_runner.denoising.multiscale.repetitions import extract_run_content
from cesn_runner.denoising.multiscale.stage import Stage
from cesn_runner.network.stepper import Stepper
from cesn_runner.signal.chunking import Chunk, predict_in_chunks, split_into_equal_chunks
from cesn_runner.utils.arrays import Array, Recordings

# The samples of a chunk share one level and scale, and are searched for similar windows.
MAX_CHUNK_LENGTH = 16_384
_CHUNK_OVERLAP = 2048
_BATCH_VALUE_COUNT = 2**19  # values that pass through the stages together


@dataclass(frozen=True, eq=False)
class Cascade:
    """A normalization and a list of stages.

    If `run_window_length` is not 0, the content that the stages removed in common from consecutive
    repetitions of the signal is restored, by matching windows of that length. `fits_run_gains` is
    false for the models of release 0.2.0, which restore the plain mean of a run.
    """

    normalization: Normalization
    stages: list[Stage]
    run_window_length: int = field(default=0, kw_only=True)
    fits_run_gains: bool = field(default=True, kw_only=True)

    @property
    def two_way(self) -> bool:
        return isinstance(self.normalization, EquivariantNormalization) or any(
            stage.network.direction == "both" for stage in self.stages
        )

    @property
    def has_period(self) -> bool:
        return any(stage.feature_spec.period for stage in self.stages)

    def predict(
        self,
        inputs: Recordings,
        thread_count: int,
        advance: Callable[[float], None] = lambda _: None,
    ) -> Recordings:
        """Estimate the targets in bounded working memory. `advance` receives sample counts."""
        if isinstance(self.normalization, EquivariantNormalization):
            return self._predict_overlapping(inputs, thread_count, advance)

        def predict_unchunked(recordings: Recordings) -> Recordings:
            chunks = [self.normalization.create_chunk(signal) for signal in recordings]
            self.refine_chunks(chunks, thread_count)
            return [chunk.denormalize_estimate() for chunk in chunks]

        if max(signal.size for signal in inputs) > _BATCH_VALUE_COUNT and not self.has_period:
            return [
                predict_in_chunks(lambda samples: predict_unchunked([samples])[0], signal, advance)
                for signal in inputs
            ]
        estimates = predict_unchunked(inputs)
        advance(sum(map(len, inputs)))
        return estimates

    def refine_chunks(self, chunks: list[NormalizedChunk], thread_count: int) -> None:
        for stage in self.stages:
            stage.refine_chunks(chunks, self.normalization, thread_count)

    def with_initial_states(self, states: list[Array]) -> Cascade:
        stages = [
            replace(stage, network=stage.network.with_initial_state(state))
            for stage, state in zip(self.stages, states, strict=True)
        ]
        return replace(self, stages=stages)

    def _predict_overlapping(
        self, inputs: Recordings, thread_count: int, advance: Callable[[float], None]
    ) -> Recordings:
        outputs = [np.zeros(signal.shape) for signal in inputs]
        # The outer quarters of an overlap are next to the end of a chunk, and are not used.
        ramp = np.clip(np.linspace(-0.5, 1.5, _CHUNK_OVERLAP), 0, 1)
        fade = np.sin(np.pi / 2 * ramp)[:, None] ** 2
        for batch in _iter_batches(inputs):
            chunks = [
                self.normalization.create_chunk(inputs[index][bounds.extent], bounds.extent.start)
                for index, bounds in batch
            ]
            self.refine_chunks(chunks, thread_count)
            for (index, bounds), chunk in zip(batch, chunks, strict=True):
                if self.run_window_length:
                    self._restore_runs(chunk)
                result = chunk.denormalize_estimate()
                if chunk.start:
                    previous = outputs[index][bounds.extent][:_CHUNK_OVERLAP]
                    result[:_CHUNK_OVERLAP] = previous + fade * (result[:_CHUNK_OVERLAP] - previous)
                outputs[index][bounds.extent] = result
                advance(bounds.core_length)
        return outputs

    def _restore_runs(self, chunk: NormalizedChunk) -> None:
        for signal, estimate in zip(chunk.signal.T, chunk.estimate.T, strict=True):
            estimate += extract_run_content(
                signal - estimate, estimate, self.run_window_length, self.fits_run_gains
            )


class CascadeStepper:
    """Run a causal cascade on consecutive chunks of a live signal."""

    def __init__(self, cascade: Cascade) -> None:
        self.cascade = cascade
        self.sample_count = 0
        self.steppers = [Stepper(stage.network) for stage in cascade.stages]

    @property
    def states(self) -> list[Array]:
        return [state for stepper in self.steppers for state in stepper.states]

    def __call__(self, samples: Array) -> Array:
        normalization = self.cascade.normalization
        chunk = normalization.create_chunk(samples, self.sample_count)
        for stage, stepper in zip(self.cascade.stages, self.steppers, strict=True):
            stage_input = stage.compute_input(chunk, normalization)
            is_at_rest = not self.sample_count and not stepper.states[0].any()
            if is_at_rest:
                stepper.advance_state(np.repeat(stage_input[:1], stage.network.padding, axis=0))
            stage.apply_correction(chunk, stepper(stage_input))
        self.sample_count += len(samples)
        return chunk.denormalize_estimate()


def _iter_batches(inputs: Recordings) -> Iterator[list[tuple[int, Chunk]]]:
    """Yield lists of overlapping chunks, each with the index of its recording."""
    batch = []
    value_count = 0
    for index, signal in enumerate(inputs):
        for chunk in split_into_equal_chunks(len(signal), MAX_CHUNK_LENGTH, _CHUNK_OVERLAP // 2):
            batch.append((index, chunk))
            value_count += signal[chunk.extent].size
            if value_count >= _BATCH_VALUE_COUNT:
                yield batch
                batch = []
                value_count = 0
    if batch:
        yield batch
