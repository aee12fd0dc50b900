"""Check by simulation that the samplers are calibrated. All data are simulated.

The table, the figure and the exit code cover every study saved in --out, so studies can be run one
at a time. The exit code is 1 if a study is rejected, or if the broken one is not.
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.calibration import broken, figure, ranks
from benchmarks.calibration.ranks import Ranks
from benchmarks.calibration.studies import PLANS

TITLES = {name: plan.title for name, plan in PLANS.items()} | {broken.NAME: broken.TITLE}


def _run_named_study(name: str, replications: int, **options: int) -> Ranks:
    if name == broken.NAME:
        return broken.run_study(replications, **options)
    return ranks.run_study(
        PLANS[name].study, replications, thinning=PLANS[name].thinning, **options
    )


def _summarize_study(result: Ranks) -> dict[str, object]:
    worst, p = min(result.p_values.items(), key=lambda pair: pair[1])
    # All ranks but the two at the ends are 95% of them.
    is_covered = (result.ranks > 0) & (result.ranks < ranks.RANK_VALUES - 1)
    return {
        "replications": len(result.ranks),
        "quantities": len(result.quantities),
        "p": f"{p:.2g}",
        "result": f"rejected: {worst}" if result.is_rejected else "passes",
        "coverage": f"{is_covered.mean():.3f}",
        "min median ESS": round(np.median(result.ess, axis=0).min()),
        "CPU seconds": f"{result.cpu_seconds:.0f}",
    }


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.calibration", description=__doc__)
    add = parser.add_argument
    add("--studies", nargs="*", choices=TITLES, default=list(TITLES), help="none: only redraw")
    add("--replications", type=int, default=200)
    add("--seed", type=int, default=1)
    add("--cores", type=int, default=1, help="the ranks do not depend on it")
    add("--out", type=Path, default=Path("build/calibration"), help="for ranks and the figure")
    options = parser.parse_args(arguments)
    if min(options.replications, options.cores) < 1:
        parser.error("--replications and --cores must be at least 1.")

    options.out.mkdir(parents=True, exist_ok=True)
    paths = {name: options.out / f"{name}.npz" for name in TITLES}
    for name in options.studies:
        print(f"Running {name}", flush=True)
        _run_named_study(name, options.replications, seed=options.seed, cores=options.cores).save(
            paths[name]
        )
    results = {name: Ranks.load(path) for name, path in paths.items() if path.exists()}
    if not results:
        parser.error(f"{options.out} holds no ranks.")
    print(pd.DataFrame(map(_summarize_study, results.values()), index=list(results)).to_string())
    figure.draw_figure(
        {TITLES[name]: result for name, result in results.items()}, options.out / "calibration.png"
    )
    return int(any(result.is_rejected != (name == broken.NAME) for name, result in results.items()))


if __name__ == "__main__":
    sys.exit(main())
