"""Effective draws per CPU second of ppl-models, nutpie, Stan and JAGS on the same posteriors.

Run it on an idle machine, with the public data in PPL_MODELS_DATA, CmdStan's directory in CMDSTAN
and `jags` on the path. For conda-forge's CmdStan, activate its environment, which has the compiler
it needs. Each cell is saved as it ends, and a saved cell is not run again.
"""

import argparse
import json
import multiprocessing
import os
import shutil
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

import pandas as pd

import ppl_models as ppl
from benchmarks import real_data
from benchmarks.peers import BUILD
from benchmarks.peers.cell import SAMPLERS, measure_sampler
from benchmarks.peers.study import Study
from benchmarks.peers.tables import format_report

DATA: dict[str, Callable[[], pd.DataFrame]] = {
    "d_eer": partial(real_data.load_erev, described=True),
    "e_eer": partial(real_data.load_erev, described=False),
    "rieskamp": real_data.load_rieskamp,
    "frey": real_data.load_frey,
    "narps": real_data.load_narps,
}
CASES = [f"{data}-{model}" for model in ("cpt", "cpt+mvs") for data in DATA]
CASES += [f"{case}-independent" for case in CASES]


def build_study(case: str) -> Study:
    data, model, *independent = case.split("-")
    table = DATA[data]()
    spec = ppl.ChoiceModel(model).specify(ppl.read_choices(table))
    return Study(table, model, spec.assumed, spec.scale, is_correlated=not independent)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.peers", description=__doc__)
    parser.add_argument("--cases", nargs="+", choices=CASES, default=CASES)
    parser.add_argument("--samplers", nargs="+", choices=SAMPLERS, default=SAMPLERS)
    parser.add_argument("--minutes", type=float, default=15, help="of CPU time, for a peer's cell")
    parser.add_argument("--seeds", type=int, default=3, help="of ours; a peer runs once")
    parser.add_argument("--out", type=Path, default=BUILD / "peers")
    options = parser.parse_args()
    if not (options.minutes > 0 and options.seeds > 0):
        parser.error("--minutes and --seeds must be positive.")
    if any("stan" in name for name in options.samplers) and "CMDSTAN" not in os.environ:
        parser.error("Set CMDSTAN to CmdStan's directory, or leave Stan out with --samplers.")
    if "jags" in options.samplers and not shutil.which("jags"):
        parser.error("Install JAGS, or leave it out with --samplers.")
    return options


def main() -> None:
    options, spawn = parse_arguments(), multiprocessing.get_context("spawn")
    options.out.mkdir(parents=True, exist_ok=True)
    paths = {(c, s): options.out / f"{c}.{s}.json" for c in options.cases for s in SAMPLERS}
    for (case, sampler), path in paths.items():
        # Centring helps only with an informative likelihood, so elsewhere it is off by default.
        is_default = case.startswith("narps") or not sampler.endswith("_centred")
        is_requested = is_default if options.samplers is SAMPLERS else sampler in options.samplers
        is_supported = sampler != "jags" or case.endswith("independent")  # it has no LKJ prior
        if is_requested and is_supported and not path.exists():
            print(f"{case}: {sampler}", file=sys.stderr, flush=True)
            arguments = (sampler, build_study(case), options.minutes, options.seeds, time.time())
            with ProcessPoolExecutor(1, mp_context=spawn) as process:
                path.write_text(
                    json.dumps(process.submit(measure_sampler, *arguments).result(), indent=1)
                )
    cells = {
        case: {
            s: json.loads(paths[case, s].read_text()) for s in SAMPLERS if paths[case, s].exists()
        }
        for case in options.cases
    }
    print(format_report(cells, SAMPLERS))


if __name__ == "__main__":
    main()
