"""The same ESN in other libraries, each configured for its best speed in float64.

As a program, it runs denoise_impulse with ReservoirPy and joblib:
    python scripts/benchmarks/peers.py REPEATS NODES TRAIN_STEPS TEST_STEPS
"""

import sys
import time
import warnings
from typing import Any

import numpy as np

DEGREE = 20
RIDGE = 2e-7
INPUT_SCALE = 0.1
BIAS = 0.1
_MAX_DENSE_NODES = 200  # up to this size, a dense product beats SciPy's sparse one


def create_reservoirpy_nodes(
    nodes: int,
    leak_rate: float,
    channels: int,
    seed: int = 0,
    node_class: Any = None,
    **options: Any,
) -> Any:
    from reservoirpy.mat_gen import uniform
    from reservoirpy.nodes import Reservoir, Ridge

    warnings.simplefilter("ignore")  # its solver warns at this small a ridge
    reservoir = (node_class or Reservoir)(
        nodes,
        lr=leak_rate,
        input_connectivity=1.0,
        rc_connectivity=DEGREE / nodes,
        Win=uniform,
        W=uniform,
        seed=seed,
        **{"sr": 1.0, "input_scaling": INPUT_SCALE, "bias": BIAS} | options,
    )
    reservoir.initialize(np.zeros((1, channels)))
    if nodes <= _MAX_DENSE_NODES:
        reservoir.W = reservoir.W.toarray()
    return reservoir, Ridge(RIDGE)


def predict_with_reservoirpy(
    nodes: int,
    leak_rate: float,
    washout: int,
    x: list,
    y: list,
    test: list,
    seed: int = 0,
    workers: int = 1,
) -> Any:
    """Fit and predict node by node, which is faster than through a Model."""
    reservoir, readout = create_reservoirpy_nodes(nodes, leak_rate, x[0].shape[1], seed)

    def compute_states(signals: list) -> Any:
        reservoir.reset()
        return reservoir.run(signals, workers=workers) if signals[1:] else [reservoir.run(*signals)]

    readout.fit(compute_states(x), y, warmup=washout)
    return [part @ readout.Wout + readout.bias for part in compute_states(test)]


def fit_nvar(lags: int, ridge: float, series: Any) -> Any:
    """Return the nodes, trained to predict the next sample."""
    from reservoirpy.nodes import NVAR, Ridge

    features = NVAR(lags, order=2)
    return features, Ridge(ridge).fit(features.run(series[:-1]), series[1:], warmup=lags)


def create_online_readout(nodes: int, ridge: float, forgetting: float) -> Any:
    from reservoirpy.nodes import RLS

    readout = RLS(ridge, forgetting=forgetting)
    readout.initialize(np.zeros((1, nodes)), np.zeros((1, 1)))
    return readout


def run_freely(reservoir: Any, readout: Any, sample: Any, steps: int) -> list:
    """Apply the readout as a plain matrix product, which is faster than its `step`."""
    weights, bias = readout.Wout, readout.bias
    return [sample := reservoir.step(sample) @ weights + bias for _ in range(steps)]


def predict_with_rclib(
    nodes: int, leak_rate: float, washout: int, x: list, y: list, test: list
) -> Any:
    from rclib import ESN, readouts, reservoirs

    model = ESN()
    model.add_reservoir(
        reservoirs.RandomSparse(
            nodes, 1.0, DEGREE / nodes, leak_rate, INPUT_SCALE, include_bias=True
        )
    )
    # Its default for large reservoirs is iterative, and takes minutes at this ridge.
    solver = "cholesky" if len(x[0]) > nodes else "dual_cholesky"
    model.set_readout(readouts.Ridge(RIDGE, include_bias=True, solver=solver))
    model.fit(x[0], y[0], washout_len=washout)
    return [model.predict(test[0])]


def _run_repeat(seed: int, nodes: int, train_steps: int, test_steps: int) -> float:
    from cesn_runner.tasks.waves import make_impulse_noise_dataset

    rng = np.random.default_rng(seed)
    data = make_impulse_noise_dataset(rng, train_steps=train_steps, test_steps=test_steps)
    (x,), (y,), (test,) = data.train.inputs, data.train.targets, data.test.inputs
    signals = [x / x.std()], [np.roll(y, 4)], [test / x.std()]
    (estimate,) = data.select_scored(
        predict_with_reservoirpy(nodes, 0.95, data.margin, *signals, seed)
    )
    (target,) = data.select_scored([np.roll(data.test.targets[0], 4)])
    return np.sqrt(np.mean((estimate - target) ** 2)) / target.std()


if __name__ == "__main__":
    from joblib import Parallel, delayed

    repeats, *sizes = map(int, sys.argv[1:])
    start = time.perf_counter()
    errors = Parallel(-1 if repeats > 1 else 1)(
        delayed(_run_repeat)(k, *sizes) for k in range(repeats)
    )
    print(f"NRMSE {np.mean(errors):.4f} in {time.perf_counter() - start:.1f} s")
