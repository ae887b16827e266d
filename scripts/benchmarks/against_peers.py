"""Whole runs, fits, streams and closed loops, beside ReservoirPy and rclib."""

import os
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import cesn_runner
from benchmarks import peers
from benchmarks.timing import (
    Rows,
    fit_and_predict,
    format_number,
    format_speedup,
    make_signals,
    measure_command,
    measure_process,
    measure_seconds,
)

MAIN_RUN = "task=denoise_impulse model=ba_cesn compare=[] plots=false"
PEER_SCRIPT = Path(peers.__file__).resolve()
FREE_RUN_STEPS = 5000
MAX_PEER_SAMPLES = 1_000_000  # both peers hold every state in memory

# Nodes, samples, leak rate, channels and recordings.
FIT_CASES = (
    (1050, 50_000, 0.95, 1, 1),
    (512, 20_000, 0.22, 1, 1),
    (50, 1000, 0.95, 1, 1),
    (50, 1_000_000, 0.95, 1, 1),
    (200, 10_000, 0.5, 1, 1),
    (1050, 1000, 0.95, 1, 1),
    (2000, 20_000, 0.95, 1, 1),
    (512, 20_000, 0.01, 1, 1),
    (512, 20_000, 0.95, 32, 1),
    (200, 500_000, 0.95, 1, 1000),
)


def measure_runs() -> Rows:
    yield ["whole process", "s", "MB", "ReservoirPy with joblib, s", "MB a worker"]
    cesn = measure_command(MAIN_RUN, budget_seconds=20)
    peer = measure_process(PEER_SCRIPT, 8, 1050, 50_000, 30_000, budget_seconds=50)
    yield ["8 repeats at Table 2's size", *cesn.format_cells(), *peer.format_cells(cesn)]

    cesn = measure_command(f"{MAIN_RUN} task.train_steps=500000 task.test_steps=300000 repeats=2")
    yield ["2 repeats, ten times as long", *cesn.format_cells(), "", ""]

    ridges = ",".join(f"{ridge:.1e}" for ridge in np.logspace(-8, -1, 8))
    for name, count, sweep in (
        ("16 delays", 16, "task.delay=range(16)"),
        ("16 delays × 8 β", 128, f"task.delay=range(16) model.ridge={ridges}"),
    ):
        cesn = measure_command(f"-m {MAIN_RUN} {sweep}", budget_seconds=15)
        extrapolated = f"{count} × the first: {format_speedup(cesn.seconds, count * peer.seconds)}"
        yield [f"8 repeats × {name}", *cesn.format_cells(), extrapolated, ""]

    tiny_run = f"{MAIN_RUN} model=random model.nodes=50 task.train_steps=1000 task.test_steps=500"
    for trial_count in (1, 1000):
        cesn = measure_command(f"{tiny_run} repeats={trial_count}")
        peer = measure_process(PEER_SCRIPT, trial_count, 50, 1000, 500)
        name = f"{trial_count:,} × N 50, 1,000 samples"
        yield [name, *cesn.format_cells(), *peer.format_cells(cesn)]


def measure_fits() -> Rows:
    yield ["N", "samples", "", "s", "ReservoirPy, s", "rclib, s"]
    for case in FIT_CASES:
        yield _measure_fit(*case)


def measure_streams() -> Rows:
    yield ["streaming one sample at a time", "µs", "ReservoirPy, µs"]
    for node_count in (50, 512, 1050):
        yield [f"N {node_count:,}", *_measure_stream(node_count)]


def measure_loops() -> Rows:
    yield ["a step of", "N", "µs", "ReservoirPy, µs"]
    wave = np.sin(0.3 * np.arange(3001))[:, None]
    for node_count in (50, 200, 512, 1050):
        yield from _measure_esn_loops(node_count, wave[:-1], wave[1:])
    model = cesn_runner.NVAR(lags=4, ridge=1e-3).fit(wave[:-1], wave[1:])
    cells = _compare_step_times(
        partial(model.free_run, wave[:200], FREE_RUN_STEPS),
        partial(peers.run_freely, *peers.fit_nvar(4, 1e-3, wave), wave[-1], FREE_RUN_STEPS),
        FREE_RUN_STEPS,
    )
    yield ["NVAR's free running", "4", *cells]


