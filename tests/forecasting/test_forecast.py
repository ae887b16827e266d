import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

from cesn_runner import UserError, forecast
from cesn_runner.forecasting.linear import LinearRecursion, fit_autoregressions
from cesn_runner.forecasting.residual_esn import fit_residual_esn
from cesn_runner.forecasting.season import detect_season
from cesn_runner.forecasting.settings import ForecastSettings
from cesn_runner.forecasting.smoothing import fit_smoothers
from cesn_runner.forecasting.spikes import detect_spikes

SMALL_RUN = "model=random model.nodes=40 repeats=2 jobs=1 plots=false"


def make_noise(count, seed=0):
    return np.random.default_rng(seed).normal(size=count)


def make_sales(count):
    """Trend and season, with no noise."""
    return 100 + 0.5 * np.arange(count) + 10 * np.resize(make_noise(12, seed=5), count)


def make_henon(count):
    x = [0.1, 0.1]
    for _ in range(count):
        x.append(1 - 1.4 * x[-1] ** 2 + 0.3 * x[-2])
    return np.array(x[2:])


@given(st.lists(st.floats(-0.5, 0.5), min_size=1, max_size=5), st.floats(-1, 1), st.integers(5, 19))
def test_a_recursion_matches_a_plain_loop(coefficients, constant, origin):
    known = list(make_noise(20)[: origin + 1])
    for _ in range(7):
        known.append(constant + np.dot(coefficients, known[::-1][: len(coefficients)]))
    result = LinearRecursion(np.array(coefficients), constant).predict_from_origins(
        make_noise(20), np.array([origin]), 7
    )
    np.testing.assert_allclose(result[0], known[-7:], atol=1e-12)


@pytest.mark.parametrize("recordings", [1, 10])
def test_the_autoregression_recovers_its_process(recordings):
    series = lfilter([1], [1, -1.2, 0.5], make_noise(5000))
    best = fit_autoregressions(np.split(series, recordings), 3, None)[0]
    np.testing.assert_allclose(best.recursion.coefficients[:3], [1.2, -0.5, 0], atol=0.05)


@pytest.mark.parametrize("length", [2, 7, 24, 52])
def test_a_season_is_detected_under_a_wandering_trend_and_only_then(length):
    walk = 0.3 * make_noise(10 * length + 100, seed=length).cumsum()
    pattern = np.resize(np.arange(length) % 2 + make_noise(length), len(walk))
    assert (detect_season(walk + pattern), detect_season(walk)) == (length, None)


def test_the_network_reads_nothing_past_its_origin():
    series = make_henon(400)
    models = fit_autoregressions([series[:300]], 2, None)
    model = fit_residual_esn(series[:300], 2, models, ForecastSettings())
    origins = np.array([320, 349])
    assert model.corrections
    np.testing.assert_allclose(
        model.predict_from_origins(series, origins, 2),
        model.predict_from_origins(series[:350], origins, 2),
        atol=1e-7,
    )


def test_damped_trend_continues_a_damped_path_exactly():
    path = 5 + np.cumsum(0.9 ** np.arange(1, 41))
    smoother = fit_smoothers(path[:30], None)["damped_trend"]
    result = smoother.predict_from_origins(path, np.array([29]), 10)
    np.testing.assert_allclose(result[0], path[30:], atol=1e-6)


def test_theta_continues_a_line_with_half_its_slope():
    line = 2.0 * np.arange(30)
    result = fit_smoothers(line, None)["theta"].predict_from_origins(line, np.array([29]), 4)
    np.testing.assert_allclose(result[0], 58 + np.arange(1, 5))


def test_short_noisy_series_is_forecast_by_the_combination():
    assert forecast(50 + make_noise(30).cumsum(), 6).attrs["method"] == "combination"


def test_sparse_counts_rarely_get_a_season_and_never_a_negative_bound():
    rng = np.random.default_rng(0)
    series = [rng.poisson(rng.uniform(0.02, 0.3), rng.integers(40, 200)) for _ in range(100)]
    assert sum(detect_season(counts.astype(float)) is not None for counts in series) <= 8
    for counts in series[:8]:
        assert (forecast(counts, 5).low >= 0).all()


def test_chaotic_series_is_forecast_by_the_network():
    series = make_henon(603)
    future = forecast(series[:600], 3, n_jobs=1)
    errors = future.attrs["errors"]
    assert future.attrs["method"] == "esn" and errors["esn"] < 0.5 * errors["autoregression"]
    np.testing.assert_allclose(future.forecast[:2], series[600:602], atol=0.1)


