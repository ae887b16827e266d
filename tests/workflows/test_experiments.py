"""Single runs and sweeps, through the command line."""

import gc
import subprocess
import sys
import tracemalloc
from pathlib import Path

import pandas as pd
import pytest
import yaml

from cesn_runner import ESN
from cesn_runner.config.compose import compose_experiment
from cesn_runner.config.groups import describe_group_options
from cesn_runner.experiment.run_directory import create_timestamped_directory
from cesn_runner.report.aggregation import summarize_results
from cesn_runner.report.tables import write_summary

SMALL = "model.nodes=40 model.degree=6 task.train_steps=1500 task.test_steps=500 repeats=2"
TINY = f"task=denoise_impulse {SMALL} plots=false compare=[]"


def test_run_writes_directory_whose_config_reproduces_it(cesn):
    output = cesn("task=denoise_impulse model=ba_cesn model.clusters=4", SMALL)
    names = {"summary.csv", "summary.md", "summary.tex", "traces.png", "traces.pdf", "run.log"}
    assert names | {"versions.yaml"} <= {path.name for path in output.run_directory.iterdir()}
    rows = output.results
    assert list(rows)[:6] == ["task", "method", "repeat", "output", "nrmse", "rmse"]
    assert list(rows["method"]) == ["ba_cesn"] * 2 + ["wiener"] * 2 + ["fir"] * 2
    summary = pd.read_csv(output.run_directory / "summary.csv").set_index("method")
    assert summary["nrmse_mean"]["wiener"] == pytest.approx(rows["nrmse"][2:4].mean())
    repeated = cesn(f"config={output.run_directory / 'config.yaml'} plots=false")
    pd.testing.assert_frame_equal(repeated.results, rows)


def test_rows_are_independent_of_sweep_and_job_count(cesn):
    sweep = cesn("-m model=random task.delay=0,3,20 model.ridge=1e-6,1e-2 jobs=2", TINY).results
    assert len(sweep) == 12
    for (delay, ridge), rows in sweep.groupby(["task.delay", "model.ridge"]):
        single = cesn(f"model=random task.delay={delay} model.ridge={ridge} jobs=1", TINY).results
        assert list(rows["nrmse"]) == pytest.approx(list(single["nrmse"]), rel=1e-6)


def test_delays_and_ridges_share_one_fit(cesn, monkeypatch):
    batch_sizes, fit = [], ESN.fit_batch
    monkeypatch.setattr(ESN, "fit_batch", lambda *a: batch_sizes.append(len(a[0])) or fit(*a))
    cesn("-m model=random task.delay=range(8) model.ridge=1e-6,1e-2", TINY)
    assert batch_sizes == [16, 16]


def test_model_that_ignores_swept_parameter_runs_once(cesn):
    output = cesn("-m model=random,er_cesn model.clusters=2,20", TINY, "plots=true")
    assert output.results.groupby("method").size().to_dict() == {"random": 2, "er_cesn": 4}
    assert "the best score is optimistic" in output.out
    assert "fewer edges than requested" in output.out
    assert (output.run_directory / "nrmse_by_clusters.png").exists()


def test_plot_draws_heat_map_without_changing_journal(cesn):
    arguments = (
        "-m model=er_cesn model.clusters=2,4 model.p_in=0.5,0.9 validate=true compare=[wiener]"
    )
    output = cesn(TINY, arguments)
    assert "Ranked by validation error" in output.out
    assert not list(output.run_directory.glob("*.png"))
    journal = (output.run_directory / "trials.jsonl").read_bytes()
    cesn("plot", output.run_directory)
    assert (output.run_directory / "heat_map.png").exists()
    assert (output.run_directory / "trials.jsonl").read_bytes() == journal


def test_compared_models_inherit_overrides_that_take_precedence_over_task(cesn):
    arguments = {"task": ["denoise_ecg"], "model.nodes": [99], "compare": [["random"]]}
    methods = [config.method for config in compose_experiment(arguments).trial_configs]
    assert [(method["nodes"], method["leak_rate"]) for method in methods] == [(99, 0.2)] * 2
    config = yaml.safe_load(cesn("task=observer model=deep --cfg").out)
    assert (config["model"]["nodes"], config["repeats"]) == (512, 100)


def test_failing_setting_does_not_stop_other_settings(cesn):
    output = cesn(TINY, "-m model=random model.nodes=10 model.degree=0.3,5", status=1)
    assert list(output.results["model.degree"]) == [5, 5]
    assert "model.degree=0.3: the graph's spectral radius is zero" in output.err


