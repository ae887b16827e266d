"""The gain from all cores, and the serial fraction that limits it on a larger machine."""

import subprocess
import sys
import time

from benchmarks.timing import Rows, format_number
from cesn_runner.engine.threads import resolve_thread_count

PREDICTED_CORE_COUNT = 16
COMMANDS = (
    "task=denoise_impulse model=ba_cesn",
    "task=frequency_filter model=ba_cesn repeats=200",
    "-m task=narma model=random,er_cesn model.nodes=100 repeats=1500",
    "-m task=narma model=random,er_cesn model.nodes=100 tune=true",
    "benchmark model=er_cesn scale=quick",
)
# Trials never run on the main thread, so its time is that of imports, planning, storing and plots.
_TIMED_MAIN = """
import atexit, time
from cesn_runner.cli.main import main
atexit.register(lambda: print(time.thread_time()))
main()
"""


def measure_scaling() -> Rows:
    core_count = resolve_thread_count(None)
    gain_labels = [f"{core_count} cores", f"{PREDICTED_CORE_COUNT} cores, predicted"]
    yield ["command", "one core, s", "serial fraction", *gain_labels]
    for command in COMMANDS:
        single_seconds, serial_seconds = _time_command(f"{command} jobs=1", ["taskset", "-c", "0"])
        parallel_seconds, _ = _time_command(command, [])
        fraction = serial_seconds / single_seconds
        predicted_gain = 1 / (fraction + (1 - fraction) / PREDICTED_CORE_COUNT)  # Amdahl's law
        yield [
            f"`{command}`",
            format_number(single_seconds),
            f"{fraction:.1%}",
            f"{single_seconds / parallel_seconds:.2f}×",
            f"{predicted_gain:.1f}×",
        ]


def _time_command(arguments: str, launcher: list[str]) -> tuple[float, float]:
    """Return the elapsed time, and the CPU time of the main thread."""
    command = [*launcher, sys.executable, "-c", _TIMED_MAIN, *arguments.split()]
    start = time.perf_counter()
    output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return time.perf_counter() - start, float(output.split()[-1])
