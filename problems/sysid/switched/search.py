"""Finding the modes of a switched ARX model, their number and their lags."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from proxfuse import Array, Engine, Indices, LeastSquares, Rowwise, chain_graph, knn_graph

from ...models.affine import AffineModel, Laws
from ...models.samples import Coordinates, prepare
from ...pipeline.criterion import complexity_penalty
from ...pipeline.em import EM, Fit
from ...pipeline.fusion import fusion_path
from ...pipeline.markov import MarkovChain
from ...pipeline.noise import student_log_density
from ...pipeline.proposals import Proposals, groups_of
from ...pipeline.search import MixtureSearch
from ..lags import Lags
from ..orders import common_samples
from ..records import Records

# The convex problems have at most this many laws, and lags are compared on five times as many rows.
_NODES = 1000
_NEIGHBOURS, _N_LAMS = 6, 4


class Found(NamedTuple):
    """A fit in the coordinates of its `Samples`, to the given ``times`` of the records."""

    fit: Fit
    lags: Lags
    times: Indices
    coordinates: Coordinates
    robust: bool
    score: float


@dataclass(frozen=True)
class ContaminatedLaws(AffineModel):
    """Affine laws, each with its own noise, of which one sample in N is an outlier.

    Otherwise a single glitch would pay for a mode. An outlier's error from the single law of
    `Samples`, which leaves unit variance, is Cauchy.
    """

    shared_noise: bool = False

    def statistics(self, rows: Array, weights: Array, previous: Laws | None) -> Array:
        """Weigh each sample by the probability that it is no outlier."""
        if previous is not None:
            weights = weights * expit(super().log_likelihood(rows, previous) - self._outliers(rows))
        return super().statistics(rows, weights, previous)

    def log_likelihood(self, rows: Array, parameters: Laws) -> Array:
        """Return the k × N log-densities, each the larger of an inlier's and an outlier's."""
        return np.maximum(super().log_likelihood(rows, parameters), self._outliers(rows))

    def _outliers(self, rows: Array) -> Array:
        outputs = self.columns(rows)[1]
        densities = student_log_density(np.sum(outputs**2, axis=0), len(outputs), 1)
        return np.asarray(densities - np.log(len(rows)))


@dataclass(frozen=True)
class Identification:
    """The records, and the settings of `SwitchedARX` that concern the search."""

    records: Records
    n_modes: int | None
    max_modes: int | None
    solver: Engine | None
    n_jobs: int | None
    rng: np.random.RandomState

    def best(self, structures: Sequence[Lags]) -> Found:
        """Find the modes and choose the lags in turn, from second order with each set of delays.

        One ARX model would choose too many lags, as they mimic the switching.
        """

        def distance(lags: Lags) -> int:
            return sum(abs(order - 2) for order in (lags.na, *lags.nb))

        probes = {lags.nk: lags for lags in sorted(structures, key=distance, reverse=True)}
        tried = {lags: self._modes(lags) for lags in probes.values()}
        found = max(tried.values(), key=lambda found: found.score)
        while len(structures) > 1 and (lags := self._lags(found, structures)) not in tried:
            found = tried[lags] = self._modes(lags, found)
        return max(tried.values(), key=lambda found: found.score)

    def _modes(self, lags: Lags, guess: Found | None = None) -> Found:
        """Search with Gaussian noise, and again with Student's t if that fits better."""
        times = self.records.usable(lags)
        X, Y = self._regression(lags, times)
        samples, coordinates = prepare(X, Y, np.arange(0), robust=False)
        rows = np.asfortranarray(np.column_stack([samples.rows, np.diff(times, prepend=-2) > 1]))
        model = ContaminatedLaws(samples.n_regressors, samples.floor)
        starts = [np.ones((1, len(rows)))]
        if guess is not None:
            nearest = np.searchsorted(guess.times, times).clip(max=len(guess.times) - 1)
            starts.append(guess.fit.memberships[:, nearest])
        groups = [] if 1 in (self.n_modes, self.max_modes) else self._groups(model, rows)
        proposals = Proposals(model, rows, groups)

        def search(model: AffineModel) -> MixtureSearch:
            em = EM(model, rows, MarkovChain(-1))
            wanted, most = self.n_modes, self.max_modes
            return MixtureSearch(
                em, proposals, n_components=wanted, max_components=most, n_jobs=self.n_jobs
            )

        gaussian, student = search(model), search(replace(model, robust=True))
        best = gaussian.run(starts)
        student.offer(fit.memberships for fit in gaussian.fits.values() if fit.count <= best.count)
        if robust := student.score(student.best) > gaussian.score(best):
            best = student.run()
        # Per sample and in the user's units, so that structures can be compared.
        score = gaussian.score(best) / len(rows) - np.log(coordinates.output_units).sum()
        return Found(best, lags, times, coordinates, robust, score)

    def _groups(self, model: AffineModel, rows: Array) -> list[Indices]:
        """Fuse laws along time, for modes that dwell, and among nearby rows, for those that do not.

        The first is (20) on a chain, with a law for each window of a long record. The second is
        (11) for the hyperplanes on which the rows [φ, y] lie, whose normals have −1 for y.
        """
        size, width = len(rows), model.n_regressors
        windows = np.arange(size) // -(-size // _NODES)
        some = np.sort(self.rng.permutation(size)[:_NODES])
        chain = model.spec(rows[: windows[-1] + 1], chain_graph(windows[-1] + 1))
        loss = LeastSquares(Rowwise(rows[:, :width], nodes=windows), rows[:, width:-1])
        graph = knn_graph(rows[some, :-1], min(_NEIGHBOURS, len(some) - 1))
        problems = replace(chain, loss=loss), model.spec(rows[some], graph)
        in_time, in_space = (
            fusion_path(problem, n_lams=_N_LAMS, solver=self.solver)[1] for problem in problems
        )
        planes = [some[group] for group in groups_of(in_space, model.min_size)]
        return groups_of(in_time[:, windows], model.min_size) + planes

    def _lags(self, found: Found, structures: Sequence[Lags]) -> Lags:
        """Return the structure of best BIC, with the samples' modes held as they were found."""
        times = np.intersect1d(found.times, common_samples(self.records, structures))
        times = times[:: len(times) // (5 * _NODES) + 1]
        memberships = found.fit.memberships[:, np.searchsorted(found.times, times)]

        def score(lags: Lags) -> float:
            samples, coordinates = prepare(*self._regression(lags, times), np.arange(0), False)
            model = ContaminatedLaws(samples.n_regressors, samples.floor, found.robust)
            laws = model.fit(samples.table, memberships, None)
            for _ in range(2):
                laws = model.fit(samples.table, memberships, laws)
            likelihood = np.vdot(memberships, model.log_likelihood(samples.table, laws))
            likelihood -= len(times) * np.log(coordinates.output_units).sum()
            return float(likelihood - complexity_penalty(model.n_parameters(laws), len(times)))

        return max(structures, key=score) if len(times) else found.lags

    def _regression(self, lags: Lags, times: Indices) -> tuple[Array, Array]:
        table = self.records.table
        return lags.regressors(table, times), table[times, : len(lags.outputs)]
