"""Problems whose unknown is an image or a matrix."""

import runpy
from functools import partial
from pathlib import Path

import cvxpy as cp
import numpy as np
import pylops
import pyproximal
import scipy.sparse as sp
from peers.pyproximal_solvers import primal_dual

import proxfuse as pf
from proxfuse import problems

from .case import Case

BASELINES = Path(__file__).parents[3] / "shared" / "baselines.py"


def low_rank(seed, estimator=False):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(1000, 10)) @ rng.normal(size=(10, 500))
    X += rng.uniform(-20, 20, X.shape) * (rng.random(X.shape) < 0.1)
    lam, inexact_alm = len(X) ** -0.5, runpy.run_path(BASELINES)["inexact_alm"]

    def model():
        E = cp.Variable(X.shape)
        return E, cp.Problem(cp.Minimize(cp.normNuc(X - E) + lam * cp.sum(cp.abs(E))))

    return Case(
        partial(problems.robust_pca_problem, X),
        model,
        {"inexact ALM": lambda case, stopwatch: stopwatch.best(lambda: inexact_alm(X, lam))},
        run=(lambda: problems.RobustPCA().fit(X).errors_) if estimator else None,
    )


def photograph():
    """scikit-image's photograph of a man with a camera, halved, with its darkest parts at zero."""
    from skimage.data import camera

    return np.clip(camera().reshape(256, 2, 256, 2).mean(axis=(1, 3)) / 225 - 30 / 225, 0, 1)


def variation(x, side, isotropic):
    same, step = sp.eye(side), sp.eye(side, k=1) - sp.diags(1.0 * (np.arange(side) < side - 1))
    slopes = cp.vstack([sp.kron(step, same) @ x, sp.kron(same, step) @ x])
    return cp.sum(cp.norm(slopes, 2, axis=0) if isotropic else cp.abs(slopes))


def denoising(seed, lam=0.2):
    image = photograph() + np.random.default_rng(seed).normal(0, 0.1, (256, 256))

    def penalty():
        return pyproximal.L21(2, lam), pylops.Gradient(image.shape, kind="forward")

    def model():
        x = cp.Variable(image.size)
        objective = cp.sum_squares(x - image.ravel()) + lam * variation(x, len(image), True)
        return x, cp.Problem(cp.Minimize(objective))

    return Case(
        lambda: pf.Problem(image.shape, pf.LeastSquares(None, image), [pf.Term(*penalty())]),
        model,
        {
            "pyproximal": primal_dual(
                lambda: (pyproximal.L2(b=image.ravel(), sigma=2.0), *penalty())
            )
        },
    )


def deblurring(seed, isotropic, lam=0.003):
    bell = np.exp(-(np.arange(-4, 5) ** 2) / 4)
    bell, shape, size = bell / bell.sum(), (256, 256), 256**2

    def parts():
        blur = pylops.signalprocessing.Convolve2D(shape, np.outer(bell, bell), offset=(4, 4))
        norm = pyproximal.L21(2, lam) if isotropic else pyproximal.L1(lam)
        return blur, norm, pylops.Gradient(shape, kind="forward"), pyproximal.Box(0.0)

    y = parts()[0] @ photograph() + np.random.default_rng(seed).normal(0, 0.01, shape)

    def declare():
        blur, norm, gradient, box = parts()
        return pf.Problem(shape, pf.LeastSquares(blur, y), [pf.Term(norm, gradient), pf.Term(box)])

    def stacked():
        blur, norm, gradient, box = parts()
        both = pyproximal.VStack([pyproximal.L2(b=y.ravel(), sigma=2.0), norm], [size, 2 * size])
        return box, both, pylops.VStack([blur, gradient])

    def model():
        x, band = cp.Variable(size), sp.diags(bell, range(-4, 5), shape)
        fit = cp.sum_squares(band @ cp.reshape(x, shape, "C") @ band - y)
        return x, cp.Problem(cp.Minimize(fit + lam * variation(x, 256, isotropic)), [x >= 0])

    return Case(declare, model, {"pyproximal": primal_dual(stacked, (30.0, 10.0))}, tol=1e-4)


CASES = {
    "low-rank": ("Low rank plus sparse, 1,000 × 500, by the spec", low_rank),
    "robust-pca": ("The same by `RobustPCA`", partial(low_rank, estimator=True)),
    "denoising": ("Isotropic TV denoising, 256 × 256", denoising),
    "deblurring-isotropic": ("Isotropic TV deblurring, x ≥ 0", partial(deblurring, isotropic=True)),
    "deblurring-anisotropic": ("Anisotropic", partial(deblurring, isotropic=False)),
}
