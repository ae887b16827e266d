"""Time columns: the rate, the gaps, and the format of further timestamps."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cesn_runner import read
from cesn_runner.utils.errors import UserError

RESOLUTIONS_BY_FORMAT = {
    "%Y-%m-%d %H:%M:%S": 1,
    "%Y-%m-%dT%H:%M:%S.%fZ": 1e-6,
    "%Y-%m-%d %H:%M:%S+05:30": 1,
    "%Y/%m/%d %H:%M": 60,
    "%d/%m/%Y %H:%M": 60,
    "%m/%d/%Y %H:%M:%S": 1,
    "%m/%d/%y %I:%M:%S %p": 1,
    "%d.%m.%Y %H:%M:%S": 1,
    "%d-%b-%y %H:%M:%S.%f": 1e-6,
    "%a %d %b %Y %H:%M:%S": 1,
    "%Y%m%dT%H%M%S": 1,
    "%d %b %Y": 86_400,
    "%d %B %Y": 86_400,
    "%d/%m/%Y": 86_400,
    "%Y-%m-%d": 86_400,
}


def format_table(timestamps, values=None, name="time (s)"):
    values = np.arange(len(timestamps)) % 7 if values is None else values
    return f"{name};v\n" + "".join(f"{s};{v}.5\n" for s, v in zip(timestamps, values, strict=True))


def select_surviving_rows(count, loss, seed):
    """Drop rows at random, at regular intervals or in one range, but not the outer two."""
    is_lost = np.zeros(count, bool)
    if isinstance(loss, float):
        is_lost = np.random.default_rng(seed).random(count) < loss
    elif isinstance(loss, int):
        is_lost[::loss] = True
    else:
        is_lost[loss[0] : loss[1]] = True
    is_lost[[0, 1, -2, -1]] = False
    return np.flatnonzero(~is_lost)


LOSSES = st.sampled_from([0.0, 0.0, 0.002, 0.05, 0.12, 0.3, 0.6, 3, 8, 25, (100, 101), (203, 260)])


def assert_rows_aligned(load, content, rows, rate, resolution, /, **options):
    """Each row's value is its index, so a sample is aligned if it equals its own index."""
    complete = len(rows) == rows[-1] + 1
    if resolution * rate <= 0.5 or resolution * rate == 1:  # Every missing row is detectable.
        if not complete:
            with pytest.raises(UserError, match=rf"\({rows[-1] + 1 - len(rows)} missing row"):
                load(content, **options)
        recording = load(content, gaps="refuse" if complete else "interpolate", **options)
        assert recording.samples[:, 0] == pytest.approx(np.arange(rows[-1] + 1) + 0.5)
        assert recording.rate == pytest.approx(rate, rel=1e-9 + resolution * rate / rows[-1])
        new = [] if recording.filled is None else np.flatnonzero(recording.filled).tolist()
        assert new == sorted(set(range(rows[-1])) - set(rows))
        return
    # Coarser times cannot identify the missing rows, but no sample may be misaligned.
    try:
        recording = load(content, **options)
    except UserError as error:
        suggested_rate = re.search(r"pass rate=([\d.]+)", str(error))
        assert suggested_rate or not complete
        remedy = {"rate": float(suggested_rate[1])} if complete else {"gaps": "interpolate"}
        recording = load(content, **remedy, **options)
    true_times = (recording.samples[:, 0] - 0.5) / rate
    time_errors = true_times - np.arange(len(true_times)) / recording.rate
    assert (
        np.abs(time_errors).max() < 2.5 * max(resolution, 1 / rate)
        or "too coarse" in recording.describe()
    )
    if complete:
        assert recording.samples[:, 0].tolist() == (rows + 0.5).tolist()


@given(
    rate=st.sampled_from([1, 2.5, 44, 100, 128, 250, 360, 512, 700, 960, 1000, 44_100])
    | st.floats(0.5, 5000),
    digits=st.integers(0, 9),
    start=st.sampled_from([0, -3.25, 1_700_000_000]),
    loss=LOSSES,
    seed=st.integers(0, 99),
)
@settings(max_examples=120)
def test_rows_are_aligned_for_any_rate_rounding_and_loss(load, rate, digits, start, loss, seed):
    digits = min(max(digits, int(np.log10(rate) - 0.3)), 5 if start > 1 else 9)
    start = np.floor(start) if digits < 2 else start
    rows = select_surviving_rows(600, loss, seed)
    content = format_table([f"{start + row / rate:.{digits}f}" for row in rows], rows)
    # Without the stated rate, such a pattern of is_lost rows is also a slower clock, rounded.
    stated = {"rate": rate} if rate == 10**digits and isinstance(loss, int) else {}
    assert_rows_aligned(load, content, rows, rate, 10.0**-digits, **stated)


