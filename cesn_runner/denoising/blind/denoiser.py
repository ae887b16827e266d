"""The public function `denoise`: validate its arguments, and process each recording."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from cesn_runner.denoising.blind.inputs import resolve_noise_reference, to_recordings_with_gaps
from cesn_runner.denoising.blind.pipeline import CHUNK_LENGTH, denoise_recording
from cesn_runner.denoising.blind.settings import DenoiseSettings
from cesn_runner.engine.threads import limit_blas_threads, resolve_thread_count
from cesn_runner.registry.parameters import JobCount, PositiveFloat, build_settings, make_validator
from cesn_runner.registry.validators import SEED_VALIDATOR
from cesn_runner.signal.hum import MIN_HUM_SAMPLING_RATE
from cesn_runner.signal.recordings import (
    format_like_input,
    get_channel_names,
    has_multiple_recordings,
    infer_index_rate,
    is_one_dimensional,
)
from cesn_runner.utils.errors import UserError
from cesn_runner.utils.memory import require_memory

_BYTES_PER_VALUE = 50
_BYTES_PER_CHUNK_VALUE = 200
_BYTES_PER_SAMPLE = 280  # for hum estimation, which processes one channel at a time


def denoise(
    X: Any,
    *,
    rate: float | None = None,
    remove: str | Sequence[str] = (),
    spikes: str = "replace",
    strength: float = 1.0,
    noise: Any = None,
    drift_cutoff: float | None = None,
    return_report: bool = False,
    random_state: Any = 0,
    n_jobs: int | None = None,
    advance: Callable[[float], None] = lambda value_count: None,
) -> Any:
    """Remove noise and spikes from a signal that has no clean reference.

    The noise's level and spectrum are estimated from the signal. A reservoir, wavelet and
    short-time Wiener filters, a step fit and non-local means are then mixed with the weights that
    minimize Stein's unbiased risk estimate.

    Parameters
    ----------
    X : array-like, pandas object, or a list of those
        Of shape (samples,) or (samples, channels), with at least 100 samples. NaN and masked
        values are missing. Gaps of up to 32 samples are filled, and longer ones stay NaN.
    rate : float, optional
        The sampling rate in Hz, required to detect hum and to tell drift and rare events from
        the signal. By default that of the file or of a pandas time index.
    remove : {"hum", "drift"} or a list of them, default ()
        `hum`, `drift` or both. Removing drift removes the mean too.
    spikes : {"replace", "keep"}, default "replace"
        Whether to `replace` or `keep` outliers of one or two samples. Those that recur with the
        signal, or coincide on several channels, are always kept.
    strength : float, default 1
        From 0 to 1, the fraction of the estimated broadband noise to subtract. From 1 to 10,
        a factor on the estimated standard deviation of the noise.
    noise : (start, stop), array-like or path, optional
        At least 100 samples of noise alone: a file or array at the same rate, with one channel or
        as many as the input, or a segment `[start,stop]` in seconds (in samples if the rate is
        unknown). In Python, times count from the first sample.
    drift_cutoff : float, optional
        The frequency below which changes are drift, in Hz (in cycles per sample if the rate is
        unknown). By default it is chosen to lie below the signal's own rhythm.
    return_report : bool, default False
        Whether to return the reports too.
    random_state : int, NumPy seed or generator, or None, default 0
        Seeds the reservoir and the risk estimate.
    n_jobs : int, optional
        Threads; by default one for each core. The result does not depend on it.
    advance : callable, optional
        Receives each increment in the number of completed values, as for a progress bar.

    Returns
    -------
    cleaned : like `X`
        In the form and units of `X`.
    reports : list of DenoiseReport
        Only if `return_report`: one for each channel, or such a list for each recording.

    Raises
    ------
    UserError
        If an argument is invalid, or the signal would not fit in memory.

    Examples
    --------
    >>> import numpy as np
    >>> from cesn_runner import denoise
    >>> time = np.arange(5000) / 500
    >>> clean = np.sin(2 * np.pi * 3 * time)
    >>> hum = np.sin(2 * np.pi * 50 * time)
    >>> noisy = clean + hum + np.random.default_rng(0).normal(0, 0.3, 5000)
    >>> cleaned, (report,) = denoise(noisy, rate=500, remove="hum", return_report=True)
    >>> round(report.hum_frequency), bool(np.std(cleaned - clean) < 0.05)
    (50, True)
    """
    settings = build_settings(
        DenoiseSettings,
        {"remove": remove, "spikes": spikes, "strength": strength, "drift_cutoff": drift_cutoff},
    )
    rate = make_validator(PositiveFloat | None).validate("rate", rate) or infer_index_rate(X)
    thread_count = resolve_thread_count(make_validator(JobCount).validate("n_jobs", n_jobs))
    rng = np.random.default_rng(SEED_VALIDATOR.validate("random_state", random_state))
    seed = int(rng.integers(2**62))
    _check_frequencies(settings, rate)
    recordings = to_recordings_with_gaps(X)
    for recording in recordings:
        _check_memory(*recording.shape)
    references = [resolve_noise_reference(noise, recording, rate) for recording in recordings]
    with limit_blas_threads(1), ThreadPoolExecutor(thread_count) as pool:
        results = [
            denoise_recording(recording, reference, settings, rate, seed, pool, advance)
            for recording, reference in zip(recordings, references, strict=True)
        ]
    outputs = [output for output, _ in results]
    cleaned = format_like_input(outputs, X, is_one_dimensional(X), get_channel_names(X))
    if not return_report:
        return cleaned
    reports = [channel_reports for _, channel_reports in results]
    return cleaned, reports if has_multiple_recordings(X) else reports[0]


def _check_memory(sample_count: int, channel_count: int) -> None:
    channel_bytes = _BYTES_PER_VALUE * sample_count
    channel_bytes += _BYTES_PER_CHUNK_VALUE * min(sample_count, CHUNK_LENGTH)
    total_bytes = channel_count * channel_bytes + _BYTES_PER_SAMPLE * sample_count
    require_memory(total_bytes, f"denoising {sample_count * channel_count:,} values")


def _check_frequencies(settings: DenoiseSettings, rate: float | None) -> None:
    if "hum" in settings.removed:
        if not rate:
            raise UserError("remove=hum needs the sampling rate in Hz, as in rate=500")
        if rate < MIN_HUM_SAMPLING_RATE:
            raise UserError(
                f"remove=hum needs a rate of {MIN_HUM_SAMPLING_RATE} Hz or more, got {rate:g} Hz"
            )
    nyquist_frequency = (rate or 1) / 2
    if settings.drift_cutoff and settings.drift_cutoff >= nyquist_frequency:
        unit = "Hz" if rate else "cycles per sample, since the sampling rate is unknown"
        raise UserError(
            f"drift_cutoff={settings.drift_cutoff:g} must be below {nyquist_frequency:g} {unit}"
        )
