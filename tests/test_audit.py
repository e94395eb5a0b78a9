"""A quick, seeded part of `make audit`."""

import pytest

from benchmarks.audit import audit
from benchmarks.audit_cases import CASES

TRIALS = 24


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if case.guaranteed])
def test_a_guaranteed_method_is_not_caught(name):
    assert audit(name, TRIALS // CASES[name].cost, seed=1)["as_expected"]


@pytest.mark.parametrize("name", [name for name, case in CASES.items() if not case.guaranteed])
def test_a_method_without_a_guarantee_is_caught(name):
    assert audit(name, 2 * TRIALS, seed=1)["as_expected"]
