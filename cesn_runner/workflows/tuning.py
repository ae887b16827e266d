"""Report the searches of a tuned experiment: candidates, importances and the winning config."""

import logging
import math
from collections import Counter, defaultdict

import pandas as pd

from cesn_runner.config.saving import build_winner_config, to_yaml
from cesn_runner.experiment.results import get_config_labels
from cesn_runner.experiment.run_directory import RunDirectory
from cesn_runner.experiment.search_space import Interval, SearchResult
from cesn_runner.experiment.settings import Experiment, TrialConfig
from cesn_runner.experiment.worker import Failure
from cesn_runner.report.tables import write_csv
from cesn_runner.report.text_table import TextTable, format_cell
from cesn_runner.utils.atomic_write import write_text_atomically
lazy from cesn_runner.report.style import save_figure, use_style
lazy from cesn_runner.report.tuning_plot import plot_tuning_history

logger = logging.getLogger(__name__)

_NOTED_IMPORTANCE_COUNT = 3


def log_candidate_failures(failures: list[Failure]) -> None:
    if failures:
        logger.info(
            "%s fits of candidates failed and were skipped. The first: %s",
            f"{len(failures):,}",
            failures[0].cause,
        )


def describe_tuning(experiment: Experiment, searches: list[SearchResult]) -> tuple[str, ...]:
    """Return the notes that say which methods were tuned, and which parameters mattered."""
    settings, configs = experiment.settings, experiment.trial_configs
    tuned = list(dict.fromkeys(config.method_name for config in configs if config.search_space))
    others = dict.fromkeys(c.method_name for c in configs if c.method_name not in tuned)
    notes = []
    if settings.tuned_model in others:
        del others[settings.tuned_model]
        notes.append(f"{settings.tuned_model} has the values of an earlier search.")
    if not tuned:
        return tuple(notes)
    search_count = max(search.index for search in searches) + 1
    budget = "1 search" if search_count == 1 else f"{search_count} searches"
    notes.append(
        f"Tuned on validation data, by {budget} of {settings.trials:,} candidates for each "
        f"setting: {', '.join(tuned)}."
    )
    if others:
        notes.append(f"Not tuned, for lack of a search space: {', '.join(others)}.")
    if search_count == 1 and len(configs) > 1:
        notes.append("Intervals omit the variation between searches; searches=4 includes it.")
    for method in tuned:
        importances = _average_importances(
            [item for item in searches if configs[item.config_index].method_name == method]
        )
        leading = list(importances.items())[:_NOTED_IMPORTANCE_COUNT]
        if len(importances) > 1:
            fractions = ", ".join(f"{name} {value:.0%}" for name, value in leading)
            notes.append(f"Most important for {method}: {fractions}.")
    if bounds := _count_winners_at_bounds(configs, searches):
        counts = ", ".join(f"{bound} ({count})" for bound, count in bounds.most_common())
        notes.append(f"Winners at a bound of their range, of {len(searches)}: {counts}.")
    return tuple(notes)


def _count_winners_at_bounds(
    configs: list[TrialConfig], searches: list[SearchResult]
) -> Counter[str]:
    """Count, by "name=value", the winners that lie on a bound of an interval."""
    counts: Counter[str] = Counter()
    for search in searches:
        space = configs[search.config_index].search_space
        for name, value in search.winner.values.items() if search.winner else ():
            interval = space[name]
            if isinstance(interval, Interval) and value in (interval.low, interval.high):
                counts[f"{name}={value:g}"] += 1
    return counts


