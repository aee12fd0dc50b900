"""The base classes of theories.

A theory is a set of elementwise PyTensor formulas. The PyMC graph applies them to arrays; the
sampler, prediction and simulation compile the same formulas into loops.
"""

from abc import ABC
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Self

import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from ppl_models.data.lotteries import Lotteries
from ppl_models.data.states import compute_states
from ppl_models.data.trial_columns import Column
from ppl_models.theories.option import Option, OptionLayout, compute_option_columns
from ppl_models.theories.parameter import Parameter

type Values = Mapping[str, TensorVariable]


class Theory(ABC):
    """Base class for a theory of choice between lotteries.

    A subclass sets `name` and `parameters`, and overrides one of three elementwise PyTensor
    formulas: `value` for one option, `compute_values` for a whole menu, or `log_odds` for a pair.
    The first two get a logit choice rule with a parameter `tau`.

    Attributes
    ----------
    name : str
        The name of the latent class in tables, and the prefix of its parameters' labels.
    parameters : sequence of Parameter
        The person-level parameters.
    columns : sequence of Column
        The columns of the data that the formulas read from `option.columns`.
    reads_states : bool
        Adds the tuples `state_outcomes` and `state_probabilities` to `option.columns`: the joint
        distribution of the options' outcomes.

    Examples
    --------
    >>> class Cautious(Theory):
    ...     name = "cautious"
    ...     parameters = [Parameter("k"), Parameter("tau")]
    ...
    ...     def value(self, option, values):
    ...         return option.mean - values["k"] * option.variance
    """

    name: str
    parameters: Sequence[Parameter]
    columns: Sequence[Column] = ()
    reads_states: bool = False

    def value(self, option: Option, values: Values) -> TensorVariable:
        """Return the subjective value of `option`.

        Parameters
        ----------
        option
            The lottery's moments, outcomes and probabilities.
        values
            The person's parameter values, by name.

        Returns
        -------
        TensorVariable
            The value, which `log_odds` multiplies by `tau`.
        """
        raise NotImplementedError("it defines neither value nor log_odds")

    def compute_values(self, options: Sequence[Option], values: Values) -> list[TensorVariable]:
        """Return the subjective value of each option of a menu.

        Parameters
        ----------
        options
            All lotteries of the trial, in the order a, b, ...
        values
            The person's parameter values, by name.

        Returns
        -------
        list of TensorVariable
            By default, `value` of each option.
        """
        return [self.value(option, values) for option in options]

    def transform_lotteries(self, lotteries: Lotteries) -> Lotteries:
        """Do the work that depends on the data alone, once and in NumPy.

        Parameters
        ----------
        lotteries
            `outcomes` and `probabilities` as `(row, option, slot)` arrays, and `columns`. Each row
            must be transformed independently of the others.

        Returns
        -------
        Lotteries
            What the formulas see, as from `lotteries.subtract_reference(amounts)` or
            `lotteries.assign_columns(name=array)`. By default `lotteries`.
        """
        return lotteries

    def log_odds(self, a: Option, b: Option, values: Values) -> TensorVariable:
        """Return the log odds of choosing `a` over `b` (eq. 1).

        Parameters
        ----------
        a, b
            The two lotteries.
        values
            The person's parameter values, by name.

        Returns
        -------
        TensorVariable
            By default, `tau` times the difference between the two values.
        """
        value_a, value_b = self.compute_values((a, b), values)
        return values["tau"] * (value_a - value_b)

    def compute_logits(self, options: Sequence[Option], values: Values) -> list[TensorVariable]:
        """Return a number for each option, whose softmax over the offered ones is the choice rule.

        Unless `is_pairwise`, two options give the same probabilities as `log_odds`. The caller must
        ignore the result for an option that is not offered.
        """
        return [values["tau"] * value for value in self.compute_values(options, values)]

    @property
    def is_pairwise(self) -> bool:
        """Whether the theory is defined for two options only, by `log_odds`."""
        return self._overrides_method("log_odds", Theory)

    @property
    def has_values(self) -> bool:
        """Whether `compute_values` is defined."""
        return any(self._overrides_method(name, Theory) for name in ("value", "compute_values"))

    @property
    def compares_options(self) -> bool:
        """Whether an option's value may depend on the other options."""
        return self.reads_states or self._overrides_method("compute_values", Theory)

    @property
    def has_weighted_utility(self) -> bool:
        """Whether the formulas read `Option.weighted_utility`."""
        return False

    @property
    def reads_raw_lotteries(self) -> bool:
        """Whether `prepare_lotteries` only scales payoffs, so that an `Option` can be built from
        symbolic outcomes and probabilities alone.
        """
        transforms = self._overrides_method("transform_lotteries", Theory)
        return not (self.columns or self.reads_states or transforms)

    def _overrides_method(self, name: str, base: type) -> bool:
        return getattr(type(self), name) is not getattr(base, name)

    def prepare_lotteries(self, lotteries: Lotteries, unit: float = 1.0) -> Lotteries:
        """Return what the formulas see, with payoffs divided by `unit`."""
        columns = {column.name: lotteries.columns[column.name] for column in self.columns}
        payoff_columns = [column.name for column in self.columns if column.is_payoff]
        scaled = replace(lotteries, columns=columns).divide_payoffs(unit, payoff_columns)
        if self.reads_states:
            outcomes, probabilities = compute_states(scaled)
            by_option = probabilities[:, None].repeat(outcomes.shape[1], axis=1)
            scaled = scaled.assign_columns(state_outcomes=outcomes, state_probabilities=by_option)
        return self.transform_lotteries(replace(scaled, states=None))

    @property
    def label(self) -> str:
        """The name, followed by any options that differ from the defaults."""
        return self.name

    @property
    def is_scaled(self) -> bool:
        """Whether payoffs may be rescaled: true if any parameter declares a `payoff_power`."""
        return any(parameter.payoff_power for parameter in self.parameters)

    def is_special_case_of(self, other: Theory) -> bool:
        """Return whether `other` is known to nest this theory."""
        return False

    def subtract_reference_column(self, lotteries: Lotteries) -> Lotteries:
        """Return the outcomes as changes from a reference point that the data state, if any."""
        return lotteries

    def select_form(self, lotteries: Lotteries) -> Self:
        """Return the form of this theory that is defined for `lotteries`."""
        return self

    def prepare_unscaled_lotteries(self, lotteries: Lotteries, scale: float) -> Lotteries:
        """Return what gives values in the data's units, for a model of payoffs over `scale`."""
        return self.prepare_lotteries(lotteries)

    def compute_row_log_odds(self, values: Values, lotteries: Lotteries) -> TensorVariable:
        """Return the log odds of a in each row of prepared `lotteries`. `values` broadcast."""
        a, b = self.build_options(values, lotteries)
        return pt.broadcast_to(self.log_odds(a, b, values), (len(lotteries),))

    def build_options(self, values: Values, lotteries: Lotteries) -> list[Option]:
        """Return the options of prepared `lotteries`, as vectors over the rows."""
        columns, layout = compute_option_columns(lotteries), OptionLayout.from_lotteries(lotteries)
        tails = [t.T for t in compute_signed_tails(lotteries)] if self.has_weighted_utility else []
        return self.assemble_options(values, columns, tails, layout, len(columns))

    def assemble_options(
        self, values: Values, columns: Any, tails: Sequence[Any], layout: OptionLayout, count: int
    ) -> list[Option]:
        """Build `count` options from arrays or tensors.

        `columns` is `(option, column, row)`, and the two signed `tails` are `(slot, option, row)`.
        """
        sums: Any = [None] * count
        if self.has_weighted_utility:
            assert isinstance(self, RankDependent)
            inclusive, exclusive = (
                self.compute_signed_weight(pt.as_tensor(tail), values) for tail in tails
            )
            outcomes = pt.as_tensor(columns[:, 3 : 3 + layout.slot_count].transpose(1, 0, 2))
            sums = ((inclusive - exclusive) * self.utility(outcomes, values)).sum(axis=0)
        return [
            Option.from_columns(
                [pt.as_tensor(columns[i, k]) for k in range(layout.column_count)], sums[i], layout
            )
            for i in range(count)
        ]


