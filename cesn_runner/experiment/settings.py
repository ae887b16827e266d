"""The typed description of an experiment. `schema` defines how it is stored."""

import json
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Annotated, Any

from cesn_runner.experiment.added_parameters import omit_neutral_values
from cesn_runner.experiment.proposals import ProposalRequest
from cesn_runner.experiment.search_space import SearchRanges
from cesn_runner.registry.components import ComponentSpec, get_component
from cesn_runner.registry.parameters import JobCount, ParameterValues, Range

MAX_TRIALS = 1_000_000

# Delays share a fit within bands of this width, which bounds the initial states that a fit stores.
_SHARED_DELAY_BAND = 256
_VALIDATION_PREFIX = "validation_"

# Method parameters that the runner sets, so that `model.NAME=` cannot.
RUNNER_PARAMETERS = ("random_state", "n_jobs", "delay", "task")

# Run settings that have an effect only with tune=true.
TUNING_PARAMETERS = ("trials", "searches", "search_repeats", "batch")


@dataclass(frozen=True, kw_only=True)
class RunSettings:
    """The top-level parameters of a run.

    Attributes
    ----------
    repeats : int, optional
        How many times each setting is run; by default as the task suggests.
    seed : int
        Fixes all random draws. Repeat k has the same data under every method.
    compare : list of str, optional
        Filters and models to score next to the model; by default the task's. A compared ESN takes
        the model's size, and the `model.` parameters that you typed.
    baseline : str, optional
        The method that ratios and p-values refer to; by default `random`, or else the first
        compared.
    metric : list of str, optional
        Further scores. The first ranks the table.
    validate : bool
        Whether to score on validation data too, and rank by that.
    plots : bool
        `false` writes only the tables.
    jobs : int, optional
        How many trials run at once; by default one for each core, or fewer if memory is short. The
        results do not depend on it.
    scheduler : str, optional
        The address of a Dask scheduler.
    data_dir : str, optional
        A directory with the ECG databases in PhysioNet's layout, which is only read; by default
        `CESN_DATA_DIR`. Without one, they are downloaded into your cache on first use.
    output_dir : str
        Where run directories are created.
    measure : list of str, optional
        Reservoir measures to add as columns. They never affect the ranking.
    reuse : list of str, optional
        Run directories or globs to take matching trials from.
    tune : bool
        Whether to tune every setting before its test.
    trials : int
        The candidates in each search, up to 10,000.
    searches : int
        Independent searches for each setting, at most `repeats`. `cesn tune` runs one by default,
        and `best.yaml` holds the first one's winner.
    search_repeats : int
        The repeats on which a search's finalists are compared.
    batch : int
        The candidates that a search proposes at once. Raise it only if `batch` × `searches` ×
        settings is less than your cores. A winner depends on `batch` and `seed`, but not on `jobs`.
    tuned_model : str, optional
        The model of a `best.yaml`, which is not tuned again.
    """

    repeats: Annotated[int, Range(1, MAX_TRIALS)] = 1
    seed: Annotated[int, Range(0)] = 0
    compare: tuple[str, ...] = ()
    baseline: str | None = None
    metric: tuple[str, ...] = ()
    validate: bool = False
    plots: bool = True
    jobs: JobCount = None
    scheduler: str | None = None
    data_dir: str | None = None
    output_dir: str = "outputs"
    measure: tuple[str, ...] = ()
    reuse: tuple[str, ...] = ()
    tune: bool = False
    trials: Annotated[int, Range(1, 10_000)] = 50
    searches: Annotated[int, Range(1, 1000)] = 4
    search_repeats: Annotated[int, Range(1, 1000)] = 3
    batch: Annotated[int, Range(1, 1000)] = 4
    tuned_model: str | None = None


