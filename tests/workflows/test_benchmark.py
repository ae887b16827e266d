"""The `benchmark` command and its ratios."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from cesn_runner.config.benchmark import compose_benchmark
from cesn_runner.config.overrides import parse_overrides
from cesn_runner.workflows.benchmark import compute_benchmark_ratios

PLUGIN_SOURCE = """
import numpy as np
from cesn_runner import register

@register.graph("small_cycle")
def build_cycle(rng):
    return np.roll(np.eye(12), 1, axis=0)
"""


def test_plugin_graph_is_compared_with_tuned_random_of_its_size(cesn):
    Path("cycle.py").write_text(PLUGIN_SOURCE)
    output = cesn(
        "benchmark plugin=cycle.py model=small_cycle scale=quick trials=1 searches=2 repeats=2",
        "model.ridge=1e-6 model.spectral_radius=0.5 jobs=1 plots=false",
    )
    assert set(output.results["nodes"]) == {12}
    assert output.results.groupby(["task", "method"])["search"].nunique().tolist() == [2] * 16
    assert output.results["tuned.leak_rate"].notna().all()
    table = pd.read_csv(output.run_directory / "benchmark.csv").set_index("task")
    means = output.results.query("task == 'narma'").groupby("method")["nrmse"].mean()
    assert table["ratio"]["narma"] == pytest.approx(means["small_cycle"] / means["random"])

    cesn("plot", output.run_directory, "baseline=small_cycle")
    inverted = pd.read_csv(output.run_directory / "benchmark.csv").set_index("task")
    np.testing.assert_allclose(inverted["ratio"], 1 / table["ratio"])
    assert (output.run_directory / "benchmark.pdf").exists()


def test_ratio_below_one_is_better_for_every_metric_and_needs_all_tasks():
    experiment = compose_benchmark({"model": ["ring", "er_cesn"]}).experiment
    errors = {"ring": 0.5, "er_cesn": 2.0, "random": 1.0}
    rows = [
        {
            "task": config.task_name,
            "method": config.method_name,
            "search": search,
            "nrmse": errors[config.method_name] * (1 + search),
            "memory_capacity": 10 / errors[config.method_name],
        }
        for config in experiment.trial_configs
        for search in range(3)
        if (config.task_name, config.method_name) != ("narma", "er_cesn")
    ]
    ratios = compute_benchmark_ratios(pd.DataFrame(rows), experiment)
    assert ratios.query("method == 'ring'")["ratio"].tolist() == pytest.approx([0.5] * 9)
    incomplete = ratios.query("method == 'er_cesn'").set_index("task")["ratio"]
    assert incomplete["memory_capacity"] == pytest.approx(2)
    assert incomplete[["narma", "overall"]].isna().all()


def test_suite_has_eight_synthetic_tasks_and_equal_sizes():
    configs = compose_benchmark(parse_overrides(["model=ba_cesn"])).experiment.trial_configs
    assert len({config.task_name for config in configs}) == 8
    assert not any(config.is_recorded for config in configs)
    assert {config.method["nodes"] for config in configs} == {100}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "needs model=NAME"),
        ("model=ring task=narma", "unknown parameter of benchmark 'task'"),
        ("model=ring scale=tiny", "choose from full, quick"),
        ("model=ring model.nodes=50,60", "model.nodes takes one value"),
    ],
)
def test_invalid_benchmark_prints_one_line(cesn, arguments, message):
    (line,) = cesn("benchmark", arguments, status=2).err.splitlines()
    assert message in line
