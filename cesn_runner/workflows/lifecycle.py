"""Create and reopen run directories, for all commands that run trials."""

import shlex
from collections.abc import Iterator, Sequence
from contextlib import chdir, contextmanager
from dataclasses import replace
from pathlib import Path

from cesn_runner.config.saving import to_yaml
from cesn_runner.experiment.schema import JsonObject
from cesn_runner.experiment.settings import RunSettings, TrialConfig
from cesn_runner.registry.parameters import ParameterValues
from cesn_runner.registry.plugins import get_plugin_arguments
from cesn_runner.utils.atomic_write import write_text_atomically
lazy from cesn_runner.experiment.dask_executor import keep_dask_connection
lazy from cesn_runner.experiment.execution import describe_trial_config
lazy from cesn_runner.experiment.fingerprint import compute_fingerprint
lazy from cesn_runner.experiment.provenance import copy_plugin_sources, get_git_commit
lazy from cesn_runner.experiment.reuse import archive_outdated_trials, open_source
lazy from cesn_runner.experiment.run_directory import (
    RunDirectory,
    create_named_directory,
    create_timestamped_directory,
)
lazy from cesn_runner.experiment.trial import get_recorded_dataset, require_causal
lazy from cesn_runner.experiment.tuning import require_optuna
lazy from cesn_runner.experiment.versions import get_environment_versions
lazy from cesn_runner.experiment.worker import Failure


def create_run_directory(
    command: str,
    label: str,
    trial_configs: list[TrialConfig],
    settings: RunSettings,
    plan: JsonObject,
    *,
    path: str | None = None,
    arguments: Sequence[str] = (),
) -> RunDirectory:
    """Check the data of a run, and create its directory with the plan and the provenance.

    Parameters
    ----------
    command : str
        The command that can resume and plot the directory.
    label : str
        The end of the directory's name, after the timestamp.
    trial_configs : list of TrialConfig
        The trials that are known before the run starts.
    settings : RunSettings
    plan : dict
        The command's entries of plan.json.
    path : str, optional
        The directory. By default it is a new one in ``settings.output_dir``.
    arguments : sequence of str
        The command line, for run.log.
    """
    sources = [open_source(RunDirectory(source_path)) for source_path in settings.reuse]
    require_optuna(trial_configs)
    fingerprint = compute_fingerprint(trial_configs, settings)
    for config in trial_configs:
        if data := get_recorded_dataset(config, settings.data_dir):
            require_causal(data, config.method.get("delay", 0))
    is_tuned = any(config.search_space for config in trial_configs)
    versions = get_environment_versions("optuna") if is_tuned else get_environment_versions()
    if commit := get_git_commit():
        versions["git_commit"] = commit
    if path:
        directory = create_named_directory(path)
    else:
        directory = create_timestamped_directory(settings.output_dir, label)
    run_directory = RunDirectory.create(directory, command, fingerprint, plan)
    run_directory.sources += sources
    write_text_atomically(run_directory.path / "versions.yaml", to_yaml(versions))
    copy_plugin_sources(trial_configs, run_directory.path / "plugins")
    run_directory.write_log(shlex.join([command, *get_plugin_arguments(), *arguments]))
    return run_directory


@contextmanager
def reopen_run(run_directory: RunDirectory, changes: ParameterValues) -> Iterator[None]:
    """Enter the working directory of a run that is resumed, and archive its outdated trials.

    `changes` holds the new values of machine-specific run settings.
    """
    working_directory = run_directory.working_directory
    with chdir(working_directory if working_directory.is_dir() else Path()):
        archive_outdated_trials(run_directory, replace(run_directory.settings, **changes))
        yield


@contextmanager
def keep_resumable(run_directory: RunDirectory) -> Iterator[None]:
    """Share one Dask connection, and add the resume command to an error that stops the run."""
    try:
        with keep_dask_connection():
            yield
    except (KeyboardInterrupt, OSError, MemoryError) as error:
        error.add_note(f"finished trials are kept: {run_directory.resume_command}")
        raise


def format_failures(failures: list[Failure]) -> list[str]:
    """Format one line for each distinct setting and cause."""
    lines = (f"{describe_trial_config(item.trial.config)}: {item.cause}" for item in failures)
    return list(dict.fromkeys(" ".join(line.splitlines()) for line in lines))
