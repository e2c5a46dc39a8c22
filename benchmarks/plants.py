"""Simulated plants for checking PWARX on many kinds of dynamics.

Each returns one record (u, y) with measurement noise, for training or for testing.
"""

import numpy as np
from scipy.signal import butter, lfilter


def steps(rng, n, hold, low, high):
    """Random levels, each held for up to twice `hold` samples."""
    return np.repeat(rng.uniform(low, high, n), rng.integers(1, 2 * hold, n))[:n]


def smooth(rng, n, band):
    """Gaussian noise of unit variance below `band` times the Nyquist frequency."""
    signal = lfilter(*butter(4, band), rng.normal(size=n + 500))[500:]
    return signal / signal.std()


def integrate(rate, state, u, dt, substeps=8, limit=lambda x: x):
    """The states at the sampling instants under a held input, by the midpoint rule."""
    state, states, h = np.array(state, float), [], dt / substeps
    for value in u:
        states.append(state)
        for _ in range(substeps):
            state = limit(state + h * rate(limit(state + h / 2 * rate(state, value)), value))
    return np.array(states)


def noisy(rng, y, share):
    return y + share * y.std() * rng.normal(size=len(y))


def overflow(rng, is_test):
    """Two tanks in series that drain by Torricelli's law; the upper spills into the lower."""
    u = np.maximum(2.8 + 0.8 * smooth(rng, 1000, 0.012) + 0.65 * smooth(rng, 1000, 0.04), 0.3)

    def rate(x, u):
        flow = 0.05 * np.sqrt(x)
        rise = 0.042 * u - flow[0]
        return np.array([rise, flow[0] - flow[1] + 0.5 * max(rise, 0) * (x[0] >= 10)])

    x = integrate(rate, [5, 5], u, 4.0, 2, lambda x: np.clip(x, 0, [10, 9.2]))
    return u, np.minimum(noisy(rng, x[:, 1], 0.01), 9)


def servo(rng, is_test):
    """A carriage with friction under position control. Only the test has force disturbances."""
    ramps = [0.05, 0, 0.09, 0, 0.13, 0.05, 0]
    speed = np.repeat(ramps, [350, 40, 700, 40, 1000, 400, 40])
    speed = lfilter(np.ones(80) / 80, 1, np.tile([*speed, *-speed], 4))
    pulses = is_test * steps(rng, len(speed), 300, -2, 2)
    mass, viscous, coulomb = 90, 210, 21
    position, velocity, record = 0.0, 0.0, []
    for goal, pulse in zip(np.cumsum(speed) / 1000, pulses, strict=True):
        u = np.clip(240 * (150 * (goal - position) - velocity) + pulse, -10, 10)
        record.append((u + 0.02 * rng.normal(), position + 3e-8 * rng.normal()))
        drag = (coulomb + 2 * np.sin(40 * position)) * np.tanh(velocity / 1e-3) + viscous * velocity
        velocity += (35 * u + 3 - drag) / mass / 1000
        position += velocity / 1000
    return tuple(np.array(record)[::5].T)


def friction(rng, is_test):
    """The position of a sprung mass with Coulomb friction."""
    u = 1.5 * smooth(rng, 2000, 0.06)

    def rate(x, u):
        return np.array([x[1], u - 0.4 * x[1] - 0.3 * x[0] - 0.5 * np.tanh(30 * x[1])])

    return u, noisy(rng, integrate(rate, [0, 0], u, 0.15)[:, 0], 0.0005)


def pendulum(rng, is_test):
    u = 0.25 * smooth(rng, 1000, 0.3)

    def rate(x, u):
        return np.array([x[1], u - 0.3 * x[1] - np.sin(x[0])])

    return u, noisy(rng, integrate(rate, [0, 0], u, 0.5, 4)[:, 0], 0.02)


def reactor(rng, is_test):
    """Van de Vusse's reactor, whose gain changes sign."""
    u = steps(rng, 800, 15, 5, 120)

    def rate(x, u):
        return np.array(
            [u * (10 - x[0]) - 50 * x[0] - 10 * x[0] ** 2, 50 * x[0] - (100 + u) * x[1]]
        )

    return u, noisy(rng, integrate(rate, [3, 1], u, 0.003, 4)[:, 1], 0.03)


def damper(rng, is_test):
    """The force of a Bouc–Wen damper, driven by velocity."""
    u = smooth(rng, 2000, 0.1)
    z = integrate(lambda z, v: 3 * (v - abs(v) * z), [0], u, 0.2, 4)[:, 0]
    return u, noisy(rng, z + 0.3 * np.roll(u, 1), 0.05)


def dead_zone(rng, is_test):
    """A valve with a dead zone and saturation, ahead of linear dynamics and a disturbance."""
    u = steps(rng, 500, 5, -2, 2)
    opening = np.clip(u - np.clip(u, -0.4, 0.4), -1, 1)
    y = lfilter([0, 0.1, 0.08], [1, -1.5, 0.7], opening)
    return u, noisy(rng, y + 0.05 * y.std() * smooth(rng, 500, 0.05), 0.03)


def sandwich(rng, is_test):
    """A one-sided saturation between two filters (Wiener–Hammerstein)."""
    u = smooth(rng, 3000, 0.4)
    inner = lfilter([0, 0.4], [1, -0.6], u)
    return u, noisy(rng, lfilter(*butter(2, 0.2), np.minimum(inner, np.tanh(inner))), 0.01)


def rectifier(rng, is_test):
    """A speed sensor that cannot tell the direction."""
    u = steps(rng, 400, 5, -1, 2)
    return u, noisy(rng, np.abs(lfilter([0, 0.1, 0.1], [1, -1.4, 0.6], u)), 0.03)


def drifting(rng, is_test):
    """A short record of a mildly nonlinear heater under a strong, slow disturbance."""
    u = smooth(rng, 200, 0.2)
    y = lfilter([0, 0.2, 0.1], [1, -1.1, 0.35], u + 0.08 * u**2)
    return u, noisy(rng, y + 0.25 * y.std() * smooth(rng, 200, 0.06), 0.03)


def relay(rng, is_test):
    """A slow plant whose second heater comes on by a relay on the input and the true output."""
    u, y = steps(rng, 600, 4, -2, 2), np.zeros(600)
    for t in range(1, 600):
        is_on = u[t - 1] > 0.5 * y[t - 1]
        y[t] = (0.9 - 0.1 * is_on) * y[t - 1] + 0.1 * u[t - 1] + 0.4 * is_on - 0.1
    return u, noisy(rng, y, 0.1)


def room(level, was_on, outside):
    """The next temperature, and whether the heater runs. It switches at 19 and 21 degrees."""
    is_on = level < 19 or (was_on and level <= 21)
    return level + 0.02 * (outside - level) + 0.5 * is_on, is_on


def thermostat(rng):
    """A limit cycle, driven by the temperature outside."""
    u, y, is_on = np.repeat(rng.uniform(2, 14, 10), 100), np.full(1000, 20.0), False
    for t in range(1, 1000):
        y[t], is_on = room(y[t - 1], is_on, u[t - 1])
    return u, y + 0.02 * rng.normal(size=1000)


# Each plant with the orders (na, nb) that its physics suggests.
PLANTS = {
    overflow: (2, 2),
    servo: (2, 2),
    friction: (2, 2),
    pendulum: (2, 2),
    reactor: (2, 2),
    damper: (2, 2),
    dead_zone: (2, 2),
    sandwich: (3, 3),
    rectifier: (3, 3),
    drifting: (2, 2),
    relay: (1, 1),
}
