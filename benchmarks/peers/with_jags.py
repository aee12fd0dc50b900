"""The model under JAGS's command line, with a class for each person as in the paper."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.peers.measure import CHAINS, Reader
from benchmarks.peers.programs import run_processes
from benchmarks.peers.study import PARAMETERS, Study

_ADAPTATION = 100
_BURN_IN_SHARE = 0.2
# The draws so far are written out at each of these lengths.
_LENGTHS = np.unique(np.geomspace(1, 200_000, 600).astype(int) * 5)

_MODEL = """
model {{
  for (k in 1:K) {{
    mu[k] ~ dnorm(mu_mean[k], pow(mu_sd[k], -2))
    sigma[k] ~ dnorm(sigma_mean[k], pow(sigma_sd[k], -2)) T(0,)
    for (i in 1:people) {{ latent[latent_row[k], i] ~ dnorm(mu[k], pow(sigma[k], -2)) }}
  }}
  for (j in 1:n_u) {{
    size[j] <- exp(exp(latent[1, u_person[j]]) * log_size[j])
    u[j] <- size[j] * ifelse(is_loss[j], -exp(latent[4, u_person[j]]), 1)
  }}
  w[1] <- 0
  w[2] <- 1
  for (j in 3:n_w) {{
    w[j] <- ilogit(latent[3, w_person[j]] + exp(latent[2, w_person[j]]) * log_odds[j])
  }}
  for (n in 1:trials) {{
    cpt[n] <- exp(latent[5, person[n]]) * ({terms})
  }}
  {choices}
}}
"""
_ONE_CLASS = "for (n in 1:trials) { chosen[n] ~ dbern(ilogit(cpt[n])) }"
# Indexing by class, in place of `ifelse`, takes JAGS far longer to compile.
_TWO_CLASSES = """
  share ~ dbeta(1, 1)
  for (i in 1:people) { class[i] ~ dcat(c(share, 1 - share)) }
  for (n in 1:trials) {
    mvs[n] <- exp(latent[8, person[n]]) * (moments[n, 1]
      + latent[6, person[n]] * moments[n, 2] + latent[7, person[n]] * moments[n, 3])
    chosen[n] ~ dbern(ilogit(ifelse(class[person[n]] == 1, cpt[n], mvs[n])))
  }
"""


@contextmanager
def start_sampling(study: Study, seed: int) -> Iterator[Reader]:
    with TemporaryDirectory() as temporary:
        directory = Path(temporary)
        _write_files(directory, study, np.random.default_rng(seed))
        with run_processes(
            [["jags", f"{c}.jags"] for c in range(CHAINS)], directory
        ) as raise_if_exited:
            while len(list(directory.glob("*.compiled"))) < CHAINS:
                raise_if_exited()
                time.sleep(0.05)

            def read_chains() -> list[pd.DataFrame]:
                raise_if_exited()
                draws = [_read_draws(directory, c, study.population_names) for c in range(CHAINS)]
                burn_in = _BURN_IN_SHARE * min(map(len, draws))
                rows = [
                    frame.reindex(range(-_ADAPTATION * bool(len(frame)), len(frame)))
                    for frame in draws
                ]
                return [c.assign(warm_up=c.index < burn_in, work=1, diverged=0) for c in rows]

            yield read_chains


def _write_files(directory: Path, study: Study, rng: np.random.Generator) -> None:
    data = study.build_program_data()
    term = "(w[plus[{0}, n]] - w[minus[{0}, n]]) * u[outcome[{0}, n]]"
    terms = " + ".join(term.format(slot + 1) for slot in range(data["slots"]))
    choices = _TWO_CLASSES if study.is_mixture else _ONE_CLASS
    (directory / "model.bug").write_text(_MODEL.format(terms=terms, choices=choices))
    fixed = np.zeros((len(PARAMETERS), data["people"]))
    fixed[data["latent_row"] - 1] = np.nan
    _write_r(directory / "data.R", data | {"latent": fixed, "chosen": np.ones(data["trials"])})
    for c in range(CHAINS):
        start, latent = study.draw_initial_values(rng, centred=True), np.full_like(fixed, np.nan)
        latent[data["latent_row"] - 1] = start.pop("person_values")
        start |= {"latent": latent, ".RNG.seed": rng.integers(2**31)}
        start |= {"class": rng.integers(1, 3, data["people"])} if study.is_mixture else {}
        _write_r(directory / f"{c}.R", start, '".RNG.name" <- "base::Mersenne-Twister"')
        script = ['model in "model.bug"', 'data in "data.R"', "compile", f'parameters in "{c}.R"']
        script += ["initialize", f'samplers to "{c}.compiled"', f"adapt {_ADAPTATION}"]
        script += [f"monitor {name}" for name in ["mu", "sigma"] + ["share"] * study.is_mixture]
        for k, iteration_count in enumerate(np.diff(_LENGTHS, prepend=0)):
            script += [f"update {iteration_count}", f'coda *, stem("{c}_{k:03}_")']
            script += [f'parameters to "{c}_{k:03}.done"']
        (directory / f"{c}.jags").write_text("\n".join(script) + "\n")


def _read_draws(directory: Path, chain: int, population: list[str]) -> pd.DataFrame:
    """Return the draws in the latest complete output file, in the order of the monitors."""
    done = sorted(directory.glob(f"{chain}_*.done"))
    values = (
        np.loadtxt(directory / f"{done[-1].stem}_chain1.txt", usecols=1) if done else np.empty(0)
    )
    return pd.DataFrame(values.reshape(len(population), -1).T, columns=population)


def _write_r(path: Path, values: dict[str, Any], *lines: str) -> None:
    """R's dump format."""
    dumped = []
    for name, value in values.items():
        numbers = ",".join(map(repr, np.ravel(value, order="F").tolist())).replace("nan", "NA")
        shape = ",".join(map(str, np.shape(value) or (1,)))
        dumped.append(f'"{name}" <- structure(c({numbers}), .Dim = c({shape}))')
    path.write_text("\n".join([*dumped, *lines]) + "\n")
