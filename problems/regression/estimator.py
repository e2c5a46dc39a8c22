"""Piecewise-affine regression that finds its own modes."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import check_random_state, check_scalar

from proxfuse import Array, Indices

from ..models.samples import Samples, prepare, standardised, without_wild_values
from ..parallel import accepts_dask
from ..pipeline.fusion import FusionPath
from .affine_laws import AffineLaws
from .candidates import Candidate
from .continuous import continuous_map
from .route import Route, scaled_map


class PWARegressor(AffineLaws):
    """Regression by affine laws on polyhedral regions: y = coef_[k]·x + intercept_[k] in region k.

    Each sample first gets a law θ of its own, and the laws of neighbours are fused by minimising
    Σ ‖yₖ − θₖᵀ[xₖ, 1]‖² + λ Σ ‖θₖ − θₗ‖ along a path of λ (Ohlsson and Ljung, equation 20). The
    fused groups are refitted, parted by planes, and merged or split while the Bayesian information
    criterion falls. The regions cover all of space and do not overlap.

    Parameters
    ----------
    n_modes : int, optional
        The number of regions. By default it comes from the data.
    lam : float, optional
        Solve at this λ alone, and find no more modes than it leaves groups. It applies to
        standardised data, as do the values in ``path_``.
    max_modes : int, default 20
        The most regions that the data may choose.
    switch_on : sequence of int or str, optional
        The columns that decide the mode, by position or name. By default all may.
    continuous : bool, default False
        Fit a map without jumps: an affine law plus hinges. ``n_modes`` and ``max_modes`` then bound
        the regions that hold samples, and no path is solved.
    robust : bool, default False
        Withstand outliers in y, by Huber's loss in the convex step and Student's t afterwards.
    reweight : int, default 0
        Rounds of weakening the edges across jumps before the path is solved.
    init : {"fusion", "kmeans"}, default "fusion"
        Where the first groups come from: the convex path, or k-means on the switching features.
    refine : bool, default True
        False keeps the groups of one λ, and only parts and refits them.
    random_state : int, RandomState or None, default 0
        Draws the subsample that large data starts from.
    n_jobs : int, optional
        Candidates refined at once, through joblib.

    Attributes
    ----------
    n_modes_ : int
    coef_ : ndarray of shape (n_modes, n_features), or (n_modes, n_outputs, n_features)
    intercept_ : ndarray of shape (n_modes,), or (n_modes, n_outputs)
        Modes that share their dynamics have identical rows.
    regions_ : list of Region
        Each has ``H`` and ``h``, for Hx ≤ h in the user's units.
    labels_ : ndarray of shape (n_samples,)
        The mode of each training sample.
    model_ : PiecewiseAffine
        The laws, and the affine scores whose largest gives the mode.
    path_ : FusionPath or None
        For each λ, the number of fused groups and the root mean square error of their refits. None
        if no path was solved.
    output_names_ : list of str or None
        The names that ``y`` came with.
    n_features_in_, feature_names_in_
        As in scikit-learn.

    Examples
    --------
    >>> from proxfuse.problems.datasets import make_five_pieces
    >>> data = make_five_pieces(300)
    >>> model = PWARegressor().fit(data.X, data.y)
    >>> model.n_modes_
    5
    >>> model.predict([[-2.0], [5.0]]).round(1)
    array([-1.8,  2. ])
    """

    path_: FusionPath | None

    def __init__(
        self,
        n_modes: int | None = None,
        lam: float | None = None,
        *,
        max_modes: int | None = None,
        switch_on: Sequence[int | str] | None = None,
        continuous: bool = False,
        robust: bool = False,
        reweight: int = 0,
        init: Literal["fusion", "kmeans"] = "fusion",
        refine: bool = True,
        random_state: int | np.random.RandomState | None = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.n_modes = n_modes
        self.lam = lam
        self.max_modes = max_modes
        self.switch_on = switch_on
        self.continuous = continuous
        self.robust = robust
        self.reweight = reweight
        self.init = init
        self.refine = refine
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Find the modes of ``y``, with one column or several, as a function of ``X``."""
        self._check_parameters()
        X, y = self._training_data(X, y)
        Y, switching = y.reshape(len(y), -1), self._switching()
        rng, robust = check_random_state(self.random_state), bool(self.robust)
        if robust:
            Y = without_wild_values(Y, np.quantile(Y, [0.05, 0.95], axis=0))

        samples, coordinates = prepare(X, Y, switching, robust)
        features, outputs = coordinates.features, coordinates.outputs
        route = Route(**{name: getattr(self, name) for name in Route.__dataclass_fields__})
        route = replace(route, max_modes=self.max_modes or 20)
        if self.continuous:

            def partitions(samples: Samples, most: int) -> list[Candidate]:
                found, count, _ = replace(route, max_modes=most).finalists(
                    samples, coordinates, rng
                )
                return [found[k] for k in found if count - 2 <= k <= min(count + 1, most)]

            limits = self.n_modes, self.n_modes or self.max_modes
            scaled, regions = continuous_map(samples, coordinates, *limits, partitions, rng)
            path = None
        else:
            found, path = route.fit(samples, coordinates, rng)
            scaled = scaled_map(found.mixture, coordinates)
            regions = scaled.regions()
        inputs = standardised(X)[0]
        order = _by_position(inputs[:, switching[0]], scaled.modes(inputs), scaled.n_modes)

        self.model_ = scaled.reordered(order).unscaled(features, outputs)
        self.regions_ = [regions[mode].unscaled(features) for mode in order]
        self.n_modes_, self.labels_, self.path_ = len(order), self.model_.modes(X), path
        self._keep_laws(self.model_.coef, self.model_.intercept, X, y)
        return self

    @accepts_dask
    def predict(self, X: ArrayLike) -> Array:
        """Return the outputs at the rows of ``X``."""
        X = self._new_data(X)
        return self._outputs(X, self.model_.modes(X))

    @accepts_dask
    def predict_mode(self, X: ArrayLike) -> Indices:
        """Return the number of the region that holds each row of ``X``."""
        X = self._new_data(X)
        return self.model_.modes(X)

    def _check_parameters(self) -> None:
        if self.n_modes is not None:
            check_scalar(self.n_modes, "n_modes", Integral, min_val=1)
        if self.max_modes is not None:
            check_scalar(self.max_modes, "max_modes", Integral, min_val=1)
        if self.init not in ("fusion", "kmeans"):
            raise ValueError(f"init must be 'fusion' or 'kmeans', not {self.init!r}.")

    def _switching(self) -> Indices:
        """Return the positions of the columns in ``switch_on``."""
        count, names = self.n_features_in_, getattr(self, "feature_names_in_", [])
        if self.switch_on is None:
            return np.arange(count)
        positions = {key: key % count for key in range(-count, count)}
        positions |= {name: position for position, name in enumerate(names)}
        wanted = np.ravel(np.array(self.switch_on, object)).tolist()
        if not wanted or any(isinstance(key, bool) or key not in positions for key in wanted):
            raise ValueError(
                f"switch_on={self.switch_on!r} does not name columns of X. Give positions below "
                f"{count}" + (f", or names from {list(names)}." if len(names) else ".")
            )
        return np.array(list(dict.fromkeys(positions[key] for key in wanted)))


def _by_position(feature: Array, labels: Indices, n_modes: int) -> Indices:
    """Order the modes by their mean of a feature. Those without samples come last."""
    sizes = np.bincount(labels, minlength=n_modes)
    means = np.bincount(labels, feature, n_modes) / np.maximum(sizes, 1)
    return np.lexsort([means, sizes == 0])
