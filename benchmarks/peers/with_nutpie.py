"""A PyMC model under nutpie."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import nutpie
import pandas as pd
import pyarrow as pa
import pymc as pm

from benchmarks.peers.measure import (
    CHAINS,
    MAX_DRAWS,
    NUTS_WARM_UP,
    Peer,
    Reader,
    get_target_accept,
)
from benchmarks.peers.plain_pymc import build_plain_model
from benchmarks.peers.study import Study


def sample_plain_model(study: Study, seed: int, *, centred: bool = False) -> Peer:
    model = build_plain_model(study, centred=centred)
    start = {
        f"{name}_{role}": value
        for role in ("mu", "sigma")
        for name, value in study.free_parameters[role].items()
    }
    people = {variable for variable in model.free_RVs if "_people" in variable.name}
    return start_sampling(model, seed, initial_points=start, jitter_rvs=people)


@contextmanager
def start_sampling(model: pm.Model, seed: int, **start: Any) -> Iterator[Reader]:
    names = [v.name for v in model.free_RVs if v.name.endswith(("_mu", "_sigma", "share"))]
    names += [v.name for v in model.deterministics if "_correlation_" in v.name]
    sampler = nutpie.sample(
        nutpie.compile_pymc_model(model, var_names=names, **start),
        tune=NUTS_WARM_UP,
        draws=MAX_DRAWS,
        chains=CHAINS,
        cores=CHAINS,
        seed=seed,
        target_accept=get_target_accept(mixture="share" in names),
        progress_bar=False,
        blocking=False,
        return_raw_trace=True,
    )

    def build_chain_table(draws: Any, statistics: Any) -> pd.DataFrame:
        columns = {name: draws[name] for name in names}
        if "share" in names:
            columns["share"] = pa.array(draws["share"]).flatten()[::2]
        statistic_names = {"warm_up": "tuning", "work": "n_steps", "diverged": "diverging"}
        columns |= {name: statistics[nutpie_name] for name, nutpie_name in statistic_names.items()}
        return pd.DataFrame({name: np.asarray(column) for name, column in columns.items()})

    def read_chains() -> list[pd.DataFrame]:
        with suppress(TimeoutError):
            sampler.wait(timeout=0.001)  # raises if a chain failed
            raise RuntimeError("nutpie stopped early.")
        return list(map(build_chain_table, *sampler.inspect().get_arrow_trace(), strict=False))

    try:
        yield read_chains
    finally:
        sampler.cancel()