@given(
    date_format=st.sampled_from(list(RESOLUTIONS_BY_FORMAT)),
    step_multiple=st.sampled_from([0.1, 0.25, 1, 2, 7, 15, 60, 1000, 3600]),
    start=st.datetimes(pd.Timestamp("1990"), pd.Timestamp("2030")),
    loss=LOSSES,
    seed=st.integers(0, 99),
)
@settings(max_examples=60)
def test_any_date_format_is_aligned_and_continued(
    load, date_format, step_multiple, start, loss, seed
):
    resolution = RESOLUTIONS_BY_FORMAT[date_format]
    step = resolution * (
        min(max(step_multiple, 1), 15)
        if resolution == 86_400
        else step_multiple * (1000 if resolution < 1 else 1)
    )
    datetimes = pd.Timestamp(start).floor("min") + pd.to_timedelta(np.arange(602) * step, "s")
    timestamps, rows = (
        datetimes.round("us").strftime(date_format),
        select_surviving_rows(600, loss, seed),
    )
    content, options = format_table(timestamps[rows], rows, "when"), {}
    try:
        load(content, gaps="ignore").time.format_next_timestamps(2)
    except UserError as error:
        options["dates"] = "dmy" if date_format.startswith("%d") else "mdy"
        assert f"dates={options['dates']}" in str(error)
    assert_rows_aligned(
        load, content, rows, 1 / step, resolution * (resolution < 86_400), **options
    )
    if step >= resolution:
        recording = load(content, gaps="interpolate", **options)
        assert recording.time.format_next_timestamps(2) == list(timestamps[600:])


@pytest.mark.parametrize(
    ("frequency", "date_format", "seconds"),
    [
        ("MS", "%Y-%m-%d", 2_629_746),
        ("MS", "%Y-%m", 2_629_746),
        ("MS", "%d/%m/%Y", 2_629_746),
        ("MS", "%m/%Y", 2_629_746),
        ("MS", "%b %Y", 2_629_746),
        ("MS", "%b-%y", 2_629_746),
        ("MS", "%Y%m", 2_629_746),
        ("ME", "%m/%d/%Y", 2_629_746),
        ("QE", "%Y-%m-%d", 3 * 2_629_746),
        ("YS", "%Y-%m-%d", 12 * 2_629_746),
        ("YE", "%d.%m.%Y", 12 * 2_629_746),
        ("B", "%Y-%m-%d", 86_400),
        ("B", "%B %d, %Y", 86_400),
        ("W", "%Y%m%d", 7 * 86_400),
        ("W", "%y%m%d", 7 * 86_400),
        ("D", "%d%m%y", 86_400),
        ("W", "%m%d%Y", 7 * 86_400),
        ("h", "%Y%m%d%H", 3600),
        ("90min", "%H:%M:%S", 5400),
        ("45min", "%I:%M %p", 2700),
        ("2500ms", "%M:%S.%f", 2.5),
    ],
)
def test_calendar_steps_are_regular_and_continue(load, frequency, date_format, seconds):
    timestamps = list(
        pd.date_range("2001-01-01 00:59", periods=46, freq=frequency).strftime(date_format)
    )
    recording = load(format_table(timestamps[:40], name="date"))
    assert recording.rate == pytest.approx(1 / seconds)
    assert recording.time.format_next_timestamps(6) == timestamps[40:]
    with pytest.raises(
        UserError, match=f"line 22: time jumps from {timestamps[19]} to {timestamps[21]}"
    ):
        load(format_table(timestamps[:20] + timestamps[21:40], name="date"))


@pytest.mark.parametrize(
    ("frequency", "date_format"), [("W", "%y%m%d"), ("-1D", "%Y%m%d"), ("MS", "%Y%m")]
)
def test_compact_dates_are_time_without_a_name(load, frequency, date_format):
    dates = pd.date_range("1999-03-20", periods=60, freq=frequency)
    lines = [f"MLO {date:{date_format}} {300 + row}.5\n" for row, date in enumerate(dates)]
    expected = pd.date_range(dates.max(), periods=2, freq=frequency.lstrip("-1"))[1]
    assert load("".join(lines)).time.format_next_timestamps(1) == [f"{expected:{date_format}}"]
    with pytest.raises(UserError, match="time jumps"):
        load("".join(lines[:30] + lines[32:]))


def test_integer_dates_of_a_binary_file_are_time(tmp_path):
    dates = pd.date_range("2024-01-20", periods=30).strftime("%Y%m%d").astype(int)
    np.save(tmp_path / "a.npy", np.rec.fromarrays([dates, np.ones(30)], names="day_key,v"))
    assert read(tmp_path / "a.npy").time.format_next_timestamps(1) == ["20240219"]


