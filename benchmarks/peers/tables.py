"""Format the benchmark's metrics as Markdown."""

import math
from collections.abc import Mapping, Sequence

from benchmarks.peers.measure import Metrics

_DETAILS = {
    "CPU s": ("cpu", ".1f"),
    "ESS": ("ess", ".0f"),
    "R-hat": ("r_hat", ".3f"),
    "ESS per CPU s": ("rate", ".3g"),
    "Compiling, CPU s": ("compile", ".1f"),
    "Wall s": ("wall", ".0f"),
    "Divergences": ("diverged", "d"),
    "Gap": ("gap", ".1f"),
}
_NOTES = """\
* Not converged. Its ESS is rough, and its rate leaves out warm-up, which favours the peer.
Gap: the largest difference from our posterior means, in Monte Carlo errors of the difference.
The ratios are of ESS per CPU second."""


def format_report(cells: Mapping[str, Mapping[str, Metrics]], samplers: Sequence[str]) -> str:
    """Return Markdown tables of `cells`, which is keyed by case and then by sampler."""
    peers = [name for name in samplers if name != "ours" and any(name in c for c in cells.values())]
    details, ratios = [], []
    for case, by_sampler in cells.items():
        baseline = by_sampler.get("ours")
        for name, metrics in by_sampler.items():
            if baseline and name != "ours" and "mean" in metrics:
                metrics = metrics | {"gap": _compute_max_z_score(baseline, metrics)}
            formatted = [
                format(metrics[k], format_spec) if k in metrics else ""
                for k, format_spec in _DETAILS.values()
            ]
            details.append([case, name + _format_convergence_mark(metrics), *formatted])
        if baseline:
            peer_metrics = [by_sampler[name] for name in peers if name in by_sampler]
            fastest = max(peer_metrics, key=_get_rate, default=None)
            compared = [*(by_sampler.get(name) for name in peers), fastest]
            ratios.append(
                [
                    case + _format_convergence_mark(baseline),
                    *(_format_ratio(baseline, peer) for peer in compared),
                ]
            )
    tables = [
        _format_markdown_table(["Case", "Sampler", *_DETAILS], details),
        _format_markdown_table(["Ours over", *peers, "the fastest peer"], ratios),
    ]
    return "\n\n".join([*tables, "\\" + _NOTES])


def _get_rate(metrics: Metrics) -> float:
    """Return the ESS per CPU second, or 0 if there are no draws or they are constant."""
    rate = metrics.get("rate", 0)
    return rate if rate > 0 else 0


def _format_convergence_mark(metrics: Metrics) -> str:
    return "" if metrics["converged"] else "\\*"


def _format_ratio(baseline: Metrics, peer: Metrics | None) -> str:
    if peer is None:
        return ""
    return (
        f"{baseline['rate'] / peer['rate']:,.1f}x{_format_convergence_mark(peer)}"
        if _get_rate(peer)
        else "no draws"
    )


def _compute_max_z_score(baseline: Metrics, peer: Metrics) -> float:
    return max(
        abs(mean - peer["mean"][name]) / math.hypot(baseline["mcse"][name], peer["mcse"][name])
        for name, mean in baseline["mean"].items()
    )


def _format_markdown_table(header: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, ["---"] * len(header), *rows])
