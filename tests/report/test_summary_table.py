"""The summary of a run: its baseline, ranks, aggregate rows and notes."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from cesn_runner.config.compose import compose_experiment
from cesn_runner.experiment.settings import MetricInfo
from cesn_runner.report.aggregation import add_aggregate_output, summarize_results
from cesn_runner.report.baseline import COMPARISON_COLUMNS, add_baseline_ratios
from cesn_runner.report.summary_table import format_summary

TINY = "task.train_steps=600 task.test_steps=300 model.degree=4 plots=false repeats=3"
NRMSE = MetricInfo("nrmse", "NRMSE")


def make_results(scores_by_method, metric=NRMSE):
    """Return a results table with a row for each score that is not None."""
    constants = {"task": "denoise_impulse", "output": "signal", "look_ahead": 0.0}
    return pd.DataFrame(
        {"method": method, "repeat": repeat, metric.name: float(score), **constants}
        for method, scores in scores_by_method.items()
        for repeat, score in enumerate(scores)
        if score is not None
    )


def summarize_against_random(results, metric=NRMSE):
    """Return the summary, indexed by method, and its terminal table."""
    experiment = replace(compose_experiment({"compare": [["random"]]}), scores=[metric])
    results = add_aggregate_output(results, [])
    summary = add_baseline_ratios(summarize_results(results, [], metric), results, experiment)
    return summary.set_index("method"), format_summary(summary, experiment, 60)


def test_each_setting_is_compared_at_the_parameters_that_the_baseline_uses(cesn):
    sweep = "-m model=er_cesn model.nodes=30,40 model.clusters=2,3 model.spectral_radius=0.5,null"
    printed = cesn(TINY, sweep, "compare=[wiener,random]")
    summary = pd.read_csv(
        printed.run_directory / "summary.csv", keep_default_na=False, na_values=""
    )
    by_method = dict(list(summary.groupby("method")))
    keys = ["model.nodes", "model.spectral_radius"]
    pairs = by_method["er_cesn"].merge(by_method["random"], on=keys, suffixes=("", "_random"))
    assert len(pairs) == summary["p_value"].count() == 8
    np.testing.assert_allclose(pairs["ratio"], pairs["nrmse_mean"] / pairs["nrmse_mean_random"])
    assert (pairs["ratio_random"] == 1).all()
    assert by_method["wiener"][COMPARISON_COLUMNS].isna().all(axis=None)
    assert "corrected for 8 comparisons" in printed.out
    assert "nodes" not in printed.out.split()
    for name in ("summary.md", "summary.tex"):
        assert " interval" in (printed.run_directory / name).read_text()


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("model=ring,small_world compare=[fir,wiener]", "fir"),
        ("model=small_world,ring compare=[]", "small_world"),
        ("model=ring,random compare=[fir]", "random"),
        ("model=ring,random compare=[fir] baseline=ring", "ring"),
    ],
)
def test_baseline_is_selected_and_stored_in_the_config(cesn, arguments, expected):
    directory = cesn("-m model.nodes=30", TINY, arguments).run_directory
    repeated_directory = cesn(
        f"config={directory / 'config.yaml'} plots=false repeats=1"
    ).run_directory
    for path in (directory, repeated_directory):
        summary = pd.read_csv(path / "summary.csv")
        assert list(summary["method"][summary["ratio"] == 1]) == [expected]


def test_baseline_outside_the_run_is_rejected(cesn):
    error = cesn("model=ring compare=[fir] baseline=random", status=2).err
    assert "ring, fir" in error
    assert "compare" in error


def test_interval_on_recorded_data_covers_only_the_reservoirs(cesn):
    clean = np.sin(np.arange(1500) / 9)
    noisy = clean + np.random.default_rng(0).normal(0, 0.3, 1500)
    pd.DataFrame({"x": noisy, "y": clean}).to_csv("data.csv", index=False)
    arguments = "task=file input=data.csv column=x target=y model=ring model.nodes=30 repeats=5"
    printed = cesn(arguments, "compare=[fir,wiener] plots=false")
    summary = pd.read_csv(printed.run_directory / "summary.csv").set_index("method")
    ratios = printed.results.query("method == 'ring'")["nrmse"] / summary["nrmse_mean"]["fir"]
    expected = np.exp(stats.ttest_1samp(np.log(ratios), 0).confidence_interval())
    assert list(summary.loc["ring", COMPARISON_COLUMNS[1:3]]) == pytest.approx(expected, rel=0.01)
    assert list(summary.loc["wiener", COMPARISON_COLUMNS].isna()) == [False, True, True, True]
    assert "not other recordings" in printed.out


def test_only_common_repeats_are_compared():
    results = make_results({"ring": [1, None, 3, 5, math.nan], "random": [2, 100, 7, None, 50]})
    summary, _ = summarize_against_random(results)
    assert summary["ratio"]["ring"] == pytest.approx(4 / 9)


@pytest.mark.parametrize(
    ("sign", "expected"),
    [(1, "above 1 is better."), (-1, "the reverse where the baseline's mean is negative")],
)
def test_notes_state_which_direction_is_better(sign, expected):
    gain = MetricInfo("gain", "gain", higher_is_better=True)
    scores = {"ring": sign * np.array([3, 4, 5]), "random": sign * np.array([1, 2, 2])}
    _, table = summarize_against_random(make_results(scores, gain), gain)
    assert expected in table.to_markdown()


def test_zero_baseline_gives_a_p_value_and_no_ratio():
    results = make_results({"ring": [3, 4, 5], "random": [0, 0, 0], "som": [math.inf, 1, 2]})
    summary, _ = summarize_against_random(results)
    assert summary["ratio"].isna().all()
    assert summary["p_value"]["ring"] == pytest.approx(stats.ttest_1samp([3, 4, 5], 0).pvalue)


def test_method_without_a_score_has_no_rank():
    summary, _ = summarize_against_random(make_results({"fir": [math.nan], "random": [2]}))
    assert summary["rank"].fillna(0).to_dict() == {"random": 1, "fir": 0}
    assert summary.index[-1] == "fir"


@pytest.mark.parametrize(("baseline_nodes", "is_shown"), [(1050, False), (200, True)])
def test_node_counts_are_shown_only_if_they_differ(baseline_nodes, is_shown):
    results = make_results({"ring": [1, 2], "random": [3, 5]})
    results["nodes"] = results["method"].map({"ring": 1050, "random": baseline_nodes})
    text = summarize_against_random(results)[1].to_markdown()
    assert ("| nodes |" in text) == ("| 1050 |" in text) == is_shown


def test_many_outputs_get_an_aggregate_row_first():
    scores = np.random.default_rng(0).uniform(1, 2, (12, 2, 6)) * [[1], [1.3]]
    results = pd.concat(
        make_results({"ring": ring, "random": baseline}).assign(output=f"lead {index}")
        for index, (ring, baseline) in enumerate(scores)
    ).reset_index(drop=True)
    summary, table = summarize_against_random(results)
    ring_means, baseline_means = scores.mean(axis=0)
    expected, _ = summarize_against_random(
        make_results({"ring": ring_means, "random": baseline_means})
    )
    assert list(summary["output"][:3]) == ["(mean)", "(mean)", "lead 0"]
    columns = ["nrmse_mean", "nrmse_std", *COMPARISON_COLUMNS]
    pd.testing.assert_frame_equal(summary[columns][:2], expected[columns])
    assert len(table.rows) == 2
    assert table.notes[0] == "24 more rows are in summary.csv."


def test_searches_are_the_independent_samples_of_a_tuned_comparison():
    rng = np.random.default_rng(0)
    search_effects = rng.lognormal(0, 0.2, (2, 1, 4))
    ring, baseline = search_effects * rng.lognormal(0, 0.01, (2, 5, 4))
    results = make_results({"ring": ring.ravel(), "random": baseline.ravel()})
    results["search"] = results["repeat"] % 4
    results["tuned.bias"] = results["search"].map({0: 0.1, 1: 0.2, 2: 0.4, 3: 9.0})
    results["tuned.readout"] = np.where(results["search"] == 0, "elm", "linear")
    summary, table = summarize_against_random(results)
    search_means = {"ring": ring.mean(axis=0), "random": baseline.mean(axis=0)}
    expected, _ = summarize_against_random(make_results(search_means))
    pd.testing.assert_frame_equal(summary[COMPARISON_COLUMNS], expected[COMPARISON_COLUMNS])
    assert table.header[-2:] == ["bias", "readout"]
    assert table.rows[0][-2:] == ["0.3", "linear"]
