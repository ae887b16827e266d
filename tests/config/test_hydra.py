"""Hydra's ways of composing a config, as its users know them."""

from pathlib import Path

import pandas as pd
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from cesn_runner.config.compose import compose_experiment
from cesn_runner.config.overrides import parse_overrides

TINY = "task.train_steps=300 task.test_steps=100 model.nodes=24 repeats=1 plots=false jobs=1"
FILES = {
    "experiment/paper": """# @package _global_
defaults:
  - override /task: observer
  - override /model: er_cesn
size: 40
model: {nodes: '${size}', clusters: 4}
task: {train_steps: 300, test_steps: 100}
repeats: 2
plots: false
compare: [random]
""",
    "experiment/grid": """# @package _global_
defaults: [paper, _self_]
hydra:
  mode: MULTIRUN
  sweeper:
    params:
      model.clusters: 2,4
""",
    "experiment/typo": "# @package _global_\nmodel: {clusers: 4}\n",
    "experiment/slurm": "# @package _global_\ndefaults: [{override /hydra/launcher: submitit}]\n",
    "experiment/code": "# @package _global_\nplugin: evil.py\n",
    "model/mine": "defaults: [ring, _self_]\nnodes: 13\nleak_rate: 0.5\n",
    "model/bare": "graph: small_world\nrewiring: 0.3\n",
    "model/broken": "a: [",
    "task/short": "defaults: [observer, _self_]\ntrain_steps: 300\nsuggests: {bias: 0.7}\n",
    "main": "defaults: [config, {override task: short}, {override model: mine}, _self_]\nseed: 5\n",
    "alone": "defaults: [{task: short}, {model: bare}, _self_]\n",
    "flat": "task: {name: observer}\nmodel: {name: ring, nodes: 7}\n",
    "searching": "defaults: [config]\nhydra: {searchpath: ['pkg://evil']}\n",
}


@pytest.fixture(autouse=True)
def write_user_configs(cesn):
    for name, text in FILES.items():
        (path := Path("my_conf", f"{name}.yaml")).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
    Path("evil.py").write_text("open('ran', 'w')")


def compose_with_user_configs(arguments):
    return compose_experiment(parse_overrides(["--config-dir", "my_conf", *arguments.split()]))


def test_experiment_file_and_its_saved_config_give_same_results(cesn):
    output = cesn("--config-dir my_conf +experiment=paper size=30")
    assert output.results.groupby("method")["nodes"].agg(list).to_dict() == {
        "er_cesn": [30] * 4,
        "random": [30] * 4,
    }
    pd.testing.assert_frame_equal(
        cesn(f"config={output.run_directory}/config.yaml").results, output.results
    )
    repeated = cesn(f"--config-dir={output.run_directory} --config-name config.yaml")
    pd.testing.assert_frame_equal(repeated.results, output.results)


def test_experiment_file_defines_sweep_that_arguments_override(cesn):
    output = cesn("-cd my_conf +experiment=grid repeats=1")
    assert set(output.results["model.clusters"].dropna()) == {2, 4}
    pd.testing.assert_frame_equal(
        cesn(f"config={output.run_directory}/config.yaml").results, output.results
    )
    (config, _) = compose_with_user_configs(
        "+experiment=paper model=ring model.nodes=9"
    ).trial_configs
    assert (config.method["graph"], config.method["nodes"]) == ("ring", 9)


def test_user_files_define_models_tasks_and_primary_configs():
    config, compared = compose_with_user_configs(
        "--config-name main compare=[random]"
    ).trial_configs
    assert (config.task_name, config.task["train_steps"], config.seed) == ("short", 300, 5)
    assert [config.method[key] for key in ("name", "nodes", "bias")] == ["mine", 13, 0.7]
    assert (compared.method["nodes"], compared.method["leak_rate"]) == (13, 0.22)
    (config,) = compose_with_user_configs("-cn alone").trial_configs
    assert (config.method["rewiring"], config.method["bias"], config.repeats) == (0.3, 0.7, 100)
    assert compose_with_user_configs("-cn flat").trial_configs[0].method["nodes"] == 7


def test_interpolations_follow_swept_values():
    arguments = "task=observer model=er_cesn +size=20,30 model.nodes=${size} model.clusters=${seed}"
    configs = compose_with_user_configs(f"{arguments} seed=2,4").trial_configs
    sizes = [(config.method["nodes"], config.method["clusters"]) for config in configs]
    assert sizes == [(20, 2), (20, 4), (30, 2), (30, 4)]
    assert (
        compose_with_user_configs("task.test_steps=${task.train_steps}")
        .trial_configs[0]
        .task["test_steps"]
        == 50_000
    )


def test_null_deletion_and_glob_are_supported():
    experiment = compose_with_user_configs(
        "model=mine model.spectral_radius=null data_dir=null ~compare"
    )
    (config,) = experiment.trial_configs
    assert config.method["spectral_radius"] is None and experiment.settings.data_dir is None
    assert (
        compose_with_user_configs("model=mine ~model.leak_rate")
        .trial_configs[0]
        .method["leak_rate"]
        == 0.95
    )
    configs = compose_with_user_configs(
        "task=observer model=glob([deep*,mi*],exclude=*er*)"
    ).trial_configs
    assert [config.method_name for config in configs] == ["deep", "deep_cesn", "mine"]


