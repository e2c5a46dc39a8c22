"""``proxfuse pursue``."""

from ..options import Pursue
from ..outcome import Outcome
from .labels import fitted


def run(options: Pursue) -> Outcome:
    """Fit ``SubspacePursuit`` to a file."""
    from ... import SubspacePursuit

    try:
        dims = [int(part) for part in options.dim.split(",")]
    except ValueError:
        raise ValueError(
            f"--dim takes whole numbers, like 3 or 2,2,4, not {options.dim!r}."
        ) from None
    model = SubspacePursuit(
        n_clusters=options.clusters,
        dim=dims if len(dims) > 1 else dims[0],
        lam=options.lam,
        affine=options.affine,
        random_state=options.seed,
        n_jobs=options.jobs,
    )
    return fitted("Subspace pursuit", model, options)
