"""The steps of `denoise` for one recording: spikes and gaps, hum, broadband noise, drift."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np
from numpy.random import SeedSequence

from cesn_runner.denoising.blind.channels import (
    ChannelEstimate,
    ChannelInput,
    Mapper,
    denoise_channels,
)
from cesn_runner.denoising.blind.drift import estimate_drift, select_drift_cutoff
from cesn_runner.denoising.blind.interpolation import fill_unknown_samples, interpolate_linearly
from cesn_runner.denoising.blind.noise_model import FREQUENCIES
from cesn_runner.denoising.blind.report import DenoiseReport
from cesn_runner.denoising.blind.settings import DenoiseSettings
from cesn_runner.denoising.blind.spikes import find_coincidences, find_spikes
from cesn_runner.signal.chunking import Chunk, split_into_equal_chunks
from cesn_runner.signal.hum import Hum, find_hum
from cesn_runner.signal.runs import Mask, compute_run_lengths
from cesn_runner.utils.arrays import Array

CHUNK_LENGTH = 2**17  # samples that are denoised at once, besides the margins
CHUNK_MARGIN = 1024
MAX_FILLED_GAP = 32  # samples; further into a gap, a linear prediction decays to the mean
MIN_NOTABLE_DRIFT = 0.25  # of the standard deviation of the rest of the signal


def denoise_recording(
    recording: Array,
    noise_reference: Array | slice | None,
    settings: DenoiseSettings,
    rate: float | None,
    seed: int,
    pool: ThreadPoolExecutor,
    advance: Callable[[float], None],
) -> tuple[Array, list[DenoiseReport]]:
    """Denoise samples × channels, in which NaN marks the missing values."""
    channels = [_Channel(values) for values in recording.T]
    chunks = split_into_equal_chunks(len(recording), CHUNK_LENGTH + 2 * CHUNK_MARGIN, CHUNK_MARGIN)
    detections = [channel.detect_spikes(chunks, pool) for channel in channels]
    is_coincident = find_coincidences(np.array([is_outlier for _, is_outlier in detections]))
    noise_samples = []
    for index, channel in enumerate(channels):
        channel.repair_samples(detections[index][0], is_coincident[index], chunks, pool)
        channel.subtract_hum(rate)
        noise_samples.append(channel.get_noise_sample(noise_reference, index))
        advance(0.1 * len(recording))

    def denoise_chunk(chunk: Chunk, chunk_seed: SeedSequence, mapper: Mapper = map) -> None:
        inputs = [
            channel.get_input(chunk, rate, noise_sample)
            for channel, noise_sample in zip(channels, noise_samples, strict=True)
        ]
        results = denoise_channels(inputs, max(settings.strength, 1), chunk_seed, mapper)
        for channel, result in zip(channels, results, strict=True):
            channel.store_result(chunk, result)
        advance(0.9 * len(channels) * chunk.core_length)

    seeds = SeedSequence(seed).spawn(len(chunks))
    if len(chunks) > len(channels):
        list(pool.map(denoise_chunk, chunks, seeds))
    else:
        for chunk, chunk_seed in zip(chunks, seeds, strict=True):
            denoise_chunk(chunk, chunk_seed, pool.map)
    has_reference = noise_reference is not None
    results = [channel.build_output(settings, rate, has_reference) for channel in channels]
    return np.column_stack([output for output, _ in results]), [report for _, report in results]


@dataclass(frozen=True)
class _ChunkSummary:
    """A chunk's contribution to a report. Powers are divided by the length of the recording."""

    noise_power: Array
    is_white: bool
    min_std: float
    max_std: float
    squared_error: float
    is_joint: bool


