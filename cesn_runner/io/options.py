"""The parameters for reading a file. Importing this module does not load NumPy."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

from cesn_runner.registry.parameters import (
    PositiveFloat,
    Range,
    get_parameter_specs,
    validate_parameters,
)

MAX_SKIPPED_LINES = 1_000_000


@dataclass(frozen=True)
class ReadOptions:
    """Parameters that resolve what a file leaves ambiguous.

    Attributes
    ----------
    time : str, optional
        The time column if it was not recognized, or `none`.
    rate : float, optional
        The sampling rate in Hz, which overrides the file's.
    gaps : {"refuse", "interpolate", "ignore"}
        The treatment of gaps and uneven times: `refuse`, `interpolate` or `ignore`.
    decimal : {"point", "comma"}, optional
        `point` or `comma`, where 1,234 could be either.
    skip : int
        The number of lines to skip at the top.
    dates : {"dmy", "mdy", "ymd"}, optional
        The order of day, month and year: `dmy`, `mdy` or `ymd`.
    sheet : str, optional
        The name of a workbook's sheet.
    encoding : str, optional
        The encoding of a text file, such as `cp932`.
    group : str or list of str, optional
        The columns whose labels divide the rows into separate recordings.
    missing : float, list of float or "none", optional
        The codes that stand for a missing value, or `none`. By default they are detected.
    first_row : {"data", "header"}, optional
        `header` or `data`, for a first row of numbers that is unlike all the others.
    """

    time: str | None = None
    rate: PositiveFloat | None = None
    gaps: Literal["refuse", "interpolate", "ignore"] = "refuse"
    decimal: Literal["point", "comma"] | None = None
    skip: Annotated[int, Range(0, MAX_SKIPPED_LINES)] = 0
    dates: Literal["dmy", "mdy", "ymd"] | None = None
    sheet: str | None = None
    encoding: str | None = None
    group: str | Sequence[str] | None = None
    missing: float | str | Sequence[float] | None = None
    first_row: Literal["data", "header"] | None = None

    def __post_init__(self) -> None:
        specs = get_parameter_specs(ReadOptions)
        validate_parameters(specs, {name: getattr(self, name) for name in specs})

    @staticmethod
    def from_settings(settings: object) -> ReadOptions:
        """Extract the reading options from the settings of a command."""
        names = get_parameter_specs(ReadOptions)
        return ReadOptions(**{name: getattr(settings, name) for name in names})
