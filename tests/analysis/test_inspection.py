"""The tables of `inspect`, against independent computations."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import Ridge

from cesn_runner import ESN
from cesn_runner.analysis.ablation import compute_ablation
from cesn_runner.analysis.frequency_response import compute_frequency_response
from cesn_runner.analysis.synchrony import compute_synchrony
from cesn_runner.signal.sequences import SequenceDataset
from cesn_runner.tasks.dataset import Dataset
from tests.support.trials import run_first_repeat

X, X_TEST = np.random.default_rng(0).uniform(-1, 1, (2, 800, 1))
TRAIN, TEST = (SequenceDataset([x], [np.c_[np.roll(x, 2), x**2]]) for x in (X, X_TEST))
SMALL = "task.train_steps=800 task.test_steps=800 model.nodes=36 jobs=1"


def read_tables(directory):
    return {path.stem: pd.read_csv(path) for path in directory.glob("*.csv")}


@pytest.fixture
def inspect_tables(cesn):
    """Run `inspect` without plots and measures, and return its tables."""
    return lambda *arguments: read_tables(
        cesn("inspect plots=false measure=[]", *arguments).run_directory
    )


@pytest.mark.parametrize("embedding", [1, 2])
def test_frequency_response_matches_the_linearized_state_equation(embedding):
    model = ESN(graph="er_cesn", nodes=12, clusters=3, degree=3, spectral_radius=0.9, bias=0.3)
    model.build(np.tile(X, embedding))
    weights = model.weights_.toarray()
    fixed_point = np.zeros(12)
    for _ in range(2000):
        fixed_point += 0.22 * (np.tanh(weights @ fixed_point + 0.3) - fixed_point)
    derivative = 0.22 * (1 - fixed_point[:, None] ** 2)
    jacobian = 0.78 * np.eye(12) + derivative * weights
    reservoir = model.network_.reservoir
    response = compute_frequency_response(reservoir, model.graph_.cluster, embedding, 0.1)
    for frequency, rows in response.groupby("frequency"):
        unit_delay = np.exp(-2j * np.pi * frequency * 0.1)
        drive = derivative * model.input_weights_ @ unit_delay ** np.arange(embedding)
        gains = np.linalg.solve(np.eye(12) - unit_delay * jacobian, drive)
        expected = np.sqrt(np.mean(np.abs(gains.reshape(3, 4)) ** 2, axis=1))
        assert rows["gain"].to_numpy() == pytest.approx(expected, rel=1e-3)


def test_synchrony_is_one_for_equal_frequencies_and_zero_for_others():
    frequencies = np.repeat([0.1, 0.1, 0.37], 3)[:, None]
    states = 2 + np.sin(frequencies * np.arange(2000) + np.arange(9)[:, None])
    states[0] = 0.5  # a constant node is excluded, which leaves groups of 2, 3 and 3
    synchrony = compute_synchrony(states, np.repeat([0, 1, 2], 3))
    expected = np.array([[1, 1, 0], [1, 1, 0], [0, 0, 1]])
    assert synchrony.by_group == pytest.approx(expected, abs=0.02)
    assert synchrony[:3] == pytest.approx((13 / 28, 1, 6 / 21), abs=0.02)


def test_ablation_matches_ridge_regression_on_the_remaining_states():
    model = ESN(graph="deep", nodes=18, degree=9, leak_rate=0.8, ridge=1e-4, washout=0).build(X)
    layers = model.graph_.layer
    dataset = Dataset(TRAIN, TEST, outputs=("a", "b"))
    errors = compute_ablation(model.build_inspectable(TRAIN), layers, dataset)

    def compute_nrmse(mask):
        ridge = Ridge(1e-4).fit(model.states(X)[:, mask], TRAIN.targets[0])
        residuals = ridge.predict(model.states(X_TEST)[:, mask]) - TEST.targets[0]
        return np.sqrt(np.mean(residuals**2, axis=0)) / TEST.targets[0].std(axis=0)

    assert errors["group"].nunique() == 3
    for layer, rows in errors.groupby("group"):
        assert rows["nrmse_without"].to_numpy() == pytest.approx(compute_nrmse(layers != layer))
        assert rows["nrmse_alone"].to_numpy() == pytest.approx(compute_nrmse(layers == layer))


@pytest.mark.parametrize(
    ("arguments", "groups", "group_count"),
    [
        ("task=denoise_gaussian model=deep_cesn model.clusters=2", "auto", 6),
        ("task=observer model=deep_cesn model.clusters=2", "layers", 3),
        ("task=equalize_nonlinear model=neural_gas", "auto", 8),
        ("task=memory_capacity model=ring task.lags=40", "4", 4),
    ],
)
def test_inspect_uses_the_reservoir_of_the_first_repeat(
    inspect_tables, arguments, groups, group_count
):
    tables = inspect_tables(arguments, SMALL, f"groups={groups}")
    errors = tables["left_out"].drop_duplicates("output")["nrmse_all"]
    expected = run_first_repeat(f"{arguments} {SMALL} compare=[]")["nrmse"]
    assert list(errors) == pytest.approx(list(expected), rel=1e-3)
    assert tables["nodes"]["group"].nunique() == group_count
    assert "activity" not in tables
    for endpoint, degree in (("target", "in_degree"), ("source", "out_degree")):
        edge_counts = np.bincount(tables["edges"][endpoint], minlength=36)
        assert list(edge_counts) == list(tables["nodes"][degree])


def test_group_tables_recover_the_parameters_of_the_layers(inspect_tables):
    tables = inspect_tables(
        "task=frequency_filter model=deep model.layers=2 model.degree=8",
        "model.leak_rate=[0.5,0.1] model.spectral_radius=[0.9,0.4]",
        SMALL,
    )
    groups = tables["groups"]
    assert list(groups["timescale"]) == pytest.approx([0.01 / 0.5, 0.01 / 0.1])
    assert list(groups["gain"]) == pytest.approx([0.9, 0.4])
    assert list(groups["input_scale"]) == pytest.approx([1, 0], abs=0.25)
    coupling = tables["coupling"].set_index(["source", "target"])["coupling"]
    forward_weights = tables["edges"].query("source < 18 <= target")["weight"]
    assert coupling[0, 1] == pytest.approx(np.sqrt((forward_weights**2).sum() / 18))
    assert coupling[1, 0] == 0


def test_activity_maps_separate_the_states_of_the_channel(cesn):
    directory = cesn("inspect task=equalize_binary model=som", SMALL).run_directory
    tables = read_tables(directory)
    classes = tables["activity"].drop_duplicates("class")
    assert len(classes) == 8
    assert (classes["mean_target"].abs() > 0.95).all()
    for _, rows in tables["activity"].groupby("class"):
        grid = rows["activity"].to_numpy().reshape(6, 6)
        assert np.corrcoef(grid[1:].ravel(), grid[:-1].ravel())[0, 1] > 0.4
    assert np.hypot(*tables["eigenvalues"].to_numpy().T).max() == pytest.approx(0.5)
    expected = {"wiring", "groups", "frequency_response", "synchrony", "left_out", "activity"}
    assert {path.stem for path in directory.glob("*.png")} == expected


def test_slow_multiscale_clusters_attenuate_high_frequencies(inspect_tables):
    tables = inspect_tables(
        "task=denoise_gaussian model=multiscale_cesn model.stages=1 model.nodes=60",
        "model.clusters=3 model.slowest_leak=0.03 task.train_steps=2800 task.test_steps=800",
    )
    slow, middle, fast = tables["frequency_response"].groupby("group")["gain"].last()
    assert 2 * slow < middle < fast / 2
    assert tables["left_out"]["nrmse_all"].max() < 0.3


def test_chaotic_reservoir_has_no_frequency_response(cesn):
    model = "model=random model.spectral_radius=3 model.nodes=100"
    printed = cesn("inspect task=equalize_binary plots=false", SMALL, model)
    tables = read_tables(printed.run_directory)
    assert tables["frequency_response"]["gain"].isna().all()
    assert tables["measures"]["lyapunov_exponent"].item() > 0
    assert "No frequency response" in printed.out


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("model=random,ring", "one value"),
        ("repeats=3", "does not accept repeats"),
        ("groups=1", "groups=1"),
        ("measure=[modularty]", "modularity"),
        ("model=ring groups=layers", "several layers"),
        ("model=ring model.nodes=6000", "5,000 nodes"),
        ("model=ring model.washout=9000", "washout"),
    ],
)
def test_invalid_arguments_create_no_directory(cesn, tmp_path, arguments, expected):
    assert expected in cesn("inspect task=equalize_binary", SMALL, arguments, status=2).err
    assert not any(tmp_path.iterdir())
