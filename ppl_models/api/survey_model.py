"""The public survey model, which connects its definition, samplers and results."""

from threadpoolctl import threadpool_limits

from ppl_models.api.results import SurveyFit
from ppl_models.errors import (
    ConvergenceWarning,
    emit_warning,
    require_count,
    require_one_of,
)
from ppl_models.inference.settings import MAX_SWEEPS, Settings, resolve_cores, resolve_seed
from ppl_models.inference.storage import get_library_versions, set_run_attributes
from ppl_models.readers.survey import SurveySource, read_survey
from ppl_models.report.notebook import render_survey_model
from ppl_models.survey.model.definition import SurveyDefinition
from ppl_models.survey.results.calibration import (
    DEFAULT_SURVEY_COUNT,
    MIN_SURVEY_COUNT,
    calibrate_link,
)
from ppl_models.survey.samplers.methods import METHODS, sample_posterior


class SurveyModel(SurveyDefinition):
    """The model of optimism and risk aversion of Ben Mansour et al. (2007).

    A person has a belief pi and a price p < pi, with the density of eq. 2:
    pi^(a-1) (1-pi)^(b-1) p^(c-1) (1-p)^(d-1) (pi-p)^e / g. Their answers are binomial draws from
    the two. a, b, c and d have Exp(1) priors.

    Parameters
    ----------
    e
        A fixed exponent, or None to estimate it under an Exp(1) prior.

    Examples
    --------
    >>> SurveyModel(e=0.01).simulate(people=200, seed=1)
    200 simulated answers on 10 tosses at 10 a head
    """

    def fit(
        self,
        answers: SurveySource,
        *,
        seed: int | None = None,
        draws: int | None = None,
        chains: int = 4,
        cores: int | None = None,
        progress: bool = True,
        method: str = "collapsed",
        max_sweeps: int = MAX_SWEEPS,
        calibration: int = DEFAULT_SURVEY_COUNT,
    ) -> SurveyFit:
        """Sample until every hyperparameter has R-hat <= 1.01 and ESS >= 400, then calibrate.

        A fit that does not converge warns with a `ConvergenceWarning`. `seed`, `draws`, `chains`,
        `cores`, `progress` and `max_sweeps` are as in `ChoiceModel.fit`.

        Parameters
        ----------
        answers
            From `read_survey`, or anything that it reads with its defaults.
        method
            `"collapsed"` integrates people out. The others are much slower checks on the same
            posterior: `"hybrid"` is the paper's sampler, `"hybrid-slice"` the same with `pm.Slice`
            for the hyperparameters, and `"nuts"` samples every person with NUTS.
        calibration
            The number of surveys with no link to simulate under each reporting model of `heads`.
            With 0, no link is claimed.

        Returns
        -------
        SurveyFit
            The draws, the convergence verdict and the test of a link.
        """
        method = require_one_of("method", method, METHODS)
        settings = Settings(method, resolve_seed(seed), chains, draws, max_sweeps)
        if calibration != 0:
            require_count("calibration, unless it is 0,", calibration, least=MIN_SURVEY_COUNT)
        answers, cores = read_survey(answers), resolve_cores(cores)
        # The matrices are small: more BLAS threads would only spin, whatever `cores` says.
        with threadpool_limits(1, "blas"):
            idata, verdict = sample_posterior(
                answers, self.e, settings, cores=cores, progress=progress
            )
            if calibration:
                posterior = idata["posterior"].to_dataset()
                idata["calibration"] = calibrate_link(
                    answers.counts, self.e, posterior, calibration, settings
                )
            set_run_attributes(idata, verdict, settings)
            fit = SurveyFit(self.e, answers, idata, verdict, settings, get_library_versions())
            for note in fit.notes:
                emit_warning(note)
        if not fit.converged:
            emit_warning(str(verdict), ConvergenceWarning)
        return fit

    def _repr_html_(self) -> str:
        return render_survey_model(self)
