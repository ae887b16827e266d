"""Forecast the user's own series."""

from __future__ import annotations

import logging
from dataclasses import dataclass
from typing import Annotated, Any

from cesn_runner import register
from cesn_runner.registry.parameters import Range
from cesn_runner.signal.scaling import Scaling
from cesn_runner.signal.sequences import VALIDATION_FRACTION, SequenceDataset
from cesn_runner.tasks.dataset import Dataset
from cesn_runner.tasks.file_options import (
    READ_PARAMETERS,
    TestFraction,
    make_read_options,
    make_unique_names,
)
from cesn_runner.tasks.suggestions import SMALL_AND_CAUSAL
from cesn_runner.utils.errors import UserError
lazy from cesn_runner.io.examples import MAX_DESCRIBED_RECORDINGS, Examples, read_all_recordings

logger = logging.getLogger(__name__)

# Strongly regularized toward persistence, to handle trends and series of a few hundred samples.
SUGGESTIONS = SMALL_AND_CAUSAL | {
    "nodes": 200,
    "spectral_radius": 0.9,
    "input_scale": 0.3,
    "bias": 0.0,
    "bias_spread": 0.7,
    "ridge": 0.1,
    "washout": 10,
    "increment": True,
    "repeats": 5,
    "compare": ["persistence", "seasonal_naive", "autoregression"],
}
_MIN_TEST_SAMPLES = 3


@dataclass(frozen=True)
class SeriesDataset(Dataset):
    """A forecasting dataset, whose validation data is the end of each series."""

    def split_for_validation(self) -> tuple[SequenceDataset, SequenceDataset]:
        return split_in_time(self.train, VALIDATION_FRACTION, self.horizon or 1)


def split_in_time(
    sequences: SequenceDataset, fraction: float, horizon: int
) -> tuple[SequenceDataset, SequenceDataset]:
    """Hold out the end of each series, so that no training target follows a forecast origin."""
    head, tail = sequences.split_validation(fraction, by_time=True)
    for train, signal in zip(head.inputs, sequences.inputs, strict=True):
        if len(train) < horizon + 2 or len(signal) - len(train) < _MIN_TEST_SAMPLES:
            raise UserError(
                f"{len(signal) + horizon:,} samples are too few to train and test "
                f"at task.horizon={horizon}"
            )
    return head.slice_recordings([slice(len(train) - horizon + 1) for train in head.inputs]), tail


@register.task(
    "predict_file",
    suggests=SUGGESTIONS,
    delay=None,
    recorded=True,
    version=2,
    extra_parameters=READ_PARAMETERS,
)
def load_series_dataset(
    data_dir: str | None,
    *,
    input: str | None = None,
    column: str | None = None,
    horizon: Annotated[int, Range(1, 10_000)] = 1,
    test_share: TestFraction = VALIDATION_FRACTION,
    **read_parameters: Any,
) -> SeriesDataset:
    """Predict your own series. This replaces task=predict if input=FILE is given.

    Every sample in the last `test_share` of each recording is a forecast origin.
    """
    if not input:
        raise UserError("name the series with input=FILE, a directory or a quoted glob")
    options = make_read_options(read_parameters)
    recordings = read_all_recordings(input, column, options)
    examples = Examples(recordings, recordings)
    rate = examples.rate
    names = recordings[0].names
    described = recordings[:1] + [recording for recording in recordings[1:] if recording.notes]
    for recording in described[:MAX_DESCRIBED_RECORDINGS]:
        logger.info(f"read {recording.describe()}")
    shortest = min(recordings, key=lambda recording: len(recording.samples))
    if len(shortest.samples) < horizon + 2:
        raise UserError(f"{shortest.title} is too short for task.horizon={horizon}")
    train, test = split_in_time(examples.make_pairs(horizon), test_share, horizon)
    # These raise if a channel is constant.
    Scaling.from_recordings(train.inputs, "input", names)
    Scaling.from_recordings(test.select_scored(test.targets), "in the test data, target", names)
    logger.info(f"training on {train.describe()}, testing from {test.describe()}")
    step, label = (1 / rate, "time (s)") if rate and rate >= 1 else (1.0, "sample")
    return SeriesDataset(
        train,
        test,
        outputs=make_unique_names(names),
        step=step,
        time_label=label,
        trace_steps=150,
        horizon=horizon,
    )
