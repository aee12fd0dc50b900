"""Complete a saved survey fit whose link was tested under binomial reporting only."""

import numpy as np
import xarray as xr

from ppl_models.arrays import IntArray
from ppl_models.inference.settings import Settings
from ppl_models.survey.results.calibration import ASSOCIATIONS, simulate_exact_association
from ppl_models.survey.results.link import NOT_SHOWN, run_link_test
from ppl_models.survey.results.tables import SENSITIVITY_GROUP


def add_exact_reporting(idata: xr.DataTree, counts: IntArray, settings: Settings) -> None:
    """Add the calibration under exact reporting to `idata`, if missing, as a new fit has it."""
    if "calibration" not in idata or ASSOCIATIONS["exact"] in idata["calibration"]:
        return
    differences = simulate_exact_association(counts, idata["calibration"].sizes["survey"], settings)
    idata["calibration"][ASSOCIATIONS["exact"]] = xr.Variable("survey", differences)
    if SENSITIVITY_GROUP in idata:  # the test under exact reporting does not depend on e
        refits = idata[SENSITIVITY_GROUP]
        exact = run_link_test(differences[None], converged=True).direction
        binomial = refits["link"].to_numpy().astype(object)
        columns = {
            "link": np.where(binomial == exact, binomial, NOT_SHOWN),
            "link_exact": np.where(refits["converged"], exact, NOT_SHOWN).astype(object),
            "link_binomial": binomial,
        }
        refits.update({name: xr.Variable("refit", values) for name, values in columns.items()})
