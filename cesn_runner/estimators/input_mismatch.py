"""Detect an input whose rate, units or offset differ from training, and convert it.

A network's estimates are valid only within the range of its training input. An invariant model
normalizes each input's level and scale itself, and needs only the rate converted.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from fractions import Fraction

import numpy as np
lazy from scipy.signal import resample_poly

from cesn_runner.estimators.metadata import Units
from cesn_runner.graphs.edges import compute_group_sizes
from cesn_runner.io.units import parse_unit
from cesn_runner.signal.recordings import is_same_rate
from cesn_runner.signal.sequences import SequenceDataset
from cesn_runner.utils.arrays import Array, Recordings
from cesn_runner.utils.errors import UserError, make_unknown_name_error
lazy from cesn_runner.signal.hum_removal import remove_hum

MISMATCH_POLICIES = ("refuse", "rescale", "ignore")
WINDOW_LENGTHS = (4, 16, 64, 256, 1024, 4096)
MAX_RESAMPLING_RATIO = 100

_MIN_WINDOW_COUNT = 8  # so that a short artifact affects a minority of the windows
_MAX_WINDOW_COUNT = 200
_MAX_AMPLIFICATION = 3.0  # of the standard deviation, relative to training
_MAX_ATTENUATION = 4.0
_COMPARED_SAMPLE_COUNT = 5000
_DRIFT_BLOCK_COUNT = 16

# Indices into `TrainingProfile.ranges`.
_MEAN, _STD = range(2)
_LOW, _MEDIAN, _HIGH = range(3)


@dataclass(frozen=True)
class Conversion:
    """The map input · gain + shift, resampled by `resampling`, onto the training input's range."""

    gain: Array
    shift: Array
    resampling: Fraction = Fraction(1)
    reasons: list[str] = field(default_factory=list)  # empty if the input needs no conversion
    hum_rate: float | None = None  # the input's rate, if mains hum is to be subtracted


