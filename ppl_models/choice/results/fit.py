"""A fitted choice model."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from ppl_models.arrays import IntArray
from ppl_models.choice.model.latent_class import describe_assumptions
from ppl_models.choice.model.posterior import Posterior
from ppl_models.choice.model.priors import describe_priors, get_stated_priors
from ppl_models.choice.model.trials import DesignMatrices, Trials, compute_person_means
from ppl_models.choice.model.variables import get_observed_name, get_scalar_variables
from ppl_models.choice.results import prediction, simulation, tables
from ppl_models.choice.results.constant_responders import (
    OUTLIER_NOTE,
    list_constant_responder_notes,
)
from ppl_models.choice.results.correlations import build_correlations_table, build_reliability_table
from ppl_models.choice.results.effects import build_effects_table
from ppl_models.choice.results.equivalents import Offers, build_equivalents_table
from ppl_models.choice.results.predictive_check import (
    GROUPINGS,
    MISSING_GROUPINGS,
    PredictiveCheck,
    run_predictive_check,
)
from ppl_models.choice.results.prior_sensitivity import build_sensitivity_table
from ppl_models.choice.results.risk_attitudes import (
    build_risk_attitudes_table,
    format_risk_attitudes,
    select_centres,
)
from ppl_models.choice.results.serialization import StorableChoiceFit
from ppl_models.choice.results.values import build_values_table
from ppl_models.choice.results.warnings import (
    find_class_warnings,
    find_unidentified_labels,
    list_design_notes,
    list_posterior_notes,
    warn_of_assumptions,
)
from ppl_models.errors import (
    DataError,
    emit_warning,
    format_truncated_list,
    require_count,
    require_one_of,
)
from ppl_models.inference.settings import resolve_seed
from ppl_models.readers.choices import Source, read_problems

MAX_LOG_LIKELIHOODS = 125_000_000
_PERSON_DRAWS, _MAX_ROWS_WITH_ALL_DRAWS = 250, 50_000


@dataclass(frozen=True, eq=False, repr=False)
class ChoiceResult(StorableChoiceFit):
    """The result of `ChoiceModel.fit` or `load`. Every table has a `converged` column.

    Attributes
    ----------
    spec
        The classes, fixed parameters, priors and payoff scale that were fitted.
    idata
        The draws, for ArviZ.
    verdict
        Whether the chains converged: `converged`, the diagnostics in `table`, and a sentence.
    versions
        Of the libraries that made the draws.
    """

    @cached_property
    def notes(self) -> tuple[str, ...]:
        """What a reader of the tables needs to know, such as that a class is empty."""
        check, posterior = self.predictive_check, self.posterior
        notes = list_design_notes(self.spec, self.choices)
        outlier_note = self.idata.attrs.get(OUTLIER_NOTE, "")
        notes += list_constant_responder_notes(posterior, self.choices, outlier_note)
        if check.fails_grossly or check.has_large_errors:
            notes.append(str(check))
        labels = self.unidentified_labels
        return (*notes, *list_posterior_notes(posterior, labels, fails_grossly=check.fails_grossly))

    def summarize_risk_attitudes(
        self,
        *,
        by: str | None = None,
        stake: float | None = None,
        at: Mapping[str, Any] | None = None,
        draws: int | None = None,
    ) -> pd.DataFrame:
        """Summarize loss aversion and risk aversion, in terms that hold under every theory.

        `loss_ratio` is the gain over the loss at which a 50/50 gamble ties with 0.
        `gain_certainty_ratio` and `loss_certainty_ratio` are the certainty equivalent over the
        expected value of a 50/50 gamble of a gain or 0, and of a loss or 0. All are 1 for someone
        risk neutral.

        Parameters
        ----------
        by
            By default the rows describe the person at the population's centre, and in a mixture
            the mean of the classes' centres, weighted by their shares. `"theory"` gives each
            class's centre, and `"person"` each fitted person.
        stake
            The loss, or the gain, in the data's units. By default the median size of the design's
            payoffs other than 0.
        at
            Values for the formulas' columns, as in `population`.
        draws
            Use at most this many of each chain: by default all, or 250 with `by="person"`.

        Returns
        -------
        DataFrame
            `quantity`, its posterior `mean`, `hdi_low` and `hdi_high`, `p_defined`, `note` and
            `stake`. A quantity that the lotteries do not measure is NaN.
        """
        if by is not None:
            require_one_of("by", by, ("person", "theory"))
        if by == "person":
            draws = _PERSON_DRAWS if draws is None else draws
            return self._build_risk_attitudes(stake, at, draws, by_person=True)
        is_default = stake is None and at is None and draws is None
        table = (
            self._centre_attitudes if is_default else self._build_risk_attitudes(stake, at, draws)
        )
        return select_centres(table, by_theory=by == "theory")

    def check_predictions(self, by: str | None = None) -> pd.DataFrame:
        """Compare the choices with replications of the study by the fitted people.

        Parameters
        ----------
        by
            `"problem"` or `"decile"` (of a's lead in expected value) for the share of choices of
            a, or `"person"` for the share of the riskier option. By default `"problem"`, or
            `"decile"` if most problems were answered only once.

        Returns
        -------
        DataFrame
            For each group, the number of `choices`, the `observed` and `predicted` shares, the
            replications' central 95% from `low` to `high`, and whether `observed` is `outside`.
        """
        check = self.predictive_check
        by = check.main_grouping if by is None else require_one_of("by", by, GROUPINGS)
        if by not in check.tables:
            raise DataError(f"There is no predictive check by {by}: {MISSING_GROUPINGS[by]}.")
        return self._add_converged_column(check.tables[by])

    def check_prior_sensitivity(self) -> pd.DataFrame:
        """Measure how far each population variable moves when all priors are power-scaled.

        Returns
        -------
        DataFrame
            `variable`, its `sensitivity` (Kallioinen et al., 2024), and whether it is `sensitive`,
            from 0.05. With flat priors or under 200 draws it is NaN, and `note` says why.
        """
        posterior = self.idata["posterior"].to_dataset()
        draws = get_scalar_variables(self.spec, posterior)
        return self._add_converged_column(
            build_sensitivity_table(posterior, get_stated_priors(self.spec), draws)
        )

    def population(self, at: Mapping[str, Any] | None = None) -> pd.DataFrame:
        """Summarize each parameter of a new person from each class, as the paper's Tables 4 and 5.

        Parameters
        ----------
        at
            Values for the formulas' columns, as `{"group": "old"}`. Other columns are at the
            sample's mean.

        Returns
        -------
        DataFrame
            `mean` to `p_above` include both the spread between people and the uncertainty about
            the population. `centre` and its interval are the person at the population's centre,
            and hold that uncertainty alone. Where `mean` and `sd` would rest on a few extreme
            draws they are NaN, and `moments_stable` is False. An empty class is NaN.
        """
        rng, design = self.settings.create_generator("population"), self._build_design_at(at)
        return self._add_converged_column(
            tables.build_population_table(self.posterior, rng, design, self.unidentified_labels)
        )

    def classes(self, at: Mapping[str, Any] | None = None) -> pd.DataFrame:
        """Summarize each class's share of the population.

        Parameters
        ----------
        at
            Values for the columns of the formula on class. Otherwise people keep their covariates.

        Returns
        -------
        DataFrame
            `theory`, its `share` with an HDI, its expected `members` in this sample, and `note`.
        """
        return self._add_converged_column(
            tables.build_classes_table(self.posterior, self._build_design_at(at))
        )

    def effects(self) -> pd.DataFrame:
        """Summarize each term of each formula, as the change per unit of its column.

        Returns
        -------
        DataFrame
            `mean` and its HDI on the parameter's `scale`; on the log scale, exp of an effect is a
            ratio. `p_above` is the probability that the effect is above 0.
        """
        return self._add_converged_column(build_effects_table(self.posterior))

    def people(self, at: Mapping[str, Any] | None = None) -> pd.DataFrame:
        """Summarize each person's class probabilities, and their parameters given each class.

        Parameters
        ----------
        at
            Values for the formulas' columns, as `{"condition": "reappraise"}`. Other columns are
            at the mean of each person's rows.

        Returns
        -------
        DataFrame
            Parameters are medians with 95% HDIs, NaN where the class has a probability below 0.05
            or is empty.
        """
        return self._add_converged_column(
            tables.build_people_table(
                self.posterior, self.choices.people, self._build_design_at(at)
            )
        )

    def summarize_correlations(self) -> pd.DataFrame:
        """Summarize the correlations between people's parameters and slopes, in each class.

        They are on the latent scales, for scaled payoffs, and are not attenuated by the error in
        people's estimates.

        Returns
        -------
        DataFrame
            For each `theory` and pair `first` and `second`: the `mean`, its 95% HDI, and the
            probability `p_above` that it is above 0.
        """
        return self._add_converged_column(build_correlations_table(self.posterior))

    def summarize_reliability(self, column: str) -> pd.DataFrame:
        """Summarize the correlation of people's latent values between two levels of a column.

        With a column of sessions, this is test-retest reliability, free of measurement error.

        Parameters
        ----------
        column
            A column on which at least one parameter has a slope per person.

        Returns
        -------
        DataFrame
            For each `theory`, such `parameter` and pair of levels `first` and `second`: the `mean`
            and its 95% HDI.
        """
        return self._add_converged_column(
            build_reliability_table(self.posterior, self.choices, column)
        )

    def person_draws(self) -> xr.Dataset:
        """Return the draws of people's parameters, in the data's units.

        Returns
        -------
        Dataset
            A `(chain, draw, person)` variable per parameter, NaN while in another class.
        """
        posterior, dims = self.idata["posterior"], ("chain", "draw", "person")
        coords = {dim: posterior[dim].to_numpy() for dim in dims[:2]}
        coords["person"] = self.choices.people.to_numpy()
        shape = [len(labels) for labels in coords.values()]
        variables = {
            f"{theory}_{name}": (dims, values.reshape(shape))
            for c, theory in enumerate(self.spec.names)
            for name, values in tables.get_masked_values(self.posterior, c).items()
        }
        return xr.Dataset(variables, coords, posterior.attrs)

    def predict(
        self, problems: Source | None = None, *, new_people: bool = False, draws: int | None = None
    ) -> pd.DataFrame:
        """Predict the probability of choosing a in each row, or of whatever the answer is.

        Parameters
        ----------
        problems
            Lotteries in the standard layout; by default the fitted rows. Where `person` is a
            fitted id the prediction is for them, and otherwise for a new person from the
            population. The column `new_person` says which.
        new_people
            Treat everyone as new.
        draws
            Use at most this many of each chain, evenly spaced, to save time. By default all, or
            250 for more than 50,000 rows.

        Returns
        -------
        DataFrame
            The rows, with `p_a`, its 95% HDI and `new_person`. Menus add `p_b`, `p_c`, ...,
            indifference `p_indifferent` and `p_b`, and ratings `p_rating_1`, ... In place of `p_a`,
            other tasks have the mean `predicted_certainty_equivalent` or `predicted_allocation`.
        """
        known = () if new_people else self.choices.people
        rows = read_problems(
            self.choices if problems is None else problems, known, tasks=self.spec.tasks
        )
        person = np.full(len(rows), -1) if new_people else self._find_person_indices(rows)
        rng = self.settings.create_generator("prediction")
        trials = self.spec.build_problems(rows, person)
        warn_of_assumptions(self.spec, self.trials.design_pairs, trials.design_pairs)
        if draws is None and len(rows) > _MAX_ROWS_WITH_ALL_DRAWS:
            draws = _PERSON_DRAWS
        result = prediction.predict_choices(
            self._build_posterior(self._thin_draws(draws)), rows, trials, rng
        )
        return self._add_converged_column(
            rows.assign(**{name: result[name].to_numpy() for name in result.columns})
        )

    def predict_values(self, *, draws: int | None = _PERSON_DRAWS) -> pd.DataFrame:
        """Compute each option's subjective value in each fitted row, as for an fMRI regressor.

        Values are in the theory's units for the data's payoffs, such as euros ** alpha, and are not
        multiplied by `tau`. In a mixture they are under each person's most probable class.

        Parameters
        ----------
        draws
            Use at most this many of each chain, evenly spaced. None uses all.

        Returns
        -------
        DataFrame
            The rows, with the posterior medians `value_a`, `value_b`, ..., their 95% HDIs
            `value_a_low` to `value_a_high`, and `theory`. They are NaN under a theory without
            values, such as guessing.
        """
        table = build_values_table(self._build_posterior(self._thin_draws(draws)), self.trials)
        return self._add_converged_column(
            self.choices.frame.assign(**{name: table[name].to_numpy() for name in table.columns})
        )

    def certainty_equivalents(
        self,
        lotteries: Offers,
        *,
        people: bool | str | Sequence[str] = False,
        at: Mapping[str, Any] | None = None,
        draws: int | None = None,
    ) -> pd.DataFrame:
        """Compute the sure amount that is as good as each lottery, and the risk premium.

        Parameters
        ----------
        lotteries
            One as `{outcome: probability}`, or a table in the standard layout, with or without b.
        people
            Fitted ids, or True for all. By default the rows are a new person from each class and
            from the whole mixture, and `centre` is as in `population`.
        at
            Values for the formulas' columns, as in `population`. Otherwise people keep their own.
        draws
            As in `predict`.

        Returns
        -------
        DataFrame
            `ce` and `premium`, the expected value less `ce`: medians with 95% HDIs, in the data's
            units. Draws that have no such amount, as a guesser's, are left out: see `p_defined`.
        """
        rng, design = self.settings.create_generator("equivalents"), self._build_design_at(at)
        posterior = self._build_posterior(self._thin_draws(draws))
        table = build_equivalents_table(posterior, self.choices, lotteries, people, design, rng)
        return self._add_converged_column(table)

    def simulate(
        self, problems: Source | None = None, *, people: int | None = None, seed: int | None = None
    ) -> pd.DataFrame:
        """Simulate one study from one posterior draw.

        Fitted people keep their own parameters, and others come from the population. The
        `true_` columns hold the classes and parameters that made the choices.

        Parameters
        ----------
        problems
            Lotteries in the standard layout; by default the fitted rows.
        people
            Give all the problems (by default each distinct fitted one) to this many new people.
        seed
            The same seed gives the same study. By default one is drawn.

        Returns
        -------
        DataFrame
            The choices in the standard layout.
        """
        rng = np.random.default_rng(resolve_seed(seed))
        source = self.choices if problems is None else problems
        rows = read_problems(source, self.choices.people, tasks=self.spec.tasks)
        if problems is None and people is not None:
            if self.spec.formulas:
                raise DataError(
                    "New people need covariates: give problems with the formulas' columns."
                )
            rows = simulation.select_distinct_problems(self.spec, rows, self.trials)
        rows = simulation.assign_people(rows, people)
        person = self._find_person_indices(rows) if people is None else np.full(len(rows), -1)
        new_person_rows = np.flatnonzero(person < 0)
        new = pd.factorize(rows["person"].iloc[new_person_rows], sort=True)[0]
        person[new_person_rows] = len(self.choices.people) + new
        trials = self.spec.build_problems(rows, person)
        warn_of_assumptions(self.spec, self.trials.design_pairs, trials.design_pairs)

        draw = rng.integers(len(self.posterior), size=1)
        known = self.posterior.get_people(draw)
        membership = trials.design.membership[trials.find_row_observations()]
        covariates = compute_person_means(membership[new_person_rows], new)
        new_people = self.posterior.populations.select_draws(draw).draw_people(covariates, rng)
        everyone = known.append_people(new_people)
        return self._add_converged_column(
            simulation.simulate_choices(self.spec, everyone, rows, trials, rng)
        )

    def log_likelihood(self, draws: int | None = None) -> xr.DataTree:
        """Compute each observation's log-likelihood in each draw, for `az.loo`.

        A price list is one observation. The coordinate `row` is an observation's first row.

        Parameters
        ----------
        draws
            Use at most this many of each chain, evenly spaced. By default all, or with a warning
            as many as fit in 1 GB.

        Returns
        -------
        DataTree
            A copy of `idata` with the group `log_likelihood`.
        """
        sizes = self.idata["posterior"].sizes
        if draws is None:
            draws = max(MAX_LOG_LIKELIHOODS // (sizes["chain"] * len(self.trials)), 1)
            if draws < sizes["draw"]:
                emit_warning(
                    f"To stay within 1 GB, this keeps {draws:,} of each chain's {sizes['draw']:,} "
                    "draws. Give draws= for more."
                )
        idata = self._thin_draws(draws)
        posterior = idata["posterior"]
        values = prediction.compute_pointwise_log_likelihood(
            self._build_posterior(idata), self.trials
        )
        coords = {dim: posterior[dim].to_numpy() for dim in ("chain", "draw")}
        coords["row"] = self.choices.observation_rows
        values = values.reshape([len(labels) for labels in coords.values()])
        idata["log_likelihood"] = xr.Dataset(
            {get_observed_name(self.spec): (list(coords), values)}, coords
        )
        return idata

    def __repr__(self) -> str:
        check, lines = self.predictive_check, [self.heading]
        if not self.converged:
            lines.append(str(self.verdict))
        if not check.fails_grossly:
            lines.append(format_risk_attitudes(self.summarize_risk_attitudes()))
        lines += [str(check), describe_priors(self.spec), *[str(self.verdict)] * self.converged]
        return "\n".join([*lines, *(f"Note: {note}" for note in self.notes if note != str(check))])

    @property
    def heading(self) -> str:
        """The model, the data and the seed, in one line."""
        assumptions = describe_assumptions(self.spec.classes, self.spec.class_formula)
        return f"Fit of {self.spec.label} to {self.choices}{assumptions} (seed {self.seed})"

    @cached_property
    def predictive_check(self) -> PredictiveCheck:
        """The verdict behind `check_predictions`: `fails_grossly`, and a sentence."""
        rng = self.settings.create_generator("predictive check")
        return run_predictive_check(self.posterior, self.choices, self.trials, rng)

    @cached_property
    def unidentified_labels(self) -> list[str]:
        """The free parameters that the lotteries do not identify, for the rest of the library."""
        empty = [
            c for c, warning in enumerate(find_class_warnings(self.posterior)) if warning.empty
        ]
        return find_unidentified_labels(self.spec, self.trials.design_pairs, empty)

    @property
    def posterior(self) -> Posterior:
        """The draws as arrays, for the rest of the library. Users want `idata`."""
        return self._build_posterior(self.idata)

    @cached_property
    def trials(self) -> Trials:
        """The choices as arrays, for the rest of the library."""
        return self.spec.build_trials(self.choices)

    @cached_property
    def _centre_attitudes(self) -> pd.DataFrame:
        return self._build_risk_attitudes(None, None, None)

    def _build_risk_attitudes(
        self,
        stake: float | None,
        at: Mapping[str, Any] | None,
        draws: int | None,
        *,
        by_person: bool = False,
    ) -> pd.DataFrame:
        posterior, design = (
            self._build_posterior(self._thin_draws(draws)),
            self._build_design_at(at),
        )
        return self._add_converged_column(
            build_risk_attitudes_table(
                posterior, self.choices, self.trials, design, stake, by_person=by_person
            )
        )

    def _build_posterior(self, idata: xr.DataTree) -> Posterior:
        return Posterior(self.spec, idata["posterior"].to_dataset(), self.trials.person_design)

    def _thin_draws(self, draws: int | None) -> xr.DataTree:
        """A shallow copy of `idata`, with at most `draws` of each chain."""
        total = self.idata["posterior"].sizes["draw"]
        if draws is None or require_count("draws", draws) >= total:
            return self.idata.copy()
        return self.idata.isel(draw=np.arange(draws) * total // draws, missing_dims="ignore")

    def _build_design_at(self, at: Mapping[str, Any] | None) -> DesignMatrices:
        if not at:
            return self.trials.person_design
        used = sorted({name for formula in self.spec.formulas.values() for name in formula.columns})
        if (
            not isinstance(at, Mapping)
            or not set(at) <= set(used)
            or any(map(np.ndim, at.values()))
        ):
            raise DataError(
                f"at takes one value each for columns of the formulas, {used}: not {at!r}."
            )
        return self.spec.build_person_design(self.choices, at)

    def _find_person_indices(self, rows: pd.DataFrame) -> IntArray:
        """Return each row's index among the fitted people, or -1."""
        if "person" not in rows:
            return np.full(len(rows), -1)
        indices = np.array(self.choices.people.get_indexer(pd.Index(rows["person"])))
        if len(unknown_ids := rows["person"][indices < 0].unique()):
            listed = format_truncated_list([repr(name) for name in unknown_ids], 3)
            emit_warning(
                f"Ids that were not fitted count as new people: {len(unknown_ids):,} ({listed})."
            )
        return indices
