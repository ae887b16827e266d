"""Conflicting evidence gives the right reading, or an error whose remedy gives it."""

import numpy as np
import pandas as pd
import pytest

from cesn_runner.utils.errors import UserError
from tests.io.layouts import VALUES, format_rows

LEVELS = np.round(350 + VALUES, 2)


def format_column(values):
    return "level\n" + "".join(f"{value}\n" for value in values)


@pytest.mark.parametrize("code", [-999.99, -99, 9999, -32768, -200])
def test_repeated_extreme_code_is_a_missing_value(load, code):
    values = LEVELS.copy()
    values[[7, 8, 30]] = code
    content = format_column(values)
    with pytest.raises(UserError, match=rf"line 9: .*gaps=interpolate.*missing=none reads {code}"):
        load(content)
    recording = load(content, gaps="interpolate")
    assert np.flatnonzero(recording.filled).tolist() == [7, 8, 30]
    assert recording.samples[30, 0] == pytest.approx((LEVELS[29] + LEVELS[31]) / 2)
    assert load(content, missing="none").samples[:, 0].tolist() == values.tolist()


@pytest.mark.parametrize("code", [-999.99, 9999, -32768])
def test_single_conventional_code_is_a_missing_value(load, code):
    recording = load(format_column(np.where(np.arange(60) == 5, code, LEVELS)), gaps="interpolate")
    assert np.flatnonzero(recording.filled).tolist() == [5]


@pytest.mark.parametrize(
    "values",
    [
        np.clip(VALUES * 600, -999, 999),
        np.where(VALUES > 0, 99, -99),
        np.where(np.arange(60) % 7, LEVELS, 0),
        np.where(np.arange(60) == 5, -998, LEVELS),
        np.array([59, *(60.5 + np.arange(59)).tolist()], object),
    ],
    ids=["clipping", "square wave", "closed on Sundays", "one spike", "starts at its length"],
)
def test_ordinary_extremes_are_data(load, values):
    assert load(format_column(values)).samples[:, 0].tolist() == values.tolist()


@pytest.mark.parametrize("missing", [0, "0", "[0,-1]", [0, -1]])
def test_missing_option_names_any_code(load, missing):
    recording = load("v\n4\n0\n6\n", missing=missing, gaps="interpolate")
    assert recording.samples[:, 0].tolist() == [4, 5, 6]


def test_unexplained_first_row_requires_the_first_row_option(load):
    content = "a,b\n4096,4096\n" + format_rows("{v},{w}")
    with pytest.raises(UserError, match=r"line 2 holds 4096.*first_row=header.*first_row=data"):
        load(content, "a")
    assert load(content, "a", first_row="header").samples[:, 0].tolist() == VALUES.tolist()
    assert load(content, "a", first_row="data").samples[:, 0].tolist() == [4096, *VALUES]


def test_dated_rows_without_values_are_not_taken_for_a_header(load):
    frame = pd.DataFrame({"a": VALUES, "b": VALUES}, pd.date_range("2024-01-01", periods=60))
    frame.iloc[[0, 9]] = np.nan
    content = frame.to_csv(index_label="date")
    with pytest.raises(UserError, match="line 2: column a is empty"):
        load(content, "a")
    assert len(load(content, "a", gaps="interpolate").samples) == 60


def test_uneven_times_contradict_a_stated_rate(load):
    times = np.cumsum(np.random.default_rng(2).uniform(0.1, 0.9, 300))
    content = "Delta_X\t0.5\nX_Value\tForce\n" + "".join(f"{t:.6f}\t{t:.6f}\n" for t in times)
    with pytest.raises(UserError, match=r"uneven.*gaps=interpolate"):
        load(content, "Force")
    recording = load(content, "Force", gaps="interpolate")
    assert recording.rate == 2
    assert np.diff(recording.samples[:-1, 0]) == pytest.approx(0.5)


@pytest.mark.parametrize("counter_name", ["Sample Index", "row"])
def test_only_a_gapless_sample_counter_overrides_arrival_times(load, counter_name):
    steps = np.random.default_rng(0).exponential(size=1000)
    arrivals = 1_600_000_000_000 + np.round(np.cumsum(steps) / steps.mean() * 4).astype(int)
    lines = [f"{row % 256},{row}.5,{time}\n" for row, time in enumerate(arrivals)]
    header = f"%Sample Rate = 250 Hz\n{counter_name},v,Timestamp\n"
    if counter_name == "Sample Index":
        recording = load(header + "".join(lines), "v")
        assert (recording.rate, len(recording.samples)) == (pytest.approx(250), 1000)
        del lines[500]
    with pytest.raises(UserError, match="time is uneven"):
        load(header + "".join(lines), "v")
