"""The studies in examples/ run at a small size, and print what their run directories hold."""

import re
import runpy
from pathlib import Path

import pandas as pd
import pytest

from cesn_runner.workflows import figures
from tests.support.paths import REPOSITORY_ROOT


@pytest.fixture
def run_example(tmp_path, monkeypatch, capsys):
    """Return a function that runs the study of an example, and returns what it printed."""
    monkeypatch.chdir(tmp_path)

    def run_study(name, overrides, **sizes):
        namespace = runpy.run_path(REPOSITORY_ROOT / "examples" / f"{name}.py")
        namespace[name](*overrides.split(), "jobs=1", **sizes)
        return capsys.readouterr().out

    return run_study


def find_plot(printed):
    path = Path(re.search(r"\S+\.png", printed)[0])
    assert path.stat().st_size
    return path


def test_replicate_figure_prints_each_lowest_point_and_verdict(run_example, monkeypatch):
    preset = {
        "model.nodes": 100,
        "model.degree": 2,
        "task.train_steps": 600,
        "task.test_steps": 300,
    }
    monkeypatch.setattr(figures, "load_scale", lambda _: {"denoise_impulse": preset})
    printed = run_example("replicate_figure", "scale=quick repeats=2")
    plot = find_plot(printed)
    results = pd.read_csv(plot.with_name("results.csv")).query("method == 'er_cesn'")
    errors = results.groupby("model.clusters")["nrmse"].mean()
    assert re.search(rf"er_cesn +{errors.idxmin():g} +{errors.min():.3g}\n", printed)
    verdicts = re.findall(
        r"\d +((?:not )?reproduced|inconclusive)\n", printed.split("intervals")[1]
    )
    assert sorted(verdicts) == sorted(pd.read_csv(plot.with_name("claims.csv"))["verdict"])


def test_benchmark_graph_tunes_the_graph_and_lists_significant_tasks(run_example):
    budget = "scale=quick trials=1 searches=2 repeats=2"
    printed = run_example(
        "benchmark_graph", f"{budget} model.nodes=12 model.degree=3 model.ridge=1e-6"
    )
    plot = find_plot(printed)
    results = pd.read_csv(plot.with_name("results.csv")).query("method == 'linked_rings'")
    assert results["tuned.rings"].between(1, 10).all() and results["task"].nunique() == 8
    ratios = pd.read_csv(plot.with_name("benchmark.csv"))
    worse_tasks = ratios["task"][ratios["ratio_low"] > 1]
    assert f"Worse than random: {', '.join(worse_tasks) or 'none'}\n" in printed


def test_optimize_clusters_lowers_the_error_and_inspects_each_cluster(run_example):
    arguments = "model.nodes=25 model.degree=4 task.train_steps=600 task.test_steps=300 plots=false"
    printed = run_example("optimize_clusters", arguments, steps=30, candidates=2, repeats=2)
    errors = {name: float(mean) for name, mean in re.findall(r"  ([a-z ]+): (\S+) ±", printed)}
    assert len(errors) == 3 and errors["optimized clusters"] < errors["equal clusters"]
    # The numbers of each plot are written under its name, even with plots=false.
    groups, left_out = (pd.read_csv(f"{stem}.csv") for stem in re.findall(r"(\S+)\.png", printed))
    assert groups["gain"].nunique() == len(left_out) == 5
