"""Forecasts that are linear in the past: persistence, the seasonal naive and autoregressions."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from cesn_runner.engine.compilation import compile_kernel
from cesn_runner.forecasting.origins import Origins, get_future_values, sample_origins
from cesn_runner.signal.autoregression import LagRegression
from cesn_runner.utils.arrays import Array

_MAX_ORDER = 100
_MAX_ROWS = 10_000
_MAX_ORIGINS = 1000
_MAX_BLOCK_VALUES = 2_000_000  # in the windows that are held in memory at once
_MAX_GROWTH_PER_STEP = 1000.0  # of the impulse response
_OUTLIER_FACTOR = 10  # times the 90th percentile of the distance from the median
_RESOLUTION = 1e-10  # in standard deviations; a smaller residual is rounding error


@dataclass(frozen=True, eq=False)
class LinearRecursion:
    """The model ``x[t] = intercept + coefficients @ (x[t-1], x[t-2], ...)``."""

    coefficients: Array
    intercept: float = 0.0

    def compute_direct_weights(self, steps: int) -> tuple[Array, Array]:
        """Return, for each step ahead, the weights of the newest samples and an intercept."""
        return _unroll_recursion(np.ascontiguousarray(self.coefficients), self.intercept, steps)

    def predict_from_origins(self, series: Array, origins: Origins, steps: int) -> Array:
        weights, intercepts = self.compute_direct_weights(steps)
        lags = np.arange(len(self.coefficients))
        block_size = max(_MAX_BLOCK_VALUES // len(lags), 1)
        forecasts = np.empty((len(origins), steps))
        for start in range(0, len(origins), block_size):
            block = slice(start, start + block_size)
            windows = series.take(origins[block, None] - lags, mode="clip")
            forecasts[block] = windows @ weights.T
        return forecasts + intercepts

    def compute_impulse_response(self, steps: int) -> Array:
        """Return the effect of a unit shock on its own sample and the following ones."""
        return _compute_impulse_response(np.ascontiguousarray(self.coefficients), steps)

    def is_explosive(self, steps: int) -> bool:
        return not np.abs(self.compute_impulse_response(steps)).max() < _MAX_GROWTH_PER_STEP * steps


@dataclass(frozen=True)
class Differencing:
    """The filter that is applied to a series before an autoregression is fitted to it."""

    first_difference: bool = False
    season_length: int = 1
    season_count: int = 0  # subtract the mean of the same phase in this many earlier seasons
    fit_intercept: bool = True

    @property
    def taps(self) -> Array:
        taps = np.zeros(self.season_length * self.season_count + 1)
        taps[0] = 1.0
        taps[self.season_length :: self.season_length] = -1 / max(self.season_count, 1)
        return np.convolve(taps, [1, -1]) if self.first_difference else taps


@dataclass(frozen=True, eq=False)
class Autoregression:
    """A fitted autoregression. Its `recursion` includes the differencing."""

    recursion: LinearRecursion
    order: int
    differencing: Differencing
    validation_error: float = 1.0  # the mean squared error on held-out samples


def make_seasonal_naive(season: int | None) -> LinearRecursion:
    """Forecast the sample one season earlier. Without a season, this is persistence."""
    coefficients = np.zeros(season or 1)
    coefficients[-1] = 1.0
    return LinearRecursion(coefficients)


def fit_autoregressions(
    recordings: list[Array], steps: int, season: int | None
) -> list[Autoregression]:
    """Fit one autoregression per differencing to standardized recordings of one process.

    They are sorted by their validation error, the lowest first. For validation, each is fitted to
    the first 3/6, 4/6 and 5/6 of the recordings, and forecasts from origins in the next sixth.
    """
    min_length = min(map(len, recordings))
    validated_steps = min(steps, max(min_length // 4, 1))
    prefixes = [
        [series[: len(series) * sixths // 6] for series in recordings] for sixths in (3, 4, 5, 6)
    ]
    max_origins = min(_MAX_ORIGINS, _MAX_BLOCK_VALUES // validated_steps) // len(recordings) + 1
    cases = []
    for fold, (training, extended) in enumerate(pairwise(prefixes)):
        for series, known, longer in zip(recordings, training, extended, strict=True):
            origins = sample_origins(len(known) - 1, len(longer) - 1, max_origins)
            cases.append((fold, series, origins))
    truth = np.concatenate(
        [get_future_values(series, origins, validated_steps) for _, series, origins in cases]
    )
    is_known = np.isfinite(truth)

    models = []
    for differencing in _list_differencings(min_length // 2, season):
        fits = [_fit_autoregression(prefix, differencing, season) for prefix in prefixes]
        if any(fit.recursion.is_explosive(steps) for fit in fits):
            continue
        forecasts = [
            fits[fold].recursion.predict_from_origins(series, origins, validated_steps)
            for fold, series, origins in cases
        ]
        error = np.mean((np.concatenate(forecasts) - truth)[is_known] ** 2) + _RESOLUTION**2
        models.append(Autoregression(fits[-1].recursion, fits[-1].order, differencing, error))
    if not models:
        random_walk = Differencing(first_difference=True, fit_intercept=False)
        return [Autoregression(make_seasonal_naive(None), 0, random_walk)]
    return sorted(models, key=lambda model: model.validation_error)


def _list_differencings(sample_count: int, season: int | None) -> list[Differencing]:
    """List the differencings that leave enough of `sample_count` samples for fitting."""
    candidates = [
        Differencing(),
        Differencing(first_difference=True),
        Differencing(first_difference=True, fit_intercept=False),
    ]
    if season:
        for season_count in (1, 3, 8):
            candidates.append(Differencing(False, season, season_count, fit_intercept=True))
            candidates.append(Differencing(True, season, season_count, fit_intercept=False))
    else:  # a moving average is a local level or, after a first difference, a local drift
        for first_difference, window in (False, 6), (True, 8), (True, 24):
            candidates.append(Differencing(first_difference, 1, window, fit_intercept=False))
    return [candidate for candidate in candidates if len(candidate.taps) <= 0.8 * sample_count - 1]


def _fit_autoregression(
    recordings: list[Array], differencing: Differencing, season: int | None
) -> Autoregression:
    """Fit by least squares, with the order that minimizes AICc."""
    taps = differencing.taps
    max_length = max(_MAX_ROWS // len(recordings), 5 * _MAX_ORDER) + len(taps)
    differenced = [np.convolve(series[-max_length:], taps, "valid") for series in recordings]
    sample_count = sum(map(len, differenced))
    useful_order = max(int(np.sqrt(sample_count)), 2 * (season or 0) + 1)
    max_order = min(useful_order, _MAX_ORDER, sample_count // 5, min(map(len, differenced)) // 2)
    regression = LagRegression(_select_windows(differenced, max_order), differencing.fit_intercept)
    order = regression.select_order(_RESOLUTION)
    if regression.row_count < 50 * (max_order - order):  # the lower order gains over 2% more rows
        regression = LagRegression(_select_windows(differenced, order), differencing.fit_intercept)
    model = regression.solve(order)
    polynomial = np.convolve(np.concatenate([[1.0], -model.coefficients, [0.0]]), taps)
    return Autoregression(LinearRecursion(-polynomial[1:], model.intercept), order, differencing)


def _select_windows(recordings: list[Array], order: int) -> Array:
    """Return the windows of `order` + 1 samples, without those that contain an outlier.

    One outlier can determine every coefficient. If over a third of the windows contain one, such
    values are typical of the series, and all windows are kept.
    """
    lags = np.arange(order + 1)
    windows = np.concatenate(
        [series[np.arange(len(series) - order)[:, None] + lags] for series in recordings]
    )
    targets = np.sort(windows[:, -1])
    median = (targets[(len(targets) - 1) // 2] + targets[len(targets) // 2]) / 2
    typical_distance = np.sort(np.abs(targets - median))[int(0.9 * (len(windows) - 1))]
    is_outlier = np.abs(windows - median) > _OUTLIER_FACTOR * typical_distance
    if typical_distance <= _RESOLUTION or not is_outlier.any():
        return windows
    is_ordinary = ~is_outlier.any(axis=1)
    return windows[is_ordinary] if is_ordinary.mean() > 2 / 3 else windows


@compile_kernel
def _unroll_recursion(coefficients: Array, intercept: float, steps: int) -> tuple[Array, Array]:
    order = len(coefficients)
    weights = np.zeros((steps, order))
    intercepts = np.zeros(steps)
    for step in range(steps):
        newest_weight = weights[step - 1, 0] if step else 1.0
        for lag in range(order):
            weights[step, lag] = newest_weight * coefficients[lag]
            if step and lag + 1 < order:
                weights[step, lag] += weights[step - 1, lag + 1]
        intercepts[step] = newest_weight * intercept + (intercepts[step - 1] if step else 0.0)
    return weights, intercepts


@compile_kernel
def _compute_impulse_response(coefficients: Array, steps: int) -> Array:
    response = np.zeros(steps)
    response[0] = 1.0
    for step in range(1, steps):
        for lag in range(min(step, len(coefficients))):
            response[step] += coefficients[lag] * response[step - 1 - lag]
    return response
