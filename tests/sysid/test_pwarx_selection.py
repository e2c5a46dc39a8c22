"""The rules that choose among validated models, on made-up errors."""

import numpy as np

from proxfuse.problems.sysid.dynamics.committee import members
from proxfuse.problems.sysid.dynamics.refitting import _sufficient
from proxfuse.problems.sysid.dynamics.selection import _in_order
from proxfuse.problems.sysid.dynamics.validation import Family, Validated
from proxfuse.problems.sysid.hinges import Hinges
from proxfuse.problems.sysid.lags import Lags


def candidate(size, free, medium=None, na=2):
    family = Family("continuous" if size else "linear", Lags(na, (1,), (1,), ("y",), ("u",)))
    model = Hinges(np.zeros((1, na + 2)), np.zeros((size, na + 2)), np.zeros((size, 1)))
    errors = np.ones((4, 2, 1))
    errors[:, 0, 0], errors[:, 1, 0] = medium or free, free
    return Validated(family, size > 0, (model,) * 4, errors)


def test_a_small_lead_counts_only_if_the_folds_agree():
    linear = candidate(0, 0.1)
    assert _in_order([linear, candidate(2, 0.09)])[0].size == 2
    assert _in_order([linear, candidate(2, [0.06, 0.135, 0.06, 0.135])])[0].size == 0
    assert _in_order([linear, candidate(2, [0.04, 0.12, 0.04, 0.12])])[0].size == 2


def test_few_hinges_give_way_to_a_steady_gain_but_not_to_fitted_drift():
    steady = [candidate(10, 0.01), candidate(2, 0.016), candidate(0, 0.15)]
    assert _sufficient(steady) is None
    drifting = [candidate(10, 0.01, 3e-4), candidate(2, 0.016, 5e-4), candidate(0, 0.15, 5e-3)]
    assert _sufficient(drifting) is drifting[1]


def test_a_committee_holds_no_poorer_and_no_clearly_worse_models():
    best, richer = candidate(6, 0.1), candidate(10, 0.105, na=4)
    others = [candidate(2, 0.101), candidate(6, 0.101, na=1), candidate(8, 0.2)]
    assert {id(member) for member in members([best, *others, richer])} == {id(best), id(richer)}
