"""Plot the progress of a search, and the validation score against each searched parameter."""

import math

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from cesn_runner.experiment.search_space import Choices, Interval, SearchRanges
from cesn_runner.experiment.settings import MetricInfo
from cesn_runner.report.axes import add_legend, set_score_scale
from cesn_runner.report.style import (
    BLUE,
    GRAY,
    ORANGE,
    RED,
    create_figure,
    escape_text,
    get_axis_label,
)

_MAX_COLUMNS = 3


def plot_tuning_history(
    candidates: pd.DataFrame, space: SearchRanges, metric: MetricInfo, importances: dict[str, float]
) -> Figure:
    """Plot the validation score of every candidate.

    Parameters
    ----------
    candidates : DataFrame
        The columns ``trial`` (1 for the defaults), the searched parameters, the validation
        score, ``stable`` and ``winner``. It may hold several searches, sorted by ``trial``.
    space : dict
        The range of each searched parameter.
    metric : MetricInfo
        The metric that was optimized.
    importances : dict
        The fraction of the score's variation that is due to each parameter; may be empty.
    """
    candidates = candidates.dropna(subset=metric.validation_column)
    scores = candidates[metric.validation_column]
    parameters = ["trial", *space]
    column_count = min(len(parameters), _MAX_COLUMNS)
    row_count = math.ceil(len(parameters) / column_count)
    figure = create_figure(2.8 * column_count, 2.2 * row_count + 0.3)
    panels = figure.subplots(row_count, column_count, sharey=True, squeeze=False)
    is_default = candidates["trial"] == 1
    is_winner = candidates["winner"]
    is_stable = candidates["stable"]
    highlight = {"markersize": 9, "fillstyle": "none"}
    for axes, parameter in zip(panels.flat, parameters, strict=False):
        search_range = space.get(parameter)
        values = candidates[parameter]
        if isinstance(search_range, Choices):
            values = values.map(escape_text)
        axes.plot(values[is_stable], scores[is_stable], "o", color=BLUE, ms=3, label="candidates")
        if not is_stable.all():
            label = "no echo state property"
            axes.plot(values[~is_stable], scores[~is_stable], "x", color=ORANGE, ms=3, label=label)
        axes.plot(values[is_default], scores[is_default], "ks", label="defaults", **highlight)
        axes.plot(values[is_winner], scores[is_winner], "*", color=RED, label="winner", **highlight)
        axes.set_xlabel("candidate" if parameter == "trial" else get_axis_label(parameter))
        if parameter in importances:
            axes.set_title(f"importance {importances[parameter]:.0%}")
        is_log = isinstance(search_range, Interval) and search_range.log
        if is_log and values.max() > 20 * values.min() > 0:
            axes.set_xscale("log")
    for axes in panels.flat[len(parameters) :]:
        axes.set_visible(False)
    for axes in panels[:, 0]:
        axes.set_ylabel(escape_text(f"validation {metric.label}"))
    if not metric.higher_is_better:
        set_score_scale(panels[0, 0], "y", scores)
    for axes in panels.flat:
        axes.minorticks_off()  # they would take half of the drawing time
    best_scores = metric.to_loss(np.minimum.accumulate(metric.to_loss(scores[is_stable])))
    panels[0, 0].step(
        candidates["trial"][is_stable],
        best_scores,
        where="post",
        color=GRAY,
        label="best stable so far",
    )
    add_legend(figure)
    return figure
