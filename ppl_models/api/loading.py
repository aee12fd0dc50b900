"""Open a saved fit of any model."""

import os
from collections.abc import Sequence

from ppl_models.api.results import ChoiceFit, SurveyFit
from ppl_models.choice.model.arguments import parse_theories
from ppl_models.errors import ConvergenceWarning, DataError, emit_warning
from ppl_models.inference.storage import read_fit
from ppl_models.theories.base import Theory


def load(path: str | os.PathLike[str], theories: Sequence[Theory] = ()) -> ChoiceFit | SurveyFit:
    """Open a fit that `save` wrote. Nothing in the file is unpickled or executed.

    Parameters
    ----------
    path
        The saved file, from this or an earlier release.
    theories
        The user-defined theories of the fit, which a file cannot hold. They are checked against
        the fitted ones.

    Returns
    -------
    ChoiceFit or SurveyFit
        The fit, with every column of the data that the file stores.

    Raises
    ------
    DataError
        If the file is missing, damaged, not a saved fit, or from a newer release.
    """
    stored = read_fit(path)
    if (kind := stored.metadata["kind"]) not in ("choice", "survey"):
        raise DataError(f"{path} holds a {kind} fit, from a newer ppl-models. Upgrade to open it.")
    custom_theories = parse_theories(theories) if theories else []
    try:
        is_choice = kind == "choice"
        fit = (
            ChoiceFit.from_stored(stored, custom_theories)
            if is_choice
            else SurveyFit.from_stored(stored)
        )
    except (KeyError, TypeError) as error:
        raise DataError(f"{path} has invalid metadata: {error!r}.") from error
    if not fit.converged:
        emit_warning(str(fit.verdict), ConvergenceWarning)
    return fit
