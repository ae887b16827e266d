"""A file as a table of columns, and the evidence that a column holds time."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cesn_runner.io.cells import CellType, Dialect, classify_cell
from cesn_runner.io.compact_dates import is_compact_date_column
from cesn_runner.io.units import get_unit_scale, split_unit
from cesn_runner.utils.arrays import Array
from cesn_runner.utils.errors import UserError

PREVIEW_ROW_COUNT = 200  # The number of rows from which types and formats are inferred.

_DEFINITE_TIME_NAME = re.compile(
    r"(?i).*time[ _]?stamps?|((elapsed|rel\w*|date)[ _]?)?times?|zeit|tiempo"
)
CALENDAR_NAME = re.compile(r"(?i)dat(e|um)|year|jahr|quarter|month|week|day|period")
LIKELY_TIME_NAME = re.compile(r"(?i)t|.*(time|zeit|elapsed).*|temp[os]")
ABSCISSA_NAME = re.compile(r"(?i)x|x[-_ ].*")
COUNTER_NAME = re.compile(r"(?i)|[nik#]|n[or]\.?|id|idx|row|record|.*(index|sample|seq|count).*")

_MAX_FINITE_MAGNITUDE = 1e300  # Differences of larger values may overflow.
_STEP_TOLERANCE = 0.6  # Relative to the median step, which allows for rounded times.
_MIN_EVEN_STEP_FRACTION = 0.75
_MIN_ASCENDING_FRACTION = 0.9
_ROWS_PER_BLOCK = 10_000


def is_time_name(name: str) -> bool:
    """Return whether `name` is usual for a time, date or counter column."""
    stem = split_unit(name)[0]
    patterns = _DEFINITE_TIME_NAME, CALENDAR_NAME, LIKELY_TIME_NAME, ABSCISSA_NAME, COUNTER_NAME
    return any(pattern.fullmatch(stem) for pattern in patterns)


@dataclass(eq=False)
class Column:
    """One column of a table.

    Attributes
    ----------
    values : sequence
        For a text file, only the first `PREVIEW_ROW_COUNT` values; the table loads the rest.
    rate : float or None
        The sampling rate in Hz, in formats that give each signal its own.
    aliases : tuple of str
        The column's cells in the other header rows.
    """

    index: int
    name: str
    unit: str
    cell_type: CellType
    values: Any
    rate: float | None = None
    aliases: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        return self.name or str(self.index)

    @property
    def stem(self) -> str:
        """The name without its unit."""
        return split_unit(self.name)[0]

    @property
    def is_numeric(self) -> bool:
        return self.cell_type == CellType.NUMBER

    @cached_property
    def steps(self) -> Array:
        """The differences between the first finite values."""
        values = np.array(self.values[:PREVIEW_ROW_COUNT] if self.is_numeric else [], float)
        return np.diff(values[np.abs(values) < _MAX_FINITE_MAGNITUDE])

    def has_even_steps(self, tolerance: float = _STEP_TOLERANCE, direction: int = 1) -> bool:
        """Return whether most steps are near the median, which has the sign of `direction`."""
        if len(self.steps) < 2:
            return False
        step = np.median(self.steps)
        is_even = np.abs(self.steps - step) < tolerance * direction * step
        return bool(is_even.mean() >= _MIN_EVEN_STEP_FRACTION)

    def is_time(self) -> bool:
        """Return whether the column holds time by its type, its name or its unit."""
        if not self.is_numeric:
            return self.cell_type == CellType.TIMESTAMP
        if _DEFINITE_TIME_NAME.fullmatch(self.stem):
            return True
        ascends = np.any(self.steps > 0) and np.mean(self.steps >= 0) > _MIN_ASCENDING_FRACTION
        return bool(ascends and get_unit_scale(self.unit or self.stem, "s"))


@dataclass
class Table:
    """The columns that a reader found.

    Attributes
    ----------
    rate : float or None
        The sampling rate that the metadata states. A time column may contradict it.
    original : object
        What a writer needs to reproduce the file's format.
    start_datetime : datetime or None
        The time of the first sample, if the metadata states it.
    needs_bom : bool
        Whether a text output needs a byte order mark for spreadsheets to decode it as UTF-8.
    """

    columns: list[Column]
    rate: float | None = None
    notes: list[str] = field(default_factory=list)
    original: Any = None
    dialect: Dialect = field(default=Dialect(None))
    start_datetime: datetime | None = None
    needs_bom: bool = False

    def load_columns(
        self, signals: list[Column], time_columns: list[Column], advance: Callable[[float], None]
    ) -> tuple[Array, list[NDArray]]:
        """Return the signals, with NaN for missing values, and the values of each time column.

        A single numeric time column is loaded as floats, and any other as bytes.
        """
        samples = np.empty((len(signals[0].values), len(signals)))
        for index, column in enumerate(signals):
            samples[:, index] = column.values[:]
        dtype = float if is_numeric_time(time_columns) else bytes
        return samples, [column.values.astype(dtype) for column in time_columns]

    def read_cells(self, column: Column) -> NDArray[np.str_]:
        """Return a column as text, for the rows that `load_columns` returned."""
        return column.values[:].astype(str)

    def get_last_cells(self, column: Column) -> list[str]:
        """Return the last `PREVIEW_ROW_COUNT` cells of a column as text."""
        return column.values[-PREVIEW_ROW_COUNT:].astype(str).tolist()

    def format_location(self, row: int) -> str:
        return f"sample {row}"

    def describe_invalid_cell(self, row: int, column: Column) -> str:
        return f"sample {row}: column {column.label} has no valid value"

    def iter_lines(self, columns: list[Column], dialect: Dialect) -> Iterator[str]:
        """Yield the rows that `load_columns` returned, as lines in `dialect`."""
        arrays = [column.values[:] for column in columns]
        for start in range(0, len(arrays[0]), _ROWS_PER_BLOCK):
            cells = [
                array[start : start + _ROWS_PER_BLOCK].astype(str).tolist() for array in arrays
            ]
            yield from map(dialect.join_cells, zip(*cells, strict=True))


def is_numeric_time(time_columns: list[Column]) -> bool:
    """Return whether time is one column of numbers, rather than timestamps or their fields."""
    return len(time_columns) == 1 and time_columns[0].is_numeric


def to_table(content: Any) -> Table:
    """Convert a reader's array, dict of columns or pandas object, and its optional rate."""
    content, rate = content if isinstance(content, tuple) else (content, None)
    if isinstance(content, Table):
        return content
    notes = []
    if hasattr(content, "reset_index"):  # The index of a pandas object may be its time column.
        is_row_number = content.index.dtype.kind == "i" and hasattr(content, "columns")
        content = content.reset_index(drop=is_row_number)
    if hasattr(content, "items"):
        items = content.items()
    elif field_names := (array := np.asarray(content)).dtype.names:
        items = [(name, array[name]) for name in field_names]
    elif array.ndim not in (1, 2) or not array.size:
        raise UserError(f"it has shape {array.shape}: save (samples,) or (samples, channels)")
    else:
        array = array.reshape(len(array), -1)
        if array.shape[1] > len(array):
            notes.append(f"shape {array.shape} read as channels × samples")
            array = array.T
        items = [("", values) for values in array.T]
    columns = [
        _make_column(index, str(name), np.asarray(values))
        for index, (name, values) in enumerate(items)
    ]
    return Table(columns, rate if rate and 0 < rate < np.inf else None, notes)