class _Channel:
    """The state of one channel between the steps. `signal` is ``(values - center) / scale``."""

    def __init__(self, values: Array) -> None:
        self.values = values
        self.is_missing = np.isnan(values)
        self.is_gap = self.is_missing & (compute_run_lengths(self.is_missing) > MAX_FILLED_GAP)
        self.is_spike = np.zeros(len(values), bool)
        # Use medians, since one extreme value would dominate a mean or a standard deviation.
        known_values = values[~self.is_missing]
        self.center = float(np.quantile(known_values, 0.5, method="lower"))
        distances = np.abs(known_values - self.center)
        self.scale = float(np.median(distances[distances > 0])) if distances.any() else 1.0
        self.signal = interpolate_linearly((values - self.center) / self.scale, self.is_missing)
        self.estimate = np.empty(len(values))
        self.hum: Hum | None = None
        self.summaries: dict[int, _ChunkSummary] = {}

    @property
    def is_filled(self) -> Mask:
        return self.is_spike | (self.is_missing & ~self.is_gap)

    def detect_spikes(self, chunks: list[Chunk], pool: ThreadPoolExecutor) -> Mask:
        """Return two rows: the spikes, and all outliers."""
        is_filled = self.is_filled

        def detect_in_chunk(chunk: Chunk) -> Mask:
            masks = find_spikes(self.signal[chunk.extent], is_filled[chunk.extent])
            return np.array(masks)[:, chunk.core_in_extent]

        return np.hstack(list(pool.map(detect_in_chunk, chunks)))

    def repair_samples(
        self, is_spike: Mask, is_coincident: Mask, chunks: list[Chunk], pool: ThreadPoolExecutor
    ) -> None:
        """Interpolate short gaps, and the spikes that do not coincide with other channels'."""
        self.is_spike = is_spike & ~is_coincident
        is_filled = self.is_filled

        def fill_chunk(chunk: Chunk) -> Array:
            filled = fill_unknown_samples(self.signal[chunk.extent], is_filled[chunk.extent])
            return filled[chunk.core_in_extent]

        self.signal = np.concatenate(list(pool.map(fill_chunk, chunks)))

    def subtract_hum(self, rate: float | None) -> None:
        """Subtract any hum, which `build_output` restores unless it is to be removed."""
        self.hum = find_hum(self.signal, rate) if rate else None
        if self.hum:
            self.signal -= self.hum.waveform

    def get_noise_sample(self, noise_reference: Array | slice | None, index: int) -> Array | None:
        if isinstance(noise_reference, slice):
            return self.signal[noise_reference]  # without spikes and hum
        return None if noise_reference is None else noise_reference[:, index] / self.scale

    def get_input(
        self, chunk: Chunk, rate: float | None, noise_sample: Array | None
    ) -> ChannelInput:
        is_gap = self.is_gap[chunk.extent]
        is_filled = (self.is_spike[chunk.extent] | self.is_missing[chunk.extent]) & ~is_gap
        return ChannelInput(self.signal[chunk.extent], is_filled, is_gap, rate, noise_sample)

    def store_result(self, chunk: Chunk, result: ChannelEstimate) -> None:
        self.estimate[chunk.core] = result.estimate[chunk.core_in_extent]
        std = result.noise.std[chunk.core_in_extent]
        is_present = ~self.is_gap[chunk.core]
        present_count = len(self.is_gap) - np.count_nonzero(self.is_gap)
        self.summaries[chunk.core.start] = _ChunkSummary(
            noise_power=result.noise.spectrum * (std @ std) / present_count,
            is_white=result.noise.is_white,
            min_std=std.min(where=is_present, initial=np.inf),
            max_std=std.max(),
            squared_error=result.squared_error[chunk.core_in_extent].sum() / present_count,
            is_joint=result.is_joint,
        )

    def build_output(
        self, settings: DenoiseSettings, rate: float | None, has_reference: bool
    ) -> tuple[Array, DenoiseReport]:
        """Subtract what `settings` asks for from the input, so unchanged samples stay exact."""
        frequency_unit = rate or 1.0
        if settings.drift_cutoff:
            cutoff = settings.drift_cutoff / frequency_unit
        else:
            cutoff = select_drift_cutoff(self.estimate, rate)
        drift = estimate_drift(self.estimate, cutoff)
        hum = self.hum.waveform if self.hum else np.zeros(1)
        noise = self.signal - self.estimate
        is_replaced = self.is_spike & (settings.spikes == "replace")
        output = np.where(
            is_replaced | self.is_missing,
            self.center + self.scale * (self.signal + hum),
            self.values,
        )
        removed = min(settings.strength, 1) * np.where(self.is_spike & ~is_replaced, 0, noise)
        if "hum" in settings.removed:
            removed += hum
        output -= self.scale * removed
        if "drift" in settings.removed:
            output -= self.center + self.scale * drift
        output[self.is_gap] = np.nan

        summaries = [self.summaries[start] for start in sorted(self.summaries)]
        noise_power = np.sum([summary.noise_power for summary in summaries], axis=0)
        squared_error = max(sum(summary.squared_error for summary in summaries), 0)
        squared_error += max(1 - settings.strength, 0) ** 2 * np.mean(noise**2)
        error = self.scale * float(np.sqrt(squared_error))
        noise_std = float(np.sqrt(noise_power.mean()))
        median_index = np.searchsorted(noise_power.cumsum(), noise_power.sum() / 2)
        change = np.sqrt(np.nanmean(((output - self.values) / self.scale) ** 2))
        return output, DenoiseReport(
            noise_level=self.scale * noise_std,
            noise_range=(
                self.scale * float(min(summary.min_std for summary in summaries)),
                self.scale * float(max(summary.max_std for summary in summaries)),
            ),
            colour=_classify_color(summaries),
            noise_median_frequency=float(FREQUENCIES[median_index]) * frequency_unit,
            least_error=error,
            error_left=error if has_reference else None,
            change=self.scale * float(change),
            spikes=np.flatnonzero(is_replaced),
            missing=np.flatnonzero(self.is_missing),
            unfilled=np.flatnonzero(self.is_gap),
            hum_frequency=float(self.hum.frequency) if self.hum else None,
            hum_level=self.scale * float(hum.std()),
            drift_level=self.scale * float(drift.std()),
            drift_cutoff=cutoff * frequency_unit,
            has_drift=bool(
                drift.std() > MIN_NOTABLE_DRIFT * max(np.std(self.estimate - drift), noise_std)
            ),
            removed=settings.removed,
            helped=any(summary.is_joint for summary in summaries),
            rate=rate,
        )


def _classify_color(summaries: list[_ChunkSummary]) -> str:
    total_power = sum(summary.noise_power.mean() for summary in summaries)
    white_power = sum(summary.noise_power.mean() for summary in summaries if summary.is_white)
    if not total_power:
        return "none"
    return "white" if white_power > total_power / 2 else "coloured"