@pytest.mark.parametrize(
    "values",
    [
        range(100_150, 100_260),
        range(101_201, 101_230),
        [100_110 + 100 * (row % 2) + row % 7 for row in range(50)],
    ],
    ids=["counter", "ramp within one month", "square wave"],
)
def test_integers_that_resemble_dates_are_samples(load, values):
    recording = load("a,b\n" + "".join(f"{value},1\n" for value in values), "a")
    assert recording.samples[:, 0].tolist() == list(values)


@pytest.mark.parametrize(
    ("name", "timestamps", "rate"),
    [
        ("Year", [str(1990 + i) for i in range(22)], None),
        ("TIME (S)", [f"{i / 500:.4f}" for i in range(22)], 500),
        ("TIME [MS]", [f"{i / 2:.1f}".replace(".", ",") for i in range(22)], 2000),
        ("milliSec", [f"{i * 4}" for i in range(22)], 250),
        ("t", [f"{i / 500:.3f} s" for i in range(22)], 500),
        ("Time", [f"{(i - 9) * 2e-6:.5e}" for i in range(22)], 500_000),
        ("t (ns)", [str(1_700_000_000_123_456_789 + 10**7 * i) for i in range(22)], 100),
        ("timer", [f"{i * 7.8125:.4f}" for i in range(22)], None),
        ("time", [f"{45_000 + i / 64:.6f}" for i in range(22)], None),
        ("when", [f"3/{10 + i // 24}/2024 {i % 24}:00" for i in range(27)], 1 / 3600),
        ("when", [f"{i + 1} Mar 2024" for i in range(22)], 1 / 86_400),
        ("when", [f"2024-03-01 10:00:{i / 4:06.3f}" for i in range(22)], 4),
        ("when", [f"06:{i:02}" for i in range(22)], None),
        ("when", [f"{i // 6} days {i % 6 * 4:02}:00:00" for i in range(22)], 1 / 14_400),
        ("when", [f"{2001 + i // 4}Q{i % 4 + 1}" for i in range(22)], 1 / 7_889_238),
        ("when", [f"{20 + i}:00:00" for i in range(22)], 1 / 3600),
    ],
)
def test_a_rate_is_stated_only_where_the_unit_is_known(load, name, timestamps, rate):
    content = format_table(timestamps[:-2], name=name)
    recording = load(content.replace(".", ",") if "," in content else content)
    assert recording.rate == pytest.approx(rate)
    assert recording.time.format_next_timestamps(2) == timestamps[-2:]


def test_ambiguous_date_order_requires_the_dates_option(load):
    content = format_table([f"01/{i:02}/2024" for i in range(1, 13)], name="date")
    with pytest.raises(UserError, match="pass dates=dmy or dates=mdy"):
        load(content)
    assert load(content, dates="mdy").time.format_next_timestamps(1) == ["01/13/2024"]
    assert load(content, dates="dmy").time.format_next_timestamps(1) == ["01/01/2025"]
    evening = load(format_table([f"03/05/2022 23:{i}" for i in range(40, 59)], name="date"))
    assert evening.rate == pytest.approx(1 / 60)
    with pytest.raises(UserError, match="dates=dmy"):
        evening.time.format_next_timestamps(5)


def test_unrecognized_dates_require_time_none(load):
    german = format_table([f"{day}. März 2024" for day in range(1, 20)], name="Datum")
    with pytest.raises(UserError, match=r"Datum holds '1\. März 2024'.*time=none"):
        load(german)
    assert load(german, time="none").samples[:, 0].tolist() == (np.arange(19) % 7 + 0.5).tolist()
    content = format_table([f"{day}/45/2024" for day in range(13, 30)], name="date")
    with pytest.raises(UserError, match="time=none"):
        load(content)
    assert len(load(content, time="none").samples) == 17


def test_utc_offset_changes_and_midnight_without_a_time_are_regular(load):
    hours = pd.date_range("2024-03-30", periods=60, freq="h")
    zoned = [str(hour.tz_localize("UTC").tz_convert("Europe/Berlin")) for hour in hours]
    assert load(format_table(zoned[:-1])).time.format_next_timestamps(1) == zoned[-1:]
    short = [stamp.replace(" 00:00", "") for stamp in hours.strftime("%d.%m.%Y %H:%M")]
    assert load(format_table(short)).rate == pytest.approx(1 / 3600)


