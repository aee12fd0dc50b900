"""False positives, power and interval width of a within-person effect, over simulated studies.

In each study 30 people accept or reject 120 mixed gambles in each of two conditions. Run
`python -m benchmarks.effects`, for about twenty CPU minutes.
"""

import argparse
import warnings

import numpy as np
import pandas as pd

import ppl_models as ppl

_TERM = "condition[T.second]"
_POPULATION = {
    "alpha": (0.85, 0.1),
    "gamma": (0.7, 0.2),
    "delta": (0.9, 0.2),
    "lambda": (1.7, 0.3),
    "tau": (0.7, 0.4),
}
_SLOPES, _NO_SLOPES = "~ condition", "~ condition + (1 | person)"


def build_design(varies_probability: bool) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    p = rng.choice([0.2, 0.35, 0.5, 0.65, 0.8], 120) if varies_probability else 0.5
    gambles = pd.DataFrame(
        {"a_x1": rng.integers(10, 41, 120), "a_p1": p, "a_x2": -rng.integers(5, 21, 120)}
    )
    gambles = gambles.assign(a_p2=1 - gambles["a_p1"], b_x1=0, b_p1=1)
    return pd.DataFrame({"condition": ["first", "second"]}).merge(gambles, how="cross")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--studies", type=int, default=200)
    parser.add_argument("--cores", type=int)
    parser.add_argument(
        "--vary-probability", action="store_true", help="identifies all of CPT; 50/50 otherwise"
    )
    options = parser.parse_args()
    fixed = {} if options.vary_probability else dict.fromkeys(["alpha", "gamma", "delta"], 1.0)
    default = ppl.ChoiceModel("cpt", fixed=fixed, formulas={"lambda": _SLOPES})
    independent = ppl.ChoiceModel(
        "cpt", fixed=fixed, formulas={"lambda": _NO_SLOPES}, correlated=False
    )
    scenarios = [
        ("default", default, 0.0, 0.3, options.studies),
        ("default", default, -0.3, 0.3, options.studies),
        ("default", default, 0.0, 0.0, options.studies // 5),
        ("no slopes", independent, 0.0, 0.0, options.studies // 5),
        ("no slopes", independent, 0.0, 0.3, options.studies // 5),
    ]
    warnings.simplefilter("ignore")
    for name, model, mean, sd, study_count in scenarios:
        result = ppl.recover(
            default,
            build_design(options.vary_probability),
            population={name: pair for name, pair in _POPULATION.items() if name not in fixed},
            effects={"lambda": {_TERM: (mean, sd)}},
            people=30,
            studies=study_count,
            fitted=model,
            seed=1,
            cores=options.cores,
            progress=False,
        )
        row = result.table.set_index("quantity").loc[f"effect of {_TERM}"]
        print(
            f"{name}, effect {mean:g} with SD {sd:g}, {study_count} studies: "
            f"{row['excludes_zero']:.1%} exclude 0, coverage {row['coverage']:.1%}, "
            f"width {row['width']:.3f}. {result.verdict}",
            flush=True,
        )


if __name__ == "__main__":
    main()
