"""Plugin graphs, tasks, metrics and methods, through `plugin=` and from Python."""

import sys
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import yaml
from scipy import sparse

import cesn_runner
from cesn_runner import ESN, UserError, load, register, save
from cesn_runner.registry import plugins
from tests.support.modern_plugin import MODERN_PLUGIN_SOURCE

PLUGIN_SOURCE = '''
from typing import Annotated, Literal

import numpy as np
from cesn_runner import Range, register


@register.graph("blocks", search={"groups": (2, 6)})
def build_blocks(nodes, rng, *, groups: Annotated[int, Range(1, 30)] = 4):
    """Dense blocks."""
    labels = np.arange(nodes) % groups
    return (labels[:, None] == labels) & (rng.random((nodes, nodes)) < 0.5), labels


@register.task("squares", suggests={"nodes": 36, "leak_rate": 1.0, "input_scale": 0.5})
def generate_squares(samples, rng, *, lag: int = 1, shape: Literal["flat", "wrong"] = "flat"):
    inputs = rng.uniform(-1, 1, samples)
    return inputs, np.roll(inputs, lag)[shape == "wrong" :] ** 2


@register.metric("mae")
def compute_mae(estimate, target):
    return np.abs(estimate - target).mean()


@register.metric("hits", higher_is_better=True)
def compute_hit_rate(estimate, target, *, within: float = 0.1):
    return np.mean(np.abs(estimate - target) < within)


@register.method("my_filter")
class MyFilter:
    def __init__(self, ahead: int = 0, fail: bool = False):
        self.ahead, self.fail = ahead, fail

    def fit(self, X, y):
        self.mean = 1 / 0 if self.fail else y.mean(axis=0)

    def predict(self, X):
        return self.mean + 0.01 * np.vstack([X[self.ahead :], X[: self.ahead] * 0])
'''
SMALL_RUN = "task=squares task.train_steps=800 task.test_steps=400 repeats=2 plots=false jobs=1"
ARGUMENTS = f"plugin=plugin.py {SMALL_RUN}"
WAVE = np.sin(np.arange(400) / 5)


@pytest.fixture(autouse=True)
def write_plugin_file(cesn):
    Path("plugin.py").write_text(PLUGIN_SOURCE)


def test_plugin_sweep_ranks_by_the_plugin_metric(cesn):
    output = cesn(ARGUMENTS, "-m model=blocks,random model.groups=2,8 metric=mae plots=true")
    assert output.results.groupby("method").size().to_dict() == {"blocks": 4, "random": 2}
    assert (output.results["mae"] < output.results["rmse"]).all()
    assert pd.read_csv(output.run_directory / "summary.csv")["mae_mean"].is_monotonic_increasing
    assert (output.run_directory / "mae_by_groups.png").exists()
    assert "Dense blocks" in cesn("plugin=plugin.py --help").out


def test_metric_accepts_parameters_and_higher_is_better(cesn):
    arguments = "model=random compare=[my_filter] metric=hits"
    output = cesn(ARGUMENTS, arguments, "metric.within=0.3")
    assert pd.read_csv(output.run_directory / "summary.csv")["hits_mean"].is_monotonic_decreasing
    assert (cesn(ARGUMENTS, arguments).results["hits"] < output.results["hits"]).all()
    # Estimating the mean of u² is within 0.3 of it where 1/30 < u² < 19/30.
    constant = output.results.query("method == 'my_filter'")["hits"].mean()
    assert constant == pytest.approx((19 / 30) ** 0.5 - (1 / 30) ** 0.5, abs=0.05)


def test_a_methods_look_ahead_is_measured(cesn):
    rows = cesn(ARGUMENTS, "-m model=my_filter model.ahead=0,3 repeats=1").results
    assert list(rows["look_ahead"]) == [0, 3]


def test_tune_searches_the_plugin_search_space_for_the_highest_score(cesn):
    output = cesn("tune", ARGUMENTS, "model=blocks metric=hits trials=5 search_repeats=1")
    trials = pd.read_csv(output.run_directory / "trials.csv")
    assert trials["model.groups"].between(2, 6).all() and trials["model.groups"].nunique() > 1
    winner = yaml.safe_load((output.run_directory / "best.yaml").read_text())["model"]
    best = trials[trials["winner"]].iloc[0]
    assert best["validation_hits"] >= trials["validation_hits"].median()
    assert winner["leak_rate"] == pytest.approx(best["model.leak_rate"])


def test_inspect_uses_the_graphs_cluster_labels(cesn):
    arguments = "task=squares task.train_steps=500 task.test_steps=500 plots=false"
    directory = cesn(
        "inspect plugin=plugin.py model=blocks model.groups=3", arguments
    ).run_directory
    assert list(pd.read_csv(directory / "nodes.csv")["group"]) == list(np.arange(36) % 3)


