"""One hyperparameter search, on validation data only.

1. Exploration. Optuna's TPE sampler proposes candidates, and each is scored on one repeat. The
   ridge is not a search dimension: one run of the reservoir scores a grid of values.
2. Stabilization. The best settings often lie at the limit of the echo state property, where another
   draw of the reservoir has a second attractor. So each leading candidate must pass the echo state
   test on many draws, with a margin. Its spectral radius is reduced until it does.
3. Confirmation. These finalists are scored on new repeats, and the best stable one wins.

A search only plans trials and reads their rows. It is a deterministic function of those rows, so
an interrupted search resumes by running again from the start. Proposing is a trial too: it can take
a fifth of a search's time, which would otherwise be serial.
"""

import math
from collections.abc import Generator, Iterator, Mapping
from dataclasses import replace

import numpy as np

from cesn_runner.experiment.plan import list_trials
from cesn_runner.experiment.proposals import (
    ProposalRequest,
    SearchHistory,
    compute_importances,
    propose_candidates,
)
from cesn_runner.experiment.run_directory import ResultRow
from cesn_runner.experiment.search_space import Candidate, Interval, SearchResult
from cesn_runner.experiment.settings import MAX_TRIALS, MetricInfo, RunSettings, TrialConfig
from cesn_runner.registry.parameters import ParameterValues

_RIDGE_COUNT = 5
_FINALIST_COUNT = 3
_STABILITY_DRAWS_PER_REPEAT = 12  # of `search_repeats`
_RADIUS_MARGIN = 1.08  # the stability test multiplies the spectral radius by this
_RADIUS_REDUCTION = 0.93
_MAX_REDUCTION_COUNT = 8

# Offsets within the block of repeat indices that belongs to a search.
_REPEATS_PER_SEARCH = 100_000
_CONFIRMATION_OFFSET = 1
_STABILITY_OFFSET = 5000

Steps = Iterator[list[TrialConfig]]


