"""The stored plan of a ``figures`` directory. Its keys are independent of attribute names."""

from dataclasses import dataclass, field
from typing import Any

from cesn_runner.config.compose import Presets
from cesn_runner.experiment.schema import (
    deserialize_run_settings,
    deserialize_trial_config,
    serialize_run_settings,
    serialize_trial_config,
)
from cesn_runner.experiment.settings import RunSettings, TrialConfig
from cesn_runner.replication.specs import FigureSpec, FigureSpecs
from cesn_runner.utils.errors import UserError

# By stored key: the attribute of FigureSpec.
_SPEC_ATTRIBUTES = {
    "name": "name",
    "title": "title",
    "plot": "plot",
    "sweep": "sweep",
    "compare": "compare",
    "output": "output",
    "best_from": "source_figures",
    "choose": "search_grid",
    "choose_repeats": "search_repeats",
    "search_space": "search_space",
    "candidate_count": "candidate_count",
    "fresh_seeds": "fresh_seeds",
    "as_far_as_fits": "truncated_parameter",
    "panels": "panels",
}


@dataclass(frozen=True)
class FiguresPlan:
    """All that is needed to resume or redraw a replication.

    Attributes
    ----------
    specs : dict of FigureSpec
        The requested figures and their source figures.
    requested : list of str
        The names of the figures to draw.
    presets : dict
        The sizes and repeat counts, by task.
    scale_name : str
        The name of `presets`; "full" for the dissertation's.
    settings : RunSettings
        The seed and the machine settings.
    trial_configs : dict
        By figure: its test trials, once all its parameter values have been selected.
    """

    specs: FigureSpecs
    requested: list[str]
    presets: Presets
    scale_name: str
    settings: RunSettings
    trial_configs: dict[str, list[TrialConfig]] = field(default_factory=dict)


def serialize_figures_plan(plan: FiguresPlan) -> dict[str, Any]:
    """Convert a plan to the entries of ``plan.json``."""
    return {
        "specs": [_serialize_spec(spec) for spec in plan.specs.values()],
        "shown": plan.requested,
        "scale": plan.presets,
        "scale_name": plan.scale_name,
        "settings": serialize_run_settings(plan.settings),
        "settled": {
            name: list(map(serialize_trial_config, configs))
            for name, configs in plan.trial_configs.items()
        },
    }


def deserialize_figures_plan(stored: dict[str, Any]) -> FiguresPlan:
    """Convert the entries of ``plan.json``, in format 1 or later, to a plan."""
    try:
        specs = {spec["name"]: _deserialize_spec(spec) for spec in stored["specs"]}
        return FiguresPlan(
            specs=specs,
            requested=[specs[name].name for name in stored["shown"]],
            presets=stored["scale"],
            scale_name=stored["scale_name"],
            settings=deserialize_run_settings(stored["settings"]),
            trial_configs={
                name: list(map(deserialize_trial_config, configs))
                for name, configs in stored["settled"].items()
            },
        )
    except (LookupError, TypeError, AttributeError) as error:
        raise UserError(f"plan.json is damaged ({error!r}): start a new run") from None


def _serialize_spec(spec: FigureSpec) -> dict[str, Any]:
    return {key: getattr(spec, attribute) for key, attribute in _SPEC_ATTRIBUTES.items()}


def _deserialize_spec(stored: dict[str, Any]) -> FigureSpec:
    added: dict[str, Any] = {"search_space": {}, "candidate_count": 20}  # 0.2.0 had only grids
    stored = added | stored
    return FigureSpec(**{attribute: stored[key] for key, attribute in _SPEC_ATTRIBUTES.items()})
