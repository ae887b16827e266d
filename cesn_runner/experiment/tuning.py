"""Tune many trial configs at once, with several independent searches for each.

The searches share one queue of trials. Each continues as soon as its previous step has finished,
so the cores stay busy across configs.
"""

import time
from collections import defaultdict, deque
from contextlib import closing
from dataclasses import dataclass, replace
from importlib.util import find_spec

from cesn_runner.experiment.execution import (
    describe_trial_config,
    execute_batches,
    find_missing_batches,
)
from cesn_runner.experiment.fingerprint import compute_fingerprint
from cesn_runner.experiment.plan import TrialBatch, plan_batches
from cesn_runner.experiment.reuse import import_trials
from cesn_runner.experiment.run_directory import RunDirectory
from cesn_runner.experiment.search import Search, Steps
from cesn_runner.experiment.search_space import SearchResult
from cesn_runner.experiment.settings import MAX_TRIALS, RunSettings, TrialConfig
from cesn_runner.experiment.worker import Failure, Outcome
from cesn_runner.utils.errors import UserError
from cesn_runner.utils.progress import show_progress


@dataclass(frozen=True)
class TuningResult:
    """The result of `tune_trial_configs`.

    Attributes
    ----------
    trial_configs : list of TrialConfig
        The configs to test, as `apply_winners` returns them.
    searches : list of SearchResult
    failures : list of Failure
        The candidates' trials that failed. This is normal, since a range may hold invalid settings.
    errors : list of str
        A line for each config with a search in which no candidate could be scored.
    """

    trial_configs: list[TrialConfig]
    searches: list[SearchResult]
    failures: list[Failure]
    errors: list[str]


def require_optuna(configs: list[TrialConfig]) -> None:
    """Raise a `UserError` if any of `configs` is to be tuned and Optuna is not installed."""
    if any(config.search_space for config in configs) and find_spec("optuna") is None:
        raise UserError("tuning needs Optuna: install this package's extra [tune]")


def tune_trial_configs(
    configs: list[TrialConfig], run_directory: RunDirectory, settings: RunSettings
) -> TuningResult:
    """Search the `search_space` of each config, `settings.searches` times.

    Trials that `run_directory` already holds are not run again, so a second call resumes the first.
    """
    require_optuna(configs)
    run_directory.extend_fingerprint(compute_fingerprint(configs, settings))
    searches = _create_searches(configs, run_directory, settings)
    scheduler = _SearchScheduler(run_directory, settings)
    failures = scheduler.run_searches(list(searches))
    results = _collect_results(searches)
    failed_indices = dict.fromkeys(item.config_index for item in results if item.winner is None)
    errors = [_describe_failed_search(configs[index], failures) for index in failed_indices]
    return TuningResult(apply_winners(configs, results, settings), results, failures, errors)


def replay_searches(
    configs: list[TrialConfig], run_directory: RunDirectory, settings: RunSettings
) -> list[SearchResult]:
    """Return the progress of unfinished searches, without running any trial."""
    require_optuna(configs)
    searches = _create_searches(configs, run_directory, settings)
    for search in searches:
        for step in search.iter_steps():
            if find_missing_batches(plan_batches(step), run_directory):
                break
    return _collect_results(searches)


def apply_winners(
    configs: list[TrialConfig], searches: list[SearchResult], settings: RunSettings
) -> list[TrialConfig]:
    """Split each config into one per search, with that search's winning values.

    Repeat k belongs to search ``k % settings.searches``, also for methods that are not tuned, so
    that all methods are paired by search. A search without a winner yields no config.
    """
    winners = {(search.config_index, search.index): search.winner for search in searches}
    split_configs = []
    for config_index, config in enumerate(configs):
        for index in range(min(settings.searches, config.repeats)):
            winner = winners.get((config_index, index))
            if config.search_space and winner is None:
                continue
            values = winner.values if winner else {}
            split_configs.append(
                replace(
                    config,
                    method=config.method | values,
                    tuned=values,
                    search_space={},
                    first_repeat=index,
                    repeat_step=settings.searches,
                    repeats=len(range(index, config.repeats, settings.searches)),
                )
            )
    return split_configs


def _create_searches(
    configs: list[TrialConfig], run_directory: RunDirectory, settings: RunSettings
) -> dict[Search, int]:
    """Map each search to its config's index. Those that use the same data are adjacent."""
    return {
        Search(config, index, settings, run_directory.rows): config_index
        for index in range(settings.searches)
        for config_index, config in enumerate(configs)
        if config.search_space and index < config.repeats
    }


def _collect_results(searches: dict[Search, int]) -> list[SearchResult]:
    results = [search.get_result(config_index) for search, config_index in searches.items()]
    return sorted(results, key=lambda result: result.config_index)


class _SearchScheduler:
    """Queue the steps of many searches, and advance each when the trials of its step finish."""

    def __init__(self, run_directory: RunDirectory, settings: RunSettings) -> None:
        self._run_directory = run_directory
        self._settings = settings
        self._queue: deque[TrialBatch] = deque()
        self._steps: dict[Search, Steps] = {}
        self._pending_keys: dict[Search, set[str]] = {}
        self._waiting_searches: dict[str, list[Search]] = defaultdict(list)  # by trial key

    def run_searches(self, searches: list[Search]) -> list[Failure]:
        self._steps = {search: search.iter_steps() for search in searches}
        for search in searches:
            self._advance_search(search)
        if not self._queue:
            return []
        settings = self._settings
        proposal_count = settings.trials // settings.batch
        batch_count = len(searches) * (
            proposal_count + settings.trials + 4 * settings.search_repeats
        )
        # A model count of MAX_TRIALS gives each fit one thread, so `jobs` cannot change a winner.
        outcomes = execute_batches(
            self._queue, self._run_directory, settings, False, MAX_TRIALS, batch_count
        )
        label = f"{len(searches):,} searches of {settings.trials:,} candidates"
        self._run_directory.write_log(f"running {label}")
        start = time.perf_counter()
        failures = []
        with closing(outcomes), show_progress(label, batch_count) as advance:
            for outcome in outcomes:
                failures += outcome.failures
                self._record_outcome(outcome)
                advance(1)
        self._run_directory.write_log(f"ran {label} in {time.perf_counter() - start:.1f} s")
        return failures

    def _record_outcome(self, outcome: Outcome) -> None:
        for trial in outcome.batch:
            for search in self._waiting_searches.pop(trial.key):
                self._pending_keys[search].remove(trial.key)
                if not self._pending_keys[search]:
                    self._advance_search(search)

    def _advance_search(self, search: Search) -> None:
        """Queue the next step of `search` that has missing trials, if there is one."""
        for configs in self._steps[search]:
            batches = plan_batches(configs)
            import_trials(batches, self._run_directory, self._settings, False, search.config)
            batches = find_missing_batches(batches, self._run_directory)
            if not batches:
                continue
            keys = {trial.key for batch in batches for trial in batch}
            for batch in batches:
                # Two searches may need the same trial, if their methods differ only in name.
                if new := [trial for trial in batch if trial.key not in self._waiting_searches]:
                    self._queue.append(new)
            for key in keys:
                self._waiting_searches[key].append(search)
            self._pending_keys[search] = keys
            return


def _describe_failed_search(config: TrialConfig, failures: list[Failure]) -> str:
    description = describe_trial_config(config)
    causes = (
        failure.cause
        for failure in failures
        if describe_trial_config(failure.trial.config) == description
    )
    cause = next(causes, f"no {config.ranking_metric} was finite")
    return f"{description}: no setting could be scored: {' '.join(cause.splitlines())}"
