"""Evaluate model selection. Run `python -m benchmarks.selection`, for about half an hour.

`paper` compares the scores of D_EER and E_EER with Table D.8, `truth` counts how often the true
model is selected, and `priors` compares the default priors with the paper's on held-out choices.
"""

import argparse
import warnings
from collections import Counter
from functools import partial

import numpy as np
import pandas as pd

import ppl_models as ppl
from benchmarks import real_data
from ppl_models.data.choices import get_lottery_columns

TABLE_D8 = {
    "cpt+mvs+eut": 0.675,
    "cpt+mvs": 0.675,
    "cpt+eut": 0.665,
    "mvs+eut": 0.642,
    "cpt": 0.665,
    "mvs": 0.641,
    "eut": 0.561,
}
TABLE_D8_E_EER = dict(zip(TABLE_D8, (0.758, 0.759, 0.746, 0.741, 0.748, 0.744, 0.713), strict=True))
# Median and SD between people, from the fit of CPT + MVS to D_EER. EUT borrows CPT's alpha and tau.
_ALPHA, _TAU = (np.exp(-0.14), 0.13), (np.exp(-0.01), 0.34)
POPULATIONS = {
    "cpt": {
        "alpha": _ALPHA,
        "gamma": (np.exp(-1.39), 0.70),
        "delta": (np.exp(-0.29), 0.34),
        "lambda": (np.exp(0.04), 0.35),
        "cpt_tau": _TAU,
    },
    "mvs": {"beta_v": (-0.030, 0.044), "beta_s": (0.0038, 0.0031), "mvs_tau": (np.exp(0.6), 0.36)},
    "eut": {"rho": _ALPHA, "eut_tau": _TAU},
}
compare = partial(ppl.compare, progress=False)


def compare_with_paper() -> None:
    raw_log = ppl.datasets.erev2010_sampling(real_data.DATA_DIRECTORY)
    cases = ((real_data.load_erev(described=True), TABLE_D8), (raw_log, TABLE_D8_E_EER))
    for choices, published in cases:
        result = compare(choices, priors="paper", repeats=3, seed=1)
        differences = result.table["lcv"] - result.table["theories"].map(published)
        print(f"{result}\nLess Table D.8: {differences.min():.4f} to {differences.max():.4f}")
        print(result.fit.classes(), ppl.problem_agreement(result).head(2), sep="\n", flush=True)


def count_true_selections() -> None:
    frame = ppl.read_choices(real_data.load_erev(described=True)).frame
    problems = frame[["person", *get_lottery_columns(frame)]]
    for name in ("cpt", "mvs", "eut", "cpt+mvs"):
        population = {k: v for theory in name.split("+") for k, v in POPULATIONS[theory].items()}
        shares = {"cpt": 0.555, "mvs": 0.445} if "+" in name else None
        simulate = partial(ppl.ChoiceModel(name).simulate, population=population, shares=shares)
        results = [compare(simulate(problems, seed=seed), seed=seed) for seed in range(1, 6)]
        selected = Counter(result.selected for result in results)
        converged = sum(result.converged for result in results)
        print(
            f"Simulated from {name}: selected {dict(selected)}; {converged} converged", flush=True
        )


def compare_priors() -> None:
    data = {
        "D_EER": real_data.load_erev(described=True),
        "E_EER": real_data.load_erev(described=False),
        "Rieskamp": real_data.load_rieskamp(),
    }
    for name, choices in data.items():
        default, paper = (compare(choices, priors=p, seed=1).elpds for p in ("default", "paper"))
        gains = {
            model: (default[model].elpd_i - paper[model].elpd_i).to_numpy() for model in default
        }
        rows = {
            model: (gain.sum(), np.sqrt(len(gain)) * gain.std(ddof=1))
            for model, gain in gains.items()
        }
        table = pd.DataFrame(rows, index=["default less paper", "standard error"])
        print(f"{name}, elpd\n{table.round(1).to_string()}", flush=True)


def main() -> None:
    checks = {"paper": compare_with_paper, "truth": count_true_selections, "priors": compare_priors}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--checks", nargs="+", choices=checks, default=list(checks))
    warnings.simplefilter("ignore", ppl.ModelWarning)
    for name in parser.parse_args().checks:
        checks[name]()


if __name__ == "__main__":
    main()
