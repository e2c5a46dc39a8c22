"""The pipeline's search, with the starts, proposals and criterion that suit subspaces."""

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
#: The least size of a proposal. Fewer samples lie near some subspace by chance too often.
MIN_GROUP = 8
# Subspaces are rough if their residuals have heavier tails than this and are this far from white.
_HEAVY_TAIL, _ROUGHNESS = 10.0, 2.0
_SLICES = 16  # Enough for one of them to lie within one layer of a stack.


@dataclass(kw_only=True)
class SubspaceSearch(MixtureSearch):
    """A search that turns to the ``cuts`` of graphs if the subspaces are far from flat.

    ``proposals`` holds the fused groups, if there are any. Each move adds others.
    """

    affine: bool
    rng: np.random.RandomState
    criterion: Criterion = EVEN_FILL
    cuts: Cuts = field(default_factory=lambda: Cuts(None))

    def from_starts(self, starts: list[Array]) -> Fit:
        """Choose the criterion by the best of these starts, and search."""
        fits = self.offer(starts)
        if self._is_rough(self.best):
            self.criterion = ROUGH
            for fit in fits:
                self.keep(fit)
            self.offer(self.cuts.into(self.best.count))
        return self.run()

    def score(self, fit: Fit) -> float:
        """Also charge for the outliers' centre, spread and share, by the samples that they hold."""
        n_samples, n_axes = self.em.rows.shape
        outliers = complexity_penalty(2 * n_axes + 1, 1 + n_samples * fit.mixing[-1])
        return self.criterion(fit) - outliers

    def larger(self, fit: Fit) -> list[Array]:
        """Add proposals. Among rough subspaces those only find the model's flaws, so cut anew."""
        return self.cuts.into(fit.count + 1) if self.criterion is ROUGH else super().larger(fit)

    def smaller(self, fit: Fit) -> list[Array]:
        """Merge or drop subspaces, or among rough ones cut anew."""
        return self.cuts.into(fit.count - 1) if self.criterion is ROUGH else super().smaller(fit)

    def candidates(self, fit: Fit) -> Array:
        """Grow the fused groups, and groups that are drawn afresh from each cluster of ``fit``."""
        model, Z = self.em.model, self.em.rows
        size = max(MIN_GROUP, 2 * model.min_size)
        near = neighbourhoods(Z, size, fit.labels, self.rng, by_angle=not self.affine)
        groups = [*self.proposals.groups, *near, *slices(Z, fit, size)]
        return Proposals(model, Z, groups).grown(fit)

    def least_gain(self, fit: Fit) -> float:
        """Return what a line may gain by chance: its parameters (AIC), and log N for the search.

        A candidate inside a larger subspace can take a dimension from it, and so cost nothing.
        """
        n_samples, n_axes = self.em.rows.shape
        return float(n_axes * (1 + self.affine) + np.log(n_samples))

    def _is_rough(self, fit: Fit) -> bool:
        """Say whether the residuals have heavy tails, and a spectrum that only trails off.

        A few axes cannot show that. A few components that stand for many subspaces look rough too,
        but not once the proposals are added.
        """
        found = fit.parameters
        if len(found.spread) < ROOMY_AXES or found.tail > _HEAVY_TAIL or not _trails_off(found):
            return False
        larger = self.larger(fit)[:1] if self.n_components is None else []
        return all(_trails_off(self.em.step(start).parameters) for start in larger)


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


def _trails_off(found: Subspaces) -> bool:
    return bool(np.median(found.widest_gaps().roughness) > _ROUGHNESS)
