"""The time to the same test error, for `tune` and for ReservoirPy's two searches."""

import io
import json
import math
import subprocess
import sys
import time
from contextlib import redirect_stdout
from pathlib import Path

import pandas as pd

import cesn_runner
from benchmarks.timing import Rows, format_number, format_speedup

NODE_COUNT = 200
TRAIN_STEPS = 10_000
TEST_STEPS = 5000
SEEDS = (1, 2, 3)
PEER_CANDIDATE_COUNT = 100  # twice the default of `tune`
PEER_SCRIPT = Path(__file__).with_name("peer_search.py").resolve()
ERROR_MARGIN = 1.05  # an error within this factor counts as the same
SETTING = (
    f"task=frequency_filter task.train_steps={TRAIN_STEPS} task.test_steps={TEST_STEPS} "
    f"model=random model.nodes={NODE_COUNT} compare=[] plots=false"
).split()
PARAMETERS = ("leak_rate", "spectral_radius", "input_scale", "bias", "ridge")


def measure_tuning() -> Rows:
    yield ["seed", "`tune`, s", "test NRMSE", "hyperopt's TPE, s", "parallel random search, s"]
    for seed in SEEDS:
        seconds, values = _run_tune(seed)
        error = _compute_test_error(values)
        cells = [_format_peer_time(method, seed, seconds, error) for method in ("tpe", "random")]
        yield [str(seed), format_number(seconds), format_number(error), *cells]


def _run_tune(seed: int) -> tuple[float, dict[str, float]]:
    """Return the time of the whole process, and the winner. Like the peer, it keeps the degree."""
    directory = Path(f"tune_{seed}")
    arguments = [f"seed={seed}", "repeats=1", "model.degree=20", f"hydra.run.dir={directory}"]
    start = time.time()
    _run_python("-m", "cesn_runner", "tune", *SETTING, *arguments)
    seconds = time.time() - start
    winner = pd.read_csv(directory / "trials.csv").query("winner").iloc[0]
    return seconds, {name: winner[f"model.{name}"] for name in PARAMETERS}


def _format_peer_time(method: str, seed: int, cesn_seconds: float, cesn_error: float) -> str:
    """Format the first time at which the peer's best candidate has the same test error.

    That favors the peer, since a user cannot see when to stop.
    """
    start = time.time()
    sizes = (NODE_COUNT, TRAIN_STEPS, TEST_STEPS, PEER_CANDIDATE_COUNT)
    results = json.loads(_run_python(PEER_SCRIPT, method, seed, *sizes).splitlines()[-1])
    results.sort(key=lambda result: result["returned_dict"]["finish_time"])
    best_loss = error = seconds = math.inf
    for result in results:
        seconds = result["returned_dict"]["finish_time"] - start
        if result["returned_dict"]["loss"] < best_loss:
            best_loss = result["returned_dict"]["loss"]
            error = _compute_test_error(result["current_params"])
            if error <= ERROR_MARGIN * cesn_error:
                return format_speedup(cesn_seconds, seconds)
    return f"over {format_speedup(cesn_seconds, seconds)}; ends at {format_number(error)}"


def _compute_test_error(values: dict[str, float]) -> float:
    """Return the median NRMSE on new reservoirs and data, which are the same for every search."""
    overrides = [f"model.{name}={value}" for name, value in values.items()]
    with redirect_stdout(io.StringIO()):
        run = cesn_runner.run(*SETTING, *overrides, "seed=100", "repeats=11")
    return run.results["nrmse"].median()


def _run_python(*arguments: object) -> str:
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout
