"""The pipeline's search, with the starts, proposals and criterion that suit subspaces."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np

from proxfuse import Array, Indices

from ...models.subspaces import Subspaces
from ...pipeline.criterion import EVEN_FILL, Criterion, complexity_penalty
from ...pipeline.em import Fit
from ...pipeline.neighbourhoods import neighbourhoods
from ...pipeline.proposals import Proposals
from ...pipeline.search import MixtureSearch
from ..frame import ROOMY_AXES
from .cuts import Cuts

#: Any cut of a rough subspace pays well. These costs were set on motion sequences.
ROUGH = Criterion(label_cost=3.5, count_cost=0.7)
# Subspaces are rough if their residuals have heavier tails than this and are this far from white.
_HEAVY_TAIL, _ROUGHNESS = 10.0, 2.0
_SLICES = 16
MIN_GROUP = 8


@dataclass
class SubspaceSearch(MixtureSearch):
    """A search that turns to the ``cuts`` of graphs if the subspaces are far from flat."""

    criterion: Criterion = EVEN_FILL
    cuts: Cuts = field(default_factory=lambda: Cuts(None))
    fused: Sequence[Indices] = ()
    rng: np.random.RandomState = field(default_factory=np.random.RandomState)

    def choose_criterion(self, fits: list[Fit]) -> None:
        """Judge the subspaces as rough if the best of ``fits`` says so, and rank ``fits`` again.

        A few components that stand for many subspaces look rough too, but their proposals do not.
        """
        found = self.best.parameters
        # A few axes cannot show that a spectrum trails off.
        if len(found.spread) < ROOMY_AXES or found.tail > _HEAVY_TAIL or not _is_rough(found):
            return
        larger = self._proposed(self.best)[:1] if self.n_components is None else []
        if all(_is_rough(self.em.step(start).parameters) for start in larger):
            self.criterion = ROUGH
            for fit in fits:
                self.keep(fit)
            self.offer(self.cuts.into(self.best.count))

    def score(self, fit: Fit) -> float:
        """Also charge for the outliers' centre, spread and share, by the samples that they hold."""
        n_samples, n_axes = self.em.rows.shape
        outliers = complexity_penalty(2 * n_axes + 1, 1 + n_samples * fit.mixing[-1])
        return self.criterion(fit) - outliers

    def larger(self, fit: Fit) -> list[Array]:
        """Add proposals. Among rough subspaces those only find the model's flaws, so cut anew."""
        return self._proposed(fit) if self.criterion is EVEN_FILL else self.cuts.into(fit.count + 1)

    def smaller(self, fit: Fit) -> list[Array]:
        """Merge or drop subspaces, or among rough ones cut anew."""
        return (
            super().smaller(fit) if self.criterion is EVEN_FILL else self.cuts.into(fit.count - 1)
        )

    def least_gain(self, fit: Fit) -> float:
        """Return what a line may gain by chance: its parameters (AIC), and log N for the search.

        A candidate inside a larger subspace can take a dimension from it, and so cost nothing.
        """
        n_samples, n_axes = self.em.rows.shape
        return float(n_axes * (1 + self.em.model.affine) + np.log(n_samples))

    def _proposed(self, fit: Fit) -> list[Array]:
        """Add fused groups, and groups that are drawn afresh from each cluster of ``fit``."""
        model, Z = self.em.model, self.em.rows
        size = max(MIN_GROUP, 2 * model.min_size)
        near = neighbourhoods(Z, size, fit.labels, self.rng, by_angle=not model.affine)
        self.proposals = Proposals(model, Z, [*self.fused, *near, *slices(Z, fit, size)])
        return super().larger(fit)


def slices(Z: Array, fit: Fit, min_size: int) -> list[Indices]:
    """Cut the thickest subspace of ``fit`` into parallel layers.

    It may be a stack of subspaces that lie closer together than a sample's neighbours.
    """
    found, thickest = fit.parameters, fit.parameters.noise.argmax()
    members = np.flatnonzero(fit.labels == thickest)
    if len(members) < _SLICES * min_size:
        return []
    residuals = Z[members] - found.means[thickest]
    residuals -= residuals @ found.axes[thickest].T @ found.axes[thickest]
    heights = residuals @ np.linalg.eigh(residuals.T @ residuals)[1][:, -1]
    heights *= np.sign(np.sum(heights**3)) or 1  # So that no rotation changes the slices.
    return np.array_split(members[np.argsort(heights)], _SLICES)


def _is_rough(found: Subspaces) -> bool:
    return bool(np.median(found.widest_gaps().roughness) > _ROUGHNESS)
