"""Recognize dates that are written without separators, such as 20240131 or 580329."""

import re
from collections.abc import Sequence
from datetime import datetime

import numpy as np

DATE_ORDERS = "dmy", "mdy", "ymd"
FULL_YEAR_ORDER = "Ymd"  # A four-digit year comes first, and any later field may be absent.
FULL_YEAR_FORMATS = {
    4: "%Y",
    6: "%Y%m",
    8: "%Y%m%d",
    10: "%Y%m%d%H",
    12: "%Y%m%d%H%M",
    14: "%Y%m%d%H%M%S",
}

_YEAR_DIRECTIVES = {6: "y", 8: "Y"}  # By the number of digits in a date with all three fields.
_FULL_YEAR_DATE = re.compile(r"(19|20)\d\d(0[1-9]|1[0-2])([0-3]\d([0-2]\d([0-5]\d){0,2})?)?")
_CALENDAR_NAME = re.compile(r"(?i)dat[eu]|month|period")
_DATE_NAME = re.compile(r"(?i)(?<![a-z])dat(e|um)(?![a-z])")
_MIN_DISTINCT_DATES = 8
_MIN_ORDERED_FRACTION = 0.8  # Each series of a long-format table starts again.


def get_compact_format(timestamp: str, date_order: str) -> str | None:
    """Return the strptime format of a date of only digits, or None for any other text."""
    if not timestamp.isdigit():
        return None
    if date_order == FULL_YEAR_ORDER:
        return FULL_YEAR_FORMATS.get(len(timestamp))
    year = _YEAR_DIRECTIVES.get(len(timestamp))
    return year and "%" + "%".join(date_order.replace("y", year))


def starts_with_full_year(cells: Sequence[str]) -> bool:
    """Return whether every cell has the form YYYYMM, with any further fields."""
    return all(map(_FULL_YEAR_DATE.fullmatch, cells))


def is_compact_date_column(name: str, cells: Sequence[str]) -> bool:
    """Return whether the integers in `cells` are dates, by the column's `name` or by their values.

    Without a name, only year-first dates are recognized: in the other orders, the last field
    takes any value, so a counter would qualify.
    """
    if starts_with_full_year(cells):
        return bool(_CALENDAR_NAME.search(name)) or _has_calendar_steps(cells)
    if _DATE_NAME.search(name):
        return any(_are_valid_dates(cells, order) for order in DATE_ORDERS)
    return _are_valid_dates(cells, "ymd") and _has_calendar_steps(cells)


def _are_valid_dates(cells: Sequence[str], date_order: str) -> bool:
    date_format = get_compact_format(cells[0], date_order)
    if not date_format or len(set(map(len, cells))) > 1:
        return False
    try:
        return all(datetime.strptime(cell, date_format) for cell in cells)
    except ValueError:
        return False


def _has_calendar_steps(cells: Sequence[str]) -> bool:
    """Return whether valid dates are ordered, and skip the invalid numbers between two periods."""
    if len(set(cells)) < _MIN_DISTINCT_DATES or len({cell[:-2] for cell in cells}) == 1:
        return False
    steps = np.diff(np.array(cells, np.int64))
    ascending_fraction = np.mean(steps[steps != 0] > 0)
    return bool(max(ascending_fraction, 1 - ascending_fraction) >= _MIN_ORDERED_FRACTION)
