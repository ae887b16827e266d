"""The steps of the multiscale network, against explicit regressions and known answers."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from cesn_runner import load, save
from cesn_runner.denoising.multiscale.examples import Mixtures, split_into_folds
from cesn_runner.denoising.multiscale.extension import extend_signal, fit_predictor
from cesn_runner.denoising.multiscale.normalization_fitting import fit_equivariant_normalization
from cesn_runner.denoising.multiscale.repetitions import (
    compute_match_statistics,
    extract_run_content,
)
from cesn_runner.denoising.multiscale.validation import fit_validated_readout
from cesn_runner.engine.ridge_selection import accumulate_samples
from cesn_runner.signal.sequences import SequenceDataset
from tests.denoising.multiscale.signals import (
    NOISY_SINES,
    SINES,
    SPIKE,
    TIME,
    WAVE,
    compute_nrmse,
    make_model,
)


def test_cross_validation_equals_explicit_regressions():
    rng = np.random.default_rng(0)
    features = rng.standard_normal((5, 80, 6)) + 3
    targets = features[..., :2] + rng.standard_normal((5, 80, 2))
    folds = list(map(accumulate_samples, features, targets, strict=True))
    readout, _, ratio = fit_validated_readout(folds, 0.5, 400)
    designs = np.concatenate([features, np.ones((5, 80, 1))], axis=2)

    def solve_ridge(kept):
        x, y = designs[kept].reshape(-1, 7), targets[kept].reshape(-1, 2)
        return np.linalg.solve(x.T @ x + np.diag([0.5] * 6 + [0]), x.T @ y)

    errors = [designs[k] @ solve_ridge(np.arange(5) != k) - targets[k] for k in range(5)]
    assert ratio == pytest.approx(np.linalg.norm(errors) / np.linalg.norm(targets), rel=1e-8)
    np.testing.assert_allclose(readout.weights, solve_ridge(np.arange(5))[:-1], atol=1e-9)


@given(st.lists(st.integers(1, 3000), min_size=1, max_size=12).filter(lambda n: sum(n) >= 10))
def test_folds_partition_the_samples_and_leave_training_data(lengths):
    folds, use_counts = split_into_folds(lengths), [np.zeros(length) for length in lengths]
    for segment in (segment for fold in folds for segment in fold):
        segment.select_samples(use_counts)[:] += 1
    assert (np.concatenate(use_counts) == 1).all()
    assert max(sum(segment.length for segment in fold) for fold in folds) <= 0.8 * sum(lengths)


def test_recordings_of_similar_length_are_not_split():
    folds = split_into_folds([900, 1000, 1100, 1000, 950, 1000, 1000])
    assert len(folds) == 5 and sum(map(len, folds)) == 7


def test_mixtures_are_redrawn_at_the_given_snr_from_disjoint_folds():
    """The noise's period tells which fifth of its recording a mixture came from."""
    noise = np.concatenate([np.sin(np.arange(1000) * np.pi * k / 10) for k in (1, 3, 5, 7, 9)])
    mixtures, rng = Mixtures.from_arrays(SINES[:5000], noise, 6), np.random.default_rng(0)
    first, second = mixtures.draw_folds(30_000, rng), mixtures.draw_folds(30_000, rng)
    for fold, examples in enumerate(first):
        added = [e.signal - e.target for e in examples if (e.signal != e.target).any()]
        assert {np.abs(np.fft.rfft(part[:, 0])).argmax() for part in added} == {50 + 100 * fold}
        assert np.std(added) == pytest.approx(SINES.std() / 2, rel=0.03)
    assert not np.allclose([e.signal for e in first[0]], [e.signal for e in second[0]])


def test_match_statistics_reduce_noise_by_the_root_of_the_match_count():
    noisy, clean = NOISY_SINES[:5000] - SINES[:5000], np.tile(np.r_[SPIKE + WAVE, np.zeros(59)], 50)
    signal_mean, estimate_mean, estimate_std = compute_match_statistics(clean + noisy, clean, 100)
    assert signal_mean.std() == pytest.approx(0.3 / math.sqrt(12), rel=0.25)
    assert np.abs(estimate_mean).max() < 1e-3 and estimate_std.max() < 1e-2


def test_run_content_is_complete_for_a_run_and_small_for_one_repetition():
    estimate, bump = np.tile(np.r_[SPIKE, np.zeros(59)], 40), np.r_[np.diff(WAVE), np.zeros(60)]
    for repeats, fraction in (np.arange(10, 25), 1), ([17], 2 / 15):
        removed = np.outer(np.isin(range(40), repeats), bump).ravel()
        restored = extract_run_content(removed, estimate, 100)[1700:1800]
        assert restored @ bump / (bump @ bump) == pytest.approx(fraction, rel=0.15)


def test_hum_is_removed_at_any_amplitude_only_if_it_was_noise_in_training(tmp_path):
    hum, fit = np.sin(TIME * np.pi / 5), make_model(stages=1, nodes=20).fit
    save(fit((NOISY_SINES + 0.2 * hum)[:4000], SINES[:4000], rate=500), tmp_path / "m.npz")
    strong = 30 * hum + 9 * np.sin(TIME * 3 * np.pi / 5)
    assert compute_nrmse(load(tmp_path / "m.npz").predict(NOISY_SINES + strong), SINES) < 0.2
    model = fit((NOISY_SINES + hum)[:4000], (SINES + hum)[:4000], rate=500)
    assert compute_nrmse(model.predict(NOISY_SINES + hum), SINES + hum) < 0.2


def test_extension_continues_a_sine_at_both_ends():
    sine = np.sin(0.1 * np.arange(-256, 20_256))[:, None]
    extended = extend_signal(sine[256:-256], fit_predictor([sine[256:-256]]))
    np.testing.assert_allclose(extended, sine, atol=0.05)


def test_steps_between_joined_recordings_do_not_change_the_wiener_filter():
    rng = np.random.default_rng(0)
    clean = np.convolve(rng.normal(size=120_000), np.hanning(200), "same")[:, None]
    noisy = clean + rng.normal(size=clean.shape)
    levels = np.repeat(rng.normal(0, 3 * clean.std(), 10), 12_000)[:, None]
    responses = [
        fit_equivariant_normalization(
            SequenceDataset([signal], [clean]), np.ones(1), False
        ).wiener_response
        for signal in (noisy, noisy + levels)
    ]
    np.testing.assert_allclose(responses[1][2:15], responses[0][2:15], atol=0.25)
