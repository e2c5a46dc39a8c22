"""Every exported form of a model runs as `simulate` does."""

import ctypes
import io
import shutil
import subprocess

import numpy as np
import pandas as pd
import pytest
from scipy.io import loadmat
from scipy.optimize import milp
from scipy.signal import lfilter

from proxfuse.problems import PWARX
from proxfuse.problems.datasets import make_three_modes

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

U = np.random.default_rng(0).normal(size=(200, 2))
LINEAR = lfilter([0, 1], [1, -0.7], U[:, 0])
Y = np.column_stack([300 + 20 * np.tanh(LINEAR), np.abs(LINEAR)])
MODES = make_three_modes(150)
CASES = {
    "hinges": (PWARX(2, [2, 1], [0, 3], kind="continuous", max_hinges=3, n_folds=2), U, Y),
    "no feedback": (PWARX(0, [0, 1], 0, n_modes=2, kind="continuous", n_folds=2), U, Y),
    "modes": (
        PWARX(1, 1, 1, 3, kind="discontinuous", n_folds=2),
        MODES.u[:, None],
        MODES.output[:, None],
    ),
    "no input": (PWARX(2, n_modes=1), U[:, :0], Y),
}


@pytest.fixture(scope="module", params=CASES)
def case(request):
    """A model, its stepper after ten samples, and the inputs and the simulation from there on."""
    model, u, y = CASES[request.param]
    model.fit(u, y)
    return model, model.stepper(u[:10], y[:10]).state, u[10:40], model.simulate(u[:40], y[:10])[10:]


def test_the_matlab_file_holds_a_state_space_form_that_runs_alike(case):
    model, x, u, y = case
    modes = loadmat(io.BytesIO(model.to_mat()))["modes"].ravel()
    for now, expected in zip(u, y, strict=True):
        x, now = x.reshape(-1, 1), now[:, None]
        (m,) = [
            m for m in modes if not m["h"].size or (m["H"] @ np.vstack([x, now]) <= m["h"]).all()
        ]

        def affine(first, second, third, m=m, x=x, now=now):
            return sum(
                m[key] @ v for key, v in [(first, x), (second, now), (third, [[1]])] if m[key].size
            )

        np.testing.assert_allclose(affine("C", "D", "g").ravel(), expected)
        x = affine("A", "B", "f") if x.size else x


def test_the_stepper_simulates_and_takes_measurements():
    model, u, y = CASES["hinges"]
    free, fed = model.fit(u, y).stepper(u[:3], y[:3]), model.stepper(u[:3], y[:3])
    np.testing.assert_allclose([free.step(now) for now in u[3:]], model.simulate(u, y[:3])[3:])
    np.testing.assert_allclose(list(map(fed.step, u[3:], y[3:])), model.predict(u, y)[3:])


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_the_c_code_compiles_cleanly_and_runs_alike(case, tmp_path):
    model, x, u, y = case
    (tmp_path / "m.c").write_text(model.to_c("m"))
    flags = "-std=c99 -Wall -Wextra -Werror -pedantic -shared -fPIC -nostdlib"
    subprocess.run(["cc", *flags.split(), "m.c", "-o", "m.so"], cwd=tmp_path, check=True)
    library, state, output = ctypes.CDLL(tmp_path / "m.so"), np.append(x, 0.0), np.empty(y.shape[1])
    for now, expected in zip(u.copy(), y, strict=True):
        library.m_output(state.ctypes, now.ctypes, output.ctypes)
        library.m_advance(state.ctypes, now.ctypes, output.ctypes)
        np.testing.assert_allclose(output, expected, rtol=1e-9)
    library.m_init(state.ctypes, now.ctypes, output.ctypes)
    steady = model.stepper(np.tile(now, (5, 1)), np.tile(output, (5, 1)))
    assert (state[:-1] == steady.state).all()


def test_names_cannot_break_out_of_the_c_comment():
    model = PWARX(1, 1, n_modes=1).fit(pd.Series(U[:, 0], name="*/ exit(1); /*\n"), LINEAR)
    assert "exit(1)" not in model.to_c()
    with pytest.raises(ValueError, match="C identifier"):
        model.to_c("a b")


@pytest.mark.parametrize("sign", [1, -1])
def test_the_constraints_leave_only_the_simulated_outputs(case, sign):
    model, x, u, y = case
    form = model.to_mixed_integer(4)
    bounds, cost = form.bounds(x), np.zeros(len(form.lower))
    bounds.lb[form.u] = bounds.ub[form.u] = u[:4]
    cost[form.y] = sign
    run = milp(cost, integrality=form.integrality, bounds=bounds, constraints=form.constraints)
    np.testing.assert_allclose(run.x[form.y], y[:4], atol=1e-4)
    binaries = len(model.hinges_.gates) if model.hinges_ else model.n_modes_ * (model.n_modes_ > 1)
    assert form.integrality.sum() == 4 * binaries


def test_a_bistable_plant_has_three_equilibria_with_their_own_poles():
    u, y = np.repeat(np.random.default_rng(0).uniform(-1.5, 1.5, 100), 3), np.zeros(300)
    for t in range(1, 300):
        y[t] = 0.5 * y[t - 1] + 0.8 * np.clip(y[t - 1], -0.5, 0.5) + u[t - 1]
    times = pd.to_timedelta(np.arange(300), "min")
    model = PWARX(1, 1, n_modes=3, kind="continuous", n_folds=2).fit(u, pd.Series(y, times))
    points = sorted(model.equilibria(u=0), key=lambda point: point.y[0])
    np.testing.assert_allclose([point.y[0] for point in points], [-0.8, 0, 0.8], atol=1e-3)
    assert [point.is_stable for point in points] == [True, False, True]
    system = model.linearise(points[1])
    assert (system.A[0, 0, 0], system.dt) == (pytest.approx(1.3, abs=1e-3), 60)
    assert [point.u[0] for point in model.equilibria(y=2)] == pytest.approx([0.6], abs=1e-3)


def test_a_mode_exports_to_python_control_with_the_sample_time():
    control = pytest.importorskip("control")
    y = lfilter([0, 0, 1, 0.5], [1, -1.2, 0.5], U[:, 0])
    model = PWARX(2, 2).fit(pd.Series(U[:, 0], np.arange(200) / 10, name="valve.1"), y)
    system = model.to_control()
    assert system.dt == 0.1
    np.testing.assert_allclose(control.forced_response(system, U=U[:, 0]).outputs, y, atol=1e-5)
    with pytest.raises(ValueError, match="dt must be positive"):
        model.to_control(dt=0)
