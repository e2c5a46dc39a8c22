"""Discontinuous models from the sum-of-norms route, as starts for refinement."""

import numpy as np

from proxfuse import Array

from ...regression.mixture import Mixture
from ...regression.route import Route, scaled_map
from ...regression.samples import Coordinates, Samples, prepare
from .switches import Switches
from .training import Trainer


def finalists(trainer: Trainer, route: Route) -> dict[int, Switches]:
    """Return the best model for each number of modes, up to as many as one-step errors bear."""
    samples, coordinates, lift = _prepared(trainer)
    found, most, _ = route.finalists(samples, coordinates, _generator(trainer))
    return {
        count: _switches(trainer, found[count].mixture, coordinates, lift)
        for count in sorted(found)
        if count <= most
    }


def lams(trainer: Trainer) -> list[float]:
    """Return every second λ of the default path, as neighbours lead to much the same model."""
    samples, coordinates, _ = _prepared(trainer)
    path = Route().starts(samples, coordinates, _generator(trainer)).path
    assert path is not None
    return [float(lam) for lam in path.lams[::2]]


def polished(trainer: Trainer, route: Route) -> Switches:
    """Return the route's own choice, with its boundaries centred between the samples."""
    samples, coordinates, lift = _prepared(trainer)
    found, _ = route.fit(samples, coordinates, _generator(trainer))
    return _switches(trainer, found.mixture, coordinates, lift)


def _prepared(trainer: Trainer) -> tuple[Samples, Coordinates, Array]:
    """Append any named switching variables as features. ``lift`` maps φ to the features."""
    lift = np.eye(trainer.variables.shape[1])[:-1]
    switching = np.arange(len(lift))
    if trainer.is_restricted:
        switching = len(lift) + np.arange(len(trainer.variables))
        lift = np.vstack([lift, trainer.variables])
    features = trainer.runs.regressors @ lift.T
    return *prepare(features, trainer.runs.outputs, switching, robust=False), lift


def _switches(
    trainer: Trainer, mixture: Mixture, coordinates: Coordinates, lift: Array
) -> Switches:
    found = scaled_map(mixture, coordinates).unscaled(coordinates.features, coordinates.outputs)
    laws, scores = found.coef @ lift, found.score_coef @ lift
    laws[..., -1], scores[:, -1] = found.intercept, found.score_intercept
    return Switches(laws, scores).with_band(trainer.runs.regressors)


def _generator(trainer: Trainer) -> np.random.RandomState:
    return np.random.RandomState(trainer.seed)