def _make_column(index: int, name: str, values: NDArray) -> Column:
    if values.ndim != 1:
        raise UserError(f"{name} has shape {values.shape}, but a column must be one-dimensional")
    if values.dtype.kind == "m":
        return Column(index, name, "s", CellType.NUMBER, values / np.timedelta64(1, "s"))
    if values.dtype.kind == "M":
        values = np.datetime_as_string(values, _find_coarsest_unit(values))
    unit = split_unit(name)[1]
    preview = values[:PREVIEW_ROW_COUNT].astype(str).tolist() if values.dtype.kind in "iu" else []
    if preview and is_compact_date_column(name, preview):
        return Column(index, name, unit, CellType.TIMESTAMP, values.astype(str))
    if values.dtype.kind in "biuf":
        return Column(index, name, unit, CellType.NUMBER, values)
    if len(values) and classify_cell(str(values[0])) == CellType.TIMESTAMP:
        return Column(index, name, unit, CellType.TIMESTAMP, values.astype(str))
    return Column(index, name, unit, CellType.TEXT, values)


def _find_coarsest_unit(datetimes: NDArray[np.datetime64]) -> Any:
    for unit in "D", "s", "ms":
        if np.array_equal(datetimes, datetimes.astype(f"M8[{unit}]"), equal_nan=True):
            return unit
    return "us"
