"""Run compiled chains until they converge.

Chains run in threads, outside the interpreter lock. So no script needs a main guard, and the
draws do not depend on the number of cores.
"""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import partial
from itertools import product
from typing import Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

from ppl_models.arrays import FloatArray
from ppl_models.inference.cancellation import raise_if_cancelled
from ppl_models.inference.convergence import Verdict
from ppl_models.inference.settings import MAX_SWEEPS, Settings

# Arrays of `(chain, draw, ...)`, by name.
type Draws = dict[str, NDArray[Any]]
# Advances all chains, as `Chain.draw` does one.
type Advance = Callable[[int, int], Draws]

MAX_DRAWS = 1000
# An R-hat this large after `early_stop_sweeps` would not fall to the rule's in any reasonable time.
EARLY_STOP_R_HAT = 1.3


class Schedule(NamedTuple):
    """The run lengths that suit a sampler.

    Attributes
    ----------
    first_draws, min_thinning_interval
        Of the run before the first convergence check.
    sweeps_per_warm_up_sweep
        That run is at least this much longer than warm-up. A long warm-up indicates slow mixing,
        which a short run could miss by chance.
    early_stop_sweeps
        Chains that are far apart after this many sweeps are stopped, or later in proportion if
        `max_sweeps` is above its default.
    sweeps_per_fixed_draw
        The thinning interval when the user sets the number of draws.
    max_draws
        A chain with this many stored draws discards every second one, and doubles its interval.
    max_batch_draws
        The chains return at most this many draws at a time, which limits their temporary copies.
    """

    first_draws: int = 500
    min_thinning_interval: int = 2
    sweeps_per_warm_up_sweep: int = 4
    early_stop_sweeps: int = 50_000
    sweeps_per_fixed_draw: int = 10
    max_draws: int = MAX_DRAWS
    max_batch_draws: int = sys.maxsize


class Chain(Protocol):
    @property
    def sweeps(self) -> int:
        """The sweeps made so far. Another thread may read it while the chain runs."""

    def draw(self, draws: int, thinning_interval: int, /) -> Any:
        """Return a named tuple of `(draw, ...)` arrays, taken `thinning_interval` sweeps apart."""

    def halt(self) -> None:
        """Make a running `draw` return soon."""


@contextmanager
def open_chain_runner(
    chains: Sequence[Chain], *, cores: int, progress: bool
) -> Iterator[tuple[Advance, Any]]:
    """Yield a function that advances all chains and can be interrupted, and its progress bar."""
    bar_format = "{desc} |{bar:16}| {n:,}/{total:,} sweeps, {elapsed}{postfix}"
    with (
        tqdm(desc="Sampling", total=0, bar_format=bar_format, disable=not progress) as bar,
        ThreadPoolExecutor(cores) as threads,
    ):
        yield partial(_advance_chains, chains, threads, bar), bar


def run_chains(
    chains: Sequence[Chain],
    get_monitored: Callable[[Draws], Mapping[str, FloatArray]],
    settings: Settings,
    *,
    warm_up: Callable[[Advance], object],
    cores: int,
    progress: bool,
    schedule: Schedule = Schedule(),  # noqa: B008 (immutable)
) -> tuple[Draws, Verdict]:
    """Warm up, then sample until the monitored quantities pass the convergence rule.

    A long run is thinned as it goes, so that memory does not grow with its length.
    """
    with open_chain_runner(chains, cores=cores, progress=progress) as (advance, bar):
        warm_up(advance)
        warm_up_sweeps = chains[0].sweeps
        draw_count, thinning_interval = _plan_first_run(settings, schedule, warm_up_sweeps)
        draws: Draws = {}
        unconverged_names: list[str] = []
        stored_count = 0
        while True:
            start, stored_count = stored_count, stored_count + draw_count
            for index in range(start, stored_count, schedule.max_batch_draws):
                batch_size = min(schedule.max_batch_draws, stored_count - index)
                _store_batch(draws, advance(batch_size, thinning_interval), index, stored_count)
            is_full = stored_count >= schedule.max_draws
            thinning_interval *= 2 if is_full else 1
            sweeps, quantities = chains[0].sweeps - warm_up_sweeps, get_monitored(draws)
            draw_count = min(
                schedule.first_draws // 2, (settings.max_sweeps - sweeps) // thinning_interval
            )
            # Diagnosing all variables costs many sweeps, so start with the last failures.
            verdict = Verdict.from_draws({name: quantities[name] for name in unconverged_names})
            advice = _get_stop_advice(verdict, settings, schedule, sweeps, draw_count)
            if verdict.converged or advice:
                verdict = Verdict.from_draws(quantities, advice)
            bar.set_postfix_str(verdict.format_diagnostics())
            if verdict.converged or advice:
                return draws, verdict
            unconverged_names = verdict.failing_names
            if is_full:
                stored_count //= 2
                for values, index in product(draws.values(), range(stored_count)):
                    values[:, index] = values[:, 2 * index + 1]


