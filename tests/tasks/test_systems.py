"""The built-in dynamical systems, and those that users register."""

import numpy as np
import pytest
from scipy.integrate import solve_ivp

from cesn_runner import UserError, register
from cesn_runner.tasks.trajectories import Simulator, generate_trajectory, get_lyapunov_exponent
from tests.support.trials import make_task_dataset, run_first_repeat

SHORT = "task.train_steps=600 task.test_steps=200"
FLOWS = {
    "rossler": lambda _, v: [-v[1] - v[2], v[0] + 0.5 * v[1], 2 + v[2] * (v[0] - 4)],
    "lorenz": lambda _, v: [
        10 * (v[1] - v[0]),
        v[0] * (28 - v[2]) - v[1],
        v[0] * v[1] - 8 / 3 * v[2],
    ],
}


@pytest.mark.parametrize("system", FLOWS)
def test_flows_agree_with_scipy(system):
    trajectory = generate_trajectory(11, 0.001, 100, np.random.default_rng(0), system)
    exact = solve_ivp(
        FLOWS[system], (0, 1), trajectory[0], t_eval=np.linspace(0, 1, 11), rtol=1e-11, atol=1e-11
    )
    assert trajectory == pytest.approx(exact.y.T, abs=1e-6)


@pytest.mark.parametrize("step", [0.01, 0.03])
def test_mackey_glass_obeys_its_equation(step):
    x = generate_trajectory(5000, step, 1, np.random.default_rng(0), "mackey_glass")[:, 0]
    time = step * np.arange(len(x))
    lagged = np.interp(time - 17, time, x)
    residual = np.gradient(x, step) - (0.2 * lagged / (1 + lagged**10) - 0.1 * x)
    assert np.abs(residual[1701:-1]).max() < 1e-4 < np.ptp(x)


def test_logistic_map_avoids_the_fixed_point_at_zero():
    x = Simulator({"system": "logistic"}).advance_state(np.array([0.5]), 0, 200)[:, 0]
    assert x[1:] == pytest.approx(4 * x[:-1] * (1 - x[:-1])) and x[100:].std() > 0.2


def test_small_step_follows_lorenz_to_rounding_error():
    trajectory = generate_trajectory(51, 5e-5, 200, np.random.default_rng(0), "lorenz")

    def compute_derivative(_, v):
        return [10 * (v[1] - v[0]), v[0] * (28 - v[2]) - v[1], v[0] * v[1] - 8 / 3 * v[2]]

    exact = solve_ivp(compute_derivative, (0, 0.5), trajectory[0], "DOP853", rtol=3e-14, atol=1e-14)
    np.testing.assert_allclose(trajectory[-1], exact.y[:, -1], rtol=0, atol=2e-11)


def test_observer_data_follows_the_rossler_system():
    data = make_task_dataset("task=observer task.sample_every=2")
    trajectory = np.hstack([data.test.inputs[0], data.test.targets[0]])[:200]
    exact = solve_ivp(
        lambda _, p: (-p[1] - p[2], p[0] + 0.5 * p[1], 2 + p[2] * (p[0] - 4)),
        (0, 4),
        trajectory[0],
        t_eval=0.02 * np.arange(200),
        rtol=1e-10,
        atol=1e-10,
    )
    assert trajectory == pytest.approx(exact.y.T, abs=1e-5)


def test_kuramoto_sivashinsky_agrees_with_a_stiff_solver():
    trajectory = generate_trajectory(2, 0.25, 8, np.random.default_rng(0), "kuramoto_sivashinsky")
    k = 2 * np.pi * np.fft.fftfreq(64, 22 / 64)

    def compute_derivative(_, u):
        spectrum = np.fft.fft(u)
        return (np.fft.ifft((k**2 - k**4) * spectrum) - u * np.fft.ifft(1j * k * spectrum)).real

    exact = solve_ivp(compute_derivative, (0, 2), trajectory[0], "LSODA", rtol=1e-8, atol=1e-8)
    assert trajectory[1] == pytest.approx(exact.y[:, -1], abs=1e-3)
    assert np.abs(trajectory[1] - trajectory[0]).max() > 0.05


@pytest.mark.parametrize(
    ("system", "published", "renormalization_count", "tolerance"),
    [
        ("logistic", np.log(2), 2000, 0.02),
        ("henon", 0.419, 2000, 0.02),
        ("lorenz", 0.906, 2000, 0.03),
        ("lorenz96", 1.68, 2000, 0.05),
        ("kuramoto_sivashinsky", 0.043, 600, 0.3),
    ],
)
def test_lyapunov_exponent_matches_the_published_value(
    system, published, renormalization_count, tolerance
):
    estimate = Simulator({"system": system}).estimate_lyapunov_exponent(renormalization_count)
    assert estimate == pytest.approx(published, rel=tolerance)
    assert get_lyapunov_exponent({"system": system}) == published


