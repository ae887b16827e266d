"""Tasks on dynamical systems."""

from __future__ import annotations

from typing import Annotated, Any

lazy import numpy as np
lazy from numpy.random import Generator

from cesn_runner import register
from cesn_runner.registry.parameters import ParameterValues, Range, SelectsComponent
from cesn_runner.registry.traits import Traits
from cesn_runner.signal.sequences import SequenceDataset
from cesn_runner.tasks.building import estimate_column_memory
from cesn_runner.tasks.dataset import MARGIN_LENGTH, Dataset, Steps, TimeStep, generate_splits
from cesn_runner.tasks.suggestions import SMALL_AND_CAUSAL
from cesn_runner.tasks.system_options import (
    FIELD_NAME,
    get_default_sample_every,
    get_selectable_columns,
    get_system_traits,
    get_variable_names,
    is_field,
)
from cesn_runner.utils.errors import UserError
lazy from cesn_runner.tasks.trajectories import Simulator

SystemName = Annotated[str, SelectsComponent("system")]
Variables = tuple[str, ...] | None  # None selects the system's default
SampleEvery = Annotated[int | None, Range(1, 1000)]

_SENSOR_SPACING = 4  # by default, the observer reads every fourth point of a field
_DEFAULT_TRACE_STEPS = 200


def _fill_defaults(parameters: ParameterValues) -> ParameterValues:
    """Replace None for `step`, `observed`, `inferred` and the observer's `sample_every`."""
    names = get_variable_names(parameters)
    if not is_field(parameters):
        observed, inferred = names[:1], names[1:]
    elif "inferred" in parameters:
        observed, inferred = names[::_SENSOR_SPACING], (FIELD_NAME,)
    else:
        observed, inferred = (FIELD_NAME,), ()
    step = get_system_traits(parameters).step
    defaults = {"step": step, "observed": observed, "inferred": inferred}
    if "inferred" in parameters:  # A field needs training data that spans a longer time.
        defaults["sample_every"] = (
            get_default_sample_every(parameters) if is_field(parameters) else 1
        )
    return {
        name: defaults.get(name) if value is None else value for name, value in parameters.items()
    }


def _check_system_parameters(parameters: ParameterValues, prefix: str) -> None:
    system = f"{prefix}system={parameters['system']}"
    traits = get_system_traits(parameters)
    if traits.form == "map" and parameters["step"] != traits.step:
        raise UserError(f"{prefix}step={parameters['step']} has no effect: {system} is a map")
    names = get_variable_names(parameters)
    choices = f"{names[0]} to {names[-1]}" if is_field(parameters) else ", ".join(names)
    columns = get_selectable_columns(parameters)
    for key in sorted(parameters.keys() & {"observed", "inferred"}):
        selected = parameters[key]
        setting = f"{prefix}{key}=[{','.join(selected)}]"
        if not selected or not columns.keys() >= set(selected):
            raise UserError(f"{setting} is not allowed: {system} has only {choices}")
        if is_field(parameters) and FIELD_NAME in selected and len(selected) > 1:
            raise UserError(f"{setting} is not allowed: {FIELD_NAME} selects all points already")


def _estimate_field_memory(parameters: ParameterValues) -> float:
    if not is_field(parameters):
        return 0.0
    column_count = len(get_variable_names(parameters)) * (parameters["embedding"] + 1)
    return estimate_column_memory(parameters, column_count)


@register.task(
    "observer",
    check=_check_system_parameters,
    memory=_estimate_field_memory,
    traits=Traits(fill_defaults=_fill_defaults),
)
def make_observer_dataset(
    rng: Generator,
    *,
    train_steps: Steps = 20_000,
    test_steps: Steps = 10_000,
    step: TimeStep | None = None,
    system: SystemName = "rossler",
    observed: Variables = None,
    inferred: Variables = None,
    sample_every: SampleEvery = None,
    **system_parameters: Any,
) -> Dataset:
    """Infer a chaotic system's hidden variables (Rössler's y and z from its x).

    Section 3.5.1 of the dissertation.

    Parameters
    ----------
    system : str
        The dynamical system. Its own parameters apply too.
    observed, inferred : list of str, optional
        The input variables, by default the first; and the observer's targets, by default the
        others. `x2` means x squared.
    sample_every : int, optional
        The number of integration steps between samples. In `observer` it is 1, except for a
        field; otherwise it gives the system's own interval.
    """
    simulator = Simulator(system_parameters | {"system": system, "step": step})
    given = {"observed": observed, "inferred": inferred, "sample_every": sample_every}
    parameters = _fill_defaults(simulator.parameters | given)
    variables = parameters["observed"], parameters["inferred"]
    sample_every = parameters["sample_every"]
    return _make_dataset(simulator, *variables, train_steps, test_steps, sample_every, rng)


@register.task(
    "predict",
    suggests=SMALL_AND_CAUSAL
    | {"nodes": 200, "spectral_radius": 0.8, "input_scale": 1.0, "bias": 0.5, "ridge": 1e-6},
    metrics=("nrmse", "rmse", "valid_time"),
    delay=None,
    embedding=2,
    check=_check_system_parameters,
    memory=_estimate_field_memory,
    traits=Traits(file_variant="predict_file", fill_defaults=_fill_defaults),
)
def make_prediction_dataset(
    rng: Generator,
    *,
    system: SystemName = "lorenz",
    observed: Variables = None,
    horizon: Annotated[int, Range(1, 100_000)] = 1,
    free_steps: Annotated[int, Range(0)] = 2000,
    train_steps: Steps = 10_000,
    test_steps: Steps = 10_000,
    step: TimeStep | None = None,
    sample_every: SampleEvery = None,
    **system_parameters: Any,
) -> Dataset:
    """Predict a chaotic series, or your own (input=FILE), some steps ahead.

    Parameters
    ----------
    horizon : int
        How many samples ahead to predict.
    free_steps : int
        The length of the free runs of the metric `valid_time`; 0 disables them.
    """
    simulator = Simulator(system_parameters | {"system": system, "step": step})
    names = _fill_defaults(simulator.parameters | {"observed": observed})["observed"]
    return _make_dataset(
        simulator, names, names, train_steps, test_steps, sample_every, rng, horizon
    )


def _make_dataset(
    simulator: Simulator,
    input_names: tuple[str, ...],
    target_names: tuple[str, ...],
    train_steps: int,
    test_steps: int,
    sample_every: int | None,
    rng: Generator,
    horizon: int = 0,
) -> Dataset:
    """Return data whose targets are taken `horizon` samples after its inputs."""
    sample_every = sample_every or get_default_sample_every(simulator.parameters)
    columns = get_selectable_columns(simulator.parameters)

    def select_variables(trajectory: np.ndarray, names: tuple[str, ...]) -> np.ndarray:
        return np.hstack(
            [trajectory[:, span] ** power for span, power in map(columns.__getitem__, names)]
        )

    def generate_split(sample_count: int, rng: Generator) -> SequenceDataset:
        trajectory = simulator.generate_trajectory(sample_count + horizon, sample_every, rng)
        inputs = select_variables(trajectory[:sample_count], input_names)
        return SequenceDataset([inputs], [select_variables(trajectory[horizon:], target_names)])

    interval = simulator.step * sample_every
    duration = simulator.traits.plot_duration
    return Dataset(
        *generate_splits(train_steps, test_steps, rng, generate_split),
        MARGIN_LENGTH,
        tuple(target_names),
        interval,
        trace_steps=max(round(duration / interval), 20) if duration else _DEFAULT_TRACE_STEPS,
        horizon=horizon or None,
    )
