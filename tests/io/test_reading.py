import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cesn_runner.io import ReadOptions, find_files, read
from cesn_runner.io.reading import read_pairs
from cesn_runner.utils.errors import UserError
from tests.io.layouts import LAYOUTS, MAKERS, TIMES, VALUES, format_rows


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_samples_rate_and_unit(load, layout):
    content, column, rate, unit = LAYOUTS[layout]
    recording = load(content, column)
    assert recording.samples[:, 0].tolist() == VALUES.tolist()
    assert recording.rate == pytest.approx(rate)
    assert recording.units == [unit]


@pytest.mark.parametrize("maker", MAKERS)
def test_instrument_exports_give_samples_rate_and_label(load, maker):
    content, column, rate, label = MAKERS[maker]
    recording = load(content, column)
    assert recording.samples[:, 0].tolist() == VALUES.tolist()
    assert (recording.rate, recording.format_labels()) == (pytest.approx(rate), [label])


@pytest.mark.parametrize(
    "above",
    ["Lead,Lead I\n", "Gain: 2\n", "# EndOfHeader\n", "[Data]\n", "a.txt\nLength: 60 samples\n\n"],
)
def test_metadata_is_not_read_as_a_column_name(load, above):
    assert load(above + format_rows("{v}")).format_labels() == ["0"]


@pytest.mark.parametrize("line", ["# Labels:= EEG", "Channel name: EEG"])
def test_label_entry_names_a_single_column(load, line):
    content = f"# Plain Export\n# Type:= float64\n{line}\n" + format_rows("{v}")
    assert load(content).names == ["EEG"]


def test_unix_start_time_above_the_samples_is_rejected(load):
    content = "1650000000.00\n64.000000\n" + format_rows("{v}")
    with pytest.raises(UserError, match="skip=2 rate=64"):
        load(content)
    assert load(content, skip=2, rate=64).samples[:, 0].tolist() == VALUES.tolist()


def test_encoding_option_overrides_detection(load):
    content = ("時間、,電圧\n" + format_rows("{t},{v}")).encode("cp932")
    with pytest.raises(UserError, match="encoding=NAME"):
        load(content, 1)
    assert load(content, 1, encoding="cp932").names == ["電圧"]
    with pytest.raises(UserError, match="unknown encoding"):
        load(content, 1, encoding="nonsense")


@pytest.mark.parametrize(
    ("name", "column", "count", "first", "rate"),
    [
        ("exports/rigol_ds1102e.csv", "CH1", 600, -1.28, 500_000),
        ("exports/opensignals_ecg.txt", 5, 3000, 496, 1000),
        ("exports/labview_multi_ch.lvm", "F", 16384, 0.05253, 1024),
        ("exports/heartpy_ppg.mat", None, 2483, 530, None),
        ("wfdb/03700181", "MCL1", 300_000, 67 / 2963.77, 500),
        ("ecgiddb/Person_01/rec_1", "ECG I", 10_000, -17 / 200, 500),
    ],
)
def test_real_files_give_known_values(real_data, name, column, count, first, rate):
    recording = read(real_data / name, column)
    assert (len(recording.samples), recording.samples[0, 0]) == (count, first)
    assert recording.rate == (rate and pytest.approx(rate, rel=1e-3))


