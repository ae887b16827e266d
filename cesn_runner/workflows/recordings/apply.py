"""Apply a saved model, or the bundled ECG model, to recordings."""

from __future__ import annotations

import logging
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Annotated, Literal

lazy import numpy as np

from cesn_runner.registry.parameters import Range
from cesn_runner.utils.errors import UserError
from cesn_runner.utils.progress import show_progress
from cesn_runner.workflows.recordings.batch_result import BatchResult
from cesn_runner.workflows.recordings.settings import OutputSettings
lazy from cesn_runner.denoising.ecg.denoiser import EcgDenoiser
lazy from cesn_runner.denoising.ecg.quality import (
    HEAVY_REMOVAL,
    LOW_CONFIDENCE,
    QUALITY_SUFFIX,
    get_second_indices,
)
lazy from cesn_runner.estimators.base import SignalRegressor
lazy from cesn_runner.io import Recording
lazy from cesn_runner.persistence.models import BUNDLED_ECG_MODEL, is_bundled_model, load
lazy from cesn_runner.signal.runs import find_runs
lazy from cesn_runner.utils.arrays import Array
lazy from cesn_runner.workflows.recordings.batch import (
    MAX_SUMMARY_SAMPLES,
    add_name_suffix,
    make_cleaned_recording,
    process_files,
)

logger = logging.getLogger(__name__)

_MAX_LISTED_INTERVALS = 10


@dataclass(frozen=True, kw_only=True)
class ApplySettings(OutputSettings):
    """The settings of `apply_model`.

    Attributes
    ----------
    load : str
        A model file, or `ecg`.
    mismatch : {"refuse", "rescale", "ignore"}
        What to do with input unlike the training data: `refuse` it, `rescale` it, or `ignore` the
        difference.
    strength : float, optional
        For `load=ecg`, 1 by default. From 0 to 1, the fraction of the noise to subtract; drift and
        hum are always removed. From 1 to 10, more is taken for noise, at the cost of fidelity.
    """

    load: str = ""
    mismatch: Literal["refuse", "rescale", "ignore"] = "refuse"
    strength: Annotated[float | None, Range(0, 10)] = None


def apply_model(settings: ApplySettings) -> BatchResult:
    """Write the model's estimate of each input file, and a plot of it."""
    if is_bundled_model(settings.load):
        denoiser = load(settings.load, settings.mismatch).set_params(n_jobs=settings.jobs)
        strength = 1.0 if settings.strength is None else settings.strength
        return process_files(settings, partial(_clean_ecg, denoiser, strength), [BUNDLED_ECG_MODEL])
    if settings.strength is not None:
        raise UserError(f"strength={settings.strength:g} needs load=ecg, got load={settings.load}")
    model = load(settings.load).set_params(n_jobs=settings.jobs)
    if not isinstance(model, SignalRegressor):
        raise UserError(
            f"load={settings.load} is an {type(model).__name__}, but apply needs a model that "
            "estimates a signal"
        )
    return process_files(
        settings,
        partial(_predict_recording, model, settings.mismatch),
        [Path(settings.load).expanduser()],
        model.input_names_ or (),
    )


def _clean_ecg(denoiser: EcgDenoiser, strength: float, recording: Recording) -> Recording:
    sample_count = len(recording.samples)
    with show_progress("cleaning", sample_count) as advance:
        cleaned = denoiser.clean(
            recording.samples,
            rate=recording.rate,
            units=recording.units,
            strength=strength,
            names=recording.names,
            advance=advance,
        )
    _log_removed_noise(recording, cleaned.samples)
    second_indices = get_second_indices(slice(0, sample_count), recording.rate or 1)
    quality_columns = {}
    column_names = add_name_suffix(recording.names, QUALITY_SUFFIX)
    for index, label in enumerate(recording.format_labels()):
        removed_power = cleaned.removed_power[:, index].round(3)
        quality_columns[column_names[index]] = removed_power[second_indices]
        _log_intervals(
            f"{label}: heavily altered (over {HEAVY_REMOVAL:.0%} of the in-band power removed)",
            removed_power > HEAVY_REMOVAL,
            recording.start,
        )
    _log_intervals(
        "no repeating beats found (an arrhythmia, strong noise, or not an ECG), so little in-band "
        "noise was removed",
        cleaned.confidence < LOW_CONFIDENCE,
        recording.start,
    )
    return make_cleaned_recording(recording, cleaned.samples, extra_columns=quality_columns)


def _predict_recording(model: SignalRegressor, mismatch: str, recording: Recording) -> Recording:
    profile = model.training_profile_
    if mismatch != "ignore":
        profile.require_rate(recording.rate)
    inputs = [recording]
    if model.n_features_in_ == 1 and profile.same_scale:  # a denoiser of one channel cleans each
        indices = range(len(recording.names))
        inputs = [recording.select_channels(slice(index, index + 1)) for index in indices]
    model.check_channels(len(inputs[0].names), inputs[0].names)
    conversions = []
    for item in inputs:
        conversion = profile.plan_conversion(
            item.samples, mismatch, item.rate, item.units, item.names
        )
        conversions.append(conversion)
        for reason in conversion.reasons:
            logger.info("converting, since %s", reason)

    sample_count = len(recording.samples) * sum(item.resampling for item in conversions)
    with show_progress("cleaning", float(sample_count)) as advance:
        estimates = profile.predict_converted(
            lambda signals: [model.predict_long_recording(signal, advance) for signal in signals],
            [item.samples for item in inputs],
            conversions,
        )
    samples = estimates[0] if len(estimates) == 1 else np.hstack(estimates)
    if profile.same_scale:
        _log_removed_noise(recording, samples)
        return make_cleaned_recording(recording, samples)
    names = model.output_names_ or [str(index) for index in range(samples.shape[1])]
    names = add_name_suffix(names, "estimate")
    return replace(recording, samples=samples, names=names, units=profile.output_units)


def _log_removed_noise(recording: Recording, cleaned: Array) -> None:
    stride = len(cleaned) // MAX_SUMMARY_SAMPLES | 1
    signals = recording.samples[::stride]
    removed_stds = (signals - cleaned[::stride]).std(axis=0)
    for row in zip(recording.format_labels(), removed_stds, signals.std(axis=0), strict=True):
        logger.info("%s: removed noise of standard deviation %.3g, from an input of %.3g", *row)


def _log_intervals(description: str, is_selected: np.ndarray, start_time: float) -> None:
    """List the runs of seconds for which `is_selected` is true, if there are any."""
    intervals = np.transpose(find_runs(is_selected))
    if not len(intervals):
        return
    listed = start_time + intervals[:_MAX_LISTED_INTERVALS]
    listing = ", ".join(f"{start:.10g} to {stop:.10g} s" for start, stop in listed)
    if len(intervals) > len(listed):
        listing += f", and {len(intervals) - len(listed):,} more intervals"
    logger.info(
        "%s in %d of %d seconds: %s", description, is_selected.sum(), len(is_selected), listing
    )
