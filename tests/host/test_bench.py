"""The benchmarks' verdicts. No test here measures a time."""

import pytest
from measure import Result, Row
from table import print_table


@pytest.mark.parametrize("value, noise, outcome, status", [
    (1.00, 0.01, "met", 0),
    (1.07, 0.01, "missed", 1),
    (1.07, 0.20, "inconclusive", 3),
    (1.01, 0.20, "inconclusive", 3),
])
def test_noise_never_helps_a_row_to_pass(capsys, value, noise, outcome, status):
    assert print_table([Row("work", "", "", Result(value, noise, "{:.2f}x"), at_most=1.02)]) == status
    assert f"at most 1.02x: {outcome}" in capsys.readouterr().out


def test_a_miss_outranks_noise_and_a_rate_must_be_high():
    noisy, slow = (Row("", "", "", Result(90, noise, "{}"), at_least=100) for noise in (20, 1))
    assert (print_table([noisy]), print_table([noisy, slow])) == (3, 1)
