"""The ESN's fit and predict."""

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, TimeSeriesSplit
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from cesn_runner import ESN, UserError

NOISE = np.random.default_rng(0).standard_normal(1500)
CLEAN = np.sin(0.1 * np.arange(1500))
NOISY = CLEAN + 0.3 * NOISE


def make_small_esn(**parameters):
    return ESN(**{"nodes": 40, "degree": 5, "washout": 50, "ridge": 1e-4} | parameters)


def test_readout_equals_ridge_regression_after_padding_and_washout():
    model = make_small_esn(delay=3).fit(NOISY, CLEAN)
    states = model.states(np.pad(np.pad(NOISY, (0, 3), "reflect"), (50, 0), "edge"))[53:]
    ridge = Ridge(1e-4).fit(states[50:-3], CLEAN[50:-3])
    expected = ridge.predict(states)
    length = model.network_.transient_length
    transient = slice(50 if length is None else length)
    expected[transient] = expected[transient].clip(CLEAN.min(), CLEAN.max())
    assert model.predict(NOISY) == pytest.approx(expected, abs=1e-7)
    assert model.output_weights_[0] == pytest.approx(ridge.coef_, abs=1e-5)


@pytest.mark.parametrize("option", ["increment", "direct_link"])
def test_settled_estimates_outside_the_training_range_are_not_clipped(option):
    ramp = 0.01 * np.arange(3000) + np.sin(np.arange(3000) / 5)
    model = ESN(nodes=50, **{option: True}).fit(ramp[:2000], ramp[1:2001])
    errors = np.abs(model.predict(ramp[2500:-1]) - ramp[2501:])
    assert ramp[2501:2601].min() > ramp[:2001].max() + 2
    assert errors[10:100].mean() < 0.5


def test_delay_equals_the_measured_look_ahead():
    model = make_small_esn(delay=4).fit(NOISY, CLEAN)
    changed = NOISY.copy()
    changed[200] += 1
    is_changed = np.abs(model.predict(changed[:300]) - model.predict(NOISY[:300])) > 1e-9
    assert np.argmax(is_changed) == 196


def test_1d_input_is_one_channel_and_predict_is_stateless():
    model = make_small_esn().fit(NOISY[:250], CLEAN[:250])
    first = model.predict(NOISY[:250])
    assert first.shape == (250,)
    assert (model.predict(NOISY[:250]) == first).all()
    assert (
        make_small_esn().fit(NOISY[:250, None], CLEAN[:250, None]).predict(NOISY[:250])[:, 0]
        == first
    ).all()


def test_recordings_in_a_list_are_predicted_independently():
    recordings = [NOISY[:700], NOISY[700:701], NOISY[701:730], NOISY[730:]]
    model = make_small_esn(delay=2).fit(recordings, np.split(CLEAN, [700, 701, 730]))
    for recording, estimate in zip(recordings, model.predict(recordings), strict=True):
        assert estimate == pytest.approx(model.predict(recording), abs=1e-8)


def test_seed_determines_the_model_and_global_state_is_unchanged():
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    first, repeated, other = (
        make_small_esn(random_state=s).fit(NOISY, CLEAN).predict(NOISY) for s in (1, 1, 2)
    )
    assert (first == repeated).all()
    assert not np.allclose(first, other)
    assert (np.random.get_state()[1] == before).all()  # noqa: NPY002


def test_zero_spectral_radius_disables_recurrence():
    model = make_small_esn(spectral_radius=0, leak_rate=1, standardize=False).fit(NOISY, CLEAN)
    expected = np.tanh(NOISY[:, None] * model.input_weights_.T + model.bias)
    assert model.states(NOISY) == pytest.approx(expected, abs=1e-14)


@pytest.mark.parametrize("sample_count", [10, 40])
def test_underdetermined_readout_interpolates_the_targets(sample_count):
    model = make_small_esn(ridge=0, washout=0, leak_rate=1, input_scale=2)
    inputs, targets = NOISE[:sample_count], NOISE[-sample_count:]
    assert model.fit(inputs, targets).predict(inputs) == pytest.approx(targets, abs=1e-4)


@pytest.mark.parametrize(
    ("inputs", "targets", "message"),
    [
        (NOISY[:30], CLEAN[:30], "at least 52 samples"),
        (np.column_stack([NOISY, 0 * NOISY]), CLEAN, "input channel 1 is constant"),
        (NOISY, np.ones(1500), "target channel 0 is constant"),
        (NOISY, CLEAN[:-1], "1500 input and 1499 target"),
        (np.where(np.arange(1500) == 7, np.nan, NOISY), CLEAN, "sample 7"),
    ],
)
def test_invalid_signal_error_names_the_cause(inputs, targets, message):
    with pytest.raises(UserError, match=message):
        make_small_esn().fit(inputs, targets)


def test_clone_pipeline_and_grid_search_work():
    with pytest.raises(NotFittedError):
        clone(make_small_esn().fit(NOISY, CLEAN)).predict(NOISY)
    search = GridSearchCV(
        make_pipeline(StandardScaler(), make_small_esn()),
        {"esn__ridge": [1e6, 1e-3]},
        cv=TimeSeriesSplit(3),
    ).fit(NOISY[:, None], CLEAN)
    assert search.best_params_ == {"esn__ridge": 1e-3}
    assert search.score(NOISY[:, None], CLEAN) > 0.9  # the noisy input scores 0.82
