"""Tune an ESN on frequency_filter with ReservoirPy's search, and print each result as JSON.

    python scripts/benchmarks/peer_search.py tpe|random SEED NODES TRAIN_STEPS TEST_STEPS CANDIDATES

`tpe` is hyperopt's sequential search. `random` runs on all cores. The ranges are those of `tune`.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np
from peers import create_reservoirpy_nodes
from reservoirpy.hyper import parallel_research, research
from reservoirpy.nodes import Ridge

from cesn_runner.tasks.waves import make_frequency_filter_dataset

SEARCH_SPACE = {
    "leak_rate": ["loguniform", 0.01, 1.0],
    "spectral_radius": ["uniform", 0.1, 1.5],
    "input_scale": ["loguniform", 0.001, 3.0],
    "bias": ["uniform", 0.0, 1.0],
    "ridge": ["loguniform", 1e-10, 10.0],
}


def compute_validation_loss(data: Any, config: dict, **values: float) -> dict[str, float]:
    """Fit one reservoir, and return its validation NRMSE and the time at which it was known."""
    reservoir, _ = create_reservoirpy_nodes(
        config["nodes"],
        values["leak_rate"],
        1,
        config["seed"],
        sr=values["spectral_radius"],
        input_scaling=values["input_scale"],
        bias=values["bias"],
    )
    (inputs,) = data.train.inputs
    scale = inputs.std()
    readout = Ridge(values["ridge"])
    readout.fit(reservoir.run(inputs / scale), data.train.targets[0], warmup=data.margin)
    reservoir.reset()
    estimates = reservoir.run(data.validation.inputs[0] / scale) @ readout.Wout + readout.bias
    estimate, target = (
        signal[data.margin : -data.margin] for signal in (estimates, data.validation.targets[0])
    )
    nrmse = np.sqrt(np.mean((estimate - target) ** 2)) / target.std()
    return {"loss": float(nrmse), "finish_time": time.time()}


if __name__ == "__main__":
    method = sys.argv[1]
    seed, nodes, train_steps, test_steps, candidate_count = map(int, sys.argv[2:])
    name = f"search_{method}_{seed}"
    config = {"exp": name, "hp_max_evals": candidate_count, "hp_method": method, "seed": seed}
    Path(f"{name}.json").write_text(json.dumps(config | {"hp_space": SEARCH_SPACE, "nodes": nodes}))
    rng = np.random.default_rng(seed)
    data = make_frequency_filter_dataset(rng, train_steps=train_steps, test_steps=test_steps)
    search = research if method == "tpe" else parallel_research
    search(compute_validation_loss, data, f"{name}.json")
    results = [json.loads(path.read_text()) for path in Path(name, "results").iterdir()]
    print("\n" + json.dumps(results))
