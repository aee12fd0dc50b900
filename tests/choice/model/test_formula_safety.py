"""Formulas and names come from saved fits, and must not run code."""

import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import ppl_models as ppl
from ppl_models.choice.model.formulas import Regression
from ppl_models.inference.storage import read_fit, write_fit

SAVED_FIT = Path(__file__).parents[2] / "inference" / "format_3" / "fit.nc"
CALL = "open('marker', 'w')"
QUOTED_NAME = f"' == {CALL}.name == '"
UNSAFE_FORMULAS = [
    f"~ I(age + ('`{QUOTED_NAME}`'))",
    f"Q({CALL}.name) ~ age",
    f"~ {{{CALL}}}",
    f"~ C(age, levels=[{CALL}])",
    "~ center(age, _context=age)",
    "~ I(`age`.real)",
    f'~ I(f"{{{CALL}}}")',
]
ROWS = pd.DataFrame({"age": [20, 31, 45, 52, 60, 77], "in years": range(6), QUOTED_NAME: 1})
ATOMS = st.sampled_from(
    ["age", "`in years`", "2", "'`'", '"`"', "`", "'", CALL, f"`{QUOTED_NAME}`", "__import__('os')"]
)
EXPRESSIONS = st.recursive(
    ATOMS,
    lambda inner: st.one_of(
        st.builds("({} {} {})".format, inner, st.sampled_from(["+", "*", "==", "**", "if"]), inner),
        st.builds("{}({})".format, st.sampled_from(["I", "C", "center", "Q", "eval"]), inner),
        st.builds("{}.{}".format, inner, st.sampled_from(["name", "real", "__class__"])),
    ),
    max_leaves=6,
)
FORMULAS = st.builds(
    str.format, st.sampled_from(["~ I({})", "~ {{{}}}", "~ age + {}", "Q({}) ~ age"]), EXPRESSIONS
)
_execution_logs = []


def _log_execution(event, arguments):
    # Formulaic compiles a formula's Python under an empty file name.
    if _execution_logs and event == "exec" and arguments[0].co_filename == "":
        _execution_logs[-1].append(arguments[0].co_names)


sys.addaudithook(_log_execution)


@contextmanager
def record_executions():
    _execution_logs.append([])
    try:
        yield _execution_logs[-1]
    finally:
        _execution_logs.pop()


def bind_formula(text, rows=ROWS):
    return Regression.from_text(text).bind(rows, np.arange(len(rows)))


def test_record_executions_detects_formulaic_eval():
    from formulaic import model_matrix

    with record_executions() as executions:
        model_matrix("~ I(age + 1)", ROWS)
    assert executions


@settings(max_examples=500)
@given(FORMULAS)
def test_generated_formulas_execute_no_code(text):
    with record_executions() as executions, suppress(ppl.DataError):
        bind_formula(text)
    assert executions == []


@pytest.mark.parametrize("text", UNSAFE_FORMULAS)
def test_load_rejects_unsafe_formula(text, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    stored = read_fit(SAVED_FIT)
    stored.data["age"], stored.data[QUOTED_NAME] = np.arange(len(stored.data)), 1
    formula = {"text": text, "terms": ["x"], "centres": [0], "spreads": [1], "lows": [0]}
    stored.metadata["specification"]["classes"][0]["formulas"] = {"tau": formula}
    write_fit("edited.nc", stored)
    with pytest.raises(ppl.DataError, match="formula"):
        ppl.load("edited.nc")
    assert not Path("marker").exists()


@pytest.mark.parametrize("family", ["sample", "__class__", "math", "distributions"])
def test_load_rejects_prior_that_is_not_a_distribution(family, tmp_path):
    stored = read_fit(SAVED_FIT)
    next(iter(stored.metadata["specification"]["priors"].values()))["family"] = family
    write_fit(tmp_path / "edited.nc", stored)
    with pytest.raises(ppl.DataError, match="no distribution"):
        ppl.load(tmp_path / "edited.nc")


@pytest.mark.parametrize("change", [{"theory": "os.system"}, {"options": {"__class__": "x"}}])
def test_load_rejects_unknown_theory_or_option(change, tmp_path):
    stored = read_fit(SAVED_FIT)
    stored.metadata["specification"]["classes"][0] |= change
    write_fit(tmp_path / "edited.nc", stored)
    with pytest.raises(ppl.DataError, match=r"saved theory|invalid metadata"):
        ppl.load(tmp_path / "edited.nc")


@pytest.mark.parametrize(
    "text", ["~ poly(age, 1000000000)", "~ I(age * 9**9**9**9)", "~ I('a' * 10**12)"]
)
def test_oversized_expression_raises_data_error(text):
    with pytest.raises(ppl.DataError):
        bind_formula(text)


@pytest.mark.parametrize(
    ("expression", "compute_expected"),
    [
        ("center(age) * center(age)", lambda age: (age - age.mean()) ** 2),
        ("(center(age) > 0) * center(age)", lambda age: np.maximum(age - age.mean(), 0)),
        ("np.maximum(age - 40, 0)", lambda age: np.maximum(age - 40, 0)),
        ("(age * 100000)**3", lambda age: (age * 1e5) ** 3),
        ("(age > 30) + (age > 50)", lambda age: np.digitize(age, [30.5, 50.5])),
        ("center(`in years`) + `age`", lambda age: np.arange(6) - 2.5 + age),
    ],
)
def test_expression_values_match_numpy_on_row_subset(expression, compute_expected):
    formula = bind_formula(f"~ I({expression})")
    values = formula.build_matrix(ROWS[3:5])[:, 0] * formula.spreads + formula.centres
    np.testing.assert_allclose(values, compute_expected(ROWS["age"].to_numpy(float))[3:5])
