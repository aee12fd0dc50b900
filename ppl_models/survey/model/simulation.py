"""Simulated answers."""

import numpy as np
import pandas as pd
from numpy.random import Generator

from custom_ops.survey.compiled import compute_risk_aversion
from ppl_models.arrays import FloatArray
from ppl_models.data.survey_answers import PRICE_STEPS, SIMULATED, Survey, validate_game
from ppl_models.errors import require_count
from ppl_models.survey.model.pairs import compute_price, draw_pairs


def simulate_survey(
    parameters: FloatArray, people: int, *, tosses: int, prize: float, link: bool, rng: Generator
) -> Survey:
    """Draw answers from eq. 2 at five `parameters`. Without `link`, shuffle z between people."""
    tosses, prize = validate_game(tosses, prize)
    pi, p = draw_pairs(np.tile(parameters, (require_count("people", people), 1)), rng).T
    z = compute_risk_aversion(pi, p)
    if not link:
        z = rng.permutation(z)
        p = compute_price(pi, z)
    columns = {
        "heads": rng.binomial(tosses, pi),
        "price": rng.binomial(PRICE_STEPS, p) * (tosses * prize) / PRICE_STEPS,
        "source": SIMULATED,
        "true_pi": pi,
        "true_p": p,
        "true_z": z,
    }
    return Survey(pd.DataFrame(columns), tosses, prize)
