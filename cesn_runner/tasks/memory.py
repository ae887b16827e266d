"""Jaeger's short-term memory capacity."""

from __future__ import annotations

from collections.abc import Callable
from typing import Annotated

lazy import numpy as np
lazy from numpy.random import Generator

from cesn_runner import register
from cesn_runner.registry.parameters import ParameterValues, Range
from cesn_runner.signal.sequences import SequenceDataset
from cesn_runner.tasks.building import estimate_column_memory
from cesn_runner.tasks.dataset import MARGIN_LENGTH, Dataset, Steps, generate_splits
from cesn_runner.tasks.suggestions import SMALL_AND_CAUSAL
from cesn_runner.utils.arrays import Array
from cesn_runner.utils.memory import require_memory

Lags = Annotated[int, Range(1, 100_000)]

NEARLY_LINEAR = {"spectral_radius": 0.95, "input_scale": 1e-4, "bias": 0.0, "ridge": 0.0}


def _estimate_target_memory(parameters: ParameterValues) -> float:
    return estimate_column_memory(parameters, parameters["lags"])


def _check_lags(parameters: ParameterValues, prefix: str) -> None:
    sizes = [f"{prefix}{name}={parameters[name]}" for name in ("train_steps", "test_steps", "lags")]
    require_memory(_estimate_target_memory(parameters), " with ".join(sizes))


@register.task(
    "memory_capacity",
    suggests=SMALL_AND_CAUSAL | NEARLY_LINEAR,
    metrics=("nrmse", "rmse", "memory_capacity", "memory_capacity_at_least"),
    delay=None,
    memory=_estimate_target_memory,
    check=_check_lags,
)
def make_memory_dataset(
    rng: Generator,
    *,
    lags: Lags = 200,
    train_steps: Steps = 20_000,
    test_steps: Steps = 10_000,
) -> Dataset:
    """Recall past inputs: the short-term memory capacity.

    The input is white noise.

    Parameters
    ----------
    lags : int
        The targets are the input, delayed by 1 to `lags` samples. Use about 2N lags.
    """
    return _make_recall_dataset(
        lambda count, rng: rng.uniform(-1, 1, count), lags, train_steps, test_steps, rng
    )


@register.task(
    "binary_memory",
    suggests=SMALL_AND_CAUSAL,
    metrics=("binary_memory_capacity", "nrmse", "rmse"),
    delay=None,
    memory=_estimate_target_memory,
    check=_check_lags,
)
def make_binary_memory_dataset(
    rng: Generator, *, lags: Lags = 25, train_steps: Steps = 5000, test_steps: Steps = 5000
) -> Dataset:
    """Recall past bits, as in Rodriguez, Izquierdo and Ahn (2019).

    The targets are the input, a random sequence of 0 and 1, delayed by 1 to `lags` samples.
    """
    return _make_recall_dataset(
        lambda count, rng: rng.integers(2, size=count).astype(float),
        lags,
        train_steps,
        test_steps,
        rng,
    )


def _make_recall_dataset(
    generate_input: Callable[[int, Generator], Array],
    lags: int,
    train_steps: int,
    test_steps: int,
    rng: Generator,
) -> Dataset:
    def generate_split(sample_count: int, rng: Generator) -> SequenceDataset:
        noise = generate_input(sample_count + lags, rng)
        windows = np.lib.stride_tricks.sliding_window_view(noise, lags + 1)
        return SequenceDataset([windows[:, -1:].copy()], [windows[:, -2::-1]])

    splits = generate_splits(train_steps, test_steps, rng, generate_split)
    return Dataset(*splits, MARGIN_LENGTH, ("past",), time_label="sample", trace_steps=80)
