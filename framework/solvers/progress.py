"""The progress bar of a solve."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from .stopping.optimality import Assessment


@contextmanager
def progress_bar(shown: bool) -> Iterator[Callable[[int, Assessment], None]]:
    """Provide a function that reports each convergence test, on standard error or nowhere."""
    if not shown:
        yield lambda n_iter, verdict: None
        return
    from tqdm.auto import tqdm

    with tqdm(desc="solve") as bar:

        def show(n_iter: int, verdict: Assessment) -> None:
            bar.set_postfix(objective=verdict.objective, error=verdict.error, refresh=False)
            bar.update(n_iter - bar.n)

        yield show
