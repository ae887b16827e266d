"""`EcgDenoiser`, which ``load("ecg")`` returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any, Self

import numpy as np

from cesn_runner.denoising.ecg.bands import extract_band
from cesn_runner.denoising.ecg.confidence import compute_repetition_confidence
from cesn_runner.denoising.ecg.input_check import find_rejection_reason
from cesn_runner.denoising.ecg.lead_combination import combine_leads
from cesn_runner.denoising.ecg.noise_limit import limit_removal
from cesn_runner.denoising.ecg.quality import get_second_indices
from cesn_runner.denoising.multiscale.estimator import MultiscaleESN
from cesn_runner.estimators.input_mismatch import (
    expand_units,
    resample_signal,
    validate_mismatch_policy,
)
from cesn_runner.estimators.metadata import Units
from cesn_runner.registry.validators import make_number_validator
from cesn_runner.signal.chunking import split_into_equal_chunks
from cesn_runner.signal.hum_removal import remove_hum
from cesn_runner.signal.recordings import (
    format_like_input,
    get_channel_names,
    infer_index_rate,
    is_one_dimensional,
    to_recordings,
)
from cesn_runner.utils.arrays import Array
from cesn_runner.utils.errors import UserError

NETWORK_RATE = 360  # Hz
MIN_RATE = 100
MAX_RATE = 20_000
MAX_LEAD_COUNT = 64
_RATE_TOLERANCE = 0.01  # a rate that was inferred from timestamps is inexact
_MARGIN_SECONDS = 15
_CHUNK_SECONDS = (90, 600)  # the range of a chunk's duration, with its margins
_CHUNK_VALUE_COUNT = 2**21


@dataclass(frozen=True)
class CleanedEcg:
    """A cleaned recording, and how much it was altered.

    Attributes
    ----------
    samples : ndarray of shape (samples, leads)
    removed_power : ndarray of shape (seconds, leads)
        For each second, the power that was removed from 0.67 to 40 Hz, as a fraction of the input's
        power in that band, at most 1. Mains hum is not counted.
    confidence : ndarray of shape (seconds,)
        For each second, from 0 to 1, how closely its beats repeat nearby. At 0, nothing is removed
        from 0.67 to 40 Hz.
    """

    samples: Array
    removed_power: Array
    confidence: Array


@dataclass(eq=False)
class EcgDenoiser:
    """The bundled denoiser for electrocardiograms. Create it with ``load("ecg")``.

    A multiscale network estimates each lead. What it removed is subtracted only as far as there is
    independent evidence of noise, and the leads are then combined.

    Attributes
    ----------
    network : MultiscaleESN
        The network, trained at 360 Hz.
    mismatch : {"refuse", "rescale", "ignore"}
        The default of that argument of `predict` and `clean`.

    Examples
    --------
    >>> import numpy as np
    >>> from cesn_runner import load
    >>> time = np.arange(5000) / 500
    >>> raw = np.exp(-((((time % 0.8) - 0.4) / 0.015) ** 2)) + 0.5 * np.sin(time)
    >>> load("ecg").predict(raw, rate=500).shape
    (5000,)
    """

    network: MultiscaleESN
    mismatch: str = "refuse"

    def set_params(self, **params: Any) -> Self:
        """Set `params` of the network. Only ``n_jobs`` has an effect."""
        self.network.set_params(**params)
        return self

    def predict(
        self,
        X: Any,
        *,
        rate: float | None = None,
        units: Units = None,
        mismatch: str | None = None,
        strength: float = 1.0,
    ) -> Any:
        """Clean one recording or several.

        Parameters
        ----------
        X : array, pandas object, or list of those
            Each recording is (samples,) or (samples, leads), and at least one second long.
        rate : float, optional
            The sampling rate, from 100 to 20,000 Hz. Required unless `X` has a time index.
        units : str or list of str, optional
            The units of `X`. Any voltage is accepted.
        mismatch : {"refuse", "rescale", "ignore"}, optional
            "ignore" skips the check that each lead is an ECG.
        strength : float, default 1
            From 0 to 1, the fraction of the broadband noise to subtract. Above 1, up to 10, the
            noise is assumed to be that many times as large as estimated.

        Returns
        -------
        array, pandas object, or list of those
            In the form of `X`.
        """
        rate = infer_index_rate(X) if rate is None else rate
        names = get_channel_names(X)
        outputs = [
            self.clean(
                samples, rate=rate, units=units, mismatch=mismatch, strength=strength, names=names
            ).samples
            for samples in to_recordings(X)
        ]
        return format_like_input(outputs, X, is_one_dimensional(X), names)

    def clean(
        self,
        X: Any,
        *,
        rate: float | None = None,
        units: Units = None,
        mismatch: str | None = None,
        strength: float = 1.0,
        names: Sequence[str] | None = None,
        advance: Callable[[float], None] = lambda _: None,
    ) -> CleanedEcg:
        """Clean one recording, and measure how much was removed in each second.

        Parameters
        ----------
        X, rate, units, mismatch, strength
            As for `predict`, but `X` is one recording.
        names : list of str, optional
            The names of the leads. One such as "EEG" or "ABP" is rejected.
        advance : callable, optional
            Receives the number of samples of each completed chunk.

        Returns
        -------
        CleanedEcg
        """
        samples, *other_recordings = to_recordings(X)
        if other_recordings:
            raise UserError(
                f"clean takes one recording, got {1 + len(other_recordings)}: use predict"
            )
        rate = _validate_rate(infer_index_rate(X) if rate is None else rate)
        strength = make_number_validator(0, 10).validate("strength", strength)
        _validate_shape(samples, rate)
        if validate_mismatch_policy(mismatch or self.mismatch) != "ignore":
            _require_ecg(samples, rate, units, names or get_channel_names(X))

        result = np.empty(samples.shape)
        # Per second and lead: the energy of what was removed, and that of the input.
        second_count = int((len(samples) - 1) / rate) + 1
        energies = np.zeros((2, second_count, samples.shape[1]))
        confidence_sums = np.zeros((2, second_count))  # per second: the sum and the sample count
        chunk_seconds = np.clip(_CHUNK_VALUE_COUNT / samples.shape[1] / rate, *_CHUNK_SECONDS)
        margin = round(_MARGIN_SECONDS * rate)
        overlap = result[:0]
        for chunk in split_into_equal_chunks(len(samples), round(chunk_seconds * rate), margin):
            # Each lead is normalized, so that its unit cannot affect the result.
            signals = samples[chunk.extent] - samples[chunk.extent].mean(axis=0)
            ranges = np.ptp(signals, axis=0)
            signals = np.where(ranges > 0, signals, 0) / np.where(ranges > 0, ranges, 1)
            signals = remove_hum(signals, rate)
            cleaned, confidence = self._clean_chunk(signals, rate, strength)

            second_indices = get_second_indices(chunk.core, rate)
            for energy, part in zip(energies, (signals - cleaned, signals), strict=True):
                np.add.at(
                    energy, second_indices, extract_band(part, rate)[chunk.core_in_extent] ** 2
                )
            np.add.at(confidence_sums[0], second_indices, confidence[chunk.core_in_extent])
            np.add.at(confidence_sums[1], second_indices, 1)

            # Cross-fade from the previous chunk during the first second.
            cleaned = ranges * cleaned[chunk.core_in_extent.start :]
            fade = np.linspace(1, 0, len(overlap))[:, None]
            cleaned[: len(overlap)] += fade * (overlap - cleaned[: len(overlap)])
            result[chunk.core] = cleaned[: chunk.core_length]
            overlap = cleaned[chunk.core_length :][: round(rate)]
            advance(chunk.core_length)
        removed_power = energies[0] / np.maximum(energies[1], np.finfo(float).tiny)
        return CleanedEcg(result, np.minimum(removed_power, 1), np.divide(*confidence_sums))

    def _clean_chunk(self, signals: Array, rate: float, strength: float) -> tuple[Array, Array]:
        """Return the cleaned leads, and the repetition confidence of each sample."""
        ratio = Fraction(NETWORK_RATE / rate).limit_denominator(200)
        leads = [lead[:, None] for lead in resample_signal(signals, ratio).T]
        estimates = np.hstack(self.network.cascade_.predict(leads, self.network.thread_count))
        estimates = resample_signal(estimates, 1 / ratio)[: len(signals)]
        # The leads share one rhythm, so a clean lead shows it for a noisy one.
        connected = estimates.T[signals.any(axis=0)]
        confidence = np.zeros(len(signals))
        for estimate in connected:
            confidence += compute_repetition_confidence(estimate, rate, strength) / len(connected)
        for signal, estimate in zip(signals.T, estimates.T, strict=True):
            estimate[:] = limit_removal(signal, estimate, confidence, rate, strength)
        if signals.shape[1] > 1:
            estimates = combine_leads(signals, estimates, rate)
        return estimates, confidence


def _validate_rate(rate: float | None) -> float:
    if rate is None:
        raise UserError("the ECG model needs the sampling rate: give it in Hz, as in rate=500")
    rate = float(make_number_validator(0, np.inf, above=True).validate("rate", rate))
    if not MIN_RATE * (1 - _RATE_TOLERANCE) <= rate <= MAX_RATE * (1 + _RATE_TOLERANCE):
        raise UserError(
            f"the sampling rate is {rate:.6g} Hz, but the ECG model accepts {MIN_RATE} to "
            f"{MAX_RATE:,} Hz: if the rate was misread, state it with rate="
        )
    return rate


def _validate_shape(samples: Array, rate: float) -> None:
    sample_count, lead_count = samples.shape
    if sample_count < round(rate) or lead_count > MAX_LEAD_COUNT:
        raise UserError(
            f"the ECG model needs at least one second ({round(rate)} samples) of at most "
            f"{MAX_LEAD_COUNT} leads, got (samples, leads) = {samples.shape}"
        )


def _require_ecg(samples: Array, rate: float, units: Units, names: Sequence[str] | None) -> None:
    for index, unit in enumerate(expand_units(units, samples.shape[1])):
        name = str(names[index] if names else index)
        if reason := find_rejection_reason(samples[:, index], rate, unit, name):
            raise UserError(
                f"channel {name} is not an ECG: {reason}. Select the ECG leads only, or "
                "pass mismatch=ignore to clean it anyway"
            )