def test_reservoir_without_echo_state_property_is_flagged(cesn):
    rows = cesn("-m model=random model.leak_rate=0.001,0.9", TINY).results
    assert list(rows["unsettled"]) == [True, True, False, False]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("model.C=8", "did you mean model.clusters?"),
        ("model.alpha=0.5", "did you mean model.leak_rate?"),
        ("task=denoise_impuls", "did you mean denoise_impulse?"),
        ("compare=[weiner]", "did you mean wiener?"),
        ("figure", "did you mean figures?"),
        ("model.p_in=1.5", "model.p_in=1.5 is not allowed: it must be a number in [0, 1]"),
        ("model.leak_rate=nan", "model.leak_rate=nan is not allowed"),
        ("model.clusters=0", "model.clusters=0 is not allowed: it must be an integer of at"),
        ("model.clusters=2000", "model.clusters=2000 is not allowed: it must be from 1 to 1050"),
        ("repeats=0", "repeats=0 is not allowed: it must be an integer from 1"),
        ("model.nodes=1000000", "GB of memory"),
        ("task.train_steps=1e12", "GB of memory"),
        ("model=random model.clusters=4", "model.clusters is not used by random"),
        ("model.clusters=2,4", "add -m"),
        ("-m seed=range(1000) model.nodes=range(100,1000)", "the limit is 100,000"),
        ("-m seed=range(100) repeats=100000", "the limit is 1,000,000"),
        ("config=nowhere.yaml", "cannot read the config nowhere.yaml"),
        ("resume nowhere", "nowhere is not a run directory"),
        ("output_dir=/dev/null/runs", "cannot create a run directory in /dev/null/runs"),
        ("task=denoise_ecg", "ecgiddb"),
        ("figures only=[31]", "only=31 matches no figure"),
    ],
)
def test_invalid_input_prints_one_line_and_creates_no_files(cesn, arguments, message):
    error = cesn(arguments, status=2).err
    assert message in error
    assert error.count("\n") == 1
    assert not list(Path().iterdir())


def test_paths_are_not_parsed_as_overrides(cesn):
    path = "résultats, a=b [1] (2024_01)"
    assert cesn(TINY, "model=random", Path(f"output_dir={path}")).run_directory.parent == Path(path)


def test_help_lists_models_and_tasks_that_compose(cesn):
    required = {"file": {"input": ["a.csv"]}, "custom": {"matrix": ["a.npy"]}}
    pairs = [(task, "random") for task in describe_group_options("task")]
    pairs += [
        (task, model)
        for task in ("denoise_ecg", "predict")
        for model in describe_group_options("model")
    ]
    help_tokens = cesn("--help").out.split()
    for task, model in pairs:
        arguments = (
            {"task": [task], "model": [model]} | required.get(task, {}) | required.get(model, {})
        )
        config = compose_experiment(arguments).trial_configs[0]
        assert (config.task_name, config.method_name) == (task, model)
        assert {task, model} <= set(help_tokens)


def test_help_and_errors_import_no_numeric_library():
    code = """import sys; from cesn_runner.cli.main import run_command
run_command(["--help"]), run_command(["model.p_in=2"]), run_command(["figures", "scale=x"])
sys.exit(str({"numpy", "numba", "pandas"} & set(sys.modules) or "") or 0)"""
    process = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr


def test_runs_in_same_second_get_distinct_directories(tmp_path):
    assert len({create_timestamped_directory(tmp_path, "run") for _ in range(5)}) == 5


def test_memory_is_independent_of_trial_count(cesn):
    def measure_peak_memory(repeats):
        gc.collect()
        tracemalloc.start()
        cesn(TINY, f"model=random jobs=1 repeats={repeats}")
        peak_bytes = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak_bytes

    measure_peak_memory(1)
    assert (
        measure_peak_memory(205) - measure_peak_memory(5) < 200 * 8000
    )  # a trial's signals single take 200 kB


def test_tables_escape_user_text(tmp_path):
    row = {"task": "t", "method": "m", "repeat": 0, "nrmse": 1.0, "look_ahead": 0.0}
    rows = pd.DataFrame([row | {"output": r"=1+<b>|\input{x}_$"}])
    experiment = compose_experiment({})
    write_summary(summarize_results(rows, [], experiment.scores[0]), experiment, tmp_path)
    assert "'=1+" in (tmp_path / "summary.csv").read_text()
    assert r"\<b\>\|" in (tmp_path / "summary.md").read_text()
    assert r"\textbackslash{}input\{x\}\_\$" in (tmp_path / "summary.tex").read_text()


def test_libraries_with_circular_imports_load_before_worker_threads_start(tmp_path):
    code = """
import sys, threading, cesn_runner

class ImportRecorder:
    def find_spec(self, name, *_):
        if threading.current_thread() is not threading.main_thread():
            imported_in_thread.add(name)

imported_in_thread = set()
sys.meta_path.insert(0, ImportRecorder())
cesn_runner.run(*"task=equalize_binary model=random repeats=2 jobs=2 plots=false".split())
assert imported_in_thread
early = {"numba", "scipy.sparse", "scipy.sparse.linalg", "scipy.linalg"}
assert imported_in_thread.isdisjoint(early), imported_in_thread
"""
    process = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, cwd=tmp_path
    )
    assert process.returncode == 0, process.stderr
