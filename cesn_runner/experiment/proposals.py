"""Optuna's part of a search, as pure functions of its history, so that a worker can run them."""

import warnings
from dataclasses import dataclass

lazy import optuna
lazy from optuna.distributions import (
    BaseDistribution,
    CategoricalDistribution,
    FloatDistribution,
    IntDistribution,
)

from cesn_runner.experiment.search_space import Choices, SearchRange, SearchRanges
from cesn_runner.registry.parameters import ParameterValues


@dataclass(frozen=True)
class SearchHistory:
    """The values proposed so far in `space`, each with an objective for which lower is better."""

    space: SearchRanges
    observations: tuple[tuple[ParameterValues, float], ...] = ()


@dataclass(frozen=True)
class ProposalRequest:
    """A request for `count` further candidates."""

    history: SearchHistory
    count: int
    seed: int


def propose_candidates(request: ProposalRequest) -> list[ParameterValues]:
    """Sample the values of the next candidates with TPE."""
    study = _create_study(request.history, request.seed)
    distributions = _to_distributions(request.history.space)
    return [study.ask(distributions).params for _ in range(request.count)]


def compute_importances(history: SearchHistory) -> dict[str, float]:
    """Compute Optuna's importance of each search dimension, if two objectives differ."""
    if len({objective for _, objective in history.observations}) < 2:
        return {}
    with warnings.catch_warnings(action="ignore"):
        importances = optuna.importance.get_param_importances(_create_study(history, seed=0))
    return {name: float(value) for name, value in importances.items()}


def _create_study(history: SearchHistory, seed: int) -> optuna.Study:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    distributions = _to_distributions(history.space)
    study.add_trials(
        optuna.create_trial(params=values, distributions=distributions, value=objective)
        for values, objective in history.observations
    )
    return study


def _to_distributions(space: SearchRanges) -> dict[str, BaseDistribution]:
    return {name: _to_distribution(search_range) for name, search_range in space.items()}


def _to_distribution(search_range: SearchRange) -> BaseDistribution:
    if isinstance(search_range, Choices):
        return CategoricalDistribution(search_range.values)
    if isinstance(search_range.low, int):
        return IntDistribution(search_range.low, int(search_range.high), log=search_range.log)
    return FloatDistribution(search_range.low, search_range.high, log=search_range.log)
