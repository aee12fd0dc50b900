"""`ChoiceModel`."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
import pymc as pm

from ppl_models.api.results import ChoiceFit
from ppl_models.choice.likelihood.graph import build_graph, build_marginal_graph
from ppl_models.choice.model.definition import ModelDefinition
from ppl_models.choice.model.true_parameters import (
    Correlations,
    Effects,
    PopulationParameters,
)
from ppl_models.choice.results.constant_responders import (
    find_outlying_responders,
    require_varied_answers,
)
from ppl_models.choice.results.fitting import fit_specification
from ppl_models.choice.results.screening import drop_people, record_outlier_influence
from ppl_models.choice.results.simulation import build_study
from ppl_models.choice.results.warnings import list_design_notes
from ppl_models.choice.sampler.methods import METHODS
from ppl_models.errors import ConvergenceWarning, emit_warning, require_one_of
from ppl_models.inference.settings import MAX_SWEEPS, Settings, resolve_cores, resolve_seed
from ppl_models.readers.choices import Source, read_choices
from ppl_models.report.notebook import render_choice_model


class ChoiceModel(ModelDefinition):
    """A hierarchical mixture in which each person follows one theory, with their own parameters.

    Parameters
    ----------
    theories
        One or more names, such as `"cpt"`, `"mvs"`, `"eut"` or `"salience"`, of objects such as
        `CPT(weighting="prelec2")`, or of your own subclasses of `Theory`.
    priors
        `"default"` does not depend on the currency unit. `"paper"` is appendix D.4 of
        Spiliopoulos & Hertwig (2019), for payoffs near 10. A mapping replaces some default
        priors, as `with_priors` does.
    fixed
        Parameters held at one value for everyone, in the data's units: `{"lambda": 1}`.
        `"tau"` means every class's, and `"cpt_tau"` one class's.
    free
        Parameters to estimate although the lotteries do not identify them: `["alpha"]`. By default
        those are fixed at their neutral values.
    shared
        Parameters that are estimated, but the same for everyone in a class: `["tau"]`.
    formulas
        What shifts a parameter's population mean, `{"lambda": "~ condition + age"}`, or under the
        name `"class"` the odds of each class. A term that varies within people has a slope per
        person, unless the formula lists the slopes as in lme4: `"~ condition + (1 | person)"`.
    correlated
        Whether a person's parameters and slopes are correlated within a class. By default they
        are, except under `priors="paper"`.
    common_population
        Whether classes of CPT that differ only in their reference point draw their people from one
        population, as in Baillon, Bleichrodt & Spinu (2020).

    Examples
    --------
    >>> ChoiceModel(["eut"], fixed={"rho": 1})
    ChoiceModel of eut, with eut_rho = 1
    Priors, for payoffs divided by their typical spread (a positive parameter's on the log scale):
      eut_tau_mu    ~ Normal(mu=2.5, sigma=2)
      eut_tau_sigma ~ TruncatedNormal(mu=1, sigma=0.9, lower=0)
    """

    def to_pymc(self, choices: Source, *, marginal: bool = False) -> pm.Model:
        """Build the PyMC model of these choices. Sample it with `pm.sample(step=ChoiceStep())`.

        Parameters
        ----------
        choices
            From `read_choices`, or anything that it reads.
        marginal
            Sum the classes out, so that NUTS can sample the model.

        Returns
        -------
        pymc.Model
            The model of all the choices.
        """
        choices = read_choices(choices)
        spec = self.specify(choices)
        for note in list_design_notes(spec, choices):
            emit_warning(note)
        return (build_marginal_graph if marginal else build_graph)(spec, choices)

    def fit(
        self,
        choices: Source,
        *,
        seed: int | None = None,
        draws: int | None = None,
        chains: int = 4,
        cores: int | None = None,
        progress: bool = True,
        method: str = "sweep",
        max_sweeps: int = MAX_SWEEPS,
        keep_constant_responders: bool = False,
    ) -> ChoiceFit:
        """Sample until every population parameter has R-hat <= 1.01 and ESS >= 400.

        The default sampler first warms up, for as many sweeps as the posterior needs. It
        stops short at `max_sweeps`, or sooner if the chains stay far apart, and then warns with a
        `ConvergenceWarning`. Ctrl-C raises `KeyboardInterrupt` and returns nothing.

        Parameters
        ----------
        choices
            From `read_choices`, or anything that it reads.
        seed
            The same seed gives the same draws, whatever `cores`. By default one is drawn.
        draws
            A fixed number of draws per chain, instead of sampling until convergence.
        chains
            The number of chains, at least 2.
        cores
            How many chains run at once; by default as many as there are cores.
        progress
            Show a progress bar.
        method
            `"sweep"`, the fast default, or `"nuts"`, a much slower independent check.
        max_sweeps
            Where the default sampler gives up, in sweeps per chain after warm-up.
        keep_constant_responders
            Also fit people who always gave one answer although nobody else comes close to that.
            By default they are left out. Either way a note names them and gives their influence.

        Returns
        -------
        ChoiceFit
            The draws, with their tables, checks and notes.

        Raises
        ------
        DataError
            If every answer is the same.
        """
        require_one_of("method", method, METHODS)
        settings = Settings(method, resolve_seed(seed), chains, draws, max_sweeps)
        everyone = read_choices(choices)
        require_varied_answers(everyone)
        outliers = find_outlying_responders(everyone)
        choices = everyone if keep_constant_responders else drop_people(everyone, outliers)
        spec = self.specify(choices)
        for note in (design_notes := list_design_notes(spec, choices)):  # before sampling
            emit_warning(note)
        cores = resolve_cores(cores)
        fit = fit_specification(spec, choices, settings, cores=cores, progress=progress)
        if len(outliers):
            record_outlier_influence(fit, self.specify, everyone, outliers, cores)
        for note in fit.notes:
            if note not in design_notes:
                emit_warning(note)
        if not fit.converged:
            emit_warning(str(fit.verdict), ConvergenceWarning)
        return ChoiceFit.from_result(fit)

    def simulate(
        self,
        problems: Source,
        *,
        population: PopulationParameters,
        shares: Mapping[str, float] | None = None,
        effects: Effects | None = None,
        correlations: Correlations | None = None,
        people: int | None = None,
        seed: int | None = None,
    ) -> pd.DataFrame:
        """Simulate a study from a stated population, in the standard layout.

        The `true_` columns hold each person's class and parameters.

        Parameters
        ----------
        problems
            Lotteries in the standard layout.
        population
            For each free parameter, its median in the data's units and its SD between people on
            its latent scale, which for a positive one is the log: `{"alpha": (0.8, 0.1), ...}`.
            A shared parameter takes one number. With formulas these hold at the mean covariates.
        shares
            By theory; by default equal.
        effects
            As `fit.effects()` gives them: `{"lambda": {"age": 0.01}, "mvs_class": {"age": 0.1}}`.
            A pair `(mean, sd)` gives each person their own slope.
        correlations
            Between people's latent values: `{("alpha", "gamma"): 0.6}`. Other pairs have 0.
        people
            How many people answer all the problems. Leave it out if `problems` names people.
        seed
            The same seed gives the same study. By default one is drawn.

        Returns
        -------
        DataFrame
            A row per choice.
        """
        study = build_study(self, problems, population, shares, effects, correlations, people)
        return study.simulate_choices(np.random.default_rng(resolve_seed(seed)))

    def _repr_html_(self) -> str:
        return render_choice_model(self)