@dataclass(frozen=True, eq=False)
class TrainingProfile:
    """Statistics, units and sampling rate of a model's training signals.

    Attributes
    ----------
    ranges : ndarray of shape (window lengths, 2, 3, channels)
        The 10th, 50th and 90th percentile of the input's mean and standard deviation per window.
    same_scale : bool
        Whether the target is a denoised copy of the input.
    same_level : bool
        Whether it also keeps the input's offset and drift.
    rate : float, optional
        The sampling rate in Hz.
    input_units, output_units : list of str
        The unit of each channel, or "" if none was given.
    invariant : bool
        Whether the model is valid at any level and scale.
    hum_is_noise : bool
        Whether mains hum is subtracted first, at the input's own rate.
    """

    ranges: Array
    same_scale: bool
    same_level: bool
    rate: float | None
    input_units: list[str]
    output_units: list[str]
    invariant: bool = False
    hum_is_noise: bool = False

    @classmethod
    def from_dataset(
        cls,
        dataset: SequenceDataset,
        rate: float | None = None,
        units: Units = None,
        target_units: Units = None,
    ) -> TrainingProfile:
        """Measure the profile of a training dataset."""
        inputs = _join_recordings(dataset.inputs)
        targets = _join_recordings(dataset.targets)
        window_lengths = _select_window_lengths(len(inputs))
        stride = len(inputs) // _COMPARED_SAMPLE_COUNT | 1
        same_scale = _has_same_scale(inputs[::stride], targets[::stride])
        return cls(
            np.array([_compute_window_ranges(inputs, length) for length in window_lengths]),
            same_scale,
            same_scale and _has_same_level(inputs[::stride], targets[::stride]),
            _validate_rate(rate),
            expand_units(units, inputs.shape[1]),
            expand_units(target_units, targets.shape[1]),
        )

    def merge(self, other: TrainingProfile) -> TrainingProfile:
        """Return this profile with ranges that also cover those of `other`."""
        ranges = self.ranges.copy()
        shared_count = min(len(ranges), len(other.ranges))
        for bound, select in (_LOW, np.minimum), (_HIGH, np.maximum):
            index = np.s_[:shared_count, :, bound]
            ranges[index] = select(ranges[index], other.ranges[index])
        return replace(self, ranges=ranges)

    def has_different_rate(self, rate: float | None) -> bool:
        """Return whether both rates are known and differ."""
        return not is_same_rate(rate, self.rate)

    def require_rate(self, rate: float | None) -> None:
        """Raise if the model has a sampling rate and that of the input is unknown."""
        if self.rate is not None and rate is None:
            raise UserError(
                f"the input's sampling rate is unknown, and the model was trained at "
                f"{self.rate:.6g} Hz: give the input's rate in Hz, as in rate={self.rate:.6g}"
            )

    def plan_conversion(
        self,
        samples: Array,
        policy: str,
        rate: float | None = None,
        units: Units = None,
        names: list[str] | None = None,
    ) -> Conversion:
        """Return the conversion that makes `samples` match the training input.

        Raises
        ------
        UserError
            If a conversion is needed and `policy` is "refuse", or if none is possible.
        """
        channel_count = samples.shape[1]
        gain = np.ones(channel_count)
        shift = np.zeros(channel_count)
        if validate_mismatch_policy(policy) == "ignore":
            return Conversion(gain, shift)
        reasons: list[str] = []
        resampling = self._compute_resampling_ratio(_validate_rate(rate), reasons)
        if self.invariant:
            hum_rate = (rate or self.rate) if self.hum_is_noise else None
            return Conversion(gain, shift, resampling, reasons, hum_rate)

        usable_lengths = _select_window_lengths(int(len(samples) * resampling))
        index = min(len(usable_lengths), len(self.ranges)) - 1
        measured = _compute_window_ranges(
            samples, max(2, round(WINDOW_LENGTHS[index] / resampling))
        )
        for channel, unit in enumerate(expand_units(units, channel_count)):
            name = f"channel {names[channel] if names else channel}"
            trained = self.ranges[index, ..., channel]
            gain[channel] = _compute_unit_gain(name, unit, self.input_units[channel], reasons)
            if len(samples) >= _MIN_WINDOW_COUNT * WINDOW_LENGTHS[0]:
                measured_std = gain[channel] * measured[_STD, :, channel]
                gain[channel] *= _compute_scale_gain(name, measured_std, trained[_STD], reasons)
            level = gain[channel] * measured[_MEAN, _MEDIAN, channel]
            low, median, high = trained[_MEAN]
            trained_std = self.ranges[-1, _STD, _MEDIAN, channel]
            margin = max(self._get_offset_tolerance() * trained_std, (high - low) / 2)
            if not low - margin <= level <= high + margin:
                shift[channel] = median - level
                scaled = "" if gain[channel] == 1 else f" after scaling by {gain[channel]:.3g}"
                reasons.append(
                    f"{name} has an offset: its level is {level:.4g}{scaled}, "
                    f"and the training input's {median:.3g} ± {trained_std:.3g}"
                )
        if reasons and policy == "refuse":
            raise UserError(
                f"{'; '.join(reasons[:3])}. The estimate would be wrong: "
                "mismatch=rescale converts the input, mismatch=ignore accepts it unchanged"
            )
        return Conversion(gain, shift, resampling, reasons)

    def predict_converted(
        self,
        predict: Callable[[Recordings], Recordings],
        inputs: Recordings,
        conversions: list[Conversion],
    ) -> Recordings:
        """Convert the inputs, call `predict`, and convert the estimates back."""
        estimates = predict(list(map(self._convert_input, inputs, conversions, strict=True)))
        lengths = map(len, inputs)
        return list(map(self._convert_output, estimates, conversions, lengths, strict=True))

    def _convert_input(self, samples: Array, conversion: Conversion) -> Array:
        if conversion.hum_rate:
            samples = remove_hum(samples, conversion.hum_rate)
        if not conversion.reasons:
            return samples
        if not self.invariant:
            samples = samples * conversion.gain + conversion.shift
        return resample_signal(samples, conversion.resampling)

    def _convert_output(self, estimates: Array, conversion: Conversion, length: int) -> Array:
        """Return to the input's rate and, for a denoiser, to its units."""
        if not conversion.reasons:
            return estimates
        estimates = resample_signal(estimates, 1 / conversion.resampling)[:length]
        if self.same_level:
            estimates -= conversion.shift
        if self.same_scale:
            estimates /= conversion.gain
        return estimates

    def _get_offset_tolerance(self) -> float:
        """Return the accepted offset in standard deviations."""
        if self.same_level:  # the model may drop part of an offset that it should keep
            return 0.2
        return 2.0 if self.same_scale else 0.5

    def _compute_resampling_ratio(self, rate: float | None, reasons: list[str]) -> Fraction:
        if rate is None or self.rate is None or is_same_rate(rate, self.rate):
            return Fraction(1)
        reason = f"the sampling rate is {rate:.6g} Hz, and the model's {self.rate:.6g} Hz"
        if max(rate, self.rate) > MAX_RESAMPLING_RATIO * min(rate, self.rate):
            raise UserError(
                f"{reason}; resampling is limited to a ratio of {MAX_RESAMPLING_RATIO}: "
                "if the rate was misread, state it with rate="
            )
        reasons.append(reason)
        return Fraction(self.rate / rate).limit_denominator(2 * MAX_RESAMPLING_RATIO)


def validate_mismatch_policy(policy: str) -> str:
    """Return `policy` if it is a valid value of ``mismatch``."""
    if policy not in MISMATCH_POLICIES:
        raise make_unknown_name_error("mismatch", policy, MISMATCH_POLICIES)
    return policy


def resample_signal(samples: Array, ratio: Fraction) -> Array:
    """Resample (samples, channels) to `ratio` times its rate, with a polyphase filter."""
    if ratio == 1:
        return samples
    mean = samples.mean(axis=0)  # an offset would leave a ripple
    padding = "reflect" if len(samples) > 1 else "constant"
    return mean + resample_poly(
        samples - mean, ratio.numerator, ratio.denominator, window=("kaiser", 8), padtype=padding
    )


