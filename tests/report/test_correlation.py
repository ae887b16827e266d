"""The rank correlation of errors and measures, from the statistic to the run's files."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from cesn_runner.report.statistics import compute_rank_correlation

SMALL = "task=narma task.train_steps=600 task.test_steps=300 model.nodes=30 model.degree=6"


@pytest.mark.parametrize("shared_std", [0, 1])
def test_interval_covers_the_true_correlation_also_if_repeats_share_noise(shared_std):
    rng = np.random.default_rng(0)

    def draw_points(repeat_count):
        shared = rng.normal(0, shared_std, (2, repeat_count, 1))
        x, noise = shared + rng.normal(size=(2, repeat_count, 8))
        return x.ravel(), (x + noise).ravel(), np.arange(repeat_count).repeat(8)

    expected = stats.spearmanr(*draw_points(20_000)[:2]).statistic
    estimates = [compute_rank_correlation(*draw_points(6)) for _ in range(150)]
    assert np.mean([low < expected < high for _, low, high in estimates]) > 0.9
    assert np.median([high - low for _, low, high in estimates]) < 0.8


def test_constant_measure_has_no_correlation():
    assert np.isnan(compute_rank_correlation(np.arange(6.0), np.zeros(6), np.arange(6))).all()


def test_measures_are_correlated_and_plotted_and_do_not_change_the_ranking(cesn):
    sweep = f"-m {SMALL} model=er_cesn model.clusters=3 model.p_in=0.3,0.9 compare=[fir] repeats=3"
    printed = cesn(sweep, "measure=[modularity,synchrony]")
    trials = printed.results.query("method == 'er_cesn'")
    correlations = pd.read_csv(printed.run_directory / "correlations.csv").query(
        "method == '(all)'"
    )
    for row in correlations.itertuples():
        expected = stats.spearmanr(trials["nrmse"], trials[row.measure]).statistic
        assert row.low < row.correlation == pytest.approx(expected)
    assert list(correlations["measure"]) == ["modularity", "synchrony"]
    assert "Rank correlation with NRMSE" in printed.out
    assert (printed.run_directory / "measures.png").exists()

    expected = pd.read_csv(cesn(sweep, "plots=false").run_directory / "summary.csv")
    summary = pd.read_csv(printed.run_directory / "summary.csv")
    pd.testing.assert_frame_equal(summary[expected.columns], expected)


def test_inspect_reports_the_measures_of_the_first_repeat(cesn):
    arguments = f"{SMALL} model=ba_cesn model.clusters=3 plots=false"
    inspected = pd.read_csv(cesn("inspect", arguments).run_directory / "measures.csv")
    measure = "measure=[modularity,lyapunov_exponent,memory_capacity,synchrony]"
    results = cesn(arguments, measure, "repeats=1 compare=[]").results
    pd.testing.assert_frame_equal(results[inspected.columns], inspected)
