"""A task on the user's own recordings."""

from __future__ import annotations

import logging
from typing import Any, Literal

from cesn_runner import register
from cesn_runner.registry.traits import Traits
from cesn_runner.signal.scaling import Scaling
from cesn_runner.signal.sequences import VALIDATION_FRACTION
from cesn_runner.tasks.dataset import Dataset
from cesn_runner.tasks.file_options import (
    READ_PARAMETERS,
    TestFraction,
    make_read_options,
    make_unique_names,
)
from cesn_runner.utils.errors import UserError
lazy from cesn_runner.io.examples import Examples, read_examples
lazy from cesn_runner.signal.lags import detect_forecast_horizon

logger = logging.getLogger(__name__)

# A small, strongly regularized reservoir with a short memory, so a few hundred samples suffice.
SUGGESTIONS = {
    "nodes": 300,
    "degree": 10,
    "clusters": 10,
    "clusters_per_layer": 4,
    "leak_rate": 0.5,
    "spectral_radius": 0.9,
    "ridge": 1e-3,
    "washout": 50,
    "repeats": 4,
    "compare": ["fir"],
}


@register.task(
    "from_files",
    suggests=SUGGESTIONS,
    delay=8,
    recorded=True,
    version=3,
    extra_parameters=READ_PARAMETERS,
    traits=Traits(public_name="file"),
)
def load_file_dataset(
    data_dir: str | None,
    *,
    input: str | None = None,
    column: str | None = None,
    target: str | None = None,
    target_input: str | None = None,
    test_input: str | None = None,
    test_share: TestFraction = VALIDATION_FRACTION,
    split: Literal["auto", "time", "file"] = "auto",
    **read_parameters: Any,
) -> Dataset:
    """Your own recordings: input=FILES column=NAME target=NAME.

    Parameters
    ----------
    test_input : str, optional
        Test files, in place of a split of the input.
    test_share : float
        The fraction of the files or samples to test on.
    split : {"auto", "time", "file"}
        `file` tests on the last files, and `time` on the end of each file. `auto` is `file` if
        there are several.
    """
    options = make_read_options(read_parameters)
    examples = read_examples(input, column, target, options, target_input)
    logger.info(examples.describe())
    if test_input and target_input:
        raise UserError(
            "test_input cannot be combined with target_input: list the test files last instead"
        )
    if test_input and (split, test_share) != ("auto", VALIDATION_FRACTION):
        raise UserError("task.split and task.test_share have no effect with test_input")
    if test_input:
        test_examples = read_examples(test_input, column, target, options)
        logger.info(test_examples.describe())
        _require_disjoint_compatible_files(examples, test_examples)
        train, test = examples.pairs, test_examples.pairs
    elif split == "file" and len(examples.inputs) == 1:
        raise UserError("task.split=file needs at least two files or groups, but input has one")
    else:
        train, test = examples.pairs.split_validation(test_share, by_time=split == "time")
    names = examples.targets[0].names
    # These raise if a channel is constant.
    Scaling.from_recordings(train.inputs, "input", examples.inputs[0].names)
    Scaling.from_recordings(train.select_scored(train.targets), "target", names)
    Scaling.from_recordings(test.select_scored(test.targets), "in the test data, target", names)
    logger.info(f"training on {train.describe()}, testing on {test.describe()}")
    step, label = (1 / examples.rate, "time (s)") if examples.rate else (1.0, "sample")
    return Dataset(
        train,
        test,
        outputs=make_unique_names(names),
        step=step,
        time_label=label,
        horizon=detect_forecast_horizon(train),
    )


def _require_disjoint_compatible_files(train: Examples, test: Examples) -> None:
    train_paths = {recording.path.resolve() for recording in train.inputs}
    for recording in test.inputs:
        if recording.path.resolve() in train_paths:
            raise UserError(f"{recording.path} is in both input and test_input: keep it in one")
    # The constructor raises if rates, channels or units differ.
    Examples(train.inputs + test.inputs, train.targets + test.targets)