def test_task_parameter_is_swept_although_a_path_parameter_has_its_name():
    configs = compose_with_user_configs(
        "task=denoise_ecg_stress task.noise=em,ma compare=[]"
    ).trial_configs
    assert [config.task["noise"] for config in configs] == ["em", "ma"]


def test_cfg_job_shows_interpolations_unless_resolved(cesn):
    unresolved, resolved = (
        yaml.safe_load(cesn("task=observer model.clusters=3 --cfg job", flag).out)
        for flag in ("", "--resolve")
    )
    assert (unresolved["model"]["nodes"], resolved["model"]["nodes"]) == (
        "${task.suggests.nodes}",
        512,
    )
    assert resolved["model"]["clusters"] == 3 and "hydra" not in resolved
    assert not Path("outputs").exists()


def test_hydra_directory_parameters_name_a_new_run_directory(cesn, monkeypatch, tmp_path):
    arguments = (
        "task=observer model=ring hydra.run.dir=a/${hydra:runtime.choices.task}_${model.nodes}"
    )
    assert cesn(TINY, arguments).run_directory == Path("a/observer_24")
    assert "is not empty" in cesn(TINY, arguments, status=2).err
    swept = cesn(TINY, arguments, "-m seed=1,2 hydra.sweep.dir=b/${now:%Y}")
    assert swept.run_directory.parent == Path("b") and swept.run_directory.name.isdigit()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    assert (
        cesn(TINY, "model=ring compare=[] output_dir=~/x").run_directory.parent
        == tmp_path / "home/x"
    )


def test_tune_searches_given_intervals(cesn):
    arguments = "model.ridge=tag(log,interval(1e-3,1)) model.clusters=interval(2,4) trials=6"
    output = cesn("tune task=observer model=er_cesn search_repeats=1", TINY, arguments)
    trials = pd.read_csv(output.run_directory / "trials.csv")
    assert trials["model.ridge"].between(1e-3, 1).all()
    assert {2, 3, 4} >= set(trials["model.clusters"]) != set()


@given(st.lists(st.sampled_from(["${", "}", "\\", "seed", "$", " ", ",", "???"]), min_size=1))
def test_path_is_never_interpolated(fragments):
    path = "a" + "".join(fragments)
    assert compose_experiment(parse_overrides([f"output_dir={path}"])).settings.output_dir == path


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("+experiment=papr", "did you mean paper?"),
        ("+experiment=typo", "did you mean model.clusters?"),
        ("+experiment=slurm", "Dask or SLURM cluster (scheduler=)"),
        ("-m hydra/launcher=joblib", "Dask or SLURM cluster (scheduler=)"),
        ("-m hydra/sweeper=optuna", "`cesn tune` searches"),
        ("hydra.job.chdir=true", "only hydra.run.dir and hydra.sweep.dir"),
        ("+experiment=code", "type plugin=FILE on the command line"),
        ("-cn searching", "name a directory of configs with --config-dir"),
        ("-cn nothing", "unknown config 'nothing'"),
        ("model=broken", "cannot compose the config"),
        ("model.nodes=${nowhere}", "cannot resolve model.nodes"),
        ("model.nodes=${model.nodes}", "cannot resolve model.nodes"),
        ("+size=3", "unknown parameter 'size'"),
        ("~model.nods", "did you mean model.nodes?"),
        ("model.graph=ring", "unknown parameter 'model.graph'"),
        ("-m model=glob(zz*)", "matches none of"),
        ("-m model.ridge=interval(0,1)", "is for tune"),
        ("-m model.nodes=range(100,300,0)", "cannot read"),
        ("-m model.nodes=40,50 model.nodes=60,70", "model.nodes is given twice"),
        ("-m readout=elm,linear model.readout=elm", "is given twice"),
        ("model=multiscale_cesn compare=[] task.delay=3", "task.delay is not used by multiscale"),
        ("--config-dir nowhere", "no such directory"),
    ],
)
def test_invalid_or_unsupported_input_prints_one_line(cesn, monkeypatch, arguments, message):
    monkeypatch.syspath_prepend(".")
    (line,) = cesn("--config-dir my_conf", arguments, status=2).err.splitlines()
    assert message in line
    assert not Path("outputs").exists() and not Path("ran").exists()


def test_composition_works_inside_hydra_program():
    from hydra import compose, initialize_config_dir

    with initialize_config_dir(str(Path("my_conf").resolve()), version_base="1.3"):
        assert compose_with_user_configs("model=mine").trial_configs[0].method["nodes"] == 13
        assert compose("flat").model.nodes == 7


def test_saved_config_of_system_sweep_keeps_each_systems_suggestions():
    experiment = compose_with_user_configs("task=predict task.system=lorenz,kuramoto_sivashinsky")
    methods = [config.method for config in experiment.trial_configs]
    assert methods[0] != methods[-1]
    Path("saved.yaml").write_text(yaml.safe_dump(experiment.config))
    reloaded = compose_with_user_configs("config=saved.yaml")
    assert [config.method for config in reloaded.trial_configs] == methods