def test_lyapunov_exponent_is_estimated_for_other_parameters():
    actual = get_lyapunov_exponent({"system": "henon", "a": 1.0, "b": 0.54})
    assert actual == pytest.approx(0.27, abs=0.01)  # Sprott (2007) has 0.2716 at b = 0.5427
    with pytest.raises(UserError, match="no positive Lyapunov exponent"):
        get_lyapunov_exponent({"system": "henon", "a": 0.5})


@pytest.mark.parametrize("jit", [True, False])
def test_registered_flow_follows_its_solution_in_both_tasks(jit):
    def sample_unit_state(rng, parameters):
        return np.sin(rng.uniform(0, 2 * np.pi) + np.array([0, np.pi / 2]))

    options = {"initial_state": sample_unit_state, "step": 0.05, "interval": 0.1, "jit": jit}

    @register.system("oscillator", variables=("p", "q"), **options)
    def compute_derivative(state, *, speed: float = 1.0):
        return speed * state[1], -speed * state[0]

    common = f"task.system=oscillator task.speed=2 {SHORT}"
    data = make_task_dataset(f"task=observer {common}")
    phasor = data.test.inputs[0][:, 0] + 1j * data.test.targets[0][:, 0]
    assert data.outputs == ("q",)
    assert phasor[1:] / phasor[:-1] == pytest.approx(np.exp(-0.1j), abs=1e-6)
    results = run_first_repeat(f"task=predict model=nvar model.order=1 task.free_steps=50 {common}")
    assert results["valid_time"].item() == pytest.approx(5)


def test_observer_samples_a_field_at_the_interval_of_its_system():
    arguments = f"task=observer task.system=lorenz96 task.dimension=8 {SHORT}"
    assert make_task_dataset(arguments).step == pytest.approx(0.05)
    assert make_task_dataset(f"{arguments} task.sample_every=1").step == pytest.approx(0.01)


def test_function_that_numba_cannot_compile_runs_in_python(caplog):
    constants = {"rate": 3.9}

    @register.system("quadratic", form="map", variables=("x",))
    def apply_map(state):
        return constants["rate"] * state * (1 - state)

    x = generate_trajectory(50, 0.01, 1, np.random.default_rng(0), "quadratic")[:, 0]
    assert x[1:] == pytest.approx(3.9 * x[:-1] * (1 - x[:-1]))
    assert "runs in Python" in caplog.text


def test_result_of_the_wrong_size_is_rejected():
    register.system("planar")(lambda state: state[:2])
    with pytest.raises(UserError, match=r"planar returned shape .2,. for a state of shape .3,."):
        make_task_dataset("task=observer task.system=planar")


def test_field_is_predicted_as_one_output_and_observed_from_every_fourth_point():
    common = f"task.system=lorenz96 task.dimension=10 {SHORT}"
    data = make_task_dataset(f"task=observer {common}")
    assert (data.test.inputs[0] == data.test.targets[0][:, ::4]).all()
    data = make_task_dataset(f"task=predict {common}")
    assert (data.outputs, data.test.targets[0].shape[1], data.step) == (("x",), 10, 0.05)
    x = data.test.targets[0]
    expected = (np.roll(x, -1, 1) - np.roll(x, 2, 1)) * np.roll(x, 1, 1) - x + 8
    residual = np.gradient(x, 0.05, axis=0) - expected
    assert residual.std() < 0.1 * expected.std()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("task.system=hennon", "did you mean henon"),
        ("task.system=henon task.step=0.1", "is a map"),
        ("task.system=henon task.observed=[z]", "has only x, y"),
        ("task.system=henon task.a=3", "henon diverges"),
        ("task.system=lorenz task.tau=30", "needs task.system=mackey_glass"),
        ("task.system=lorenz task.forcing=3", "task.forcing"),
        ("task.system=lorenz96 task.observed=[x_40]", "has only x_0 to x_39"),
        ("task.system=kuramoto_sivashinsky task.length=200", "task.points=64"),
    ],
)
def test_invalid_system_parameter_is_rejected(arguments, message):
    with pytest.raises(UserError, match=message):
        make_task_dataset(f"task=predict {SHORT} {arguments}")


def test_mackey_glass_obeys_its_equation_at_another_tau():
    data = make_task_dataset(
        f"task=predict task.system=mackey_glass task.tau=30 task.sample_every=10 {SHORT}"
    )
    x = data.train.inputs[0][:, 0]
    derivative = 0.2 * x[:-301] / (1 + x[:-301] ** 10) - 0.1 * x[300:-1]
    np.testing.assert_allclose((x[301:] - x[299:-2]) / 0.2, derivative, atol=1e-4)


def test_default_model_predicts_a_field_better_than_persistence():
    task = "task=predict task.system=lorenz96 task.dimension=8 task.train_steps=2000"
    results = run_first_repeat(f"{task} model=random model.nodes=200 task.free_steps=0")
    sequences = make_task_dataset(task).test
    (target,) = sequences.targets
    assert results["rmse"].item() < 0.1 * np.diff(target, axis=0).std()
