"""The report that `denoise` returns for each channel."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class DenoiseReport:
    """The estimates and changes of `denoise` for one channel. ``str(report)`` describes them.

    Levels are root mean squares in the channel's units. Frequencies are in Hz if the rate is
    known, and otherwise in cycles per sample.

    Attributes
    ----------
    noise_level : float
        The level of the estimated broadband noise.
    noise_range : (float, float)
        Its level in the segments with the least and the most noise.
    colour : {"white", "coloured", "none"}
        The shape of its spectrum.
    noise_median_frequency : float
        Half of its power lies below this frequency.
    least_error : float
        The estimated error that this noise leaves in the result. Noise that resembles the signal
        is not detected, and adds to it.
    error_left : float or None
        The estimated error of the result. It is None unless a sample of the noise was given,
        since only that shows how much of the noise looks like the signal.
    change : float
        The level of the result minus the input, over the samples that were not missing.
    spikes, missing : ndarray of int
        The indices of the samples that were replaced as spikes, and of those that were missing.
    unfilled : ndarray of int
        The indices of the missing samples that stay NaN, because their gap is too long to fill.
    hum_frequency : float or None
        None if there is no hum, or if the rate is unknown.
    hum_level, drift_level : float
        The levels of the hum and of the changes below `drift_cutoff`, whether removed or kept.
    drift_cutoff : float
        The frequency below which changes count as drift.
    has_drift : bool
        Whether the drift is over a quarter the size of the rest of the signal.
    removed : tuple of str
        Which of "hum" and "drift" were to be removed.
    helped : bool
        Whether it was also denoised jointly with channels that are correlated with it.
    rate : float or None
        The sampling rate in Hz.

    Examples
    --------
    >>> import numpy as np
    >>> from cesn_runner import denoise
    >>> noisy = np.sin(np.arange(2000) / 9) + np.random.default_rng(0).normal(0, 0.3, 2000)
    >>> cleaned, (report,) = denoise(noisy, return_report=True)
    >>> report.colour, round(report.noise_level, 1)
    ('white', 0.3)
    """

    noise_level: float
    noise_range: tuple[float, float]
    colour: str
    noise_median_frequency: float
    least_error: float
    error_left: float | None
    change: float
    spikes: NDArray[np.int64]
    missing: NDArray[np.int64]
    unfilled: NDArray[np.int64]
    hum_frequency: float | None
    hum_level: float
    drift_level: float
    drift_cutoff: float
    has_drift: bool
    removed: tuple[str, ...]
    helped: bool
    rate: float | None

    def __str__(self) -> str:
        return "\n".join(self.lines())

    def lines(self, unit: str = "") -> list[str]:
        """Describe the report in lines of text, with `unit` after each level."""
        lines = self._describe_noise(unit)
        if len(self.spikes):
            lines.append(
                f"replaced {_format_count(len(self.spikes))} as spikes; spikes=keep keeps them"
            )
        if filled_count := len(self.missing) - len(self.unfilled):
            lines.append(f"filled {_format_count(filled_count)} that had no value")
        if len(self.unfilled):
            lines.append(f"left {_format_count(len(self.unfilled))} in long gaps as NaN")
        if self.hum_frequency:
            hum = f"hum of {_format_level(self.hum_level, unit)} RMS at {self.hum_frequency:.1f} Hz"
            lines.append(self._describe_removal("hum", hum))
        elif "hum" in self.removed:
            lines.append("found no hum at 50 or 60 Hz")
        drift = f"drift of {_format_level(self.drift_level, unit)} RMS"
        drift += f" below {self._format_frequency(self.drift_cutoff)}"
        if "drift" in self.removed:
            lines.append(self._describe_removal("drift", f"{drift} and the mean"))
        elif self.has_drift:
            lines.append(self._describe_removal("drift", drift))
        return [*lines, f"changed it by {_format_level(self.change, unit)} RMS in all"]

    def _describe_noise(self, unit: str) -> list[str]:
        if self.colour == "none":
            hint = "; if some looks like signal, noise=FILE or noise=[start,stop] measures it"
            return ["found no noise" + (hint if self.error_left is None else "")]
        noise = f"found {self.colour} noise of {_format_level(self.noise_level, unit)} RMS"
        min_level, max_level = self.noise_range
        if max_level > 1.3 * min_level:
            noise += f" (from {min_level:.2g} to {max_level:.2g} over time)"
        if self.colour == "coloured":
            noise += f", half of it below {self._format_frequency(self.noise_median_frequency)}"
        error = _format_level(float(f"{self.least_error:.2g}"), unit)
        if self.error_left is None:
            lines = [
                noise,
                f"the result's error is about {error} or more: slow or narrowband noise is kept "
                "as signal, unless noise=FILE or noise=[start,stop] measures it",
            ]
            if self.colour == "coloured" and not self.rate:
                lines.append(
                    "without rate=, a random signal with hum, drift or rare events, such as an "
                    "EEG, can be taken for this noise"
                )
        else:
            lines = [f"{noise}; the result has an error of about {error}"]
        if self.helped:
            lines.append("used the channels that share its signal")
        return lines

    def _describe_removal(self, name: str, description: str) -> str:
        if name in self.removed:
            return f"removed {description}"
        return f"kept {description}, which may be signal; remove=[{name}] removes it"

    def _format_frequency(self, frequency: float) -> str:
        return f"{frequency:.3g} {'Hz' if self.rate else 'cycles per sample'}"


def _format_level(level: float, unit: str) -> str:
    return f"{level:.3g} {unit}".strip()


def _format_count(sample_count: int) -> str:
    return "1 sample" if sample_count == 1 else f"{sample_count:,} samples"
