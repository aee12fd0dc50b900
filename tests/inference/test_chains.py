import _thread
import signal
import time
from typing import NamedTuple

import numpy as np
import pytest

from ppl_models.inference.chains import run_chains
from ppl_models.inference.convergence import Verdict
from ppl_models.inference.settings import Settings

NOISE = np.random.default_rng(0).normal(size=(4, 1000))


class Trace(NamedTuple):
    x: np.ndarray
    sweep: np.ndarray


class Autoregression:
    def __init__(self, seed, memory, mean=0.0):
        self.rng, self.memory, self.mean = np.random.default_rng(seed), memory, mean
        self.x, self.sweeps, self.halted = 0.0, 0, False

    def draw(self, draws, every):
        rows = []
        for _ in range(draws):
            for noise in self.rng.normal(size=every):
                self.x, self.sweeps = self.memory * self.x + noise, self.sweeps + 1
            rows.append((self.x + self.mean, self.sweeps))
        return Trace(*np.transpose(rows))

    def halt(self):
        self.halted = True


def run(chains, max_sweeps=100_000, cores=2):
    settings = Settings("sweep", 0, len(chains), None, max_sweeps)
    return run_chains(
        chains,
        lambda draws: {"x": draws["x"]},
        settings,
        warm_up=lambda advance: advance(1, 100),
        cores=cores,
        progress=False,
    )


def test_a_slow_chain_is_extended_and_thinned_evenly():
    draws, verdict = run([Autoregression(seed, 0.99) for seed in range(4)])
    assert verdict.converged
    assert draws["sweep"].max() > 10_000
    assert draws["x"].shape[1] <= 1000
    assert len(np.unique(np.diff(draws["sweep"]))) == 1
    assert draws["sweep"].min() > 100


def test_chains_that_disagree_stop_at_the_cap():
    chains = [Autoregression(seed, 0, mean=seed) for seed in range(4)]
    _, verdict = run(chains, max_sweeps=5000)
    assert not verdict.converged
    assert 4900 < chains[0].sweeps - 100 <= 5000
    assert "cap of 5,000 sweeps" in str(verdict)


@pytest.mark.parametrize("cores", [1, 2])
def test_ctrl_c_halts_every_chain_and_returns_nothing(cores, request):
    # A job in the background inherits an ignored SIGINT, and would wait for ever.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(signal.SIGINT, inherited))

    class Interrupted(Autoregression):
        def draw(self, draws, every):
            _thread.interrupt_main()
            while not self.halted:
                time.sleep(0.01)
            return super().draw(draws, every)

    chains = [Interrupted(0, 0), Autoregression(1, 0)]
    with pytest.raises(KeyboardInterrupt):
        run(chains, cores=cores)
    assert all(chain.halted for chain in chains)


@pytest.mark.parametrize(
    "draws",
    [NOISE + np.array([[0.5], [0], [0], [0]]), NOISE[:, :80], np.ones((4, 1000)), NOISE * np.nan],
    ids=["one chain apart", "too few", "stuck", "undefined"],
)
def test_the_verdict_names_what_fails(draws):
    verdict = Verdict.from_draws({"good": NOISE, "bad": draws})
    assert verdict.failing_names == ["bad"]
    assert str(verdict).startswith("NOT CONVERGED")


def test_divergences_fail_a_run():
    assert Verdict.from_draws({"x": NOISE}).converged
    assert not Verdict.from_draws({"x": NOISE}, divergent=0.02).converged


def test_chains_in_separate_modes_stop_early_and_say_so():
    chains = [Autoregression(seed, 0, mean=5 * seed) for seed in range(2)]
    _, verdict = run(chains, max_sweeps=500_000)
    assert "separate modes" in str(verdict)
    assert chains[0].sweeps < 100_000