class Search:
    """The search number `index` of a trial config, over its `search_space`.

    `rows` holds the results by `Trial.key`, and must include the trials of each step before the
    next is requested from `iter_steps`. A trial without rows counts as failed.
    """

    def __init__(
        self,
        config: TrialConfig,
        index: int,
        settings: RunSettings,
        rows: Mapping[str, list[ResultRow]],
    ) -> None:
        self.config = config
        self.index = index
        self._settings = settings
        self._rows = rows
        self._metric = MetricInfo.from_component("metric", config.ranking_metric)
        # Test repeats are below MAX_TRIALS, so no search shares a reservoir or data with a test.
        self._first_repeat = MAX_TRIALS + index * _REPEATS_PER_SEARCH
        self._ridge_range = _get_shared_ridge_range(config)
        space = {
            name: search_range
            for name, search_range in config.search_space.items()
            if name != "ridge" or self._ridge_range is None
        }
        self._history = SearchHistory(space)
        self._candidates: list[Candidate] = []
        self._has_reservoir = False

    def iter_steps(self) -> Steps:
        """Yield the trial configs of each step. Those of one step can run in parallel."""
        yield from self._explore_candidates()
        finalists = yield from self._select_finalists()
        yield from self._confirm_finalists(finalists)

    def get_result(self, config_index: int) -> SearchResult:
        importances = compute_importances(self._history)
        return SearchResult(config_index, self.index, self._candidates, importances)

    def _explore_candidates(self) -> Steps:
        count = self._settings.trials if self._history.space else 1
        defaults = {name: self.config.method.get(name) for name in self.config.search_space}
        for start in range(0, count, self._settings.batch):
            numbers = range(start + 1, min(start + self._settings.batch, count) + 1)
            proposals = yield from self._request_proposals([n for n in numbers if n > 1], start)
            grids = {n: self._expand_ridge(defaults | proposals.get(n, {})) for n in numbers}
            candidates = yield from self._evaluate_grids(grids, offset=0, repeats=1)
            self._candidates += candidates
            observations = self._history.observations + tuple(
                (proposals[candidate.number], _to_objective(candidate))
                for candidate in candidates
                if candidate.number in proposals
            )
            self._history = replace(self._history, observations=observations)

    def _request_proposals(
        self, numbers: list[int], step_start: int
    ) -> Generator[list[TrialConfig], None, dict[int, ParameterValues]]:
        """Return the proposed values for these candidate numbers."""
        if not numbers:
            return {}
        seed = np.random.SeedSequence([self.config.seed, self.index, step_start]).generate_state(1)
        request = ProposalRequest(self._history, len(numbers), int(seed[0]))
        config = replace(self._make_config({}, offset=0, repeats=1), proposal=request)
        yield [config]
        # The rows are missing if the worker failed, as a remote one without Optuna does.
        proposals = [row["values"] for row in self._get_rows(config)] or propose_candidates(request)
        return dict(zip(numbers, proposals, strict=True))

    def _select_finalists(self) -> Generator[list[TrialConfig], None, list[Candidate]]:
        """Return the leading candidates after stabilization, or unstable ones if all fail it."""
        ranked = sorted(
            (candidate for candidate in self._candidates if math.isfinite(candidate.loss)),
            key=_to_objective,
        )
        leaders = ranked[:_FINALIST_COUNT]
        if not self._has_reservoir or self.config.trains_reservoir:
            return leaders
        for start in range(0, len(ranked), _FINALIST_COUNT):
            group = ranked[start : start + _FINALIST_COUNT]
            if stable := (yield from self._stabilize_candidates(group)):
                return stable
        return [replace(candidate, is_stable=False) for candidate in leaders]

    def _stabilize_candidates(
        self, candidates: list[Candidate]
    ) -> Generator[list[TrialConfig], None, list[Candidate]]:
        """Return those that pass the stability test, with a reduced spectral radius if needed."""
        stable = []
        for _ in range(_MAX_REDUCTION_COUNT):
            tests = [self._make_stability_config(candidate.values) for candidate in candidates]
            yield tests
            unstable = []
            for candidate, test in zip(candidates, tests, strict=True):
                if any(row["unsettled"] for row in self._get_rows(test)):
                    unstable.append(candidate)
                else:
                    stable.append(replace(candidate, is_stable=True))
            candidates = list(filter(None, map(self._reduce_radius, unstable)))
        return stable

    def _confirm_finalists(self, finalists: list[Candidate]) -> Steps:
        grids = {item.number: self._refine_ridge(item.values) for item in finalists}
        repeats = self._settings.search_repeats
        scored = yield from self._evaluate_grids(grids, _CONFIRMATION_OFFSET, repeats)
        confirmed = [
            replace(new, is_finalist=True, is_stable=new.is_stable and old.is_stable)
            for new, old in zip(scored, finalists, strict=True)
        ]
        winner = min(confirmed, key=_to_objective, default=None)
        for candidate in confirmed:
            is_winner = candidate is winner and math.isfinite(candidate.loss)
            self._candidates.append(replace(candidate, is_winner=is_winner))

    def _evaluate_grids(
        self, grids: dict[int, list[ParameterValues]], offset: int, repeats: int
    ) -> Generator[list[TrialConfig], None, list[Candidate]]:
        """Score the settings in `grids`, and return the best one for each candidate number."""
        configs = {
            number: [self._make_config(values, offset, repeats) for values in grid]
            for number, grid in grids.items()
        }
        yield [config for group in configs.values() for config in group]
        best = []
        for number, grid in grids.items():
            scored = [
                self._read_candidate(number, values, config)
                for values, config in zip(grid, configs[number], strict=True)
            ]
            best.append(min(scored, key=_to_objective))
        return best

    def _read_candidate(
        self, number: int, values: ParameterValues, config: TrialConfig
    ) -> Candidate:
        rows = self._get_rows(config)
        scores = [row.get(self._metric.name, math.nan) for row in rows]
        if not rows or not np.isfinite(scores).all():
            return Candidate(number, values, math.inf, is_stable=False)
        self._has_reservoir |= "unsettled" in rows[0]
        is_stable = not any(row.get("unsettled") for row in rows)
        return Candidate(number, values, self._metric.to_loss(float(np.mean(scores))), is_stable)

    def _get_rows(self, config: TrialConfig) -> list[ResultRow]:
        """Return the rows of all repeats, or an empty list if any repeat failed."""
        rows_by_trial = [self._rows.get(trial.key, []) for trial in list_trials([config])]
        return [row for rows in rows_by_trial for row in rows] if all(rows_by_trial) else []

    def _make_config(self, values: ParameterValues, offset: int, repeats: int) -> TrialConfig:
        return replace(
            self.config,
            task=self.config.task | {"on_validation": True},
            method=self.config.method | values,
            first_repeat=self._first_repeat + offset,
            repeats=repeats,
            validate=False,
            search_space={},
            measures=(),
        )

    def _make_stability_config(self, values: ParameterValues) -> TrialConfig:
        if self._radius_range and isinstance(values["spectral_radius"], float):
            values = values | {"spectral_radius": values["spectral_radius"] * _RADIUS_MARGIN}
        config = self._make_config(values, _STABILITY_OFFSET, repeats=1)
        draw_count = _STABILITY_DRAWS_PER_REPEAT * self._settings.search_repeats
        return replace(config, stability_draws=draw_count)

    @property
    def _radius_range(self) -> Interval | None:
        search_range = self.config.search_space.get("spectral_radius")
        return search_range if isinstance(search_range, Interval) else None

    def _reduce_radius(self, candidate: Candidate) -> Candidate | None:
        """Reduce the spectral radius by one step, or return None if its range does not allow it."""
        radius = candidate.values.get("spectral_radius")
        if self._radius_range is None or not isinstance(radius, float):
            return None
        radius *= _RADIUS_REDUCTION
        if radius < self._radius_range.low:
            return None
        return replace(candidate, values=candidate.values | {"spectral_radius": radius})

    def _expand_ridge(self, values: ParameterValues) -> list[ParameterValues]:
        """Combine `values` with each ridge of a logarithmic grid over the whole range."""
        if self._ridge_range is None:
            return [values]
        ridges = np.geomspace(self._ridge_range.low, self._ridge_range.high, _RIDGE_COUNT)
        return [values | {"ridge": float(ridge)} for ridge in ridges]

    def _refine_ridge(self, values: ParameterValues) -> list[ParameterValues]:
        """Combine `values` with ridges between the neighbors of its ridge in the coarse grid."""
        if self._ridge_range is None:
            return [values]
        low, high = self._ridge_range.low, self._ridge_range.high
        coarse_ratio = (high / low) ** (1 / (_RIDGE_COUNT - 1))
        ridges = values["ridge"] * coarse_ratio ** (np.arange(-2, 3) / 3)
        return [values | {"ridge": float(ridge)} for ridge in np.unique(ridges.clip(low, high))]


def _get_shared_ridge_range(config: TrialConfig) -> Interval | None:
    """Return the ridge's logarithmic range, if one fit can score many of its values."""
    search_range = config.search_space.get("ridge")
    is_shared = "ridge" in config.readout_parameters
    if is_shared and isinstance(search_range, Interval) and search_range.log:
        return search_range
    return None


def _to_objective(candidate: Candidate) -> float:
    """Map a candidate to a number that ranks stable before unstable before failed, then by loss."""
    return math.atan(candidate.loss) + (0 if candidate.is_stable else math.pi)
