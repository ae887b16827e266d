"""Infer the format of dates as a file spells them, parse them, and format further ones alike."""

from __future__ import annotations

import re
import warnings
from contextlib import suppress
from datetime import date

import numpy as np
from numpy.typing import NDArray
lazy import pandas as pd

from cesn_runner.io.calendars import Datetimes
from cesn_runner.io.cells import MONTH_NAMES, WEEKDAY_NAMES
from cesn_runner.io.compact_dates import FULL_YEAR_FORMATS, get_compact_format

PARSE_BLOCK_SIZE = 30_000
_MAX_FORMATS_PER_COLUMN = 9
_FORMAT_SAMPLE_SIZE = 50
_CENTURY = 100
_MONTHS_PER_QUARTER = 3
_ABBREVIATION_LENGTH = 3

_TOKEN = re.compile(
    r"(?i)(?P<clock>\d\d?:\d\d(?P<seconds>:\d\d(?P<fraction>[.,:]\d+)?)?(?P<meridiem> ?[AP]M)?)"
    r"|\d+|[a-z]{3,}"
)
_ISO_WEEK = re.compile(r"\d{4}(\W?W)\d\d?")
# strptime has no directive for quarters, so "Q2" is parsed as "Q04", with its first month.
_QUARTER = re.compile(r"(?i)(?<=Q)[1-4](?!\d)")
_QUARTER_DIRECTIVE = re.compile(r"(?i)Q%m")


def infer_format(timestamp: str, date_order: str) -> str:
    """Return the strptime format. pandas infers none for two-digit years or 12-hour clocks."""
    if compact_format := get_compact_format(timestamp, date_order):
        return compact_format
    if week := _ISO_WEEK.fullmatch(timestamp):
        return f"%G{week[1]}%V"
    date_text = _TOKEN.sub(lambda token: " " if token["clock"] else token[0], timestamp)
    fields = _list_short_fields(date_text, date_order)
    is_compact = bool(re.match(r"\D*\d{8}(?!\d)", date_text))

    def get_directive(token: re.Match[str]) -> str:
        text = token[0]
        if token["clock"]:
            return _get_clock_format(token)
        if not text.isdigit():
            return _get_name_directive(text)
        if is_compact and token.start():
            return "%H%M%S"[: len(text)]
        return FULL_YEAR_FORMATS.get(len(text)) or (f"%{fields.pop(0)}" if fields else text)

    return _TOKEN.sub(get_directive, timestamp.replace("%", "%%"))


def _list_short_fields(date_text: str, date_order: str) -> list[str]:
    """List the fields ("d", "m" or "y") that the date's one- and two-digit numbers stand for."""
    lengths = [len(number) for number in re.findall(r"\d+", date_text)]
    fields = list("ymd" if lengths[:1] == [4] else date_order)
    if 4 in lengths:
        fields.remove("y")
    if not re.search(f"(?i){MONTH_NAMES}", date_text):
        return ["m", "y"] if len(lengths) == 2 else fields
    if len(lengths) > 1:
        return [field for field in fields if field != "m"]
    return ["y"] if re.search(r"(?i)[a-z]-\d", date_text) else ["d"]  # "Mar-24", but "24 Mar".


def _get_clock_format(token: re.Match[str]) -> str:
    directives = "%I:%M" if token["meridiem"] else "%H:%M"
    if token["seconds"]:
        directives += ":%S"
    if token["fraction"]:
        directives += token["fraction"][0] + "%f"
    if token["meridiem"]:
        directives += " %p" if token["meridiem"].startswith(" ") else "%p"
    return directives


def _get_name_directive(word: str) -> str:
    for names, directive in (MONTH_NAMES, "%b"), (WEEKDAY_NAMES, "%a"):
        if re.match(f"(?i){names}", word):
            return directive if len(word) == _ABBREVIATION_LENGTH else directive.upper()
    return word


def parse_datetimes(cells: NDArray[np.bytes_], date_order: str) -> Datetimes:
    """Parse timestamps without UTC offsets. An invalid one becomes NaT, and 24:00 midnight."""
    datetimes = np.empty(len(cells), "M8[us]")
    for start in range(0, len(cells), PARSE_BLOCK_SIZE):
        block = slice(start, start + PARSE_BLOCK_SIZE)
        datetimes[block] = _parse_block(cells[block], date_order)
    invalid_rows = np.flatnonzero(np.isnat(datetimes))
    rows = invalid_rows[np.strings.find(cells[invalid_rows], b" 24:00") >= 0]
    if len(rows):
        midnights = np.strings.replace(cells[rows], b" 24:00", b" 00:00")
        datetimes[rows] = _parse_block(midnights, date_order) + np.timedelta64(1, "D")
    return datetimes