@pytest.mark.parametrize(
    ("content", "column", "message"),
    [
        ("a,b\n1.5,2\n0.5,3\n", None, "choose a column.*0 'a', 1 'b'"),
        ("a,b\n1.5,2\n0.5,3\n", "c", "no column 'c'.*0 'a', 1 'b'"),
        ("a,a\n1.5,2\n0.5,3\n", "a", "2 columns are named"),
        ("a,b\n1.5,2\n0.5\n1.5,3\n", "a", "line 3: '0.5' is not a row of 2"),
        ("a,b\n1.5,2\n1,234.5,3\n1.5,3\n", "b", "line 3"),
        ("v\n1.5\n\n2.5\n0.5\n", None, "line 3 is empty"),
        ("v\n1.5\n9.9e37\n2.5\n", None, "line 3"),
        ("a,b\n(1.5),(2.5)\n1.5,2.5\n0.5,1.5\n", 1, "line 2"),
        ("v\n1.5-\n2.5-\n0.5\n", None, "line 2: column v holds '1.5-'"),
        ("t,v\n0,800m\n1,900m\n2,1.1\n", "v", "line 2: column v holds '800m'"),
        ("v\nabout 1.5\n2.5\n3.5\n", None, "line 2"),
        ("v\n1.5\n2.5\n3.5V\n", None, "line 4"),
        ("time,v\n0,on\n1,off\n", None, "no column is left"),
        ("512,498\n500,733\n512,401\n", 0, "one number or two"),
        ("a\tb\n1,234\t987\n2,500\t12\n", "a", "decimals or thousands"),
        ("a;b\n1,5;2\n1.234;3\n2,5;1\n0,5;1\n", "a", "line 3"),
        ("t,v\n" + format_rows("{t},{v}", ","), 1, "4 cells under 2 names"),
        ("time,v\n" + format_rows("{t},{v}") * 2, "v", "line 62: time goes back"),
        (bytes(range(99)), "v", "encoding=NAME"),
        ("1.5," * 50_000, 0, "samples in rows"),
        ("", None, "empty"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_ambiguous_or_damaged_file_error_names_the_cause(load, content, column, message):
    with pytest.raises(UserError, match=message):
        load(content, column)


def test_options_resolve_ambiguous_files(load):
    pairs = "512,498\n500,733\n512,401\n"
    assert load(pairs, 0, decimal="point").samples[0, 0] == 512
    assert load(pairs, 0, decimal="comma").samples[0, 0] == 512.498
    assert load("1000\nvalues\n1.5\n2.5\n", skip=1).samples[:, 0].tolist() == [1.5, 2.5]
    assert load("v\n1\n\n3\n2\n", gaps="interpolate").samples[:, 0].tolist() == [1, 2, 3, 2]
    assert load("v\n1\n\n3\n2\n", gaps="ignore", rate=8).rate == 8
    assert load("v,k\n" + format_rows("{v},{t}"), time="k").rate == pytest.approx(500)


@given(
    row=st.integers(0, 59),
    cell=st.sampled_from(["", "NaN", "n/a", "#DIV/0!", "#N/A", "inf", "oops", "-"]),
    pattern=st.sampled_from(["t,v\n{t},{v}", "v,w\n{v},{w}", "Title\n\nw;v\n{w};{v}"]),
)
@settings(max_examples=100)
def test_missing_value_is_reported_by_line_and_filled_on_request(load, row, cell, pattern):
    *header, pattern = pattern.split("\n")
    lines = format_rows(pattern).splitlines()
    lines[row] = pattern.format(t=TIMES[row], v=cell, w=1.5)
    content = "\n".join(header + lines)
    if (row, cell, pattern) == (59, "oops", "{v},{w}"):  # It is indistinguishable from a footer.
        assert "skipped 1 line(s), the first at line 61" in load(content, "v").describe()
        return
    with pytest.raises(UserError, match=f"line {len(header) + row + 1}:"):
        load(content, "v")
    expected = np.interp(np.arange(60), np.delete(np.arange(60), row), np.delete(VALUES, row))
    assert load(content, "v", gaps="interpolate").samples[:, 0] == pytest.approx(expected)


def test_lines_are_counted_across_blocks_and_comments(load):
    lines = ["a,b", *["1.5,2.5", "0.5,1.5"] * 100_000]
    lines[5000], lines[150_000], lines[190_000] = "# paused", "", "1.5,"
    assert len(load("\n".join(lines), "a").samples) == 200_000 - 2
    with pytest.raises(UserError, match="line 190001: column b is empty"):
        load("\n".join(lines), "b")


@given(
    values=st.lists(st.floats(-1e30, 1e30), min_size=3, max_size=30),
    dialect=st.sampled_from([",.", ";.", ";,", "\t.", "\t,", " .", "|."]),
    preamble=st.sampled_from(["", "\ufeff", "Run 3, left\n\n", "# note\n", "Points: 12\n"]),
    line_ending=st.sampled_from(["\n", "\r\n", "\r"]),
    quote=st.sampled_from(["", '"']),
    has_trailing_separator=st.booleans(),
)
@settings(max_examples=150)
def test_any_dialect_gives_the_same_numbers(
    load, values, dialect, preamble, line_ending, quote, has_trailing_separator
):
    separator, decimal_mark = dialect
    table = [["time", "signal"]] + [[repr(i / 4), repr(v)] for i, v in enumerate(values)]
    lines = [
        separator.join(quote + c.replace(".", decimal_mark) + quote for c in row) for row in table
    ]
    recording = load(
        preamble
        + "".join(line + separator * has_trailing_separator + line_ending for line in lines),
        "signal",
    )
    assert recording.samples[:, 0].tolist() == values
    assert recording.rate == pytest.approx(4)


def test_npy_accepts_numeric_matrices_and_rejects_pickles(tmp_path):
    path = tmp_path / "a.npy"
    for array in VALUES, np.c_[TIMES, VALUES], np.array([TIMES, VALUES]):
        np.save(path, array)
        assert read(path).samples[:, 0].tolist() == VALUES.tolist()
    for array in np.array([{}, {}]), VALUES + 1j, np.zeros((2, 2, 2)), np.array([1, np.nan]):
        np.save(path, array)
        with pytest.raises(UserError):
            read(path)


def test_input_defaults_to_the_column_that_is_not_the_target(tmp_path):
    (path := tmp_path / "a.csv").write_text("time,clean,noisy\n" + format_rows("{t},{w},{v}"))
    ((noisy, clean),) = read_pairs(path, None, "clean", ReadOptions())
    assert (noisy.names, clean.names) == (["noisy"], ["clean"])
    assert clean.samples == pytest.approx(2 * noisy.samples)


def test_find_files_expands_globs_directories_and_records(tmp_path):
    directory = tmp_path / "run [1], é=2"
    directory.mkdir()
    for name in "r10.csv", "r2.csv", "x.hea", "x.dat", "plot.png":
        (directory / name).touch()
    assert [path.name for path in find_files(directory)] == ["r2.csv", "r10.csv", "x.hea"]
    assert [path.name for path in find_files(f"{directory}/*.csv")] == ["r2.csv", "r10.csv"]
    assert find_files([directory / "x", directory / "x.dat"]) == [directory / "x.hea"]
    with pytest.raises(UserError, match="no signal file"):
        find_files(directory / "*.wav")