@dataclass(frozen=True)
class TrialConfig:
    """One method at one setting of one task. Each of its repeats is a trial.

    Attributes
    ----------
    task : dict
        The task's `name`, its component's name as `kind`, and its parameters.
    method : dict
        The method's `name`, its component's name as `estimator`, and its parameters.
    seed : int
        With a repeat index, it determines the data and the reservoir.
    repeats, first_repeat, repeat_step : int
        The length, start and step of `repeat_indices`.
    swept : dict
        The values of those swept parameters that affect this method.
    compared : bool
        Whether the method comes from `compare`.
    validate : bool
        Whether it is also scored on validation data.
    requested_metrics : dict
        The parameters of each metric that `metric` names.
    is_filter : bool
        Whether the method is deterministic and ignores `task.embedding`.
    search_space : dict
        The ranges of the method parameters that are still to be tuned.
    tuned : dict
        The values that a search selected. They are also in `method`.
    measures : tuple of str
        The reservoir measures to add to the results.
    stability_draws : int
        If positive, a trial is not trained, but tests the echo state property of so many
        reservoirs.
    proposal : ProposalRequest, optional
        If given, a trial is not trained, but has one row for each proposed candidate of a search.
    """

    task: ParameterValues
    method: ParameterValues
    seed: int
    repeats: int
    swept: ParameterValues = field(default_factory=dict)
    compared: bool = False
    validate: bool = False
    requested_metrics: dict[str, ParameterValues] = field(default_factory=dict)
    is_filter: bool = False
    first_repeat: int = 0
    repeat_step: int = 1
    search_space: SearchRanges = field(default_factory=dict)
    tuned: ParameterValues = field(default_factory=dict)
    measures: tuple[str, ...] = ()
    stability_draws: int = 0
    proposal: ProposalRequest | None = None

    @property
    def task_name(self) -> str:
        return self.task["name"]

    @property
    def method_name(self) -> str:
        return self.method["name"]

    @property
    def is_recorded(self) -> bool:
        return bool(self.task.get("recorded"))

    @property
    def repeat_indices(self) -> range:
        stop = self.first_repeat + self.repeats * self.repeat_step
        return range(self.first_repeat, stop, self.repeat_step)

    @property
    def task_component(self) -> ComponentSpec:
        return get_component("task", self.task["kind"])

    @property
    def method_component(self) -> ComponentSpec:
        return get_component("method", self.method["estimator"])

    @property
    def metrics(self) -> dict[str, ParameterValues]:
        """The requested metrics, then the task's. The first determines the ranking."""
        metrics = dict(self.requested_metrics)
        for name in self.task_component.traits.metrics:
            metrics.setdefault(name, {})
        return metrics

    @property
    def ranking_metric(self) -> str:
        return next(iter(self.metrics))

    @property
    def trains_reservoir(self) -> bool:
        """Whether the reservoir is optimized on the targets, so that it depends on the readout."""
        return self.method.get("optimize", "none") != "none"

    @property
    def readout_parameters(self) -> tuple[str, ...]:
        """The method parameters whose values can all be fitted from one run of the reservoir."""
        return () if self.trains_reservoir else self.method_component.traits.readout_parameters

    @cached_property
    def identity(self) -> str:
        """Text that is equal for configs that give the same rows from the same random draws."""
        return self._format_identity(self.method)

    @cached_property
    def shared_identity(self) -> str:
        """Text that is equal for configs that can be fitted from the same reservoir states."""
        if not (readout_parameters := self.readout_parameters):
            return self.identity
        delay_band = self.method.get("delay", 0) // _SHARED_DELAY_BAND
        return self._format_identity(self.method | dict.fromkeys(readout_parameters, delay_band))

    def list_components(self) -> list[ComponentSpec]:
        """List every component that affects the results."""
        return [
            *self.task_component.resolve_components(self.task),
            *self.method_component.resolve_components(self.method),
            *(get_component("metric", name) for name in self.metrics),
            *(get_component("measure", name) for name in self.measures),
        ]

    def with_reported_parameters(self, names: list[str]) -> TrialConfig:
        """Return a copy that reports these `model.NAME` parameters as if they were swept."""
        values = {f"model.{name}": value for name, value in self.method.items()}
        reported = {name: values[name] for name in names if name in values}
        return replace(self, swept=self.swept | reported)

    def _format_identity(self, method: ParameterValues) -> str:
        """Format the text that `Trial.key` hashes. Stored journals depend on every character."""
        fields: list[object] = [
            omit_neutral_values(self.task["kind"], self.task),
            omit_neutral_values(method["estimator"], method | {"name": None}),
        ]
        if self.measures or self.stability_draws:
            fields.append({"measures": self.measures, "stability_draws": self.stability_draws})
        if request := self.proposal:
            space = {name: vars(item) for name, item in request.history.space.items()}
            fields.append([space, request.history.observations, request.count, request.seed])
        return ", ".join(json.dumps(item, sort_keys=True) for item in fields)


@dataclass(frozen=True)
class MetricInfo:
    """The properties of a metric that tables and plots use. They are stored with the run."""

    name: str
    label: str
    higher_is_better: bool = False
    definition: str = ""
    is_plotted: bool = True

    @classmethod
    def from_component(cls, kind: str, name: str) -> MetricInfo:
        traits = get_component(kind, name).traits
        return cls(
            name, traits.label, traits.higher_is_better, traits.definition, traits.is_plotted
        )

    @property
    def validation_column(self) -> str:
        return _VALIDATION_PREFIX + self.name

    def to_loss(self, value: Any) -> Any:
        """Return a score, or an array of them, with the sign that makes lower better."""
        return -value if self.higher_is_better else value


def is_validation_column(column: str) -> bool:
    return column.startswith(_VALIDATION_PREFIX)


def collect_metric_info(configs: list[TrialConfig]) -> list[MetricInfo]:
    """Describe the metrics of all tasks. The first determines the ranking."""
    config_by_task = {config.task_name: config for config in configs}
    names = dict.fromkeys(name for config in config_by_task.values() for name in config.metrics)
    return [MetricInfo.from_component("metric", name) for name in names]


@dataclass(frozen=True)
class Experiment:
    """Everything that a run or a sweep computes.

    Attributes
    ----------
    trial_configs : list of TrialConfig
    swept : list of str
        The swept parameters, other than `task` and `model`.
    settings : RunSettings
    config : dict
        The content of config.yaml, which `config=` reads.
    scores : list of MetricInfo
        The first determines the ranking.
    directory : str, optional
        The run directory that `hydra.run.dir` or `hydra.sweep.dir` names.
    measures : list of MetricInfo
        The reservoir measures in the results, which do not affect the ranking.
    notes : tuple of str
        Sentences to print under the summary.
    """

    trial_configs: list[TrialConfig]
    swept: list[str]
    settings: RunSettings
    config: ParameterValues
    scores: list[MetricInfo]
    directory: str | None = None
    measures: list[MetricInfo] = field(default_factory=list)
    notes: tuple[str, ...] = ()

    @property
    def baselines(self) -> dict[str, str]:
        """The method that the others are compared with, by task name."""
        methods_by_task: dict[str, list[str]] = {}
        for config in sorted(self.trial_configs, key=lambda config: not config.compared):
            methods_by_task.setdefault(config.task_name, []).append(config.method_name)
        return {
            task: self.settings.baseline or ("random" if "random" in methods else methods[0])
            for task, methods in methods_by_task.items()
        }

    def get_ranking_metric(self, config: TrialConfig) -> MetricInfo:
        """Return the metric that ranks `config`. Only a benchmark's tasks differ in it."""
        name = next(iter(config.requested_metrics), self.scores[0].name)
        return next(metric for metric in self.scores if metric.name == name)
