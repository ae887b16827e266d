"""`reuse=`, `plot` with other options, and the provenance of a run directory."""

import json
import re
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml

import cesn_runner

TINY = (
    "-m task=narma model.nodes=20 model.degree=4 task.train_steps=300 task.test_steps=200 "
    "compare=[] plots=false jobs=1"
)
FILE_TASK = "task=file input=pairs.csv column=x model=ring model.nodes=9 compare=[] plots=false"
PLUGIN_SOURCE = """
from cesn_runner import register

@register.metric("hits", higher_is_better=True)
def count_hits(estimate, target, *, tolerance: float = 0.1):
    return (abs(estimate - target) < tolerance).mean()
"""


def count_computed_trials(directory):
    log = (directory / "run.log").read_text()
    return sum(map(int, re.findall(r"running (\d+) trials", log)))


def write_pairs(seed):
    values = np.random.default_rng(seed).normal(size=(600, 3))
    pd.DataFrame(values, columns=["x", "001", "1.0"]).to_csv("pairs.csv", index=False)


def test_reuse_computes_only_new_trials_and_gives_table_of_fresh_run(cesn):
    first = cesn(TINY, "model=random model.leak_rate=0.5,1 repeats=2").run_directory
    second = cesn(
        TINY, "model=er_cesn model.leak_rate=0.5,0.7 repeats=3 validate=true"
    ).run_directory
    arguments = "model=random,er_cesn model.leak_rate=0.5,0.7,1 repeats=3"
    reused = cesn(TINY, arguments, f"reuse=[{first},{second}]")
    assert count_computed_trials(reused.run_directory) == 18 - 4 - 6
    assert f"Reused 4 trials from {first}" in reused.out
    fresh = cesn(TINY, arguments)
    for name in ("results.csv", "summary.csv"):
        assert (reused.run_directory / name).read_text() == (fresh.run_directory / name).read_text()
    assert "reuse" not in yaml.safe_load((reused.run_directory / "config.yaml").read_text())


def test_reuse_copies_traces_and_recomputes_trials_that_lack_them(cesn):
    sweep = cesn(TINY, "model=random model.leak_rate=0.5,1 repeats=2").run_directory
    single = cesn(TINY, f"model=random model.leak_rate=1 repeats=2 reuse={sweep}").run_directory
    assert count_computed_trials(single) == 1
    copy = cesn(f"config={single}/config.yaml reuse={single}").run_directory
    assert count_computed_trials(copy) == 0
    assert len(list(copy.glob("traces/*.npz"))) == 1


def test_reuse_skips_searches_that_were_done(cesn):
    arguments = "tune=true trials=3 searches=2 search_repeats=1"
    first = cesn(TINY, arguments, "model=random repeats=2").run_directory
    reused = cesn(TINY, arguments, f"model=random repeats=4 reuse={first}")
    assert "searches" not in (reused.run_directory / "run.log").read_text().partition("\n")[2]
    assert count_computed_trials(reused.run_directory) == 2
    pd.testing.assert_frame_equal(
        reused.results, cesn(TINY, arguments, "model=random repeats=4").results
    )


@pytest.mark.parametrize("change", ["the recordings", "the method esn", "the metrics"])
def test_reuse_recomputes_trials_of_other_data_versions_or_metrics(cesn, change):
    write_pairs(seed=0)
    Path("hits.py").write_text(PLUGIN_SOURCE)
    arguments = f"plugin=hits.py {FILE_TASK} target=001 metric=hits repeats=2"
    first = cesn(arguments).run_directory
    if change == "the recordings":
        write_pairs(seed=1)
    elif change == "the metrics":
        arguments += " metric.tolerance=0.5"
    else:
        plan = json.loads((first / "plan.json").read_text())
        plan["numerics"][change] = 0
        (first / "plan.json").write_text(json.dumps(plan))
    output = cesn(arguments, f"reuse={first}")
    assert count_computed_trials(output.run_directory) == 2
    assert f"because these differ: {change}." in output.err


def test_plot_takes_another_baseline_and_rejects_unknown_options(cesn):
    directory = cesn(TINY, "model=random,er_cesn repeats=3").run_directory
    before = pd.read_csv(directory / "summary.csv").set_index("method")["ratio"]
    for option, message in [
        ("baseline=fir", "choose from random, er_cesn"),
        ("style=missing.mplstyle", "missing.mplstyle"),
        ("repeats=2", "unknown parameter 'repeats'"),
    ]:
        assert message in cesn("plot", directory, option, status=2).err
    cesn("plot", directory, "baseline=er_cesn style=ggplot")
    after = pd.read_csv(directory / "summary.csv").set_index("method")["ratio"]
    assert after["random"] == pytest.approx(1 / before["er_cesn"])


def test_run_directory_records_git_commit_and_plugin_source(cesn):
    Path("hits.py").write_text(PLUGIN_SOURCE)
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.org"]
    for arguments in (
        ["init"],
        ["add", "hits.py"],
        ["commit", "-m", "Add"],
        ["tag", "-am", "", "v1"],
    ):
        subprocess.run([*git, *arguments], check=True, capture_output=True)
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], text=True).strip()
    Path("hits.py").write_text(PLUGIN_SOURCE + "\n")
    directory = cesn("plugin=hits.py", TINY, "model=random metric=hits repeats=1").run_directory
    versions = yaml.safe_load((directory / "versions.yaml").read_text())
    assert versions["git_commit"] == f"{commit}-dirty"
    assert (directory / "plugins/hits.py").read_text() == PLUGIN_SOURCE + "\n"

    (directory / "plugins/hits.py").write_text("open('executed', 'w')")
    cesn("resume", directory, "plugin=hits.py")
    assert not Path("executed").exists()


def test_numeric_looking_output_names_stay_text(cesn):
    write_pairs(seed=0)
    run = cesn_runner.run(*FILE_TASK.split(), "target=[001,1.0]", "repeats=1")
    assert list(run.results["output"]) == ["001", "1.0"]
    assert list(cesn_runner.Run(run.folder).results["output"]) == ["001", "1.0"]