class RankDependent(Theory):
    """Base class for a theory whose value is a rank-dependent weighted sum of utilities.

    An outcome's decision weight is the increment of the weighting function over its tail
    probability. Gains are ranked from the best and losses from the worst. A subclass overrides
    any of `utility`, `weight` and `loss_weight`.
    """

    def utility(self, x: TensorVariable, values: Values) -> TensorVariable:
        """Return the utility of an outcome.

        Parameters
        ----------
        x
            The outcome, which is negative for a loss.
        values
            The person's parameter values, by name.

        Returns
        -------
        TensorVariable
            By default, `x`.
        """
        return x

    def weight(self, p: TensorVariable, values: Values) -> TensorVariable:
        """Return the weight of a tail probability.

        Parameters
        ----------
        p
            The tail probability, in [0, 1].
        values
            The person's parameter values, by name.

        Returns
        -------
        TensorVariable
            By default, `p`.
        """
        return p

    def loss_weight(self, p: TensorVariable, values: Values) -> TensorVariable | None:
        """Return the weight of a loss's tail probability.

        Parameters
        ----------
        p
            The tail probability, in [0, 1].
        values
            The person's parameter values, by name.

        Returns
        -------
        TensorVariable or None
            By default None, which applies `weight` to losses too.
        """
        return None

    def compute_signed_weight(self, tail: TensorVariable, values: Values) -> TensorVariable:
        """Return the weight of `abs(tail)`. A negative `tail` selects the loss function."""
        p = pt.abs(tail)
        gain_weight, loss_weight = self.weight(p, values), self.loss_weight(p, values)
        return (
            gain_weight
            if loss_weight is None
            else pt.switch(pt.lt(tail, 0), loss_weight, gain_weight)
        )

    def value(self, option: Option, values: Values) -> TensorVariable:
        assert option.weighted_utility is not None
        return option.weighted_utility

    @property
    def has_weighted_utility(self) -> bool:
        return True


def compute_signed_tails(lotteries: Lotteries) -> list[Any]:
    """Return `lotteries.tail_probabilities`, negated for losses."""
    sign = 1 - 2 * (lotteries.outcomes < 0)
    return [sign * tail + 0.0 for tail in lotteries.tail_probabilities]
