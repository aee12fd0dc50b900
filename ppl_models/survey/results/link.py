"""The test of a link between optimism and risk aversion, under both reporting models."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import xarray as xr

from ppl_models.arrays import FloatArray
from ppl_models.survey.results.calibration import ASSOCIATIONS
from ppl_models.survey.results.null_model import Reporting

NOT_SHOWN = "not shown"
_SIGNIFICANCE_LEVEL = 0.05


class LinkTest(NamedTuple):
    """The result under one reporting model. The fields are as in `Link`."""

    direction: str
    p_value: float


@dataclass(frozen=True, repr=False)
class Link:
    """Whether the answers show a link between optimism and risk aversion.

    Attributes
    ----------
    direction
        `"positive"` if more optimistic people are more risk averse under both reporting models,
        `"negative"` if they are less so under both, and `"not shown"` otherwise.
    p_value
        The largest share of surveys with no link that are as extreme as the observed one, over
        the statistics and reporting models, doubled for the two directions. NaN if uncalibrated.
    gap, gap_without_link
        The posterior mean of the gap, and its mean with no link under binomial reporting.
    by_reporting
        The `direction` and `p_value` under `"exact"` and under `"binomial"` reporting of `heads`.
    """

    direction: str
    p_value: float
    gap: float
    gap_without_link: float
    by_reporting: Mapping[Reporting, LinkTest]

    @property
    def claimed(self) -> bool:
        return self.direction != NOT_SHOWN

    def __repr__(self) -> str:
        if np.isnan(self.gap):
            return "The consensus belief could not be integrated, so nothing is said about a link."
        gap_text = f"The gap from the mean belief to the consensus belief is {self.gap:.3f}"
        if np.isnan(self.p_value):
            return f"{gap_text}. It was not calibrated, so it says nothing about a link."
        gap_text += f"; surveys simulated with no link give {self.gap_without_link:.3f}."
        return f"{gap_text} {self._format_conclusion()}"

    def _format_conclusion(self) -> str:
        exact, binomial = self.by_reporting["exact"], self.by_reporting["binomial"]
        p_values = (
            f"p = {exact.p_value:.2g} under exact reporting of heads, "
            f"p = {binomial.p_value:.2g} under binomial reporting"
        )
        if self.claimed:
            comparative = "more" if self.direction == "positive" else "less"
            return (
                f"More optimistic people are {comparative} risk averse, whether they report their "
                f"belief exactly or with binomial noise ({p_values})."
            )
        conclusion = "The data do not show a link of optimism to risk aversion"
        if exact.direction != binomial.direction:
            return (
                f"{conclusion}, because the result depends on the noise in heads, which two "
                f"answers cannot measure. A link is {exact.direction} under exact reporting "
                f"(p = {exact.p_value:.2g}) and {binomial.direction} under binomial reporting "
                f"(p = {binomial.p_value:.2g})."
            )
        unconverged = min(exact.p_value, binomial.p_value) <= _SIGNIFICANCE_LEVEL
        return f"{conclusion} ({'not converged' if unconverged else p_values})."


def evaluate_link(gap: float, calibration: xr.Dataset | None, *, converged: bool) -> Link:
    """Test the observed `gap` and association against the result of `calibrate_link`.

    The claim is an intersection-union test: it needs every statistic to be significant in the
    same direction, so its error rate is controlled under either reporting model.
    """
    if calibration is None or np.isnan(gap + calibration["gap"].to_numpy()).any():
        untested = LinkTest(NOT_SHOWN, np.nan)
        return Link(*untested, gap, np.nan, dict.fromkeys(ASSOCIATIONS, untested))
    gaps = calibration["gap"].to_numpy()
    differences = {
        reporting: [calibration[name].to_numpy()] for reporting, name in ASSOCIATIONS.items()
    }
    # A positive link gives pessimists more weight, which lowers the gap.
    differences["binomial"].append(gap - gaps)
    by_reporting = {
        reporting: run_link_test(np.array(values), converged=converged)
        for reporting, values in differences.items()
    }
    combined = run_link_test(np.concatenate(list(differences.values())), converged=converged)
    return Link(*combined, gap, float(gaps.mean()), by_reporting)


def run_link_test(differences: FloatArray, *, converged: bool) -> LinkTest:
    """Test `(statistic, survey)` differences, which are below 0 under a positive link."""
    tail_probabilities = {
        direction: (1 + np.sum(sign * differences >= 0, axis=1).max()) / (1 + differences.shape[1])
        for direction, sign in (("positive", 1), ("negative", -1))
    }
    direction = min(tail_probabilities, key=tail_probabilities.__getitem__)
    p_value = min(2 * float(tail_probabilities[direction]), 1.0)
    is_significant = converged and p_value <= _SIGNIFICANCE_LEVEL
    return LinkTest(direction if is_significant else NOT_SHOWN, p_value)
