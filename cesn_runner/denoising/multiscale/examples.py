"""Training examples by fold: the given pairs, or new mixtures of clean signals and noise.

A stage that trains on the examples of earlier stages sees smaller errors than it will in use, so
each stage draws new examples, as far as the data allows.
"""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator

from cesn_runner.denoising.multiscale.cascade import MAX_CHUNK_LENGTH
from cesn_runner.denoising.multiscale.settings import FOLD_COUNT
from cesn_runner.registry.validators import make_list_validator, make_number_validator
from cesn_runner.signal.recordings import to_recordings
from cesn_runner.signal.scaling import Scaling
from cesn_runner.signal.sequences import SequenceDataset
from cesn_runner.utils.arrays import Array, Recordings
from cesn_runner.utils.errors import UserError

_MAX_FOLD_FRACTION = 0.7  # of all samples; if a fold would be larger, recordings are split
_MIN_SAMPLE_COUNT = 100  # of all clean examples together, and of each noise recording
_MIN_SHORTENED_LENGTH = 1024
_SHORTENED_FRACTION = 0.25  # of the examples, since users also have short recordings
_TRANSFORMED_FRACTION = 0.15  # of the examples, inverted or reversed to simulate unseen signals
_NOISELESS_FRACTION = 0.1
_REMIX_GAIN_DB = (-9, 9)  # applied to half of the remixed noise
_MAX_NOISES_PER_MIXTURE = 3
_MIN_DATASET_RECORDINGS = 8
_MAX_DATASET_SAMPLES = 1_000_000


class Example(NamedTuple):
    signal: Array
    target: Array
    start: int = 0  # index of the first sample in the recording


