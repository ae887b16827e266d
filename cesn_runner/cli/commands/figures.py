"""The ``figures`` command, and ``resume`` and ``plot`` for its run directories."""

from __future__ import annotations

from typing import Any

from cesn_runner.config.compose import compose_experiment
from cesn_runner.config.overrides import get_single_values, parse_overrides
from cesn_runner.experiment.settings import RunSettings
from cesn_runner.registry.parameters import build_settings
from cesn_runner.workflows.figures import (
    FiguresResult,
    FiguresSettings,
    plot_figures,
    resume_figures,
    run_figures,
)
from cesn_runner.workflows.run import Run
lazy from cesn_runner.experiment.run_directory import RunDirectory

_RUN_PARAMETERS = ("seed", "repeats", "jobs", "scheduler", "data_dir", "output_dir", "reuse")
_DIRECTORY_PARAMETERS = ("hydra.run.dir", "hydra.sweep.dir")


def run_command(arguments: list[str]) -> Run:
    """Parse the arguments, make the figures and print where they are."""
    accepted = ("only", "scale", *_RUN_PARAMETERS, *_DIRECTORY_PARAMETERS)
    values = get_single_values(parse_overrides(arguments), accepted)
    run_values = {name: values[name] for name in _RUN_PARAMETERS if name in values}
    run_settings = build_settings(RunSettings, run_values)
    # Hydra resolves interpolations in the path, such as ${now:%H-%M}.
    directories = {name: [values[name]] for name in _DIRECTORY_PARAMETERS if name in values}
    only = values.get("only")
    settings = FiguresSettings(
        only=only if isinstance(only, list | None) else [only],
        scale=str(values.get("scale", "full")),
        repeats=run_settings.repeats if "repeats" in values else None,
        directory=compose_experiment(directories | {"seed": [run_settings.seed]}).directory
        if directories
        else None,
        run=run_settings,
    )
    return _print_result(run_figures(settings, arguments))


def resume_run(run_directory: RunDirectory, changes: dict[str, Any]) -> Run:
    """Finish a ``figures`` directory, with `changes` to its machine settings."""
    return _print_result(resume_figures(run_directory, changes))


def plot_run(run_directory: RunDirectory, style: str | None = None) -> Run:
    """Redraw a ``figures`` directory in a Matplotlib `style`."""
    return _print_result(plot_figures(run_directory, style))


def _print_result(result: FiguresResult) -> Run:
    report = result.report
    requested_count = len(report.figures) + len(report.missing_figures)
    print(f"{len(report.figures)} of {requested_count} figures are in report.html.")
    if verdict_counts := report.format_verdict_counts():
        print(f"Tests of claims: {verdict_counts}.")
    print(*report.warnings, result.run_directory.display_path, sep="\n")
    return Run(result.run_directory.path, result.errors, 1 if result.errors else 0)
