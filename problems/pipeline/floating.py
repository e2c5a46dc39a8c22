"""The search over the number of components, for any kind of fit."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Generic, Protocol, TypeVar

from ..parallel import run_jobs

_MIN_GAIN = 1.0  # In log-likelihood. Smaller gains come from where EM happened to stop.


class Counted(Protocol):
    """A fit of some number of components."""

    @property
    def count(self) -> int:
        """The number of components."""


Start = TypeVar("Start")
Found = TypeVar("Found", bound=Counted)


@dataclass(kw_only=True)
class FloatingSearch(ABC, Generic[Start, Found]):
    """Adds and removes components around the leading count, until no count's best fit improves.

    This is the floating search of Pudil, Novovičová and Kittler. A step away from a count and back
    exchanges a component, which frees EM from most local optima.

    Attributes
    ----------
    n_components, max_components : int, optional
        The count that is wanted, or a limit on it. By default the score decides.
    n_jobs : int, optional
    fits : dict
        The best fit of each count so far.
    """

    n_components: int | None = None
    max_components: int | None = None
    n_jobs: int | None = None
    fits: dict[int, Found] = field(default_factory=dict)
    _explored: set[tuple[int, int]] = field(default_factory=set)

    @abstractmethod
    def refine(self, start: Start) -> Found:
        """Return the fit that a start leads to."""

    @abstractmethod
    def score(self, fit: Found) -> float:
        """Return the penalised log-likelihood; higher is better."""

    @abstractmethod
    def larger(self, fit: Found) -> Iterable[Start]:
        """Return starts with more components than ``fit``."""

    @abstractmethod
    def smaller(self, fit: Found) -> Iterable[Start]:
        """Return starts with fewer components than ``fit``."""

    def run(self, starts: Iterable[Start] = ()) -> Found:
        """Search from these starts and from the fits so far, and return the best fit."""
        self.offer(starts)
        while move := self._next_move():
            self._explored.add(move)
            count, direction = move
            self.offer((self.larger if direction > 0 else self.smaller)(self.fits[count]))
        return self.best

    def offer(self, starts: Iterable[Start]) -> list[Found]:
        """Refine each start, `keep` the results and return them."""
        fits = run_jobs(self.refine, starts, self.n_jobs)
        for fit in fits:
            self.keep(fit)
        return fits

    def keep(self, fit: Found) -> None:
        """Record ``fit`` if it is the best of its count."""
        rival = self.fits.get(fit.count)
        gain = _MIN_GAIN if rival is None else self.score(fit) - self.score(rival)
        if gain > 0:
            self.fits[fit.count] = fit
        if gain >= _MIN_GAIN:
            self._explored -= {(fit.count, 1), (fit.count, -1)}

    @property
    def best(self) -> Found:
        """The fit of highest score, of those whose count is nearest to what is allowed."""
        misses = {count: abs(count - self._allowed(count)) for count in self.fits}
        nearest = [self.fits[count] for count in misses if misses[count] == min(misses.values())]
        return max(nearest, key=self.score)

    def _allowed(self, count: int) -> int:
        return self.n_components or min(count, self.max_components or count)

    def _next_move(self) -> tuple[int, int] | None:
        """Return a count, and the direction in which to leave it."""
        leader = self.best.count
        moves = [(leader, 1), (leader, -1), (leader + 1, -1), (leader - 1, 1)]
        if self.n_components is None:
            moves.append((leader + 1, 1))  # Two more may pay where one does not.
        elif leader != self.n_components:  # Close in on the count from both sides.
            moves = [(count, 1 if count < self.n_components else -1) for count in self.fits]
            moves.sort(key=lambda move: abs(move[0] - leader))
        for count, direction in moves:
            is_open = count <= self._allowed(count) if direction > 0 else count > 1
            if is_open and count in self.fits and (count, direction) not in self._explored:
                return count, direction
        return None
