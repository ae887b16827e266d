"""The job that a thread, a process or a Dask worker runs for one batch of trials."""

import time
import traceback
from dataclasses import dataclass, replace

from cesn_runner.estimators.base import SignalEstimator
from cesn_runner.experiment.plan import Trial, TrialBatch
from cesn_runner.experiment.proposals import propose_candidates
from cesn_runner.experiment.run_directory import TrialResult
from cesn_runner.experiment.trial import (
    check_stability,
    get_trial_dataset,
    make_trial_estimator,
    run_trials,
)
from cesn_runner.registry.parameters import ParameterValues
from cesn_runner.tasks.dataset import Dataset
from cesn_runner.utils.errors import UserError


@dataclass(frozen=True)
class Failure:
    trial: Trial
    cause: str  # one line for the user
    details: str  # the traceback, for run.log


@dataclass(frozen=True)
class Outcome:
    """The result or the failure of each trial of a batch."""

    batch: TrialBatch
    results: list[TrialResult]
    failures: list[Failure]
    cpu_seconds: float = 0.0  # of the thread that ran it


@dataclass(frozen=True)
class Job:
    """A batch with the content of every file that it needs, so that a remote worker can run it."""

    batch: TrialBatch
    methods: list[ParameterValues]  # one per trial, with file paths replaced by their content
    recorded_data: Dataset | None
    traces: bool
    thread_count: int

    def run_batch(self) -> Outcome:
        """Run the trials. An exception fails only the trials that cause it."""
        start = time.thread_time()
        try:
            results = self._compute_results()
            return Outcome(self.batch, results, [], time.thread_time() - start)
        except Exception as error:
            if len(self.batch) == 1:
                cause = str(error) if isinstance(error, UserError) else repr(error)
                failure = Failure(self.batch[0], cause, traceback.format_exc())
                return Outcome(self.batch, [], [failure], time.thread_time() - start)
        results, failures = [], []
        for trial, method in zip(self.batch, self.methods, strict=True):
            outcome = replace(self, batch=[trial], methods=[method]).run_batch()
            results += outcome.results
            failures += outcome.failures
        return Outcome(self.batch, results, failures, time.thread_time() - start)

    def _compute_results(self) -> list[TrialResult]:
        config = self.batch[0].config
        if config.proposal:
            rows = [{"output": "", "values": item} for item in propose_candidates(config.proposal)]
            return [TrialResult(trial.key, rows) for trial in self.batch]
        repeat = self.batch[0].repeat
        data = self.recorded_data or get_trial_dataset(config.task, config.seed, repeat, None)
        if config.stability_draws:
            draws = range(repeat, repeat + config.stability_draws)
            row = check_stability((self._make_estimator(self.methods[0], n) for n in draws), data)
            return [TrialResult(trial.key, [row]) for trial in self.batch]
        estimators = {
            trial.key: self._make_estimator(method, repeat)
            for trial, method in zip(self.batch, self.methods, strict=True)
        }
        config = replace(config, validate=any(trial.config.validate for trial in self.batch))
        return run_trials(config, estimators, data, trace=self.traces and repeat == 0)

    def _make_estimator(self, method: ParameterValues, repeat: int) -> SignalEstimator:
        config = self.batch[0].config
        return make_trial_estimator(method, config.task, config.seed, repeat, self.thread_count)
