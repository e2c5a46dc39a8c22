"""The search for the best mixture of a local model."""

from dataclasses import dataclass, field

from proxfuse import Array

from .criterion import Criterion
from .em import EM, Fit
from .floating import FloatingSearch
from .moves import additions, reductions
from .proposals import Proposals


@dataclass
class MixtureSearch(FloatingSearch[Array, Fit]):
    """The floating search with EM and a penalised likelihood. A start is k × N memberships.

    Attributes
    ----------
    em : EM
    proposals : Proposals
        Where new components come from.
    criterion : Criterion
    tries : int
        Of each kind of move, so many are refined, even if they do not pay at once. On many
        samples the gains before refinement are a good guide, and zero will do.
    """

    em: EM
    proposals: Proposals
    criterion: Criterion = field(default_factory=Criterion)
    tries: int = 2

    def refine(self, start: Array) -> Fit:
        """Run EM. A count that is given is kept to, so duplicates are then not merged."""
        return self.em.refine(start, merge=self.n_components is None)

    def score(self, fit: Fit) -> float:
        """Return the criterion."""
        return self.criterion(fit)

    def larger(self, fit: Fit) -> list[Array]:
        """Add the proposals that explain most of what ``fit`` does not."""
        room = max(self._allowed(len(self.em.rows)) - fit.count, 1)
        tries = max(self.tries, fit.count < (self.n_components or 0))
        starts = additions(fit, self.candidates(fit), self.least_gain(fit), tries, room)
        # A lone component cannot be exchanged by way of none, so the additions also start alone.
        return starts + [start[1:] for start in starts if self.n_components == fit.count == 1]

    def candidates(self, fit: Fit) -> Array:
        """Return the log-densities of components that might be added to ``fit``."""
        return self.proposals.grown(fit)

    def least_gain(self, fit: Fit) -> float:
        """Return the gain at which a candidate pays: half its cost, as refitting adds as much."""
        return self.criterion.penalty(fit) / 2

    def smaller(self, fit: Fit) -> list[Array]:
        """Merge or drop the components that would be missed least."""
        spare = fit.count - (self.n_components or 1)
        tries = max(self.tries, fit.count > self._allowed(fit.count))
        return reductions(fit, self.criterion.penalty(fit), tries, spare)
