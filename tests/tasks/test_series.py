"""The tasks on users' series."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cesn_runner.signal.sequences import SequenceDataset
from cesn_runner.tasks.series import split_in_time
from cesn_runner.utils.errors import UserError
from tests.support.trials import make_task_dataset


@given(st.integers(1, 30), st.integers(100, 200))
def test_no_training_target_lies_after_the_first_origin(horizon, count):
    times = np.arange(float(count))[:, None]
    train, test = split_in_time(
        SequenceDataset([times[:-horizon]], [times[horizon:]]), 0.2, horizon
    )
    assert train.targets[0].max() == test.select_scored(test.inputs)[0].min()


def test_each_group_of_a_long_table_is_one_recording(tmp_path):
    values = np.arange(300.0)
    table = pd.DataFrame({"shop": ["a", "b", "c"] * 100, "x": values, "y": np.sin(values)})
    table.to_csv(tmp_path / "long.csv", index=False)
    common = f"input={tmp_path}/long.csv column=x group=shop"
    data = make_task_dataset(f"task=predict {common}")
    assert [signal[0, 0] for signal in data.train.inputs] == [0, 1, 2]
    assert (np.concatenate(data.test.targets) == np.concatenate(data.test.inputs) + 3).all()
    data = make_task_dataset(f"task=file {common} target=y")
    assert len(data.train.inputs) == 2
    assert (data.test.inputs[0][:, 0] == values[2::3]).all()


@pytest.mark.parametrize(
    ("arguments", "horizon"), [("task=predict task.horizon=2", 2), ("task=file target=y", 0)]
)
def test_interpolated_samples_are_not_scored(tmp_path, arguments, horizon):
    times = np.arange(200.0)
    is_measured = (times % 10 < 6) | (times > 196)
    table = pd.DataFrame({"t": times, "x": times + 0.5, "y": np.sin(times)})
    table[is_measured].to_csv(tmp_path / "gaps.csv", index=False)
    arguments += f" input={tmp_path}/gaps.csv column=x gaps=interpolate"
    data = make_task_dataset(arguments)
    for split in data.test, data.split_for_validation()[1]:
        origins = split.inputs[0][split.lead_in[0] :, 0].astype(int)
        expected = origins[is_measured[origins] & is_measured[origins + horizon]]
        assert data.select_scored(split.inputs, split)[0][:, 0].tolist() == list(expected + 0.5)

    table.loc[150:, "x"] = np.nan
    table.to_csv(tmp_path / "outage.csv", index=False)
    with pytest.raises(UserError, match="filled all held-out samples"):
        make_task_dataset(arguments.replace("gaps.csv", "outage.csv"))
