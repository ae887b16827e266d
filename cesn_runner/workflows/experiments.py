"""Run, resume and report an experiment: one setting or a sweep, with or without tuning."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

lazy from pandas import DataFrame

from cesn_runner.config.compose import require_baseline
from cesn_runner.config.saving import to_yaml
from cesn_runner.experiment.schema import (
    read_experiment,
    read_searches,
    serialize_experiment,
    serialize_search_result,
)
from cesn_runner.experiment.search_space import SearchResult
from cesn_runner.experiment.settings import Experiment
from cesn_runner.registry.parameters import ParameterValues
from cesn_runner.utils.atomic_write import write_text_atomically
from cesn_runner.utils.errors import UserError
from cesn_runner.workflows.lifecycle import create_run_directory, format_failures, keep_resumable
lazy from cesn_runner.experiment.execution import run_missing_trials
lazy from cesn_runner.experiment.reuse import log_imports
lazy from cesn_runner.experiment.run_directory import RunDirectory
lazy from cesn_runner.experiment.tuning import apply_winners, replay_searches, tune_trial_configs
lazy from cesn_runner.report.run_report import write_run_report
lazy from cesn_runner.report.text_table import TextTable
lazy from cesn_runner.workflows.tuning import (
    describe_tuning,
    log_candidate_failures,
    write_search_report,
)


@dataclass(frozen=True)
class ExperimentResult:
    """The result of running, resuming or plotting an experiment.

    Attributes
    ----------
    run_directory : RunDirectory
    tables : dict of DataFrame
        The tables that were written, by file name without ``.csv``.
    text_tables : list of TextTable
        The tables to show to the user.
    errors : list of str
        A line for each setting that failed.
    """

    run_directory: RunDirectory
    tables: dict[str, DataFrame]
    text_tables: list[TextTable]
    errors: list[str] = field(default_factory=list)


def run_experiment(
    experiment: Experiment, command: str = "run", arguments: Sequence[str] = ()
) -> ExperimentResult:
    """Create a run directory, run the trials, and write the tables and plots.

    With the `command` "tune", the winner is also written to best.yaml. `arguments` go to run.log.
    """
    label = _get_directory_label(experiment, command)
    run_directory = start_experiment(experiment, command, label, arguments)
    write_text_atomically(run_directory.path / "config.yaml", to_yaml(experiment.config))
    return resume_experiment(run_directory, {})


def start_experiment(
    experiment: Experiment, command: str, label: str, arguments: Sequence[str], **plan: object
) -> RunDirectory:
    """Create the run directory of `experiment`, with any further entries of its `plan`."""
    return create_run_directory(
        command,
        label,
        experiment.trial_configs,
        experiment.settings,
        {"experiment": serialize_experiment(experiment), **plan},
        path=experiment.directory,
        arguments=arguments,
    )


def resume_experiment(run_directory: RunDirectory, changes: ParameterValues) -> ExperimentResult:
    """Run the missing trials, and write the tables and plots. `changes` replaces run settings."""
    experiment = load_experiment(run_directory, changes)
    with keep_resumable(run_directory):
        errors = complete_trials(experiment, run_directory, traces=not experiment.swept)
        result = _write_reports(experiment, run_directory, style=None)
    return replace(result, errors=errors)


def plot_experiment(
    run_directory: RunDirectory, baseline: str | None = None, style: str | None = None
) -> ExperimentResult:
    """Write the tables and plots again, optionally with another baseline or Matplotlib style."""
    return _write_reports(load_experiment_for_plot(run_directory, baseline), run_directory, style)


def load_experiment_for_plot(run_directory: RunDirectory, baseline: str | None) -> Experiment:
    """Load the experiment with plots enabled, and with another `baseline` if one is given."""
    if not run_directory.rows:
        raise UserError(f"{run_directory.display_path} holds no finished trial yet: resume it")
    baseline = baseline or run_directory.settings.baseline
    experiment = load_experiment(run_directory, {"plots": True, "baseline": baseline})
    require_baseline(baseline, experiment.trial_configs)
    return experiment


def load_experiment(run_directory: RunDirectory, changes: ParameterValues) -> Experiment:
    experiment = read_experiment(run_directory.plan)
    return replace(experiment, settings=replace(experiment.settings, **changes))


def complete_trials(experiment: Experiment, run_directory: RunDirectory, traces: bool) -> list[str]:
    """Run the missing searches and test trials, and return a line for each setting that failed."""
    configs, settings = experiment.trial_configs, experiment.settings
    errors = []
    if settings.tune:
        searches = read_searches(run_directory.plan)
        if searches is None or not all(search.winner for search in searches):
            tuning = tune_trial_configs(configs, run_directory, settings)
            if tuning.errors and not any(search.winner for search in tuning.searches):
                raise UserError(tuning.errors[0])
            log_candidate_failures(tuning.failures)
            searches, errors = tuning.searches, tuning.errors
            run_directory.update_plan(searches=list(map(serialize_search_result, searches)))
        configs = apply_winners(configs, searches, settings)
    failures = run_missing_trials(configs, run_directory, settings, traces)
    log_imports(run_directory)
    return errors + format_failures(failures)


def apply_searches(experiment: Experiment, searches: list[SearchResult]) -> Experiment:
    """Return the experiment that tests the winners of `searches`."""
    configs = apply_winners(experiment.trial_configs, searches, experiment.settings)
    return replace(experiment, trial_configs=configs, notes=describe_tuning(experiment, searches))


def _write_reports(
    experiment: Experiment, run_directory: RunDirectory, style: str | None
) -> ExperimentResult:
    tables: dict[str, DataFrame] = {}
    text_tables: list[TextTable] = []
    settings = experiment.settings
    if settings.tune:
        searches = read_searches(run_directory.plan)
        if searches is None:
            searches = replay_searches(experiment.trial_configs, run_directory, settings)
        tables, text_tables = write_search_report(experiment, searches, run_directory, style)
        experiment = apply_searches(experiment, searches)
    if report := write_run_report(experiment, run_directory, settings.plots, style):
        tables |= {"results": report.results, "summary": report.summary}
        text_tables.append(report.text)
    return ExperimentResult(run_directory, tables, text_tables)


def _get_directory_label(experiment: Experiment, command: str) -> str:
    first = experiment.trial_configs[0]
    names = [first.task_name] if "task" in experiment.config else []
    names.append("sweep" if "sweep" in experiment.config else first.method_name)
    if command == "tune":
        names.append(command)
    return "_".join(names)
