import numpy as np
import pytest

import ppl_models as ppl
from ppl_models.data.lottery_columns import extract_lotteries
from tests.support.reference_implementation import table

# Table F.12: the mean, variance and third moment of a and of b in each problem's first variant.
PRINTED = {
    1: (7.50, 8.25, -12.00, 3.60, 32.64, 276.43),
    2: (7.75, 50.19, 406.41, 5.20, 7.36, -23.42),
    3: (8.75, 1.69, -0.47, 6.25, 33.19, -2.16),
    4: (4.00, 34.00, 378.00, 4.00, 9.60, 0.00),
    5: (4.50, 9.45, 16.20, 4.50, 2.85, -3.30),
    6: (-5.00, 0.50, 0.00, -9.00, 54.00, -300.00),
    7: (-5.50, 10.25, 36.00, -7.50, 24.25, -135.00),
    8: (-4.50, 6.75, -3.75, -7.00, 51.00, -42.00),
    9: (-4.50, 9.45, -16.20, -4.50, 2.85, 3.30),
    10: (-4.00, 34.00, -378.00, -4.00, 9.60, 0.00),
}


def make_lotteries(*problems):
    return extract_lotteries(table([("p", "a", a, b) for a, b in problems]))


def test_moments_match_table_f12():
    problems = ppl.example_lotteries()
    moments = extract_lotteries(problems).moments.reshape(6, -1).T
    assert len(problems) == 30
    for name, found in zip(problems["problem"], moments, strict=True):
        number, step = int(name[:-1]), "abcd".index(name[-1])
        shift = step if number <= 5 else -step
        printed = np.add(PRINTED[number], [shift, 0, 0, shift, 0, 0])
        np.testing.assert_allclose(found, printed, atol=0.00501, err_msg=name)


@pytest.mark.parametrize("sign", [1, -1])
def test_tail_probabilities_end_at_exactly_zero_and_one(sign):
    assert 0.7 + 0.2 + 0.1 != 1
    a = [(3 * sign, 0.7), (2 * sign, 0.2), (sign, 0.1)]
    tail, beyond = make_lotteries((a, [(0, 1)])).tail_probabilities
    assert (tail[0, 0].max(), beyond[0, 0].min()) == (1, 0)


def test_a_rounding_residue_is_not_an_outcome():
    found = make_lotteries(([(1, 0.7), (2, 0.3), (900, 1 - 0.7 - 0.3)], [(0, 1)]))
    assert found.outcomes.max() == 2


@pytest.mark.parametrize(
    ("problems", "mixed"),
    [
        ([([(1, 1)], [(2, 1)]), ([(-1, 1)], [(0, 1)])], False),
        ([([(1, 1), (-5, 0)], [(2, 1)])], False),
        ([([(1, 1)], [(-2, 1)])], True),
        ([([(1, 0.5), (-1, 0.5)], [(0, 1)])], True),
    ],
)
def test_a_mixed_problem_holds_a_possible_gain_and_a_possible_loss(problems, mixed):
    assert make_lotteries(*problems).has_mixed_problem == mixed


def test_the_payoff_scale_ignores_endowments_jackpots_and_repeats():
    def compute_scale(shift, largest, repeats):
        gaps = [4] * repeats + [10, largest]
        return make_lotteries(*[([(shift + gap, 1)], [(shift, 1)]) for gap in gaps]).payoff_scale

    assert (
        compute_scale(0, 20, 1)
        == compute_scale(1000, 20, 1)
        == compute_scale(0, 1e7, 1)
        == compute_scale(0, 20, 9)
        == 10
    )