def write_search_report(
    experiment: Experiment,
    searches: list[SearchResult],
    run_directory: RunDirectory,
    style: str | None,
) -> tuple[dict[str, pd.DataFrame], list[TextTable]]:
    """Write trials.csv, importances.csv and the plots, and for `tune` also best.yaml.

    Returns the tables by name, and those to show to the user.
    """
    if not all(search.winner for search in searches) and not run_directory.plan.get("searches"):
        logger.warning("The search is unfinished: %s", run_directory.resume_command)
    tables = {
        "trials": tabulate_candidates(experiment, searches),
        "importances": _tabulate_importances(experiment, searches),
    }
    tables = {name: table for name, table in tables.items() if not table.empty}
    for name, table in tables.items():
        write_csv(table, run_directory.path / f"{name}.csv")
    if experiment.settings.plots and not experiment.swept:
        _write_plots(experiment, searches, run_directory, style)
    first = searches[0] if searches else None
    if run_directory.command != "tune" or not first or first.config_index or not first.winner:
        return tables, []
    model_name = experiment.trial_configs[0].method_name
    config = build_winner_config(experiment.config, model_name, first.winner.values)
    write_text_atomically(run_directory.path / "best.yaml", to_yaml(config))
    return tables, [_format_winner(experiment, first)]


def tabulate_candidates(experiment: Experiment, searches: list[SearchResult]) -> pd.DataFrame:
    """Build a table with one row for each candidate, and a second one for each finalist."""
    rows = []
    for search in searches:
        metric = experiment.get_ranking_metric(experiment.trial_configs[search.config_index])
        labels = _get_search_labels(experiment, search)
        for candidate in search.candidates:
            score = metric.to_loss(candidate.loss) if math.isfinite(candidate.loss) else math.nan
            row = labels | {
                "trial": candidate.number,
                metric.validation_column: score,
                "stable": candidate.is_stable,
                "finalist": candidate.is_finalist,
                "winner": candidate.is_winner,
            }
            rows.append(row | {_get_dotted_name(n): v for n, v in candidate.values.items()})
    return pd.DataFrame(rows)


def _tabulate_importances(experiment: Experiment, searches: list[SearchResult]) -> pd.DataFrame:
    rows = []
    for search in searches:
        labels = _get_search_labels(experiment, search)
        for name, importance in search.importances.items():
            rows.append(labels | {"parameter": _get_dotted_name(name), "importance": importance})
    return pd.DataFrame(rows)


def _get_search_labels(experiment: Experiment, search: SearchResult) -> dict[str, object]:
    config = experiment.trial_configs[search.config_index]
    return get_config_labels(config, experiment.swept) | {"search": search.index}


def _get_dotted_name(name: str) -> str:
    """Return the name under which users set a method parameter."""
    return "task.delay" if name == "delay" else f"model.{name}"


def _average_importances(searches: list[SearchResult]) -> dict[str, float]:
    """Average the importances of `searches`, in decreasing order."""
    table = pd.DataFrame([search.importances for search in searches if search.importances])
    return table.fillna(0).mean().sort_values(ascending=False).to_dict()


def _write_plots(
    experiment: Experiment,
    searches: list[SearchResult],
    run_directory: RunDirectory,
    style: str | None,
) -> None:
    """Plot the searches of each config: the first as tuning.png, others with their names."""
    metric = experiment.scores[0]
    searches_by_config = defaultdict(list)
    for search in searches:
        searches_by_config[search.config_index].append(search)
    for index, group in searches_by_config.items():
        config = experiment.trial_configs[index]
        table = tabulate_candidates(experiment, group)
        if table.empty or table[metric.validation_column].isna().all():
            continue
        shown = table[~table["finalist"] | table["winner"]].sort_values("trial", kind="stable")
        space = {_get_dotted_name(name): item for name, item in config.search_space.items()}
        importances = {_get_dotted_name(n): v for n, v in _average_importances(group).items()}
        is_main = index == 0 and run_directory.command == "tune"
        name = "tuning" if is_main else f"tuning_{config.task_name}_{config.method_name}"
        with use_style(style):
            figure = plot_tuning_history(shown, space, metric, importances)
            save_figure(figure, run_directory.path / name)


def _format_winner(experiment: Experiment, search: SearchResult) -> TextTable:
    assert search.winner is not None
    defaults = experiment.trial_configs[search.config_index].method
    rows = []
    for name, value in search.winner.values.items():
        importance = f"{search.importances[name]:.0%}" if name in search.importances else ""
        cells = [format_cell(str(v) if isinstance(v, list) else v) for v in (defaults[name], value)]
        rows.append([_get_dotted_name(name), *cells, importance])
    return TextTable(["parameter", "default", "winner", "importance"], rows)
