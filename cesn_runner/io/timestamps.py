"""Convert a time column to numbers, and further numbers back to the column's format."""

from __future__ import annotations

import re
from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from functools import partial

import numpy as np
from numpy.typing import NDArray
lazy import pandas as pd

from cesn_runner.io.calendars import Datetimes, fit_timeline, is_regular_in_local_time
from cesn_runner.io.cells import CellType, classify_cell
from cesn_runner.io.columns import PREVIEW_ROW_COUNT
from cesn_runner.io.compact_dates import DATE_ORDERS, FULL_YEAR_ORDER, starts_with_full_year
from cesn_runner.io.datetime_formats import (
    PARSE_BLOCK_SIZE,
    format_datetimes,
    infer_format,
    parse_datetimes,
    resolve_centuries,
)
from cesn_runner.io.units import SECONDS_PER_DAY, SECONDS_PER_HOUR, SECONDS_PER_MINUTE
from cesn_runner.utils.arrays import Array
from cesn_runner.utils.errors import UserError

type Rows = slice | NDArray[np.intp]
# One interpretation of a parsed time column. It returns the times of the given rows.
type TimeReader = Callable[[Rows], TimeColumn]

_ORDER_SAMPLE_SIZE = 500
_MAX_INVALID_FRACTION = 0.5
_MAX_FRACTION_DIGITS = 6
_MAX_DECIMAL_EXPONENT = 99
_MAX_EXACT_INTEGER = 2**53
_SERIAL_DATE_EPOCH = np.datetime64("1899-12-30", "us")
_MINUTES_PER_DAY = SECONDS_PER_DAY // SECONDS_PER_MINUTE

_CLOCK = re.compile(
    r"(?P<open>\[?)(?P<days>\d+ days?,? )?(?P<lead>\d+):(?P<minutes>\d\d:)?\d\d"
    r"(?P<fraction>[.,]\d+)?(?P<close>\]?)"
)
_UTC_OFFSET = re.compile(r"(?<=:\d\d)(?:[.,]\d+| ?[AP]M)?( ?([-+])(\d\d)(?::?(\d\d))?)$")
_SECOND_FRACTION = re.compile(r":\d\d:\d\d[.,:](\d+)")


@dataclass(frozen=True)
class TimeColumn:
    """The time of each sample, as numbers.

    Attributes
    ----------
    values : ndarray
        For dates and times of day, these are relative to the first row.
    seconds_per_unit : float or None
        None for a counter, and if the unit is unknown.
    resolution : float
        What the values are rounded to.
    format_timestamps : callable
        Converts values to text in the file's format.
    to_datetime : callable or None
        Converts a value to a local datetime, if the column holds dates.
    step : float
        The difference between consecutive values.
    """

    values: Array
    seconds_per_unit: float | None
    resolution: float
    format_timestamps: Callable[[Array], list[str]]
    to_datetime: Callable[[float], datetime] | None = None
    note: str = ""
    date_order: str = ""
    name: str = "time"
    step: float = 1.0

    def format_next_timestamps(self, count: int) -> list[str]:
        """Return the `count` timestamps after the last sample, in the file's format."""
        return self.format_timestamps(self.values[-1] + self.step * np.arange(1, count + 1))


def parse_numeric_times(
    values: Array, examples: list[str], decimal_mark: str, seconds_per_unit: float | None, note: str
) -> TimeReader:
    """Return the reader of a column of numbers, whose last cells are `examples`."""
    pattern = re.compile(rf"(-?\d+(?:{re.escape(decimal_mark)}\d*)?([eE][-+]?\d{{1,3}})?)(\D*)$")
    matches = [match.groups() for match in map(pattern.search, examples) if match]
    matches = matches or [("0", "", "")]
    numbers = [Decimal(text.replace(decimal_mark, ".")) for text, _, _ in matches]
    decimal_counts = {-int(number.as_tuple().exponent) for number in numbers}
    decimal_count = int(np.clip(max(decimal_counts), -_MAX_DECIMAL_EXPONENT, _MAX_DECIMAL_EXPONENT))
    last = numbers[-1]
    _, exponent, suffix = matches[-1]
    if exponent:
        number_format = f".{len(last.as_tuple().digits) - 1}e"
    elif len(decimal_counts) == 1 and decimal_count >= 0:
        number_format = f".{decimal_count}f"
    else:
        number_format = ".15g"

    def format_timestamps(times: Array) -> list[str]:
        if number_format == ".0f" and last > _MAX_EXACT_INTEGER:
            # A float holds Unix nanoseconds only to the microsecond.
            return [str(last + int(round(time - float(last), -3))) for time in times]
        return [format(time, number_format).replace(".", decimal_mark) + suffix for time in times]

    resolution = 10.0**-decimal_count
    return lambda rows: TimeColumn(
        values[rows], seconds_per_unit, resolution, format_timestamps, note=note
    )


