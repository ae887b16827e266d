"""Read input and target recordings from one or more files, which must agree in rate and units."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cesn_runner.io.column_selection import ColumnSelector
from cesn_runner.io.options import ReadOptions
from cesn_runner.io.paths import find_files
from cesn_runner.io.reading import read_pairs, read_recordings
from cesn_runner.io.recording import Recording
from cesn_runner.io.units import parse_unit
from cesn_runner.signal.recordings import is_same_rate
from cesn_runner.signal.sequences import SequenceDataset
from cesn_runner.utils.errors import UserError

MAX_DESCRIBED_RECORDINGS = 6


@dataclass(frozen=True)
class Examples:
    """Pairs of input and target recordings. Construction checks that they are compatible."""

    inputs: list[Recording]
    targets: list[Recording]

    def __post_init__(self) -> None:
        check_compatible(self.inputs)
        check_compatible(self.targets)
        for signal, target in zip(self.inputs, self.targets, strict=True):
            if len(signal.samples) != len(target.samples):
                raise UserError(
                    f"{signal.title} has {len(signal.samples):,} samples, "
                    f"but its target {target.title} has {len(target.samples):,}"
                )
            _check_same_rate(signal, target)

    @property
    def pairs(self) -> SequenceDataset:
        return self.make_pairs(0)

    def make_pairs(self, horizon: int) -> SequenceDataset:
        """Pair each input sample with the target `horizon` samples later."""
        early, late = slice(-horizon or None), slice(horizon, None)
        is_filled = None
        if any(recording.filled is not None for recording in self.inputs + self.targets):
            is_filled = [
                _find_filled_rows(signal)[early] | _find_filled_rows(target)[late]
                for signal, target in zip(self.inputs, self.targets, strict=True)
            ]
        return SequenceDataset(
            [recording.samples[early] for recording in self.inputs],
            [recording.samples[late] for recording in self.targets],
            is_filled=is_filled,
        )

    @property
    def rate(self) -> float | None:
        """The first sampling rate that any of the recordings states."""
        return next((each.rate for each in self.inputs + self.targets if each.rate), None)

    def describe(self) -> str:
        """Describe the first recordings, and later ones that have new notes, one per line."""
        lines: list[str] = []
        described_notes: set[str] = set()
        for signal, target in zip(self.inputs, self.targets, strict=True):
            notes = set(signal.notes + target.notes)
            if len(lines) >= MAX_DESCRIBED_RECORDINGS and notes <= described_notes:
                continue
            described_notes |= notes
            is_same_file = signal.path == target.path
            summary = ", ".join(target.format_labels()) if is_same_file else target.describe()
            lines.append(f"read {signal.describe()}; target {summary}")
        if omitted_count := len(self.inputs) - len(lines):
            sample_count = sum(len(signal.samples) for signal in self.inputs)
            lines.append(f"and {omitted_count:,} more: {sample_count:,} samples in all")
        return "\n".join(lines)


def read_examples(
    patterns: str | None,
    column: ColumnSelector,
    target: ColumnSelector,
    options: ReadOptions,
    target_patterns: str | None = None,
) -> Examples:
    """Read pairs of recordings, one for each file or, with `options.group`, each group.

    The targets are the `target` columns of the input files, or of the files in
    `target_patterns`, which pair with the inputs in order.
    """
    if not patterns:
        raise UserError("name the recordings with input=FILE, a directory or a quoted glob")
    if not target_patterns:
        if target is None:
            raise UserError(
                "name the clean column with target=NAME, or its file with target_input="
            )
        paths = find_files(patterns)
        pairs = [pair for path in paths for pair in read_pairs(path, column, target, options)]
        return Examples([signal for signal, _ in pairs], [target for _, target in pairs])

    inputs = read_all_recordings(patterns, column, options)
    targets = read_all_recordings(target_patterns, column if target is None else target, options)
    if len(inputs) != len(targets):
        raise UserError(f"input has {len(inputs)} recording(s), but target_input {len(targets)}")
    for signal, partner in zip(inputs, targets, strict=True):
        if signal.group != partner.group:
            raise UserError(
                f"{signal.title} would pair with {partner.title}: order the groups alike"
            )
    return Examples(inputs, targets)


def read_all_recordings(
    patterns: str, column: ColumnSelector, options: ReadOptions
) -> list[Recording]:
    """Read every recording in the files that `patterns` names."""
    return [
        each for path in find_files(patterns) for each in read_recordings(path, column, options)
    ]


def check_compatible(recordings: list[Recording]) -> None:
    """Raise `UserError` unless the recordings agree in rate, channels and units."""
    first = recordings[0]
    first_with_rate = next((recording for recording in recordings if recording.rate), first)
    for other in recordings[1:]:
        _check_same_rate(first_with_rate, other)
        unit_pairs = zip(map(parse_unit, first.units), map(parse_unit, other.units), strict=False)
        has_other_units = any(left and right and left != right for left, right in unit_pairs)
        is_reordered = first.names != other.names and sorted(first.names) == sorted(other.names)
        if has_other_units or is_reordered or len(first.names) != len(other.names):
            raise UserError(
                f"{other.title} has {', '.join(other.format_labels())}, but {first.title} has "
                f"{', '.join(first.format_labels())}: the files must agree in channels and units"
            )


def _find_filled_rows(recording: Recording) -> NDArray[np.bool_]:
    if recording.filled is None:
        return np.zeros(len(recording.samples), bool)
    return np.any(recording.filled, axis=1)


def _check_same_rate(first: Recording, other: Recording) -> None:
    if not is_same_rate(first.rate, other.rate):
        raise UserError(
            f"{other.title} is sampled at {other.rate:.6g} Hz, but {first.title} at "
            f"{first.rate:.6g} Hz: resample them to one rate"
        )