def _join_recordings(recordings: Recordings) -> Array:
    return recordings[0] if len(recordings) == 1 else np.concatenate(recordings)


def _select_window_lengths(sample_count: int) -> list[int]:
    """Return the window lengths that fit into a signal often enough.

    A short segment of a slow signal shows neither its level nor its standard deviation, so an
    input is compared with training windows of a length that it can fill.
    """
    lengths = [length for length in WINDOW_LENGTHS if _MIN_WINDOW_COUNT * length <= sample_count]
    return lengths or [WINDOW_LENGTHS[0]]


def _compute_window_ranges(samples: Array, window_length: int) -> Array:
    """Return percentiles of the windows' mean and standard deviation, as (2, 3, channels)."""
    window_length = min(window_length, len(samples))
    window_count = len(samples) // window_length
    windows = samples[: window_count * window_length].reshape(window_count, window_length, -1)
    windows = windows[:: math.ceil(window_count / _MAX_WINDOW_COUNT)]
    statistics = np.sort([windows.mean(axis=1), windows.std(axis=1)], axis=1)
    last = len(windows) - 1
    return statistics[:, [round(0.1 * last), last // 2, round(0.9 * last)]]


def _has_same_scale(inputs: Array, targets: Array) -> bool:
    """Return whether each input channel contains its target with a gain between 0.5 and 2."""
    if inputs.shape != targets.shape:
        return False
    centered = targets - targets.mean(axis=0)
    covariance = (inputs * centered).mean(axis=0)
    variance = centered.var(axis=0)
    return bool(np.all((0.5 * variance < covariance) & (covariance < 2 * variance)))


def _has_same_level(inputs: Array, targets: Array) -> bool:
    """Return whether the block means of input − target are about as small as for white noise."""
    block_sizes = compute_group_sizes(len(inputs), min(_DRIFT_BLOCK_COUNT, len(inputs)))
    block_starts = np.cumsum(block_sizes) - block_sizes
    errors = inputs - targets
    means = np.add.reduceat(errors, block_starts) / block_sizes[:, None]
    squares = np.add.reduceat((errors - means.repeat(block_sizes, axis=0)) ** 2, block_starts)
    drift_power = (means**2).mean(axis=0)
    chance_power = (squares / block_sizes[:, None] ** 2).mean(axis=0)
    return bool(np.all(drift_power < 3 * chance_power + 0.01 * targets.var(axis=0)))


def _compute_unit_gain(name: str, unit: str, trained_unit: str, reasons: list[str]) -> float:
    parsed = parse_unit(unit)
    trained = parse_unit(trained_unit)
    if not parsed or not trained or parsed == trained:
        return 1.0
    reason = f"the units of {name} are {unit}, and the model's {trained_unit}"
    factor, base_unit = parsed
    trained_factor, trained_base_unit = trained
    if base_unit != trained_base_unit:
        raise UserError(f"{reason}: mismatch=ignore accepts the input unchanged")
    reasons.append(reason)
    return factor / trained_factor


def _compute_scale_gain(name: str, measured: Array, trained: Array, reasons: list[str]) -> float:
    """Return the gain that maps the percentiles of a standard deviation onto those of training."""
    is_large_enough = measured[_HIGH] >= trained[_LOW] / _MAX_ATTENUATION
    if is_large_enough and measured[_MEDIAN] <= _MAX_AMPLIFICATION * trained[_HIGH]:
        return 1.0
    percentile = _MEDIAN if measured[_MEDIAN] and trained[_MEDIAN] else _HIGH
    if not trained[percentile]:  # rare events on a constant baseline
        return 1.0
    if measured[percentile] < 1e-15 * trained[percentile]:
        raise UserError(f"{name} is constant almost everywhere: mismatch=ignore accepts that")
    gain = trained[percentile] / measured[percentile]
    reasons.append(
        f"{name} seems to be in other units: its standard deviation is "
        f"{measured[percentile]:.3g}, and the training input's {trained[percentile]:.3g}"
    )
    # Signals vary in amplitude, but units differ by exact powers of ten.
    power_of_ten = 10.0 ** round(math.log10(gain))
    return power_of_ten if 2 / 3 < gain / power_of_ten < 3 / 2 else float(gain)


def _validate_rate(rate: object) -> float | None:
    if rate is None:
        return None
    if not (isinstance(rate, int | float | np.number) and 0 < rate < math.inf):
        raise UserError(f"rate={rate!r} is not allowed: give the sampling rate in Hz, above 0")
    return float(rate)


def expand_units(units: Units, channel_count: int) -> list[str]:
    """Return one unit for each channel, with "" where none is given."""
    if units is None or isinstance(units, str):
        return [units or ""] * channel_count
    if len(units) != channel_count or not all(isinstance(unit, str) for unit in units):
        raise UserError(
            f"units={units!r} is not allowed: give one name, such as 'mV', or one for each of the "
            f"{channel_count} channels"
        )
    return list(units)
