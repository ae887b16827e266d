"""Run the sweeps of the replication's figures, draw them, and test the papers' claims."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from importlib.util import find_spec
from typing import Any, NamedTuple

from cesn_runner.config.groups import get_group_components
from cesn_runner.experiment.settings import RunSettings, TrialConfig
from cesn_runner.replication.schema import (
    FiguresPlan,
    deserialize_figures_plan,
    serialize_figures_plan,
)
from cesn_runner.replication.specs import (
    include_source_figures,
    load_scale,
    load_specs,
    select_figures,
)
from cesn_runner.utils.errors import UserError
from cesn_runner.workflows.lifecycle import create_run_directory, format_failures, keep_resumable
lazy from cesn_runner.experiment.execution import run_missing_trials
lazy from cesn_runner.experiment.fingerprint import compute_fingerprint
lazy from cesn_runner.experiment.reuse import log_imports
lazy from cesn_runner.experiment.run_directory import RunDirectory
lazy from cesn_runner.experiment.tuning import tune_trial_configs
lazy from cesn_runner.replication.planning import FigurePlanner
lazy from cesn_runner.replication.publishing import ReplicationReport, publish_report

_SEARCH_COUNT = 8  # of each tuned model; its interval is over these


@dataclass(frozen=True, kw_only=True)
class FiguresSettings:
    """The parameters of ``figures``.

    Attributes
    ----------
    only : list, optional
        Figures by number, name or name prefix. By default all are made.
    scale : str, default "full"
        The sizes and repeat counts: "full" or "quick".
    repeats : int, optional
        Replaces the repeat count of every task.
    directory : str, optional
        The run directory. By default it is a new one in ``run.output_dir``.
    run : RunSettings
        The seed and the machine settings.
    """

    only: Sequence[int | str] | None = None
    scale: str = "full"
    repeats: int | None = None
    directory: str | None = None
    run: RunSettings = field(default_factory=RunSettings)


class FiguresResult(NamedTuple):  # a dataclass would resolve the lazy imports of its fields
    """The run directory, its report, and one line per failed setting or skipped figure."""

    run_directory: RunDirectory
    report: ReplicationReport
    errors: list[str]


def run_figures(settings: FiguresSettings, arguments: Sequence[str] = ()) -> FiguresResult:
    """Create a run directory and make the figures in it. `arguments` are written to its log."""
    presets = load_scale(settings.scale)
    all_specs = load_specs()
    requested = select_figures(all_specs, settings.only)
    specs = include_source_figures(all_specs, requested)
    scale_name = settings.scale
    if settings.repeats is not None:
        tasks = {spec.sweep["task"] for spec in specs.values() if spec.sweep}
        presets = {task: presets.get(task, {}) | {"repeats": settings.repeats} for task in tasks}
        scale_name += f", repeats={settings.repeats}"
    run_settings = replace(settings.run, searches=_SEARCH_COUNT)
    plan = serialize_figures_plan(FiguresPlan(specs, requested, presets, scale_name, run_settings))
    run_directory = create_run_directory(
        "figures", "figures", [], run_settings, plan, path=settings.directory, arguments=arguments
    )
    return resume_figures(run_directory, {})


def resume_figures(run_directory: RunDirectory, changes: dict[str, Any]) -> FiguresResult:
    """Run the missing trials and write the report. `changes` replaces machine settings."""
    plan = deserialize_figures_plan(run_directory.plan)
    settings = replace(plan.settings, **changes)
    errors = []

    def tune_configs(configs: list[TrialConfig], candidate_count: int) -> list[TrialConfig]:
        search_settings = replace(settings, trials=candidate_count)
        result = tune_trial_configs(configs, run_directory, search_settings)
        errors.extend(result.errors)
        return result.trial_configs

    planner = FigurePlanner(
        plan.specs, plan.presets, settings.seed, run_directory.rows, tune_configs
    )
    runnable = set(plan.requested)
    for cause, names in _find_unavailable_figures(planner, settings).items():
        errors.append(f"{', '.join(names)} not made: {cause}")
        runnable -= set(names)
    planner.specs = include_source_figures(plan.specs, runnable)

    failures = []
    with keep_resumable(run_directory):
        for number, configs in enumerate(planner.iter_stages(), 1):
            label = f"trials of stage {number}"
            failures += run_missing_trials(configs, run_directory, settings, True, label)
            plan = replace(plan, trial_configs=plan.trial_configs | planner.trial_configs)
            run_directory.update_plan(**serialize_figures_plan(plan))
        log_imports(run_directory)
        report = publish_report(plan, run_directory)
    return FiguresResult(run_directory, report, errors + format_failures(failures))


def plot_figures(run_directory: RunDirectory, style: str | None = None) -> FiguresResult:
    """Write the report again from the stored trials, in a Matplotlib `style`."""
    plan = deserialize_figures_plan(run_directory.plan)
    return FiguresResult(run_directory, publish_report(plan, run_directory, style), [])


def _find_unavailable_figures(
    planner: FigurePlanner, settings: RunSettings
) -> dict[str, list[str]]:
    """Return the figures whose recordings or optional library are missing, by error message."""
    tasks = get_group_components("task")
    data_errors: dict[str, str] = {}  # by task, so that a failed download is not repeated
    names_by_cause = defaultdict(list)
    for name, spec in planner.specs.items():
        task = spec.sweep.get("task", "")
        if task in tasks and tasks[task].traits.is_recorded and task not in data_errors:
            try:
                compute_fingerprint(planner.compose_configs(spec), settings)
            except UserError as error:
                data_errors[task] = str(error)
        if task in data_errors:
            names_by_cause[data_errors[task]].append(name)
        elif spec.search_space and find_spec("optuna") is None:
            names_by_cause["tuning needs Optuna: install this package's extra [tune]"].append(name)
    return names_by_cause
