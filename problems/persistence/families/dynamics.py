"""Saved models of dynamic systems."""

from dataclasses import replace

import numpy as np

from ..plain import Saved

ESTIMATORS = ("PWARX",)
RECORDS: dict[str, tuple[str, ...]] = {
    "sysid.dynamics.identified": ("Identified",),
    "sysid.dynamics.model": ("Dynamics",),
    "sysid.dynamics.uncertainty": ("ErrorQuantiles",),
    "sysid.dynamics.verdict": ("CandidateScore", "Verdict"),
    "sysid.lags": ("Lags",),
}


def migrate(model: Saved) -> None:
    """Bring an estimator of format 1 or 2 to today's attributes."""
    from ...sysid.dynamics.identified import Identified
    from ...sysid.dynamics.model import Dynamics
    from ...sysid.lags import brief
    from ..values import build

    if model.type != "PWARX":
        return
    fitted, old = model.fitted, model.fitted["model_"]
    parts = old["dynamics"].fields
    if "law" in parts:
        dynamics = Dynamics.of(parts["law"][None])
        dynamics = replace(dynamics, gates=parts["gates"], gains=parts["gains"])
    else:
        dynamics = Dynamics.of(parts["laws"], parts["scores"])
    lags, cells = build(old["lags"]), dynamics.cells()
    new = Identified(lags, build(old["scaling"]), dynamics, cells, None)
    # Those formats list every cell as a mode. A mode's score tells which cell it is.
    active = (cells[:, None] >> np.arange(len(dynamics.gates))) & 1
    scores = dynamics.scores if len(dynamics.scores) else active @ dynamics.gates
    features, laws = lags.scalings(new.scaling)[0], old["laws"]
    offsets = laws["score_intercept"] + laws["score_coef"] @ features.centre
    saved = np.column_stack([laws["score_coef"] * features.scale, offsets])
    order = [np.abs(scores - score).max(axis=1).argmin() for score in saved]
    candidates = [candidate.fields for candidate in fitted["candidates_"]]
    arx_fits = [c["fit"] for c in candidates if c["kind"] == "linear" and not c["is_refined"]]
    fitted.update(
        model_=replace(new, cells=cells[order]),
        standard_errors_=old["standard_errors"],
        output_shape_=fitted["intercept_"].shape[1:],
        nk_=brief(lags.nk),
        lam_=next(c.get("lam") for c in candidates if c["is_chosen"]),
        arx_fit_=max(arx_fits, default=None),
        notes_=(),
        **dict.fromkeys(["dt_", "horizon_", "verdict_", "error_quantiles_"]),
    )
    for candidate in candidates:
        del candidate["on_inputs"]
        candidate.pop("lam", None)
    for name in ("coef_", "intercept_", "regions_"):
        del fitted[name]
