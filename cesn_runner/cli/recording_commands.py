"""Argument parsing and result printing shared by fit, apply, denoise and forecast."""

import sys

from cesn_runner.config.overrides import get_single_values, parse_overrides
from cesn_runner.io.paths import to_printable
from cesn_runner.registry.parameters import build_settings, get_parameter_specs
from cesn_runner.utils.errors import UserError
from cesn_runner.workflows.recordings.batch_result import BatchResult, FileResult
from cesn_runner.workflows.recordings.settings import FileSettings
from cesn_runner.workflows.run import Run

FAILURE_STATUS = 2


def parse_settings[Settings: FileSettings](
    settings_class: type[Settings], arguments: list[str], **required_files: str
) -> Settings:
    """Parse ``name=value`` arguments into validated settings, without importing numerics.

    `required_files` maps each required parameter other than ``input`` to an example file name.
    """
    parameter_names = list(get_parameter_specs(settings_class))
    values = get_single_values(parse_overrides(arguments), parameter_names)
    if isinstance(values.get("compare"), str):
        values["compare"] = [values["compare"]]
    for name, example in ({"input": "recording.csv"} | required_files).items():
        if not values.get(name):
            raise UserError(f"{name} is missing: name a file, as in {name}={example}")
    return build_settings(settings_class, values)


def report_batch(result: BatchResult) -> Run:
    """Print the summary table of a batch of several files, and the failure count last."""
    if len(result.files) == 1:
        return Run(status=FAILURE_STATUS if result.failure_count else 0)
    rows = [("input", "status", "samples", "removed", "output"), *map(_format_row, result.files)]
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    print()
    for row in rows:
        print("  ".join(map(str.ljust, row, widths, strict=True)).rstrip())
    print("removed: RMS of the change over the input's standard deviation; largest channel")
    if not result.failure_count:
        return Run()
    sys.stdout.flush()
    print(f"{result.failure_count:,} of {len(result.files):,} files failed", file=sys.stderr)
    return Run(status=FAILURE_STATUS)


def _format_row(file: FileResult) -> tuple[str, ...]:
    cells = (
        str(file.input_path),
        file.status,
        "" if file.sample_count is None else f"{file.sample_count:,}",
        "" if file.removed_fraction is None else f"{file.removed_fraction:.1%}",
        "" if file.status == "failed" else str(file.output_path),
    )
    return tuple(map(to_printable, cells))
