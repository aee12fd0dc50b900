"""CPU time and peak memory of default fits to large simulated studies.

Run `python -m benchmarks.scale` on an idle Linux machine. Each case runs in a separate process.
"""

import argparse
import resource
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np

import ppl_models as ppl
from benchmarks.interface_calls import MIXTURE_POPULATION, MVS_POPULATION
from benchmarks.interface_worker import make_problems

# The model, the number of people, the trials of each, and the problems that these are drawn from.
_CASES = {
    "1000x200": ("cpt+mvs", 1000, 200, 200),
    "10000x50": ("cpt+mvs", 10_000, 50, 50),
    "1500x4": ("cpt", 1500, 4, 60),
}


def _measure_case(case: str) -> str:
    warnings.simplefilter("ignore")
    theories, people, trials, problem_count = _CASES[case]
    model, rng = ppl.ChoiceModel(theories), np.random.default_rng(0)
    rows = np.concatenate([np.sort(rng.permutation(problem_count)[:trials]) for _ in range(people)])
    problems = make_problems(problem_count).iloc[rows].assign(person=np.arange(len(rows)) // trials)
    omitted = () if "mvs" in theories else MVS_POPULATION
    population = {name: pair for name, pair in MIXTURE_POPULATION.items() if name not in omitted}
    study = ppl.read_choices(model.simulate(problems, population=population, seed=1))
    del problems
    model.fit(study.frame[:600], draws=4, progress=False)  # loads the compiled code
    start = time.process_time()
    fit = model.fit(study, seed=1, cores=1, progress=False)
    minutes = (time.process_time() - start) / 60
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    return f"{case}, {theories}: {minutes:.1f} CPU minutes, {gigabytes:.2f} GB. {fit.verdict}"


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.scale", description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=_CASES, default=list(_CASES))
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as executor:
        for case in parser.parse_args().cases:
            print(executor.submit(_measure_case, case).result(), flush=True)


if __name__ == "__main__":
    main()
