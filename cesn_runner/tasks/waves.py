"""Tasks on sums of sine waves with slowly varying amplitudes (sections 3.5.2 and 3.5.3)."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Annotated

lazy import numpy as np
lazy from numpy.random import Generator
lazy from scipy.linalg.lapack import dgtsv

from cesn_runner import register
from cesn_runner.registry.parameters import NonNegativeFloat, Range
from cesn_runner.signal.sequences import SequenceDataset
from cesn_runner.tasks.dataset import MARGIN_LENGTH, Dataset, Steps, TimeStep, generate_splits
from cesn_runner.tasks.suggestions import TABLE_2
from cesn_runner.utils.arrays import Array

KNOT_SPACING = 10.0
IMPULSE_FRACTION = 0.1
FRESH_PHASE_SEGMENTS = 10
_FINE_STEPS = 128

Frequencies = Annotated[int, Range(1, 100)]


def generate_waves(
    frequencies: Array, sample_count: int, step: float, rng: Generator
) -> tuple[Array, Array]:
    """Return the sum of sin(f·(t+λ))·envelope over `frequencies`, and its first term."""
    time = step * np.arange(sample_count)
    envelope = _make_spline_evaluator(time / KNOT_SPACING)
    knot_count = int(time[-1] // KNOT_SPACING) + 2
    terms = (
        _compute_sine(frequency * step, frequency * rng.uniform(0, 2 * np.pi), sample_count)
        * envelope(rng.uniform(0.5, 1.5, knot_count))
        for frequency in frequencies
    )
    first = next(terms)
    return sum(terms, first)[:, None], first[:, None]


def _compute_sine(increment: float, phase: float, sample_count: int) -> Array:
    """Return sin(increment·k + phase) by angle addition, which evaluates few sines."""
    coarse = np.exp(1j * (phase + increment * np.arange(0, sample_count, _FINE_STEPS)))
    fine = np.exp(1j * increment * np.arange(_FINE_STEPS))
    return np.outer(coarse, fine).imag.ravel()[:sample_count]


def _make_spline_evaluator(positions: Array) -> Callable[[Array], Array]:
    """Return a function from values at 0, 1, 2, … to their not-a-knot spline at `positions`.

    SciPy's CubicSpline gives the same values, but made a 50-node denoise_impulse trial 28% slower
    (22 ms against 17 ms), and importing it takes 0.4 s.
    """
    intervals = positions.astype(np.int64)
    offsets = positions - intervals
    counts = np.bincount(intervals)

    def evaluate_spline(values: Array) -> Array:
        curvatures = _solve_second_derivatives(values)
        left, right = curvatures[:-1], curvatures[1:]
        gradients = values[1:] - values[:-1] - (2 * left + right) / 6
        result = ((right - left) / 6)[: len(counts)].repeat(counts)
        for coefficients in left / 2, gradients, values:
            result *= offsets
            result += coefficients[: len(counts)].repeat(counts)
        return result

    return evaluate_spline


def _solve_second_derivatives(values: Array) -> Array:
    curvatures = np.diff(values, 2)
    if len(curvatures) < 2:  # a line or a parabola
        return np.full(len(values), curvatures.sum())
    # M[i−1] + 4·M[i] + M[i+1] = 6·Δ², and at the first and last inner knot M = Δ².
    diagonal = np.full(len(curvatures), 4.0)
    below = np.ones(len(curvatures) - 1)
    above = below.copy()
    below[-1] = above[0] = 0.0
    diagonal[0] = diagonal[-1] = 6.0
    inner = dgtsv(below, diagonal, above, 6 * curvatures)[3]
    return np.concatenate([[2 * inner[0] - inner[1]], inner, [2 * inner[-1] - inner[-2]]])


@register.task("frequency_filter", suggests={"input_scale": 1.0})
def make_frequency_filter_dataset(
    rng: Generator,
    *,
    train_steps: Steps = 20_000,
    test_steps: Steps = 10_000,
    step: TimeStep = 0.01,
    frequencies: Frequencies = 2,
    fresh_phases: bool = False,
) -> Dataset:
    """Pass the lowest of several harmonics.

    Parameters
    ----------
    train_steps, test_steps : int
        The lengths in samples, without the unscored margins.
    step : float
        The time step of the waves, or the integration step of a system.
    frequencies : int
        The number of waves, whose amplitudes drift.
    fresh_phases : bool
        Whether the test has other phases than the training data, so that a model cannot rely on
        them.
    """
    harmonics = np.arange(1.0, frequencies + 1)
    test_length = test_steps + 2 * MARGIN_LENGTH
    if fresh_phases:

        def generate_split(*lengths: int) -> SequenceDataset:
            waves = [generate_waves(harmonics, length, step, rng) for length in lengths]
            return SequenceDataset([mixed for mixed, _ in waves], [first for _, first in waves])

        segment_length = MARGIN_LENGTH + math.ceil(train_steps / FRESH_PHASE_SEGMENTS)
        splits = [
            generate_split(*[segment_length] * FRESH_PHASE_SEGMENTS),
            generate_split(test_length),
            generate_split(test_length),
        ]
    else:
        mixed, first = generate_waves(harmonics, train_steps + 2 * test_length, step, rng)
        # The test's unscored margin is the end of the training signal, which it continues.
        test_end = train_steps + test_length
        spans = (
            slice(MARGIN_LENGTH + train_steps),
            slice(train_steps, test_end),
            slice(test_end, None),
        )
        splits = [SequenceDataset([mixed[span]], [first[span]]) for span in spans]
    return Dataset(splits[0], splits[1], splits[2], MARGIN_LENGTH, step=step, trace_steps=3000)


@register.task("denoise_impulse", suggests=TABLE_2, delay=4)
def make_impulse_noise_dataset(
    rng: Generator,
    *,
    train_steps: Steps = 50_000,
    test_steps: Steps = 30_000,
    step: TimeStep = 0.05,
    frequencies: Frequencies = 3,
    noise_level: NonNegativeFloat = 1.0,
) -> Dataset:
    """Remove impulses from a sum of waves.

    Parameters
    ----------
    noise_level : float
        δ. Impulses are uniform in ±δ, on 10% of the samples. Gaussian noise has the standard
        deviation δ.
    """

    def generate_noise(sample_count: int, rng: Generator) -> Array:
        noise = np.zeros(sample_count)
        indices = rng.choice(sample_count, round(IMPULSE_FRACTION * sample_count), replace=False)
        noise[indices] = rng.uniform(-1, 1, len(indices))
        return noise_level * noise

    return _make_denoising_dataset(train_steps, test_steps, step, frequencies, rng, generate_noise)


@register.task("denoise_gaussian", suggests=TABLE_2, delay=16)
def make_gaussian_noise_dataset(
    rng: Generator,
    *,
    train_steps: Steps = 50_000,
    test_steps: Steps = 30_000,
    step: TimeStep = 0.05,
    frequencies: Frequencies = 3,
    noise_level: NonNegativeFloat = 0.5,
) -> Dataset:
    """Remove Gaussian noise from a sum of waves."""

    def generate_noise(sample_count: int, rng: Generator) -> Array:
        return noise_level * rng.standard_normal(sample_count)

    return _make_denoising_dataset(train_steps, test_steps, step, frequencies, rng, generate_noise)


def _make_denoising_dataset(
    train_steps: int,
    test_steps: int,
    step: float,
    frequency_count: int,
    rng: Generator,
    generate_noise: Callable[[int, Generator], Array],
) -> Dataset:
    frequencies = rng.uniform(1, 3, frequency_count)

    def generate_split(sample_count: int, rng: Generator) -> SequenceDataset:
        clean, _ = generate_waves(frequencies, sample_count, step, rng)
        return SequenceDataset([clean + generate_noise(sample_count, rng)[:, None]], [clean])

    splits = generate_splits(train_steps, test_steps, rng, generate_split)
    return Dataset(*splits, MARGIN_LENGTH, step=step, trace_steps=300)