@pytest.mark.parametrize("jitter", [0.05, 0.2, 0.3])
def test_jitter_is_not_a_gap_and_hides_no_gap(load, jitter):
    times = (np.arange(3000) + np.random.default_rng(0).uniform(-jitter, jitter, 3000)) / 100
    assert load(format_table(times.round(6))).rate == pytest.approx(100, rel=1e-3)
    with pytest.raises(UserError, match=r"line 1002: time jumps .*\(3 missing row"):
        load(format_table(np.delete(times, [1000, 1001, 1002]).round(6)))


def test_drifting_and_packetized_times_give_the_mean_rate(load):
    rng = np.random.default_rng(0)
    drifting = np.cumsum(rng.choice([10, 10, 10, 11], 5000))
    assert load(format_table(drifting, name="t (ms)")).rate == pytest.approx(97.6, rel=0.01)
    arrivals = np.repeat(np.arange(500) * 0.032 + rng.uniform(0, 0.008, 500), 8)
    for times in arrivals, np.sort(arrivals + rng.uniform(0, 2e-4, 4000)):
        assert load(format_table(times.round(6))).rate == pytest.approx(250, rel=1e-3)
    long = [f"{999 + i / 360:.6g}" for i in range(3000)]
    assert load(format_table(long)).rate == pytest.approx(360, rel=1e-3)


def test_gap_among_repeated_timestamps_is_detected(load):
    rows = np.r_[:203, 260:600]
    content = format_table(rows // 10, rows)
    with pytest.raises(UserError, match=r"line 205: time jumps from 20 to 26 \(57 missing row"):
        load(content)
    assert load(content, gaps="interpolate").samples[:, 0] == pytest.approx(np.arange(600) + 0.5)
    assert load(content, gaps="ignore").rate == pytest.approx(10)


@pytest.mark.parametrize(
    "steps",
    [
        np.r_[np.geomspace(1e-6, 1e-3, 40), np.full(200, 1e-3)],
        np.r_[np.full(200, 1e-3), np.full(200, 1.3e-3)],
        np.random.default_rng(0).exponential(1e-3, 400),
        np.r_[np.full(100, 1e-3), 0, np.full(100, 1e-3)],
        np.random.default_rng(1).uniform(2e-4, 1.8e-3, 300),
    ],
    ids=["a solver's steps", "two rates", "random", "one row twice", "uniform"],
)
def test_uneven_times_are_reported_and_resampled(load, steps):
    times = np.r_[0, np.cumsum(steps)]
    content = "time,v\n" + "".join(f"{t:.9f},{np.sin(50 * t):.6f}\n" for t in times)
    with pytest.raises(UserError, match=r"line \d+: time is uneven.*gaps=interpolate resamples"):
        load(content)
    recording = load(content, gaps="interpolate")
    expected = np.sin(50 * np.arange(len(recording.samples)) / recording.rate)
    assert recording.samples[:, 0] == pytest.approx(expected, abs=0.05)
    assert len(load(content, gaps="ignore").samples) == len(times)


def test_rounding_that_could_be_missing_rows_is_reported(load):
    customary, unusual = (
        format_table([f"{i / rate:.3f}" for i in range(400)]) for rate in (960, 875)
    )
    assert (
        load(customary).rate == pytest.approx(960)
        and "pass rate=1000" in load(customary).describe()
    )
    assert len(load(customary, gaps="interpolate").samples) == 400
    assert len(load(customary, rate=1000, gaps="interpolate").samples) == 417
    with pytest.raises(UserError, match="only rounded, pass rate=875"):
        load(unusual)
    assert len(load(unusual, rate=875).samples) == 400


def test_time_column_overrides_the_header_and_newest_first_is_reversed(load):
    recording = load("Sample rate: 1000 Hz\n" + format_table(np.arange(50) / 500, name="Abscissa"))
    assert recording.rate == pytest.approx(500) and "1000" in recording.describe()
    warming = load(
        "Sample rate: 2 Hz\n" + format_table(np.arange(90, 140) ** 0.5, name="Oven"), "all"
    )
    assert (warming.names, warming.rate) == (["Oven", "v"], 2)
    days = pd.date_range("2024-01-01", periods=30).strftime("%Y-%m-%d")
    recording = load(format_table(days[::-1], range(30)[::-1], "date"))
    assert recording.samples[:, 0].tolist() == (np.arange(30) + 0.5).tolist()
    assert recording.time.format_next_timestamps(1) == ["2024-01-31"]


@pytest.mark.parametrize(
    ("step", "description"),
    [("MS", "every 30.44 days"), ("h", "every 1 hour"), ("5min", "5 minutes"), ("2s", "0.5 Hz")],
)
def test_a_slow_rate_is_described_by_its_step(load, step, description):
    frame = pd.DataFrame({"v": range(30)}, pd.date_range("2024-01-01", periods=30, freq=step))
    assert description in load(frame.to_csv(index_label="time")).describe()
