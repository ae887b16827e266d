"""Metrics of free runs, in which a network reads its own one-step predictions as input."""

from __future__ import annotations

from typing import NamedTuple

lazy import numpy as np

from cesn_runner import register
from cesn_runner.graphs.edges import compute_group_sizes
from cesn_runner.metrics.applicability import has_user_data
from cesn_runner.metrics.scoring import Evaluation
from cesn_runner.registry.components import get_component
from cesn_runner.registry.parameters import ParameterValues, PositiveInt
from cesn_runner.registry.traits import Traits
from cesn_runner.tasks.dataset import MARGIN_LENGTH
from cesn_runner.utils.arrays import Array
from cesn_runner.utils.errors import UserError
lazy from cesn_runner.network.free_running import run_freely
lazy from cesn_runner.tasks.trajectories import get_lyapunov_exponent

VALID_TIME_RUNS = 16
FREE_NRMSE_RUNS = 64  # more, because a few outliers dominate a mean square
MAX_VALID_ERROR = 0.4  # in standard deviations of the signal
DEFAULT_FREE_STEPS = 2000  # for tasks without the parameter free_steps
_MAX_TRACE_POINTS = 2000


class FreeRuns(NamedTuple):
    """Free runs and the true continuations, each in shape (runs, steps, variables)."""

    estimates: Array
    targets: Array
    standard_deviation: Array  # of each variable

    def compute_errors(self) -> Array:
        """Return the errors in standard deviations."""
        return (self.estimates - self.targets) / self.standard_deviation

    def count_valid_steps(self) -> np.ndarray:
        """Return, for each run, the number of steps before its error first exceeds the limit."""
        is_valid = np.sqrt(np.mean(self.compute_errors() ** 2, axis=2)) <= MAX_VALID_ERROR
        return np.cumprod(is_valid, axis=1).sum(axis=1)


def _check_one_step_task(task: ParameterValues, parameters: ParameterValues) -> None:
    if has_user_data(task):
        return
    if task.get("horizon") != 1:
        actual = f"task.horizon={task['horizon']}" if "horizon" in task else f"task={task['name']}"
        raise UserError(f"a free run needs task=predict with task.horizon=1, not {actual}")
    if "free_step" not in parameters and task.get("free_steps") == 0:
        raise UserError("a valid time needs task.free_steps of at least 1, got 0")


def _check_system_task(task: ParameterValues, parameters: ParameterValues) -> None:
    if task["kind"] != "predict":
        raise UserError(
            "metric=lyapunov_times needs task=predict with a task.system: use metric=valid_time"
        )
    _check_one_step_task(task, parameters)


@register.metric(
    "valid_time",
    label="valid time",
    higher_is_better=True,
    traits=Traits(check_task=_check_one_step_task),
)
def score_valid_time(evaluation: Evaluation) -> float | None:
    """The mean time until the error of a free run exceeds 0.4 standard deviations."""
    _require_one_step_targets(evaluation)
    runs = _compute_free_runs(evaluation, _get_free_steps(evaluation), VALID_TIME_RUNS)
    return None if runs is None else float(evaluation.data.step * runs.count_valid_steps().mean())


@register.metric(
    "lyapunov_times",
    label="valid Lyapunov times",
    higher_is_better=True,
    traits=Traits(check_task=_check_system_task),
)
def score_lyapunov_times(evaluation: Evaluation) -> float | None:
    """The valid time multiplied by the system's largest Lyapunov exponent."""
    valid_time = score_valid_time(evaluation)
    return None if valid_time is None else valid_time * get_lyapunov_exponent(evaluation.task)


