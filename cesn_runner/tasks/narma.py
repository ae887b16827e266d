"""The nonlinear autoregressive moving average of Atiya and Parlos (2000)."""

from __future__ import annotations

from typing import Annotated

lazy import numpy as np
lazy from numpy.random import Generator

from cesn_runner import register
from cesn_runner.registry.parameters import Range
from cesn_runner.signal.sequences import SequenceDataset
from cesn_runner.tasks.dataset import MARGIN_LENGTH, Dataset, Steps, generate_splits
from cesn_runner.tasks.suggestions import SMALL_AND_CAUSAL
from cesn_runner.utils.arrays import Array
from cesn_runner.utils.errors import UserError

_MAX_ATTEMPTS = 20


@register.task(
    "narma",
    suggests=SMALL_AND_CAUSAL
    | {"nodes": 400, "spectral_radius": 0.9, "input_scale": 0.03, "bias": 0.0, "bias_spread": 0.2},
    metrics=("nrmse", "rmse"),
    delay=None,
)
def make_narma_dataset(
    rng: Generator,
    *,
    order: Annotated[int, Range(2, 30)] = 10,
    train_steps: Steps = 5000,
    test_steps: Steps = 2000,
) -> Dataset:
    """Model the NARMA system, which needs both memory and nonlinearity.

    With u uniform in [0, 0.5] and n the order,
    y(t+1) = a·y(t) + b·y(t)·(y(t) + … + y(t−n+1)) + 1.5·u(t−n+1)·u(t) + c.

    Parameters
    ----------
    order : int
        n in the NARMA equation.
    """
    # Above order 10, the standard order-10 constants diverge, so those of order 30 apply.
    constants = (0.3, 0.05, 0.1) if order <= 10 else (0.2, 0.04, 0.001)

    def generate_split(sample_count: int, rng: Generator) -> SequenceDataset:
        for _ in range(_MAX_ATTEMPTS):  # some inputs make the system diverge
            inputs = rng.uniform(0, 0.5, sample_count)
            if (response := _simulate_narma(inputs, order, *constants)) is not None:
                return SequenceDataset([inputs[:, None]], [response[:, None]])
        raise UserError(
            f"NARMA with task.order={order} diverges within {sample_count:,} samples: "
            "lower task.train_steps or task.test_steps"
        )

    splits = generate_splits(train_steps, test_steps, rng, generate_split)
    return Dataset(*splits, MARGIN_LENGTH, ("y",), time_label="sample", trace_steps=150)


def _simulate_narma(inputs: Array, order: int, a: float, b: float, c: float) -> Array | None:
    """Return y(t+1) for each input u(t) from a zero state, or None if the system diverges."""
    products = (1.5 * inputs * np.pad(inputs, (order - 1, 0))[: len(inputs)] + c).tolist()
    y = [0.0] * order
    for product in products:
        y.append(y[-1] * (a + b * sum(y[-order:])) + product)
        if y[-1] > 10:
            return None
    return np.array(y[order:])
