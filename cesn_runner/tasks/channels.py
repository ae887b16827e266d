"""Channel equalization: recover transmitted symbols from the output of a noisy channel."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Annotated

lazy import numpy as np
lazy from numpy.random import Generator

from cesn_runner import register
from cesn_runner.registry.parameters import ParameterValues, Range
from cesn_runner.signal.sequences import SequenceDataset
from cesn_runner.tasks.dataset import MARGIN_LENGTH, Dataset, Decibels, Steps, generate_splits
from cesn_runner.tasks.suggestions import SMALL_AND_CAUSAL
from cesn_runner.utils.arrays import Array
from cesn_runner.utils.errors import UserError

# Jaeger and Haas (2004), from the symbol two steps ahead to the one seven steps back.
NONLINEAR_TAPS = (0.08, -0.12, 1, 0.18, -0.1, 0.091, -0.05, 0.04, 0.03, 0.01)
_TAPS_AHEAD = 2
_SUGGESTIONS = SMALL_AND_CAUSAL | {"spectral_radius": 0.5}


def _check_channel(parameters: ParameterValues, prefix: str) -> None:
    if not any(parameters["channel"]):
        raise UserError(
            f"{prefix}channel={list(parameters['channel'])} is not allowed: "
            "it must have a nonzero tap"
        )


@register.task(
    "equalize_binary",
    suggests=_SUGGESTIONS | {"input_scale": 1.0, "bias": 0.5, "compare": ["linear", "bayesian"]},
    metrics=("nrmse", "rmse", "bit_error_rate", "mse"),
    embedding=2,
    check=_check_channel,
)
def make_binary_equalization_dataset(
    rng: Generator,
    *,
    train_steps: Steps = 10_000,
    test_steps: Steps = 100_000,
    channel: Annotated[tuple[float, ...], Range(-1e6, 1e6)] = (0.5, 1.0),
    snr_db: Decibels = 20.0,
) -> Dataset:
    """Recover ±1 symbols from a noisy linear channel.

    Parameters
    ----------
    channel : list of float
        The taps of the channel's FIR filter.
    """

    def transmit_symbols(symbols: Array, rng: Generator) -> Array:
        noise = rng.normal(0, np.sqrt(compute_noise_variance(channel, snr_db)), len(symbols))
        return np.convolve(symbols, channel)[: len(symbols)] + noise

    return _make_equalization_dataset(train_steps, test_steps, rng, (-1.0, 1.0), transmit_symbols)


def compute_noise_variance(channel: Sequence[float], snr_db: float) -> float:
    """Return the noise variance that gives `snr_db` for ±1 symbols through `channel`."""
    return float(np.square(channel).sum() / 10 ** (snr_db / 10))


@register.task(
    "equalize_nonlinear",
    suggests=_SUGGESTIONS
    | {"nodes": 46, "input_scale": 0.05, "bias": 0.4, "direct_link": True, "compare": ["linear"]},
    metrics=("nrmse", "rmse", "symbol_error_rate", "mse"),
    delay=2,
)
def make_nonlinear_equalization_dataset(
    rng: Generator,
    *,
    train_steps: Steps = 5000,
    test_steps: Steps = 100_000,
    snr_db: Decibels = 20.0,
) -> Dataset:
    """Recover four symbols from Jaeger and Haas's nonlinear channel."""

    def transmit_symbols(symbols: Array, rng: Generator) -> Array:
        linear = np.convolve(symbols, NONLINEAR_TAPS)[_TAPS_AHEAD:][: len(symbols)]
        distorted = linear + 0.036 * linear**2 - 0.011 * linear**3
        return distorted + rng.normal(0, distorted.std() / 10 ** (snr_db / 20), len(linear))

    return _make_equalization_dataset(
        train_steps, test_steps, rng, (-3.0, -1.0, 1.0, 3.0), transmit_symbols
    )


def _make_equalization_dataset(
    train_steps: int,
    test_steps: int,
    rng: Generator,
    alphabet: tuple[float, ...],
    transmit_symbols: Callable[[Array, Generator], Array],
) -> Dataset:
    def generate_split(sample_count: int, rng: Generator) -> SequenceDataset:
        symbols = rng.choice(alphabet, sample_count)
        return SequenceDataset([transmit_symbols(symbols, rng)[:, None]], [symbols[:, None]])

    splits = generate_splits(train_steps, test_steps, rng, generate_split)
    return Dataset(*splits, MARGIN_LENGTH, ("symbol",), time_label="symbol", trace_steps=80)
