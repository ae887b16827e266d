"""Format recordings as delimited text: the rows that were read, followed by the estimates."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from cesn_runner.io.cells import Dialect
from cesn_runner.io.recording import Recording, Source
from cesn_runner.io.time_columns import split_timestamp
from cesn_runner.io.units import with_unit
from cesn_runner.utils.arrays import Array

_ROWS_PER_BLOCK = 20_000
_SIGNIFICANT_DIGITS = 9  # Of a column's range.
_MAX_SIGNIFICANT_DIGITS = 17


@dataclass(frozen=True)
class _OutputRows:
    """The new columns of one recording, with a value for each of its rows in the output.

    Attributes
    ----------
    annotations : dict of str to ndarray
        The columns that precede the estimates.
    estimates : ndarray of shape (rows, channels)
    is_inserted : ndarray of bool
        The rows that the input table lacks.
    """

    annotations: dict[str, NDArray]
    estimates: Array
    is_inserted: NDArray[np.bool_]


def iter_text_blocks(
    recordings: list[Recording], separator: str, advance: Callable[[float], None]
) -> Iterator[str]:
    """Yield the header and the rows of one table that holds all groups of a file."""
    first = recordings[0]
    source = first.source
    dialect = _choose_dialect(source, separator)
    separator = str(dialect.separator)
    outputs = [_get_output_rows(recording) for recording in recordings]
    order = get_file_order(recordings)
    annotations = _merge_annotations(outputs)
    estimates = _concatenate_rows([output.estimates for output in outputs])
    columns = [column[order] for column in (*annotations.values(), *estimates.T)]

    names: list[str] = []
    input_lines = None
    if source:
        names, input_lines = _get_input_lines(source, recordings, outputs, order, dialect)
    for name in *annotations, *first.format_labels():
        names.append(f"{name}_2" if name in names else name)
    yield dialect.join_cells(names) + "\n"

    row_format = separator.join(map(_choose_number_format, columns)) + "\n"
    for start in range(0, len(columns[0]), _ROWS_PER_BLOCK):
        block = np.column_stack([column[start : start + _ROWS_PER_BLOCK] for column in columns])
        text = (row_format * len(block)) % tuple(block.ravel().tolist())
        text = text.replace(".", dialect.decimal).replace("nan", "")
        if input_lines:
            pairs = zip(islice(input_lines, len(block)), text.splitlines(True), strict=True)
            text = "".join(map(separator.join, pairs))
        yield text
        advance(len(block))


def get_file_order(recordings: list[Recording]) -> slice | NDArray[np.intp]:
    """Return the permutation from the recordings' concatenated output rows to file order."""
    sort_keys: list[NDArray] = []
    for recording in recordings:
        source = recording.source
        if not source or source.rows is None:
            return slice(None)
        if source.positions is None or source.is_uneven:
            sort_keys.append(source.rows)
        else:  # An inserted row goes between its neighbors.
            samples = np.arange(len(recording.samples))
            sort_keys.append(np.interp(samples, source.positions, source.rows))
    return np.argsort(np.concatenate(sort_keys), kind="stable")


def _choose_dialect(source: Source | None, separator: str) -> Dialect:
    """Keep the input's semicolons and decimal commas."""
    input_dialect = source.table.dialect if source else Dialect(None)
    if separator == "," and (input_dialect.separator == ";" or input_dialect.decimal == ","):
        separator = ";"
    return Dialect(separator, input_dialect.decimal)


def _get_output_rows(recording: Recording) -> _OutputRows:
    source = recording.source
    annotations = dict(recording.extra_columns)
    estimates = recording.samples
    positions = source.positions if source else None
    if source and source.is_uneven and positions is not None:
        # Each input row gets the estimate at its own time.
        def resample_column(column: NDArray) -> NDArray:
            return np.interp(positions, np.arange(len(column)), column).astype(column.dtype)

        annotations = {name: resample_column(column) for name, column in annotations.items()}
        estimates = np.column_stack([resample_column(column) for column in estimates.T])
        return _OutputRows(annotations, estimates, np.zeros(len(estimates), bool))

    if recording.filled is not None:
        annotations = {"filled": recording.filled.any(axis=1)} | annotations
    is_inserted = np.zeros(len(estimates), bool)
    if positions is not None:
        is_inserted = np.bincount(positions.astype(int)) == 0
    return _OutputRows(annotations, estimates, is_inserted)


def _merge_annotations(outputs: list[_OutputRows]) -> dict[str, NDArray]:
    """Concatenate the groups' annotation columns, with zeros for a group that lacks one."""
    names = dict.fromkeys(name for output in outputs for name in output.annotations)
    return {
        name: _concatenate_rows(
            [each.annotations.get(name, np.zeros(len(each.estimates), bool)) for each in outputs]
        )
        for name in names
    }


def _concatenate_rows(arrays: list[NDArray]) -> NDArray:
    """Concatenate arrays, without copying a single one."""
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays)


def _get_input_lines(
    source: Source,
    recordings: list[Recording],
    outputs: list[_OutputRows],
    order: slice | NDArray[np.intp],
    dialect: Dialect,
) -> tuple[list[str], Iterator[str]]:
    """Return the names of the input's columns, and its part of each output line."""
    length = len(source.signals[0].values)
    columns = [column for column in source.table.columns if len(column.values) == length]
    names = [column.name for column in columns]
    if not any(names):
        names = [
            "time" if each in source.time_columns else f"column{each.index}" for each in columns
        ]
    names = [with_unit(name, column.unit) for name, column in zip(names, columns, strict=True)]
    lines = source.table.iter_lines(columns, dialect)

    is_inserted = _concatenate_rows([output.is_inserted for output in outputs])
    if not is_inserted.any():
        return names, lines
    inserted_lines = np.full(len(is_inserted), "", object)
    inserted_lines[is_inserted] = [
        dialect.join_cells([cells.get(column.index, "") for column in columns])
        for recording, output in zip(recordings, outputs, strict=True)
        for cells in _iter_inserted_cells(recording, output.is_inserted)
    ]
    return names, (line or next(lines) for line in inserted_lines[order])


def _iter_inserted_cells(
    recording: Recording, is_inserted: NDArray[np.bool_]
) -> Iterator[dict[int, str]]:
    """Yield the time and group cells of each inserted row, by column index."""
    time, source = recording.time, recording.source
    if time and source and is_inserted.any():
        for timestamp in time.format_timestamps(time.values[is_inserted]):
            yield source.group_cells | split_timestamp(source.time_columns, timestamp)


def _choose_number_format(values: NDArray) -> str:
    """Return a format that resolves the values' range, however large their offset."""
    low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    offset_digits = math.log10(max(abs(low), abs(high)) / (high - low)) if high > low else 0
    digit_count = _SIGNIFICANT_DIGITS + max(0, round(offset_digits))
    return f"%.{min(digit_count, _MAX_SIGNIFICANT_DIGITS)}g"
