"""The examples in the pages on reading data."""

import re
from pathlib import Path

import pandas as pd
import pytest

import ppl_models as ppl
from benchmarks.real_data import DATA_DIRECTORY
from tests.support.studies import needs_real_data

DOCS = Path(__file__).parents[2] / "docs"


def run_page(page):
    """Write the files that the page shows into the current directory, and run its Python."""
    text = (DOCS / page).read_text("utf-8")
    for name, content in re.findall(
        r"^`(\S+)`:\n\n```\w+\n(.*?)```", text, re.DOTALL | re.MULTILINE
    ):
        Path(name).write_text(content, "utf-8")
    scope = {}
    exec("\n".join(re.findall(r"```python\n(.*?)```", text, re.DOTALL)), scope)
    return scope


def test_layouts_page_examples_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "choices" in run_page("layouts.md")


@needs_real_data
def test_data_page_examples_match_loaders(monkeypatch):
    monkeypatch.setenv("PPL_MODELS_DATA", str(DATA_DIRECTORY))
    scope = run_page("data.md")
    assert repr(scope["d_eer"]) == "2,400 choices by 40 people (60 each)"
    pd.testing.assert_frame_equal(scope["narps2019"].frame, ppl.datasets.narps2019().frame)
    assert str(scope["narps2019"].check()) in (DOCS / "checking.md").read_text("utf-8")


@needs_real_data
@pytest.mark.parametrize("name", sorted(set(ppl.datasets.__all__) - {"Dataset"}))
def test_data_page_counts_match_loader(name):
    choices = getattr(ppl.datasets, name)(DATA_DIRECTORY)
    counts = f"| {len(choices.people):,} | {len(choices.observation_rows):,} |"
    page = (DOCS / "data.md").read_text("utf-8")
    assert counts in next(line for line in page.splitlines() if line.startswith(f"| `{name}` |"))
