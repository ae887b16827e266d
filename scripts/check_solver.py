"""Compare the test errors of the conjugate gradient, Gram and QR solvers, task by task.

    python scripts/check_solver.py [TASK ...]

Each task runs at a size at which the iterative solver is selected. The ECG task reads
CESN_DATA_DIR, or downloads its data.
"""

import math
import sys
from contextlib import redirect_stdout
from io import StringIO
from tempfile import TemporaryDirectory
from unittest.mock import Mock, patch

import cesn_runner
from cesn_runner.engine.conjugate_gradient import solve_ridge_cg

MODEL_ARGUMENTS = "model=random model.nodes=512 model.ridge=2e-7 model.direct_link=false"
LONG_TRAINING = "task.train_steps=30000"
SYNTHETIC_TASKS = (
    "denoise_impulse denoise_gaussian frequency_filter observer equalize_binary equalize_nonlinear "
    "narma observer_lu predict mackey_glass"
)
TASK_ARGUMENTS = {
    **dict.fromkeys(SYNTHETIC_TASKS.split(), LONG_TRAINING),
    "lorenz": f"{LONG_TRAINING} task.free_steps=0 metric=nrmse model.nodes=800",
    "memory_capacity": f"{LONG_TRAINING} task.lags=2 model.input_scale=0.1",
    "denoise_ecg": "task.train_records=4 task.test_records=5",
}


def compute_test_errors(task: str, **patches):
    """Run `task` with these attributes of the solver selection replaced, and return its NRMSEs."""
    command = f"task={task} {MODEL_ARGUMENTS} {TASK_ARGUMENTS[task]} repeats=1 compare=[]"
    arguments = {argument.split("=")[0]: argument for argument in command.split()}.values()
    with (
        TemporaryDirectory() as directory,
        redirect_stdout(StringIO()),
        patch.multiple("cesn_runner.network.training", **patches),
    ):
        run = cesn_runner.run(*arguments, "plots=false", f"output_dir={directory}")
        return run.results["nrmse"].to_numpy()


def main(tasks: list[str]) -> None:
    print("task: relative differences in test NRMSE")
    for task in tasks or TASK_ARGUMENTS:
        spy = Mock(wraps=solve_ridge_cg)
        iterative = compute_test_errors(task, solve_ridge_cg=spy)
        spy.assert_called()
        gram = compute_test_errors(task, should_use_cg_solver=Mock(return_value=False))
        qr = compute_test_errors(task, _MIN_RIDGE_FOR_GRAM=math.inf)
        print(
            f"{task}: iterative to Gram {abs(iterative / gram - 1).max():.0e}, "
            f"to QR {abs(iterative / qr - 1).max():.0e}; Gram to QR {abs(gram / qr - 1).max():.0e}"
        )


if __name__ == "__main__":
    main(sys.argv[1:])
