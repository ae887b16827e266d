"""`tune` and `tune=true`, through the command line."""

import json
from dataclasses import replace
from functools import wraps
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

from cesn_runner.config.groups import describe_group_options
from cesn_runner.experiment import worker
from cesn_runner.experiment.run_directory import RunDirectory
from cesn_runner.registry.components import get_component
from cesn_runner.signal.sequences import SequenceDataset

SMALL = (
    "task=denoise_gaussian task.train_steps=1500 task.test_steps=500 repeats=2 compare=[] "
    "plots=false jobs=1"
)
TUNE = f"tune {SMALL} search_repeats=1"
MODEL = "model=er_cesn model.nodes=40 model.clusters=4"
FIXED_RESERVOIR = "model.nodes=20 model.degree=4 model.spectral_radius=0.5"


def read_table(directory, name):
    return pd.read_csv(directory / f"{name}.csv")


def test_winner_beats_defaults_and_best_yaml_reproduces_its_results(cesn):
    tuned = cesn(TUNE, MODEL, "model.bias=0.3 trials=14 plots=true")
    candidates = read_table(tuned.run_directory, "trials")
    assert list(candidates.query("not finalist")["trial"]) == list(range(1, 15))
    assert {"model.leak_rate", "model.p_in"} < set(candidates)
    assert not {"model.bias", "model.clusters", "model.nodes"} & set(candidates)
    (winner,) = candidates.query("winner").to_dict("records")
    stable_finalists = candidates.query("finalist and stable")
    assert winner["validation_nrmse"] == stable_finalists["validation_nrmse"].min()
    best = yaml.safe_load((tuned.run_directory / "best.yaml").read_text())["model"]
    assert best["leak_rate"] == pytest.approx(winner["model.leak_rate"])
    assert best["bias"] == 0.3
    assert read_table(tuned.run_directory, "importances")["importance"].sum() == pytest.approx(1)

    repeated = cesn(f"config={tuned.run_directory / 'best.yaml'} plots=false")
    np.testing.assert_allclose(repeated.results["nrmse"], tuned.results["nrmse"], rtol=1e-6)
    untuned = cesn(SMALL, MODEL, "model.bias=0.3")
    assert tuned.results["nrmse"].mean() < untuned.results["nrmse"].mean()

    (tuned.run_directory / "tuning.png").unlink()
    cesn("plot", tuned.run_directory)
    assert (tuned.run_directory / "tuning.png").exists()


def test_search_is_independent_of_test_data(cesn, monkeypatch):
    expected = cesn(TUNE, MODEL, "trials=4").run_directory
    task = get_component("task", "denoise_gaussian")

    @wraps(task.factory)
    def negate_test_targets(*arguments, **parameters):
        data = negate_test_targets.__wrapped__(*arguments, **parameters)
        return replace(data, test=SequenceDataset(data.test.inputs, [-data.test.targets[0]]))

    monkeypatch.setitem(vars(task), "factory", negate_test_targets)
    negated = cesn(TUNE, MODEL, "trials=4")
    pd.testing.assert_frame_equal(
        read_table(negated.run_directory, "trials"), read_table(expected, "trials")
    )
    assert negated.results["nrmse"].min() > 1.5


def test_searches_and_test_use_disjoint_seeds(cesn, monkeypatch):
    test_seeds, search_seeds = set(), set()
    make_trial_estimator = worker.make_trial_estimator

    def record_seed(method, task, *arguments):
        estimator = make_trial_estimator(method, task, *arguments)
        (search_seeds if task.get("on_validation") else test_seeds).add(estimator.random_state)
        return estimator

    monkeypatch.setattr(worker, "make_trial_estimator", record_seed)
    cesn(TUNE, "model=random", FIXED_RESERVOIR, "trials=2 repeats=6 searches=2")
    assert len(test_seeds) == 6
    assert len(search_seeds) > 4
    assert test_seeds.isdisjoint(search_seeds)


def test_interrupted_search_resumes_to_same_result_on_more_cores(cesn, monkeypatch):
    expected = cesn(TUNE, MODEL, "trials=16").run_directory
    store_results = RunDirectory.store_results
    stored_batches = []

    def store_until_interrupted(run_directory, results):
        stored_batches.append(results)
        if len(stored_batches) == 11:
            raise KeyboardInterrupt
        store_results(run_directory, results)

    monkeypatch.setattr(RunDirectory, "store_results", store_until_interrupted)
    assert "cesn resume" in cesn(TUNE, MODEL, "trials=16 output_dir=interrupted", status=130).err
    (directory,) = Path("interrupted").iterdir()
    assert "The search is unfinished" in cesn("plot", directory).err
    assert len(read_table(directory, "trials")) == 8
    assert not (directory / "best.yaml").exists()

    cesn("resume", directory, "jobs=2")
    journals = [(path / "trials.jsonl").read_text() for path in (directory, expected)]
    assert journals[0].count("\n") == journals[1].count("\n")
    for name in ("trials", "results"):
        pd.testing.assert_frame_equal(read_table(directory, name), read_table(expected, name))


def test_listed_values_are_choices_and_compared_models_are_tuned_equally(cesn):
    arguments = "model.nodes=30 model.clusters=2,3 task.delay=0,12 compare=[random] trials=8"
    output = cesn(TUNE, "model=er_cesn", arguments)
    candidates = read_table(output.run_directory, "trials").query("not finalist")
    assert candidates.groupby("method").size().to_dict() == {"er_cesn": 8, "random": 8}
    assert set(candidates["model.clusters"].dropna()) == {2, 3}
    assert set(candidates["task.delay"]) == {0, 12}
    assert "1 search of 8 candidates for each setting: er_cesn, random." in output.out


def test_winner_at_a_bound_of_its_range_is_noted(cesn):
    output = cesn(TUNE, "model=random", FIXED_RESERVOIR, "model.ridge=interval(1e3,1e5) trials=1")
    assert "Winners at a bound of their range, of 1: ridge=1000 (1)." in output.out


def test_model_compared_with_best_yaml_is_tuned_unless_disabled(cesn):
    tuned = cesn(TUNE, "model=er_cesn model.clusters=2", FIXED_RESERVOIR, "trials=3")
    arguments = f"config={tuned.run_directory}/best.yaml compare=[random]"
    output = cesn(arguments)
    assert "er_cesn has the values of an earlier search" in output.out
    assert "1 search of 3 candidates for each setting: random." in output.out
    assert list(output.results["nrmse"][:2]) == pytest.approx(list(tuned.results["nrmse"]))
    assert "tuned.leak_rate" not in cesn(arguments, "tune=false").results


def test_sweep_tunes_each_setting_and_pairs_methods_by_search(cesn):
    output = cesn(
        "-m",
        SMALL,
        FIXED_RESERVOIR,
        "model=er_cesn model.clusters=2,4 compare=[random,wiener] tune=true trials=3 searches=2",
        "search_repeats=1 repeats=5 model.bias=interval(2,3)",
    )
    results = output.results
    assert len(results) == 4 * 5
    assert (results["search"] == results["repeat"] % 2).all()
    assert not {"tuned.clusters", "tuned.degree", "tuned.spectral_radius"} & set(results)
    assert results.query("method == 'wiener'")["tuned.leak_rate"].isna().all()
    candidates = read_table(output.run_directory, "trials").query("not finalist")
    assert len(candidates) == 3 * 2 * 3
    assert candidates["model.bias"].between(2, 3).all()

    summary = read_table(output.run_directory, "summary").set_index("method")
    means = results.groupby("method")["nrmse"].mean()
    assert summary["ratio"]["wiener"] == pytest.approx(means["wiener"] / means["random"])
    assert "Not tuned, for lack of a search space: wiener." in output.out
    repeated = cesn(f"config={output.run_directory}/config.yaml reuse={output.run_directory}")
    pd.testing.assert_frame_equal(repeated.results, results)


def test_spectral_radius_is_reduced_until_new_reservoirs_are_stable(cesn):
    arguments = (
        "model=random model.nodes=30 model.degree=6 model.leak_rate=0.2 model.input_scale=0.01 "
        "model.bias=0 model.bias_spread=0 model.ridge=1e-6 repeats=20"
    )
    # The only candidate has a radius of 1.1, at which about half of these reservoirs are bistable.
    Path("start.yaml").write_text(json.dumps({"model": {"name": "random", "spectral_radius": 1.1}}))
    assert cesn(SMALL, arguments, "config=start.yaml").results["unsettled"].sum() >= 4
    results = cesn(TUNE, arguments, "config=start.yaml trials=1").results
    assert not results["unsettled"].any()
    assert results["tuned.spectral_radius"].between(0.7, 1).all()


@pytest.mark.parametrize("model", describe_group_options("model"))
def test_every_model_can_be_tuned(cesn, model):
    np.save("matrix.npy", np.random.default_rng(0).uniform(-1, 1, (20, 20)))
    size = "matrix=matrix.npy" if model == "custom" else "model.nodes=90"
    directory = cesn(TUNE, f"model={model}", size, "trials=3 repeats=1").run_directory
    candidates = read_table(directory, "trials").query("not finalist")
    assert candidates["validation_nrmse"].notna().sum() == 3


def test_search_on_file_is_independent_of_test_fraction(cesn):
    clean = np.sin(0.1 * np.arange(2000))
    noisy = clean + 0.3 * np.random.default_rng(0).standard_normal(2000)
    arguments = (
        "tune task=file column=noisy target=clean model=random model.nodes=30 trials=4 "
        "plots=false compare=[] repeats=1 jobs=1"
    )
    tables = []
    for name, sign in (("same.csv", 1), ("negated.csv", np.repeat([1, -1], [1600, 400]))):
        pd.DataFrame({"noisy": noisy, "clean": sign * clean}).to_csv(name, index=False)
        tables.append(read_table(cesn(arguments, f"input={name}").run_directory, "trials"))
    pd.testing.assert_frame_equal(*tables)
    assert tables[0]["validation_nrmse"].min() < 0.3


def test_failing_candidates_are_skipped(cesn):
    output = cesn(TUNE, "model=random model.nodes=10 model.degree=0.01,4 trials=8")
    candidates = read_table(output.run_directory, "trials")
    assert set(candidates["model.degree"][candidates["validation_nrmse"].isna()]) == {0.01}
    assert "spectral radius is zero" in output.out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("tune trials=0", "trials=0 is not allowed"),
        ("tune n_trials=5", "did you mean trials?"),
        ("tune model=random,ring", "model takes one value"),
        ("tune task.noise_level=1,2", "task.noise_level takes one value"),
        ("tune model.p_in=0.5,1.5", "model.p_in=1.5 is not allowed"),
        ("tune model.bias=tag(log,interval(0,1))", "low must be above 0"),
        ("tune model.washout=50000 trials=2", "no setting could be scored: training needs"),
        ("trials=50", "trials has no effect without tune=true"),
        ("tune=true model.layers=interval(2,4)", "model.layers is not used by er_cesn"),
    ],
)
def test_invalid_request_prints_one_line(cesn, arguments, message):
    first, *others = arguments.split()
    (line,) = cesn(first, SMALL, "model=er_cesn model.nodes=40", *others, status=2).err.splitlines()
    assert message in line
