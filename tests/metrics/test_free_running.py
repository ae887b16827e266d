"""Free runs on systems, files and plugin tasks."""

import numpy as np
import pandas as pd
import pytest

from cesn_runner import NVAR, register
from cesn_runner.metrics.free_running import compute_free_run_trace
from cesn_runner.metrics.scoring import Evaluation
from cesn_runner.signal.sequences import SequenceDataset
from cesn_runner.tasks.dataset import Dataset
from tests.support.trials import run_first_repeat

LINEAR_MODEL = "model=nvar model.order=1 model.ridge=1e-10 compare=[] metric=valid_time"


def test_free_run_of_a_file_lasts_half_of_its_test_data(tmp_path):
    pd.DataFrame({"x": np.sin(np.arange(1001) / 5)}).to_csv(tmp_path / "wave.csv", index=False)
    results = run_first_repeat(f"task=predict input={tmp_path}/wave.csv {LINEAR_MODEL}")
    assert results["valid_time"].item() == 100


@pytest.mark.parametrize(("noise", "low", "high"), [(0, 2000, 2000), (100, 0, 1)])
def test_valid_time_of_a_plugin_task_depends_on_its_predictability(noise, low, high):
    @register.task("wave")
    def generate_wave(sample_count, rng):
        signal = np.sin(np.arange(sample_count + 1) / 5) + noise * rng.normal(size=sample_count + 1)
        return signal[:-1], signal[1:]

    results = run_first_repeat(f"task=wave task.train_steps=500 task.test_steps=500 {LINEAR_MODEL}")
    assert low <= results["valid_time"].item() <= high


def test_trace_is_valid_until_the_signal_changes():
    wave = np.sin(np.arange(801) / 5)[:, None]
    model = NVAR(order=1, ridge=1e-10).fit(wave[:-1], wave[1:])
    signal = wave + 3 * (np.arange(801) >= 250)[:, None]
    # The second recording is too short for a free run.
    sequences = SequenceDataset([signal[:-1], wave[:20]], [signal[1:], wave[1:21]])
    data = Dataset(sequences, sequences, step=0.5)
    trace = compute_free_run_trace(Evaluation([], sequences, model, data, {}))
    assert trace["free_run"] == pytest.approx(wave[200:500], abs=1e-4)
    assert (trace["free_run_target"] == signal[200:500]).all()
    assert trace["free_run_valid_time"] == 25


def test_run_plots_the_free_run_beside_the_truth(cesn):
    sizes = "task.train_steps=500 task.test_steps=500 task.free_steps=30 model.nodes=30"
    output = cesn("task=predict task.system=henon model=ring repeats=1", sizes)
    assert (output.run_directory / "free_run.png").stat().st_size > 0
