"""Plot a signal before and after cleaning: overview, residual, close-up and spectra."""

import textwrap
import warnings
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.signal import periodogram

from cesn_runner.denoising.ecg.quality import HEAVY_REMOVAL, QUALITY_SUFFIX
from cesn_runner.io import Recording, write_output_atomically
from cesn_runner.report.style import BLUE, ORANGE, RED, create_figure, escape_text, use_style
from cesn_runner.signal.runs import find_runs
from cesn_runner.utils.arrays import Array

_MAX_CHANNELS = 3
_MAX_POINTS = 4000
_MAX_SPECTRUM_SEGMENTS = 100
_INPUT_STYLE = {"color": "#B0B0B0", "linewidth": 0.8}
_LINE_STYLES: dict[str, dict[str, Any]] = {
    "input": _INPUT_STYLE,
    "input, shifted": _INPUT_STYLE,
    "removed": {"color": RED, "linewidth": 0.6},
    "cleaned": {"color": BLUE, "linewidth": 1.1},
    "target": {"color": "black", "linewidth": 0.7, "linestyle": "--"},
}


@use_style()
def write_before_after(
    path: Path,
    overwrite: bool,
    title: str,
    before: Recording,
    after: Recording,
    target: Array | None = None,
) -> None:
    """Write the figure of `draw_before_after` to `path`, in the format of its suffix."""
    figure = draw_before_after(title, before, after, target)
    # Matplotlib warns once for each character of a channel name that the font lacks.
    with (
        write_output_atomically(path, overwrite) as temporary_path,
        warnings.catch_warnings(action="ignore"),
    ):
        figure.savefig(temporary_path, format=path.suffix[1:].lower(), dpi=130)


def draw_before_after(
    title: str, before: Recording, after: Recording, target: Array | None = None
) -> Figure:
    """Draw the three channels with the largest relative change, and name the others.

    If `after` has a channel's quality column, its heavily altered intervals are shaded.
    """
    channel_count = len(after.names)
    input_indices = np.minimum(np.arange(channel_count), len(before.names) - 1)
    ranking = list(range(channel_count))
    if channel_count > _MAX_CHANNELS:
        changes = [
            _compute_relative_change(before.samples[:, input_index], after.samples[:, index])
            for index, input_index in enumerate(input_indices)
        ]
        ranking.sort(key=changes.__getitem__, reverse=True)
    shown = sorted(ranking[:_MAX_CHANNELS])
    omitted = sorted(ranking[_MAX_CHANNELS:])

    figure = create_figure(10, 0.4 + 5.6 * len(shown))
    grid = figure.add_gridspec(3 * len(shown), 3, height_ratios=[2, 1, 2] * len(shown))
    legend_handles: dict[str, Artist] = {}
    for row, index in zip(range(0, 3 * len(shown), 3), shown, strict=True):
        signal = before.samples[:, input_indices[index]]
        cleaned = after.samples[:, index]
        removed = signal - cleaned
        signals = {"input": signal}
        if abs(removed.mean()) > np.ptp(signal):  # both curves would otherwise look flat
            signals = {"input, shifted": signal - removed.mean()}
        signals |= {"removed": removed, "cleaned": cleaned}
        if target is not None:
            signals["target"] = target[:, index]
        cells = grid[row, :], grid[row + 1, :], grid[row + 2, :2], grid[row + 2, 2]
        panels = [figure.add_subplot(cell) for cell in cells]
        _draw_channel(panels, signals, before, input_indices[index])
        quality_name = after.names[index].removesuffix("cleaned") + QUALITY_SUFFIX
        if quality_name in after.extra_columns:
            _shade_altered_intervals(panels[0], after.extra_columns[quality_name], before)
        for panel in panels[3], panels[0]:
            handles, labels = panel.get_legend_handles_labels()
            legend_handles.update(zip(labels, handles, strict=True))
    figure.legend(handles=list(legend_handles.values()), loc="outside lower right", ncols=4)
    if omitted:
        names = textwrap.shorten(", ".join(after.names[index] for index in omitted), 70)
        title += (
            f"\nThe {len(shown)} of {channel_count} channels that changed most. Not shown: {names}"
        )
    figure.suptitle(escape_text(title), x=0.01, ha="left", fontsize=10)
    return figure


def _compute_relative_change(before: Array, after: Array) -> float:
    scale = np.ptp(before) or 1  # prevents overflow in the squares
    return float(np.std((before - after) / scale) / (np.std(before / scale) or 1))