def test_resume_needs_the_same_source_and_plot_needs_none(cesn, unregister_plugin_components):
    output = cesn(ARGUMENTS, "model=blocks metric=mae")
    expected, journal = output.results, output.run_directory / "trials.jsonl"
    journal.write_text(truncated := journal.read_text()[:-20])
    unregister_plugin_components()
    assert "add the plugin=FILE" in cesn("resume", output.run_directory, status=2).err
    assert len(cesn("plot", output.run_directory).results) == 1
    Path("plugin.py").write_text(f"# a comment\n{PLUGIN_SOURCE}")
    pd.testing.assert_frame_equal(
        cesn("resume", output.run_directory, "plugin=plugin.py").results, expected
    )
    journal.write_text(truncated)
    Path("plugin.py").write_text(PLUGIN_SOURCE.replace("< 0.5", "< 0.4"))
    assert (
        "the graph blocks" in cesn("resume", output.run_directory, "plugin=plugin.py", status=2).err
    )


def test_resume_rejects_a_modified_system(cesn):
    source = """
from cesn_runner import register

@register.system("quadratic", form="map", variables=["x"], step=1)
def advance_quadratic(state):
    return 3.9 * state * (1 - state)
"""
    Path("system.py").write_text(source)
    arguments = "task=predict task.system=quadratic task.train_steps=300 task.test_steps=200"
    output = cesn("plugin=system.py", arguments, "model=ring model.nodes=9 repeats=2 plots=false")
    journal = output.run_directory / "trials.jsonl"
    journal.write_text(journal.read_text()[:-20])
    Path("system.py").write_text(source.replace("3.9", "3.8"))
    assert (
        "the system quadratic"
        in cesn("resume", output.run_directory, "plugin=system.py", status=2).err
    )


@pytest.mark.parametrize("model", ["blocks", "my_filter"])
def test_saved_model_needs_the_plugin_only_for_a_method(cesn, unregister_plugin_components, model):
    pd.DataFrame({"x": WAVE, "y": WAVE**2}).to_csv("pairs.csv", index=False)
    fit = "fit plugin=plugin.py input=pairs.csv column=x target=y save=m.npz compare=[] plots=false"
    cesn(fit, f"model={model}")
    expected = load("m.npz").predict(WAVE)
    unregister_plugin_components()
    arguments = "apply load=m.npz input=pairs.csv column=x output=out.csv plots=false"
    if model == "my_filter":  # a graph's weights are in the file, but a method is code
        assert "plugin=FILE" in cesn(arguments, status=2).err
        arguments += " plugin=plugin.py"
    cesn(arguments)
    assert pd.read_csv("out.csv")["y_estimate"].to_numpy() == pytest.approx(expected, abs=1e-7)


def test_a_plugin_may_use_lazy_imports_type_statements_and_deferred_annotations(cesn):
    Path("modern.py").write_text(MODERN_PLUGIN_SOURCE)
    Path("modern_helper.py").write_text("DENSITY = 0.5")
    arguments = f"plugin=modern.py {ARGUMENTS} model=modern_blocks"
    try:
        output = cesn(arguments, "model.groups=3")
        assert "30" in cesn(arguments, "model.groups=31", status=2).err
        journal = output.run_directory / "trials.jsonl"
        journal.write_text(journal.read_text()[:-20])
        Path("modern_helper.py").write_text("DENSITY = 0.25")
        resume = f"resume {output.run_directory} plugin=plugin.py plugin=modern.py"
        assert "the graph modern_blocks" in cesn(resume, status=2).err
    finally:
        sys.modules.pop("modern_helper", None)


def test_entry_point_registers_components(cesn, monkeypatch, tmp_path):
    (info := Path("lab-1.0.dist-info")).mkdir()
    (info / "METADATA").write_text("Name: lab\nVersion: 1.0\n")
    (info / "entry_points.txt").write_text("[cesn_runner.parts]\nlab = plugin\n")
    monkeypatch.syspath_prepend(tmp_path)
    plugins.load_installed_plugins.cache_clear()
    try:
        assert set(cesn(SMALL_RUN, "model=blocks").results["method"]) == {"blocks"}
    finally:
        del sys.modules["plugin"]


