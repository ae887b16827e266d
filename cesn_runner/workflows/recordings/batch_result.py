"""The result of a batch of files. Importing this module does not load NumPy."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal


@dataclass(frozen=True)
class FileResult:
    """The outcome for one input file.

    Attributes
    ----------
    status : {"written", "skipped", "failed"}
        "skipped" means that an earlier run wrote the output from the same input and settings.
    removed_fraction : float or None
        The RMS of the change over the input's standard deviation, for the channel where that is
        largest. None if the output is not a cleaned copy of the input.
    error : str or None
        Why the file failed or, if it was written, how many of its groups did.
    """

    input_path: Path
    output_path: Path
    status: Literal["written", "skipped", "failed"]
    sample_count: int | None = None
    removed_fraction: float | None = None
    error: str | None = None


@dataclass(frozen=True)
class BatchResult:
    """The outcome for each input file, in order."""

    files: list[FileResult]

    @property
    def failure_count(self) -> int:
        return sum(file.error is not None for file in self.files)
