"""Extract column names, units and the sampling rate from the lines above a text table."""

import re
from statistics import mode

import numpy as np

from cesn_runner.io.cells import (
    QUANTITY,
    CellType,
    Dialect,
    classify_cell,
    get_cell,
    is_comment,
    trim_cells,
)
from cesn_runner.io.columns import PREVIEW_ROW_COUNT, Column, is_time_name
from cesn_runner.io.compact_dates import is_compact_date_column
from cesn_runner.io.layout import VALUE_TYPES, Layout
from cesn_runner.io.units import find_stated_rate, find_stated_unit, is_unit, split_unit

_MAX_HEADER_ROWS = 4
_MAX_INLINE_METADATA_LINES = 20  # Without a header, metadata may be beside the first rows.
_JSON_NAMES = re.compile(r'"columns?": ?\[(.*?)\]')
# The key of a row that lists the channels' names or units, as in "ChannelTitle=".
_CHANNEL_LIST_KEY = re.compile(r"(?i)^\w*(title|name|label)s?[=:](?=[,;\t])")
_SINGLE_LABEL = re.compile(r"(?i)(?:labels?|channel ?(?:name|title)s?) ?[:=]+\s*(\w.*)")
# Horizontal rules, section markers and 'key: value' lines.
_METADATA_LINE = re.compile(
    r"(?i)[-\s|:+,;]*$|\W*(end.?of|begin|\[\w+\]\W*$)|[^,;\t(\[]*[:=](\s|\W*$)"
)
# Above a single column: lines with separators, sentences, and 'key: number'.
_NOT_A_SINGLE_NAME = re.compile(r"[^\"]*[,;\t=].*\w|(\S+\s+){5}\S|.*:\s?\d")
_UNIT_SETTING = re.compile(r"(?i)(\w+ )?units?\W")
_FIRST_CELLS_OF_UNIT_ROWS = ("s", "ms", "TS")


def parse_header(
    layout: Layout, lines: list[str], rows: list[list[str]]
) -> tuple[list[Column], float | None]:
    """Return the columns and the stated rate, from a file's first `lines` and its data `rows`."""
    above = lines[: layout.start]
    header_rows = _find_header_rows(layout, above)
    metadata = above or lines[:_MAX_INLINE_METADATA_LINES]
    if len(header_rows) > 1:  # A value may be below its key.
        pairs = zip(header_rows[1], header_rows[0], strict=False)
        metadata = metadata + [f"{key} {value}" for key, value in pairs]
    columns = _build_columns(layout, header_rows, rows[:PREVIEW_ROW_COUNT])
    signals = [column for column in columns if column.is_numeric and not column.is_time()]
    if len(signals) == 1 and not signals[0].unit:
        signals[0].unit = find_stated_unit("\n".join(above))
    return columns, find_stated_rate("\n".join(metadata))


def _find_header_rows(layout: Layout, lines: list[str]) -> list[list[str]]:
    """Return the rows above the samples that span the table, nearest first."""
    width = len(layout.signature)
    header_rows: list[list[str]] = []
    for line in reversed(lines):
        line, is_commented = _strip_line_marker(line, width)
        if json_names := _JSON_NAMES.search(line):
            cells = Dialect(",").split_line(json_names[1])
        elif width == 1 and (label := _SINGLE_LABEL.match(line)):
            cells = [label[1]]
        elif _should_skip_line(line, is_commented, width):
            continue
        elif width == 1 and (_METADATA_LINE.match(line) or _NOT_A_SINGLE_NAME.match(line)):
            break
        else:
            cells = _split_names(layout, line)
        if not header_rows and _is_setting(layout, line, cells):
            break
        if _is_header_row(layout, cells, is_commented, header_rows):
            header_rows.append(cells)
        elif header_rows and not is_commented:
            break
    return header_rows[:_MAX_HEADER_ROWS]


def _strip_line_marker(line: str, width: int) -> tuple[str, bool]:
    """Return the line without a comment marker or list key, and whether it was a comment."""
    if re.match(r"#[,;\t]", line):  # "#" names a counter column.
        return f'"#"{line[1:]}', False
    if is_comment(line):
        return line.strip().lstrip("#%/ "), True
    return (_CHANNEL_LIST_KEY.sub("", line) if width > 2 else line), False


def _should_skip_line(line: str, is_commented: bool, width: int) -> bool:
    """Return whether the line is metadata that may lie between the names and the samples."""
    is_metadata = _METADATA_LINE.match(line) or (is_commented and find_stated_rate(line))
    return bool(is_metadata) and (width > 1 or is_commented or not re.search(r"\w", line))


