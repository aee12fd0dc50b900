"""Effective draws per CPU second of each response type: the default fit against nutpie.

Both sample CPT on the same simulated study. nutpie runs on `to_pymc(marginal=True)`.
"""

import argparse
import time
import warnings

import pandas as pd

import ppl_models as ppl
from benchmarks.peers.measure import compute_metrics, run_peer
from benchmarks.peers.with_nutpie import start_sampling
from benchmarks.responses.designs import build_designs, simulate_answers


def measure_response(design: pd.DataFrame, people_count: int, minutes: float) -> dict[str, object]:
    model = ppl.ChoiceModel("cpt")
    choices = ppl.read_choices(simulate_answers(design, people_count, model))
    model.fit(choices, draws=4, chains=2, cores=1, progress=False)  # compiles
    start = time.process_time()
    fit = model.fit(choices, seed=1, cores=1, progress=False)
    seconds, posterior = time.process_time() - start, fit.idata["posterior"]
    names = [str(name) for name in posterior.data_vars if str(name).endswith(("_mu", "_sigma"))]
    ours = compute_metrics({name: posterior[name].to_numpy() for name in names}, seconds)
    graph = model.to_pymc(choices, marginal=True)
    # The chains start at the posterior's centre, which favours nutpie.
    centre = {name: posterior[name].mean().item() for name in names}
    people = {variable for variable in graph.free_RVs if variable.name not in names}
    peer = run_peer(start_sampling(graph, 1, initial_points=centre, jitter_rvs=people), minutes)
    return {
        "ours": round(ours["rate"], 1),
        "converged": fit.converged,
        "nutpie": round(float(peer.get("rate", "nan")), 2),
        "nutpie converged": peer["converged"],
        "nutpie seconds": round(peer["spent"]),
        "ratio": round(ours["rate"] / float(peer.get("rate", "nan")), 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--responses", nargs="+", help="by default all")
    parser.add_argument("--people", type=int, default=40)
    parser.add_argument("--problems", type=int, default=30, help="and a fifth as many lists")
    parser.add_argument("--minutes", type=float, default=5, help="nutpie's limit of CPU time")
    options = parser.parse_args()
    designs = build_designs(options.problems, [10] * (options.problems // 5), steps=20)
    warnings.simplefilter("ignore")
    for name in options.responses or designs:
        print(name, measure_response(designs[name], options.people, options.minutes), flush=True)


if __name__ == "__main__":
    main()