def _convert_to_times(indices: Array, recording: Recording) -> Array:
    """Convert sample indices to seconds, if the sampling rate is known."""
    return recording.start + indices / recording.rate if recording.rate else indices


def _draw_channel(
    panels: list[Axes], signals: dict[str, Array], recording: Recording, channel: int
) -> None:
    overview_panel, residual_panel, close_up_panel, spectrum_panel = panels
    rate = recording.rate or 1.0
    close_up_indices = _choose_close_up(signals["cleaned"], signals["removed"])
    close_up_times = _convert_to_times(close_up_indices, recording)
    for name, signal in signals.items():
        style = _LINE_STYLES[name]
        if name != "target":
            indices, values = _compute_envelope(signal)
            panel = residual_panel if name == "removed" else overview_panel
            times = _convert_to_times(indices, recording)
            panel.plot(times, values, color=style["color"], linewidth=0.6)
        if name != "removed":
            close_up_panel.plot(close_up_times, signal[close_up_indices], **style)
        frequencies, power = _compute_spectrum(signal)
        density = np.where(power > 0, power / rate, np.nan)
        spectrum_panel.plot(frequencies * rate, density, label=name, **style)
        if power.any():
            spectrum_panel.set(xscale="log", yscale="log")

    for panel in overview_panel, residual_panel:
        panel.axvspan(close_up_times[0], close_up_times[-1], color="black", alpha=0.08, linewidth=0)
    for panel in overview_panel, residual_panel, close_up_panel:
        panel.margins(x=0)
    label = escape_text(recording.format_labels()[channel])
    if recording.names[channel].isdigit():
        label = f"column {label}"
    time_label = "time (s)" if recording.rate else "sample"
    frequency_unit = "Hz" if recording.rate else "cycles per sample"
    overview_panel.set(ylabel=label)
    residual_panel.set(xlabel=time_label, ylabel="removed")
    close_up_panel.set(xlabel=time_label, ylabel=label, title="around the largest change")
    spectrum_panel.set(xlabel=f"frequency ({frequency_unit})", ylabel="power density")


def _shade_altered_intervals(panel: Axes, removed_power: Array, recording: Recording) -> None:
    intervals = _convert_to_times(np.transpose(find_runs(removed_power > HEAVY_REMOVAL)), recording)
    if len(intervals):
        panel.broken_barh(
            [(start, stop - start) for start, stop in intervals],
            (0, 1),
            transform=panel.get_xaxis_transform(),
            color=ORANGE,
            alpha=0.25,
            linewidth=0,
            label="heavily altered",
        )


def _compute_envelope(signal: Array) -> tuple[Array, Array]:
    """Return indices and values of each segment's extremes, so that decimation hides no spike."""
    if len(signal) <= _MAX_POINTS:
        return np.arange(len(signal), dtype=float), signal
    starts = np.linspace(0, len(signal), _MAX_POINTS // 2, endpoint=False).astype(int)
    extremes = [np.minimum.reduceat(signal, starts), np.maximum.reduceat(signal, starts)]
    return np.repeat(starts, 2).astype(float), np.column_stack(extremes).ravel()


def _compute_spectrum(signal: Array) -> tuple[Array, Array]:
    """Compute Welch's spectrum from evenly spaced segments. A power that overflows becomes 0."""
    segment_length = min(max(len(signal) // 4, 4), 4096, len(signal))
    hop = max(segment_length // 2, len(signal) // _MAX_SPECTRUM_SEGMENTS, 1)
    segments = np.lib.stride_tricks.sliding_window_view(signal, segment_length)[::hop]
    with np.errstate(over="ignore", invalid="ignore"):
        frequencies, power = periodogram(segments, window="hann")
        return frequencies[1:], np.nan_to_num(power.mean(axis=0)[1:], posinf=0)


def _choose_close_up(cleaned: Array, removed: Array) -> np.ndarray:
    """Return the indices of a few periods around the largest change, ignoring a constant offset."""
    frequencies, power = _compute_spectrum(cleaned)
    median_frequency = 1
    if power.any():
        median_frequency = frequencies[np.searchsorted(power.cumsum(), power.sum() / 2)]
    width = int(min(np.clip(8 / median_frequency, 150, 2000), len(cleaned) // 2 + 1))
    level = removed.mean()
    center = max(removed.argmin(), removed.argmax(), key=lambda index: abs(removed[index] - level))
    start = int(np.clip(center - width // 2, 0, len(cleaned) - width))
    return np.arange(start, start + width)