def _is_setting(layout: Layout, line: str, cells: list[str]) -> bool:
    """Return true for 'Gain,2' and 'Unit,mV', but not for 'Time,1,2', which names channels."""
    key, *values = layout.get_value_cells(cells)
    if set(map(classify_cell, values)) == {CellType.NUMBER}:
        return not (is_time_name(key) or is_unit(key))
    return len(layout.signature) == 2 and bool(_UNIT_SETTING.match(line))


def _is_header_row(
    layout: Layout, cells: list[str], is_commented: bool, rows_below: list[list[str]]
) -> bool:
    """Return whether the cells label at least half of the table's value columns."""
    labels = layout.get_value_cells(cells)
    if len(cells) <= layout.value_indices[-1] or 2 * sum(map(bool, labels)) < len(labels):
        return False
    width = len(layout.signature)
    if is_commented:
        return len(trim_cells(cells)) == width and (not rows_below or _is_unit_row(rows_below[-1]))
    return len(cells) == width or layout.dialect.separator is not None


def _split_names(layout: Layout, line: str) -> list[str]:
    """Split a header line so that its cells align with the table's."""
    cells = layout.dialect.split_line(line)
    width = len(layout.signature)
    is_space_separated = layout.dialect.separator is None
    if is_space_separated and len(cells) > width:  # The names contain spaces.
        splits = (re.split(gap, line.strip()) for gap in (r"\s{2,}|\t", r"\s+(?![\s(\[])"))
        return next((names for names in splits if len(names) == width), cells)
    words = line.split()
    if len(cells) == 1 and len(words) == width > 1 and is_time_name(words[0]):
        return words  # The names are separated by spaces, and the rows by something else.
    if len(cells) != width - 1:
        return cells
    if is_space_separated and layout.signature[:2] == (CellType.TIMESTAMP,) * 2:
        return [cells[0], "", *cells[1:]]  # One name covers the date and the time of day.
    if len(cells) > 1 and line[0] == '"' and 0 in layout.value_indices:
        return ["", *cells]  # R does not name its row labels.
    return cells


def _build_columns(
    layout: Layout, header_rows: list[list[str]], rows: list[list[str]]
) -> list[Column]:
    def score_name_row(row: list[str]) -> tuple[bool, int, bool]:
        labels = layout.get_value_cells(row)
        return not _is_unit_row(row), len(set(labels[1:] or labels) - {""}), all(labels)

    names = max(header_rows, key=score_name_row, default=[])
    rows_below_names = header_rows[: header_rows.index(names)] if names else []
    units = next(filter(_is_unit_row, rows_below_names), [])
    columns = []
    for index in range(max(len(layout.signature), len(trim_cells(names)))):
        name = " ".join(get_cell(names, index).split())
        cells = [get_cell(row, index) for row in rows]
        cell_type = _infer_column_type(name, cells, index in layout.value_indices)
        unit = get_cell(units, index).strip("()[]-") or split_unit(name)[1]
        header_cells = [row[index] for row in header_rows if index < len(row)]
        aliases = tuple(cell for cell in header_cells if not cell.isdigit())
        column = Column(index, name, unit, cell_type, cells, aliases=aliases)
        if column.is_numeric:
            column.unit = mode(map(_get_cell_unit, cells)) or unit
            numbers = [layout.dialect.parse_number(cell, column.unit) for cell in cells]
            column.values = np.array(numbers)
        columns.append(column)
    return columns


def _infer_column_type(name: str, cells: list[str], is_value_column: bool) -> CellType:
    if is_compact_date_column(name, cells):
        return CellType.TIMESTAMP
    value_types = [each for each in map(classify_cell, cells) if each in VALUE_TYPES]
    if value_types and (is_value_column or 2 * len(value_types) > len(cells)):
        return mode(value_types)
    return CellType.TEXT


def _get_cell_unit(cell: str) -> str:
    match = QUANTITY.fullmatch(cell)
    return match[2] if match else ""


def _is_unit_row(cells: list[str]) -> bool:
    """Return whether over half of the words, or more than two, are units."""
    words = [cell for cell in cells if cell and classify_cell(cell) != CellType.NUMBER]
    unit_count = sum(map(is_unit, words))
    return unit_count > min(2, len(words) / 2) or get_cell(words, 0) in _FIRST_CELLS_OF_UNIT_ROWS
