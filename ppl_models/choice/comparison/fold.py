"""Fit one model without one fold, until that fold's scores have a small Monte Carlo error."""

from dataclasses import asdict, dataclass

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

from ppl_models.arrays import BoolArray, FloatArray
from ppl_models.choice.comparison.held_out import HeldOutScoreAccumulator
from ppl_models.choice.model.specification import Specification
from ppl_models.choice.model.trials import Trials
from ppl_models.choice.sampler.chain import Chain
from ppl_models.choice.sampler.draws import get_people
from ppl_models.choice.sampler.target import Target
from ppl_models.choice.sampler.warm_up import warm_up_chains
from ppl_models.inference.chains import open_chain_runner
from ppl_models.inference.jobs import Arrays, compute_job_key
from ppl_models.inference.settings import Settings

LCV_ERROR = 0.001
# Times the root of the number of held-out choices.
ELPD_ERROR = 0.03
# A mixture of two similar theories can have several modes. Where it is only one of many candidates,
# both limits are widened after this many sweeps, and that of elpd stays below a typical dse.
_STRICT_SWEEPS, _RELAXATION = 1000, 4
_WARM_UP_SWEEPS, _DRAWS_PER_ROUND = 160, 200


@dataclass(frozen=True, eq=False)
class FoldFit:
    """A job for `Runner`. `held_out` marks rows of `trials`, and `name` seeds the chains."""

    name: str
    spec: Specification
    trials: Trials
    held_out: BoolArray
    by_person: bool
    settings: Settings
    is_exploratory: bool = False

    @property
    def key(self) -> str:
        settings = [self.name, self.spec.get_fingerprint(), self.by_person, asdict(self.settings)]
        settings.append(self.is_exploratory)
        return compute_job_key(settings, *self.trials.iterate_arrays(), self.held_out)

    def run(self) -> Arrays:
        """`p_chosen` by held-out row, `log_density` by row or person, and their errors."""
        scoring_rng, *chain_rngs = self.settings.create_generator(self.name).spawn(
            self.settings.chains + 1
        )
        training_rows, test_rows = np.flatnonzero(~self.held_out), np.flatnonzero(self.held_out)
        target = Target(self.spec, self.trials.select_rows(training_rows))
        chains = [Chain(target, rng) for rng in chain_rngs]
        fitted, scored = (
            pd.Index(np.unique(self.trials.person[rows])) for rows in (training_rows, test_rows)
        )
        scores = HeldOutScoreAccumulator(
            self.spec,
            self.trials.select_rows(test_rows),
            fitted.get_indexer(scored),
            by_person=self.by_person,
        )

        rounds: list[FloatArray] = []
        # The folds run in parallel, so a fold's chains run one after another.
        with open_chain_runner(chains, cores=1, progress=False) as (advance, _):
            warm_up_chains(chains, advance, _WARM_UP_SWEEPS)
            while True:
                # Checking less often as the run grows keeps the cost of the checks in proportion.
                for _ in range(1 + len(rounds) // 4):
                    draws = advance(_DRAWS_PER_ROUND, 1)
                    populations = target.unpack_populations(draws["parameters"])
                    people = get_people(target, draws)
                    rounds.append(scores.add_draws(populations, people, len(chains), scoring_rng))
                lcv_error = compute_monte_carlo_error(np.hstack(rounds))
                elpd_error = scores.jackknife.estimate_error()
                sweeps = len(rounds) * _DRAWS_PER_ROUND
                limit = _RELAXATION if self.is_exploratory and sweeps >= _STRICT_SWEEPS else 1
                elpd_limit = ELPD_ERROR * len(test_rows) ** 0.5
                converged = max(lcv_error / LCV_ERROR, elpd_error / elpd_limit) <= limit
                if converged or sweeps >= self.settings.max_sweeps:
                    break
        return {
            "p_chosen": scores.p_chosen,
            "log_density": scores.log_density,
            "lcv_mcse": np.array(lcv_error),
            "elpd_mcse": np.array(elpd_error),
            "draws": np.array(len(rounds) * len(chains) * _DRAWS_PER_ROUND),
            "converged": np.array(converged),
        }


def compute_monte_carlo_error(draws: FloatArray) -> float:
    """Of the mean of `(chain, draw)` values: by their ESS, or by the chains' disagreement."""
    between = draws.mean(axis=1).std(ddof=1) / np.sqrt(len(draws))
    return float(np.maximum(array_stats.mcse(draws), between)) if np.ptp(draws) else 0.0
