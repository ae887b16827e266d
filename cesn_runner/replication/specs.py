"""The figure specifications in conf/figures."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from omegaconf import OmegaConf

from cesn_runner.config.compose import Presets
from cesn_runner.config.groups import CONFIG_DIRECTORY, describe_group_options
from cesn_runner.utils.errors import UserError, make_unknown_name_error


@dataclass(frozen=True)
class FigureSpec:
    """What one figure runs and how it is drawn. The attributes are the keys of its YAML file.

    Attributes
    ----------
    name, title : str
        The stem of its files, and its caption.
    plot : str
        "curves", "heat_map", "methods" or "traces"; for an illustration "graph", "network",
        "adjacency" or "signals".
    sweep : dict
        Overrides as on the command line. A list is swept. Illustrations have none.
    compare : list of str
        Reference methods.
    output : str, optional
        The output to show, if the task has several.
    source_figures : dict
        By parameter: the figure whose best value each model adopts.
    search_grid : dict
        By parameter: the values from which each setting selects the best.
    search_repeats : int
        The repeats that score each combination of `search_grid`.
    search_space : dict
        By model parameter: the range in which every model is tuned, as a component declares it.
    candidate_count : int
        The candidates of each search of `search_space`.
    fresh_seeds : bool
        Whether to test on reservoirs and data that no source figure has used.
    truncated_parameter : str, optional
        A swept parameter whose last values are dropped if the graph cannot be built with them.
    panels : dict
        The content of an illustration.
    """

    name: str
    title: str
    plot: str
    sweep: dict[str, Any] = field(default_factory=dict)
    compare: list[str] = field(default_factory=list)
    output: str | None = None
    source_figures: dict[str, str] = field(default_factory=dict)
    search_grid: dict[str, list[Any]] = field(default_factory=dict)
    search_repeats: int = 0
    search_space: dict[str, list[Any]] = field(default_factory=dict)
    candidate_count: int = 20
    fresh_seeds: bool = False
    truncated_parameter: str | None = None
    panels: dict[str, Any] = field(default_factory=dict)

    @property
    def swept(self) -> list[str]:
        """The swept parameters, other than the task and the model."""
        return [key for key, value in self.sweep.items() if "." in key and isinstance(value, list)]

    @property
    def selected_parameters(self) -> list[str]:
        """The parameters whose values are selected on validation data."""
        return [*self.source_figures, *self.search_grid]

    @property
    def label(self) -> str:
        """The figure's number in the dissertation, or else its name."""
        return f"Figure {int(self.name[3:])}" if self.name.startswith("fig") else self.name


type FigureSpecs = dict[str, FigureSpec]


def load_specs() -> FigureSpecs:
    """Load the dissertation's figures in order, followed by the additional ones."""
    directory = CONFIG_DIRECTORY / "figures"
    grids = OmegaConf.load(directory / "base" / "grids.yaml")
    names = sorted(describe_group_options("figures"), key=lambda name: not name.startswith("fig"))
    specs = {}
    for name in names:
        config = OmegaConf.merge({"grids": grids}, OmegaConf.load(directory / f"{name}.yaml"))
        values: Any = OmegaConf.to_container(config, resolve=True)
        del values["grids"]
        specs[name] = FigureSpec(name, **values)
    return specs


def load_scale(name: str) -> Presets:
    """Load the sizes and repeat counts of a scale, by task."""
    if name not in describe_group_options("scale"):
        raise make_unknown_name_error("scale", name, describe_group_options("scale"))
    config = OmegaConf.load(CONFIG_DIRECTORY / "scale" / f"{name}.yaml")
    presets: Any = OmegaConf.to_container(config)
    return presets


def select_figures(specs: FigureSpecs, only: Iterable[int | str] | None) -> list[str]:
    """Return the names of the figures that `only` lists by number, name or prefix; None is all."""
    if only is None:
        return list(specs)
    selected = set()
    for item in only:
        pattern = f"fig{int(item):02}" if str(item).isdecimal() else str(item)
        matches = {name for name in specs if pattern in (name, name.partition("_")[0])}
        if not matches:
            prefixes = {name.partition("_")[0] for name in specs if not name.startswith("fig")}
            raise UserError(
                f"only={item} matches no figure: choose from 1 to 30, {', '.join(sorted(prefixes))}"
            )
        selected |= matches
    if not selected:
        raise UserError("only=[] selects no figure: list at least one, as in only=[19,20]")
    return [name for name in specs if name in selected]


def include_source_figures(specs: FigureSpecs, names: Iterable[str]) -> FigureSpecs:
    """Return the named figures and, transitively, those whose best values they adopt."""
    required = set(names)
    pending = list(required)
    while pending:
        sources = set(specs[pending.pop()].source_figures.values()) - required
        required |= sources
        pending += sources
    return {name: spec for name, spec in specs.items() if name in required}
