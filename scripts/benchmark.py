"""Time cesn_runner beside ReservoirPy and rclib, and print Markdown tables.

    python scripts/benchmark.py [SECTION ...]

It needs the extra [benchmark]. The ECG tasks read CESN_DATA_DIR, or download their data.
"""

import os
import sys
import tempfile
import time
from contextlib import chdir

from benchmarks import against_peers, catalog, model_options, scaling, tuning

SECTIONS = {
    "runs": against_peers.measure_runs,
    "scaling": scaling.measure_scaling,
    "tuning": tuning.measure_tuning,
    "fits": against_peers.measure_fits,
    "streams": against_peers.measure_streams,
    "loops": against_peers.measure_loops,
    "features": model_options.measure_options,
    "models": catalog.measure_models,
    "filters": catalog.measure_filters,
    "functions": catalog.measure_functions,
    "tasks": catalog.measure_tasks,
    "commands": catalog.measure_commands,
}


def main() -> None:
    names = sys.argv[1:] or list(SECTIONS)
    if unknown := set(names) - set(SECTIONS):
        sys.exit(f"unknown section '{min(unknown)}': choose from {', '.join(SECTIONS)}")
    if "CESN_DATA_DIR" in os.environ:
        os.environ["CESN_DATA_DIR"] = os.path.abspath(os.environ["CESN_DATA_DIR"])
    with tempfile.TemporaryDirectory() as directory, chdir(directory):
        for name in names:
            start = time.perf_counter()
            for index, cells in enumerate(SECTIONS[name]()):
                print(f"| {' | '.join(cells)} |", flush=True)
                if index == 0:
                    print("| --- " * len(cells) + "|")
            print(f"\n({name}: {time.perf_counter() - start:.0f} s)\n")


if __name__ == "__main__":
    main()
