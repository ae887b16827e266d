"""The `figures` command and its report."""

import json
import re
import subprocess
import sys
from collections import Counter
from dataclasses import replace
from itertools import product
from pathlib import Path

import pandas as pd
import pytest

from cesn_runner.replication.drawing import plot_figure
from cesn_runner.replication.planning import FigurePlanner
from cesn_runner.replication.specs import load_scale, load_specs
from cesn_runner.report.statistics import compute_pooled_ratio
from cesn_runner.workflows import figures

SPECS = load_specs()


def test_each_combination_of_swept_values_gets_a_panel():
    cases = product((0.1, 1.0), (0.2, 0.4), (0, 1))
    rows = pd.DataFrame(cases, columns=["model.input_scale", "model.leak_rate", "repeat"])
    rows = rows.assign(method="random", task="denoise_ecg", output="signal", nrmse=rows.sum(axis=1))
    spec = replace(SPECS["scale_ecg"], source_figures={})
    configs = FigurePlanner(SPECS, load_scale("quick"), 0, {}).compose_configs(spec)
    figure, _ = plot_figure(spec, configs, rows, None)
    assert len({axes.get_title() for axes in figure.axes}) == 4


def test_other_figures_are_made_without_ecg_data(cesn, monkeypatch):
    tiny = {"model.nodes": 100, "model.degree": 20, "task.train_steps": 500, "task.test_steps": 300}
    monkeypatch.setattr(figures, "load_scale", lambda _: {"denoise_impulse": tiny | {"repeats": 2}})
    specs = SPECS | {"fig04": replace(SPECS["fig04"], title="<script>")}
    monkeypatch.setattr(figures, "load_specs", lambda: specs)
    printed = cesn("figures scale=quick only=[4,7,16,18,21,30]", status=1)
    assert "fig30 not made" in printed.err
    file_counts = Counter(path.stem for path in printed.run_directory.glob("fig*"))
    assert file_counts == dict.fromkeys(["fig04", "fig07", "fig16", "fig18", "fig21"], 3)
    journal = (printed.run_directory / "trials.jsonl").read_text().split("\n")[1:]
    assert len({line[:24] for line in journal}) == len(journal) < len(printed.results)

    html = (printed.run_directory / "report.html").read_text()
    assert "Reduced size" in html
    assert "deep CESNs match the deep ESN" in html
    assert "<script>" not in html
    assert set(re.findall(r'(?:src|href)="(data:|#|.)', html)) == {"data:", "#"}
    (printed.run_directory / "fig21.png").unlink()
    cesn("plot", printed.run_directory)
    assert (printed.run_directory / "report.html").read_text() == html


def test_hydra_run_dir_names_the_directory(cesn):
    cesn("figures only=6 hydra.run.dir=paper/seed_${seed} seed=3")
    assert Path("paper/seed_3/fig06.png").exists()
    assert "paper/seed_3" in cesn("figures only=6 hydra.run.dir=paper/seed_3", status=2).err

    path = Path("paper/seed_3/plan.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | {"specs": [{"name": "fig06"}]}))
    assert "plan.json is damaged" in cesn("plot paper/seed_3", status=2).err


def test_control_tunes_every_model_and_compares_by_search(cesn, monkeypatch):
    tiny = {"model.nodes": 30, "model.degree": 4, "task.train_steps": 300, "task.test_steps": 200}
    monkeypatch.setattr(figures, "load_scale", lambda _: {"denoise_impulse": tiny | {"repeats": 4}})
    sweep = {"task": "denoise_impulse", "model": ["random", "deep"]}
    spec = replace(SPECS["control_impulse"], sweep=sweep, compare=["wiener"], candidate_count=6)
    monkeypatch.setattr(figures, "load_specs", lambda: {spec.name: spec})
    monkeypatch.setattr(figures, "_SEARCH_COUNT", 2)
    printed = cesn("figures scale=quick only=control")
    results = printed.results
    assert results.groupby("method")["tuned.input_scale"].count().to_dict() == {
        "deep": 4,
        "random": 4,
        "wiener": 0,
    }
    sums = results.pivot_table("nrmse", "search", "method", "sum").to_numpy()
    claims = pd.read_csv(printed.run_directory / "claims.csv").set_index("case")
    expected = compute_pooled_ratio(sums[:, :1], sums[:, 1:2])
    assert list(claims.loc["deep", ["ratio", "low", "high"]]) == pytest.approx(expected)
    journal = (printed.run_directory / "trials.jsonl").read_text()
    cesn("resume", printed.run_directory)
    assert (printed.run_directory / "trials.jsonl").read_text() == journal
    reused = cesn(f"figures scale=quick only=control reuse={printed.run_directory}")
    assert f"Reused {len(journal.strip().splitlines())} trials" in reused.out
    pd.testing.assert_frame_equal(reused.results, results)


def test_invalid_arguments_are_rejected_before_numpy_is_imported():
    code = """
import sys
from cesn_runner.cli.main import run_command

assert run_command(["figures", "only=99"]) == run_command(["inspect", "measure=[absent]"]) == 2
assert "numpy" not in sys.modules
"""
    process = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert process.returncode == 0, process.stderr
