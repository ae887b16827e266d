"""Detect the codes that stand for missing values, and interpolate missing values."""

import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from cesn_runner.io.columns import Column
from cesn_runner.io.options import ReadOptions
from cesn_runner.io.paths import split_list_argument
from cesn_runner.io.recording import Source
from cesn_runner.utils.arrays import Array
from cesn_runner.utils.errors import UserError

MAX_VALID_MAGNITUDE = 9e37  # SCPI instruments write 9.9e37 for an out-of-range reading.

# Runs of nines, and the limits of 16- and 32-bit integers.
_CONVENTIONAL_CODE = re.compile(r"-?(99+(\.9+)?|9\.99+|3276[78]|65535|214748364[78])")
_MIN_SINGLE_CODE_MAGNITUDE = 999  # A single 99 may well be a measured spike.
_MIN_DISTINCT_VALUES = 5  # A signal with fewer levels has no distribution to lie outside of.
_RANGE_QUANTILES = 0.01, 0.99


def mask_missing_codes(samples: Array, columns: list[Column], options: ReadOptions) -> list[float]:
    """Replace missing-value codes with NaN in place, and return the ones that were detected."""
    stated_codes = _parse_codes(options.missing)
    detected_codes = []
    for values, column in zip(samples.T, columns, strict=True):
        codes = stated_codes
        if options.missing is None and not column.rate:  # Signal formats have no such codes.
            codes = _detect_codes(values)
            detected_codes += codes
        for code in codes:
            values[values == code] = np.nan
    return sorted(set(detected_codes))


def _parse_codes(missing: float | str | Sequence[float] | None) -> list[float]:
    if missing is None or missing == "none":
        return []
    items = split_list_argument(missing) if isinstance(missing, str) else np.ravel(missing)
    try:
        return [float(item) for item in items]
    except ValueError:
        raise UserError(f"missing={missing} must be a number, a list of numbers, or none") from None


def _detect_codes(values: Array) -> list[float]:
    """Return the extremes that look like a code, and are isolated from the other values.

    A code is conventional, or the only negative value. It is isolated if its distance from the
    other values exceeds their range, or if it is both conventional and the only negative value.
    A value that occurs once must be conventional and large.
    """
    low, high = float(np.fmin.reduce(values)), float(np.fmax.reduce(values))
    codes = []
    for extreme in low, high:
        count = np.count_nonzero(values == extreme)
        is_conventional = bool(_CONVENTIONAL_CODE.fullmatch(f"{extreme:.12g}"))
        min_count = 1 if is_conventional and abs(extreme) >= _MIN_SINGLE_CODE_MAGNITUDE else 2
        if count < min_count or not abs(extreme) < MAX_VALID_MAGNITUDE:
            continue
        is_only_negative = extreme < 0 and np.count_nonzero(values < 0) == count
        if not (is_conventional or is_only_negative):
            continue
        others = values[(values > low) & (values < high)]
        if len(np.unique(others)) < _MIN_DISTINCT_VALUES:
            continue
        is_distant = np.abs(others - extreme).min() > np.ptp(np.quantile(others, _RANGE_QUANTILES))
        if is_distant or (is_conventional and is_only_negative):
            codes.append(extreme)
    return codes


def fill_missing_values(
    values: Array, columns: list[Column], source: Source, options: ReadOptions, hint: str = ""
) -> tuple[NDArray[np.bool_] | None, list[str]]:
    """Interpolate missing values in place if `options.gaps` allows it, and otherwise raise.

    Return the mask of the filled values, or None if there are none, and notes for the user.
    `hint` is appended to the error and the note.
    """
    if values.min() > -MAX_VALID_MAGNITUDE and values.max() < MAX_VALID_MAGNITUDE:
        return None, []
    is_missing = ~(np.abs(values) < MAX_VALID_MAGNITUDE)
    is_empty_column = is_missing.all(axis=0)
    if is_empty_column.any():
        raise UserError(f"column {columns[is_empty_column.argmax()].label} holds no values")
    count = np.count_nonzero(is_missing)
    row, channel = np.argwhere(is_missing)[0]
    if options.gaps != "interpolate":
        message = source.table.describe_invalid_cell(source.get_table_row(row), columns[channel])
        if count > 1:
            message += f" ({count:,} values are missing or invalid)"
        raise UserError(f"{message}; gaps=interpolate replaces such values{hint}")
    for column, mask in zip(values.T, is_missing.T, strict=True):
        column[mask] = np.interp(np.flatnonzero(mask), np.flatnonzero(~mask), column[~mask])
    location = source.format_location(row)
    return is_missing, [f"filled {count:,} missing value(s), the first at {location}{hint}"]
