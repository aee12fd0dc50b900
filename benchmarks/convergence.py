"""Whether default fits of the public data converge, and in how many CPU seconds.

Run `python -m benchmarks.convergence`. It uses only the documented interface, so it also runs on
other releases. `--without` leaves one step out of the sampler, to show what it contributes.
"""

import argparse
import time
import warnings
from collections.abc import Callable
from functools import partial
from importlib import import_module
from typing import Any

import ppl_models as ppl
from benchmarks.real_data import DATA_DIRECTORY

_LOADERS: dict[str, Callable[..., Any]] = {
    "D_EER": partial(ppl.datasets.gloeckner2016, where={"exp": 5, "description": 1}),
    "E_EER": ppl.datasets.erev2010_sampling,
    "Rieskamp": ppl.datasets.rieskamp2008,
    "Frey": ppl.datasets.frey2015,
    "NARPS": ppl.datasets.narps2019,
}


def _remove_step(name: str) -> None:
    module: Any = import_module("ppl_models.choice.sampler.chain")
    list_steps = module.list_steps
    module.list_steps = lambda state: [step for step in list_steps(state) if step.__name__ != name]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", nargs="+", choices=_LOADERS, default=list(_LOADERS))
    parser.add_argument("--theories", nargs="+", default=["cpt", "cpt+mvs"])
    parser.add_argument("--seeds", nargs="+", type=int, default=[1, 2, 3])
    parser.add_argument("--max-sweeps", type=int, default=500_000)
    parser.add_argument("--without", choices=["run_scale_moves", "run_random_walks"])
    options = parser.parse_args()
    if options.without:
        _remove_step(options.without)
    warnings.simplefilter("ignore")
    for theories in options.theories:
        for name in options.data:
            choices, model = _LOADERS[name](DATA_DIRECTORY), ppl.ChoiceModel(theories)
            model.fit(choices, seed=0, draws=4, chains=2, cores=1, progress=False)  # to compile
            for seed in options.seeds:
                start_time = time.process_time()
                fit = model.fit(
                    choices, seed=seed, cores=1, max_sweeps=options.max_sweeps, progress=False
                )
                seconds, sweeps = (
                    time.process_time() - start_time,
                    fit.idata["sample_stats"].attrs["sweeps"],
                )
                print(
                    name,
                    theories,
                    seed,
                    f"{seconds:.1f} s, {sweeps:,} sweeps.",
                    fit.verdict,
                    flush=True,
                )


if __name__ == "__main__":
    main()
