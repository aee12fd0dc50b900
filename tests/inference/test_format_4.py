from pathlib import Path

import pandas as pd
import pytest

import ppl_models as ppl

DIRECTORY = Path(__file__).parent / "format_4"


def test_load_opens_format_4_with_tasks_slopes_and_correlations():
    """Simulated menus and price lists, with the tables as the release that wrote them gave them."""
    with pytest.warns(ppl.ConvergenceWarning):
        fit = ppl.load(DIRECTORY / "fit.nc")
    tables = {"people": fit.people(), "predictions": fit.predict(), "effects": fit.effects()}
    tables["correlations"] = fit.summarize_correlations()
    for name, table in tables.items():
        stored = pd.read_csv(DIRECTORY / f"{name}.csv")
        pd.testing.assert_frame_equal(table[stored.columns], stored)
