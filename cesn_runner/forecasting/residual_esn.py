"""Echo state networks that forecast the errors of a mixture of autoregressions.

The autoregressions carry the trend and the season, which a reservoir cannot extrapolate. Each
network outputs all steps ahead at once, so no error is fed back. If cross-validation finds no
structure in the residuals, the correction is zero.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from cesn_runner.engine.ridge import Readout
from cesn_runner.engine.ridge_selection import (
    ValidationSplit,
    accumulate_samples,
    compute_feature_scatter,
    select_ridge,
)
from cesn_runner.estimators.esn.estimator import ESN
from cesn_runner.forecasting.linear import Autoregression
from cesn_runner.forecasting.origins import Mixture, Origins, get_future_values, sample_origins
from cesn_runner.forecasting.settings import ForecastSettings
from cesn_runner.utils.arrays import Array


class _ReservoirDesign(NamedTuple):
    reads_differences: bool
    leak_rate: float
    input_scale: float


_DESIGNS = (
    _ReservoirDesign(reads_differences=False, leak_rate=1.0, input_scale=0.3),
    _ReservoirDesign(reads_differences=False, leak_rate=1.0, input_scale=1.0),
    _ReservoirDesign(reads_differences=True, leak_rate=1.0, input_scale=0.3),
    _ReservoirDesign(reads_differences=True, leak_rate=0.5, input_scale=0.5),
)
_RELATIVE_RIDGES = np.logspace(-13, 1, 15)  # times the features' scatter
_BAND_EDGES = (8, 32, 128)  # the steps ahead within a band share their ridge and their weight
_FOLD_COUNT = 4
_MAX_NODES = 300
_MAX_ROWS = 8000
_MAX_TARGET_VALUES = 1_000_000
_MAX_CORRECTED_STEPS = 500
_MAX_LINEAR_FEATURES = 8
_MIN_RELATIVE_WEIGHT = 0.03  # of the best autoregression's, for inclusion in the mixture


@dataclass(frozen=True)
class _FeatureExtractor:
    esn: ESN
    reads_differences: bool
    input_mean: float
    input_std: float

    def compute_features(self, series: Array, origins: Origins, linear_forecasts: Array) -> Array:
        """Return the states at the origins, and a few of the linear forecasts from there."""
        inputs = (_make_input(series, self.reads_differences) - self.input_mean) / self.input_std
        states = self.esn.states(inputs)[origins]
        stride = -(-linear_forecasts.shape[1] // _MAX_LINEAR_FEATURES)
        forecasts = linear_forecasts[:, ::stride]
        if self.reads_differences:
            forecasts = forecasts - series[origins, None]
        return np.hstack([states, 0.3 * forecasts / self.input_std])


class _Correction(NamedTuple):
    extractor: _FeatureExtractor
    readout: Readout
    step_weights: Array


@dataclass(frozen=True)
class ResidualESNForecaster:
    """A mixture of autoregressions, and the networks that correct its first steps."""

    linear: Mixture
    corrections: tuple[_Correction, ...] = ()

    def predict_from_origins(self, series: Array, origins: Origins, steps: int) -> Array:
        linear_forecasts = self.linear.predict_from_origins(series, origins, steps)
        forecasts = linear_forecasts.copy()
        for extractor, readout, step_weights in self.corrections:
            corrected = np.s_[:, : len(step_weights)]
            features = extractor.compute_features(series, origins, linear_forecasts[corrected])
            forecasts[corrected] += step_weights * (features @ readout.weights + readout.intercept)
        return forecasts


def mix_autoregressions(models: list[Autoregression], sample_count: int, steps: int) -> Mixture:
    """Weight the `models`, which are sorted best first, by a power of their inverse errors."""
    # With more independent forecasts behind the errors, the weight concentrates on the best model.
    exponent = max(3, sample_count / steps / 6)
    errors = np.array([model.validation_error for model in models])
    weights = (errors[0] / errors) ** exponent
    weights = weights[weights > _MIN_RELATIVE_WEIGHT]
    return Mixture([model.recursion for model in models[: len(weights)]], weights / weights.sum())


def fit_residual_esn(
    series: Array, steps: int, models: list[Autoregression], settings: ForecastSettings
) -> ResidualESNForecaster:
    """Fit networks to the errors of the mixed `models` on a standardized series."""
    linear = mix_autoregressions(models, len(series), steps)
    corrected_steps = min(steps, len(series) // 4, _MAX_CORRECTED_STEPS)
    filter_length = max(len(model.differencing.taps) for model in models[: len(linear.members)])
    washout = min(filter_length + min(len(series) // 10, 50), len(series) // 2)
    max_rows = min(_MAX_ROWS, _MAX_TARGET_VALUES // corrected_steps)
    origins = sample_origins(washout, len(series) - corrected_steps, max_rows)
    linear_forecasts = linear.predict_from_origins(series, origins, corrected_steps)
    residuals = get_future_values(series, origins, corrected_steps) - linear_forecasts

    corrections = []
    for extractor in _build_extractors(series, settings):
        features = extractor.compute_features(series, origins, linear_forecasts)
        corrections.append(_Correction(extractor, *_fit_readout(features, residuals, origins)))
    # The uncorrected forecast has weight 1 before normalization.
    total_weights = 1 + sum(correction.step_weights for correction in corrections)
    normalized = (
        correction._replace(step_weights=correction.step_weights / total_weights)
        for correction in corrections
        if correction.step_weights.any()
    )
    return ResidualESNForecaster(linear, tuple(normalized))


def _build_extractors(series: Array, settings: ForecastSettings) -> list[_FeatureExtractor]:
    nodes = int(np.clip(len(series) // 4, 30, _MAX_NODES))
    esns = _build_reservoirs(nodes, settings.seed, settings.jobs)
    extractors = []
    for esn, design in zip(esns, _DESIGNS, strict=True):
        inputs = _make_input(series, design.reads_differences)
        input_std = inputs.std() + 1e-9  # a constant series is valid here
        extractors.append(
            _FeatureExtractor(esn, design.reads_differences, inputs.mean(), input_std)
        )
    return extractors


@lru_cache(maxsize=64)  # short series of one batch share a few sizes
def _build_reservoirs(nodes: int, seed: int, jobs: int | None) -> list[ESN]:
    """Build one reservoir per design, for a standardized input."""
    seeds = np.random.SeedSequence(seed).spawn(len(_DESIGNS))
    return [
        ESN(
            nodes=nodes,
            degree=5,
            leak_rate=design.leak_rate,
            spectral_radius=0.8,
            input_scale=design.input_scale,
            bias=0.0,
            bias_spread=0.7,
            scaling=(0.0, 1.0),
            random_state=design_seed,
            n_jobs=jobs,
        ).build(np.array([-1.0, 1.0]))
        for design_seed, design in zip(seeds, _DESIGNS, strict=True)
    ]


def _make_input(series: Array, reads_differences: bool) -> Array:
    return np.diff(series, prepend=series[0]) if reads_differences else series


def _fit_readout(features: Array, residuals: Array, origins: Origins) -> tuple[Readout, Array]:
    """Cross-validate a readout in each band of steps, and return it with each step's weight.

    It has no intercept of its own, since the autoregressions determine the drift. The weight is 0
    unless the error falls by more than chance would explain.
    """
    row_count, steps = residuals.shape
    gap = min(steps, np.ptp(origins) // 8)  # nearby origins have overlapping targets
    splits = []
    for held_out in np.array_split(np.arange(row_count), _FOLD_COUNT):
        is_training = (origins < origins[held_out[0]] - gap) | (
            origins > origins[held_out[-1]] + gap
        )
        training = accumulate_samples(features[is_training], residuals[is_training])
        validation = accumulate_samples(features[held_out], residuals[held_out])
        splits.append(ValidationSplit(training, validation))
    sums = accumulate_samples(features, residuals)
    ridges = (compute_feature_scatter(sums) + 1e-12) * _RELATIVE_RIDGES

    weights = np.zeros((features.shape[1], steps))
    step_weights = np.zeros(steps)
    for start, stop in pairwise([0, *(edge for edge in _BAND_EDGES if edge < steps), steps]):
        band = slice(start, stop)
        ridge, error = select_ridge(splits, ridges, outputs=band, add_target_mean=False)
        gain = np.sum(residuals[:, band] ** 2) / (error + 1e-20)
        # Forecasts h steps ahead overlap, so the rows hold about row_count / h independent errors.
        independent_count = row_count / ((start + 1 + stop) / 2)
        if gain > 1 + 4 / independent_count:
            weights[:, band] = sums.solve(ridge, band).weights
            step_weights[band] = gain**4
    return Readout(weights, -features.mean(axis=0) @ weights), step_weights