class Segment(NamedTuple):
    """A range of samples of one recording."""

    recording_index: int
    start: int
    stop: int

    @property
    def length(self) -> int:
        return self.stop - self.start

    def select_samples(self, recordings: Recordings) -> Array:
        return recordings[self.recording_index][self.start : self.stop]

    def split_into_subsegments(self, count: int) -> list[Segment]:
        boundaries = [self.start + self.length * index // count for index in range(count + 1)]
        return [Segment(self.recording_index, *bounds) for bounds in pairwise(boundaries)]

    def draw_subsegment(self, length: int, rng: Generator) -> Segment:
        start = self.start + int(rng.integers(self.length - length + 1))
        return Segment(self.recording_index, start, start + length)


def split_into_folds(lengths: list[int]) -> list[list[Segment]]:
    """Assign entire recordings to folds if that balances them, otherwise consecutive segments."""
    total_length = sum(lengths)
    starts = np.cumsum(lengths) - lengths
    fold_indices = ((starts + np.divide(lengths, 2)) * FOLD_COUNT // total_length).astype(int)
    is_balanced = np.bincount(fold_indices, lengths).max() <= _MAX_FOLD_FRACTION * total_length
    fold_boundaries = np.arange(FOLD_COUNT + 1) * total_length // FOLD_COUNT
    folds: list[list[Segment]] = [[] for _ in range(FOLD_COUNT)]
    for index, length in enumerate(lengths):
        if is_balanced:
            folds[fold_indices[index]].append(Segment(index, 0, length))
            continue
        boundaries = np.clip(fold_boundaries - starts[index], 0, length).tolist()
        for fold, (start, stop) in zip(folds, pairwise(boundaries), strict=True):
            if stop > start:
                fold.append(Segment(index, start, stop))
    return [fold for fold in folds if fold]


class PairedExamples:
    """Draw chunks of the given inputs and targets."""

    def __init__(self, dataset: SequenceDataset) -> None:
        lengths = [len(signal) for signal in dataset.inputs]
        self.dataset = dataset
        self.sample_count = sum(lengths)
        self.folds = [_limit_lengths(fold, MAX_CHUNK_LENGTH) for fold in split_into_folds(lengths)]

    def draw_folds(self, sample_count: int, rng: Generator) -> list[list[Example]]:
        """Draw about `sample_count` samples in total, or all if there are fewer."""
        folds = []
        for segments in self.folds:
            shuffled = [segments[index] for index in rng.permutation(len(segments))]
            cumulative_lengths = np.cumsum([segment.length for segment in shuffled])
            count = np.searchsorted(cumulative_lengths, sample_count / FOLD_COUNT) + 1
            folds.append([self._get_example(segment) for segment in shuffled[:count]])
        return folds

    def _get_example(self, segment: Segment) -> Example:
        signal = segment.select_samples(self.dataset.inputs)
        return Example(signal, segment.select_samples(self.dataset.targets), segment.start)


@dataclass(eq=False)
class Mixtures:
    """Mix clean recordings with noise recordings, at random offsets, gains and polarities.

    Folds share neither clean nor noise samples. `snr_db` is the range of signal-to-noise ratios.
    If it is None, each noise recording was separated from the clean recording of the same index,
    and keeps about its original amplitude relative to the signal.
    """

    clean: Recordings
    noise: Recordings
    snr_db: tuple[float, float] | None = None
    gain: Array | float = 1.0  # input = (target + noise) · gain + offset
    offset: Array | float = 0.0

    def __post_init__(self) -> None:
        self.sample_count = sum(map(len, self.clean))
        clean_stds = np.array([signal.std(axis=0) for signal in self.clean])
        self._clean_stds = np.maximum(clean_stds, clean_stds.mean(axis=0) / 100)
        self._clean_folds = split_into_folds([len(signal) for signal in self.clean])
        # One channel of noise supplies a different segment to each channel of the signal.
        self._segments_per_noise = self.clean[0].shape[1] // self.noise[0].shape[1]
        self._noise_folds = self._clean_folds
        self._noise_stds = self._clean_stds
        if self.snr_db is not None:
            self.noise = [noise - noise.mean(axis=0) for noise in self.noise]
            self._noise_stds = np.array([noise.std(axis=0) + 1e-300 for noise in self.noise])
            # Each fold gets a segment of every recording, since they may be different noises.
            fold_count = len(self._clean_folds)
            splits = [
                segment.split_into_subsegments(fold_count) for segment in _list_segments(self.noise)
            ]
            self._noise_folds = [list(fold) for fold in zip(*splits, strict=True)]

    @classmethod
    def from_arrays(cls, clean: Any, noise: Any, snr_db: Any) -> Mixtures:
        """Validate the arguments of `MultiscaleESN.fit_mixtures`."""
        clean = to_recordings(clean, "clean signal")
        noise = to_recordings(noise, "noise")
        validator = make_list_validator(make_number_validator(-100, 200))
        ratios = validator.validate("snr_db", list(snr_db) if np.ndim(snr_db) else [snr_db])
        if len(ratios) not in (1, 2):
            raise UserError(f"snr_db={snr_db}: give one ratio, or a range such as snr_db=[0,20]")
        channel_count = clean[0].shape[1]
        if noise[0].shape[1] not in (1, channel_count):
            raise UserError(
                f"the noise has {noise[0].shape[1]} channels; expected 1, or the {channel_count} "
                "of the clean signal"
            )
        min_length = min(sum(map(len, clean)), *map(len, noise))
        if min_length < _MIN_SAMPLE_COUNT:
            raise UserError(
                f"the clean examples and each noise recording need at least {_MIN_SAMPLE_COUNT} "
                f"samples, got {min_length}"
            )
        # These calls reject constant channels.
        Scaling.from_recordings(clean, "clean")
        for recording in noise:
            Scaling.from_recordings([recording], "noise")
        return cls(clean, noise, (min(ratios), max(ratios)))

    def split_validation(self) -> tuple[Mixtures, Mixtures]:
        """Hold out the last clean recordings or samples, and the end of every noise recording."""
        clean_parts = SequenceDataset(self.clean, self.clean).split()
        noise_parts = SequenceDataset(self.noise, self.noise).split(by_time=True)
        training, validation = (
            Mixtures(clean.inputs, noise.inputs, self.snr_db)
            for clean, noise in zip(clean_parts, noise_parts, strict=True)
        )
        return training, validation

    def draw_dataset(self, rng: Generator) -> SequenceDataset:
        """Draw one set of mixtures of the untransformed examples, for methods that need pairs."""
        noises = _list_segments(self.noise)
        min_noise_length = min(noise.length for noise in noises)
        if self._segments_per_noise > 1:
            min_noise_length //= 2
        segments = _limit_lengths(
            _list_segments(self.clean), min(MAX_CHUNK_LENGTH, min_noise_length)
        )
        # Subsample many examples, and repeat few, to cover the range of noises.
        max_count = _MAX_DATASET_SAMPLES // segments[0].length
        count = max(min(len(segments), max_count), _MIN_DATASET_RECORDINGS)
        inputs = []
        targets = []
        for index in range(count):
            segment = segments[index * len(segments) // count]
            target = segment.select_samples(self.clean)
            inputs.append(target + self._draw_noise(segment, self._choose_noises(noises, rng), rng))
            targets.append(target)
        return SequenceDataset(inputs, targets)

    def draw_folds(self, sample_count: int, rng: Generator) -> list[list[Example]]:
        """Draw new mixtures of about `sample_count` samples in total."""
        folds = []
        for segments, noises in zip(self._clean_folds, self._noise_folds, strict=True):
            cumulative_lengths = np.cumsum([segment.length for segment in segments])
            examples = []
            remaining = sample_count / FOLD_COUNT
            while remaining > 0:
                position = rng.integers(cumulative_lengths[-1])
                segment = segments[np.searchsorted(cumulative_lengths, position, "right")]
                examples.append(self._draw_example(segment, noises, rng))
                remaining -= len(examples[-1].signal)
            folds.append(examples)
        return folds

    def _draw_example(self, segment: Segment, noises: list[Segment], rng: Generator) -> Example:
        noises = self._choose_noises(noises, rng)
        min_noise_length = min(noise.length for noise in noises)
        if self._segments_per_noise > 1:
            min_noise_length = -(-min_noise_length // 2)
        length = min(MAX_CHUNK_LENGTH, segment.length, min_noise_length)
        if length > _MIN_SHORTENED_LENGTH and rng.random() < _SHORTENED_FRACTION:
            length = round(length * (_MIN_SHORTENED_LENGTH / length) ** rng.random())
        segment = segment.draw_subsegment(length, rng)
        target = segment.select_samples(self.clean)
        if rng.random() < _TRANSFORMED_FRACTION:
            target = target[::-1] if rng.random() < 0.5 else 2 * target.mean(axis=0) - target
        is_noiseless = self.snr_db is not None and rng.random() < _NOISELESS_FRACTION
        signal = target if is_noiseless else target + self._draw_noise(segment, noises, rng)
        return Example(signal * self.gain + self.offset, target)

    def _choose_noises(self, noises: list[Segment], rng: Generator) -> list[Segment]:
        max_count = min(len(noises), _MAX_NOISES_PER_MIXTURE)
        count = 1 if self.snr_db is None else rng.integers(max_count) + 1
        return [noises[index] for index in rng.integers(len(noises), size=count)]

    def _draw_noise(self, clean: Segment, noises: list[Segment], rng: Generator) -> Array:
        clean_std = self._clean_stds[clean.recording_index]
        total = np.zeros((clean.length, len(clean_std)))
        for noise in noises:
            columns = [
                noise.draw_subsegment(clean.length, rng).select_samples(self.noise)
                for _ in range(self._segments_per_noise)
            ]
            direction = rng.choice([-1, 1])
            polarity = rng.choice([-1, 1])
            scale = clean_std / self._noise_stds[noise.recording_index]
            total += np.hstack(columns)[::direction] * (polarity * scale * self._draw_gain(rng))
        return total / len(noises) ** 0.5

    def _draw_gain(self, rng: Generator) -> float:
        if self.snr_db is not None:
            return 10 ** (-rng.uniform(*self.snr_db) / 20)
        return 1.0 if rng.random() < 0.5 else 10 ** (rng.uniform(*_REMIX_GAIN_DB) / 20)


def _list_segments(recordings: Recordings) -> list[Segment]:
    return [Segment(index, 0, len(recording)) for index, recording in enumerate(recordings)]


def _limit_lengths(segments: list[Segment], max_length: int) -> list[Segment]:
    """Split each segment evenly into segments of at most `max_length` samples."""
    result = []
    for segment in segments:
        result += segment.split_into_subsegments(-(-segment.length // max_length))
    return result