@pytest.mark.parametrize(
    ("edit", "arguments", "message"),
    [
        (("import numpy", "import numpi"), "", "plugin.py, line 4: ModuleNotFoundError"),
        (("def compute_mae(", "def compute_mae(("), "", "plugin.py, line 22: SyntaxError"),
        (("% groups", "% groups + ''"), "model=blocks", "plugin.py, line 11: "),
        (("", ""), "model=my_filter model.fail=true", "line 37: ZeroDivisionError"),
        (
            ("    return (labels", "    return np.ones((35, 36))  #"),
            "model=blocks",
            "in shape (35, 36), which is not",
        ),
        (
            ("    return (labels", "    return np.eye(35)  #"),
            "model=blocks",
            "35 nodes where 36 were asked",
        ),
        (("0.5), labels", "0.5), labels[1:]"), "model=blocks", "labels in shape (35,) for 36"),
        (("", ""), "task.shape=wrong", "squares returned, recording 0 has 2800 input and 2799"),
        (("target).mean()", "target)"), "metric=mae", "must return a number, not shape (400,)"),
        (("* 0])", "* 0])[1:]"), "model=my_filter", "my_filter returned shape (799, 1)"),
        (("", ""), "model=blocks model.groups=0", "it must be an integer from 1 to 30"),
        (("", ""), "task.lag=1.5", "task.lag=1.5 is not allowed: it must be an integer"),
        (("", ""), "task.shape=round", "it must be one of flat, wrong"),
        (("lag: int = 1", "lag: int"), "", "task.lag has no default"),
        (
            ("groups: A", "bias=0, groups: A"),
            "model=blocks",
            "has the parameter 'bias', which every",
        ),
        (('"blocks"', '"random"'), "", "already has a graph named random"),
        (('("mae")', ""), "", "give the metric a name"),
    ],
)
def test_plugin_error_is_reported_in_one_line(edit, arguments, message, capsys):
    from cesn_runner.cli.main import run_command

    Path("plugin.py").write_text(PLUGIN_SOURCE.replace(*edit))
    assert run_command(f"{ARGUMENTS} model=random {arguments}".split()) in (1, 2)
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


def test_run_sweeps_from_python_with_locally_registered_components():
    @register.task("lagged")
    def generate_lagged(samples, rng, *, delay: int = 2):
        inputs = rng.uniform(-1, 1, samples)
        return inputs, np.c_[np.roll(inputs, delay), np.roll(inputs, -1)]

    arguments = (
        "model.nodes=20 model.leak_rate=1 model.spectral_radius=0.5 task.delay=1,40 repeats=1"
    )
    run = cesn_runner.run("task=lagged", "model=ring", "plots=false", *arguments.split())
    errors = run.results.set_index(["task.delay", "output"])["nrmse"]
    assert errors[1, "y0"] < 0.05 and errors.drop((1, "y0")).min() > 0.95
    assert len(run.summary) == 4 and run.status == 0 and (run.folder / "summary.md").exists()
    with pytest.raises(UserError, match="did you mean lagged"):
        cesn_runner.run("task=laged")
    with pytest.raises(UserError, match="lower the washout"):
        cesn_runner.run("task=lagged", "model.washout=99999", "repeats=1")


def test_run_rereads_a_modified_file():
    arguments = "task=file input=a.csv target=y model=ring model.nodes=9 compare=[] plots=false"
    errors = []
    for target in WAVE, np.sign(np.sin(np.arange(400) * 2.0)):
        pd.DataFrame({"x": WAVE, "y": target}).to_csv("a.csv", index=False)
        errors.append(cesn_runner.run(*arguments.split(), "repeats=1").results["nrmse"].item())
    assert errors[0] < 0.1 and errors[1] > 0.9


CYCLE = np.roll(np.diag([1.0, 2.0, 0.5, 1.0]), 1, axis=0)


@pytest.mark.parametrize(
    "form",
    [np.array, np.ndarray.tolist, sparse.coo_matrix, lambda matrix: nx.DiGraph(matrix.T)],
)
def test_an_esn_takes_a_function_that_returns_any_form_of_graph(form):
    model = ESN(graph=lambda nodes, rng: form(CYCLE), nodes=4, spectral_radius=0.5)
    assert model.build(WAVE).weights_.toarray() == pytest.approx(0.5 * CYCLE)


def test_a_networkx_graph_gets_random_weights_and_keeps_its_blocks():
    from sklearn.base import clone

    def build_planted_partition(nodes, rng, *, inside: float = 0.5):
        return nx.planted_partition_graph(2, nodes // 2, inside, 0.05, seed=rng)

    model = clone(ESN(graph=build_planted_partition, nodes=20).set_params(inside=0.9)).fit(
        WAVE, WAVE**2
    )
    assert list(model.graph_.cluster) == [0] * 10 + [1] * 10 and model.graph_.mean_degree > 7
    assert (model.weights_.data < 0).mean() == pytest.approx(0.5, abs=0.15)
    save(model, "m.npz")
    assert load("m.npz").predict(WAVE).tolist() == model.predict(WAVE).tolist()


@pytest.mark.parametrize(
    "argument", ["nets/*.npy", "[nets/a.npy,nets/b.npy]", "nets/a.npy,nets/b*"]
)
def test_matrices_are_swept_and_compared_models_take_their_sizes(cesn, argument):
    Path("nets").mkdir()
    for name, nodes in ("a", 12), ("b", 25):
        np.save(f"nets/{name}.npy", np.random.default_rng(0).normal(size=(nodes, nodes)))
    rows = cesn(ARGUMENTS, f"-m model=custom matrix={argument} compare=[ring] repeats=1").results
    assert rows[["method", "model.matrix", "nodes"]].to_numpy().tolist() == [
        [method, f"nets/{name}.npy", nodes]
        for method in ("custom", "ring")
        for name, nodes in (("a", 12), ("b", 25))
    ]