@pytest.mark.parametrize(
    "series",
    [
        np.full(110, 7.5),
        np.zeros(13),
        3.0 * np.arange(110),
        np.resize([1.0, 5, 2, 2, 9], 110),
        np.sin(0.37 * np.arange(110)),
        make_sales(130),
        1.03 ** np.arange(110),
    ],
    ids=["constant", "three zeros", "line", "periodic", "sine", "trend and season", "growth"],
)
def test_deterministic_series_is_continued_exactly(series):
    future = forecast(series[:-10], 10)
    for column in future:
        np.testing.assert_allclose(future[column], series[-10:], atol=1e-5)
    assert list(future.index) == list(range(len(series) - 10, len(series)))


def test_the_intervals_of_a_random_walk_are_near_the_true_ones():
    series = make_noise(1000).cumsum()
    future, deviations = forecast(series, 9, n_jobs=1), np.sqrt(np.arange(1, 10))
    np.testing.assert_allclose((future.high - future.low) / 2, 1.645 * deviations, rtol=0.15)
    assert np.abs((future.forecast - series[-1]) / deviations).max() < 0.3


@pytest.mark.parametrize(("unit", "level"), [(1e-200, 0), (1e-3, 1e6), (1e90, -1e91)])
def test_units_and_levels_change_nothing(unit, level):
    series = make_sales(90) + make_noise(90)
    plain, other = forecast(series, 5), forecast(level + unit * series, 5)
    np.testing.assert_allclose((other - level) / unit, plain, atol=1e-3)


@settings(max_examples=25)
@given(
    st.lists(st.sampled_from([0, 0, 0, 1, -3, 1e6]), min_size=3, max_size=60), st.integers(1, 90)
)
@example([0] * 59 + [1], 5)
@example([1] + [0] * 39, 90)
def test_any_series_gets_a_finite_forecast_within_its_interval(series, steps):
    future = forecast(series, steps)
    assert future.shape == (steps, 3) and np.isfinite(future.to_numpy()).all()
    assert (future.low <= future.forecast).all() and (future.forecast <= future.high).all()


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2020-01-31", periods=14, freq="ME"),
        pd.date_range("2020-01-01", periods=14, freq="MS") + pd.Timedelta(days=14),
        pd.date_range("2021-03-27 14:00", periods=14, freq="h", tz="Europe/Berlin"),
        pd.bdate_range("2020-01-01", periods=14),
        pd.period_range("2020", periods=14, freq="Y"),
        pd.timedelta_range(0, periods=14, freq="2ms"),
        pd.Index(1990 + 2 * np.arange(14)),
        pd.Index(0.25 * np.arange(14)),
    ],
    ids=lambda index: str(index[1]),
)
def test_an_index_is_continued(index):
    known = pd.Series(make_noise(11), pd.Index(list(index[:11])))
    result = forecast(known, 3)
    assert list(result.index) == list(index[11:])
    pd.testing.assert_frame_equal(forecast(known[::-1], 3), result, check_freq=False)


@pytest.mark.parametrize(
    ("series", "steps", "message"),
    [
        ([1, 2], 1, "needs 3 samples"),
        ([1, 2, np.nan, 4], 1, "NaN"),
        ([1, 2, 3], 0, "steps=0"),
        (np.ones((9, 2)), 1, "one channel"),
        (pd.Series([1, 2, 3, 4], [1, 2, 3, 9]), 1, "not evenly spaced after 3"),
    ],
)
def test_invalid_series_is_rejected_with_its_cause(series, steps, message):
    with pytest.raises(UserError, match=message):
        forecast(series, steps)


@pytest.mark.parametrize("indices", [[148], [147, 148], [140, 145], [60, 105], [0]])
def test_spikes_reach_neither_the_forecast_nor_its_interval(indices):
    series = make_sales(150) + make_noise(150)
    series[indices] = -999
    result = forecast(series, 6)
    assert result.attrs["spikes"] == indices and result.attrs["season"] == 12
    assert np.abs(result.forecast - make_sales(156)[150:]).max() < 5
    assert (result.high - result.low).max() < 12


def test_the_interval_allows_that_a_spike_at_the_end_is_a_lasting_jump():
    series = np.r_[np.cumsum(make_noise(99)), 100]
    result = forecast(series, 3)
    assert (result.low < series[-2]).all() and (result.high > 100).all()
    assert forecast(series, 3, spikes="keep").attrs["spikes"] == []


