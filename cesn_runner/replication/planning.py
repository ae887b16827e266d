"""Expand figures into trials, in stages: a figure that adopts a best value follows its source."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from statistics import fmean

from cesn_runner.config.compose import Presets, compose_experiment
from cesn_runner.config.overrides import Overrides
from cesn_runner.experiment.plan import list_trials
from cesn_runner.experiment.run_directory import ResultRow
from cesn_runner.experiment.search_space import parse_search_range
from cesn_runner.experiment.settings import TrialConfig
from cesn_runner.replication.specs import FigureSpec, FigureSpecs
from cesn_runner.utils.errors import UserError

# Added to the base seed, so that values are selected and tested on different draws.
_GRID_SEED_OFFSET = 1_000_000
_FRESH_SEED_OFFSET = 2_000_000


@dataclass
class FigurePlanner:
    """Plan the trials of figures from the results of earlier stages.

    Attributes
    ----------
    specs : dict of FigureSpec
        The figures, including their source figures.
    presets : dict
        The sizes and repeat counts, by task.
    seed : int
        The base seed.
    rows : dict
        The results by trial key. The caller adds those of each stage.
    tune_configs : callable
        Runs the searches of configs with a candidate count, and returns the winners' configs.
    trial_configs : dict
        By figure: its test trials, as far as they are planned.
    """

    specs: FigureSpecs
    presets: Presets
    seed: int
    rows: dict[str, list[ResultRow]]
    tune_configs: Callable[[list[TrialConfig], int], list[TrialConfig]] = lambda configs, _: configs
    trial_configs: dict[str, list[TrialConfig]] = field(default_factory=dict)

    def iter_stages(self) -> Iterator[list[TrialConfig]]:
        """Yield the configs of each stage. Run them before requesting the next stage."""
        pending = {name: spec for name, spec in self.specs.items() if spec.sweep}
        grids: dict[str, list[TrialConfig]] = {}
        while pending:
            stage: list[TrialConfig] = []
            ready = [
                spec
                for spec in pending.values()
                if pending.keys().isdisjoint(spec.source_figures.values())
            ]
            for spec in ready:
                configs = self.compose_configs(spec)
                if spec.search_grid and spec.name not in grids:
                    grids[spec.name] = self._compose_grid(spec, configs[0].repeats)
                    stage += grids[spec.name]
                    continue
                if spec.search_space:
                    configs = self.tune_configs(
                        _add_search_space(spec, configs), spec.candidate_count
                    )
                if spec.search_grid:
                    grid = grids[spec.name]
                    configs = [self._adopt_best_method(spec, config, grid) for config in configs]
                self.trial_configs[spec.name] = configs
                stage += configs
                del pending[spec.name]
            yield stage

    def compose_configs(
        self, spec: FigureSpec, extra_overrides: Overrides | None = None
    ) -> list[TrialConfig]:
        """Compose the sweep of a figure, with the best values of its source figures."""
        is_source = any(spec.name in other.source_figures.values() for other in self.specs.values())
        overrides: Overrides = {
            "seed": [self.seed + _FRESH_SEED_OFFSET if spec.fresh_seeds else self.seed],
            "compare": [spec.compare],
            "validate": [is_source],
        }
        for key, value in spec.sweep.items():
            overrides[key] = value if isinstance(value, list) else [value]
        overrides |= extra_overrides or {}
        presets = self.presets | self._collect_source_values(spec)
        while True:
            try:
                return compose_experiment(overrides, presets=presets).trial_configs
            except UserError:
                parameter = spec.truncated_parameter
                if parameter is None or len(overrides[parameter]) <= 2:
                    raise
                overrides[parameter] = overrides[parameter][:-1]

    def _collect_source_values(self, spec: FigureSpec) -> Presets:
        """Return each model's best values in the source figures.

        Graphs with dropped edges are excluded, because they confound topology with degree.
        """
        presets: Presets = defaultdict(dict)
        for parameter, source_name in spec.source_figures.items():
            configs_by_model = defaultdict(list)
            for config in self.trial_configs.get(source_name, []):
                if parameter not in config.swept:
                    continue
                rows = self._get_rows(self.specs[source_name], config)
                if rows and not any(row["edges_dropped"] for row in rows):
                    configs_by_model[config.method_name].append(config)
            for model, configs in configs_by_model.items():
                best = self._select_best_config(self.specs[source_name], configs)
                presets[model][parameter] = best.swept[parameter]
        return presets

    def _compose_grid(self, spec: FigureSpec, test_repeats: int) -> list[TrialConfig]:
        overrides: Overrides = {
            **spec.search_grid,
            "seed": [self.seed + _GRID_SEED_OFFSET],
            "repeats": [min(spec.search_repeats, max(1, test_repeats // 2))],
            "validate": [True],
        }
        configs = self.compose_configs(spec, overrides)
        return [config for config in configs if config.swept.keys() & spec.search_grid.keys()]

    def _adopt_best_method(
        self, spec: FigureSpec, config: TrialConfig, grid: list[TrialConfig]
    ) -> TrialConfig:
        candidates = [
            candidate
            for candidate in grid
            if candidate.method_name == config.method_name
            and candidate.swept.items() >= config.swept.items()
            and self._get_rows(spec, candidate)
        ]
        if not candidates:
            return config
        return replace(config, method=self._select_best_config(spec, candidates).method)

    def _select_best_config(self, spec: FigureSpec, configs: list[TrialConfig]) -> TrialConfig:
        def compute_validation_error(config: TrialConfig) -> float:
            return fmean(row["validation_nrmse"] for row in self._get_rows(spec, config))

        return min(configs, key=compute_validation_error)

    def _get_rows(self, spec: FigureSpec, config: TrialConfig) -> list[ResultRow]:
        rows = (row for trial in list_trials([config]) for row in self.rows.get(trial.key, []))
        return [row for row in rows if spec.output in (None, row["output"])]


def _add_search_space(spec: FigureSpec, configs: list[TrialConfig]) -> list[TrialConfig]:
    """Give each model the figure's search space, unless it selects its own settings."""
    space = {
        name: parse_search_range(name, tuple(bounds)) for name, bounds in spec.search_space.items()
    }
    return [
        config
        if config.is_filter or config.trains_reservoir
        else replace(config, search_space=space)
        for config in configs
    ]
