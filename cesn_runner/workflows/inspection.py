"""Inspect one model's reservoir on one task, and write the tables and plots."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal, NamedTuple

from cesn_runner.config.saving import to_yaml
from cesn_runner.experiment.settings import Experiment
from cesn_runner.registry.components import get_component
from cesn_runner.registry.parameters import Range
from cesn_runner.utils.errors import UserError
from cesn_runner.workflows.lifecycle import create_run_directory
lazy from cesn_runner.analysis.inspection import Inspection, inspect_network
lazy from cesn_runner.analysis.node_groups import group_nodes
lazy from cesn_runner.engine.threads import limit_blas_threads, resolve_thread_count
lazy from cesn_runner.experiment.methods import load_method_files
lazy from cesn_runner.experiment.run_directory import RunDirectory
lazy from cesn_runner.experiment.trial import get_trial_dataset, make_trial_estimator
lazy from cesn_runner.report.inspection_plots import iter_inspection_figures
lazy from cesn_runner.report.style import escape_text, save_figure, use_style
lazy from cesn_runner.report.tables import write_csv
lazy from cesn_runner.utils.atomic_write import write_text_atomically


@dataclass(frozen=True, kw_only=True)
class InspectionSettings:
    """The parameters of ``inspect``, besides those of the task and the model.

    Attributes
    ----------
    groups : "auto", "layers" or int, default "auto"
        `auto` takes the clusters, or else the layers, or else 8 blocks of consecutive nodes.
        `layers` or a number of blocks selects others.
    classes : int, default 8
        The number of input classes in the activity map of a reservoir on a lattice.
    measure : tuple of str
        The measures to write to `measures.csv`. `processing_capacity` takes seconds.
    """

    groups: Literal["auto", "layers"] | Annotated[int, Range(2)] = "auto"
    classes: Annotated[int, Range(2, 32)] = 8
    measure: tuple[str, ...] = ("modularity", "lyapunov_exponent", "memory_capacity", "synchrony")


class InspectionResult(NamedTuple):  # a dataclass would resolve the lazy imports of its fields
    """The tables of an inspection, and the run directory that they were written to."""

    run_directory: RunDirectory
    inspection: Inspection


def run_inspection(
    experiment: Experiment, settings: InspectionSettings, arguments: Sequence[str] = ()
) -> InspectionResult:
    """Inspect the reservoir of the first repeat of a one-model `experiment`.

    `arguments` are written to the log of the run directory.
    """
    if len(experiment.trial_configs) > 1:
        raise UserError(
            f"inspect analyzes one reservoir, got {len(experiment.trial_configs)} swept settings"
        )
    for name in settings.measure:
        get_component("measure", name)
    (config,) = experiment.trial_configs
    jobs = resolve_thread_count(experiment.settings.jobs)
    dataset = get_trial_dataset(config.task, config.seed, 0, experiment.settings.data_dir)
    method = load_method_files(config.method)
    estimator = make_trial_estimator(method, config.task, config.seed, 0, jobs)
    dataset = dataset.trim_training_margin(estimator.washout_length)
    model = estimator.build_inspectable(dataset.train)
    groups = group_nodes(model.graph, settings.groups)
    with limit_blas_threads(jobs):
        inspection = inspect_network(
            model, groups, dataset, settings.measure, settings.classes, jobs
        )

    label = f"inspect_{config.task_name}_{config.method_name}"
    run_directory = create_run_directory(
        "inspect",
        label,
        [config],
        experiment.settings,
        {},
        path=experiment.directory,
        arguments=arguments,
    )
    write_text_atomically(run_directory.path / "config.yaml", to_yaml(experiment.config))
    for name, table in inspection.tables.items():
        write_csv(table, run_directory.path / f"{name}.csv")
    if experiment.settings.plots:
        with use_style():
            for name, figure in iter_inspection_figures(inspection):
                figure.suptitle(escape_text(f"{config.task_name}, {config.method_name}"))
                save_figure(figure, run_directory.path / name)
    return InspectionResult(run_directory, inspection)
