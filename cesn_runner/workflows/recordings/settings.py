"""Settings shared by the recording workflows. Importing this module does not load NumPy."""

from dataclasses import dataclass

from cesn_runner.io.options import ReadOptions
from cesn_runner.registry.parameters import JobCount


@dataclass(frozen=True, kw_only=True)
class FileSettings(ReadOptions):
    """The input files and how to read them, and the plot to write.

    Attributes
    ----------
    input : str
        A file, a directory, a quoted pattern such as `'*.csv'`, or a list such as `[a.csv,b.csv]`.
    column : str, optional
        A name, an index from 0, a list, or `all`. If you omit it, the command lists the choices.
    overwrite : bool
        Whether to replace the output files that you named.
    plot, plots : optional
        The name of the plot (`.png`, `.pdf` or `.svg`), which by default goes beside the output.
        `plots=false` makes none.
    jobs : int, optional
        The number of threads; by default all cores.
    """

    input: str = ""
    column: str | None = None
    overwrite: bool = False
    plot: str | None = None
    plots: bool = True
    jobs: JobCount = None


@dataclass(frozen=True, kw_only=True)
class OutputSettings(FileSettings):
    """The settings of a workflow that writes an output.

    Attributes
    ----------
    output : str
        A file, or a directory if there are several inputs.
    """

    output: str = ""