@register.metric(
    "free_nrmse", label="free-running NRMSE", traits=Traits(check_task=_check_one_step_task)
)
def score_free_nrmse(evaluation: Evaluation, *, free_step: PositiveInt = 84) -> Array | None:
    """The NRMSE at step `free_step` of free runs."""
    _require_one_step_targets(evaluation)
    runs = _compute_free_runs(evaluation, free_step, FREE_NRMSE_RUNS)
    if runs is None:
        return None
    if (step_count := runs.estimates.shape[1]) < free_step:
        raise UserError(
            f"metric.free_step={free_step} is not allowed: the test data limits it to {step_count}"
        )
    return np.sqrt(np.mean(runs.compute_errors()[:, -1] ** 2, axis=0))


def compute_free_run_trace(evaluation: Evaluation) -> dict[str, np.ndarray]:
    """Return the first free run and its target for plots, or {} if there is no free run."""
    runs = _compute_free_runs(evaluation, _get_free_steps(evaluation), 1)
    if runs is None:
        return {}
    step_count = runs.estimates.shape[1]
    shown = np.arange(0, step_count, -(-step_count // _MAX_TRACE_POINTS))
    return {
        "free_run": runs.estimates[0, shown],
        "free_run_target": runs.targets[0, shown],
        "free_run_time": evaluation.data.step * (shown + 1),
        "free_run_names": np.array(evaluation.data.outputs),
        "free_run_valid_time": np.array(evaluation.data.step * runs.count_valid_steps()[0]),
    }


def _get_free_steps(evaluation: Evaluation) -> int:
    return evaluation.task.get("free_steps", DEFAULT_FREE_STEPS)


def _has_one_step_targets(evaluation: Evaluation) -> bool:
    """Return whether each target is the next input sample, up to rounding errors."""
    return all(
        signal.shape[1] == target.shape[1] * evaluation.data.embedding
        and np.allclose(target[:-1], signal[1:, : target.shape[1]], 0, 1e-6 * target.std())
        for signal, target in zip(evaluation.pairs.inputs, evaluation.pairs.targets, strict=True)
    )


def _require_one_step_targets(evaluation: Evaluation) -> None:
    """Complete `_check_one_step_task` for users' data, unless the task lists valid_time itself."""
    task = evaluation.task
    is_default_metric = "valid_time" in get_component("task", task["kind"]).traits.metrics
    if not is_default_metric and not _has_one_step_targets(evaluation):
        raise UserError(
            "a free run needs targets that equal the next input sample, "
            f"but those of task={task['name']} do not: use metric=nrmse"
        )


def _compute_free_runs(evaluation: Evaluation, max_steps: int, run_count: int) -> FreeRuns | None:
    """Run from starts spread evenly over the scored data, or return None if that is impossible."""
    network = getattr(evaluation.method, "network_", None)
    if network is None or network.delay or not max_steps or not _has_one_step_targets(evaluation):
        return None
    sequences = evaluation.pairs
    margin = evaluation.data.margin
    lengths = np.array([len(signal) for signal in sequences.inputs])
    if margin:
        history_lengths = np.full(len(lengths), margin)
        step_count = min(max_steps, lengths.min() - margin)
    else:
        # Without a lead-in, the first quarter of a recording initializes the state. Runs last at
        # most half of the remainder, so that their starts differ.
        history_lengths = np.array(sequences.lead_in or np.clip(lengths // 4, 1, MARGIN_LENGTH))
        step_count = min(max_steps, max((lengths - history_lengths).max() // 2, 1))
    usable = np.flatnonzero(lengths - history_lengths >= step_count)[:run_count]
    if not len(usable):
        return None
    histories = []
    targets = []
    for index, count in zip(usable, compute_group_sizes(run_count, len(usable)), strict=True):
        history_length = history_lengths[index]
        for start in np.linspace(history_length, lengths[index] - step_count, count).astype(int):
            histories.append(sequences.inputs[index][start - history_length : start])
            targets.append(sequences.targets[index][start - 1 : start - 1 + step_count])
    estimates = run_freely(network, histories, int(step_count))
    standard_deviation = np.concatenate(sequences.targets).std(axis=0)
    return FreeRuns(np.array(estimates), np.array(targets), standard_deviation)