def _measure_fit(
    node_count: int, sample_count: int, leak_rate: float, channel_count: int, recording_count: int
) -> list[str]:
    inputs, targets = make_signals(sample_count, channel_count, recording_count)
    test_inputs, _ = make_signals(sample_count * 3 // 5, channel_count, recording_count)
    model = cesn_runner.ESN(nodes=node_count, leak_rate=leak_rate)
    cesn_seconds = measure_seconds(partial(fit_and_predict, model, inputs, targets, test_inputs))
    arguments = node_count, leak_rate, 100, inputs, targets, test_inputs
    reservoirpy_seconds = None
    rclib_seconds = None
    if sample_count <= MAX_PEER_SAMPLES:
        reservoirpy_seconds = min(
            measure_seconds(partial(peers.predict_with_reservoirpy, *arguments, workers=count), 8)
            for count in ({1, os.cpu_count()} if recording_count > 1 else {1})
        )
        if recording_count == 1:
            rclib_seconds = measure_seconds(partial(peers.predict_with_rclib, *arguments))
    description = f"α {leak_rate}"
    if channel_count > 1:
        description += f", {channel_count} channels"
    if recording_count > 1:
        description += f", {recording_count:,} recordings"
    return [
        f"{node_count:,}",
        f"{sample_count:,}",
        description,
        format_number(cesn_seconds),
        format_speedup(cesn_seconds, reservoirpy_seconds),
        format_speedup(cesn_seconds, rclib_seconds),
    ]


def _measure_stream(node_count: int) -> list[str]:
    (inputs,), (targets,) = make_signals(3000)
    stream = cesn_runner.ESN(nodes=node_count).fit(inputs, targets).stream()
    reservoir, readout = peers.create_reservoirpy_nodes(node_count, 0.22, 1)
    readout.fit(reservoir.run(inputs), targets)
    return _compare_step_times(
        lambda: [stream.feed(sample) for sample in inputs[:, 0]],
        lambda: [readout.step(reservoir.step(sample)) for sample in inputs],
        len(inputs),
    )


def _measure_esn_loops(node_count: int, inputs: Any, targets: Any) -> Rows:
    model = cesn_runner.ESN(nodes=node_count, ridge=1e-3, forgetting=0.999).fit(inputs, targets)
    reservoir, readout = peers.create_reservoirpy_nodes(node_count, 0.22, 1)
    readout.fit(reservoir.run(inputs), targets)
    peer_learner = peers.create_online_readout(node_count, 1e-3, 0.999)
    stream = model.online()
    stream.learn(inputs[:200], targets[:200])  # nothing is learned during the washout
    steps = max(100, 100_000 // node_count)
    pairs = list(zip(inputs[:steps], targets[:steps], strict=True))
    for name, step_count, cesn, peer in (
        (
            "free running",
            FREE_RUN_STEPS,
            lambda: model.free_run(inputs[:100], FREE_RUN_STEPS),
            lambda: peers.run_freely(reservoir, readout, targets[-1], FREE_RUN_STEPS),
        ),
        (
            "online learning, in chunks",
            steps,
            lambda: stream.learn(inputs[:steps], targets[:steps]),
            lambda: peer_learner.partial_fit(reservoir.run(inputs[:steps]), targets[:steps]),
        ),
        (
            "online learning, sample by sample",
            steps,
            lambda: [stream.learn(x, y) for x, y in pairs],
            lambda: [peer_learner._learning_step(reservoir.step(x), y) for x, y in pairs],
        ),
    ):
        yield [name, f"{node_count:,}", *_compare_step_times(cesn, peer, step_count)]


def _compare_step_times(cesn: Any, peer: Any, step_count: int) -> list[str]:
    """Return the cells for the microseconds per step of both functions."""
    cesn_time = 1e6 * measure_seconds(cesn, 2) / step_count
    peer_time = 1e6 * measure_seconds(peer, 2) / step_count
    return [format_number(cesn_time), format_speedup(cesn_time, peer_time)]
