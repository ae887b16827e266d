import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.base import clone, is_classifier
from sklearn.model_selection import GridSearchCV

from cesn_runner import ESN, ESNClassifier, UserError, load, save
from cesn_runner.estimators.classifier.pooling import pool_states, sample_thresholds
from cesn_runner.registry.parameters import get_parameter_specs
from cesn_runner.signal.sequences import SequenceDataset
from cesn_runner.tasks.classify import split_stratified

SPEEDS = {"slow": 0.3, "middle": 0.7, "fast": 1.4}
SMALL_ARGUMENTS = "model.nodes=40 model.degree=4 repeats=2 jobs=1"


def make_tones(count, seed=0):
    rng, labels = np.random.default_rng(seed), list(SPEEDS) * (count // 3)
    times = [np.arange(rng.integers(30, 90)) + rng.uniform(0, 50) for _ in labels]
    waves = [np.sin(SPEEDS[label] * t) for label, t in zip(labels, times, strict=True)]
    return [wave + rng.normal(0, 0.2, len(wave)) for wave in waves], labels


def make_switching_signal(seed):
    labels = np.repeat(np.random.default_rng(seed).permutation(20) % 2, 100)
    return np.sin(np.cumsum(np.where(labels, 0.9, 0.3))), labels


@pytest.fixture
def class_directories(cesn, tmp_path):
    for index, (signal, label) in enumerate(zip(*make_tones(30), strict=True)):
        (tmp_path / "takes" / label).mkdir(parents=True, exist_ok=True)
        np.savetxt(tmp_path / "takes" / label / f"{index}.csv", signal, header="x", comments="")


@given(st.lists(st.integers(1, 300), min_size=2, max_size=12))
@settings(max_examples=15)
def test_pooled_features_equal_their_definitions_on_each_sequence_alone(lengths):
    rng = np.random.default_rng(0)
    sequences = [rng.normal(index, 1, (length, 2)) for index, length in enumerate(lengths)]
    model = ESN(nodes=12, degree=3, spectral_radius=0.5, standardize=False).build(sequences)
    reservoir = model.network_.reservoir
    thresholds = sample_thresholds(reservoir, sequences, 2, rng)
    all_states = model.states(sequences)
    distances = np.abs(np.concatenate(all_states)[:, None] - thresholds)
    assert distances.min(axis=0).max() < 1e-8  # each threshold is a state of its node
    features = pool_states(reservoir, sequences, thresholds, jobs=2)
    all_statistics = pool_states(reservoir, sequences, None, jobs=1)
    for states, actual, actual_statistics in zip(all_states, features, all_statistics, strict=True):
        excess = np.vstack([np.zeros(12), states])[:, None] - thresholds
        is_above = excess > 0
        mean_excess = np.sum(excess[1:], 0, where=is_above[1:]) / np.maximum(is_above[1:].sum(0), 1)
        crossing_rate = np.mean(is_above[1:] & ~is_above[:-1], axis=0)
        statistics = [states[-1], states.mean(0), states.std(0), states.max(0), states.min(0)]
        np.testing.assert_allclose(actual, [*mean_excess, *crossing_rate], atol=1e-7)
        np.testing.assert_allclose(actual_statistics, statistics, atol=1e-7)


def test_timescales_span_the_sequence_length():
    sequences = list(np.random.default_rng(0).normal(size=(6, 80)))
    model = ESNClassifier(graph="er_cesn", nodes=40, clusters=4, leak_rate=0.8)
    leak_rates = model.fit(sequences, [0, 1] * 3).model_.reservoir.leak
    np.testing.assert_allclose(leak_rates, np.repeat([0.8, 0.4, 0.2, 0.1], 10))


def test_fit_batch_gives_the_scores_that_fit_gives():
    sequences, labels = make_tones(12)
    model = ESNClassifier(nodes=30).fit(sequences, labels)
    rows = np.equal.outer(labels, model.classes_).astype(float)
    targets = [np.tile(row, (len(x), 1)) for row, x in zip(rows, sequences, strict=True)]
    batch = [clone(model)]
    ESNClassifier.fit_batch(batch, SequenceDataset.from_arrays(sequences, targets))
    np.testing.assert_allclose(batch[0].predict_proba(sequences), model.predict_proba(sequences))


@pytest.mark.parametrize("graph", ["random", "ba_cesn", "deep", "ring"])
def test_sequences_of_any_length_and_offset_are_classified_on_any_graph(graph):
    (X, y), (test_input, test_labels) = make_tones(45), make_tones(30, seed=1)
    X, test_input = ([5e4 + 1e-2 * item for item in sequences] for sequences in (X, test_input))
    model = ESNClassifier(graph=graph, nodes=100).fit(X, y)
    probabilities = model.predict_proba(test_input)
    assert model.score(test_input, test_labels) > 0.95
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    assert (model.classes_[probabilities.argmax(axis=1)] == model.predict(test_input)).all()
    np.testing.assert_allclose(model.predict_proba(test_input[3:4]), probabilities[3:4], atol=1e-7)


def test_probabilities_are_low_for_random_labels():
    X, y = make_tones(150)
    model = ESNClassifier(nodes=60).fit(X, np.random.default_rng(0).permutation(y))
    assert model.predict_proba(make_tones(60, seed=1)[0]).max(axis=1).mean() < 0.5


def test_one_example_per_class_is_fitted():
    assert ESNClassifier(nodes=60).fit(*make_tones(3)).score(*make_tones(3)) == 1


def test_sample_label_depends_only_on_the_past_and_the_delay():
    (x, y), (test_input, test_labels) = make_switching_signal(0), make_switching_signal(1)
    model = ESNClassifier(nodes=60, delay=5).fit(x, y)
    assert model.score(test_input, test_labels) > 0.95
    log_odds = model.decision_function(test_input)
    np.testing.assert_allclose(
        model.decision_function(test_input[:500])[:495], log_odds[:495], atol=1e-6
    )
    multiple = ESNClassifier(nodes=60).fit([x, test_input[:700]], [y, test_labels[:700]])
    assert [len(item) for item in multiple.predict([test_input, x[:10]])] == [2000, 10]


def test_grid_search_over_graph_parameters_works():
    model = ESNClassifier(graph="er_cesn", nodes=40, degree=4)
    assert is_classifier(model) and clone(model).degree == 4
    search = GridSearchCV(model, {"clusters": [2, 4]}, cv=3, scoring="neg_log_loss")
    assert search.fit(*make_tones(30)).best_estimator_.score(*make_tones(30, seed=1)) > 0.9


def test_2d_and_3d_arrays_of_sequences_agree():
    X, y = make_tones(30)
    table = np.array([np.resize(item, 40) for item in X])
    rows = ESNClassifier(nodes=40, per="sequence").fit(pd.DataFrame(table), pd.Series(y))
    block = ESNClassifier(nodes=40).fit(table[:, :, None], y)
    np.testing.assert_allclose(rows.predict_proba(table), block.predict_proba(list(table)))
    with pytest.raises(UserError, match='per="sequence"'):
        ESNClassifier().fit(table, y)


@pytest.mark.parametrize(
    "data", [make_tones(12), make_switching_signal(0)], ids=["sequence", "sample"]
)
def test_saved_classifier_predicts_the_same(data, tmp_path):
    model = ESNClassifier(graph="er_cesn", nodes=40, clusters=2).fit(*data)
    save(model, tmp_path / "model.npz")
    loaded = load(tmp_path / "model.npz")
    np.testing.assert_array_equal(loaded.predict(data[0]), model.predict(data[0]))
    np.testing.assert_array_equal(loaded.predict_proba(data[0]), model.predict_proba(data[0]))


@pytest.mark.parametrize(
    ("parameters", "labels", "message"),
    [
        ({}, ["a"] * 6, "1 class"),
        ({}, [0, 1], "2 labels, where 6"),
        ({}, np.linspace(0, 1, 6), "continuous"),
        ({}, ["a", "b", None] * 2, "missing"),
        ({"delay": 2}, [0, 1] * 3, "delay is for"),
        ({"washout": 2}, [0, 1] * 3, "unknown parameter 'washout'"),
        ({"clusters": 2}, [0, 1] * 3, "not used by"),
        ({"ridge": -1}, [0, 1] * 3, "ridge"),
    ],
)
def test_invalid_labels_or_parameters_are_rejected(parameters, labels, message):
    with pytest.raises(UserError, match=message):
        ESNClassifier(nodes=30, **parameters).fit(make_tones(6)[0], labels)


@given(st.lists(st.integers(2, 30), min_size=2, max_size=5), st.floats(0.05, 0.9))
def test_stratified_split_keeps_the_class_proportions(sizes, fraction):
    targets = list(np.repeat(np.eye(len(sizes)), sizes, axis=0)[:, None])
    head, tail = (
        sum(part.targets)[0]
        for part in split_stratified(SequenceDataset(targets, targets), fraction)
    )
    assert (head + tail == sizes).all() and head.min() >= 1 and tail.min() >= 1
    assert np.abs(tail - fraction * np.array(sizes)).max() <= 1


def test_sweep_accuracies_match_the_confusion_matrices(cesn, class_directories):
    run = cesn("-m task=classify input=takes model=random,er_cesn validate=true", SMALL_ARGUMENTS)
    counts = pd.read_csv(run.run_directory / "confusion.csv")
    assert (counts.groupby(["method", "true"])["count"].sum() == 2 * 2).all()
    correct = counts[counts.true == counts.predicted].groupby("method")["count"].sum()
    np.testing.assert_allclose(correct / 12, run.results.groupby("method").accuracy.mean())
    assert (
        run.results.validation_accuracy.min() > 0.8
        and (run.run_directory / "confusion.png").exists()
    )
    repeated = cesn(f"config={run.run_directory}/config.yaml plots=false")
    pd.testing.assert_frame_equal(repeated.results, run.results)


def test_task_is_tunable_and_has_the_defaults_of_the_classifier(cesn, class_directories):
    tuned = cesn(
        "tune task=classify input=takes model=random trials=3 plots=false", SMALL_ARGUMENTS
    )
    assert tuned.results.accuracy.min() > 0.8
    printed = cesn("task=classify input=takes model=random --cfg").out
    for name in ("nodes", "leak_rate", "spectral_radius", "input_scale", "bias", "bias_spread"):
        assert f"{name}: {get_parameter_specs(ESNClassifier)[name].default}\n" in printed


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("input=takes/slow", "one directory per class"),
        ("input=takes test_input=takes/", "both input and test_input"),
        ("input=takes test_input=other.ts", "has the class z"),
        ("input=torn.ts", "torn.ts, line 2: it has missing values"),
        ("input=takes model.washout=5", "model.washout is not used"),
    ],
)
def test_invalid_task_input_is_rejected(cesn, class_directories, tmp_path, arguments, message):
    (tmp_path / "other.ts").write_text("@data\n1,2,3:z\n")
    (tmp_path / "torn.ts").write_text("@data\n1,?,3:z\n")
    assert message in cesn("task=classify", arguments, status=2).err


def test_japanese_vowels_accuracy_is_above_98_percent(cesn, real_data):
    files = real_data / "series/JapaneseVowels"
    arguments = f"task=classify input={files}_TRAIN.ts test_input={files}_TEST.ts model=random"
    assert cesn(arguments, "repeats=2 plots=false jobs=1").results.accuracy.mean() > 0.98