def convert_serial_dates(numbers: TimeColumn) -> TimeColumn:
    """Interpret numbers as a spreadsheet's serial dates, which count days from 1899-12-30."""
    seconds = np.round(numbers.values * SECONDS_PER_DAY)
    timeline = fit_timeline(_SERIAL_DATE_EPOCH + seconds.astype("m8[s]"))

    def format_timestamps(times: Array) -> list[str]:
        elapsed = timeline.to_datetimes(times).to_numpy() - _SERIAL_DATE_EPOCH
        return numbers.format_timestamps(elapsed / np.timedelta64(1, "D"))

    return TimeColumn(
        timeline.positions,
        timeline.seconds_per_unit,
        0.0,
        format_timestamps,
        lambda time: timeline.to_datetimes(np.array([time]))[0].to_pydatetime(),
        "times read as spreadsheet dates",
    )


def parse_timestamps(cells: NDArray[np.bytes_], date_order: str | None) -> list[TimeReader]:
    """Return one reader for each order of day, month and year that makes most dates valid."""
    template = _choose_template(cells)
    if clock := _CLOCK.fullmatch(template):
        return [partial(_read_clock_times, _parse_seconds(cells), clock)]

    cells, zones = _split_zones(cells, template)
    template = _choose_template(cells)
    if starts_with_full_year(cells[:PREVIEW_ROW_COUNT].astype(str).tolist()):
        date_order = FULL_YEAR_ORDER
    # Orders that give the same format are equivalent, as when the year comes first.
    orders: dict[str, str] = {}
    for order in [date_order] if date_order else DATE_ORDERS:
        orders.setdefault(infer_format(template, order), order)
    sample = cells[:: len(cells) // _ORDER_SAMPLE_SIZE + 1]
    invalid_fractions = {
        order: np.isnat(parse_datetimes(sample, order)).mean() for order in orders.values()
    }
    min_fraction = min(invalid_fractions.values())
    if min_fraction > _MAX_INVALID_FRACTION:
        raise UserError(f"dates such as {template!r} are not recognized: time=none ignores them")
    return [
        _DateColumn(cells, zones, template, order).read_times
        for order, fraction in invalid_fractions.items()
        if fraction == min_fraction
    ]


def _get_examples(cells: NDArray[np.bytes_]) -> list[str]:
    return cells[-PREVIEW_ROW_COUNT:].astype(str).tolist()


def _choose_template(cells: NDArray[np.bytes_]) -> str:
    """Return the last of the longest valid timestamps, which has every field."""
    return max(
        reversed(_get_examples(cells)),
        key=lambda cell: (classify_cell(cell) == CellType.TIMESTAMP, len(cell)),
    )


def _parse_seconds(cells: NDArray[np.bytes_]) -> Array:
    """Parse times of day and durations. Two fields are parsed as minutes and seconds."""
    seconds = np.empty(len(cells))
    for start in range(0, len(cells), PARSE_BLOCK_SIZE):
        block = slice(start, start + PARSE_BLOCK_SIZE)
        texts = np.strings.strip(cells[block].astype(str), "[]")
        texts = np.strings.replace(np.strings.replace(texts, ", ", " "), ",", ".")
        texts = np.where(np.strings.count(texts, ":") == 1, "0:" + texts, texts)
        seconds[block] = pd.to_timedelta(texts.astype(object), errors="coerce").total_seconds()
    return seconds


def _read_clock_times(seconds: Array, template: re.Match[str], rows: Rows) -> TimeColumn:
    """Read times of day or durations. "12:30" may be hours or minutes, so it has no unit."""
    values = seconds[rows].copy()
    if template["days"]:
        period = np.inf
    elif template["minutes"]:
        period = _unwrap_clock(values, SECONDS_PER_DAY)
    else:
        is_minutes = np.any(values >= _MINUTES_PER_DAY)
        period = _unwrap_clock(values, SECONDS_PER_HOUR if is_minutes else _MINUTES_PER_DAY)
    origin = values[np.isfinite(values).argmax()]
    digit_count = len(template["fraction"][1:]) if template["fraction"] else 0

    def format_timestamps(times: Array) -> list[str]:
        return [
            _format_clock(round(time + origin, digit_count) % period, template) for time in times
        ]

    seconds_per_unit = 1.0 if template["minutes"] or template["fraction"] else None
    return TimeColumn(values - origin, seconds_per_unit, 10.0**-digit_count, format_timestamps)


def _format_clock(seconds: float, template: re.Match[str]) -> str:
    text = template["open"]
    if template["days"]:
        days, seconds = divmod(seconds, SECONDS_PER_DAY)
        if "," in template["days"]:  # As Python writes a timedelta.
            text += f"{days:.0f} {'day' if days == 1 else 'days'}, "
        else:
            text += f"{days:.0f} days "
    lead, seconds = divmod(seconds, SECONDS_PER_HOUR if template["minutes"] else SECONDS_PER_MINUTE)
    text += f"{lead:0{len(template['lead'])}.0f}:"
    if template["minutes"]:
        minutes, seconds = divmod(seconds, SECONDS_PER_MINUTE)
        text += f"{minutes:02.0f}:"
    if fraction := template["fraction"]:
        text += f"{seconds:0{2 + len(fraction)}.{len(fraction) - 1}f}".replace(".", fraction[0])
    else:
        text += f"{seconds:02.0f}"
    return text + template["close"]


def _unwrap_clock(values: Array, period: float) -> float:
    """Continue `values` past midnight in place. Return `period`, or infinity for a duration."""
    steps = np.diff(values)
    direction = -1 if np.count_nonzero(steps < 0) > np.count_nonzero(steps > 0) else 1
    is_wrap = direction * steps < -period / 2
    values[1:] += direction * period * np.cumsum(is_wrap)
    return period if is_wrap.any() or not np.any(values >= period) else np.inf


@dataclass(frozen=True)
class _Zones:
    """The distinct UTC offsets of a column, and the index of each row's."""

    texts: list[str]
    offsets: NDArray[np.timedelta64]
    indices: NDArray[np.intp]


def _split_zones(
    cells: NDArray[np.bytes_], template: str
) -> tuple[NDArray[np.bytes_], _Zones | None]:
    """Remove UTC offsets such as "+01:00". A row without one is in UTC."""
    match = _UTC_OFFSET.search(template)
    if not match:
        return cells, None
    length = len(match[1])
    suffixes, indices = np.unique(np.strings.slice(cells, -length, None), return_inverse=True)
    texts, minutes = [], []
    for suffix in suffixes.astype(str):
        offset = _UTC_OFFSET.search(f":00{suffix}")
        text, sign, hours, extra_minutes = offset.groups("0") if offset else ("", "", "0", "0")
        texts.append(text)
        minutes.append(int(sign + hours) * 60 + int(sign + extra_minutes))
    lengths = np.strings.str_len(cells) - np.array(list(map(len, texts)))[indices]
    return np.strings.slice(cells, lengths), _Zones(texts, np.array(minutes, "m8[m]"), indices)


class _DateColumn:
    """A column of dates, parsed in one order of day, month and year."""

    def __init__(
        self, cells: NDArray[np.bytes_], zones: _Zones | None, template: str, date_order: str
    ) -> None:
        self._zones = zones
        self._date_order = date_order
        self._examples = _get_examples(cells)
        self._format = infer_format(template, date_order)
        self._datetimes = parse_datetimes(cells, date_order)
        if "%y" in self._format:
            self._datetimes = resolve_centuries(self._datetimes)
        fraction = _SECOND_FRACTION.search(template)
        self._fraction_digits = len(fraction[1]) if fraction else 0
        self._resolution = SECONDS_PER_MINUTE if "%M" in self._format else 0.0
        if "%S" in self._format:
            self._resolution = 10.0 ** -min(self._fraction_digits, _MAX_FRACTION_DIGITS)

    def read_times(self, rows: Rows) -> TimeColumn:
        """Return the times of `rows` on the timeline that they follow."""
        datetimes: Datetimes = self._datetimes[rows]
        zones = self._zones
        is_local = True
        if zones:
            utc = datetimes - zones.offsets[zones.indices[rows]]
            is_local = is_regular_in_local_time(datetimes, utc)
            datetimes = datetimes if is_local else utc
        timeline = fit_timeline(datetimes)
        values = timeline.positions
        if not re.search("%[yYGd]", self._format):
            _unwrap_clock(values, SECONDS_PER_DAY)

        def to_local_times(times: Array) -> tuple[pd.DatetimeIndex, list[str]]:
            """Return local datetimes, and the UTC offset of the latest row before each."""
            local = timeline.to_datetimes(np.round(times, self._fraction_digits))
            if not zones:
                return local, [""] * len(times)
            order = np.argsort(values)
            previous_rows = order[np.maximum(np.searchsorted(values[order], times, "right") - 1, 0)]
            indices = zones.indices[rows][previous_rows]
            local = local if is_local else local + zones.offsets[indices]
            return local, [zones.texts[index] for index in indices]

        def format_timestamps(times: Array) -> list[str]:
            local, suffixes = to_local_times(np.asarray(times))
            texts = format_datetimes(local, self._format, self._examples, self._fraction_digits)
            return list(map(str.__add__, texts, suffixes, strict=True))

        def to_datetime(time: float) -> datetime:
            return to_local_times(np.array([time]))[0][0].to_pydatetime()

        return TimeColumn(
            values,
            timeline.seconds_per_unit,
            0.0 if timeline.calendar_name else self._resolution,
            format_timestamps,
            to_datetime if re.search("%[yYG]", self._format) else None,
            timeline.calendar_name,
            self._date_order,
        )
