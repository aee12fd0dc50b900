"""Time the default model comparison on D_EER, on one core and on two.

Run `python -m benchmarks.competition` on an idle machine. It excludes compilation.
"""

import time
import warnings

import pandas as pd

import ppl_models as ppl
from benchmarks import real_data


def main() -> None:
    warnings.simplefilter("ignore")
    table = real_data.load_erev(described=True)
    ppl.compare(table.head(200), max_sweeps=100, progress=False)  # compiles
    runs = []
    for seed in (1, 2, 3):
        for cores in (1, 2):
            wall, cpu = time.perf_counter(), time.process_time()
            ppl.compare(table, seed=seed, cores=cores, progress=False)
            runs.append((seed, cores, time.perf_counter() - wall, time.process_time() - cpu))
    timings = pd.DataFrame(runs, columns=["seed", "cores", "wall", "cpu"])
    print(timings.round(1).to_string(index=False))
    wall_times = timings.pivot_table("wall", "seed", "cores")
    print(
        f"Two cores are {(wall_times[1] / wall_times[2]).median():.2f}x as fast as one", flush=True
    )


if __name__ == "__main__":
    main()