def _parse_block(cells: NDArray[np.bytes_], date_order: str) -> Datetimes:
    # NumPy parses ISO 8601 quickly. It warns of a "Z", on which casting an array would crash.
    with suppress(ValueError), warnings.catch_warnings(action="ignore"):
        if re.match(rb"\d{4}-\d\d\b", cells[0]):
            return np.array(cells.tolist(), "M8[us]")
        if re.fullmatch(rb"[^:]+ \d\d:\d\d[:.\d]*", cells[0]):  # Parse each distinct date once.
            dates, _, clocks = np.strings.rpartition(cells, b" ")
            times_of_day = np.array(np.strings.add(b"1970-01-01T", clocks).tolist(), "M8[us]")
            dates, date_indices = np.unique(dates, return_inverse=True)
            return _parse_block(dates, date_order)[date_indices] + times_of_day.view("m8[us]")

    # A column may mix a few formats, as when midnight has no time of day.
    texts = cells.astype(str)
    datetimes = np.full(len(cells), "NaT", "M8[us]")
    tried_formats: set[str] = set()
    for _ in range(_MAX_FORMATS_PER_COLUMN):
        rows = np.flatnonzero(np.isnat(datetimes))
        formats = (infer_format(text, date_order) for text in texts[rows[:_FORMAT_SAMPLE_SIZE]])
        untried = next(
            (each for each in formats if each not in tried_formats and "%" in each), None
        )
        if untried is None:
            break
        tried_formats.add(untried)
        with suppress(ValueError, re.error):
            datetimes[rows] = _parse_with_format(texts[rows], untried)
    return datetimes


def _parse_with_format(texts: NDArray[np.str_], datetime_format: str) -> pd.DatetimeIndex:
    if _QUARTER_DIRECTIVE.search(datetime_format):
        texts = np.array([_QUARTER.sub(_format_first_month, text) for text in texts])
    if "%V" in datetime_format:  # An ISO week is parsed as its Monday.
        texts, datetime_format = np.strings.add(texts, " 1"), datetime_format + " %u"
    return pd.to_datetime(texts, errors="coerce", format=datetime_format, cache=False)


def _format_first_month(quarter: re.Match[str]) -> str:
    return f"{_MONTHS_PER_QUARTER * (int(quarter[0]) - 1) + 1:02}"


def resolve_centuries(datetimes: Datetimes) -> Datetimes:
    """Assign two-digit years to centuries so that they are contiguous and start in the past."""
    index = pd.DatetimeIndex(datetimes)
    years = np.unique(index.year.dropna())
    gaps = np.diff(years, prepend=years[-1] - _CENTURY)
    first_year = years[gaps.argmax()]
    if first_year > years[0] or first_year > date.today().year:
        index = index.where(index.year < first_year, index - pd.DateOffset(years=_CENTURY))
    return index.to_numpy()


def format_datetimes(
    datetimes: pd.DatetimeIndex, datetime_format: str, examples: list[str], fraction_digits: int
) -> list[str]:
    """Format datetimes with the zero padding of `examples`, and `fraction_digits` decimals."""
    example_text = "\n".join(examples)
    unpadded = set()
    if re.search(r"(?<![\d:])\d[-/. ,]|[-MWm]\d$", example_text, re.MULTILINE):
        unpadded |= {"%d", "%m", "%V"}
    if re.search(r"(?<!\d)\d:", example_text):
        unpadded |= {"%H", "%I"}
    is_quarterly = bool(_QUARTER_DIRECTIVE.search(datetime_format))

    def format_token(token: str) -> list[str]:
        if token == "%m" and is_quarterly:
            return list(datetimes.quarter.astype(str))
        texts = datetimes.strftime(token)
        if token == "%f":
            return [text.ljust(fraction_digits, "0")[:fraction_digits] for text in texts]
        return [text.removeprefix("0") for text in texts] if token in unpadded else list(texts)

    columns = map(format_token, re.findall("%.|[^%]+", datetime_format))
    return list(map("".join, zip(*columns, strict=True)))
