"""The parts of a problem as Dask futures. Dask schedules, moves and recomputes them."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..arrays import Array, indices
from ..problem import Problem
from .worker import Shard


class Pool:
    """A `Shard` on a worker for each part, and which part holds each end of the cut edges."""

    def __init__(self, client: Any, parts: Iterable[Any], edges: ArrayLike) -> None:
        from dask import config, is_dask_collection

        self.client, self.workers, problems = client, list(client.nthreads()), []
        for number, part in enumerate(parts):
            if is_dask_collection(part):
                problems.append(client.compute(part, **self._placement(number)))
                continue
            # Unlike scattered data, a task's argument survives the loss of its worker.
            with config.set({"distributed.admin.large-graph-warning-threshold": "1 TB"}):
                problems.append(self._submit(number, _checked, part))
        self.shapes = client.gather([self._submit(n, _shape, p) for n, p in enumerate(problems)])
        if len({shape[1:] for shape in self.shapes}) != 1:
            raise ValueError(f"The parts need unknowns with rows alike, not shapes {self.shapes}.")
        starts = np.cumsum([0, *(shape[0] for shape in self.shapes)])
        ends = indices(np.ravel(edges), "edges", starts[-1]).reshape(-1, 2)
        self.part_of = np.searchsorted(starts, ends, side="right") - 1
        self.width = int(np.prod(self.shapes[0][1:]))
        self.shards = [
            self._submit(number, Shard, problem, ends[self.part_of == number] - starts[number])
            for number, problem in enumerate(problems)
        ]

    def _placement(self, number: int) -> dict[str, Any]:
        if not self.workers:
            return {}
        return {"workers": [self.workers[number % len(self.workers)]], "allow_other_workers": True}

    def _submit(self, number: int, function: Callable[..., Any], *args: Any) -> Any:
        return self.client.submit(function, *args, pure=False, **self._placement(number))

    def each(
        self,
        function: Callable[..., Any],
        states: Sequence[Any],
        *args: Any,
        ends: Sequence[Array] = (),
    ) -> list[Any]:
        """Call ``function(shard, state, *ends, *args)`` for each part, with its own ends' rows."""
        return [
            self._submit(n, function, shard, state, *(a[self.part_of == n] for a in ends), *args)
            for n, (shard, state) in enumerate(zip(self.shards, states, strict=True))
        ]

    def joined(self, rows: Iterable[Array]) -> Array:
        """Put each part's rows at its ends into an array of shape (n_cut, 2, width)."""
        ends = np.empty((*self.part_of.shape, self.width))
        for number, values in enumerate(rows):
            ends[self.part_of == number] = values
        return ends


def _checked(part: Any) -> Problem:
    if not (isinstance(part, Problem) and part.convex and len(part.unknowns.parts) == 1):
        raise ValueError(f"Each part must be a convex Problem with one unknown, not {part!r}.")
    return part


def _shape(part: Any) -> tuple[int, ...]:
    return tuple(_checked(part).unknowns.parts[0].shape)