def _store_batch(draws: Draws, batch: Draws, start: int, draw_count: int) -> None:
    """Write `batch` to `draws` from the draw `start` on. Resize arrays to `draw_count` first."""
    for name, values in batch.items():
        stored = draws.get(name, values[:, :0])
        if stored.shape[1] != draw_count:
            draws[name] = np.empty((len(values), draw_count, *values.shape[2:]), values.dtype)
            draws[name][:, :start] = stored[:, :start]
        draws[name][:, start : start + values.shape[1]] = values


def _plan_first_run(settings: Settings, schedule: Schedule, warm_up_sweeps: int) -> tuple[int, int]:
    """Return the number of draws and the thinning interval."""
    if settings.draws:
        return settings.draws, schedule.sweeps_per_fixed_draw
    sweeps = min(schedule.sweeps_per_warm_up_sweep * warm_up_sweeps, settings.max_sweeps)
    thinning_interval = max(schedule.min_thinning_interval, sweeps // schedule.first_draws)
    return min(schedule.first_draws, settings.max_sweeps // thinning_interval), thinning_interval


def _get_stop_advice(
    verdict: Verdict, settings: Settings, schedule: Schedule, sweeps: int, next_draw_count: int
) -> str:
    """Return the advice for a run that ends here without converging, or "" if it continues."""
    if settings.draws:
        return "Leave draws unset to sample until convergence."
    early_stop_sweeps = schedule.early_stop_sweeps * max(settings.max_sweeps / MAX_SWEEPS, 1)
    if sweeps >= early_stop_sweeps and verdict.table["r_hat"].max() > EARLY_STOP_R_HAT:
        return (
            f"After {sweeps:,} sweeps the chains are still far apart. The posterior probably has "
            "separate modes: the data have more than one explanation. Try a simpler model."
        )
    if next_draw_count < 1:
        return f"It stopped at the cap of {settings.max_sweeps:,} sweeps: raise max_sweeps."
    return ""


def _advance_chains(
    chains: Sequence[Chain],
    threads: ThreadPoolExecutor,
    bar: Any,
    draws: int,
    thinning_interval: int,
) -> Draws:
    bar.total = (chains[0].sweeps + draws * thinning_interval) * len(chains)
    try:
        futures = [threads.submit(chain.draw, draws, thinning_interval) for chain in chains]
        while True:
            unfinished = wait(futures, timeout=0.2).not_done
            bar.update(sum(chain.sweeps for chain in chains) - bar.n)
            raise_if_cancelled()
            if not unfinished:
                break
    except BaseException:
        for chain in chains:
            chain.halt()
        raise
    return stack_chains([future.result() for future in futures])


def stack_chains(traces: Sequence[Any]) -> Draws:
    """Stack what each chain's `draw` returned."""
    return dict(zip(traces[0]._fields, map(np.stack, zip(*traces, strict=True)), strict=True))
