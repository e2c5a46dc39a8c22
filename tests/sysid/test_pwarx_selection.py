"""The rules that choose among validated models, on made-up errors."""

import numpy as np
import pytest

from proxfuse.problems.models.hinges import Hinges
from proxfuse.problems.sysid.dynamics.committee import members
from proxfuse.problems.sysid.dynamics.few_hinges import sufficient
from proxfuse.problems.sysid.dynamics.ranking import in_order, is_close_call
from proxfuse.problems.sysid.dynamics.validation import Family, Validated
from proxfuse.problems.sysid.lags import Lags


def candidate(size, free, medium=None, na=2, reach=1):
    family = Family("continuous" if size else "linear", Lags(na, (1,), (1,), ("y",), ("u",)))
    model = Hinges(np.zeros((1, na + 2)), np.zeros((size, na + 2)), np.zeros((size, 1)))
    errors = np.ones((4, 2, 1))
    errors[:, 0, 0], errors[:, 1, 0] = medium or free, free
    return Validated(family, size > 0, (model,) * 4, errors, np.full(4, reach))


@pytest.mark.parametrize(
    ("error", "winner", "is_close"),
    [(0.1, 0, False), (0.095, 0, True), (0.09, 2, True), (0.07, 2, False)],
)
def test_a_small_lead_is_a_close_call(error, winner, is_close):
    rivals = [candidate(0, 0.1), candidate(2, error)]
    assert in_order(rivals)[0].size == winner
    assert is_close_call(rivals) == is_close


def test_a_model_that_runs_away_in_step_tests_needs_a_larger_lead():
    tame = candidate(2, 0.1)
    assert in_order([tame, candidate(4, 0.08, reach=2)])[0].size == 4
    assert in_order([tame, candidate(4, 0.08, reach=np.nan)])[0] is tame
    assert in_order([tame, candidate(4, 0.02, reach=np.inf)])[0].size == 4


def test_few_hinges_give_way_to_a_steady_gain_but_not_to_fitted_drift():
    steady = [candidate(10, 0.01), candidate(2, 0.016), candidate(0, 0.15)]
    assert sufficient(steady) is None
    drifting = [candidate(10, 0.01, 3e-4), candidate(2, 0.016, 5e-4), candidate(0, 0.15, 5e-3)]
    assert sufficient(drifting) is drifting[1]


def test_a_committee_holds_no_poorer_and_no_clearly_worse_models():
    best, richer = candidate(6, 0.1), candidate(10, 0.105, na=4)
    others = [candidate(2, 0.101), candidate(6, 0.101, na=1), candidate(8, 0.2)]
    assert {id(member) for member in members([best, *others, richer])} == {id(best), id(richer)}