@pytest.mark.parametrize(
    "series",
    [
        make_noise(400) + 80 * (np.arange(400) % 100 == 99),
        make_noise(300) + 80 * (np.arange(300) > 296),
        np.random.default_rng(0).poisson(0.05, 300) * 50.0,
        make_noise(500) * np.where(np.arange(500) > 470, 50, 1),
        1.5 ** np.arange(60),
    ],
    ids=["seasonal peaks", "a new level", "rare orders", "a volatile end", "growth"],
)
def test_genuine_features_are_not_detected_as_spikes(series):
    assert not detect_spikes(series, None).any()


@pytest.mark.parametrize("measured_fraction", [0.4, 1])
def test_filled_samples_do_not_narrow_the_interval(cesn, measured_fraction):
    """The steps of a random walk are N(0, 1), so the true 90% interval is 3.3 wide."""
    walk = pd.Series(np.cumsum(make_noise(1500)), name="x")
    walk.where(np.random.default_rng(1).random(1500) < measured_fraction).to_csv(
        "a.csv", index_label="sample"
    )
    cesn("forecast input=a.csv column=x steps=1 gaps=interpolate output=b.csv plots=false")
    result = pd.read_csv("b.csv")
    assert (result.high - result.low).item() == pytest.approx(3.3, rel=0.2)


@pytest.fixture
def monthly_sales(cesn, tmp_path):
    months = pd.date_range("2010-01", periods=156, freq="MS").strftime("%Y-%m")
    table = pd.DataFrame({"month": months, "$x$": make_sales(156) + make_noise(156), "other": 1.0})
    table.to_csv(tmp_path / "sales.csv", index=False)
    return table["$x$"].to_numpy()


def test_the_command_continues_the_file_with_its_dates(cesn, monthly_sales, tmp_path):
    arguments = "forecast input=sales.csv column=$x$ steps=14 output=next.csv"
    printed, table = cesn(arguments).out, pd.read_csv(tmp_path / "next.csv")
    assert list(table) == ["time", "forecast", "low", "high"]
    assert list(table.time[[0, 13]]) == ["2023-01", "2024-02"]
    np.testing.assert_allclose(table.forecast, make_sales(170)[156:], atol=2)
    np.testing.assert_allclose(table.iloc[:, 1:], forecast(monthly_sales, 14), atol=1e-3)
    assert "season: 12" in printed and (tmp_path / "next.png").exists()
    assert "next.csv exists" in cesn(arguments, status=2).err
    assert "never overwritten" in cesn(arguments, "output=sales.csv overwrite=true", status=2).err


def test_each_group_is_forecast_into_one_table_and_a_short_one_is_reported(cesn):
    lengths = {"north": 12, "=south": 8, "new": 2}
    rows = [
        (shop, 2000 + index, 10 * len(shop) + 2 * index)
        for shop, length in lengths.items()
        for index in range(length)
    ]
    table = pd.DataFrame(rows, columns=["shop", "year", "units"]).sort_values("year")
    table.to_csv("long.csv", index=False)
    arguments = "forecast input=long.csv column=units group=shop steps=2 output=next.csv"
    assert "[new]: a forecast needs 3 samples" in cesn(arguments, status=2).err
    result = pd.read_csv("next.csv").sort_values(["group", "time"])
    assert list(result.group) == ["'=south"] * 2 + ["north"] * 2
    assert list(result.time) == [2008, 2009, 2012, 2013]
    np.testing.assert_allclose(result.forecast, [76, 78, 74, 76], atol=0.5)


def test_the_command_says_when_a_baseline_wins(cesn, monthly_sales):
    printed = cesn("forecast input=sales.csv column=other steps=2").out
    assert "by persistence, which won the backtest" in printed
    assert printed.endswith("2023-02\t1\t1\t1\n")


def test_a_file_is_predicted_beside_the_baselines(cesn, monthly_sales):
    run = cesn("task=predict input=sales.csv column=$x$ task.horizon=5 validate=true", SMALL_RUN)
    rmse, truth = run.results.groupby("method").rmse.mean(), monthly_sales[-30:]
    assert rmse["persistence"] == pytest.approx(
        np.sqrt(np.mean((truth - monthly_sales[-35:-5]) ** 2))
    )
    assert rmse["seasonal_naive"] == pytest.approx(
        np.sqrt(np.mean((truth - monthly_sales[-42:-12]) ** 2))
    )
    assert rmse["autoregression"] < 1.5 and rmse["random"] < rmse["persistence"]
    pd.testing.assert_frame_equal(
        cesn(f"config={run.run_directory}/config.yaml").results, run.results
    )
    assert (
        "too few" in cesn("task=predict input=sales.csv column=$x$ task.horizon=99", status=2).err
    )
    assert "not used" in cesn("task=predict input=sales.csv task.system=rossler", status=2).err
