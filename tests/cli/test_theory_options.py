import pytest

import ppl_models as ppl
from ppl_models.cli.model_options import take_model_arguments


def parse_theory_options(theories, **options):
    options |= {"theories": theories, "priors": "default"}
    return take_model_arguments(options, allows_all=True)["theories"]


def test_reference_and_ambiguity_go_to_cpt():
    theories = parse_theory_options("cpt,tax", reference="maxmin", ambiguity=True)
    assert theories == [ppl.CPT(reference="maxmin", ambiguity=True), ppl.TAX()]


def test_all_keeps_reference_rules_and_applies_options():
    theories = parse_theory_options("all", weighting="tk")
    assert theories[0] == "all"
    assert ppl.CPT(reference="minmax", weighting="tk", name="cpt_minmax") in theories
    with pytest.raises(ppl.DataError, match="go with cpt"):
        parse_theory_options("all", reference="maxmin")
